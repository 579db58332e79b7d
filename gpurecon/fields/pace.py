"""Times as whole steps, so that each snapshot's past can be looked up."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..backend import HostArray
from .clock import Clock

APART = 2**20
"""The steps between two runs, and the most that a hole counts for: more than any window spans."""
# Months differ by a tenth of a step.
_SLACK = 0.15


class Pace(NamedTuple):
    """The usual `step` of a record, in days if it `is_dated`, else in its own numbers. It is 0 if it had no times."""

    step: float = 0.0
    is_dated: bool = False

    @classmethod
    def of(cls, clock: Clock | None, runs: HostArray | None = None) -> Pace:
        if clock is None or not (steps := steps_between(clock, runs)[1]).size:
            return cls()
        steps = steps[np.isfinite(steps) & (steps > 0)]
        usual = np.quantile(steps, 0.5, method="lower") if steps.size else 0.0
        return cls(float(steps[np.abs(steps - usual) <= _SLACK * usual].mean()) if usual else 0.0, bool(clock.year))

    def ticks(self, clock: Clock | None, runs: HostArray | None, count: int, *, reach: int = 0) -> HostArray:
        """(count,): each snapshot's number of steps, with `APART` between runs. Without times they follow each other.

        A snapshot that is no whole number of steps after the one before starts afresh. If that is within `reach` steps,
        or if no two are one step apart, the times are refused.
        """
        if clock is None or np.isnan(clock.times).all():
            return np.arange(count) + (0 if runs is None else APART * np.cumsum(np.diff(runs, prepend=runs[:1]) != 0))
        is_alike = bool(self.step) and self.is_dated == bool(clock.year)
        order, steps = steps_between(clock, runs)
        steps = steps / ((self.step if is_alike else Pace.of(clock, runs).step) or 1.0)
        whole = np.round(steps)
        with np.errstate(invalid="ignore"):
            fits = (np.abs(steps - whole) <= _SLACK) & (whole >= 1)
        within = steps[np.isfinite(steps)]
        if reach and is_alike and ((~fits & (steps <= reach)).any() or (len(within) > 1 and within.min() > 1.5)):
            odd = steps[~fits & (steps <= reach)]
            raise self.refusal(float(odd[0] if odd.size else within.min()) * self.step)
        ticks = np.empty(count, np.int64)
        ticks[order] = np.append(0, np.cumsum(np.where(fits, np.minimum(whole, APART), APART)))
        return ticks

    def refusal(self, step: float) -> ValueError:
        return ValueError(
            f"the readings are {self._words(step)} apart, but the model uses their history and was trained at steps of "
            f"{self._words(self.step)}. Bring them to that step, with NaN where there is none, or fit without history"
        )

    def _words(self, step: float) -> str:
        if not self.is_dated:
            return f"{step:.4g}"
        return (
            f"{step:.4g} days" if step >= 1 else f"{step * 24:.4g} hours" if step >= 1 / 24 else f"{step * 86400:.4g} s"
        )


def steps_between(clock: Clock, runs: HostArray | None) -> tuple[HostArray, HostArray]:
    """The order of the snapshots, and the time from each to the next; inf between runs, NaN beside a missing date."""
    times = clock.times
    runs = np.zeros(len(times), np.int64) if runs is None else runs
    order = np.lexsort((times, runs))
    if ((np.diff(times[order]) == 0) & (np.diff(runs[order]) == 0)).any():
        # Times that come again mark runs that were laid end to end.
        runs = np.cumsum((np.diff(times, prepend=np.inf) <= 0) | (np.diff(runs, prepend=0) != 0))
        order = np.arange(len(times))
    return order, np.where(np.diff(runs[order]) != 0, np.inf, np.diff(times[order]))
