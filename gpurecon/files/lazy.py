"""One variable of many files as one array that reads only what is asked of it."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import groupby, pairwise
from typing import Any

import numpy as np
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
    fetch: Any  # None where the file is opened again for each read
    versions: int | None  # the stored axis along which versions are merged; `shape` and `chunks` lack it

    @classmethod
    def of(cls, source: Source, name: str, array: Stored, versions: int | None = None) -> "Piece":
        chunks = list(array.chunks or array.shape)
        fetch = array.fetch if array.stays_open else None
        if not array.sliceable:
            held = array.whole()
            held.flags.writeable, fetch = False, held.__getitem__
        elif array.chunks is None:
            slowest = -1 if array.column_major else 0
            chunks[slowest] = max(1, 2**20 * chunks[slowest] // math.prod(chunks))
        axes = [axis for axis in range(len(chunks)) if axis != versions]
        shape, sides = tuple(array.shape[a] for a in axes), tuple(min(chunks[a], array.shape[a]) for a in axes)
        return cls(source, name, shape, sides, Packing.of(array), fetch, versions)

    @contextmanager
    def reader(self) -> Iterator[Any]:
        """A function from a tuple of slices to the stored values."""
        with nullcontext() if self.fetch else self.source.opened() as arrays:
            fetch = self.fetch if arrays is None else arrays[self.name].fetch
            yield fetch if self.versions is None else partial(self._merged, fetch, self.versions)

    def _merged(self, fetch: Any, axis: int, key: tuple[slice, ...]) -> HostArray:
        stored = np.asarray(fetch((*key[:axis], slice(None), *key[axis:])))
        is_present = ~np.isnan(self.packing.unpack(stored.copy()))
        return np.take_along_axis(stored, is_present.argmax(axis, keepdims=True), axis).squeeze(axis)

    def snapshot(self, axis: int | None, step: int) -> HostArray:
        key = [slice(step, step + 1) if number == axis else slice(0, size) for number, size in enumerate(self.shape)]
        with self.reader() as fetch:
            return self.packing.unpack(np.array(fetch(tuple(key))))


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
        picks = [_indices(part, size) for part, size in zip(key, self.shape, strict=True)]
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


def _indices(part: Any, size: int) -> Any:
    """A range for adjacent ones, since listing a million cells takes longer than reading them."""
    if isinstance(part, slice):
        return range(size)[part] if part.step in (None, 1) else np.arange(*part.indices(size))
    return np.atleast_1d(part)


def _take(fetch: Any, picks: list[Any]) -> HostArray:
    """Read the box around the picked indices, which every format does quickly, and pick from that."""
    sides = [slice(p.start, p.stop) if isinstance(p, range) else slice(int(p.min()), int(p.max()) + 1) for p in picks]
    box = np.asarray(fetch(tuple(sides)))
    for axis, pick in enumerate(picks):
        if not isinstance(pick, range) and (np.diff(pick) != 1).any():
            box = box.take(pick - pick.min(), axis)
    return box
