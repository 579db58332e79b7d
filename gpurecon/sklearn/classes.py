"""The means and covariances of labelled samples, class by class."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..backend import Array, HostArray, Runner, backend_of, take, to_host
from ..linalg.basics import cast, double, or_one, squared_norms


@dataclass(frozen=True, eq=False)
class Classes:
    """C classes at N points. Each point has its `centre` removed and is divided by its `scale`, (N,) on the host.

    `anomalies` (M, N) are sorted by class, and scaled so that A'A over a class's rows is its covariance.
    `means` and `variances` are (C, N). A point `is_eligible` if every class has at least half of its values there.
    """

    counts: HostArray
    anomalies: Array
    means: Array
    variances: Array
    centre: HostArray
    scale: HostArray
    is_eligible: HostArray

    @classmethod
    def of(cls, samples: Array, labels: HostArray) -> Classes:
        """`samples` is (M, N), with NaN for gaps, and `labels` (M,) numbers the classes from 0."""
        counts = np.bincount(labels)
        rows = [np.flatnonzero(labels == label) for label in range(len(counts))]
        anomalies, means, variances, *others = Runner.beside(samples).run(
            lambda block: _standardise(block, rows), None, points=[samples], combine=["join"] * 6
        )
        return cls(counts, anomalies, means, variances, *map(to_host, others))

    def at(self, points: HostArray) -> Classes:
        arrays = (self.anomalies, self.means, self.variances, self.centre, self.scale, self.is_eligible)
        return Classes(self.counts, *(take(array, points, axis=array.ndim - 1) for array in arrays))

    def among(self, points: HostArray) -> Array:
        """(C, P, P): each class's covariance among `points`."""
        chosen = take(self.anomalies, points, axis=1)
        return self._products(chosen, chosen)

    def with_all(self, point: int) -> Array:
        """(C, 1, N): each class's covariance between `point` and all points."""
        return self._products(self.anomalies[:, point : point + 1], self.anomalies)

    def _products(self, left: Array, right: Array) -> Array:
        ends = np.cumsum(self.counts).tolist()
        parts = map(slice, [0, *ends], ends)
        return backend_of(left).xp.stack([left[part, :].mT @ right[part, :] for part in parts])

    def pooling(self, weight: float) -> HostArray:
        """(C, C): the mixtures that add the pooled covariance to each class's own, as if from `weight` more samples."""
        degrees = np.maximum(self.counts - 1, 1e-3)
        return (np.diag(degrees) + weight * degrees / degrees.sum()) / (degrees + weight)[:, None]


def _standardise(block: Array, rows: list[HostArray]) -> tuple[Array, ...]:
    xp = backend_of(block).xp
    means, anomalies, seen = zip(*(_centred(double(take(block, members))) for members in rows), strict=True)
    class_means, variances = xp.stack(means), xp.stack([squared_norms(part) for part in anomalies])
    centre = xp.mean(class_means, axis=0)
    spread = xp.sqrt(xp.mean(variances + (class_means - centre) ** 2, axis=0))
    # The means of a constant point differ by rounding alone.
    scale = xp.where(spread > 1e-13 * xp.abs(centre), spread, xp.inf)
    scaled = xp.concat([cast(part / scale, block.dtype) for part in anomalies])
    is_eligible = xp.all(xp.stack(seen) >= 0.5, axis=0)
    return scaled, (class_means - centre) / scale, variances / scale / scale, centre, scale, is_eligible


def _centred(values: Array) -> tuple[Array, Array, Array]:
    """The mean of each column, its anomalies over sqrt(count - 1) with 0 in gaps, and the share that was seen."""
    xp = backend_of(values).xp
    is_seen = ~xp.isnan(values)
    count = double(xp.count_nonzero(is_seen, axis=0))
    mean = xp.sum(xp.where(is_seen, values, 0.0), axis=0) / or_one(count)
    return mean, xp.where(is_seen, values - mean, 0.0) / xp.sqrt(or_one(count - 1)), count / values.shape[0]
