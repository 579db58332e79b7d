"""The block runner: every pass over the points is a function of one block, mapped and then summed or joined."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np

from . import cuda
from .matrix import Axis, Matrix
from .namespace import Array, Backend, HostArray, backend_of, host_dtype
from .progress import report
from .shortcuts import take
from .threads import map_in_order, thread_count

Kernel: TypeAlias = Callable[..., tuple[Any, ...]]
Combine: TypeAlias = Literal["sum", "join", "list"]
"""How one result of a kernel is put together: added up in double precision, joined along its last axis, or listed."""

# A block and its temporaries stay in the processor's cache, yet products on it run at full speed.
_CACHE_BYTES = 3 * 2**20
_FEWEST_ROWS = 512
# A kernel holds a few temporaries of its block's size, some in double precision.
_TEMPORARIES = 8


@dataclass(frozen=True)
class Runner:
    """Runs kernels on `compute` and keeps their results on `home`."""

    compute: Backend
    home: Backend

    @classmethod
    def on(cls, backend: Backend) -> Runner:
        return cls(backend, backend)

    @classmethod
    def beside(cls, array: Array) -> Runner:
        return cls.on(backend_of(array))

    def hold(self, matrix: Matrix) -> Matrix:
        """`matrix` made ready for several passes, so that data cross to the device once."""
        return matrix.map_tables(lambda table: table.to(self.home, matrix.dtype))

    def empty(self, shape: tuple[int, ...], dtype: Any) -> Array:
        """Room for a result that grows with the number of points."""
        return self.home.empty(shape, dtype)

    def spans(self, axis: Axis, item_bytes: int) -> list[slice]:
        """Blocks along `axis`, where one position takes `item_bytes`."""
        if self.compute.is_gpu and axis.size * item_bytes > _CACHE_BYTES:
            return axis.spans(max(1, cuda.free_bytes(self.compute.device) // (_TEMPORARIES * item_bytes)))
        fewest = min(_FEWEST_ROWS, 16 * _CACHE_BYTES // item_bytes + 1)
        return axis.spans(max(fewest, _CACHE_BYTES // item_bytes))

    def each(self, work: Callable[[slice], Any], spans: Sequence[slice], step: str = "") -> Iterator[Any]:
        """`work(span)` for each of `spans`, in order."""

        def quietly(span: slice) -> Any:
            # NaN and inf are found from results, as on a GPU, where they raise no warning.
            with np.errstate(all="ignore"):
                return work(span)

        threads = thread_count() if self.compute.is_host and len(spans) > 1 else 1
        with closing(map_in_order(quietly, spans, threads)) as results:  # type: ignore[type-var]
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
        step: str = "",
    ) -> tuple[Any, ...]:
        """Map `kernel(block, *points, *shared)` over blocks and put its results together.

        `block` is (points, times), and is left out when `matrix` is None. The arrays in `points` have the
        points on their last axis and are cut to the block's. `over_time` takes blocks of snapshots instead.
        """
        if matrix is None:
            first: Array = points[0]
            axis = Axis.of([first.shape[-1]])
            item_bytes = first.size // axis.size * host_dtype(first).itemsize
        else:
            axis = matrix.columns if over_time else matrix.rows
            item_bytes = matrix.shape[0 if over_time else 1] * matrix.dtype.itemsize
        spans = self.spans(axis, item_bytes)
        shared = [self.moved(value, self.compute) for value in shared]

        def work(span: slice) -> tuple[Any, ...]:
            rows = slice(0, matrix.shape[0]) if matrix and over_time else span
            inputs = [None if array is None else self.moved(array[..., rows], self.compute) for array in points]
            if matrix is not None:
                times = span if over_time else slice(0, matrix.shape[1])
                inputs.insert(0, matrix.read(rows, times, self.compute))
            return tuple(self.moved(result, self.home) for result in kernel(*inputs, *shared))

        totals = _Totals(self, combine, axis.size)
        for results in self.each(lambda span: totals.join(span, work(span)), spans, step):
            totals.add(results)
        return tuple(totals.values)

    def gather(self, matrix: Matrix, index: HostArray) -> Array:
        """The rows `index` of `matrix`, in that order."""
        rising, order = np.unique(index, return_inverse=True)
        if matrix.is_resident:
            rows = matrix.read_rows(rising, self.home)
        else:
            (rows,) = self.run(_transposed, replace(matrix, rows=matrix.rows.keep(rising)), combine=["join"])
            rows = rows.mT
        return rows if np.array_equal(rising, index) else take(rows, order)

    def contiguous(self, values: Array) -> Array:
        """`values` (..., n) with the points adjacent in memory; copied, block by block, only if they are not."""
        if not hasattr(values, "strides") or values.strides[-1] == values.itemsize:
            return values
        return self.run(_compact, None, points=[values], combine=["join"])[0]

    def moved(self, value: Any, target: Backend) -> Any:
        """`value` on `target`, with the arrays inside a tuple or list."""
        if self.compute == self.home:
            return value
        if isinstance(value, tuple | list):
            items = [self.moved(item, target) for item in value]
            return value._make(items) if hasattr(value, "_make") else type(value)(items)
        return target.asarray(value) if hasattr(value, "ndim") else value


class _Totals:
    """A pass's results as they come in. Threads join their own blocks; sums are taken in order, so they repeat."""

    def __init__(self, runner: Runner, combine: Sequence[Combine], size: int) -> None:
        self._runner, self._combine, self._size = runner, combine, size
        self._lock = threading.Lock()
        self.values: list[Any] = [[] if how == "list" else None for how in combine]

    def join(self, span: slice, results: tuple[Any, ...]) -> list[Any]:
        for slot, (how, result) in enumerate(zip(self._combine, results, strict=True)):
            if how != "join" or result is None:
                continue
            if span.stop - span.start == self._size:
                self.values[slot] = result
                continue
            with self._lock:
                if self.values[slot] is None:
                    self.values[slot] = self._runner.empty((*result.shape[:-1], self._size), result.dtype)
            self.values[slot][..., span] = result
        return [None if how == "join" else result for how, result in zip(self._combine, results, strict=True)]

    def add(self, results: list[Any]) -> None:
        xp = self._runner.home.xp
        for slot, (how, result) in enumerate(zip(self._combine, results, strict=True)):
            if how == "list":
                self.values[slot].append(result)
            elif result is not None and self.values[slot] is None:
                self.values[slot] = xp.astype(result, xp.complex128 if host_dtype(result).kind == "c" else xp.float64)
            elif result is not None:
                self.values[slot] += xp.astype(result, self.values[slot].dtype) if xp is not np else result


def _transposed(block: Array) -> tuple[Array]:
    return (block.mT,)


def _compact(values: Array) -> tuple[Array]:
    return (values.copy(order="C"),)
