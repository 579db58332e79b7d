"""The patterns of kriging with a taper: the tapered covariance between the field and each sensor."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..backend import Array, namespace
from ..linalg.basics import cast, conj, row_squares
from ..linalg.taper import Taper, distances
from .fold import Fold
from .patterns import BlockKernel, Patterns, Prediction
from .points import Points


@dataclass(frozen=True, eq=False)
class TaperedPatterns(Patterns):
    """taper o (X S'), for the anomalies X of any points and S of `sensors` in the training part of `fold`."""

    taper: Taper
    fold: Fold
    sensors: Points

    @property
    def needs_positions(self) -> bool:
        return bool(self.taper.length)

    def at(self, points: Points) -> Array:
        training = cast(self.fold.training(self.sensors.values), points.values.dtype)
        squares = None if self.taper.length else self.fold.squares(points.values, row_squares(points.values))
        localise = self.taper.over(distances(self.sensors.positions, points.positions, points.values))
        return localise(conj(training) @ points.values.mT, row_squares(training), squares)

    @classmethod
    def kernel(cls, whole: Patterns | None, predictions: Sequence[Prediction], dtype: Any) -> BlockKernel:
        """A fold's products are the whole record's less those of its held-out part, which is a third of the work."""
        first, folds = predictions[0].patterns, []
        assert isinstance(first, TaperedPatterns)
        values = first.sensors.values
        for fold, coefficients in ((one.fold, one.coefficients) for one in predictions):
            removed = conj(fold.mean(values) - values[:, fold.start : fold.stop])
            squares = row_squares(cast(fold.training(values), dtype))
            folds.append((fold, cast(removed, dtype), squares, cast(coefficients, dtype)))
        return _Downdated(first.taper, replace(first.sensors, values=cast(values, dtype)), folds)


@dataclass(frozen=True, eq=False)
class _Downdated:
    taper: Taper
    sensors: Points
    folds: list[tuple[Fold, Array, Array, Array]]

    def __call__(self, points: Points) -> tuple[Array, Array]:
        block, residuals = points.values, []
        products = conj(self.sensors.values) @ block.mT
        localise = self.taper.over(distances(self.sensors.positions, points.positions, block))
        squares = None if self.taper.length else row_squares(block)
        for fold, removed, sensor_squares, coefficients in self.folds:
            in_fold = removed @ block[:, fold.start : fold.stop].mT
            in_fold += products
            patterns = localise(in_fold, sensor_squares, None if squares is None else fold.squares(block, squares))
            residuals.append(fold.held_out(block) - patterns.mT @ coefficients)
        return localise(products, row_squares(self.sensors.values), squares), namespace(block).concat(residuals, axis=1)
