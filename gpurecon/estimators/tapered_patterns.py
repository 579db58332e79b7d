"""The patterns of kriging with a taper: the tapered covariance between the field and each sensor."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from ..backend import Array, backend_of, concat_like, namespace
from ..linalg.basics import adjoint, cast, conj, row_squares
from ..linalg.taper import Taper, distances
from .fold import Fold
from .patterns import BlockKernel, Patterns, Prediction
from .points import Points


@dataclass(frozen=True, eq=False)
class TaperedPatterns(Patterns):
    """taper o (X S'), for the anomalies X of any points and S of `sensors` in the training part of `fold`.

    A series has no position to taper by. Its X S' is multiplied by what `untapering` gives, (P, P).
    """

    taper: Taper
    fold: Fold
    sensors: Points
    untapering: Callable[[], Array]

    @property
    def needs_positions(self) -> bool:
        return bool(self.taper.length)

    def at(self, points: Points) -> Array:
        training = cast(self.fold.training(self.sensors.values), points.values.dtype)
        if self.taper.length and points.positions is None:
            return (points.values @ adjoint(training) @ self.untapering()).mT
        squares = None if self.taper.length else self.fold.squares(points.values, row_squares(points.values))
        localise = self.taper.over(distances(self.sensors.positions, points.positions, points.values))
        return localise(conj(training) @ points.values.mT, row_squares(training), squares)

    @classmethod
    def kernel(cls, whole: Patterns | None, predictions: Sequence[Prediction], dtype: Any) -> BlockKernel:
        """A fold's products are the whole record's less those of its held-out part, which is a third of the work."""
        first, folds = predictions[0].patterns, []
        assert isinstance(first, TaperedPatterns)
        assert isinstance(whole, TaperedPatterns)
        values = whole.fold.training(first.sensors.values)
        for fold, coefficients in ((one.fold, one.coefficients) for one in predictions):
            # The fold's anomalies are the whole record's less a trend, and zero where they are left out.
            trend, terms = fold.trend(values), backend_of(values).asarray(fold.terms, values.dtype)
            removed = conj(fold.left_out(trend @ terms.mT - values))
            parts = (removed, -conj(trend), terms, row_squares(cast(fold.training(values), dtype)), coefficients)
            folds.append(_InFold(fold, *(part if part.ndim == 1 else cast(part, dtype) for part in parts)))
        return _Downdated(first.taper, whole.fold, replace(first.sensors, values=cast(values, dtype)), folds)


class _InFold(NamedTuple):
    fold: Fold
    removed: Array
    trend: Array
    terms: Array
    sensor_squares: Array
    coefficients: Array


@dataclass(frozen=True, eq=False)
class _Downdated:
    taper: Taper
    whole: Fold
    sensors: Points
    folds: list[_InFold]

    def __call__(self, points: Points) -> tuple[Array, Array]:
        xp, block, residuals = namespace(points.values), points.values, []
        products = conj(self.sensors.values) @ block.mT
        localise = self.taper.over(distances(self.sensors.positions, points.positions, block))
        squares = None if self.taper.length else row_squares(block)
        for fold, removed, trend, terms, sensor_squares, coefficients in self.folds:
            columns = fold.left_out(block)
            # Anomalies sum to zero, so a trend that is only a mean adds nothing.
            if fold.harmonics is not None:
                removed, columns = xp.concat([removed, trend], axis=1), concat_like([columns, block @ terms], 1)
            in_fold = removed @ columns.mT
            in_fold += products
            patterns = localise(in_fold, sensor_squares, None if squares is None else fold.squares(block, squares))
            residuals.append(fold.held_out(block) - patterns.mT @ coefficients)
        if squares is not None and self.whole.harmonics is not None:
            squares = self.whole.squares(block, squares)
        return localise(products, row_squares(self.sensors.values), squares), xp.concat(residuals, axis=1)
