"""Ctrl-C, SIGTERM and SIGHUP while a file is being written."""

import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

ENDING_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
"""What a batch system and a closing terminal send."""


@contextmanager
def handling(numbers: Sequence[int], handler: Callable[..., object]) -> Iterator[None]:
    """Give these signals to `handler` during the block. Other threads than the main one receive none."""
    is_main = threading.current_thread() is threading.main_thread()
    before = {number: signal.signal(number, handler) for number in numbers if is_main}
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)


def unwinding() -> AbstractContextManager[None]:
    """A signal that would end the process at once does so after the block has cleaned up."""
    return _repeated_after([n for n in ENDING_SIGNALS if signal.getsignal(n) == signal.SIG_DFL], leave=True)


def uninterrupted() -> AbstractContextManager[None]:
    """A signal that would raise an exception does so after the block has finished.

    xarray needs this around NetCDF files: interrupted while it takes its locks, it waits for them forever.
    """
    return _repeated_after([n for n in (signal.SIGINT, *ENDING_SIGNALS) if callable(signal.getsignal(n))], leave=False)


@contextmanager
def _repeated_after(numbers: Sequence[int], *, leave: bool) -> Iterator[None]:
    received: list[int] = []

    def record(number: int, _: object) -> None:
        received.append(number)
        if leave:
            raise SystemExit(128 + number)

    try:
        with handling(numbers, record):
            yield
    finally:
        for number in received:
            signal.raise_signal(number)
