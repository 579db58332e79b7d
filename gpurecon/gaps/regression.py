"""Each point's values regressed on the temporal factors, and how far the result can be trusted in its gaps."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from ..backend import Array, backend_of, compress, namespace, take
from ..linalg.basics import cast, conj, double, epsilon, real_dtype, row_squares
from ..linalg.batched import solve_each
from ..linalg.masked import ridged_grams
from .factors import TOLERANCE, descent

# A point that varies less than this share of the typical one follows the snapshots' means only in part.
_QUIET = 0.1
# From this many factors, conjugate gradients are faster than a direct solve, unless the data are nearly exact.
_ITERATIVE_FROM, _MOST_STEPS = 8, 12
# With less than this share of the usual overlap, the modes are trusted less than a plain mean.
WEAK_OVERLAP = 0.5


class PointFits(NamedTuple):
    """What n points' values say of them. All but `mean` are in units of the regression's `scale`."""

    mean: Array
    """(n,)"""
    amplitudes: Array
    """(K + 2, n): of the factors and the snapshots' means."""
    moments: Array
    """(3, n): the count of values, their variance, and if asked for their mean squared misfit."""
    overlaps: Array
    """(J, n): the share of a point's snapshots in which each probe is seen too."""


@dataclass(frozen=True)
class GapRegression:
    """How to fill any point of one variable."""

    times: Array
    """(K + 2, M): ones, the K temporal factors, and the snapshots' mean anomalies."""
    ridges: Array
    """(2, K + 1): the ridge penalties, fixed and for each value."""
    extrapolation: Array
    """(M,): the error variance that a snapshot's factors have from its few values, as a share of its variance."""
    probes: Array
    """(J, M): 1 where each of a few points is seen. There are none unless some parts are seldom seen together."""
    noise_variance: float
    scale: float
    """The typical deviation of a point, in the caller's units."""

    def fit(self, block: Array, *, with_misfits: bool = True) -> PointFits:
        """For the rows of `block` (n, M), whose gaps are NaN. Each must hold a value.

        The misfits cost one more product, and only the error bars need them.
        """
        xp, seen = namespace(block), ~namespace(block).isnan(block)
        mask, times = cast(seen, real_dtype(block)), cast(self.times, block.dtype)
        means, anomalies = centred(block, seen)
        anomalies *= 1 / self.scale
        counts = xp.sum(mask, axis=1)
        variances = row_squares(anomalies) / counts
        common = cast(xp.minimum(xp.sqrt(variances) / _QUIET, 1.0), block.dtype)[None, :]
        anomalies -= common.mT * times[-1:, :] * mask
        amplitudes = self._amplitudes(anomalies, mask, counts)
        moments = [counts, variances]
        if with_misfits:
            anomalies -= amplitudes.mT @ times[:-1, :] * mask
            moments.append(row_squares(anomalies) / counts)
        amplitudes = xp.concat([amplitudes, common])
        if not self.probes.shape[0]:
            # The factors know which seasons a point missed, and so a better mean than that of its values.
            shifts = xp.mean(times, axis=1) @ amplitudes
            amplitudes[0, :] -= shifts
            means += self.scale * shifts
        return PointFits(means, amplitudes, xp.stack(moments), cast(self.probes, mask.dtype) @ mask.mT / counts)

    def anomalies(self, fits: PointFits, columns: Array) -> Array:
        """(n, T): the modes' estimate at the snapshots `columns`, less each point's mean."""
        return fits.amplitudes.mT @ cast(take(self.times, columns, axis=1), fits.amplitudes.dtype)

    def doubt(self, fits: PointFits, columns: Array) -> Array:
        """(n or 1, T): the error variance of `anomalies` beyond the usual, as a share of the point's variance."""
        doubt = cast(take(self.extrapolation, columns), fits.moments.dtype)[None, :]
        if not self.probes.shape[0]:
            return doubt
        overlap = relative_overlap(fits.overlaps, cast(self.probes, doubt.dtype), columns)
        # Any overlap will do for modes that fit exactly.
        enough = min(WEAK_OVERLAP, max(1e4 * self.noise_variance, 0.01))
        return doubt + (enough / (overlap + enough / 10)) ** 8

    def _amplitudes(self, anomalies: Array, mask: Array, counts: Array) -> Array:
        """(K + 1, n): the ridge regressions of the rows of `anomalies`, which are zero in the gaps."""
        xp, backend = namespace(mask), backend_of(mask)
        ridge = self.ridges[0, :, None] + self.ridges[1, :, None] * counts
        amplitudes = backend.zeros(ridge.shape, anomalies.dtype)
        is_open = counts > 0
        if ridge.shape[0] >= _ITERATIVE_FROM and self.noise_variance > epsilon(mask):
            factors = cast(self.times[:-1, :], anomalies.dtype)
            steps = descent(amplitudes, factors, -anomalies, mask, cast(ridge, mask.dtype), by_row=True)
            for amplitudes, error in islice(steps, _MOST_STEPS):  # noqa: B007
                is_open = ~(error[0, :] < TOLERANCE * self.noise_variance * counts)
                if int(xp.count_nonzero(is_open)) < 0.02 * counts.shape[0]:
                    break
            # With few values the system is ill-conditioned, and a small gradient proves nothing.
            is_open |= counts < 2 * ridge.shape[0]
        if not bool(xp.any(is_open)):
            return amplitudes
        rows, step = xp.nonzero(is_open)[0], backend.batch_length(ridge.shape[0] ** 2)
        batches = (rows[start : min(start + step, rows.shape[0])] for start in range(0, rows.shape[0], step))
        solved = [self._solved(take(anomalies, some), take(mask, some), take(ridge.mT, some)) for some in batches]
        amplitudes = xp.asarray(amplitudes.mT, copy=True)
        amplitudes[xp.broadcast_to(is_open[:, None], amplitudes.shape)] = cast(xp.concat(solved), anomalies.dtype)
        return amplitudes.mT

    def _solved(self, anomalies: Array, mask: Array, ridge: Array) -> Array:
        """The same directly and in double precision, flat from (n, K + 1)."""
        xp, factors = namespace(mask), self.times[:-1, :]
        grams = ridged_grams(factors, mask.mT > 0, ridge)
        return xp.reshape(solve_each(grams, (double(anomalies) @ conj(factors).mT)[..., None]), (-1,))


def fill_block(block: Array, regression: GapRegression) -> Array:
    """A copy of `block` (n, M) with each NaN filled by the modes, or by the point's mean where they are in doubt.

    A point whose values are all equal keeps that value, and one with no value stays NaN.
    """
    xp = namespace(block)
    gaps = xp.isnan(block)
    has_gaps = xp.any(gaps, axis=1) & ~xp.all(gaps, axis=1)
    if not (count := int(xp.count_nonzero(has_gaps))):
        return xp.asarray(block, copy=True)
    fits = regression.fit(block if count == block.shape[0] else compress(block, has_gaps), with_misfits=False)
    columns = backend_of(block).arange(block.shape[1])
    estimate = regression.anomalies(fits, columns)
    estimate *= regression.scale / (1 + regression.doubt(fits, columns))
    estimate += fits.mean[:, None]
    if count < block.shape[0]:
        estimate = take(estimate, xp.maximum(xp.cumulative_sum(cast(has_gaps, xp.int64)) - 1, 0))
        gaps &= has_gaps[:, None]
    return xp.where(gaps, estimate, block)


def centred(block: Array, seen: Array) -> tuple[Array, Array]:
    """Each row's mean (n,), and its departures from that, which are zero in the gaps."""
    xp = namespace(block)
    # Measured from one of its own values, a constant row has exactly that mean and no deviation.
    anchors = xp.take_along_axis(block, xp.argmax(cast(seen, xp.int8), axis=1, keepdims=True), axis=1)
    anomalies, mask = xp.where(seen, block - anchors, 0.0), cast(seen, real_dtype(block))
    shifts = xp.sum(anomalies, axis=1, keepdims=True) / xp.sum(mask, axis=1, keepdims=True)
    anomalies -= shifts * mask
    return (anchors + shifts)[:, 0], anomalies


def relative_overlap(overlaps: Array, probes: Array, columns: Array) -> Array:
    """(n, T): how often a point is seen together with those seen in a snapshot. It is about 1 for random gaps.

    The modes can carry a snapshot's values to a point only through such times.
    """
    xp, usual = namespace(probes), namespace(probes).mean(probes)
    seen = take(probes, columns, axis=1)
    # A snapshot in which no probe is seen gets the usual overlap.
    return (overlaps.mT @ seen / usual + 1e-3) / (xp.sum(seen, axis=0) + 1e-3)
