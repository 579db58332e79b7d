"""The constraints, enforced in one place for every placer."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..backend import Array, HostArray, backend_of, to_host
from ..linalg.basics import real_dtype
from .candidates import Candidates, Constraints
from .spacing import Spacing


class Picker:
    """Takes the best open site again and again, and closes what each choice rules out.

    The sensors that exist are taken on construction. An index is an int, or for a batch a device array
    with one for each basis.
    """

    def __init__(self, candidates: Candidates, constraints: Constraints) -> None:
        self._backend = backend = backend_of(candidates.modes)
        self._probes, self._batch = candidates.probes, candidates.batch
        dtype = real_dtype(candidates.modes)
        # 0 where a sensor may go and -inf elsewhere, so that one addition masks the scores.
        self._closed = backend.zeros((*self._batch, candidates.n_sites), dtype)
        if constraints.allowed is not None:
            self._closed = backend.xp.where(backend.asarray(constraints.allowed), self._closed, -math.inf)
        cost = constraints.cost
        self._worth = None if cost is None else backend.asarray(cost.min() / cost, dtype)
        self._spacing = Spacing(constraints, backend) if constraints.min_distance else None
        self._sites = backend.arange(candidates.n_sites) if self._batch else None
        self.chosen: list[Any] = []
        for site in constraints.existing.tolist():
            self.take(backend.asarray(np.full(self._batch, site)) if self._batch else site)

    def priority(self, scores: Array) -> Array:
        """What each site is worth, from the finite `scores` (..., probes * S) of its variables; -inf if closed."""
        xp = self._backend.xp
        if self._probes > 1:
            scores = xp.sum(xp.reshape(scores, (*self._batch, self._probes, -1)), axis=-2)
        return (scores if self._worth is None else scores * self._worth) + self._closed

    def best(self, scores: Array) -> tuple[Any, Any]:
        """The best open site and its priority, which is -inf if none is open; for a batch, a host array of those."""
        xp = self._backend.xp
        priority = self.priority(scores)
        if self._batch:
            return xp.argmax(priority, axis=-1), to_host(xp.max(priority, axis=-1))
        site = int(xp.argmax(priority))
        return site, float(priority[site])

    def take(self, index: Any) -> None:
        self.chosen.append(index)
        if self._batch:
            self._closed = self._backend.xp.where(self._sites == index[:, None], -math.inf, self._closed)
        else:
            self._closed[index] = -math.inf
        if self._spacing is not None:
            span, is_near = self._spacing.too_near(index)
            self._closed[..., span] = self._backend.xp.where(is_near, -math.inf, self._closed[..., span])

    def open_sites(self) -> HostArray:
        """The sites where the next sensor may go, for a single basis."""
        return np.flatnonzero(to_host(self._closed) == 0)

    def sensors(self) -> HostArray:
        """The sites taken so far, (..., P)."""
        if self._batch and self.chosen:
            return to_host(self._backend.xp.stack(self.chosen, axis=-1)).astype(np.int64)
        return np.array(self.chosen, np.int64).reshape(*self._batch, len(self.chosen))


def stacked(placements: list[HostArray]) -> HostArray:
    """One row for each placement, cut to the shortest."""
    length = min(map(len, placements))
    return np.stack([sensors[:length] for sensors in placements])


def each_basis(
    place: Callable[[Candidates, Constraints, int], HostArray],
    candidates: Candidates,
    constraints: Constraints,
    count: int,
) -> HostArray:
    """`place` on a batch, one basis after another."""
    return stacked([place(candidates.item(item), constraints, count) for item in range(candidates.batch[0])])


def in_order(order: HostArray, constraints: Constraints, count: int) -> HostArray:
    """The sensors that exist, then the first sites of the permutation `order` that the constraints admit."""
    if constraints.allowed is not None:
        order = order[constraints.allowed[order]]
    if not len(order) or count <= len(constraints.existing):
        return constraints.existing
    length = count
    while True:
        # Only the head of the order matters, unless spacing rules most of it out.
        sites = np.union1d(order[:length], constraints.existing)
        ranks = np.zeros(len(sites))
        ranks[np.searchsorted(sites, order[:length])] = -np.arange(len(order[:length]))
        picker = Picker(Candidates(ranks[None, :]), constraints.subset(sites))
        while len(picker.chosen) < count and (best := picker.best(ranks))[1] > -math.inf:
            picker.take(best[0])
        if len(picker.chosen) == count or length >= len(order):
            return sites[picker.sensors()]
        length *= 8
