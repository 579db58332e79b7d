"""Choosing the noise and the taper of the Bayesian estimate by cross-validation."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ..backend import Array, HostArray, backend_of, namespace, report, to_host
from ..linalg.basics import adjoint, cast, conj, real, row_squares, squared
from ..linalg.batched import factor_each
from ..linalg.taper import Taper, distances
from .folds import Fold
from .recipe import Frame, Points, Recipe, loadings

# v as a share of the sensors' mean variance. A tapered estimate is formed from covariances, so needs a floor.
_RIDGES = np.concatenate([[0.0], 10 ** np.arange(-12, 1.1, 0.25)])
_LEAST_TAPERED_RIDGE = 1e-5
# From weak to strong: lengths as shares of the points' root-mean-square distance, and weights.
_LENGTHS = tuple(4 * 0.5**step for step in range(10))
_WEIGHTS = (0.2, 0.5, 0.8, 1.0)
# A share of the variance that is left by rounding alone.
_EXACT = 1e-11


def tuned(
    recipe: Recipe, folds: Sequence[Fold], frames: Sequence[Frame | None], sensors: Points, targets: Points
) -> Recipe:
    """`recipe` with the ridge and taper that best predict `targets` from `sensors` on held-out snapshots."""
    trial = _Trial(folds, frames, sensors, targets)
    errors = trial.errors(None)
    # Where most folds are exact, the data are free of noise; a fold that fails has only met a new pattern.
    if np.median(errors[:, 0] / np.maximum(trial.energy, 1e-300)) < _EXACT:
        return replace(recipe, ridge=0.0, taper=None)
    best, ridge, choice = errors.sum(axis=0).min(), errors.sum(axis=0).argmin(), None
    tapers = list(_tapers(targets)) if frames[0] is None else []
    last = best
    for done, taper in enumerate(tapers, start=1):
        errors = np.where(_RIDGES < _LEAST_TAPERED_RIDGE, np.inf, trial.errors(taper).sum(axis=0))
        # A taper costs time in every pass, so it must gain a little.
        if errors.min() < best * (0.99 if choice is None else 1):
            best, ridge, choice = errors.min(), errors.argmin(), taper
        is_past_best = errors.min() > last
        report("cross-validating", len(tapers) if is_past_best else done, len(tapers))
        if is_past_best:
            break
        last = errors.min()
    return replace(recipe, ridge=float(_RIDGES[ridge] * trial.variance), taper=choice)


def _tapers(targets: Points) -> Iterator[Taper]:
    if targets.positions is None:
        yield from (Taper(weight=weight) for weight in _WEIGHTS)
    elif extent := float(np.sqrt(2 * to_host(targets.positions).var(axis=1).sum())):
        yield from (Taper(length=share * extent) for share in _LENGTHS)


class _Trial:
    """The covariances of all folds, stacked. One eigenproblem for each taper then gives the error at every v."""

    def __init__(self, folds: Sequence[Fold], frames: Sequence[Frame | None], sensors: Points, targets: Points) -> None:
        self._xp = xp = namespace(sensors.values)
        own, cross = [], []
        for fold, frame in zip(folds, frames, strict=True):
            values = loadings(fold, sensors, frame)
            scaled = adjoint(values) / fold.degrees
            own.append(values @ scaled)
            cross.append(
                targets.values @ scaled if frame is None else frame.at(targets) @ (frame.coefficients @ scaled)
            )
        self._own, self._cross = xp.stack(own), xp.stack(cross)
        self._sensor_variances = real(xp.linalg.diagonal(self._own))
        self._target_variances = None
        if targets.positions is None:
            whole = row_squares(targets.values)
            self._target_variances = xp.stack([fold.squares(targets.values, whole) / fold.degrees for fold in folds])
        self._own_distances = distances(sensors.positions, sensors.positions, self._own)
        self._cross_distances = distances(targets.positions, sensors.positions, self._own)
        self._noise = sensors.noise
        self._readings = _padded([noisy(fold, sensors) for fold in folds])
        self._truth = _padded([fold.held_out(targets.values) for fold in folds])
        self.energy = to_host(xp.sum(row_squares(self._truth), axis=-1))
        self.variance = float(xp.mean(self._sensor_variances)) or 1.0

    def errors(self, taper: Taper | None) -> HostArray:
        """The sum of squared errors, (folds, ridges)."""
        xp, own, cross, backend = self._xp, self._own, self._cross, backend_of(self._own)
        if taper is not None:
            variances = self._sensor_variances
            own = taper.apply(own, taper.by_distance(self._own_distances), variances, variances)
            cross = taper.apply(cross, taper.by_distance(self._cross_distances), self._target_variances, variances)
        if self._noise is not None:
            own = own + backend.eye(own.shape[-1]) * self._noise
        values, vectors = factor_each("eigh", own)
        cross, readings = cross @ vectors, adjoint(vectors) @ self._readings
        # The estimate is cross @ diag(f) @ readings with f = 1 / (values + v), so its error is quadratic in f.
        quadratic = real((adjoint(cross) @ cross) * (conj(readings) @ readings.mT))
        linear = xp.sum(real((adjoint(cross) @ self._truth) * conj(readings)), axis=-1)
        is_real = (values > 1e-14 * values[:, -1:])[:, None, :] & (values > 0)[:, None, :]
        ridges = backend.asarray(_RIDGES * self.variance)[:, None]
        filters = 1 / xp.where(is_real, values[:, None, :] + ridges, xp.inf)
        errors = xp.sum((filters @ quadratic - 2 * linear[:, None, :]) * filters, axis=-1)
        # Below the rounding of that sum, errors cannot be told apart.
        rounding = 1e-15 * to_host(squared(filters) @ xp.linalg.diagonal(quadratic)[..., None])[..., 0]
        return np.abs(to_host(errors) + self.energy[:, None]) + rounding


def noisy(fold: Fold, sensors: Points) -> Array:
    """The held-out readings, as instruments with the stated noise would give them."""
    readings = fold.held_out(sensors.values)
    if sensors.noise is None:
        return readings
    draws = backend_of(readings).asarray(np.random.default_rng(fold.seed).normal(size=readings.shape))
    return readings + cast(draws * sensors.noise[:, None] ** 0.5, readings.dtype)


def _padded(arrays: list[Array]) -> Array:
    """Stacked, with zero columns for the folds that are one snapshot short; those add no error."""
    backend = backend_of(arrays[0])
    stack = backend.zeros((len(arrays), arrays[0].shape[0], max(array.shape[1] for array in arrays)), arrays[0].dtype)
    for number, array in enumerate(arrays):
        stack[number, :, : array.shape[1]] = array
    return stack
