"""Sensors that tell classes apart, by a greedy descent on the Bhattacharyya bound of the error rate.

For Gaussian classes with priors p, the bound is the sum over pairs (a, b) of sqrt(p_a p_b) exp(-B), where
B = d' S^-1 d / 8 + log(det S / sqrt(det S_a det S_b)) / 2, d is the difference of the means and S = (S_a + S_b) / 2.
One more sensor adds to B the same expression for its own reading, conditioned on those of the others.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import softmax

from ..backend import Array, HostArray, Runner, backend_of, one_blas_thread, take, to_host
from ..linalg.basics import cast, squared_norms
from ..placers import Candidates, Constraints
from ..placers.picker import Picker
from .classes import Classes

# Among many points some vary little within a class by chance. These two keep them from looking good.
_POOLED_SAMPLES = 10.0
_NUGGET = 0.01
# With many classes, a step is judged on the pairs that overlap most: as many as the budget of values allows.
_PAIRS, _PAIR_BUDGET = (64, 1024), 2**22


def separate(classes: Classes, noise: HostArray, constraints: Constraints, count: int) -> HostArray:
    """`count` points in rising order, or as many as fit. `noise` (N,) is the standard error of a reading."""
    bound = _Bound(classes, _NUGGET + (noise / classes.scale) ** 2)

    def with_best(sensors: HostArray) -> HostArray:
        picker = Picker(Candidates(classes.means), replace(constraints, existing=sensors))
        site, priority = picker.best(bound.gains(sensors))
        return np.append(sensors, site) if priority > -math.inf else sensors

    sensors = constraints.existing
    while len(sensors) < count and len(more := with_best(sensors)) > len(sensors):
        sensors = more
    # An early sensor was chosen without its later partners, so each is chosen once more, given the others.
    for site in sensors[len(constraints.existing) : -1]:
        sensors = with_best(sensors[sensors != site])
    return np.sort(sensors)


@dataclass(eq=False)
class _Bound:
    """`nugget` (N,) is added to each variance. `columns` holds each sensor's covariances with all points, (C, 1, N)."""

    classes: Classes
    nugget: HostArray
    columns: dict[int, Array] = field(default_factory=dict)

    def gains(self, sensors: HostArray) -> Array:
        """(N,): the fall in the logarithm of the bound if each point joined `sensors`."""
        classes, backend = self.classes, backend_of(self.classes.means)
        with one_blas_thread():
            columns, pooling = self._columns(sensors), classes.pooling(_POOLED_SAMPLES)
            covariances = np.tensordot(pooling, to_host(take(columns, sensors, axis=2)), axes=1)
            pairs, *algebra = self._hardest_pairs(covariances + np.diag(self.nugget[sensors]), sensors)
        mixtures = np.concatenate([pooling, pooling[pairs].mean(axis=0)])
        return Runner.beside(columns).run(
            _block_gains,
            None,
            points=[columns, classes.means, classes.variances, backend.asarray(self.nugget)],
            shared=[*map(backend.asarray, pairs), *(backend.asarray(part, "float32") for part in (mixtures, *algebra))],
            combine=["join"],
            point_bytes=8 * len(mixtures) * (len(sensors) + 2),
        )[0]

    def _columns(self, sensors: HostArray) -> Array:
        """(C, P, N). The nugget keeps the algebra well conditioned, so single precision is enough."""
        known, means = self.columns, self.classes.means
        self.columns = {
            site: known[site] if site in known else cast(self.classes.covariances(np.array([site])), "float32")
            for site in sensors.tolist()
        }
        none = backend_of(means).zeros((means.shape[0], 0, means.shape[1]), "float32")
        return backend_of(means).xp.concat([none, *self.columns.values()], axis=1)

    def _hardest_pairs(self, covariances: HostArray, sensors: HostArray) -> tuple[HostArray, ...]:
        """The pairs (2, G), the whitening of each class and then each pair (C + G, P, P), the pairs' whitened
        differences of means (G, 1, P), and their shares of the bound (G,)."""
        counts, means = self.classes.counts, to_host(take(self.classes.means, sensors, axis=1))
        first, second = pairs = np.stack(np.triu_indices(len(counts), 1))
        of_classes, of_pairs = (
            np.linalg.inv(np.linalg.cholesky(matrices)) for matrices in (covariances, covariances[pairs].mean(axis=0))
        )
        differences = (means[first] - means[second])[:, None, :] @ of_pairs.mT
        # The whitening's determinant is det(S)^(-1/2).
        own, shared = (np.log(np.linalg.diagonal(whitening)).sum(axis=1) for whitening in (of_classes, of_pairs))
        distances = (differences**2).sum(axis=(1, 2)) / 8 + own[pairs].mean(axis=0) - shared
        shares = softmax(np.log(counts[pairs]).mean(axis=0) - distances)
        kept = np.argsort(-shares, kind="stable")[: np.clip(_PAIR_BUDGET // len(self.nugget), *_PAIRS)]
        whitening = np.concatenate([of_classes, of_pairs[kept]])
        return pairs[:, kept], whitening, differences[kept], shares[kept] / shares[kept].sum()


def _block_gains(columns: Array, means: Array, variances: Array, nugget: Array, *shared: Array) -> tuple[Array]:
    first, second, mixtures, whitening, differences, shares = shared
    xp, (n_classes, n_sensors, n_points) = backend_of(means).xp, columns.shape
    means, variances, nugget = (cast(values, "float32") for values in (means, variances, nugget))
    mixed = mixtures @ xp.reshape(columns, (n_classes, n_sensors * n_points))
    whitened = whitening @ xp.reshape(mixed, (mixtures.shape[0], n_sensors, n_points))
    # The variance of each point's reading and the difference of its means, given the sensors' readings.
    variance = xp.abs(mixtures @ variances - squared_norms(whitened)) + nugget
    difference = take(means, first) - take(means, second) - (differences @ whitened[n_classes:, ...])[:, 0, :]
    of_pairs = variance[n_classes:, :]
    ratio = (take(variance, first) / of_pairs) * (take(variance, second) / of_pairs)
    left = xp.sqrt(xp.sqrt(ratio)) * xp.exp(-(difference**2) / (8 * of_pairs))
    return (-xp.log(shares @ left + 1e-30),)
