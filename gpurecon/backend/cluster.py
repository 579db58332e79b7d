"""All that is particular to Dask: its chunks as blocks, run on the active scheduler."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from .matrix import Axis, Matrix
from .table import Table
from .threads import on_worker_thread, one_blas_thread


def _chunk_target() -> int:
    """Half of Dask's own size for a chunk, since a kernel holds temporaries beside it."""
    import dask.array

    return int(dask.utils.parse_bytes(dask.config.get("array.chunk-size"))) // 2


def is_dask(array: Any) -> bool:
    return "dask.array" in sys.modules and isinstance(array, sys.modules["dask.array"].Array)


def holds_dask(matrix: Matrix) -> bool:
    return any(is_dask(table.array) for runs in matrix.tables for table in runs)


def has_workers() -> bool:
    """Whether the active scheduler is a dask.distributed one."""
    from dask.base import get_scheduler

    return hasattr(getattr(get_scheduler(), "__self__", None), "scheduler_info")


def is_split_in_time(table: Table) -> bool:
    return bool(table.array.numblocks[table.time_axis] > 1)


def by_points(table: Table) -> Table:
    """A Dask table as (points, times), each chunk holding all times. Workers keep it if that took a shuffle."""
    import dask.array

    array, time = table.array, table.time_axis
    if array.ndim == 2 and time == 1 and not is_split_in_time(table) and _chunk_bytes(array) <= 4 * _chunk_target():
        return Table(array, 1)
    # Only the slowest axes are cut, so that each chunk is a run of flat indices.
    room, chunks = max(1, _chunk_target() // (table.shape[1] * array.itemsize)), []
    for size in reversed(table.grid):
        chunks.append(min(size, max(1, room)))
        room //= size
    flat = dask.array.moveaxis(array, time, -1).rechunk((*reversed(chunks), -1)).reshape(table.shape)
    return Table(flat.persist() if is_split_in_time(table) and has_workers() else flat, 1)


def blocks_of(matrix: Matrix, over_time: bool) -> list[tuple[slice, Any, Callable[[Any], Matrix]]]:
    """For each chunk with anything kept: its span, the chunk, and how to make it a matrix once it is computed."""
    import dask.array

    whole = dask.array.block([[_flat(table) for table in runs] for runs in matrix.tables])
    across = 0 if over_time else 1
    if whole.numblocks[across] > 1:
        whole = whole.rechunk({across: -1, 1 - across: "auto"}, block_size_limit=_chunk_target())
    axis, other = (matrix.columns, matrix.rows) if over_time else (matrix.rows, matrix.columns)
    other = Axis((0, other.offsets[-1]), other.kept)
    blocks: list[tuple[slice, Any, Callable[[Any], Matrix]]] = []
    edges = np.cumsum([0, *whole.chunks[1 - across]]).tolist()
    for chunk, (start, stop) in zip(whole.to_delayed().ravel(), pairwise(edges), strict=True):
        span = slice(*axis.count_before([start, stop]))
        part = Axis((0, stop - start), None if axis.kept is None else axis.kept[span] - start)
        if part.size:
            blocks.append(
                (span, chunk, partial(_matrix, matrix.dtype, *((other, part) if over_time else (part, other))))
            )
    return blocks


def compute(tasks: Sequence[tuple[Callable[[Any], Any], Any]], room: int) -> Iterator[Any]:
    """`work(chunk)` for each pair, in order; so many at a time that their results fit in `room`."""
    import dask

    step = max(2, room // _chunk_target())
    for start in range(0, len(tasks), step):
        with _large_graphs(), one_blas_thread() as is_held:
            some = tasks[start : start + step]
            if is_held and not has_workers():
                some = [(partial(on_worker_thread, work), chunk) for work, chunk in some]
            results = list(dask.compute(*(_delayed(work)(chunk) for work, chunk in some)))
        while results:
            yield results.pop(0)


def lazy_rows(tasks: Sequence[tuple[Callable[[Any], Any], Any, int]], n_times: int, dtype: Any) -> Any:
    """A (points, times) Dask array whose chunks are `work(source)`, of the given numbers of rows."""
    import dask.array

    sources = [source if dask.is_dask_collection(source) else _delayed(source) for _, source, _ in tasks]
    if has_workers() and not dask.is_dask_collection(tasks[0][1]):
        # Sent now, once, rather than with every computation on the result.
        with _large_graphs():
            sources = list(dask.persist(*sources))
    chunks = [
        dask.array.from_delayed(_delayed(work)(source), (size, n_times), dtype)
        for (work, _, size), source in zip(tasks, sources, strict=True)
    ]
    return dask.array.concatenate(chunks)


def chunked(values: Any, grid: tuple[int, ...]) -> Table:
    """The host array `values` (points, times) as a Dask table, without a copy."""
    spans = Axis.of([len(values)]).spans(chunk_rows(grid, values[0].nbytes))
    tasks = [(np.asarray, values[span], span.stop - span.start) for span in spans]
    return Table(lazy_rows(tasks, values.shape[1], values.dtype), 1)


def chunk_rows(grid: tuple[int, ...], row_bytes: int) -> int:
    """Points in a chunk of a result: whole layers of `grid` where they fit, so that reshaping moves nothing."""
    rows, layer = max(1, _chunk_target() // row_bytes), int(np.prod(grid[1:]))
    return rows // layer * layer or rows


def _large_graphs() -> AbstractContextManager[Any]:
    """Tasks carry their slices of the modes. Unlike data scattered beforehand, those survive the loss of a worker."""
    import dask

    return (
        dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}) if has_workers() else nullcontext()
    )


def _delayed(value: Any) -> Any:
    import dask

    return dask.delayed(value, pure=False, traverse=False)


def _flat(table: Table) -> Any:
    import dask.array

    return by_points(
        table if is_dask(table.array) else Table(dask.array.from_array(table.array), table.time_axis)
    ).array


def _matrix(dtype: np.dtype[Any], rows: Axis, columns: Axis, chunk: Any) -> Matrix:
    return Matrix(((Table(chunk, 1),),), dtype, rows, columns)


def _chunk_bytes(array: Any) -> int:
    return int(np.prod(array.chunksize)) * array.itemsize
