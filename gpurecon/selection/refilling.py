"""Cross-validating a record with gaps.

A filled value was made from the rest of its snapshot and of its point. As a reading it gives the snapshot away, and in
a fold's training part it gives away the held-out one. So each fold fills its training part from that alone, and takes
a held-out gap for a sensor that is down.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ..backend import Array, HostArray, backend_of, namespace, small_algebra, take, to_host
from ..estimators.fold import Fold
from ..estimators.points import Points
from ..gaps.filling import GapModel, regression_at_rank
from ..gaps.regression import GapRegression, fill_block
from ..linalg.basics import cast
from .sample import Sample

# Fewer gaps than this share of the values cannot move an error figure.
_LEAST_SHARE = 0.01
# The sample that a fold learns to fill from, and the fewest and the most rows in it.
_MOST_VALUES, _ROWS = 2**18, (400, 1000)


@dataclass(frozen=True, eq=False)
class Refilling:
    """`gap_model` filled the whole record. The folds take only its rank."""

    sample: Sample
    gap_model: GapModel
    _regressions: dict[bytes, GapRegression] = field(default_factory=dict)
    _refilled: dict[tuple[Points, bytes], Points] = field(default_factory=dict)

    @classmethod
    def of(cls, sample: Sample) -> Refilling | None:
        """None if the gaps are too few to matter, or were filled exactly."""
        training, model = sample.training, sample.training.inspection.gap_model
        if (
            model is None
            or model.is_exact
            or training.coverage.n_gaps < _LEAST_SHARE * training.space.rows.size * training.n_times
        ):
            return None
        return cls(sample, model)

    @cached_property
    def fill_mse(self) -> HostArray:
        """Of the filled values, for each target, in the weighted space."""
        space, errors = self.sample.training.space, self.gap_model.rank_errors
        sizes = min(errors.values(), key=np.sum) * np.sqrt(np.pi / 2)
        mse = sizes**2 * space.weight_sums / np.maximum(space.rows.sizes, 1)
        return np.append(mse, np.full(len(self.sample.outputs), mse.mean()))

    def refilled(self, points: Points, fold: Fold) -> Points:
        """With the gaps in the training part of `fold` filled from that part alone."""
        if points.was_filled is None:
            return points
        if (key := (points, fold.is_train.tobytes())) not in self._refilled:
            xp, times = namespace(points.values), np.flatnonzero(fold.is_train)
            with small_algebra(points.values):
                filled = fill_block(self._observed(points, times), self._regression(fold))
            filled = take(xp.where(xp.isnan(filled), 0, filled), np.maximum(np.cumsum(fold.is_train) - 1, 0), axis=1)
            values = xp.where(backend_of(filled).asarray(fold.is_train), filled, points.values)
            values = values - xp.mean(values, axis=1, keepdims=True) * float(fold.centered)
            self._refilled[key] = replace(points, values=values)
        return self._refilled[key]

    def as_read(self, sensors: Points, fold: Fold, *, twice: bool) -> Points:
        """Refilled, and down where they have gaps; if `twice`, also where another snapshot has."""
        is_down, others = sensors.was_filled, np.random.default_rng(0).permutation(fold.n_times)
        if is_down is not None and twice:
            is_down = is_down | take(is_down, others)
        return replace(self.refilled(sensors, fold), is_down=is_down)

    def with_all_up(self, filled: HostArray, once: HostArray, twice: HostArray) -> HostArray:
        """The MSE with no sensor down, from those with the `filled` readings, and with the gaps `once` and `twice`.

        The error falls about as a power of the number of sensors. Filled readings flatter it by no more than their own.
        """
        ratios = np.divide(once, twice, out=np.ones(len(once)), where=twice > once)
        return np.clip(once * ratios, np.minimum(filled, once), filled + self.fill_mse)

    def _regression(self, fold: Fold) -> GapRegression:
        if (key := fold.is_train.tobytes()) not in self._regressions:
            values = self._observed(self.sample.targets, np.flatnonzero(fold.is_train))
            rows = np.flatnonzero(~np.isnan(to_host(values)).all(axis=1))
            count = int(np.clip(_MOST_VALUES // values.shape[1], *_ROWS))
            values = take(values, np.random.default_rng(0).permutation(rows)[:count])
            self._regressions[key] = regression_at_rank(values, self.gap_model.n_modes)
        return self._regressions[key]

    def _observed(self, points: Points, times: HostArray) -> Array:
        """With NaN in the gaps, and in the precision of the data, in which the whole record was filled too."""
        is_gap, values = take(points.was_filled, times).mT, take(points.values, times, axis=1)
        return namespace(is_gap).where(is_gap, np.nan, cast(values, self.sample.training.anomalies.matrix.dtype))
