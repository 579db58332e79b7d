"""The block runner: every pass over the points is a function of one block, mapped and then summed or joined."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import partial
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np

from . import cluster, cuda, memory, staging
from .matrix import Axis, Matrix
from .namespace import HOST, Array, Backend, HostArray, backend_of, host_dtype, is_device_array, library_name, resolve
from .progress import report
from .shortcuts import take
from .table import Table
from .threads import map_in_order, thread_count
from .totals import Combine, Totals

Kernel: TypeAlias = Callable[..., tuple[Any, ...]]

# A block and its temporaries stay in the processor's cache, yet products on it run at full speed.
_CACHE_BYTES = 3 * 2**20
# Products need some rows even where each is long. The allocator reuses blocks of up to this size.
_FEWEST_ROWS, _REUSED_BYTES, _LARGEST_BYTES = 256, 12 * 2**20, 64 * 2**20
_STREAMED_BYTES = 256 * 2**20
# A kernel holds a few temporaries of its block's size, some in double precision.
_TEMPORARIES = 8
# Less than this always fits, and is not worth asking the system about.
_SMALL_BYTES = 128 * 2**20

_budget: ContextVar[int | None] = ContextVar("budget", default=None)


@dataclass(frozen=True)
class Runner:
    """Runs kernels on `compute` and keeps their results on `home`, within `budget` bytes if given.

    For data in Dask, `workers` names what its workers compute with ("" for wherever the chunks are), and
    fields come out lazy.
    """

    compute: Backend
    home: Backend
    budget: int | None = field(default_factory=_budget.get)
    workers: str | None = None
    least_block: int = 0

    @classmethod
    def on(cls, backend: Backend) -> Runner:
        return cls(backend, backend)

    @classmethod
    def beside(cls, array: Array) -> Runner:
        return cls.on(backend_of(array))

    @classmethod
    def choose(cls, xp: ModuleType | str | None, budget: int | None, array: Any, size: int) -> Runner:
        """For data like `array` of `size` bytes in all. A device too small for them and their modes gets blocks."""
        if cluster.is_dask(array):
            return cls(HOST, HOST, budget, "" if xp is None else xp if isinstance(xp, str) else library_name(xp))
        backend = resolve(xp, array)
        runner = cls(backend, backend, budget)
        return runner if backend == backend_of(array) or runner.fits(3 * size // 2) else replace(runner, home=HOST)

    @property
    def label(self) -> str:
        if self.workers is not None:
            return f"Dask ({self.workers or 'numpy'})"
        return self.compute.label + ", streamed" * (self.compute != self.home)

    @contextmanager
    def active(self) -> Iterator[None]:
        """Make this the current device and budget, for kernels that start passes of their own."""
        token = _budget.set(self.budget)
        try:
            with self.compute.active():
                yield
        finally:
            _budget.reset(token)

    def room(self, backend: Backend | None = None) -> int:
        """The bytes that one large array may take on `backend`, by default at home."""
        backend = backend or self.home
        free = (cuda.free_bytes(backend.device) if backend.is_gpu else memory.free_bytes()) // 2
        return free if self.budget is None else min(free, self.budget // 3)

    def fits(self, size: int) -> bool:
        return (
            size <= (_SMALL_BYTES if self.budget is None else min(_SMALL_BYTES, self.budget // 3))
            or size <= self.room()
        )

    def empty(self, shape: tuple[int, ...], dtype: Any) -> Array:
        """Room for a result that grows with the number of points; on the host, in a scratch file if need be."""
        if self.home.is_host and not self.fits(math.prod(shape) * np.dtype(dtype).itemsize):
            return memory.scratch(shape, dtype)
        return self.home.empty(shape, dtype)

    def hold(self, matrix: Matrix) -> Matrix:
        """`matrix` made ready for several passes, so that data leave their files, or cross to the device, once."""
        host = replace(self, compute=HOST, home=HOST)

        def held(table: Table) -> Table:
            if cluster.is_dask(table.array):
                # Without workers to spill it, a shuffle holds all the data in memory.
                if not cluster.is_split_in_time(table) or cluster.has_workers() or host.fits(2 * matrix.nbytes):
                    return cluster.by_points(table)
            elif table.is_resident or (staging.is_stored_by_points(table) and not host.fits(matrix.nbytes)):
                return table
            allocate = np.empty if host.fits(matrix.nbytes) and not cluster.is_dask(table.array) else memory.scratch
            staging.copy_by_chunks(table.array, copy := allocate(tuple(table.array.shape), matrix.dtype))
            return Table(copy, table.time_axis)

        matrix = matrix.map_tables(held)
        if cluster.holds_dask(matrix) or not (self.home.is_host or self.fits(matrix.nbytes)):
            return matrix
        return matrix.map_tables(lambda table: table.to(self.home, matrix.dtype))

    def spans(self, axis: Axis, item_bytes: int, least: int = 0) -> list[slice]:
        """Blocks along `axis`, where one position takes `item_bytes`; on a CPU, of `least` positions if that fits."""
        size = max(_CACHE_BYTES, self.least_block, min(_FEWEST_ROWS * item_bytes, _REUSED_BYTES))
        size = max(size, min(least * item_bytes, _LARGEST_BYTES))
        if self.compute.is_gpu and axis.size * item_bytes > _CACHE_BYTES:
            size = 2 * self.room(self.compute) // _TEMPORARIES
            size = size if self.compute == self.home else min(size // 2, _STREAMED_BYTES)
        elif self.budget is not None:
            size = min(size, self.budget // (2 * _TEMPORARIES))
        return axis.spans(max(1, size // item_bytes))

    def each(self, work: Callable[[slice], Any], spans: Sequence[slice], step: str = "") -> Iterator[Any]:
        """`work(span)` for each of `spans`, in order. Streamed to a device, one is copied while another computes."""
        is_streamed = self.compute != self.home and len(spans) > 1
        lane = cuda.side_streams(self.compute.device) if is_streamed and self.compute.is_gpu else nullcontext

        def quietly(span: slice) -> Any:
            # NaN and inf are found from results, as on a GPU, where they raise no warning.
            with np.errstate(all="ignore"), lane():
                return work(span)

        threads = thread_count() if self.compute.is_host and len(spans) > 1 else 1 + is_streamed
        with closing(map_in_order(quietly, spans, threads)) as results:
            for done, result in enumerate(results, start=1):
                report(step, done, len(spans))
                yield result

    def run(
        self,
        kernel: Kernel,
        matrix: Matrix | None,
        *,
        points: Sequence[Array | None] = (),
        shared: Sequence[Any] = (),
        combine: Sequence[Combine],
        over_time: bool = False,
        is_gram: bool = False,
        step: str = "",
    ) -> tuple[Any, ...]:
        """Map `kernel(block, *points, *shared)` over blocks and put its results together.

        `block` is (points, times), and is left out when `matrix` is None. The arrays in `points` have the
        points on their last axis and are cut to the block's. `over_time` takes blocks of snapshots instead.
        With `is_gram` each block gives a square matrix of its width, so must be at least that long to be worth it.
        """
        if matrix is None:
            first: Array = points[0]
            axis = Axis.of([first.shape[-1]])
            spans = self.spans(axis, first.size // axis.size * host_dtype(first).itemsize)
        else:
            axis, width = (matrix.columns, matrix.shape[0]) if over_time else (matrix.rows, matrix.shape[1])
            spans = self.spans(axis, width * matrix.dtype.itemsize, 2 * width * is_gram)
        totals = Totals(combine, axis.size, self.empty)

        def cut(span: slice) -> list[Array | None]:
            return [array if array is None or over_time else array[..., span] for array in points]

        if matrix is not None and cluster.holds_dask(matrix):
            blocks = cluster.blocks_of(matrix, over_time)
            options = moved({"shared": shared, "combine": combine, "over_time": over_time}, HOST)
            tasks = [
                (partial(_on_worker, self.workers, kernel, wrap, moved(cut(span), HOST), options), chunk)
                for span, chunk, wrap in blocks
            ]
            for done, results in enumerate(cluster.compute(tasks, self.room(HOST))):
                totals.add(totals.join(blocks[done][0], moved(results, self.home)))
                report(step, done + 1, len(blocks))
            return tuple(totals.values)

        shared = self.sent(shared)

        def work(span: slice) -> list[Any]:
            inputs = self.sent(cut(span))
            if matrix is not None:
                rows, times = (slice(0, width), span) if over_time else (span, slice(0, width))
                inputs.insert(0, matrix.read(rows, times, self.compute))
            results = kernel(*inputs, *shared)
            return totals.join(span, results if self.compute == self.home else moved(results, self.home))

        for results in self.each(work, spans, step):
            totals.add(results)
        return tuple(totals.values)

    def transform(
        self, kernel: Kernel, matrix: Matrix, shared: Sequence[Any], step: str = "", n_times: int = 0
    ) -> Table:
        """A table from a `kernel` that gives each block anew as (`n_times`, points); lazy for data in Dask."""
        if not cluster.holds_dask(matrix):
            return Table(self.run(kernel, matrix, shared=shared, combine=["join"], step=step)[0], 0)
        options = {"shared": moved(shared, HOST), "combine": ["join"]}
        tasks = [
            (
                partial(_transformed, partial(_on_worker, self.workers, kernel, wrap, [], options)),
                chunk,
                span.stop - span.start,
            )
            for span, chunk, wrap in cluster.blocks_of(matrix, over_time=False)
        ]
        return Table(cluster.lazy_rows(tasks, n_times or matrix.shape[1], matrix.dtype), 1)

    def gather(self, matrix: Matrix, index: HostArray) -> Array:
        """The rows `index` of `matrix`, in that order."""
        rising, order = np.unique(index, return_inverse=True)
        matrix = matrix if matrix.is_resident else replace(self, compute=HOST, home=HOST).hold(matrix)
        if matrix.is_resident:
            rows = matrix.read_rows(rising, self.home)
        else:
            rows = self.run(transposed_copy, replace(matrix, rows=matrix.rows.keep(rising)), combine=["join"])[0].mT
        return rows if np.array_equal(rising, index) else take(rows, order)

    def contiguous(self, values: Array) -> Array:
        """`values` (..., n) with the points adjacent in memory; copied, block by block, only if they are not."""
        if not hasattr(values, "strides") or values.strides[-1] == values.itemsize:
            return values
        return Runner.beside(values).run(_compact, None, points=[values], combine=["join"])[0]

    def sent(self, value: Any) -> Any:
        """`value`, which is at home, on the device that computes."""
        return value if self.compute == self.home else moved(value, self.compute)


def moved(value: Any, target: Backend) -> Any:
    """`value` on `target`, with the arrays inside a dict, tuple or list."""
    if isinstance(value, dict):
        return {key: moved(item, target) for key, item in value.items()}
    if isinstance(value, tuple | list):
        items = [moved(item, target) for item in value]
        return value._make(items) if hasattr(value, "_make") else items
    return target.asarray(value) if isinstance(value, np.ndarray) or is_device_array(value) else value


def transposed_copy(block: Array) -> tuple[Array]:
    return (backend_of(block).xp.asarray(block.mT, copy=True),)


def _compact(values: Array) -> tuple[Array]:
    return (values.copy(order="C"),)


def _on_worker(
    xp: str | None,
    kernel: Kernel,
    wrap: Callable[[Any], Matrix],
    points: list[Any],
    options: dict[str, Any],
    chunk: Any,
) -> tuple[Any, ...]:
    """A worker runs the same pass on its chunk. Its allocator keeps nothing, so few large blocks are fastest."""
    runner = Runner(resolve(xp or None, chunk), HOST, None, least_block=_LARGEST_BYTES)
    with runner.active():
        return runner.run(kernel, wrap(chunk), points=points, **options)


def _transformed(run: Callable[[Any], tuple[Any, ...]], chunk: Any) -> HostArray:
    return run(chunk)[0].T
