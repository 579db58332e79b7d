"""Units that are written into the name of a column or an array."""

import re

_BRACKETS = re.compile(r"(.+?)\s*(?:\[([^\[\]]*)\]|\s\(([^()]*)\))")


def name_and_units(label: str) -> tuple[str, str]:
    """Round brackets count after a space only, as in grad(p) they are part of the name.

    Examples
    --------
    >>> name_and_units("U[m/s]"), name_and_units("x (mm)"), name_and_units("grad(p)")
    (('U', 'm/s'), ('x', 'mm'), ('grad(p)', ''))
    """
    match = _BRACKETS.fullmatch(label.strip())
    return (match[1], (match[2] or match[3] or "").strip().strip("-")) if match else (label.strip(), "")
