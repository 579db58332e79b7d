"""Copying an array out of its file in the order of its chunks, so that each is read once."""

from __future__ import annotations

import itertools
import math
from typing import Any

from .namespace import HostArray
from .progress import report
from .table import Table, unmasked

_BOX_VALUES = 2**23
# A chunk of up to this many points is decoded at most a few times in a pass by blocks.
_STREAMABLE_POINTS = 4096


def chunk_shape(array: Any) -> tuple[int, ...] | None:
    """The shape of the pieces that an HDF5, Zarr, NetCDF, xarray or Dask array is stored in; None if in one."""
    if hasattr(array, "chunksize"):
        return tuple(array.chunksize)
    if hasattr(array, "encoding"):
        known = array.encoding.get("preferred_chunks")
        return known and tuple(known.get(dim, size) for dim, size in array.sizes.items())
    chunks = array.chunking() if hasattr(array, "chunking") else array.chunks
    return None if chunks in (None, "contiguous") else tuple(chunks)


def is_stored_by_points(table: Table) -> bool:
    """Whether a block of points at all times can be read without reading much else."""
    chunks = chunk_shape(table.array)
    if table.time_axis != len(table.grid):
        return False
    return chunks is None or chunks[0] * math.prod(table.grid[1:]) <= _STREAMABLE_POINTS


def copy_by_chunks(array: Any, target: HostArray) -> None:
    box = [min(pair) for pair in zip(chunk_shape(array) or (1,) * target.ndim, target.shape, strict=True)]
    for axis in reversed(range(target.ndim)):
        box[axis] = min(target.shape[axis], box[axis] * max(1, _BOX_VALUES // math.prod(box)))
    corners = list(itertools.product(*(range(0, size, side) for size, side in zip(target.shape, box, strict=True))))
    for done, corner in enumerate(corners, start=1):
        index = tuple(slice(start, start + side) for start, side in zip(corner, box, strict=True))
        target[index] = unmasked(array[index])
        report("reading the files", done, len(corners))
