"""Learning from held-out snapshots how far a network's readings usually stray from their covariance."""

from __future__ import annotations

import numpy as np

from ..backend import HOST, HostArray, backend_of, moved, small_algebra, to_host
from ..estimators.fold import Fold
from ..estimators.protocol import Split
from ..linalg.basics import adjoint, row_squares, squared
from ..linalg.rank import TINY
from ..linalg.taper import distances, tapered_gram
from .conditional import NUGGETS, louder_cost
from .design import Design
from .library import library_of
from .screen import Screen

LEAST_Z_LIMIT = 5.0


def screen_for(
    design: Design, least_limit: float = LEAST_Z_LIMIT, margin: float = 1 / Screen.doubt, most_scored: int = 400
) -> Screen | None:
    """On the prior of the design's estimator; None if the record is too short.

    A fault must exceed `least_limit`, and by `margin` all that held-out snapshots showed. The margin grows with their
    tail, so that a field of rare and local events, such as rain, is left alone. Noise is taken to be the same at all
    sensors before weighting.
    """
    validation, estimator, roots = design.validation, design.estimator, design.observation.weight_roots
    if not validation.has_enough:
        return None
    sensors, folds = moved(design.sensors, HOST), validation.folds_of(validation.n_folds, most_scored)
    localise = estimator.taper and estimator.taper.over(distances(sensors.positions, sensors.positions, sensors.values))
    errors = np.eye(len(roots)) * (estimator.nugget + (0 if sensors.noise_variance is None else sensors.noise_variance))

    def covariance(fold: Fold) -> HostArray:
        values = fold.training(sensors.values)
        return (tapered_gram(values, localise) if localise else values @ adjoint(values)) / fold.degrees + errors

    with small_algebra(errors):
        covariances = np.stack([covariance(fold) for fold in (validation.whole, *folds)])
        units = roots * (float(np.mean(covariances[0].diagonal().real / roots**2)) ** 0.5 or 1.0)
        values, vectors = np.linalg.eigh(covariances / units / units[:, None])
        values = np.maximum(values, 0)
        readings = [Split(fold, sensors).held_out_readings() / units[:, None] for fold in folds]
        floor, scale, z, novelty, gain = _held_out(values[1:], vectors[1:], readings)
    is_fragile = estimator.is_tuned and not estimator.taper and values[0, 0] < floor * scale / 100
    if is_fragile:
        # Folds that lack some pattern stray far more than the whole record, and would hide noise that does harm.
        floor = min(floor, max(_harmless_noise(design, units) / scale, float(NUGGETS[0])))
    units = units * scale**0.5
    noise = 0.0 if sensors.noise_variance is None else float(np.mean(sensors.noise_variance / units**2))
    library, reach = library_of(validation.whole.training(sensors.values) / units[:, None], folds, noise)
    largest = np.abs(z).max(axis=1)
    # One sensor's glitch in training should not blunt the screening of all.
    largest = np.maximum(largest, np.sort(largest)[-2:][0])
    z_limits = np.maximum(least_limit, largest * np.maximum(margin, largest / least_limit))
    persistence = float((z[:, 1:] * z[:, :-1].conj()).real.sum() / (squared(z).sum() or 1.0))
    share = float(np.mean([fold.n_train for fold in folds])) / validation.timeline.n_distinct
    return Screen(
        values[0],
        vectors[0],
        units,
        floor,
        z_limits,
        float(novelty.std()),
        share,
        Screen.surprise / (1 + is_fragile) + margin * gain,
        persistence,
        library,
        reach,
        bool(is_fragile),
    )


def _harmless_noise(design: Design, units: HostArray) -> float:
    """The variance of noise, in `units`, that would add as much error as the design has already."""
    validation, targets = design.validation, design.validation.sample.targets
    fitted, patterns = design.estimator.fit(
        validation.inside_modes(design.estimator, Split(validation.whole, design.sensors))
    )
    errors = patterns.at(targets).mT @ fitted.solve(
        backend_of(targets.values).asarray(np.diag(units), targets.values.dtype)
    )
    return validation.of_field(design.mse) / (
        validation.of_field(validation.sample.means(to_host(row_squares(errors)), 1)) + TINY
    )


def _held_out(
    values: HostArray, vectors: HostArray, readings: list[HostArray]
) -> tuple[float, float, HostArray, HostArray, float]:
    """The likeliest floor and scale for the folds' `readings`, and with those their z (C, T), their novelty (T,),
    and the most that any gains by a higher floor.
    """
    along = [adjoint(basis) @ held for basis, held in zip(vectors, readings, strict=True)]
    counts, variances = np.array([held.shape[1] for held in readings]), values + NUGGETS[:, None, None]
    energies = np.array([squared(part).sum(axis=1) for part in along])
    scales = np.maximum((energies / variances).sum(axis=(1, 2)) / (counts.sum() * values.shape[1]), 1e-3)
    best = int(np.argmin(np.log(scales) + np.log(variances).mean(axis=2) @ counts / counts.sum()))
    z, novelty, gain = [], list[HostArray](), 0.0
    for basis, part, levels in zip(vectors, along, variances[best:].swapaxes(0, 1) * scales[best], strict=True):
        z.append(basis @ (part / levels[0, :, None]) / np.sqrt(squared(basis) @ (1 / levels[0]))[:, None])
        novelties = (1 / levels) @ squared(part) / len(part)
        costs = np.log(levels).sum(axis=1)[:, None] + len(part) * louder_cost(novelties)
        novelty, gain = [*novelty, novelties[0]], max(gain, float((costs[0] - costs).max()))
    return float(NUGGETS[best]), float(scales[best]), np.concatenate(z, axis=1), np.concatenate(novelty), gain
