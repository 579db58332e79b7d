"""The one pass that writes a field: mean + patterns x coefficients, with NaN at the points left out."""

from __future__ import annotations

import numpy as np

from .matrix import Axis
from .namespace import Array, HostArray, backend_of, host_dtype
from .runner import Runner
from .shortcuts import matmul_into, take
from .table import Table


def expand(
    runner: Runner, rows: Axis, number: int, patterns: Array, mean: Array | None, coefficients: Array, target: Table
) -> None:
    """Fill `target` with variable `number`. `patterns` (K, n) and `mean` (n,) cover the kept `rows`."""
    n_points, n_times = target.shape
    coefficients = runner.moved(coefficients, runner.compute)
    is_direct = target.view is not None and backend_of(target.view) == runner.compute

    def work(span: slice) -> None:
        start, stop = (rows.offsets[number] + end for end in (span.start, span.stop))
        first, last = rows.count_before([start, stop]).tolist()
        lookup = None if last - first == stop - start else rows.lookup[start:stop] - first
        inputs = runner.moved([patterns[:, first:last], None if mean is None else mean[first:last]], runner.compute)
        if is_direct and target.view is not None:
            field_block(*inputs, coefficients, lookup, target.view[span, :])
        else:
            target.write(span, backend_of(target.array).asarray(field_block(*inputs, coefficients, lookup)))

    width = n_times if is_direct else max(n_times, patterns.shape[0])
    spans = runner.spans(Axis.of([n_points]), width * host_dtype(patterns).itemsize)
    for _ in runner.each(work, spans, "writing the field" if n_times > 1 else ""):
        pass


def field_block(
    patterns: Array, mean: Array | None, coefficients: Array, lookup: HostArray | None, into: Array | None = None
) -> Array:
    """One block, (points, T). `lookup` gives each point's column of `patterns`, or a negative number."""
    if lookup is not None and coefficients.shape[1] < patterns.shape[0]:
        block = _spread_out(field_block(patterns, mean, coefficients, None).mT, lookup).mT
        if into is not None:
            into[...] = block
        return block
    if lookup is not None:
        patterns, mean = _spread_out(patterns, lookup), None if mean is None else _spread_out(mean, lookup)
    block = patterns.mT @ coefficients if into is None else matmul_into(into, patterns.mT, coefficients)
    if mean is not None:
        block += mean[:, None]
    return block


def _spread_out(values: Array, lookup: HostArray) -> Array:
    backend = backend_of(values)
    blank = backend.xp.full((*values.shape[:-1], 1), np.nan, dtype=values.dtype, device=backend.device)
    return take(backend.xp.concat([blank, values], axis=-1), np.maximum(lookup + 1, 0), axis=-1)
