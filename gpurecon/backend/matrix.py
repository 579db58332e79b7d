"""The data matrix: variables one above another, runs side by side, some rows and columns left out."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from .namespace import Array, Backend, HostArray, host_dtype
from .shortcuts import compress, concat_like
from .table import Table


@dataclass(frozen=True, eq=False)
class Axis:
    """One side of the matrix: where each table starts, and the rising positions kept (None: all)."""

    offsets: tuple[int, ...]
    kept: HostArray | None = None

    @classmethod
    def of(cls, sizes: Sequence[int]) -> Axis:
        return cls(tuple(accumulate(sizes, initial=0)))

    @property
    def size(self) -> int:
        return self.offsets[-1] if self.kept is None else len(self.kept)

    @cached_property
    def parts(self) -> list[slice]:
        """The kept positions of each table."""
        return [slice(*ends) for ends in pairwise(self.count_before(self.offsets))]

    @property
    def sizes(self) -> list[int]:
        return [part.stop - part.start for part in self.parts]

    def count_before(self, positions: Sequence[int]) -> Sequence[int]:
        """How many kept positions lie before each of the original `positions`."""
        return positions if self.kept is None else np.searchsorted(self.kept, positions).tolist()

    def original(self, index: HostArray) -> HostArray:
        return index if self.kept is None else self.kept[index]

    @cached_property
    def is_kept(self) -> HostArray:
        """For each original position. A device is sent this mask, which is an eighth the size of the indices."""
        mask = np.full(self.offsets[-1], self.kept is None)
        if self.kept is not None:
            mask[self.kept] = True
        return mask

    def find(self, positions: HostArray) -> HostArray:
        """The index of each of the original `positions` among the kept ones, or -1."""
        if self.kept is None:
            return positions
        return np.where(self.is_kept[positions], np.searchsorted(self.kept, positions), -1)

    def by_table(self, positions: HostArray) -> list[HostArray]:
        """Those of the original `positions` that lie in each table, counted from its start."""
        return [positions[(positions >= start) & (positions < stop)] - start for start, stop in pairwise(self.offsets)]

    def keep(self, index: HostArray) -> Axis:
        return self if len(index) == self.size else Axis(self.offsets, self.original(index))

    def spans(self, length: int) -> list[slice]:
        """Runs of about `length` kept positions, each inside one table and a bounded stretch of it."""
        stride = length * min(self.offsets[-1], 4 * self.size) // max(self.size, 1) or 1
        starts = [start for ends in pairwise(self.offsets) for start in range(*ends, stride)]
        edges = self.count_before([*starts, self.offsets[-1]])
        return [slice(start, stop) for start, stop in pairwise(edges) if stop > start]

    def pieces(self, span: slice) -> Iterator[tuple[int, slice, HostArray | None]]:
        """For each table that `span` touches: its number, the stretch to read, and a mask of what to keep."""
        for number, part in enumerate(self.parts):
            start, stop = max(part.start, span.start), min(part.stop, span.stop)
            offset = self.offsets[number]
            if start < stop and self.kept is None:
                yield number, slice(start - offset, stop - offset), None
            elif start < stop and self.kept is not None:
                first, last = int(self.kept[start]), int(self.kept[stop - 1]) + 1
                mask = None if last - first == stop - start else self.is_kept[first:last]
                yield number, slice(first - offset, last - offset), mask


@dataclass(frozen=True, eq=False)
class Matrix:
    """`tables[variable][run]` as one (points, snapshots) matrix of `dtype`, read a block at a time."""

    tables: tuple[tuple[Table, ...], ...]
    dtype: np.dtype[Any]
    rows: Axis
    columns: Axis

    @classmethod
    def of(cls, tables: Sequence[Sequence[Table]], dtype: np.dtype[Any]) -> Matrix:
        rows, columns = [runs[0].shape[0] for runs in tables], [run.shape[1] for run in tables[0]]
        return cls(tuple(map(tuple, tables)), dtype, Axis.of(rows), Axis.of(columns))

    @classmethod
    def wrap(cls, array: Array) -> Matrix:
        """The (points, snapshots) `array` of floats."""
        return cls.of([[Table(array, 1)]], host_dtype(array))

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows.size, self.columns.size

    @property
    def nbytes(self) -> int:
        """Of all its tables, whatever is kept."""
        return self.rows.offsets[-1] * self.columns.offsets[-1] * self.dtype.itemsize

    @property
    def is_resident(self) -> bool:
        return all(table.is_resident for runs in self.tables for table in runs)

    def map_tables(self, change: Callable[[Table], Table]) -> Matrix:
        return Matrix(tuple(tuple(map(change, runs)) for runs in self.tables), self.dtype, self.rows, self.columns)

    def at(self, rows: Axis | None = None, columns: Axis | None = None) -> Matrix:
        """The same tables with other rows or columns kept."""
        return Matrix(self.tables, self.dtype, rows or self.rows, columns or self.columns)

    def variable(self, number: int) -> Matrix:
        """All the rows of one variable."""
        runs = self.tables[number]
        return Matrix((runs,), self.dtype, Axis.of([runs[0].shape[0]]), self.columns)

    def kept_of(self, number: int) -> Matrix:
        """The kept rows of one variable."""
        whole, kept = self.variable(number), self.rows.kept
        return whole if kept is None else whole.at(Axis(whole.rows.offsets, self.rows.by_table(kept)[number]))

    def read(self, points: slice, times: slice, backend: Backend) -> Array:
        """One block, on `backend`. It may be a view of the caller's data: never write to it."""
        # The host converts only what is kept. A device gets the whole stretch, as it picks from that far faster.
        layers, read = [], partial(Table.read, backend=backend, dtype=None if backend.is_host else self.dtype)
        for number, stretch, keep in self.rows.pieces(points):
            layer = self._across_runs(number, read, stretch, times)
            layers.append(backend.asarray(layer if keep is None else compress(layer, keep), self.dtype))
        return _joined(layers, axis=0)

    def read_rows(self, index: HostArray, backend: Backend) -> Array:
        """The rows `index` of a resident matrix, on `backend`. With several variables they must be rising."""
        positions, times = self.rows.original(index), slice(0, self.columns.size)
        layers = []
        for number, inside in enumerate(self.rows.by_table(positions)):
            if len(inside):
                layers.append(backend.asarray(self._across_runs(number, Table.read_rows, inside, times), self.dtype))
        return _joined(layers, axis=0)

    def _across_runs(self, number: int, read: Callable[..., Array], points: Any, times: slice) -> Array:
        pieces = []
        for run, stretch, keep in self.columns.pieces(times):
            piece = read(self.tables[number][run], points, stretch)
            pieces.append(piece if keep is None else compress(piece, keep, axis=1))
        return _joined(pieces, axis=1)


def _joined(pieces: list[Array], axis: int) -> Array:
    return pieces[0] if len(pieces) == 1 else concat_like(pieces, axis)
