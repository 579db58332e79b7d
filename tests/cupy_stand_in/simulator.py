"""The machine that the stand-in pretends to be: its cards, their memory, and a record of what they are asked to do."""

import os
import threading
import weakref
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, field

# A kernel over this many values takes longer than its launch, so the way it runs matters.
LARGE = 2**17
# A loop over this many matrices costs little more than one call.
SHORT_LOOP = 8


class SlowOnAGpu(AssertionError):
    """CuPy would give the right result, but with most of the card idle."""


class LostWrite(AssertionError):
    """A write went to a copy that `reshape` made, and not to the array that was reshaped."""


class OutOfMemoryError(MemoryError):
    pass


@dataclass
class Record:
    """`calls` counts by kind: "launch", "read" (to the host), "upload", and "staged" (through a pinned buffer)."""

    calls: Counter = field(default_factory=Counter)
    bytes: Counter = field(default_factory=Counter)
    names: Counter = field(default_factory=Counter)
    uncoalesced: list = field(default_factory=list)
    """The large element-wise kernels in which neighbouring threads touch distant memory."""
    threads: set = field(default_factory=set)


@dataclass
class Machine:
    """With no cards it is a machine without a driver. `missing` names CUDA libraries that cannot be loaded."""

    n_cards: int = 0
    card_bytes: int = 80 * 10**9
    pool_limit: int = 0
    missing: tuple = ()
    record: Record | None = None


machine = Machine(n_cards=int(os.environ.get("STAND_IN_CARDS", 0)))
_thread = threading.local()
_used = Counter()
_lock = threading.RLock()


def devices():
    """This thread's stack of devices. The last is the current one."""
    return _thread.__dict__.setdefault("devices", [0])


def used_bytes(device):
    return _used[device]


def allocate(buffer, device):
    """Count a new NumPy `buffer` against the device's memory for as long as it or any view of it lives."""
    if buffer.nbytes < 4096:
        return
    if _used[device] + buffer.nbytes > min(machine.card_bytes, machine.pool_limit or machine.card_bytes):
        raise OutOfMemoryError(f"Out of memory allocating {buffer.nbytes:,} bytes beside {_used[device]:,}")
    _change_use(device, buffer.nbytes)
    weakref.finalize(buffer if buffer.base is None else buffer.base, _change_use, device, -buffer.nbytes)


def _change_use(device, size):
    with _lock:
        _used[device] += size


def note(kind, name, size=0):
    if (record := machine.record) is not None:
        with _lock:
            record.calls[kind] += 1
            record.bytes[kind] += size
            record.names[name] += 1
            record.threads.add(threading.get_ident())


def launch(name, library="nvrtc"):
    if library in machine.missing:
        raise ImportError(f"lib{library}.so: cannot open shared object file")
    note("launch", name)


def launch_elementwise(name, *arrays):
    """CuPy's threads follow C order, whatever the order of the arrays."""
    launch(name)
    if machine.record is not None:
        for array in arrays:
            if getattr(array, "size", 0) > LARGE and array.ndim > 1 and _is_read_across(array):
                machine.record.uncoalesced.append((name, array.shape))
                break


def _is_read_across(array):
    steps = [abs(step) for step, size in zip(array.strides, array.shape, strict=True) if size > 1 and step]
    return len(steps) > 1 and steps[-1] > 8 * array.itemsize and steps[-1] > min(steps)


@contextmanager
def recording():
    before, machine.record = machine.record, Record()
    try:
        yield machine.record
    finally:
        machine.record = before
