"""The block runner: every pass over the points is a function of one block, mapped and then summed or joined."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, nullcontext
from functools import partial
from typing import Any, TypeAlias, TypeVar

import numpy as np

from . import cluster, cuda, staging
from .budget import LARGEST_BYTES, MemoryBudget
from .matrix import Axis, Matrix
from .namespace import HOST, Array, HostArray, backend_of, host_dtype, moved, resolve
from .progress import report
from .shortcuts import take
from .table import Table
from .threads import map_in_order, thread_count
from .totals import Combine, Totals

Kernel: TypeAlias = Callable[..., tuple[Any, ...]]
Span = TypeVar("Span")

# Fewer blocks are done before threads have started.
_THREADS_FROM = 5


class Runner(MemoryBudget):
    """Runs passes within that budget."""

    def hold(self, matrix: Matrix) -> Matrix:
        """`matrix` made ready for several passes, so that data leave their files, or cross to the device, once."""
        return staging.held(matrix, self)

    def each(self, work: Callable[[Span], Any], spans: Sequence[Span], step: str = "") -> Iterator[Any]:
        """`work(span)` for each of `spans`, in order. Streamed to a device, one is copied while another computes."""
        is_streamed = self.is_streamed and len(spans) > 1
        lane = cuda.side_streams(self.compute.device) if is_streamed and self.compute.is_gpu else nullcontext

        def quietly(span: Span) -> Any:
            # NaN and inf are found from results, as on a GPU, where they raise no warning.
            with np.errstate(all="ignore"), lane():
                return work(span)

        threads = thread_count() if self.compute.is_host and len(spans) >= _THREADS_FROM else 1 + is_streamed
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
        least: int = 0,
        point_bytes: int = 0,
        step: str = "",
    ) -> tuple[Any, ...]:
        """Map `kernel(block, *points, *shared)` over blocks and put its results together.

        `block` is (points, times), and is left out when `matrix` is None. The arrays in `points` have the
        points on their last axis and are cut to the block's. `over_time` takes blocks of snapshots instead.
        A kernel with large `shared` arrays or sums needs blocks of at `least` some length to be worth them.
        Without a matrix, `point_bytes` is what the kernel's temporaries take for each point, if more than its input.
        """
        if matrix is None:
            first: Array = points[0]
            axis = Axis((0, first.shape[-1]))
            spans = self.spans(axis, max(first.size // axis.size * host_dtype(first).itemsize, point_bytes))
        else:
            axis, width = (matrix.columns, matrix.rows.size) if over_time else (matrix.rows, matrix.columns.size)
            spans = self.spans(axis, width * matrix.dtype.itemsize, least)
        totals = Totals(combine, axis.size, self.empty)

        def cut(span: slice) -> list[Array | None]:
            return [array if array is None or over_time else array[..., span] for array in points]

        if matrix is not None and cluster.holds_dask(matrix):
            blocks = cluster.blocks_of(matrix, over_time)
            on_worker = self._on_workers(kernel, shared=shared, combine=combine, over_time=over_time)
            tasks = [(partial(on_worker, wrap, moved(cut(span), HOST)), chunk) for span, chunk, wrap in blocks]
            for done, results in enumerate(cluster.compute(tasks, self.largest_array(HOST))):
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
            return totals.join(span, moved(results, self.home) if self.is_streamed else results)

        for results in self.each(work, spans, step):
            totals.add(results)
        return tuple(totals.values)

    def transform(
        self, kernel: Kernel, matrix: Matrix, shared: Sequence[Any], step: str = "", n_times: int = 0
    ) -> Table:
        """A table from a `kernel` that gives each block anew as (`n_times`, points); lazy for data in Dask."""
        if not cluster.holds_dask(matrix):
            return Table(self.run(kernel, matrix, shared=shared, combine=["join"], step=step)[0], 0)
        on_worker = self._on_workers(kernel, shared=shared, combine=["join"])
        tasks = [
            (partial(_transformed, partial(on_worker, wrap, [])), chunk, span.stop - span.start)
            for span, chunk, wrap in cluster.blocks_of(matrix, over_time=False)
        ]
        return Table(cluster.lazy_rows(tasks, n_times or matrix.shape[1], matrix.dtype), 1)

    def gather(self, matrix: Matrix, index: HostArray) -> Array:
        """The rows `index` of `matrix`, in that order."""
        matrix = matrix if matrix.is_resident else self.on_host.hold(matrix)
        if matrix.is_resident and len(matrix.tables) == 1:
            return matrix.read_rows(index, self.home)
        rising, order = np.unique(index, return_inverse=True)
        if matrix.is_resident:
            rows = matrix.read_rows(rising, self.home)
        else:
            rows = self.run(transposed_copy, matrix.at(matrix.rows.keep(rising)), combine=["join"])[0].mT
        return rows if np.array_equal(rising, index) else take(rows, order)

    def contiguous(self, values: Array) -> Array:
        """`values` (..., n) with the points adjacent in memory; copied, block by block, only if they are not."""
        if not hasattr(values, "strides") or values.strides[-1] == values.itemsize:
            return values
        return Runner.beside(values).run(_compact, None, points=[values], combine=["join"])[0]

    def _on_workers(self, kernel: Kernel, **options: Any) -> Callable[..., tuple[Any, ...]]:
        return partial(_on_worker, self.workers, kernel, moved(options, HOST))


def transposed_copy(block: Array) -> tuple[Array]:
    return (backend_of(block).xp.asarray(block.mT, copy=True),)


def _compact(values: Array) -> tuple[Array]:
    return (values.copy(order="C"),)


def _on_worker(
    xp: str | None,
    kernel: Kernel,
    options: dict[str, Any],
    wrap: Callable[[Any], Matrix],
    points: list[Any],
    chunk: Any,
) -> tuple[Any, ...]:
    """A Dask worker runs the same pass on its chunk. Its allocator keeps nothing, so few large blocks are fastest."""
    runner = Runner(resolve(xp or None, chunk), HOST, None, least_block=LARGEST_BYTES)
    with runner.active():
        return runner.run(kernel, wrap(chunk), points=points, **options)


def _transformed(run: Callable[[Any], tuple[Any, ...]], chunk: Any) -> HostArray:
    return run(chunk)[0].T
