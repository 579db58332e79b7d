"""Choosing kriging's nugget and taper by cross-validation, in closed form."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..backend import HostArray, backend_of, namespace, report, to_host
from ..linalg.basics import adjoint, conj, padded_stack, real, row_squares, squared
from ..linalg.batched import factor_each
from ..linalg.rank import DOUBLE, TINY, tolerance
from ..linalg.taper import Taper, distances
from .points import Points
from .protocol import Split


@dataclass(frozen=True)
class KrigingSearch:
    """What is tried. Tapers go from weak to strong, and the search stops once the error rises."""

    nuggets: tuple[float, ...] = (0.0, *(10 ** np.arange(-12, 1.1, 0.25)).tolist())
    """As shares of the sensors' mean variance."""
    least_tapered_nugget: float = 1e-5
    """A tapered estimate is formed from covariances, and so needs a floor."""
    lengths: tuple[float, ...] = tuple(4 * 0.5**step for step in range(10))
    """As shares of the points' root-mean-square distance."""
    weights: tuple[float, ...] = (0.2, 0.5, 0.8, 1.0)
    least_gain: float = 0.01
    """A taper costs time in every pass, so it must lower the squared error by this share."""
    exact: float = 1e-11
    """The share of the variance that is left, by rounding alone, in data without noise."""

    def best(self, splits: Sequence[Split], targets: Points) -> tuple[float, Taper | None, float]:
        """The nugget and the taper that best predict `targets` on the held-out snapshots; and the nugget with none."""
        folds, shares = _StackedFolds(splits, targets), np.array(self.nuggets)
        nuggets = shares * folds.variance
        errors = folds.errors(None, nuggets)
        # Where most folds are exact, the data are free of noise; a fold that fails has only met a new pattern.
        if np.median(errors[:, 0] / np.maximum(folds.energy, TINY)) < self.exact:
            return 0.0, None, 0.0
        errors = folds.pooled(errors)
        last, best = errors.min(), errors.min() * (1 - self.least_gain)
        untapered = float(nuggets[errors.argmin()])
        choice: tuple[float, Taper | None] = untapered, None
        tapers = self.tapers(splits[0].sensors, targets) if splits[0].subspace is None else []
        for done, taper in enumerate(tapers, start=1):
            errors = np.where(shares < self.least_tapered_nugget, np.inf, folds.pooled(folds.errors(taper, nuggets)))
            if errors.min() < best:
                best, choice = errors.min(), (nuggets[errors.argmin()], taper)
            is_past_best, last = errors.min() > last, errors.min()
            report("cross-validating", len(tapers) if is_past_best else done, len(tapers))
            if is_past_best:
                break
        return float(choice[0]), choice[1], untapered

    def tapers(self, sensors: Points, targets: Points) -> list[Taper]:
        if (positions := targets.positions) is None or sensors.positions is None:
            return [Taper(weight=weight) for weight in self.weights]
        extent = float(np.sqrt(2 * to_host(positions).var(axis=1).sum()))
        # The targets may be one small box, far from the sensors.
        offset = np.linalg.norm(to_host(positions).mean(axis=1)[:, None] - to_host(sensors.positions), axis=0)
        extent = max(extent, float(np.median(offset)) / 2)
        return [Taper(length=share * extent) for share in self.lengths if extent]


class _StackedFolds:
    """The covariances of all folds as one batch. One eigenproblem for each taper gives the error at every nugget."""

    def __init__(self, splits: Sequence[Split], targets: Points) -> None:
        sensors, among, across = splits[0].sensors, [], []
        self._groups = np.array([split.group for split in splits])
        self._xp = xp = namespace(sensors.values)
        for split in splits:
            anomalies, subspace = split.anomalies(), split.subspace
            scaled = adjoint(anomalies) / split.fold.degrees
            among.append(anomalies @ scaled)
            if subspace is None:
                across.append(targets.values @ scaled)
            else:
                across.append(subspace.patterns.at(targets).mT @ (subspace.coefficients @ scaled))
        self._among, self._across = xp.stack(among), xp.stack(across)
        self._sensor_variances, self._target_variances = real(xp.linalg.diagonal(self._among)), None
        # A measurement matrix has no positions, even where the points have.
        positions = None if sensors.positions is None else targets.positions
        if positions is None:
            whole = row_squares(targets.values)
            variances = [split.fold.squares(targets.values, whole) / split.fold.degrees for split in splits]
            self._target_variances = xp.stack(variances)
        self._distances = [distances(ends, sensors.positions, among[0]) for ends in (sensors.positions, positions)]
        self._noise_variance = sensors.noise_variance
        self._readings = padded_stack([split.held_out_readings() for split in splits])
        self._summed = targets.summed
        self._truth = targets.summed(padded_stack([split.fold.held_out(targets.values) for split in splits]))
        self.energy = to_host(xp.sum(row_squares(self._truth), axis=-1))
        self.variance = float(xp.mean(self._sensor_variances)) or 1.0

    def pooled(self, errors: HostArray) -> HostArray:
        """The geometric mean over the groups of the sum of their folds' `errors`."""
        sums = [errors[self._groups == group].sum(axis=0) for group in np.unique(self._groups)]
        return np.prod(np.power(sums, 1 / len(sums)), axis=0)

    def errors(self, taper: Taper | None, nuggets: HostArray) -> HostArray:
        """The sum of squared errors, (folds, nuggets)."""
        xp, among, across, backend = self._xp, self._among, self._across, backend_of(self._among)
        if taper is not None:
            among = taper.over(self._distances[0])(among, self._sensor_variances, self._sensor_variances)
            across = taper.over(self._distances[1])(across, self._target_variances, self._sensor_variances)
        if self._noise_variance is not None:
            among = among + backend.eye(among.shape[-1]) * self._noise_variance
        values, vectors = factor_each("eigh", among)
        across, readings = self._summed(across) @ vectors, adjoint(vectors) @ self._readings
        # The estimate is across @ diag(f) @ readings with f = 1 / (values + nugget), so its error is quadratic in f.
        quadratic = real((adjoint(across) @ across) * (conj(readings) @ readings.mT))
        linear = xp.sum(real((adjoint(across) @ self._truth) * conj(readings)), axis=-1)
        is_real = ((values > tolerance(from_gram=True) ** 2 * values[:, -1:]) & (values > 0))[:, None, :]
        filters = 1 / xp.where(is_real, values[:, None, :] + backend.asarray(nuggets)[:, None], xp.inf)
        errors = xp.sum((filters @ quadratic - 2 * linear[:, None, :]) * filters, axis=-1)
        # Below the rounding of that sum, errors cannot be told apart.
        rounding = 4.5 * DOUBLE * to_host(squared(filters) @ xp.linalg.diagonal(quadratic)[..., None])[..., 0]
        return np.abs(to_host(errors) + self.energy[:, None]) + rounding
