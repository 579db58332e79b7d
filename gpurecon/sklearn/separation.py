"""Sensors that tell classes apart, by a search for the least of the Bhattacharyya bound of the error rate.

For Gaussian classes with priors p, the bound is the sum over pairs (a, b) of sqrt(p_a p_b) exp(-B), where
B = d' S^-1 d / 8 + log(det S / sqrt(det S_a det S_b)) / 2, d is the difference of the means and S = (S_a + S_b) / 2.
One more sensor adds to B the same expression for its own reading, conditioned on those of the others.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from ..backend import Array, HostArray, Runner, backend_of, largest, take, to_host
from ..linalg.basics import cast, squared_norms
from ..placers import Candidates, Constraints
from ..placers.picker import Picker
from .classes import Classes

# Among many points some vary little within a class by chance. These two keep them from looking good.
_POOLED_SAMPLES = 10.0
_NUGGET = 0.01
# With many classes, a step is judged on the pairs that overlap most: as many as the budget of values allows.
_PAIRS, _PAIR_BUDGET = (64, 256), 2**22
_RUNNERS_UP, _RESTARTED_SENSORS, _ROUNDS = 256, 48, 3


def separate(classes: Classes, noise: HostArray, constraints: Constraints, count: int) -> HostArray:
    """`count` points in rising order, or as many as fit. `noise` (N,) is the standard error of a reading.

    A greedy pass over all points also notes the runners-up of each step. Among those, sensors are exchanged.
    """
    nugget, existing = _NUGGET + (noise / classes.scale) ** 2, constraints.existing
    search = _Search(classes, nugget, constraints, count)
    greedy = search.completed(existing)
    pool = np.unique(np.concatenate([greedy, *search.runners_up]))
    if len(greedy) in (len(existing), len(pool)):
        return np.sort(greedy)
    search = _Search(classes.at(pool), nugget[pool], constraints.subset(pool), count)
    existing, designs = search.constraints.existing, [np.searchsorted(pool, greedy)]
    # An exchange of one sensor cannot leave a local minimum, so there are other starts. The bound knows no prices.
    if constraints.cost is None:
        firsts = np.random.default_rng(0).permutation(search.picker(existing).open_sites())
        designs += [search.completed(np.append(existing, first)) for first in firsts[: _RESTARTED_SENSORS // count]]
    best = min(map(search.exchanged, designs), key=lambda sensors: (-len(sensors), search.pairs(sensors).log_bound))
    return np.sort(pool[best])


class _Pairs(NamedTuple):
    """The G hardest pairs of classes (2, G), and their `shares` (G,) of the bound.

    `whitening` (C + G, P, P) is for each class, then each pair. `differences` (G, 1, P) are whitened, of the means.
    """

    log_bound: float
    classes: HostArray
    whitening: HostArray
    differences: HostArray
    shares: HostArray


@dataclass(eq=False)
class _Search:
    """`nugget` (N,) is added to each variance. `known` holds each sensor's covariances with all points, (C, 1, N)."""

    classes: Classes
    nugget: HostArray
    constraints: Constraints
    count: int
    known: dict[int, Array] = field(default_factory=dict)
    runners_up: list[HostArray] = field(default_factory=list)

    def picker(self, sensors: HostArray) -> Picker:
        return Picker(Candidates(self.classes.means), replace(self.constraints, existing=sensors))

    def completed(self, sensors: HostArray) -> HostArray:
        """`sensors`, and the best further one again and again."""
        picker = self.picker(sensors)
        while len(picker.chosen) < self.count:
            site, priority = picker.best(gains := self.gains(picker.sensors()))
            if priority == -math.inf:
                break
            self.runners_up.append(to_host(largest(picker.priority(gains), min(_RUNNERS_UP, len(self.nugget)))))
            picker.take(site)
        return picker.sensors()

    def exchanged(self, sensors: HostArray) -> HostArray:
        """Each new sensor chosen again, given the others, as an early one was chosen without its later partners."""
        for _ in range(_ROUNDS):
            before = sensors
            for site in before[len(self.constraints.existing) :]:
                sensors = self.completed(sensors[sensors != site])
            if np.array_equal(sensors, before):
                break
        return sensors

    def gains(self, sensors: HostArray) -> Array:
        """(N,): the fall in the logarithm of the bound if each point joined `sensors`."""
        classes, backend = self.classes, backend_of(self.classes.means)
        _, pairs, *algebra = self.pairs(sensors)
        pooling = classes.pooling(_POOLED_SAMPLES)
        mixtures = np.concatenate([pooling, pooling[pairs].mean(axis=0)])
        return Runner.on(backend).run(
            _block_gains,
            None,
            points=[self._columns(sensors), classes.means, classes.variances, backend.asarray(self.nugget)],
            shared=[*map(backend.asarray, pairs), *(backend.asarray(part, "float32") for part in (mixtures, *algebra))],
            combine=["join"],
            point_bytes=8 * len(mixtures) * (len(sensors) + 2),
        )[0]

    def pairs(self, sensors: HostArray) -> _Pairs:
        counts, means = self.classes.counts, to_host(take(self.classes.means, sensors, axis=1))
        covariances = np.tensordot(self.classes.pooling(_POOLED_SAMPLES), to_host(self.classes.among(sensors)), axes=1)
        covariances += np.diag(self.nugget[sensors])
        first, second = pairs = np.stack(np.triu_indices(len(counts), 1))
        of_classes, of_pairs = (
            np.linalg.inv(np.linalg.cholesky(matrices)) for matrices in (covariances, covariances[pairs].mean(axis=0))
        )
        differences = (means[first] - means[second])[:, None, :] @ of_pairs.mT
        # The whitening's determinant is det(S)^(-1/2).
        own, shared = (np.log(np.linalg.diagonal(whitening)).sum(axis=1) for whitening in (of_classes, of_pairs))
        distances = (differences**2).sum(axis=(1, 2)) / 8 + own[pairs].mean(axis=0) - shared
        terms = np.log(counts[pairs]).mean(axis=0) - distances
        kept = np.argsort(-terms, kind="stable")[: np.clip(_PAIR_BUDGET // len(self.nugget), *_PAIRS)]
        whitening = np.concatenate([of_classes, of_pairs[kept]])
        log_bound = np.logaddexp.reduce(terms)
        return _Pairs(log_bound, pairs[:, kept], whitening, differences[kept], softmax(terms[kept]))

    def _columns(self, sensors: HostArray) -> Array:
        """(C, P, N). The nugget keeps the algebra well conditioned, so single precision is enough."""
        known, means = self.known, self.classes.means
        self.known = {
            site: known[site] if site in known else cast(self.classes.with_all(site), "float32")
            for site in sensors.tolist()
        }
        none = backend_of(means).zeros((means.shape[0], 0, means.shape[1]), "float32")
        return backend_of(means).xp.concat([none, *self.known.values()], axis=1)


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
