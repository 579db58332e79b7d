"""Where a call computes and keeps its results, how much fits there, and so how large a block is."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from types import ModuleType
from typing import Any, Self

import numpy as np

from . import cluster, cuda, memory
from .matrix import Axis
from .namespace import HOST, Array, Backend, backend_of, library_name, moved, resolve

# A block and its temporaries stay in the processor's cache, yet products on it run at full speed.
_CACHE_BYTES = 3 * 2**20
# Products need some rows even where each is long.
_FEWEST_ROWS = 64
LARGEST_BYTES = 64 * 2**20
_STREAMED_BYTES = 256 * 2**20
# A kernel holds a few temporaries of its block's size, some in double precision.
_TEMPORARIES = 8
# Less than this always fits, and is not worth asking the system about.
_SMALL_BYTES = 128 * 2**20

_budget: ContextVar[int | None] = ContextVar("budget", default=None)


@dataclass(frozen=True)
class MemoryBudget:
    """Kernels run on `compute` and their results stay on `home`, within `budget` bytes if given.

    For data in Dask, `workers` names what its workers compute with ("" for wherever the chunks are), and
    fields come out lazy.
    """

    compute: Backend
    home: Backend
    budget: int | None = field(default_factory=_budget.get)
    workers: str | None = None
    least_block: int = 0

    @classmethod
    def on(cls, backend: Backend) -> Self:
        return cls(backend, backend)

    @classmethod
    def beside(cls, array: Array) -> Self:
        return cls.on(backend_of(array))

    @classmethod
    def choose(cls, xp: ModuleType | str | None, budget: int | None, array: Any, size: int) -> Self:
        """For data like `array` of `size` bytes in all. A device too small for them and their modes gets blocks."""
        if cluster.is_dask(array):
            return cls(HOST, HOST, budget, "" if xp is None else xp if isinstance(xp, str) else library_name(xp))
        backend = resolve(xp, array)
        whole = cls(backend, backend, budget)
        return whole if backend == backend_of(array) or whole.fits(3 * size // 2) else replace(whole, home=HOST)

    @property
    def is_streamed(self) -> bool:
        return self.compute != self.home

    @property
    def on_host(self) -> Self:
        return replace(self, compute=HOST, home=HOST)

    @property
    def label(self) -> str:
        if self.workers is not None:
            return f"Dask ({self.workers or 'numpy'})"
        return self.compute.label + ", streamed" * self.is_streamed

    @contextmanager
    def active(self) -> Iterator[None]:
        """Make this the current device and budget, for kernels that start passes of their own."""
        token = _budget.set(self.budget)
        try:
            with self.compute.active():
                yield
        finally:
            _budget.reset(token)

    def largest_array(self, backend: Backend | None = None) -> int:
        """The bytes that one large array may take on `backend`, by default at home."""
        backend = backend or self.home
        free = (cuda.free_bytes(backend.device) if backend.is_gpu else memory.free_bytes()) // 2
        return free if self.budget is None else min(free, self.budget // 3)

    def fits(self, size: int) -> bool:
        small = _SMALL_BYTES if self.budget is None else min(_SMALL_BYTES, self.budget // 3)
        return size <= small or size <= self.largest_array()

    def empty(self, shape: tuple[int, ...], dtype: Any) -> Array:
        """An array for a result that grows with the number of points; on the host, in a scratch file if need be."""
        if self.home.is_host and not self.fits(math.prod(shape) * np.dtype(dtype).itemsize):
            return memory.scratch(shape, dtype)
        return self.home.empty(shape, dtype)

    def spans(self, axis: Axis, item_bytes: int, least: int = 0) -> list[slice]:
        """Blocks along `axis`, where one position takes `item_bytes`; on a CPU, of `least` positions if that fits."""
        size = max(_CACHE_BYTES, self.least_block, min(max(least, _FEWEST_ROWS) * item_bytes, LARGEST_BYTES))
        if self.compute.is_gpu and axis.size * item_bytes > _CACHE_BYTES:
            size = 2 * self.largest_array(self.compute) // _TEMPORARIES
            size = min(size // 2, _STREAMED_BYTES) if self.is_streamed else size
        elif self.budget is not None:
            size = min(size, self.budget // (2 * _TEMPORARIES))
        return axis.spans(max(1, size // item_bytes))

    def sent(self, value: Any) -> Any:
        """`value`, which is at home, on the device that computes."""
        return moved(value, self.compute) if self.is_streamed else value
