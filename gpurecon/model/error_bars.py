"""Estimating a model's error at every point, from its cross-validation residuals."""

from __future__ import annotations

import numpy as np

from ..backend import Array, HostArray, backend_of, namespace, to_host
from ..estimation.estimator import Estimator
from ..estimation.holdout import Linear, Tapered, squared_errors
from ..estimation.recipe import Points, Recipe
from ..linalg.basics import adjoint, cast, double, real, row_squares
from ..linalg.decompose import gram_svd
from .learner import Design
from .uncertainty import Uncertainty
from .validation import Validator

# A point counts as if its variable's typical error had been seen there this many times more.
_BORROWED = 3


def assess(validator: Validator, design: Design, estimator: Estimator) -> tuple[Uncertainty, Array | None]:
    """One pass over all points for the error bars, which gives the patterns too if they are tapered.

    The bars take their shape from the model's own sensors, and their size from sensors placed afresh in each fold.
    """
    space, recipe = validator.sample.training.space, design.recipe
    home, sensors = space.runner.home, validator.sample.sensors(design.network)
    residuals = validator.holdout(recipe, validator.folds, sensors)
    variances, counts, patterns = _at_every_point(validator, residuals)

    honest = shared = validator.squares(residuals)
    if design.place_in_folds is not None:
        honest = validator.honest(recipe, design.place_in_folds()) if design.honest is None else design.honest
    ratios = np.divide(honest, shared, out=np.ones_like(shared), where=shared > 0)

    weights, expected = counts if space.scale is None else counts * double(space.scale) ** 2, []
    for part, ratio in zip(space.rows.parts, ratios.tolist(), strict=True):
        own, seen = variances[part] * ratio, counts[part]
        typical = float(home.xp.sum(own * weights[part])) / (float(home.xp.sum(weights[part])) or 1.0)
        # A point that was seldom observed borrows from its variable as a whole.
        variances[part] = own + (typical - own) * (1 - seen / len(validator.scored)) * _BORROWED / (_BORROWED + seen)
        expected.append(typical**0.5)
    bars = cast(home.xp.sqrt(variances) * _short_record(validator.whole.n_times), real(space.mean).dtype)
    spread = _reading_spread(recipe, sensors, estimator, validator.whole.degrees)
    return Uncertainty(bars, np.array(expected), _baseline(validator), spread), patterns


def _at_every_point(validator: Validator, residuals: Linear | Tapered) -> tuple[Array, Array, Array | None]:
    """Each point's mean squared residual at observed values, their number, and the patterns if tapered."""
    sample, training = validator.sample, validator.sample.training
    space, home = training.space, training.space.runner.home
    is_filled, counts, positions = None, home.ones(space.rows.size) * len(validator.scored), None
    if training.coverage.n_gaps:
        scored = training.observed.at(columns=training.coverage.columns.keep(validator.scored))
        is_filled, counts = space.runner.run(_filled_block, scored, combine=["join", "join"])
    if isinstance(residuals, Tapered) and (geometry := sample.ground.geometry()):
        positions = space.sites.by_row(geometry.positions(home))
    is_precise = training.anomalies.needs_double
    squares, patterns = training.anomalies.run(
        squared_errors,
        points=[positions, sample.patterns, is_filled],
        shared=[residuals if is_precise else residuals.cast(space.dtype)],
        combine=["join", "join"],
        least=2 * len(validator.scored),
        weighted=False,
        precise=is_precise,
        step="estimating the error",
    )
    return double(squares) / home.xp.maximum(counts, 1.0), counts, patterns


def _baseline(validator: Validator) -> HostArray:
    """The spread of all training points, times its growth on the sample when the mean is that of other snapshots."""
    sample, training = validator.sample, validator.sample.training
    xp = training.space.runner.home.xp
    held_out = validator.squares(
        lambda values, *_: (xp.concat([fold.held_out(values) for fold in validator.folds], axis=1), None)
    )
    in_sample = sample.means(to_host(row_squares(sample.targets.values)), 1)
    return np.sqrt(held_out / in_sample.clip(1e-300) * training.totals / training.space.weight_sums.clip(1e-300))


def _short_record(n_times: int) -> float:
    """Few residuals need wider bars: Student's 97.5% quantile over the normal one, at a degree for two snapshots."""
    degrees = max(n_times / 2, 1.0)
    return 1 + 1.21 / degrees + 1.44 / degrees**2 + 1.3 / degrees**3


def _reading_spread(recipe: Recipe, sensors: Points, estimator: Estimator, degrees: int) -> Array:
    """A factor of the readings' covariance: the one that the Bayesian estimate assumes, or else the observed one."""
    root = estimator.design if recipe.solver == "bayes" else sensors.values / degrees**0.5
    noise = backend_of(root).eye(root.shape[0]) * (0 if estimator.noise is None else estimator.noise**2)
    values, vectors = gram_svd(root @ adjoint(root) + noise)
    return vectors * values


def _filled_block(block: Array) -> tuple[Array, Array]:
    xp = namespace(block)
    is_filled = xp.isnan(block)
    return is_filled.mT, xp.sum(xp.astype(~is_filled, xp.float64), axis=1)
