"""The one pass that writes a field: mean + patterns x coefficients, with NaN at the points left out."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from operator import iadd
from typing import Any

import numpy as np

from . import cluster
from .matrix import Axis
from .namespace import HOST, Array, HostArray, backend_of, host_dtype, moved, namespace, resolve, to_host
from .runner import Runner
from .shortcuts import along_memory, assign, expand_masked, matmul_into
from .table import Table

# A file takes fewer and larger writes than a cache would. With time first, each snapshot of a block is one of its own.
_WRITE_BYTES, _WRITE_POINTS = 16 * 2**20, 1024


@dataclass(frozen=True, eq=False)
class Expansion:
    """A field not yet written: `patterns` (K, n) and `mean` (n,) at the kept `rows`, and `coefficients` (K, T)."""

    rows: Axis
    patterns: Array
    mean: Array | None
    coefficients: Array

    def write(self, runner: Runner, number: int, target: Table) -> None:
        """Fill `target` with variable `number`."""
        n_points, n_times = target.shape
        coefficients = runner.compute.asarray(self.coefficients, host_dtype(self.patterns))
        view = target.view if target.view is not None and backend_of(target.view) == runner.compute else None

        def work(span: slice) -> Array | None:
            patterns, mean, has_data = self._cut(number, span)
            patterns, mean = runner.sent([patterns, mean])
            if view is not None:
                _field_block(patterns, mean, coefficients, has_data, view[span, :])
                return None
            # In the target's own order, so that writing needs no transposing.
            shape = (span.stop - span.start, n_times)
            block = runner.compute.empty(shape[::-1] if target.time_axis == 0 else shape, patterns.dtype)
            block = _field_block(patterns, mean, coefficients, has_data, block.mT if target.time_axis == 0 else block)
            return backend_of(target.array).asarray(block)

        width = n_times if view is not None else max(n_times, self.patterns.shape[0])
        row_bytes = width * host_dtype(self.patterns).itemsize
        least = 0 if target.is_resident else max(_WRITE_BYTES // row_bytes, _WRITE_POINTS)
        spans = runner.spans(Axis.of([n_points]), row_bytes, least)
        # Only this thread writes, as the libraries of most file formats demand.
        for span, block in zip(spans, runner.each(work, spans, "writing the field" * (n_times > 1)), strict=True):
            if block is not None:
                target.write(span, block)

    def lazy(self, runner: Runner, number: int, grid: tuple[int, ...]) -> Table:
        """Variable `number` as a Dask array."""
        dtype, n_times = host_dtype(self.patterns), self.coefficients.shape[1]
        work = partial(_on_worker, runner.workers, HOST.asarray(self.coefficients, dtype))
        length = cluster.chunk_rows(grid, max(n_times, self.patterns.shape[0]) * dtype.itemsize)
        spans = Axis.of([int(np.prod(grid))]).spans(length)
        tasks = [(work, _Inputs(*self._cut(number, span)), span.stop - span.start) for span in spans]
        return Table(cluster.lazy_rows(tasks, n_times, dtype), 1)

    def _cut(self, number: int, span: slice) -> tuple[Array, Array | None, HostArray | None]:
        """The patterns and the mean inside `span`, and which of its points they are for (None: all)."""
        start, stop = (self.rows.offsets[number] + end for end in (span.start, span.stop))
        first, last = self.rows.count_before([start, stop])
        has_data = None if last - first == stop - start else self.rows.is_kept[start:stop]
        return self.patterns[:, first:last], None if self.mean is None else self.mean[first:last], has_data


class _Inputs:
    """A plain object, which Dask does not look into."""

    def __init__(self, patterns: Array, mean: Array | None, has_data: HostArray | None) -> None:
        self.patterns, self.mean, self.has_data = patterns, mean, has_data


def _on_worker(xp: str | None, coefficients: HostArray, inputs: _Inputs) -> Any:
    patterns, mean, coefficients = moved([inputs.patterns, inputs.mean, coefficients], resolve(xp or None))
    return to_host(_field_block(patterns, mean, coefficients, inputs.has_data))


def _field_block(
    patterns: Array, mean: Array | None, coefficients: Array, has_data: HostArray | None, into: Array | None = None
) -> Array:
    """One block, (points, T). Of the patterns and the field, the smaller is spread out over the land."""
    if has_data is not None and coefficients.shape[1] < patterns.shape[0]:
        block = expand_masked(_field_block(patterns, mean, coefficients, None).mT, has_data).mT
        if into is not None:
            along_memory(assign, into, block)
        return block
    if mean is not None and coefficients.shape[1] > 2 * patterns.shape[0]:
        # As one more pattern the mean costs no pass over the block. It comes last, so the sum rounds the same.
        xp = namespace(patterns)
        patterns, mean = xp.concat([patterns, mean[None, :]]), None
        coefficients = xp.concat([coefficients, xp.ones_like(coefficients[:1, :])])
    if has_data is not None:
        patterns, mean = expand_masked(patterns, has_data), None if mean is None else expand_masked(mean, has_data)
    block = patterns.mT @ coefficients if into is None else matmul_into(into, patterns.mT, coefficients)
    if mean is not None:
        block = along_memory(iadd, block, mean[:, None])
    return block
