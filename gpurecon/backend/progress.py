"""Telling the user how far a long call has come."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeAlias

Reporter: TypeAlias = Callable[[str, int, int], None]
"""Called with a step's name, the parts done and the parts in all."""

_reporter: ContextVar[Reporter | None] = ContextVar("reporter", default=None)


@contextmanager
def reporting(progress: bool | Reporter) -> Iterator[None]:
    """Send the steps inside to `progress`; True prints them to stderr, False changes nothing."""
    token = _reporter.set(_print_step if progress is True else progress or _reporter.get())
    try:
        yield
    finally:
        _reporter.reset(token)


def report(step: str, done: int, total: int) -> None:
    if step and (reporter := _reporter.get()):
        reporter(step, done, total)


def _print_step(step: str, done: int, total: int) -> None:
    if done == total or 20 * done // total > 20 * (done - 1) // total:
        print(f"\r{step}: {done / total:4.0%}", end="\n" if done == total else "", file=sys.stderr, flush=True)
