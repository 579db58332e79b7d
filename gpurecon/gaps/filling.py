"""Iterative gappy POD: learn temporal factors from a sample of the points, on which any point can be regressed."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..backend import Array, HostArray, backend_of, namespace, take, to_host
from ..linalg.basics import cast, conj, double, row_squares
from ..linalg.batched import solve_each
from ..linalg.masked import ridged_grams
from .factors import Factoriser, Factors
from .holdout import checked_times, hide_values
from .rank import at_rank, factors_and_errors
from .regression import WEAK_OVERLAP, GapRegression, centred, relative_overlap

# The values and the points that the search for the rank, and the final fit, look at.
_SEARCH_VALUES, _FINAL_VALUES = 2**20, 2**22
_FEWEST_POINTS, _MOST_SEARCH_POINTS, _MOST_POINTS = 1000, 3000, 2**15
# The share of the misfit that a sweep must remove for another to follow.
_FINAL_GAIN = 0.02
# A snapshot with less than this share of the usual values has its gaps tried on so many clear ones.
_SPARSE, _TRIALS = 0.4, 16
_PROBES = 64
# The doubt of a snapshot with no value.
_UNKNOWN = 1e6


@dataclass(frozen=True)
class GapModel:
    """What `learn_gaps` found. Validation looked at the snapshots `times` (m,) of the sample."""

    regression: GapRegression
    is_exact: bool
    """Whether the modes fit the observed values to rounding."""
    times: HostArray
    hidden: HostArray
    """(F, n, m): the values that each fold hid."""
    folds: list[GapRegression]
    """Each learnt without those values."""
    rank_errors: dict[int, HostArray]
    """For each rank that was tried, each variable's mean absolute error on them."""

    @property
    def n_modes(self) -> int:
        """Besides the points' and the snapshots' means."""
        return int(self.regression.times.shape[0]) - 2


def sample_size(n_times: int) -> int:
    """The most points that `learn_gaps` uses."""
    return min(max(_FINAL_VALUES // n_times, _FEWEST_POINTS), _MOST_POINTS)


def learn_gaps(
    sample: Array,
    *,
    n_modes: int | None = None,
    seed: int = 0,
    parts: Sequence[slice] = (slice(None),),
    rows: HostArray | None = None,
    places: HostArray | None = None,
) -> GapModel:
    """Learn how to fill points like the `rows` (by default all) of `sample` (n, M), whose gaps are NaN.

    Every row must hold a value, and `parts` and `places` are as for `hide_values`. Without `n_modes`, the rank is
    chosen by hiding values in the shapes of the real gaps. `n_modes` is cut to what the sample's shape allows.
    """
    xp, backend, rng = namespace(sample), backend_of(sample), np.random.default_rng(seed)
    n_points, n_times = sample.shape
    all_seen = to_host(~xp.isnan(sample))
    times = checked_times(np.count_nonzero(all_seen, axis=0))
    hidden = hide_values(all_seen.take(times, axis=1), rng, parts, places)
    rows = rng.permutation(n_points if rows is None else rows)[: sample_size(n_times)]
    values, seen, varying, scale = _standardised(take(sample, rows))

    n_search = min(max(_SEARCH_VALUES // n_times, _FEWEST_POINTS), _MOST_SEARCH_POINTS, len(varying))
    searched = rows[varying[:n_search]]
    held_out = backend.asarray(hidden[:, searched])
    search_values, search_seen = (take(array[:n_search, :], times, axis=1) for array in (values, seen))
    search = Factoriser(search_values, search_seen & ~held_out)
    folds, errors = factors_and_errors(search, held_out, n_modes, rng)
    # The folds must be fitted as well as the final factors, or they overstate the error.
    folds, _ = search.settle(folds, _FINAL_GAIN)

    final = Factoriser(values, seen[None, ...])
    factors, is_exact = final.settle(final.extended(folds), _FINAL_GAIN)

    is_of = np.array([np.isin(searched, np.arange(n_points)[part]) for part in parts])
    counts = np.maximum(is_of @ hidden[:, searched].sum(axis=(0, 2)), 1)
    rank_errors = {rank: scale * (is_of @ errors[rank]) / counts for rank in sorted(errors)}
    regression, *_ = _regressions(final, factors, scale)
    return GapModel(regression, is_exact, times, hidden, _regressions(search, folds, scale), rank_errors)


def regression_at_rank(sample: Array, n_modes: int) -> GapRegression:
    """As `learn_gaps` would give, without its validation."""
    values, seen, _, scale = _standardised(sample)
    times = checked_times(np.count_nonzero(to_host(seen), axis=0))
    search = Factoriser(take(values, times, axis=1), take(seen, times, axis=1)[None, ...])
    factors, _ = search.settle(at_rank(search, n_modes, np.random.default_rng(0)), _FINAL_GAIN)
    final = Factoriser(values, seen[None, ...])
    return _regressions(final, final.extended(factors), scale)[0]


def _standardised(sample: Array) -> tuple[Array, Array, HostArray, float]:
    """The anomalies of the rows that vary over their typical size; which are seen; those rows; that size."""
    xp = namespace(sample)
    seen = ~xp.isnan(sample)
    anomalies = centred(double(sample), seen)[1]
    variances = to_host(row_squares(anomalies) / xp.sum(cast(seen, xp.float64), axis=1))
    # Constant rows say nothing of the modes, and would hide how large noise is.
    varying = np.flatnonzero(variances) if variances.any() else np.arange(len(variances))
    scale = float(np.sqrt(np.mean(variances[varying]))) or 1.0
    return take(cast(anomalies / scale, sample.dtype), varying), take(seen, varying), varying, scale


def _regressions(factoriser: Factoriser, factors: Factors, scale: float) -> list[GapRegression]:
    """One for each fold."""
    xp, backend = factoriser.xp, backend_of(factors.times)
    penalties = double(xp.concat([xp.zeros_like(factors.noise_variance), factors.penalties], axis=1)).mT
    fixed, per_value = factoriser.point_load
    ridges = xp.concat([fixed * penalties, per_value * penalties], axis=1)
    noise, counts = to_host(factors.noise_variance)[:, 0, 0], to_host(factoriser.time_counts)[:, 0, :]
    return [
        GapRegression(
            double(factors.times[fold, ...]),
            ridges[fold, ...],
            backend.asarray(_extrapolation(factoriser, factors, fold, counts[fold])),
            _probes(factoriser.mask[fold, ...]),
            float(noise[fold]),
            scale,
        )
        for fold in range(len(noise))
    ]


def _extrapolation(factoriser: Factoriser, factors: Factors, fold: int, counts: HostArray) -> HostArray:
    """How far off the factors of each sparse snapshot are likely to be, from those of clear ones under its gaps."""
    xp, doubts = factoriser.xp, np.where(counts > 0, 0, _UNKNOWN)
    sparse = np.flatnonzero((counts > 0) & (counts < _SPARSE * np.quantile(counts, 0.9)))
    if not len(sparse):
        return doubts
    clear = np.argsort(-counts, kind="stable")[: min(_TRIALS, len(counts) - len(sparse))]
    mask, points = factoriser.mask[fold, ...], double(factors.points[fold, ...])
    loadings, times = points[1:, :], double(factors.times[fold, 1:, :])
    wanted = take(times, clear, axis=1)
    modes = loadings.mT @ wanted
    trials = xp.where(take(mask, clear, axis=1) > 0, take(factoriser.values, clear, axis=1) - points[:1, :].mT, modes)
    ridges = double(factoriser.time_ridges(factors)[fold, ...]).mT
    for some in np.array_split(sparse, len(sparse) // backend_of(mask).batch_length(points.size) + 1):
        seen = take(mask, some, axis=1)
        grams = ridged_grams(loadings, seen > 0, take(ridges, some))
        weighted, own = seen.mT[:, None, :] * conj(loadings), take(factoriser.values, some, axis=1) - points[:1, :].mT
        errors = solve_each(grams, weighted @ trials) - wanted
        # Few values make an ill-conditioned system, so the sweeps may have left the factors far from its solution.
        unsettled = solve_each(grams, weighted @ own.mT[..., None]) - take(times, some, axis=1).mT[..., None]
        errors = xp.concat([errors, len(clear) ** 0.5 * unsettled], axis=2)
        squares = xp.sum(conj(errors) * (conj(loadings) @ loadings.mT @ errors), axis=(1, 2))
        doubts[some] = to_host(xp.abs(squares) / (xp.sum(row_squares(modes)) + 1e-30))
    return doubts


def _probes(mask: Array) -> Array:
    """The first rows of `mask` (n, M), which is in random order, or none if they show no weak overlap at its gaps."""
    xp, n_points = namespace(mask), mask.shape[0]
    probes, mask = mask[: min(_PROBES, n_points), :], mask[: min(8 * _PROBES, n_points), :]
    overlaps = probes @ mask.mT / xp.maximum(xp.sum(mask, axis=1), 1.0)
    is_weak = relative_overlap(overlaps, probes, backend_of(mask).arange(mask.shape[1])) < WEAK_OVERLAP
    gaps = 1 - mask
    return probes if bool(xp.sum(xp.where(is_weak, gaps, 0.0)) > 0.1 * xp.sum(gaps)) else probes[:0, :]
