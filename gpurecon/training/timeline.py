"""When each training snapshot was, which run it belongs to, and whether it only repeats another."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..backend import Axis, HostArray
from ..fields.clock import Clock, clock_of
from ..fields.pace import Pace
from ..fields.snapshots import Snapshots


@dataclass(frozen=True, eq=False)
class Timeline:
    """Of the `columns` of `snapshots` that hold data. `fingerprints` (K, M) are their first POD coefficients."""

    snapshots: Snapshots
    columns: Axis
    fingerprints: HostArray
    recurring: float = 3
    """A state that comes back this many times as often as others do, such as a dry day, is no mere copy."""

    @cached_property
    def whole_clock(self) -> Clock:
        """Of all snapshots, empty ones too. Without labels, the steps of each run from 0."""
        clock, sizes = clock_of(self.snapshots.times), np.diff(self.columns.offsets)
        if clock is None or np.isnan(clock.times).all():
            return Clock(np.concatenate([np.arange(float(size)) for size in sizes]))
        return clock

    @cached_property
    def clock(self) -> Clock:
        return self.whole_clock.at(self.columns.kept)

    @cached_property
    def firsts(self) -> HostArray:
        """(M,): the first snapshot that each is a copy of, or else itself."""
        return first_alike(self.fingerprints)

    @cached_property
    def runs(self) -> list[HostArray]:
        """The snapshots of each run in the order of time, without copies.

        Runs whose dates fall between each other's, such as the odd and the even months, are one record.
        """
        _, first, counts = np.unique(firsts := self.firsts, return_inverse=True, return_counts=True)
        is_own = (firsts == np.arange(len(firsts))) | (counts > self.recurring * np.median(counts))[first]
        labels, times = self.snapshots.run_numbers[self.columns.is_kept], self.clock.times
        runs: list[HostArray] = []
        for label in np.unique(labels[is_own]):
            run = np.flatnonzero(is_own & (labels == label))
            if self.clock.year and runs and _interleave(times[runs[-1]], times[run]):
                run = np.concatenate([runs.pop(), run])
            runs.append(run[np.argsort(times[run], kind="stable")])
        return runs

    @cached_property
    def pace(self) -> Pace:
        return Pace.of(clock_of(self.snapshots.times), self.snapshots.run_numbers)

    @cached_property
    def ticks(self) -> HostArray:
        """(M,): each snapshot's number of steps. Empty snapshots leave holes."""
        runs = self.snapshots.run_numbers
        return self.pace.ticks(clock_of(self.snapshots.times), runs, len(runs))[self.columns.is_kept]

    @property
    def n_distinct(self) -> int:
        return sum(map(len, self.runs))


def first_alike(fingerprints: HostArray, share: float = 1e-4) -> HostArray:
    """For each column, the first that equals it to this `share` of their typical difference."""
    rows = np.concatenate([fingerprints.real, fingerprints.imag]).T.astype(float)
    rows = rows / (np.abs(rows).max() or 1.0)
    order = np.argsort(rows @ np.cos(np.arange(rows.shape[1])), kind="stable")
    sizes = np.linalg.norm(rows - np.median(rows, axis=0), axis=1)
    # Equal rows are neighbours in that order.
    is_new = np.linalg.norm(np.diff(rows[order], axis=0), axis=1) > share * np.median(sizes)
    starts = np.flatnonzero(np.append(True, is_new))
    firsts = np.empty_like(order)
    firsts[order] = np.repeat(np.minimum.reduceat(order, starts), np.diff(starts, append=len(order)))
    return firsts


def _interleave(times: HostArray, others: HostArray) -> bool:
    return bool(others.min() < times.max() and times.min() < others.max() and not np.isin(others, times).any())
