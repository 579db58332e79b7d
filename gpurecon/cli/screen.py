"""The terminal: results on stdout; progress, warnings and errors on stderr. No text is read as markup."""

import io
import json
import math
import re
import sys
import time
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np
from rich import box, progress
from rich.console import Console
from rich.table import Column, Table

from ..backend import reporting
from ..messages import for_command
from .outcome import Outcome

_MISTAKES = (ValueError, TypeError, OSError, RuntimeError, MemoryError, ImportError)
_LOGGED_AFTER_SECONDS = 2


def present(work: Callable[[], Outcome], as_json: bool) -> int:
    """Do `work`, show what came of it, and give the exit status."""
    out, err = (Console(stderr=to, markup=False, emoji=False, highlight=False) for to in (False, True))

    def complain(kind: str, message: object) -> None:
        text = for_command(message)
        err.print(_printable(f"{kind}: {text}"), soft_wrap=True, style="red" if kind == "Error" else "yellow")

    try:
        with warnings.catch_warnings(), _progress(err):
            warnings.showwarning = lambda message, *_, **__: complain("Warning", message)
            warnings.simplefilter("default", UserWarning)
            outcome = work()
    except _MISTAKES as error:
        complain("Error", _reason(error))
        return 1
    except KeyboardInterrupt:
        err.print("Interrupted.")
        return 130
    if as_json:
        print(json.dumps(plain(outcome.facts), indent=2, allow_nan=False))
        return 0
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A station's name may have letters that the terminal's encoding lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    for part in outcome.text:
        if isinstance(part, str):
            out.print(_printable(part), soft_wrap=True)
        elif part:
            # A file or a pipe has no width to fold a table into.
            out.width = out.width if out.is_terminal else 1000
            out.print(_table(part))
    return 0


def plain(value: Any) -> Any:
    """`value` in the types of JSON, with null for NaN and infinity."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.astype(str).tolist() if value.dtype.kind in "mM" else value.tolist()
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, int) else str(value)


def _reason(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else for_command(error.strerror)
    return for_command(error) or type(error).__name__


def _printable(text: str) -> str:
    """Control characters, with which a file could steer the terminal, as their escapes."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]", lambda match: ascii(match[0])[1:-1], text)


def _table(rows: Sequence[Mapping[str, Any]]) -> Table:
    def cell(value: Any) -> str:
        return "" if value is None else f"{value:.6g}" if isinstance(value, float) else _printable(str(value))

    rows = plain(list(rows))
    columns = [
        Column(cell(name), justify="right" if isinstance(value, int | float) else "left", overflow="fold")
        for name, value in rows[0].items()
    ]
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*map(cell, row.values()))
    return table


@contextmanager
def _progress(console: Console) -> Iterator[None]:
    """A bar for the current step on a terminal. A log gets the steps' names, once the run has proved long."""
    columns = (progress.SpinnerColumn(), progress.TextColumn("{task.description}", markup=False))
    bar = progress.Progress(
        *columns,
        progress.BarColumn(),
        progress.TimeElapsedColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
    )
    task, logged, start = bar.add_task("starting", total=None), set(), time.monotonic()

    def show(step: str, done: int, total: int) -> None:
        if console.is_terminal:
            # A finished task would stop the clock and the spinner.
            bar.update(task, description=step, completed=min(done / total, 0.999), total=1)
        elif step not in logged and time.monotonic() > start + _LOGGED_AFTER_SECONDS:
            logged.add(step)
            console.print(f"{step} ...")

    with reporting(show), bar if console.is_terminal else nullcontext():
        yield
