"""Formats that can only be read a whole step at a time, such as meshes and PIV tables, as arrays over time."""

from __future__ import annotations

import math
import tempfile
import threading
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import xarray

from ..backend import HostArray, thread_count
from ..backend.threads import map_in_order
from ..roles.settle import components
from .formats import Stored
from .layout import StoredLayout
from .numbering import times_from_names
from .sources import Source
from .times import time_text

_LOCK = threading.RLock()
_HELD_BYTES, _MOST_THREADS = 2**24, 4


@dataclass(frozen=True)
class Quantity:
    """What a step holds at each point of one of its grids. Unless it `is_main`, it is read only when asked for."""

    grid: Any
    dtype: np.dtype[Any]
    n_components: int = 1
    attrs: dict[str, Any] = field(default_factory=dict)
    is_main: bool = True

    def variables(self, name: str) -> dict[str, dict[str, Any]]:
        """The name and the attributes of each component."""
        return {name: self.attrs} if self.n_components == 1 else components(name, range(self.n_components), self.attrs)


@dataclass(frozen=True)
class Grid:
    """`structure` is what must be the same at every step."""

    sizes: dict[str, int]
    positions: dict[str, xarray.Variable]
    structure: list[HostArray]
    attrs: dict[str, Any] = field(default_factory=dict)


class Frame(ABC):
    """What one step holds. It is valid until the next is loaded."""

    time: float | None = None

    @abstractmethod
    def quantities(self) -> dict[str, Quantity]: ...

    @abstractmethod
    def grid(self, key: Any) -> Grid: ...

    @abstractmethod
    def fits(self, key: Any, structure: list[HostArray]) -> bool:
        """Whether this step has that grid. Its `values` then follow that grid's order."""

    @abstractmethod
    def values(self, name: str, key: Any) -> HostArray | None:
        """(points,) or (points, components); None if this step lacks them."""


@dataclass(frozen=True)
class Step:
    source: Source
    time: Any
    load: Callable[[], Frame]
    is_listed: bool = False  # whether an index gave the time, rather than the file's name
    is_among_others: bool = False  # in its source
    is_thread_safe: bool = False

    def frame(self) -> Frame:
        with nullcontext() if self.is_thread_safe else _LOCK, replace(self.source, name=str(self)).naming_the_file():
            self.source.require_unchanged()
            return self.load()

    def __str__(self) -> str:
        return f"{self.source} at time {time_text(self.time)}" if self.is_among_others else str(self.source)


def numbered(steps: list[Step]) -> list[Step]:
    """The steps of one file each, with the times that their names give."""
    times = times_from_names([step.source.name for step in steps])
    return steps if times is None else [replace(step, time=time) for step, time in zip(steps, times, strict=True)]


class Series:
    """Some quantities of some steps. Each step is parsed once, whichever variables are read and however often.

    Its values then wait in a scratch file that has no name.
    """

    def __init__(self, steps: Sequence[Step], first: Frame, names: Sequence[str]) -> None:
        known = first.quantities()
        self.steps, self.quantities = list(steps), {name: known[name] for name in names}
        self.grids = {key: first.grid(key) for key in {quantity.grid for quantity in self.quantities.values()}}
        self._start()
        self._keep(0, first)

    def times(self, *, inside: bool) -> HostArray | None:
        """If they are `inside` the steps, all of those are read now."""
        self._load(range(len(self.steps) * inside))
        for number, step in enumerate(self.steps if inside else ()):
            if self._times[number] is None:
                raise ValueError(f"{step} does not say its time, but {self.steps[0]} does.")
        times = [self._times[number] if inside else step.time for number, step in enumerate(self.steps)]
        return None if times[0] is None else np.array(times)

    def arrays(self, times: HostArray | None) -> dict[str, tuple[Stored, StoredLayout]]:
        """Each component of each quantity, with time first."""
        found, labels = {}, None if times is None else xarray.Variable("time", times)
        for name, quantity in self.quantities.items():
            grid = self.grids[quantity.grid]
            shape, dims = (len(self.steps), *grid.sizes.values()), ("time", *grid.sizes)
            for component, (variable, attrs) in enumerate(quantity.variables(name).items()):
                fetch = partial(self._fetch, name, component)
                array = Stored(shape, quantity.dtype, fetch, dims, attrs, (1, *shape[1:]), stays_open=True)
                found[variable] = array, StoredLayout(dims, "time", labels, grid.positions, grid.attrs)
        return found

    def _fetch(self, name: str, component: int, key: tuple[slice, ...]) -> HostArray:
        quantity, numbers = self.quantities[name], range(len(self.steps))[key[0]]
        shape = tuple(self.grids[quantity.grid].sizes.values())
        # Only the stretch between the first and the last index along the slowest axis is read.
        first, stop, _ = key[1].indices(shape[0])
        values, layer = np.empty((len(numbers), stop - first, *shape[1:]), quantity.dtype), math.prod(shape[1:])
        with _LOCK:
            self._load(numbers)
            for number, target in zip(numbers, values, strict=True):
                self._file.seek(self._places[number, name] + (component * shape[0] + first) * layer * values.itemsize)
                self._file.readinto(target.data.cast("B"))
        return values[:, :, *key[2:]]

    def _load(self, numbers: range) -> None:
        new = [number for number in numbers if number not in self._times]
        threads = min(thread_count(), _MOST_THREADS) if self.steps[0].is_thread_safe else 1
        with closing(map_in_order(Step.frame, [self.steps[number] for number in new], threads)) as frames:
            for number, frame in zip(new, frames, strict=True):
                self._keep(number, frame)

    def _keep(self, number: int, frame: Frame) -> None:
        if not all(frame.fits(key, grid.structure) for key, grid in self.grids.items()):
            raise ValueError(
                f"{self.steps[number]} has other points or cells than {self.steps[0]}. They must be the same at every "
                "step; is it cut off, from another case, or on a mesh that moves or adapts?"
            )
        for name, quantity in self.quantities.items():
            values, size = frame.values(name, quantity.grid), math.prod(self.grids[quantity.grid].sizes.values())
            if values is None or values.size != size * quantity.n_components:
                raise ValueError(f"{self.steps[number]} lacks {name}, or part of it, which {self.steps[0]} has.")
            self._places[number, name] = self._file.seek(0, 2)
            self._file.write(np.ascontiguousarray(values.T, quantity.dtype).data.cast("B"))
        self._times[number] = frame.time

    def _start(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_HELD_BYTES, prefix="gpurecon-")  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._places: dict[tuple[int, str], int] = {}
        self._times: dict[int, float | None] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._start()

    def __deepcopy__(self, memo: Any) -> Series:
        return self
