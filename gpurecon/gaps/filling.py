"""Iterative gappy POD: learn temporal factors from a sample of the points, then fill any point."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..backend import Array, HostArray, backend_of, namespace, take, to_host
from ..linalg.basics import cast, conj, double, squared
from ..linalg.batched import solve_each
from ..linalg.masked import masked_grams
from .factors import Factoriser, Factors
from .holdout import hide_values
from .rank import factors_of_best_rank, factors_of_rank

# The values and the points that the search for the rank, and the final fit, look at.
_SEARCH_VALUES, _FINAL_VALUES = 2**20, 2**22
_FEWEST_POINTS, _MOST_SEARCH_POINTS, _MOST_POINTS = 1000, 3000, 2**15
# The share of the misfit that a sweep must remove for another to follow.
_FINAL_GAIN = 0.02
# A point that varies less than this share of the typical one follows the snapshots' means only in part.
_QUIET = 0.1


@dataclass(frozen=True)
class GapModel:
    """What `learn_gaps` found."""

    n_modes: int
    """The number of modes, besides the points' and the snapshots' means."""
    residuals: tuple[HostArray, HostArray]
    """For each row of the sample, the sum of its squared cross-validation errors, and their count."""
    arrays: tuple[Array, ...]
    """The arguments of `fill_block` after the block."""


def sample_size(n_times: int) -> int:
    """The most points that `learn_gaps` uses."""
    return min(max(_FINAL_VALUES // n_times, _FEWEST_POINTS), _MOST_POINTS)


def learn_gaps(sample: Array, *, n_modes: int | None = None, seed: int = 0) -> GapModel:
    """Learn how to fill points like the rows of `sample` (n, M), whose gaps are NaN.

    Every row must hold a value. Without `n_modes`, the rank is chosen by hiding values in the shapes of
    the real gaps. `n_modes` is cut to what the sample's shape allows. Of a long sample only some rows
    are cross-validated; the others have a count of zero in `residuals`.
    """
    xp, backend, rng = namespace(sample), backend_of(sample), np.random.default_rng(seed)
    n_points, n_times = sample.shape
    rows = rng.permutation(n_points)[: sample_size(n_times)]
    n_search = min(max(_SEARCH_VALUES // n_times, _FEWEST_POINTS), _MOST_SEARCH_POINTS, rows.size)
    sample = take(sample, rows)
    seen = ~xp.isnan(sample)
    _, anomalies, deviations = _anomalies(double(sample), seen)
    host_deviations = to_host(deviations)[:, 0]
    varying = _varying(host_deviations)
    scale = float(np.sqrt(np.mean(host_deviations[varying] ** 2))) or 1.0
    values = cast(anomalies / scale, sample.dtype)

    hidden = backend.asarray(hide_values(to_host(seen[:n_search, :]), rng))
    searched = _varying(host_deviations[:n_search])
    held_out = take(hidden, searched, axis=1)
    search = Factoriser(take(values, searched), take(seen, searched) & ~held_out)
    folds = factors_of_rank(search, n_modes, rng) if n_modes else factors_of_best_rank(search, held_out, rng)
    # The folds must be fitted as well as the final factors, or they overstate the error.
    folds, _ = search.settle(folds, _FINAL_GAIN)

    final = Factoriser(take(values, varying), take(seen, varying)[None, ...])
    factors, _ = final.settle(final.adopt(folds), _FINAL_GAIN)

    errors, counts = np.zeros(n_points), np.zeros(n_points, np.int64)
    errors[rows[:n_search]] = to_host(_fold_errors(sample[:n_search, :], hidden, search, folds, scale))
    counts[rows[:n_search]] = to_host(xp.count_nonzero(hidden, axis=(0, 2)))
    return GapModel(factors.n_modes, (errors, counts), _arrays(final, factors, 0, scale))


def fill_block(block: Array, factors: Array, snapshot_means: Array, ridges: Array, scale: Array) -> Array:
    """A copy of `block` (n, M) with each NaN filled, by regressing its point's values on the factors.

    The other arguments are a GapModel's `arrays`: the temporal factors (K + 1, M), the first of them
    constant; the snapshots' mean anomalies (M,); the ridge penalties (2, K + 1), fixed and for each
    value; and the typical deviation of a point (1,). A point whose values are all equal keeps that value,
    and one with no value stays NaN.
    """
    xp, backend = namespace(block), backend_of(block)
    gaps = xp.isnan(block)
    has_gaps = xp.any(gaps, axis=1) & ~xp.all(gaps, axis=1)
    rows = xp.nonzero(has_gaps)[0]
    filled = xp.asarray(block, copy=True)
    if rows.shape[0] == 0:
        return filled
    step = backend.batch_length(max(factors.shape[0] ** 2, block.shape[1]))
    parts = (take(block, rows[start : min(start + step, rows.shape[0])]) for start in range(0, rows.shape[0], step))
    estimates = xp.concat([_regress(part, factors, snapshot_means, ridges, scale) for part in parts])
    filled[gaps & has_gaps[:, None]] = estimates
    return filled


def _regress(block: Array, factors: Array, snapshot_means: Array, ridges: Array, scale: Array) -> Array:
    """The estimates for the gaps of `block`, flat, in C order."""
    xp = namespace(block)
    seen = ~xp.isnan(block)
    means, anomalies, deviations = _anomalies(double(block), seen)
    common = xp.minimum(deviations / (_QUIET * scale), 1.0) * snapshot_means
    mask = cast(seen, xp.float64)
    grams = masked_grams(factors, seen.mT)
    diagonal = ridges[0, :] + xp.sum(mask, axis=1, keepdims=True) * ridges[1, :]
    # Exact data leave next to no penalty, yet a point with few values must not have a singular system.
    diagonal += 1e-13 * (mask @ squared(factors).mT)
    grams += diagonal[:, None, :] * backend_of(block).eye(factors.shape[0])
    amplitudes = solve_each(grams, ((anomalies - common * mask) @ conj(factors).mT)[..., None])
    return cast((amplitudes[..., 0] @ factors + common + means)[~seen], block.dtype)


def _anomalies(block: Array, seen: Array) -> tuple[Array, Array, Array]:
    """Each row's mean (n, 1), its departures from that (zero in gaps), and their RMS (n, 1)."""
    xp = namespace(block)
    # Measured from one of its own values, a constant row has exactly that mean and no deviation.
    anchors = xp.take_along_axis(block, xp.argmax(cast(seen, xp.int8), axis=1, keepdims=True), axis=1)
    anomalies = xp.where(seen, block, anchors) - anchors
    mask = cast(seen, xp.float64)
    counts = xp.sum(mask, axis=1, keepdims=True)
    shifts = xp.sum(anomalies, axis=1, keepdims=True) / counts
    anomalies -= shifts * mask
    return anchors + shifts, anomalies, xp.sqrt(xp.sum(squared(anomalies), axis=1, keepdims=True) / counts)


def _varying(deviations: HostArray) -> HostArray:
    """The rows to learn from. Constant ones say nothing of the modes, and would hide how large noise is."""
    return np.flatnonzero(deviations) if deviations.any() else np.arange(deviations.size)


def _fold_errors(block: Array, hidden: Array, search: Factoriser, folds: Factors, scale: float) -> Array:
    """Each row's squared errors on its `hidden` values, as `fill_block` makes them, summed over folds."""
    xp = search.xp
    errors = backend_of(block).zeros(block.shape[0])
    for fold in range(hidden.shape[0]):
        held_out = hidden[fold, ...]
        filled = fill_block(xp.where(held_out, xp.nan, block), *_arrays(search, folds, fold, scale))
        errors += xp.sum(squared(double(xp.where(held_out, filled - block, 0.0))), axis=1)
    return errors


def _arrays(factoriser: Factoriser, factors: Factors, fold: int, scale: float) -> tuple[Array, ...]:
    """The arguments of `fill_block` for one fold, in double precision and in the caller's units."""
    xp, backend = factoriser.xp, backend_of(factors.times)
    times = double(factors.times[fold, ...])
    penalties = xp.concat([backend.zeros(1), double(factors.penalties[fold, :, 0])])
    fixed, per_value = factoriser.point_load
    ridges = xp.stack([fixed * penalties, per_value[fold, 0, 0] * penalties])
    return times[:-1, :], scale * times[-1, :], ridges, backend.asarray(np.array([scale]))
