"""k-means placement: a sensor near the centre of each cluster of sites."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from ..backend import Array, HostArray, Runner, backend_of, namespace, report, take, to_host
from ..linalg.basics import adjoint, double, real, squared_norms
from .candidates import Candidates, Constraints
from .picker import Picker, each_basis

# Centres are fitted on a sample of the sites.
_LEAST_SAMPLE, _SAMPLE_PER_CENTRE = 4096, 40
_MOST_ITERATIONS = 30
_CENTRES_PER_PASS = 32
_DISTANCES_AT_ONCE = 2**20


def kmeans(candidates: Candidates, constraints: Constraints, count: int) -> HostArray:
    """Cluster by position, or without one by the rows of the modes. The largest cluster comes first.

    The sensors that exist are centres that do not move.
    """
    if candidates.batch:
        return each_basis(kmeans, candidates, constraints, count)
    existing, n_sites = constraints.existing, candidates.n_sites
    if (wanted := min(count, n_sites) - len(existing)) <= 0:
        return existing
    features, rng = _features(candidates, constraints), np.random.default_rng(candidates.seed)
    sites = rng.choice(n_sites, min(n_sites, max(_LEAST_SAMPLE, _SAMPLE_PER_CENTRE * count)), replace=False)
    sample, fixed = (double(to_host(take(features, index, axis=1))) for index in (np.sort(sites), existing))
    centres = _settled(sample, _first_centres(sample, fixed, wanted, rng), len(existing))
    # A centre lies midway between the points of a pair or a symmetric cluster; the seed, not rounding, breaks that tie.
    centres = centres + 1e-4 * sample.std(axis=1, keepdims=True) * rng.normal(size=centres.shape)

    picker = Picker(Candidates(features), replace(constraints, cost=None))
    for start in range(0, wanted, _CENTRES_PER_PASS):
        shared = [backend_of(features).asarray(centres[:, start : start + _CENTRES_PER_PASS], features.dtype)]
        (nearness,) = Runner.beside(features).run(_nearness, None, points=[features], shared=shared, combine=["join"])
        for centre in range(nearness.shape[0]):
            site, priority = picker.best(nearness[centre, :])
            if priority == -math.inf:
                return picker.sensors()
            picker.take(site)
        report("placing sensors", len(picker.chosen), count)
    return picker.sensors()


def _features(candidates: Candidates, constraints: Constraints) -> Array:
    """What is clustered, (features, S)."""
    modes, positions = candidates.modes, constraints.positions
    if positions is None:
        return namespace(modes).reshape(modes, (-1, candidates.n_sites))
    # Distances come from products, which would cancel far from the origin.
    return backend_of(modes).asarray(positions - positions.mean(axis=1, keepdims=True), "float64")


def _nearness(points: Array, centres: Array) -> tuple[Array]:
    """|c|^2 - |c - x|^2 for each centre c and point x, (centres, points)."""
    nearness = real(adjoint(2 * centres) @ points)
    nearness -= squared_norms(points)
    return (nearness,)


def _first_centres(sample: HostArray, fixed: HostArray, wanted: int, rng: np.random.Generator) -> HostArray:
    """`fixed`, then `wanted` more by greedy k-means++: the best of a few points drawn by their squared distance."""
    norms, tries = squared_norms(sample), 2 + int(math.log(wanted))

    def distances(centres: HostArray) -> HostArray:
        return np.maximum(norms + squared_norms(centres)[:, None] - real(adjoint(2 * centres) @ sample), 0)

    nearest, chosen = distances(fixed).min(axis=0, initial=np.inf), []
    for _ in range(wanted):
        total = nearest.sum()
        drawn = rng.choice(len(nearest), tries, p=nearest / total if 0 < total < np.inf else None)
        outcomes = np.minimum(nearest, distances(sample[:, drawn]))
        best = outcomes.sum(axis=1).argmin()
        nearest = outcomes[best]
        chosen.append(drawn[best])
    return np.hstack([fixed, sample[:, chosen]])


def _settled(sample: HostArray, centres: HostArray, n_fixed: int) -> HostArray:
    """Lloyd's iteration on all but the first `n_fixed` centres. Returns those that move, by falling cluster size."""
    n_centres, labels = centres.shape[1], np.empty(0, np.int64)
    blocks = np.array_split(sample, 1 + sample.shape[1] * n_centres // _DISTANCES_AT_ONCE, axis=1)
    for _ in range(_MOST_ITERATIONS):
        last, labels = labels, np.concatenate([_nearness(centres, block)[0].argmax(axis=1) for block in blocks])
        if np.array_equal(last, labels):
            break
        sizes, sums = np.bincount(labels, minlength=n_centres), np.zeros_like(centres)
        for total, values in zip(sums, sample, strict=True):
            np.add.at(total, labels, values)
        moves = (sizes > 0) & (np.arange(n_centres) >= n_fixed)
        centres = np.where(moves, sums / np.maximum(sizes, 1), centres)
    return centres[:, n_fixed + np.argsort(-sizes[n_fixed:], kind="stable")]
