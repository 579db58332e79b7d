"""Gaussian-process regression of the field's leading POD coefficients on a window of past readings.

With w a weighted window, the kernel is w'v + share exp(-|w - v|^2 / (2 scale)), and the estimate is

    linear(w) + familiarity(w) x (both kernels(w) - linear(w))

The linear estimate stands by itself, so it serves where a window is short, noisy or unlike the record.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from ..backend import Array, backend_of, namespace, take
from ..linalg.basics import adjoint, row_squares
from ..linalg.decompose import leading_svd, regression
from ..linalg.rank import TINY
from .fitted_history import FittedHistory, Nonlinear
from .fold import Fold, evenly
from .history_tuning import HistorySearch, Settings, TuningRecord
from .patterns import Combinations, Patterns
from .points import Points
from .protocol import Estimator, Fitted, Split
from .window_prior import WindowPrior
from .windows import lag_weights, squared_distances, windows_at

_ROWS_AT_ONCE = 4096
# The share of the readings' variance at which the effect of noise is measured.
_PROBE_SHARE = 1e-3
# A further course holds at least this share of the variance.
_FAINTEST = 1e-8


@dataclass(frozen=True, eq=False, kw_only=True)
class History(Estimator):
    """`n_past` is the caller's number of steps, or None to choose it. `step` and `is_dated` describe the record's pace.

    `taper` and `nugget` are those of the estimate from one instant, whose prior serves `fill`.
    """

    fitted_type = FittedHistory

    n_past: int | None = None
    step: float = 0.0
    is_dated: bool = False
    search: HistorySearch = field(default_factory=HistorySearch)
    settings: Settings = field(default_factory=Settings)
    courses: Array | None = None
    """(K, M): the POD coefficients of the sample of points, as far as they can be predicted."""
    variance: float = 0.0
    """That of the sample, in one snapshot."""
    further: Array | None = None
    """(J, M): courses that it was not tuned for, but must estimate too."""
    noise_price: float = np.inf
    reach: float = np.inf
    most_courses: int = 128
    most_landmarks: int = 1000
    least_rows: int = 3000
    """A shorter record is repeated, each time with other noise, if noise is stated."""

    def tuned(self, splits: Sequence[Split], targets: Points) -> Self:
        fold = splits[0].fold
        values = fold.everything.training(targets.summed(targets.values))
        sizes, right = leading_svd(values, self.n_modes or self.most_courses)
        courses = sizes[:, None] * adjoint(right)
        variance = float(namespace(values).sum(row_squares(values))) / values.shape[1]
        settings, n_courses = self.search.best(
            TuningRecord.of(splits, courses, variance, self.search.least_nugget), self.n_past
        )
        tuned = replace(self, settings=settings, courses=courses[:n_courses, :], variance=variance)
        # What held-out windows look like tells which new ones are familiar.
        gains, distances = [0.0], [0.0]
        last = [split for split in splits if split.group == splits[-1].group]
        for split in last[:: max(1, len(last) // 5)]:
            past = split.fold.chronology.past(settings.n_past)[:, split.fold.scored]
            if (past := past[:, (past >= 0).all(axis=0)]).size:
                linear = replace(tuned, settings=replace(settings, share=0.0))
                fitted, landmarks = linear._fitted(split, courses[:1, :])
                gain, distance = fitted.strangeness(windows_at(split.noisy_readings(), past), landmarks)
                gains, distances = [*gains, gain], [*distances, distance]
        return replace(tuned, noise_price=20 + 1.5 * max(gains), reach=1.5 * max(distances) + TINY)

    def covering(self, whole: Fold, parts: Sequence[Array]) -> Self:
        """With `further` courses for what its own leave of each of `parts` (n, M) in turn."""
        assert self.courses is not None
        known, xp, n_own = self.courses, namespace(self.courses), self.courses.shape[0]
        for values in map(whole.training, parts):
            sizes, right = leading_svd(values - regression(values, known).mT @ known, self.most_courses)
            count = int(xp.count_nonzero(sizes**2 > _FAINTEST * xp.sum(row_squares(values))))
            known = xp.concat([known, (sizes[:, None] * adjoint(right))[:count, :]]) if count else known
        return self if known is self.courses else replace(self, further=known[n_own:, :])

    def closed_form_mse(self, splits: Sequence[Split]) -> float:
        """That which tuning judges by."""
        record = TuningRecord.of(splits, self.courses, self.variance)
        return float(record.errors(self.settings, self.search.n_rows[-1])[-1])

    def fit(self, split: Split) -> tuple[Fitted, Patterns]:
        if split.subspace is not None:
            return self._fitted(split, split.subspace.coefficients)[0], split.subspace.patterns
        xp = namespace(self.courses)
        courses = split.fold.training(self.courses if self.further is None else xp.concat([self.courses, self.further]))
        # The patterns are the regression of the field on the courses.
        lengths = xp.sqrt(row_squares(courses))[:, None] + TINY
        units = courses / lengths
        gram = units @ adjoint(units) + backend_of(units).eye(units.shape[0]) * 1e-10
        return self._fitted(split, courses)[0], Combinations(adjoint(xp.linalg.solve(gram, units) / lengths))

    def held_out_coefficients(self, fitted: Fitted, split: Split) -> Array:
        assert isinstance(fitted, FittedHistory)
        past = split.fold.chronology.past(fitted.n_past)[:, split.fold.scored]
        return fitted.from_windows(windows_at(split.noisy_readings(), past)).coefficients

    def _fitted(self, split: Split, courses: Array) -> tuple[FittedHistory, Array]:
        """And the landmarks, which are training windows without noise."""
        fold, sensors, settings, backend = split.fold, split.sensors, self.settings, backend_of(courses)
        readings, past, xp = fold.training(sensors.values), fold.chronology.past(settings.n_past), backend.xp
        past = past[:, (past >= 0).all(axis=0) & fold.is_train & ~fold.reached_by(past)]
        if not (count := past.shape[1]):
            past, count = np.tile(np.flatnonzero(fold.is_train), (settings.n_past + 1, 1)), fold.n_train
        size = (float(xp.mean(row_squares(readings))) / fold.degrees) ** 0.5 or 1.0
        weights = backend.asarray(lag_weights(settings.n_past, settings.oldest, readings.shape[0]) / size)
        windows, targets = windows_at(readings, past) * weights[:, None], take(courses, past[0], axis=1)
        noise = 0 * weights
        if sensors.noise_variance is not None:
            noise = xp.concat([sensors.noise_variance] * (settings.n_past + 1)) * weights**2
        landmarks = take(windows, evenly(count, self.most_landmarks), axis=1)
        errors = noise + self.search.least_nugget * (weights * size) ** 2
        covariance, cross = windows @ adjoint(windows) / count, targets @ adjoint(windows) / count
        fitted = FittedHistory(
            settings.n_past,
            WindowPrior(weights, covariance, errors, settings.linear_ridge / count, cross),
            take(windows, evenly(count, 64), axis=1) / weights[:, None],
            self.noise_price,
            self.step,
            self.is_dated,
            self.nugget,
            self.taper,
        )
        if not settings.share:
            return fitted, landmarks
        return replace(fitted, nonlinear=self._nonlinear(fitted, windows, targets, noise, landmarks)), landmarks

    def _nonlinear(self, linear: FittedHistory, windows: Array, targets: Array, noise: Array, landmarks: Array) -> Any:
        """Ridge regression on the window and on its kernel with the `landmarks`, whitened as in Nystrom's method."""
        settings, backend, (size, count) = self.settings, backend_of(windows), windows.shape
        xp, generator = backend.xp, np.random.default_rng(0)

        def similarity(columns: Array) -> Array:
            return xp.exp(squared_distances(landmarks, columns) * (-0.5 / settings.scale))

        jitter = backend.eye(landmarks.shape[1]) * 1e-9
        whitening = xp.linalg.inv(xp.linalg.cholesky(similarity(landmarks) + jitter)) * settings.share**0.5
        is_noisy = bool(xp.any(noise > 0))
        rows = np.tile(np.arange(count), max(1, self.least_rows // count) if is_noisy else 1)
        gram, products = 0.0, 0.0
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            part = take(windows, own := rows[start : start + _ROWS_AT_ONCE], axis=1)
            if is_noisy:
                part = part + backend.asarray(generator.normal(size=part.shape)) * xp.sqrt(noise)[:, None]
            features = xp.concat([part, xp.astype(whitening @ similarity(part), part.dtype)])
            gram, products = (
                gram + features @ adjoint(features),
                products + features @ adjoint(take(targets, own, axis=1)),
            )
        ridge = settings.ridge * (len(rows) / count) ** 0.5
        found = adjoint(xp.linalg.solve(gram + backend.eye(size + landmarks.shape[1]) * ridge, products))
        direct, mix = found[:, :size] - linear.gain, found[:, size:] @ xp.astype(whitening, found.dtype)

        def added(columns: Array) -> Array:
            return direct @ columns + mix @ xp.astype(similarity(columns), mix.dtype)

        some = take(landmarks, evenly(landmarks.shape[1], 200), axis=1)
        relative = linear.prior.weights / xp.sqrt(xp.sum(linear.prior.weights**2))
        draws = backend.asarray(generator.normal(size=some.shape)) * relative[:, None] * _PROBE_SHARE**0.5
        gains, changes = added(some), added(some + draws) + linear.gain @ xp.astype(draws, mix.dtype)
        sensitivity = row_squares(changes - gains) / (_PROBE_SHARE * some.shape[1])
        return Nonlinear(
            landmarks, settings.scale, direct, mix, row_squares(gains) / some.shape[1], sensitivity, self.reach
        )
