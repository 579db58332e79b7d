"""Messages that name options: as keywords in Python, and as flags on the command line."""

from __future__ import annotations

import re
from typing import Any

_RENAMED = {"n_sensors": "sensors", "n_modes": "modes", "variables": "var"}


class Message(str):
    """The text for Python. `for_command` is the same for a user of the command line."""

    for_command: str


def either(in_python: str, on_command_line: str) -> Message:
    text = Message(in_python)
    text.for_command = on_command_line
    return text


def flag(name: str) -> str:
    return f"--{_RENAMED.get(name, name).replace('_', '-')}"


def keyword(name: str) -> Message:
    """The option `name`. Words that are no option's name, such as "the data", stay as they are."""
    return either(name, flag(name) if name.isidentifier() else for_command(name))


def message(template: str, *values: Any) -> Message:
    """`template.format(*values)`, where the template has its options in backticks. Values are never rewritten.

    Examples
    --------
    >>> text = message("`n_sensors`={}, but only {} fit in {!r}", 51, 50, "`n_modes`.nc")
    >>> print(text, text.for_command, sep="\\n")
    n_sensors=51, but only 50 fit in '`n_modes`.nc'
    --sensors 51, but only 50 fit in '`n_modes`.nc'
    """
    with_flags = re.sub(r"`(\w+)`(=?)", lambda match: flag(match[1]) + " " * len(match[2]), template)
    spelled = (value.for_command if isinstance(value, Message) else value for value in values)
    return either(template.replace("`", "").format(*values), with_flags.format(*spelled))


def for_command(problem: object) -> str:
    """The text of a message, an error or a warning, for a user of the command line."""
    text = problem.args[0] if isinstance(problem, BaseException) and len(problem.args) == 1 else problem
    return text.for_command if isinstance(text, Message) else str(problem)
