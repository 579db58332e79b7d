"""An array of any number of axes, seen as points by times without copying it."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from .boxes import boxes
from .namespace import HOST, Array, Backend, backend_of, is_device_array, namespace, unmasked
from .shortcuts import along_memory, assign, take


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
        array = self.array
        if not self.is_resident or np.ma.isMaskedArray(array):
            return None
        array = array if is_device_array(array) else np.asarray(array)
        if array.ndim == 2:
            return array if self.time_axis else array.T
        xp = namespace(array)
        array = xp.moveaxis(array, self.time_axis, -1)
        try:
            if hasattr(array, "strides") and xp is not np:
                # NumPy can tell, from the strides alone, whether CuPy would have to copy.
                np.reshape(as_strided(np.empty(0, array.dtype), array.shape, array.strides), self.shape, copy=False)
                return xp.reshape(array, self.shape)
            return xp.reshape(array, self.shape, copy=False)
        except (ValueError, AttributeError):
            return None

    def without_mask(self) -> Table:
        return Table(self.array.data, self.time_axis) if isinstance(self.array, np.ma.MaskedArray) else self

    def read(self, points: slice, times: slice, backend: Backend = HOST, dtype: Any = None) -> Array:
        """One block, on `backend`. It may be a view of the array."""
        if self.view is not None:
            return backend.asarray(self.view[points, times], dtype)
        parts = [self._flatten(backend.asarray(self.array[box], dtype)) for box, _ in self._boxes(points, times)]
        return parts[0] if len(parts) == 1 else backend.xp.concat(parts)

    def read_rows(self, points: Any, times: slice) -> Array:
        """The scattered `points` of a resident table."""
        if self.view is not None:
            return take(self.view[:, times], points)
        backend = backend_of(self.array)
        index = [backend.asarray(side[:, None]) for side in np.unravel_index(points, self.grid)]
        index.insert(self.time_axis, backend.asarray(np.arange(self.shape[1])[None, times]))
        return backend.asarray(self.array[*index])

    def write(self, points: slice, block: Array) -> None:
        """Store the (points, times) `block`, which is on the array's device."""
        with backend_of(self.array).active():
            if self.view is not None:
                along_memory(assign, self.view[points, :], block)
                return
            xp, start = namespace(block), 0
            for box, shape in self._boxes(points, slice(0, self.shape[1])):
                part, start = block[start : start + math.prod(shape), :], start + math.prod(shape)
                self.array[box] = xp.moveaxis(xp.reshape(part, (*shape, -1)), -1, self.time_axis)

    def to(self, backend: Backend, dtype: np.dtype[Any]) -> Table:
        """This table on `backend`. Time stays first in memory if it is so, and else comes last."""
        source = backend_of(self.array)
        if source == backend:
            return self
        if self.view is not None:
            return Table(backend.asarray(self.view, dtype), 1)
        array = self.array if source.is_host else unmasked(self.array)
        is_time_first = abs(array.strides[self.time_axis]) == max(map(abs, array.strides))
        array = backend.asarray(np.moveaxis(array, self.time_axis, 0 if is_time_first else -1), dtype)
        return Table(backend.xp.reshape(array, self.shape[::-1] if is_time_first else self.shape), 1 - is_time_first)

    def _flatten(self, array: Array) -> Array:
        xp = namespace(array)
        return xp.reshape(xp.moveaxis(array, self.time_axis, -1), (-1, array.shape[self.time_axis]))

    def _boxes(self, points: slice, times: slice) -> Iterator[tuple[tuple[slice, ...], tuple[int, ...]]]:
        """Each box of the array that `points` covers: its index, and its shape on the grid."""
        for box in boxes(self.grid, points.start, points.stop):
            index = (*box[: self.time_axis], times, *box[self.time_axis :])
            yield index, tuple(side.stop - side.start for side in box)
