"""The memory budget, and scratch files for what exceeds it."""

from __future__ import annotations

import errno
import math
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from numbers import Real
from pathlib import Path
from typing import IO, Any

import numpy as np

from ..messages import message
from .namespace import HostArray

_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12, "ki": 2**10, "mi": 2**20, "gi": 2**30, "ti": 2**40}
CGROUP_ROOT, OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
# By controller, which version 2 leaves empty: the files of the limit and the use, and the counters of the file cache
# and of shared memory. The cache counts that too, though it cannot be dropped.
_CGROUP_NAMES = {
    "": ("memory.max", "memory.current", "file", "shmem"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_cache", "total_shmem"),
}


def parse_bytes(size: Any) -> int:
    """A number of bytes, or text such as "3GB" or "500 MiB"."""
    if isinstance(size, str) and (match := re.fullmatch(r"(\d+\.?\d*(?:e\d+)?)\s*([kmgt]i?)?b?", size.strip().lower())):
        size = float(match[1]) * _UNITS[match[2] or ""]
    if isinstance(size, bool) or not isinstance(size, Real) or not 1 <= float(size) < math.inf:
        raise ValueError(message('`memory` must be a number of bytes, or text such as "3GB"; got {!r}', size))
    return int(float(size))


def in_words(size: float) -> str:
    unit = next((unit for unit in "tgmk" if size >= _UNITS[unit]), "")
    return f"{size / _UNITS[unit]:.3g} {unit.upper()}B"


def free_bytes() -> int:
    """What this process could still take, within the limits of its container or batch job."""
    import psutil

    return max(0, min([int(psutil.virtual_memory().available), *_free_in_cgroups()]))


def _free_in_cgroups() -> Iterator[int]:
    """For this process's control group and each above it that has a limit. Slurm puts that on the job, not the task."""
    for line in OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else ():
        _, controllers, path = line.split(":", 2)
        for controller in set(controllers.split(",")) & set(_CGROUP_NAMES):
            limit, used, cache, shared = _CGROUP_NAMES[controller]
            group = Path(path.lstrip("/"))
            for folder in (CGROUP_ROOT / controller / part for part in (group, *group.parents)):
                if os.access(folder / limit, os.R_OK) and (ceiling := (folder / limit).read_text().strip()) != "max":
                    counts = dict(row.split() for row in (folder / "memory.stat").read_text().splitlines())
                    droppable = int(counts.get(cache, 0)) - int(counts.get(shared, 0))
                    yield int(ceiling) - int((folder / used).read_text()) + droppable


def check_disk(size: int, folder: str | os.PathLike[str] | None = None) -> None:
    """Refuse unless `folder`, by default that of the scratch files, has `size` bytes free."""
    place = folder or tempfile.gettempdir()
    if (free := shutil.disk_usage(place).free) < size:
        what = "the result" if folder else "a scratch file"
        advice = "write elsewhere" if folder else message("set TMPDIR, or raise `memory`")
        text = "{} needs {}, but {} has {} free; make room, {}"
        raise OSError(errno.ENOSPC, message(text, what, in_words(size), place, in_words(free), advice))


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
