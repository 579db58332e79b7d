"""What one more site would do to the condition number: cheap ceilings for all sites, exact values for a few."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..backend import Array, HostArray, Runner, backend_of, namespace
from ..linalg.basics import cast, double, real, squared
from ..linalg.secular import ExtremeRoot, count_above
from .candidates import Candidates

# The finest difference that a bracket tells, relative to its eigenvalue.
RESOLUTION = 1e-9
_FEWEST_TRIALS, _MOST_TRIALS, _TRIAL_BUDGET = 8, 64, 2**15


@dataclass(frozen=True, eq=False)
class ConditionNumber:
    """T'T for the sampled basis T, as diag(`poles`) in the coordinates `transform @ b`, with a largest pole of 1.

    A site's merit is eigenvalue number `index` (from 0, falling) over the largest, once its rows are added. Its
    `rises` (2,) are how far those two move; the rises of a good site show where ceilings should be tight.
    No rise exceeds `reach`, and merits up to `negligible` are rounding.
    """

    poles: HostArray
    transform: HostArray
    index: int
    reach: float
    negligible: float

    def ceilings(self, candidates: Candidates, rises: HostArray) -> Array:
        """An upper bound on the merit of each site, (S,)."""
        if self.index == 0:
            return backend_of(candidates.modes).ones(candidates.n_sites)
        return self._ritz(candidates.modes, rises) if candidates.probes == 1 else self._brackets(candidates, rises)

    def exact(self, candidates: Candidates) -> tuple[HostArray, HostArray]:
        """The merits (S,) and rises (2, S) of a few candidates on the host."""
        columns, starts = self.transform @ candidates.modes, self.poles[[self.index, 0], None]
        if candidates.probes == 1 and self.index:
            rises = np.stack([root.solve(squared(columns)) for root in self._roots()])
        else:
            added = columns.reshape(len(columns), candidates.probes, -1).T
            present = np.diag(np.sqrt(self.poles))[self.poles > 0]
            rows = np.concatenate([np.broadcast_to(present, (len(added), *present.shape)), added], axis=1)
            rises = np.maximum(np.linalg.svd(rows, compute_uv=False).T[[self.index, 0]] ** 2 - starts, 0)
        least, largest = starts + rises
        return least / largest, rises

    def _roots(self) -> tuple[ExtremeRoot, ExtremeRoot]:
        return ExtremeRoot.least(self.poles, self.index), ExtremeRoot.largest(self.poles)

    def _ritz(self, modes: Array, rises: HostArray) -> Array:
        backend, (least, largest) = backend_of(modes), self._roots()
        low, high, start = min(float(rises[0]), 0.9 * least.gap), float(rises[1]), float(self.poles[self.index])
        transform = backend.asarray(self.transform, modes.dtype)
        sums = backend.asarray(np.concatenate([least.sums(low), largest.sums(high)]), real(transform).dtype)

        def kernel(block: Array) -> tuple[Array]:
            totals = sums @ squared(transform @ block)
            return ((start + least.bound(totals[:3, :], low)) / (1 + largest.bound(totals[3:, :], high)),)

        return Runner.beside(modes).run(kernel, None, points=[modes], combine=["join"])[0]

    def _brackets(self, candidates: Candidates, rises: HostArray) -> Array:
        backend, size = backend_of(candidates.modes), candidates.n_sites
        count = int(np.clip(_TRIAL_BUDGET // size, _FEWEST_TRIALS, _MOST_TRIALS))
        # Each added row lets an eigenvalue pass one more pole.
        start, barrier = self.poles[self.index], self.index - candidates.probes
        room = self.reach if barrier < 0 else min(self.reach, self.poles[barrier] - start)
        low, high = self._ladder(start, rises[0], room, count), self._ladder(1.0, rises[1], self.reach, count)
        # The least eigenvalue is at most the trial after the last that it exceeds.
        steps = (self.transform, self.poles, low, high, np.append(low, np.inf), np.append(1.0, high))
        transform, poles, low, high, at_most, at_least = map(backend.asarray, steps)
        numbers = backend.asarray(np.arange(1, low.shape[0] + 1, dtype=np.int16))

        def kernel(*blocks: Array) -> tuple[Array]:
            xp, columns = namespace(poles), [transform @ double(block) for block in blocks]
            passed = xp.max(cast(count_above(columns, poles, low) > self.index, xp.int16) * numbers, axis=1)
            exceeded = xp.count_nonzero(count_above(columns, poles, high), axis=1)
            return (xp.minimum(xp.take(at_most, cast(passed, xp.int64)) / xp.take(at_least, exceeded), 1.0),)

        variables = [candidates.modes[:, probe * size : (probe + 1) * size] for probe in range(candidates.probes)]
        return Runner.beside(candidates.modes).run(kernel, None, points=variables, combine=["join"])[0]

    def _ladder(self, pole: float, rise: float, room: float, count: int) -> HostArray:
        """Rising trials from `pole` to past `pole + room`, crowded around `pole + rise` and just either side of it."""
        least = RESOLUTION * pole / 4 if pole else self.negligible
        # Steps shrink towards the top, where most rises lie. The odd factor keeps the trials off the poles.
        most = 1.07 * max(room, least)
        scales = most * (least / most) ** (np.linspace(0, 1, 2 * count) ** 3)
        offsets = np.geomspace(0.25 / count, 1, count // 2)
        near = rise + (pole + rise) * RESOLUTION * np.array([-0.25, 0.25])
        rises = np.concatenate([scales, rise * np.exp(offsets), rise * np.exp(-offsets), near])
        return np.unique(pole + np.maximum(rises, least))
