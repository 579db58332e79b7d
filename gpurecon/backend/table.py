"""An array of any number of axes, seen as points by times without copying it."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .namespace import Array, Backend, HostArray, backend_of, is_device_array, namespace, to_host
from .shortcuts import take


@dataclass(frozen=True, eq=False)
class Table:
    """`array` with its axes other than time flattened in C order. Masked values read as NaN."""

    array: Any
    time_axis: int

    @property
    def grid(self) -> tuple[int, ...]:
        shape = tuple(self.array.shape)
        return shape[: self.time_axis] + shape[self.time_axis + 1 :]

    @property
    def shape(self) -> tuple[int, int]:
        return math.prod(self.grid), self.array.shape[self.time_axis]

    @property
    def is_resident(self) -> bool:
        """Whether any element can be had at once: true of memory and memory maps, not of files."""
        return isinstance(self.array, np.ndarray) or is_device_array(self.array)

    @cached_property
    def view(self) -> Array | None:
        """The (points, times) view, where the strides allow one."""
        if is_device_array(self.array):
            return self._flatten(self.array)
        if not self.is_resident or np.ma.isMaskedArray(self.array):
            return None
        if self.array.ndim == 2:
            return np.asarray(self.array if self.time_axis else self.array.T)
        try:
            return np.reshape(np.moveaxis(np.asarray(self.array), self.time_axis, -1), self.shape, copy=False)
        except ValueError:
            return None

    def without_mask(self) -> Table:
        return Table(self.array.data, self.time_axis) if isinstance(self.array, np.ma.MaskedArray) else self

    def read(self, points: slice, times: slice) -> Array:
        if self.view is not None:
            return self.view[points, times]
        boxes = [self._flatten(unmasked(self.array[box])) for box, _ in self._boxes(points, times)]
        return boxes[0] if len(boxes) == 1 else np.concatenate(boxes)

    def read_rows(self, points: Any, times: slice) -> Array:
        """The scattered `points` of a resident table."""
        if self.view is not None:
            return take(self.view[:, times], points)
        return unmasked(np.moveaxis(self.array, self.time_axis, -1)[*np.unravel_index(points, self.grid), times])

    def write(self, points: slice, block: Array) -> None:
        """Store the (points, times) `block`."""
        if self.view is not None:
            self.view[points, :] = block
            return
        for box, shape in self._boxes(points, slice(None)):
            part, block = block[: math.prod(shape)], block[math.prod(shape) :]
            self.array[box] = np.moveaxis(part.reshape(*shape, -1), -1, self.time_axis)

    def to(self, backend: Backend, dtype: np.dtype[Any]) -> Table:
        """This table on `backend`, in its own memory order where that needs no copy on the way."""
        if backend_of(self.array) == backend:
            return self
        view = self.view
        if view is not None and (is_device_array(view) or (view.flags.forc and view.dtype == dtype)):
            return Table(backend.asarray(view), 1)
        target = backend.empty(self.shape, dtype)
        step = max(1, 2**25 // self.shape[1])
        for start in range(0, self.shape[0], step):
            points = slice(start, min(start + step, self.shape[0]))
            target[points, :] = backend.asarray(self.read(points, slice(None)), dtype)
        return Table(target, 1)

    def _flatten(self, array: Array) -> Array:
        xp = namespace(array)
        return xp.reshape(xp.moveaxis(array, self.time_axis, -1), (-1, array.shape[self.time_axis]))

    def _boxes(self, points: slice, times: slice) -> Iterator[tuple[tuple[slice, ...], tuple[int, ...]]]:
        """Each box of the array that `points` covers: its index, and its shape on the grid."""
        for box in _cover(self.grid, points.start, points.stop):
            index = (*box[: self.time_axis], times, *box[self.time_axis :])
            yield index, tuple(side.stop - side.start for side in box)


def unmasked(values: Any) -> HostArray:
    """`values` on the host, with NaN where they are masked."""
    if np.ma.isMaskedArray(values):
        return np.where(np.ma.getmask(values), np.float32(np.nan), values.data)
    return to_host(values)


def _cover(grid: tuple[int, ...], start: int, stop: int) -> Iterator[tuple[slice, ...]]:
    """The few boxes of `grid` that hold just the flat indices from `start` to `stop`, in order."""
    layer = math.prod(grid[1:])
    while start < stop:
        first, offset = divmod(start, layer)
        whole = 0 if offset else (stop - start) // layer
        if whole:
            yield (slice(first, first + whole), *(slice(0, size) for size in grid[1:]))
            start += whole * layer
        else:
            end = min(layer, stop - first * layer)
            for box in _cover(grid[1:], offset, end):
                yield (slice(first, first + 1), *box)
            start = first * layer + end
