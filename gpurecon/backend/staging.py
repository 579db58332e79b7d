"""Bringing data out of their files or onto a device, once, for the passes that follow."""

from __future__ import annotations

import itertools
import math
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from . import cluster, memory
from .budget import MemoryBudget
from .matrix import Matrix
from .namespace import HostArray, unmasked
from .progress import report
from .table import Table

_BOX_VALUES = 2**23
# A chunk of up to this many points is decoded at most a few times in a pass by blocks.
_STREAMABLE_POINTS = 4096


def held(matrix: Matrix, budget: MemoryBudget) -> Matrix:
    """`matrix` where passes read it fastest: on the device, in memory, in a scratch file, or left in its file."""
    if not matrix.is_resident:
        matrix = matrix.map_tables(lambda table: _on_host(table, matrix, budget.on_host))
    if cluster.holds_dask(matrix) or not (budget.home.is_host or budget.fits(matrix.nbytes)):
        return matrix
    return matrix.map_tables(lambda table: table.to(budget.home, matrix.dtype))


def copied(array: Any, dtype: Any, *, in_memory: bool) -> HostArray:
    """`array` in memory or in a scratch file. It is read in the order of its chunks, so each only once."""
    target = (np.empty if in_memory else memory.scratch)(tuple(array.shape), dtype)
    box = [min(pair) for pair in zip(_chunk_shape(array) or (1,) * target.ndim, target.shape, strict=True)]
    for axis in reversed(range(target.ndim)):
        box[axis] = min(target.shape[axis], box[axis] * max(1, _BOX_VALUES // math.prod(box)))
    corners = list(itertools.product(*(range(0, size, side) for size, side in zip(target.shape, box, strict=True))))
    # One thread reads, as the libraries of most formats demand, while another stores the box before.
    with ThreadPoolExecutor(1) as pool:
        stored = pool.submit(lambda: None)
        for done, corner in enumerate(corners, start=1):
            index = tuple(slice(start, start + side) for start, side in zip(corner, box, strict=True))
            values = unmasked(array[index])
            stored.result()
            stored = pool.submit(target.__setitem__, index, values)
            report("reading the files", done, len(corners))
        stored.result()
    return target


def _on_host(table: Table, matrix: Matrix, host: MemoryBudget) -> Table:
    if is_dask := cluster.is_dask(table.array):
        # Without workers to spill it, a shuffle holds all the data in memory.
        if not cluster.is_split_in_time(table) or cluster.has_workers() or host.fits(2 * matrix.nbytes):
            return cluster.by_points(table)
    elif table.is_resident or (_is_stored_by_points(table) and not host.fits(matrix.nbytes)):
        return table
    return Table(copied(table.array, matrix.dtype, in_memory=not is_dask and host.fits(matrix.nbytes)), table.time_axis)


def _chunk_shape(array: Any) -> tuple[int, ...] | None:
    """The shape of the pieces that an HDF5, Zarr, NetCDF, xarray or Dask array is stored in; None if in one."""
    if hasattr(array, "chunksize"):
        return tuple(array.chunksize)
    if hasattr(array, "encoding"):
        known = array.encoding.get("preferred_chunks")
        return known and tuple(known.get(dim, size) for dim, size in array.sizes.items())
    chunks = array.chunking() if hasattr(array, "chunking") else array.chunks
    return None if chunks in (None, "contiguous") else tuple(chunks)


def _is_stored_by_points(table: Table) -> bool:
    """Whether a block of points at all times can be read without reading much else."""
    chunks = _chunk_shape(table.array)
    if table.time_axis != len(table.grid):
        return False
    return chunks is None or chunks[0] * math.prod(table.grid[1:]) <= _STREAMABLE_POINTS
