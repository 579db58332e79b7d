"""The first pass over a variable: its checks, mean, extremes and Gram matrix, all from one reading of each block."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate
from operator import imul, isub, mul, sub

import numpy as np

from ..backend import (
    Array,
    HostArray,
    Matrix,
    Runner,
    along_memory,
    backend_of,
    compress,
    expand_masked,
    extremes,
    matmul_few,
    namespace,
    take,
    to_host,
)
from ..decomposition.deflation import Deflation
from ..decomposition.snapshots import centered_gram
from ..linalg.basics import adjoint, cast, double, is_complex, is_single, real, row_squares

_GLIMPSED_POINTS, _GLIMPSED_TIMES = 200, 500


@dataclass(frozen=True, eq=False)
class Survey:
    """One variable of n points and M snapshots. Sums cover its complete points only.

    `moments` is (3, n): each point's first value, its mean less that, and a checksum that is zero only if the
    point never varies; NaN at a point that is not complete. `observed` counts each snapshot's values, and is None
    when all points are complete. `total` is the weighted sum of squared anomalies.
    """

    moments: Array
    observed: HostArray | None
    gappy: HostArray
    """The points that have some values, but not all."""
    missing: HostArray
    """How many each of those lacks."""
    gram: Array | None
    total: float
    rounded: float
    """The sum of squares whose rounding `gram` carries: the total, or far less after a deflation."""
    low: float
    high: float
    infinite: int | None
    """A point that holds an infinite value, if any does."""
    glimpse: HostArray
    """The values of a few hundred points, evenly spread and gaps and all, at up to a thousand times."""


def survey(
    matrix: Matrix,
    runner: Runner,
    scale: Array | None,
    *,
    center: bool,
    gram: bool,
    precise: bool = False,
    deflation: Deflation | None = None,
) -> Survey:
    """`scale` (n,) multiplies each point. `precise` takes products in double precision, and a `deflation` spares it."""
    n_points, n_times = matrix.shape
    # Odd, so that they do not follow the lines of a grid or the hours of a day.
    strides = n_points // _GLIMPSED_POINTS | 1, n_times // _GLIMPSED_TIMES | 1
    moments, products, total, notes = runner.run(
        _survey_block,
        matrix,
        points=[scale],
        shared=[runner.home.asarray(_probes(n_times), matrix.dtype), center, gram, precise, deflation, strides],
        combine=["join", "sum", "sum", "list"],
        least=2 * n_times * gram,
        step="reading the data",
    )
    sizes, lows, highs, holes, glimpses = zip(*notes, strict=True)
    observed, infinite, gappy, missing = None, None, [np.empty(0, np.int64)], [np.empty(0, np.int64)]
    for start, hole in zip(accumulate(sizes, initial=0), holes, strict=False):
        if hole is None:
            continue
        by_time, rows, by_point, has_infinity = map(to_host, hole)
        observed = (n_points if observed is None else observed) - by_time
        gappy.append(start + rows[by_point < n_times])
        missing.append(by_point[by_point < n_times])
        if infinite is None and has_infinity.any():
            infinite = start + int(rows[has_infinity.argmax()])
    rounded = None
    if products is not None:
        # Products that overflowed show in the total.
        with np.errstate(invalid="ignore"):
            if deflation is not None:
                products, rounded = deflation.restored(products)
            products = centered_gram(products) if center else products
            total = namespace(products).sum(real(namespace(products).linalg.diagonal(products)))
    return Survey(
        moments,
        observed,
        np.concatenate(gappy),
        np.concatenate(missing),
        products,
        float(total),
        float(total) if rounded is None else rounded,
        min(lows),
        max(highs),
        infinite,
        np.concatenate(glimpses),
    )


@lru_cache(maxsize=8)
def _probes(n_times: int) -> HostArray:
    """Weights over time, (2, M): those of the mean, and fixed random ones for the checksum."""
    return np.stack([np.full(n_times, 1 / n_times), np.random.default_rng(0).normal(size=n_times) / n_times**0.5])


def _survey_block(
    block: Array,
    scale: Array | None,
    probes: Array,
    center: bool,
    gram: bool,
    precise: bool,
    deflation: Deflation | None,
    strides: tuple[int, int],
) -> tuple[object, ...]:
    xp, n_points, holes = namespace(block), block.shape[0], None
    whole, is_land = block, xp.isnan(block[:, 0])
    kept = ~is_land if bool(xp.any(is_land)) else None
    # Land shows in the first snapshot. Other gaps show only in the sums, and cost a second round.
    for is_last in (False, True):
        block = whole if kept is None else compress(whole, kept)
        low, high = _extremes(block)
        # Subtracting the first snapshot removes the large offset exactly, before the mean is known.
        shifted = along_memory(sub, block, block[:, :1])
        moments = xp.concat([block[:, :1].mT, matmul_few(probes, shifted.mT)])
        if is_last or not block.shape[0] or math.isfinite(high - low):
            break
        kept = xp.isfinite(moments[1, :] if kept is None else expand_masked(moments[1, :], kept))
    offsets = moments[1, :, None]
    if kept is not None:
        moments, holes = expand_masked(moments, kept), _holes(whole, xp.nonzero(~kept)[0])
        scale = None if scale is None else compress(scale, kept)
    if not center:
        shifted = double(block) if precise else block
    elif precise and is_single(block):
        shifted = along_memory(sub, block, double(block[:, :1]))
    if center and not gram:
        along_memory(isub, shifted, cast(offsets, shifted.dtype))
    if scale is not None:
        shifted = along_memory(imul if center else mul, shifted, scale[:, None])
    if deflation is not None:
        shifted = deflation.applied(shifted)
    products = adjoint(shifted) @ shifted if gram else None
    total = None if gram else xp.sum(double(row_squares(shifted)))
    glimpse = np.array(to_host(whole[:: strides[0], :: strides[1]]))
    return moments, products, total, [(n_points, low, high, holes, glimpse)]


def _extremes(block: Array) -> tuple[float, float]:
    """The least and the greatest value; of complex data, the greatest modulus either way. NaN if any is NaN."""
    if not block.shape[0]:
        return math.inf, -math.inf
    if is_complex(block):
        xp = namespace(block)
        high = float(xp.max(along_memory(xp.abs, block)))
        return -high, high
    return extremes(block)


def _holes(block: Array, rows: Array) -> tuple[Array, ...]:
    """The NaN of the incomplete `rows` by time. Unless all are land: those rows, their NaN, and which hold an inf."""
    xp, backend = namespace(block), backend_of(block)
    values = take(block, rows)
    is_nan = along_memory(xp.isnan, values)
    if bool(xp.all(is_nan)):
        return np.full(block.shape[1], rows.shape[0]), np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, bool)
    counts = xp.astype(is_nan, xp.float32)
    by_point = xp.astype(xp.sum(counts, axis=1), xp.int64)
    by_time = xp.astype(backend.ones(rows.shape[0]) @ double(counts), xp.int64)
    return by_time, rows, by_point, xp.any(along_memory(xp.isinf, values), axis=1) | (by_point == 0)
