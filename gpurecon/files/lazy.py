"""One variable of many files as one array that reads only what is asked of it."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import Any

import numpy as np
import xarray
from xarray.backends import BackendArray
from xarray.core import indexing

from ..backend import HostArray
from .formats import Stored
from .packing import Packing
from .sources import Source

_VALUES_PER_READ = 2**22


@dataclass(frozen=True)
class Piece:
    """One file's share of a variable."""

    source: Source
    name: str
    shape: tuple[int, ...]
    chunks: tuple[int, ...]
    packing: Packing
    held: HostArray | None  # the stored values, where the format cannot read a part

    @classmethod
    def of(cls, source: Source, name: str, array: Stored) -> "Piece":
        chunks = list(array.chunks or array.shape)
        held = None
        if not array.sliceable:
            held = array.whole()
            held.flags.writeable = False
        elif array.chunks is None:
            slowest = -1 if array.column_major else 0
            chunks[slowest] = max(1, 2**20 * chunks[slowest] // math.prod(chunks))
        return cls(source, name, array.shape, tuple(map(min, chunks, array.shape)), Packing.of(array), held)

    @contextmanager
    def reader(self) -> Iterator[Any]:
        """A function from a tuple of slices to the stored values."""
        if self.held is not None:
            yield self.held.__getitem__
            return
        with self.source.opened() as arrays:
            yield arrays[self.name].fetch


class Joined(BackendArray):
    """Pieces joined along time. Snapshot i is the `order[i]`-th of the pieces laid end to end.

    With `axis` None each piece is one snapshot, and time is a new first axis.
    """

    def __init__(self, pieces: Sequence[Piece], axis: int | None, order: HostArray) -> None:
        self.pieces, self.stacked, self.axis = pieces, axis is None, axis or 0
        lengths = [1 if axis is None else piece.shape[axis] for piece in pieces]
        self.owners = np.repeat(np.arange(len(pieces)), lengths)[order]
        self.steps = np.concatenate([np.arange(length) for length in lengths])[order]
        shape = [1] * self.stacked + list(pieces[0].shape)
        shape[self.axis] = len(order)
        self.shape = tuple(shape)
        self.chunks = (1,) * self.stacked + pieces[0].chunks
        self.dtype = np.result_type(*{piece.packing.dtype for piece in pieces})

    def __getitem__(self, key: indexing.ExplicitIndexer) -> HostArray:
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.OUTER, self._read)

    def _read(self, key: tuple[Any, ...]) -> HostArray:
        picks = [np.atleast_1d(_indices(part, size)) for part, size in zip(key, self.shape, strict=True)]
        out = np.empty([len(pick) for pick in picks], self.dtype)
        if out.size:
            out = self._fill(out, picks)
        return out[(*(0 if isinstance(part, int | np.integer) else slice(None) for part in key), ...)]

    def _fill(self, out: HostArray, picks: list[HostArray]) -> HostArray:
        axis = self.axis
        owners, steps = self.owners[picks[axis]], self.steps[picks[axis]]
        # A read takes whole chunks along time, as many as keep the stored copy small beside the result.
        span = self.chunks[axis] * max(1, _VALUES_PER_READ * len(steps) // out.size // self.chunks[axis])
        breaks = (np.diff(owners) != 0) | (np.diff(steps // span) != 0) | (np.diff(steps) > self.chunks[axis])
        runs = list(pairwise([0, *(np.flatnonzero(breaks) + 1), len(steps)]))
        for owner, in_piece in groupby(runs, key=lambda run: int(owners[run[0]])):
            piece = self.pieces[owner]
            with piece.reader() as fetch:
                for start, stop in in_piece:
                    wanted = [*picks[:axis], steps[start:stop], *picks[axis + 1 :]]
                    stored = _take(fetch, wanted[1:])[None] if self.stacked else _take(fetch, wanted)
                    if len(runs) == 1 and piece.packing.dtype == self.dtype:
                        return piece.packing.unpack(stored)
                    piece.packing.unpack(stored, out[(slice(None),) * axis + (slice(start, stop),)])
        return out


class _Blanked(BackendArray):
    def __init__(self, values: xarray.Variable, is_blank: xarray.Variable) -> None:
        self.values, self.is_blank, self.shape, self.dtype = values, is_blank, values.shape, values.dtype

    def __getitem__(self, key: indexing.ExplicitIndexer) -> HostArray:
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.OUTER, self._read)

    def _read(self, key: tuple[Any, ...]) -> HostArray:
        index = dict(zip(self.values.dims, key, strict=True))
        return self.values.isel(index).where(~self.is_blank.isel(index, missing_dims="ignore")).values


def blanked(array: xarray.DataArray, is_blank: xarray.Variable) -> xarray.DataArray:
    """`array` with NaN where `is_blank`. Unlike `where`, it reads no value yet."""
    values = array.variable if array.dtype.kind in "fc" else array.variable.astype(float)
    return array.copy(deep=False, data=indexing.LazilyIndexedArray(_Blanked(values, is_blank)))


def _indices(part: Any, size: int) -> Any:
    return np.arange(*part.indices(size)) if isinstance(part, slice) else part


def _take(fetch: Any, picks: list[HostArray]) -> HostArray:
    """Read the box around the picked indices, which every format does quickly, and pick from that."""
    box = np.asarray(fetch(tuple(slice(int(pick.min()), int(pick.max()) + 1) for pick in picks)))
    for axis, pick in enumerate(picks):
        if (np.diff(pick) != 1).any():
            box = box.take(pick - pick.min(), axis)
    return box
