"""The cross-validation residuals at any block of points."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from ..backend import Array, backend_of, namespace
from ..linalg.basics import adjoint, cast, real_dtype, row_squares
from ..linalg.taper import Taper, distances
from .folds import Fold
from .recipe import Frame, Points, Recipe
from .tuning import noisy


class Residuals(Protocol):
    def __call__(self, block: Array, positions: Array | None, patterns: Array | None, /) -> tuple[Array, Array | None]:
        """From anomalies (n, M), positions and given patterns to the residuals (n, T), and any tapered patterns."""


class Linear(NamedTuple):
    """Residuals are anomalies @ `operator` (M, T), less given patterns times `coefficients` (K, T) if any."""

    operator: Array
    coefficients: Array | None

    def cast(self, dtype: Any) -> Linear:
        return Linear(*(None if own is None else cast(own, dtype) for own in self))

    def __call__(self, block: Array, positions: Array | None, patterns: Array | None) -> tuple[Array, None]:
        residuals = block @ self.operator
        if patterns is not None and self.coefficients is not None:
            residuals -= cast(patterns, block.dtype).mT @ self.coefficients
        return residuals, None


class _TaperedFold(NamedTuple):
    fold: Fold
    held_out: Array
    """The training mean less the sensors' held-out anomalies, as (T, P), conjugated."""
    squares: Array
    coefficients: Array


class Tapered(NamedTuple):
    """Residuals of a tapered estimate. The products of the whole record come first, so its patterns are free."""

    taper: Taper
    values: Array
    positions: Array | None
    folds: list[_TaperedFold]

    def cast(self, dtype: Any) -> Tapered:
        """For blocks of `dtype`."""
        values = cast(self.values, dtype)
        folds = [
            _TaperedFold(fold, cast(held_out, dtype), cast(squares, real_dtype(values)), cast(coefficients, dtype))
            for fold, held_out, squares, coefficients in self.folds
        ]
        return Tapered(self.taper, values, self.positions, folds)

    def __call__(self, block: Array, positions: Array | None, patterns: Array | None) -> tuple[Array, Array]:
        products = block @ adjoint(self.values)
        factors = self.taper.by_distance(distances(positions, self.positions, block))
        squares = row_squares(block) if factors is None else None
        residuals = []
        for fold, held_out, sensor_squares, coefficients in self.folds:
            own = None if squares is None else fold.squares(block, squares)
            cross = block[:, fold.start : fold.stop] @ held_out
            cross += products
            residuals.append(
                fold.held_out(block) - self.taper.apply(cross, factors, own, sensor_squares) @ coefficients
            )
        whole = self.taper.apply(products, factors, squares, row_squares(self.values))
        return namespace(block).concat(residuals, axis=1), whole.mT


def holdout(recipe: Recipe, folds: Sequence[Fold], frames: Sequence[Frame | None], sensors: Points) -> Linear | Tapered:
    """Fit `recipe` in each fold. The result maps a block of anomalies to its residuals at the scored snapshots."""
    backend = backend_of(sensors.values)
    xp, operators, given, tapered = backend.xp, [], [], []
    for fold, frame in zip(folds, frames, strict=True):
        estimator, temporal = recipe.build(fold, sensors, frame)
        coefficients = estimator(noisy(fold, sensors))
        selector = backend.asarray(fold.selector(), coefficients.dtype)
        if recipe.taper is not None:
            held_out = adjoint(fold.mean(sensors.values) - sensors.values[:, fold.start : fold.stop])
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
    residuals_of: Residuals,
) -> tuple[Array, Array | None]:
    """Each point's sum of squared residuals, but for the values marked in `is_filled` (T, n); and tapered patterns."""
    residuals, tapered = residuals_of(block, positions, patterns)
    if is_filled is not None:
        residuals = namespace(block).where(is_filled.mT, 0, residuals)
    return row_squares(residuals), tapered
