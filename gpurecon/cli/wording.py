"""The library's messages name Python keywords. On the command line they name the options instead."""

import re

_PHRASES = {
    'xp="cupy"': "--device gpu",
    'xp="auto"': "--device auto",
    "pass check=False": "give --no-check",
    "Replace missing readings with NaN": "Leave missing values empty",
    "pass coords, or labelled data with coordinates": "name the arrays that hold them with --coords",
}
_RENAMED = {"n_sensors": "sensors", "n_modes": "modes"}
_KEYWORDS = "n_sensors|n_modes|time_axis|min_distance|target_rmse"
# These are also plain words, so they count only where a message is about the keyword.
_WORDS = "placers?|solver|energy|method|basis|alpha|sparsity|weights|coords|allowed|existing|cost|noise|seed|memory|out"
_PATTERN = re.compile(
    rf"""
    (?<!\w)'[^']*'                                  # a user's text, which stays
    | (?P<option>--[\w-]+)\ \([a-z_]+(?:=True)?\)   # an option, followed by its keyword
    | (?<![\w/\\.-])(?P<keyword>
        (?:{_KEYWORDS})(?![\w/\\-]|\.\w)
        | (?:{_WORDS})(?==|\ must\ |\ to\ divide|\ counts\ |,\ given\ as|\ allows\ )
        | (?:^|(?<=unknown\ )|(?<=takes\ no\ )|(?<=grid\ for\ )|(?<=raise\ ))(?:{_WORDS})(?=[ :;]|$)
    )(?P<equals>=?)
    """,
    re.VERBOSE,
)


def with_options(message: str) -> str:
    """`message` for a user of the command line.

    Examples
    --------
    >>> with_options("n_sensors=51, but only 50 fit in 'n_sensors'")
    "--sensors 51, but only 50 fit in 'n_sensors'"
    """

    def spelled(match: re.Match[str]) -> str:
        if not (keyword := match["keyword"]):
            return match["option"] or match[0]
        return f"--{_RENAMED.get(keyword, keyword).replace('_', '-')}{' ' * len(match['equals'])}"

    message = _PATTERN.sub(spelled, message)
    for phrase, option in _PHRASES.items():
        message = message.replace(phrase, option)
    return message
