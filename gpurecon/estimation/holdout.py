"""The cross-validation residuals at any block of points."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ..backend import Array, backend_of, namespace
from ..linalg.basics import adjoint, cast, real, row_squares
from ..linalg.taper import Taper, distances
from .folds import Fold
from .recipe import Frame, Points, Recipe
from .tuning import noisy


class Linear(NamedTuple):
    """Residuals are anomalies @ `operator` (M, T), less given patterns times `coefficients` (K, T) if any."""

    operator: Array
    coefficients: Array | None

    def __call__(self, block: Array, positions: Array | None, patterns: Array | None) -> tuple[Array, None]:
        residuals = block @ cast(self.operator, block.dtype)
        if patterns is not None and self.coefficients is not None:
            residuals -= cast(patterns, block.dtype).mT @ cast(self.coefficients, block.dtype)
        return residuals, None


class _TaperedFold(NamedTuple):
    fold: Fold
    held_out: Array
    """The sensors' held-out anomalies from the training mean, as (T, P), conjugated."""
    squares: Array
    coefficients: Array


class Tapered(NamedTuple):
    """Residuals of a tapered estimate. The products of the whole record come first, so its patterns are free."""

    taper: Taper
    values: Array
    positions: Array | None
    folds: list[_TaperedFold]

    def __call__(self, block: Array, positions: Array | None, patterns: Array | None) -> tuple[Array, Array]:
        xp, dtype, taper = namespace(block), block.dtype, self.taper
        real_dtype = real(block[:0, :]).dtype
        products = block @ adjoint(cast(self.values, dtype))
        factors = taper.by_distance(distances(positions, self.positions, block))
        squares = row_squares(block) if factors is None else None
        residuals = []
        for fold, held_out, sensor_squares, coefficients in self.folds:
            own = None if squares is None else fold.squares(block, squares)
            cross = block[:, fold.start : fold.stop] @ cast(-held_out, dtype)
            cross += products
            estimate = taper.apply(cross, factors, own, cast(sensor_squares, real_dtype)) @ cast(coefficients, dtype)
            residuals.append(fold.held_out(block) - estimate)
        whole = taper.apply(products, factors, squares, cast(row_squares(self.values), real_dtype))
        return xp.concat(residuals, axis=1), whole.mT


def holdout(recipe: Recipe, folds: Sequence[Fold], frames: Sequence[Frame | None], sensors: Points) -> Linear | Tapered:
    """Fit `recipe` in each fold. The result maps a block of anomalies to its residuals at the scored snapshots."""
    backend = backend_of(sensors.values)
    xp, operators, given, tapered = backend.xp, [], [], []
    for fold, frame in zip(folds, frames, strict=True):
        estimator, temporal = recipe.build(fold, sensors, frame)
        coefficients = estimator(noisy(fold, sensors))
        selector = backend.asarray(fold.selector(), coefficients.dtype)
        if recipe.taper is not None:
            held_out = adjoint(sensors.values[:, fold.start : fold.stop] - fold.mean(sensors.values))
            tapered.append(_TaperedFold(fold, held_out, row_squares(fold.training(sensors.values)), coefficients))
        elif temporal is None:
            operators.append(selector)
            given.append(coefficients)
        else:
            operators.append(selector - temporal @ coefficients)
    if recipe.taper is not None:
        return Tapered(recipe.taper, sensors.values, sensors.positions, tapered)
    return Linear(xp.concat(operators, axis=1), xp.concat(given, axis=1) if given else None)


def squared_errors(
    block: Array,
    positions: Array | None,
    patterns: Array | None,
    is_filled: Array | None,
    residuals_of: Linear | Tapered,
) -> tuple[Array, Array | None]:
    """Each point's sum of squared residuals, but for the values marked in `is_filled` (T, n); and tapered patterns."""
    residuals, tapered = residuals_of(block, positions, patterns)
    if is_filled is not None:
        residuals = namespace(block).where(is_filled.mT, 0, residuals)
    return row_squares(residuals), tapered
