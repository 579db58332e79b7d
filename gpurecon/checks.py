"""Checks of single arguments, so that one kind of mistake gets one kind of message."""

from __future__ import annotations

import difflib
from collections.abc import Callable, Collection
from importlib.util import find_spec
from numbers import Integral, Real
from typing import Any

from .backend import plain_number
from .messages import keyword, message


def check_count(value: Any, name: str, least: int = 1) -> int:
    value = plain_number(value)
    if isinstance(value, bool) or not isinstance(value, Integral) or value < least:
        raise ValueError(message("{} must be a whole number of at least {}; got {!r}", keyword(name), least, value))
    return int(value)


def check_name(value: Any, name: str, known: Collection[str]) -> None:
    if not isinstance(value, str) or value not in known:
        hint = suggestion(str(value), known)
        raise ValueError(message("unknown {} {!r}{}; use one of {}", keyword(name), value, hint, ", ".join(known)))


def checked_flag(value: Any, name: str) -> bool:
    if not (hasattr(value, "__index__") or hasattr(value, "item")):
        raise TypeError(f"{name} must be True or False; got {value!r}")
    return bool(value)


def check_number(value: Any, name: str, rule: str, is_good: Callable[[float], bool]) -> float:
    value = plain_number(value)
    if isinstance(value, bool) or not isinstance(value, Real) or not is_good(float(value)):
        raise ValueError(message("{} must be {}; got {!r}", keyword(name), rule, value))
    return float(value)


def check_energy(value: Any) -> float:
    return check_number(value, "energy", "a share above 0 and at most 1, such as 0.99", lambda x: 0 < x <= 1)


def suggestion(word: str, known: Collection[str]) -> str:
    return "".join(f" (did you mean {match!r}?)" for match in difflib.get_close_matches(word.lower(), known, n=1))


def needs_extra(what: str, extra: str) -> str:
    """The message for an optional package that is missing."""
    return f'{what} needs gpurecon[{extra}]. In a clone of gpurecon, run: pip install ".[{extra}]"'


def require_extra(module: str, what: str, extra: str) -> None:
    if find_spec(module) is None:
        raise ImportError(needs_extra(what, extra))
