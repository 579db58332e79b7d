"""The one pass that writes a field, such as mean + patterns x coefficients, with NaN at the points left out."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from operator import iadd
from typing import Any

import numpy as np

from . import cluster
from .matrix import Axis
from .namespace import HOST, Array, HostArray, backend_of, moved, namespace, resolve, to_host
from .runner import Runner
from .shortcuts import along_memory, assign, expand_masked, matmul_into
from .table import Table

# A file takes fewer and larger writes than a cache would. With time first, each snapshot of a block is one of its own.
_WRITE_BYTES, _WRITE_POINTS = 16 * 2**20, 1024


class Formula(ABC):
    """How a block of a field follows from arrays over its points. Subclasses are dataclasses, so that they can move."""

    @abstractmethod
    def at(self, *points: Any) -> Array:
        """(n, T), at the points that have data."""

    def block(self, points: Sequence[Array | None], has_data: HostArray | None, into: Array | None = None) -> Array:
        """The same with NaN at the others, written `into` an array if there is one."""
        block = self.at(*points)
        block = block if has_data is None else expand_masked(block.mT, has_data).mT
        return block if into is None else along_memory(assign, into, block)


@dataclass(frozen=True, eq=False)
class Linear(Formula):
    """From patterns (K, n) and a mean (n,): mean + patterns x `coefficients` (K, T), then `finish(field, mean)`."""

    coefficients: Array
    finish: Callable[[Array, Array], Array] | None = None

    def at(self, patterns: Array, mean: Array, into: Array | None = None) -> Array:
        xp, coefficients, is_long = (
            namespace(patterns),
            self.coefficients,
            self.coefficients.shape[1] > 2 * patterns.shape[0],
        )
        if is_long:
            # As one more pattern the mean costs no pass over the block. It comes last, so the sum rounds the same.
            patterns = xp.concat([patterns, mean[None, :]])
            coefficients = xp.concat([coefficients, xp.ones_like(coefficients[:1, :])])
        block = patterns.mT @ coefficients if into is None else matmul_into(into, patterns.mT, coefficients)
        block = block if is_long else along_memory(iadd, block, mean[:, None])
        finished = block if self.finish is None else self.finish(block, mean)
        return finished if into is None or finished is block else along_memory(assign, into, finished)

    def block(self, points: Sequence[Array | None], has_data: HostArray | None, into: Array | None = None) -> Array:
        """Of the patterns and the field, the smaller is spread out over the land."""
        if has_data is not None and self.coefficients.shape[1] < self.coefficients.shape[0]:
            return super().block(points, has_data, into)
        patterns, mean = points if has_data is None else (expand_masked(array, has_data) for array in points)
        return self.at(patterns, mean, into)


@dataclass(frozen=True, eq=False)
class Expansion:
    """A field of `n_times` snapshots not yet written: `points` (..., n) at the kept `rows`, the first of them (K, n),
    and a formula for each variable."""

    rows: Axis
    points: Sequence[Array | None]
    formulas: Sequence[Formula]
    n_times: int
    dtype: np.dtype[Any]

    def write(self, runner: Runner, number: int, target: Table) -> None:
        """Fill `target` with variable `number`."""
        (n_points, n_times), formula = target.shape, runner.sent(self.formulas[number])
        view = target.view if target.view is not None and backend_of(target.view) == runner.compute else None

        def work(span: slice) -> Array | None:
            points, has_data = self._cut(number, span)
            if view is not None:
                formula.block(runner.sent(points), has_data, view[span, :])
                return None
            # In the target's own order, so that writing needs no transposing.
            shape = (span.stop - span.start, n_times)
            block = runner.compute.empty(shape[::-1] if target.time_axis == 0 else shape, self.dtype)
            block = formula.block(runner.sent(points), has_data, block.mT if target.time_axis == 0 else block)
            return backend_of(target.array).asarray(block)

        is_direct = view is not None and isinstance(formula, Linear)
        row_bytes = (n_times if is_direct else self._width) * self.dtype.itemsize
        least = 0 if target.is_resident else max(_WRITE_BYTES // row_bytes, _WRITE_POINTS)
        spans = runner.spans(Axis.of([n_points]), row_bytes, least)
        # Only this thread writes, as the libraries of most file formats demand.
        for span, block in zip(spans, runner.each(work, spans, "writing the field" * (n_times > 1)), strict=True):
            if block is not None:
                target.write(span, block)

    def lazy(self, runner: Runner, number: int, grid: tuple[int, ...]) -> Table:
        """Variable `number` as a Dask array."""
        work = partial(_on_worker, runner.workers, moved(self.formulas[number], HOST))
        spans = Axis.of([int(np.prod(grid))]).spans(cluster.chunk_rows(grid, self._width * self.dtype.itemsize))
        tasks = [(work, _Inputs(*self._cut(number, span)), span.stop - span.start) for span in spans]
        return Table(cluster.lazy_rows(tasks, self.n_times, self.dtype), 1)

    @property
    def _width(self) -> int:
        first: Array = self.points[0]
        return max(self.n_times, int(first.shape[0]))

    def _cut(self, number: int, span: slice) -> tuple[list[Array | None], HostArray | None]:
        """The `points` inside `span`, and which of its points they are for (None: all)."""
        start, stop = (self.rows.offsets[number] + end for end in (span.start, span.stop))
        first, last = self.rows.count_before([start, stop])
        has_data = None if last - first == stop - start else self.rows.is_kept[start:stop]
        return [None if array is None else array[..., first:last] for array in self.points], has_data


class _Inputs:
    """A plain object, which Dask does not look into."""

    def __init__(self, points: list[Array | None], has_data: HostArray | None) -> None:
        self.points, self.has_data = points, has_data


def _on_worker(xp: str | None, formula: Formula, inputs: _Inputs) -> Any:
    formula, points = moved([formula, inputs.points], resolve(xp or None))
    return to_host(formula.block(points, inputs.has_data))
