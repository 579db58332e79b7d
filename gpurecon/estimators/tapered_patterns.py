"""The patterns of kriging with a taper: the tapered covariance between the field and each sensor."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..backend import Array, backend_of, concat_like, namespace, take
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
        """A fold's products are the whole record's less those of its held-out part. Those parts make up the record,
        but for a few odd snapshots, so the whole record and all folds together take one product with each snapshot."""
        first, folds, rest = predictions[0].patterns, [], []
        assert isinstance(first, TaperedPatterns)
        assert isinstance(whole, TaperedPatterns)
        values = whole.fold.training(first.sensors.values)
        backend = backend_of(values)
        for fold, coefficients in ((one.fold, one.coefficients) for one in predictions):
            # The fold's anomalies are the whole record's less a trend, and zero where they are left out.
            trend, terms = fold.trend(values), backend.asarray(fold.terms, values.dtype)
            removed = conj(fold.left_out(trend @ terms.mT - values))
            parts = (removed, -conj(trend), terms, row_squares(cast(fold.training(values), dtype)), coefficients)
            folds.append(_InFold(fold, *(part if part.ndim == 1 else cast(part, dtype) for part in parts)))
            rest.append(-trend)
        lacking = 1 - sum(~one.fold.is_train * 1.0 for one in predictions)
        odd = np.flatnonzero(lacking)
        rest.append(take(values * backend.asarray(lacking), odd, axis=1))
        return _Downdated(
            first.taper,
            whole.fold,
            first.sensors.positions,
            row_squares(cast(values, dtype)),
            folds,
            backend.asarray(odd),
            cast(conj(backend.xp.concat(rest, axis=1)), dtype),
        )


class _InFold(NamedTuple):
    fold: Fold
    removed: Array
    trend: Array
    terms: Array
    sensor_squares: Array
    coefficients: Array

    def change(self, block: Array) -> Array:
        """(P, n): the fold's products less those of the whole record."""
        removed, columns = self.removed, self.fold.left_out(block)
        # Anomalies sum to zero, so a trend that is only a mean adds nothing.
        if self.fold.harmonics is not None:
            removed = namespace(block).concat([removed, self.trend], axis=1)
            columns = concat_like([columns, block @ self.terms], 1)
        return removed @ columns.mT


@dataclass(frozen=True, eq=False)
class _Downdated:
    """The whole record's products are `rest` times the folds' trends and the `odd` snapshots, less every change."""

    taper: Taper
    whole: Fold
    sensor_positions: Array | None
    sensor_squares: Array
    folds: list[_InFold]
    odd: Array
    rest: Array

    def __call__(self, points: Points) -> tuple[Array, Array]:
        xp, block, residuals = namespace(points.values), points.values, []
        trends, changes = [one.fold.trend(block) for one in self.folds], [one.change(block) for one in self.folds]
        products = self.rest @ xp.concat([*trends, take(block, self.odd, axis=1)], axis=1).mT
        for change in changes:
            products -= change
        localise = self.taper.over(distances(self.sensor_positions, points.positions, block))
        squares = None if self.taper.length else row_squares(block)
        for one, in_fold in zip(self.folds, changes, strict=True):
            in_fold += products
            own = None if squares is None else one.fold.squares(block, squares)
            patterns = localise(in_fold, one.sensor_squares, own)
            residuals.append(one.fold.held_out(block) - patterns.mT @ one.coefficients)
        if squares is not None and self.whole.harmonics is not None:
            squares = self.whole.squares(block, squares)
        return localise(products, self.sensor_squares, squares), xp.concat(residuals, axis=1)
