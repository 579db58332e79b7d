"""Minimum condition number (MCN): each sensor is the one that leaves the sampled basis T best conditioned.

The condition number is taken over the nonzero singular values of T, among the sites that raise its rank most.
So a row of zeros cannot win while T can still gain rank; after that it wins whenever all others do harm.
"""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial

import numpy as np

from ..backend import (
    Array,
    HostArray,
    Runner,
    largest,
    namespace,
    one_blas_thread,
    report,
    small_algebra,
    take,
    to_host,
)
from ..linalg.basics import double, epsilon, squared, squared_norms
from ..linalg.rank import tolerance
from .candidates import Candidates, Constraints
from .condition_number import RESOLUTION, ConditionNumber
from .picker import Picker, each_basis

_LARGEST_ROUND = 512


def mcn(candidates: Candidates, constraints: Constraints, count: int) -> HostArray:
    """What a search of all sites would choose; condition numbers equal to the modes' precision count as ties."""
    if candidates.batch:
        return each_basis(mcn, candidates, constraints, count)
    search = _Search(candidates, replace(constraints, cost=None))
    while len(search.picker.chosen) < count and search.add_sensor():
        report("placing sensors", len(search.picker.chosen), count)
    return search.picker.sensors()


class _Search:
    """Branch and bound: judge the sites of highest ceiling exactly, and drop all that cannot beat the best so far."""

    def __init__(self, candidates: Candidates, constraints: Constraints) -> None:
        self._candidates = candidates = replace(candidates, std=None, noise_variance=None)
        self.picker = Picker(Candidates(candidates.modes[:, : candidates.n_sites]), constraints)
        self._sampled = self._on_host(constraints.existing).modes
        self._tie = max(8 * epsilon(candidates.modes), RESOLUTION)
        self._negligible = tolerance(epsilon(candidates.modes), from_gram=True) ** 2
        self._rises = np.array([0.5, 0.1])
        self._first_scores, self._longest = _diagonal_dominance(candidates)

    def add_sensor(self) -> bool:
        """False if no site is open."""
        site = self._next() if self._sampled.any() else self._first()
        if site is not None:
            self.picker.take(site)
            self._sampled = np.hstack([self._sampled, self._on_host(np.array([site])).modes])
        return site is not None

    def _first(self) -> int | None:
        site, priority = self.picker.best(self._first_scores)
        return None if priority == -math.inf else int(site)

    def _next(self) -> int | None:
        with small_algebra(self._sampled):
            vectors, values, _ = np.linalg.svd(self._sampled, full_matrices=self._sampled.shape[1] < len(self._sampled))
        poles, transform = (values / values[0]) ** 2, vectors.conj().T / values[0]
        rank = int(np.count_nonzero(poles > self._negligible))
        poles = np.pad(poles[:rank], (0, len(transform) - rank))
        condition = partial(ConditionNumber, reach=self._longest / values[0] ** 2, negligible=self._negligible)
        for index in range(min(rank + self._candidates.probes, len(poles)) - 1, rank - 1, -1):
            if (site := self._best(condition(poles, transform, index), self._negligible)) is not None:
                return site
        return self._best(condition(poles[:rank], transform[:rank], rank - 1), -1.0)

    def _best(self, condition: ConditionNumber, bar: float) -> int | None:
        """The open site of highest merit, if that is above `bar`."""
        priority = self.picker.priority(condition.ceilings(self._candidates, self._rises))
        xp, size = namespace(priority), priority.shape[0]
        width = max(1, self._candidates.shortlists.first_round // (1 if self._candidates.probes == 1 else 6))
        # With argmax, which takes the first of equal sites, ties fall alike on every backend.
        sites = np.union1d(to_host(largest(priority, min(width, size))), [int(xp.argmax(priority))])
        sites = sites[to_host(take(priority, sites)) > bar]
        if not len(sites):
            return None
        best, bar = self._judge(condition, sites, None, bar)
        rest = np.setdiff1d(to_host(xp.nonzero(priority > bar)[0]), sites, assume_unique=True)
        bounded_at = None
        while len(rest):
            if len(rest) > width and bar != bounded_at:
                ceilings, bounded_at = self._ceilings(condition, rest), bar
                rest = rest[ceilings > bar][np.argsort(-ceilings[ceilings > bar], kind="stable")]
            best, bar = self._judge(condition, np.sort(rest[:width]), best, bar)
            rest, width = rest[width:], min(2 * width, _LARGEST_ROUND)
        return best

    def _ceilings(self, condition: ConditionNumber, sites: HostArray) -> HostArray:
        """Tighter than the first: in double precision, and around the best site so far."""
        subset = self._candidates.subset(sites)
        with one_blas_thread():
            return to_host(condition.ceilings(replace(subset, modes=double(subset.modes)), self._rises))

    def _judge(
        self, condition: ConditionNumber, sites: HostArray, best: int | None, bar: float
    ) -> tuple[int | None, float]:
        """The best site after a look at the rising `sites`, and the merit that another must exceed."""
        if not len(sites):
            return best, bar
        with one_blas_thread():
            merits, rises = condition.exact(self._on_host(sites))
        winner = np.argmax(merits >= merits.max() * (1 - 1e-13))
        if merits[winner] <= bar:
            return best, bar
        self._rises = rises[:, winner]
        return int(sites[winner]), float(merits[winner]) * (1 + self._tie)

    def _on_host(self, sites: HostArray) -> Candidates:
        subset = self._candidates.subset(sites)
        return replace(subset, modes=double(to_host(subset.modes)))


def _diagonal_dominance(candidates: Candidates) -> tuple[Array, float]:
    """The scores for the first sensor, (S,), and the largest squared length of any site.

    Any one row b is perfectly conditioned, so its score is the diagonal sum of b b' less the off-diagonal sum.
    """
    modes, xp = candidates.modes, namespace(candidates.modes)
    (parts,) = Runner.beside(modes).run(_norms_and_sums, None, points=[modes], combine=["join"])
    parts = xp.sum(xp.reshape(parts, (2, candidates.probes, -1)), axis=1)
    norms, sums = parts[0, :], parts[1, :]
    return xp.where(norms > 0, 2 * norms - sums, -float(xp.max(sums))), float(xp.max(norms))


def _norms_and_sums(modes: Array) -> tuple[Array]:
    xp = namespace(modes)
    return (xp.stack([squared_norms(modes), squared(xp.sum(modes, axis=0))]),)
