"""Streams."""

import threading

import simulator

from . import runtime
from .device import Device  # noqa: F401

_thread = threading.local()


def is_available():
    return simulator.machine.n_cards > 0


class Stream:
    """Kernels run at once. Only copies from the host wait, and only on a stream that does not block."""

    def __init__(self, non_blocking=False):
        self.device_id, self.is_non_blocking, self._waiting = runtime.getDevice(), non_blocking, []

    def _enqueue(self, copy):
        self._waiting.append(copy)
        if not self.is_non_blocking:
            self.synchronize()

    def synchronize(self):
        while self._waiting:
            self._waiting.pop(0)()

    def __enter__(self):
        if self.device_id != runtime.getDevice():
            raise RuntimeError(f"This stream was created on device {self.device_id}, which is not the current one")
        _streams().append(self)
        return self

    def __exit__(self, *error):
        _streams().pop()


def _streams():
    return _thread.__dict__.setdefault("streams", [])


def get_current_stream():
    return _streams()[-1] if _streams() else Stream()
