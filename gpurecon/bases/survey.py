"""The first pass over a variable: its checks, mean, extremes and Gram matrix, all from one reading of each block."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate

import numpy as np

from ..backend import (
    Array,
    Axis,
    HostArray,
    Matrix,
    Runner,
    backend_of,
    matmul_few,
    namespace,
    spread_out,
    take,
    to_host,
)
from ..linalg.basics import adjoint, cast, conj, double, is_complex, is_single, real, row_squares


@dataclass(frozen=True, eq=False)
class Survey:
    """One variable of n points and M snapshots. Sums cover its complete points only.

    `moments` is (3, n): each point's first value, its mean less that, and a checksum that is zero only if the
    point never varies. `missing` counts each point's NaN, and `observed` each snapshot's values; both are None
    when all points are complete. `total` is the weighted sum of squared anomalies.
    """

    moments: Array
    missing: HostArray | None
    observed: HostArray | None
    gram: Array | None
    total: float
    low: float
    high: float
    infinite: int | None
    """A point that holds an infinite value, if any does."""


def survey(
    matrix: Matrix, runner: Runner, scale: Array | None, *, center: bool, gram: bool, precise: bool = False
) -> Survey:
    """`scale` (n,) multiplies each point. `precise` takes products in double precision."""
    n_points, n_times = matrix.shape
    moments, products, total, notes = runner.run(
        _survey_block,
        matrix,
        points=[scale],
        shared=[runner.home.asarray(_probes(n_times), matrix.dtype), center, gram, precise],
        combine=["join", "sum", "sum", "list"],
        least=2 * n_times * gram,
        step="reading the data",
    )
    sizes, lows, highs, holes = zip(*notes, strict=True)
    missing = observed = infinite = None
    for start, hole in zip(accumulate(sizes, initial=0), holes, strict=False):
        if hole is None:
            continue
        if missing is None or observed is None:
            missing, observed = np.zeros(n_points, np.int64), np.full(n_times, n_points)
        rows, by_point, by_time, has_infinity = map(to_host, hole)
        missing[start + rows] = by_point
        observed -= by_time
        if infinite is None and has_infinity.any():
            infinite = start + int(rows[has_infinity.argmax()])
    if products is not None:
        # Products that overflowed show in the total.
        with np.errstate(invalid="ignore"):
            products = centered_gram(products) if center else products
            total = namespace(products).sum(real(namespace(products).linalg.diagonal(products)))
    return Survey(moments, missing, observed, products, float(total), min(lows), max(highs), infinite)


def centered_gram(gram: Array) -> Array:
    """The Gram matrix of the same rows less their means. Sound only where those means are small."""
    size = gram.shape[0]
    means = namespace(gram).sum(gram, axis=1) / size
    return gram - (means[:, None] + (conj(means) - namespace(gram).sum(means) / size))


@lru_cache(maxsize=8)
def _probes(n_times: int) -> HostArray:
    """Weights over time, (2, M): those of the mean, and fixed random ones for the checksum."""
    return np.stack([np.full(n_times, 1 / n_times), np.random.default_rng(0).normal(size=n_times) / n_times**0.5])


def _survey_block(
    block: Array, scale: Array | None, probes: Array, center: bool, gram: bool, precise: bool
) -> tuple[object, ...]:
    xp, n_points, holes = namespace(block), block.shape[0], None
    whole, is_land = block, xp.isnan(block[:, 0])
    kept = np.flatnonzero(to_host(~is_land)) if bool(xp.any(is_land)) else None
    # Land shows in the first snapshot. Other gaps show only in the sums, and cost a second round.
    for is_last in (False, True):
        block = whole if kept is None else take(whole, kept)
        low, high = _extremes(block)
        # Subtracting the first snapshot removes the large offset exactly, before the mean is known.
        shifted = block - block[:, :1]
        moments = xp.concat([block[:, :1].mT, matmul_few(probes, shifted.mT)])
        if is_last or not block.shape[0] or math.isfinite(high - low):
            break
        is_complete = to_host(xp.isfinite(moments[1, :]))
        kept = np.flatnonzero(is_complete) if kept is None else kept[is_complete]
    offsets = moments[1, :, None]
    if kept is not None:
        lookup = Axis((0, n_points), kept).lookup
        moments, holes = spread_out(moments, lookup), _holes(whole, np.flatnonzero(lookup < 0))
        scale = None if scale is None else take(scale, kept)
    if not center:
        shifted = double(block) if precise else block
    elif precise and is_single(block):
        shifted = block - double(block[:, :1])
    if center and not gram:
        shifted -= cast(offsets, shifted.dtype)
    if scale is not None and center:
        shifted *= scale[:, None]
    elif scale is not None:
        shifted = shifted * scale[:, None]
    products = adjoint(shifted) @ shifted if gram else None
    total = None if gram else xp.sum(double(row_squares(shifted)))
    return moments, products, total, [(n_points, low, high, holes)]


def _extremes(block: Array) -> tuple[float, float]:
    """The least and the greatest value; of complex data, the greatest modulus either way. NaN if any is NaN."""
    xp = namespace(block)
    if not block.shape[0]:
        return math.inf, -math.inf
    if is_complex(block):
        high = float(xp.max(xp.abs(block)))
        return -high, high
    return float(xp.min(block)), float(xp.max(block))


def _holes(block: Array, rows: HostArray) -> tuple[Array, ...]:
    """For the incomplete `rows`: their NaN by point and by time, and which of them hold an infinity."""
    xp, backend = namespace(block), backend_of(block)
    values = take(block, rows)
    is_nan = xp.isnan(values)
    if bool(xp.all(is_nan)):
        return rows, np.full(len(rows), block.shape[1]), np.full(block.shape[1], len(rows)), np.zeros(len(rows), bool)
    counts = xp.astype(is_nan, xp.float32)
    by_point = xp.astype(xp.sum(counts, axis=1), xp.int64)
    by_time = xp.astype(backend.ones(len(rows)) @ double(counts), xp.int64)
    return rows, by_point, by_time, xp.any(xp.isinf(values), axis=1) | (by_point == 0)
