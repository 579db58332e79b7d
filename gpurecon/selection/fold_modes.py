"""Each fold's own modes, on the sample of points."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from ..backend import Array, HostArray, backend_of, namespace, take
from ..estimators.fold import Fold, evenly
from ..estimators.patterns import Combinations, Subspace
from ..estimators.points import Points
from ..linalg.basics import adjoint
from ..linalg.decompose import leading_svd
from .sample import Sample


@dataclass(frozen=True, eq=False)
class FoldModes:
    """The POD of each fold's training part at the sample's targets, season and all, with up to `most_modes`."""

    sample: Sample
    most_modes: int
    most_times: int = 1000
    """Of a longer record, a fold's modes and sensors come from this many snapshots."""
    _found: dict[bytes, tuple[Array, Array]] = field(default_factory=dict)

    def anomalies(self, points: Points, fold: Fold) -> Array:
        """(n, m): those of the snapshots that are learnt from, about their own mean."""
        values = take(points.values, self._times(fold), axis=1)
        if fold.centered:
            values = values - values[:, :1]
            values -= namespace(values).mean(values, axis=1, keepdims=True)
        return values

    def season(self, fold: Fold) -> Array:
        """(m, h): the harmonics at the same snapshots, about their mean and orthonormal."""
        assert fold.harmonics is not None
        harmonics = fold.harmonics[:, self._times(fold)].T
        terms = np.linalg.qr(harmonics - fold.centered * harmonics.mean(axis=0))[0]
        return backend_of(self.sample.points.values).asarray(terms, self.sample.points.values.dtype)

    def degrees(self, fold: Fold) -> int:
        return max(1, len(self._times(fold)) - fold.centered)

    def svd(self, fold: Fold, count: int) -> tuple[Array, Array]:
        """Up to `count` singular values, and their right vectors as columns."""
        if (key := fold.is_train.tobytes()) not in self._found:
            values, right = leading_svd(self.anomalies(self.sample.targets, fold), self.most_modes)
            if not values.shape[0]:
                # Nothing varies in this fold. One mode that is zero everywhere predicts the mean.
                values, right = backend_of(right).ones(1), backend_of(right).zeros((right.shape[0], 1), right.dtype)
            self._found[key] = values, right
        values, right = self._found[key]
        count = min(count, values.shape[0])
        return values[:count], right[:, :count]

    def at(self, points: Points, fold: Fold, count: int) -> Array:
        """Up to `count` modes at `points`, as columns."""
        values, right = self.svd(fold, count)
        return self.anomalies(points, fold) @ (right / values)

    def subspace(self, fold: Fold, count: int) -> Subspace:
        (values, right), times = self.svd(fold, count), self._times(fold)
        index = np.zeros(fold.n_times, np.int64)
        index[times] = np.arange(1, len(times) + 1)
        right = take(namespace(right).concat([0 * right[:1, :], right]), index)
        # Scaled as the modes of all points are, for the solvers whose penalty is not relative.
        values = values / self.sample.share**0.5
        coefficients = values[:, None] * (fold.n_train / len(times)) ** 0.5 * adjoint(right)
        return Subspace(
            Combinations(right / values), coefficients if fold.harmonics is None else fold.training(coefficients)
        )

    def _times(self, fold: Fold) -> HostArray:
        return np.flatnonzero(fold.is_train)[evenly(fold.n_train, self.most_times)]
