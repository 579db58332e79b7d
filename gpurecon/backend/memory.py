"""The memory budget, and scratch files for what exceeds it."""

from __future__ import annotations

import errno
import math
import os
import re
import shutil
import tempfile
from numbers import Real
from pathlib import Path
from typing import IO, Any

import numpy as np

from .namespace import HostArray

_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12, "ki": 2**10, "mi": 2**20, "gi": 2**30, "ti": 2**40}
# A container's limit, its use, and the part of that use which is file cache, in cgroup versions 2 and 1.
_CGROUPS = (
    ("memory.max", "memory.current", "memory.stat", "file"),
    ("memory/memory.limit_in_bytes", "memory/memory.usage_in_bytes", "memory/memory.stat", "total_cache"),
)
CGROUP_ROOT = Path("/sys/fs/cgroup")


def parse_bytes(size: Any) -> int:
    """A number of bytes, or text such as "3GB" or "500 MiB"."""
    if isinstance(size, str) and (match := re.fullmatch(r"(\d+\.?\d*(?:e\d+)?)\s*([kmgt]i?)?b?", size.strip().lower())):
        size = float(match[1]) * _UNITS[match[2] or ""]
    if isinstance(size, bool) or not isinstance(size, Real) or not 1 <= float(size) < math.inf:
        raise ValueError(f'memory must be a number of bytes, or text such as "3GB"; got {size!r}')
    return int(float(size))


def in_words(size: float) -> str:
    unit = next((unit for unit in "tgmk" if size >= _UNITS[unit]), "")
    return f"{size / _UNITS[unit]:.3g} {unit.upper()}B"


def free_bytes() -> int:
    """What this process could still take, within its container's limit."""
    import psutil

    free = int(psutil.virtual_memory().available)
    for limit, used, counters, cache in _CGROUPS:
        if (CGROUP_ROOT / limit).exists() and (ceiling := (CGROUP_ROOT / limit).read_text().strip()) != "max":
            counts = dict(line.split() for line in (CGROUP_ROOT / counters).read_text().splitlines())
            free = min(free, int(ceiling) - int((CGROUP_ROOT / used).read_text()) + int(counts[cache]))
    return max(free, 0)


def check_disk(size: int, folder: str | os.PathLike[str] | None = None) -> None:
    """Refuse unless `folder`, by default that of the scratch files, has `size` bytes free."""
    place = folder or tempfile.gettempdir()
    if (free := shutil.disk_usage(place).free) < size:
        what, advice = (
            ("the result", "write elsewhere") if folder else ("a scratch file", "set TMPDIR, or raise memory")
        )
        message = f"{what} needs {in_words(size)}, but {place} has {in_words(free)} free; make room, {advice}"
        raise OSError(errno.ENOSPC, message)


def scratch(shape: tuple[int, ...], dtype: Any) -> HostArray:
    """An array in a file that has no name, so that the system removes it however the process ends."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    check_disk(size)
    with tempfile.TemporaryFile(prefix="gpurecon-") as file:
        _reserve(file, size)
        return np.asarray(np.memmap(file, dtype, "r+", shape=shape))


def _reserve(file: IO[bytes], size: int) -> None:
    """Claim the space now: a disk that fills under a memory map kills the process instead of raising."""
    if hasattr(os, "posix_fallocate"):
        os.posix_fallocate(file.fileno(), 0, size)
    else:
        file.truncate(size)
