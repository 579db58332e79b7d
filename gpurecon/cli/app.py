"""Turning the functions in `commands/` into one Typer application."""

import inspect
import re
import signal
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Annotated, Any

import typer

from ..files.signals import ENDING_SIGNALS, handling
from .commands import analyse, demo, fill, info, modes, place, predict, reconstruct, score, sweep
from .options import members_of
from .outcome import Outcome

COMMANDS: list[Callable[..., Outcome]] = [
    demo.demo,
    info.info,
    place.place,
    place.prune,
    predict.predict,
    analyse.analyse,
    score.score,
    reconstruct.reconstruct,
    modes.modes,
    fill.fill,
    sweep.sweep,
]
_JSON = inspect.Parameter(
    "as_json",
    inspect.Parameter.KEYWORD_ONLY,
    default=False,
    annotation=Annotated[bool, typer.Option("--json", help="Print the result as JSON, and nothing else.")],
)


def application() -> typer.Typer:
    # Plain help is quick, since it does not import Rich.
    app = typer.Typer(
        help="Place a few sensors in a field, and rebuild the field from their readings. Start with: gpurecon demo",
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    for command in COMMANDS:
        app.command(command.__name__, help=command.__doc__)(_flattened(command))
    return app


def run(arguments: Sequence[str]) -> None:
    # These then clean up as Ctrl-C does. One that is ignored, as under nohup, stays so.
    numbers = [number for number in ENDING_SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
    with handling(numbers, signal.default_int_handler):
        application()(_with_all_test_files(_with_steps(arguments)), prog_name="gpurecon")


def _flattened(command: Callable[..., Outcome]) -> Callable[..., None]:
    """`command` with each parameter that is a group replaced by its members, so that commands share options."""
    parameters = inspect.signature(command).parameters
    groups = {name: members for name, parameter in parameters.items() if (members := members_of(parameter.annotation))}

    def call(as_json: bool, **values: Any) -> None:
        from .screen import present

        for name, members in groups.items():
            values[name] = parameters[name].annotation(**{member: values.pop(member) for member in members})
        raise typer.Exit(present(lambda: command(**values), as_json))

    flat = [member for name in parameters for member in groups.get(name, {name: parameters[name]}).values()]
    flat = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in (*flat, _JSON)]
    call.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    call.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return call


def _with_steps(arguments: Sequence[str]) -> list[str]:
    """`--history` alone as `--history=auto`, since Typer has no option whose value may be left out."""
    return [
        "--history=auto" if word == "--history" and not re.fullmatch(r"auto|-?[\d.]+", after) else word
        for word, after in pairwise([*arguments, ""])
    ]


def _with_all_test_files(arguments: Sequence[str]) -> list[str]:
    """`--test a b` as `--test a --test b`. A shell expands `--test 2024*.nc` so, and b must not be trained on."""
    spelled: list[str] = []
    for argument in arguments:
        follows_test = spelled[-2:-1] == ["--test"] or (spelled and spelled[-1].startswith("--test="))
        spelled += ["--test", argument] if follows_test and not argument.startswith("-") else [argument]
    return spelled
