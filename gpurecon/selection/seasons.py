"""Finding the cycles of a record, and its climatology."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from ..backend import Array, HostArray, to_host
from ..estimators.fold import Fold
from ..estimators.season import Cycle
from ..fields.clock import Clock
from ..linalg.basics import cast, row_squares
from ..messages import message
from ..training.prepare import Training
from .cross_validation import CrossValidation


@dataclass(frozen=True, eq=False)
class Climatology:
    """The mean plus `patterns` (h, n) times the harmonics of the `cycles`, less their `offsets` (h,).

    `root` (h, h) is a factor of the harmonics' covariance over the record.
    """

    cycles: tuple[Cycle, ...]
    offsets: HostArray
    root: HostArray
    patterns: Array
    stamp: float | None = None
    step: float = 1.0
    """The time of one training snapshot, and the usual step between them."""

    @classmethod
    def of(cls, training: Training, cycles: tuple[Cycle, ...], clock: Clock) -> Climatology:
        """One pass regresses each point on the harmonics."""
        harmonics = _harmonics(cycles, clock)
        offsets = harmonics.mean(axis=1) * training.anomalies.centered
        harmonics = harmonics - offsets[:, None]
        shared = [training.space.runner.home.asarray(np.linalg.pinv(harmonics).T, training.space.dtype)]
        (patterns,) = training.anomalies.run(
            _regress_block, shared=shared, combine=["join"], weighted=False, step="finding the season"
        )
        root, times = np.linalg.cholesky(harmonics @ harmonics.T / training.n_times), np.unique(clock.times)
        return cls(cycles, offsets, root, patterns, float(times[0]), float(np.nanmedian(np.diff(times))))

    def harmonics(self, clock: Clock | None, n_times: int) -> HostArray:
        """(h, T); NaN where the time is not known."""
        if clock is None:
            return np.full((len(self.offsets), n_times), np.nan)
        return _harmonics(self.cycles, clock) - self.offsets[:, None]

    def __str__(self) -> str:
        return " and ".join(map(str, self.cycles))


@dataclass(frozen=True)
class CycleSearch:
    """Which cycles a record can show, and which it does."""

    most_harmonics: int = 2
    fewest_turns: float = 1.5
    least_gain: float = 0.05
    """The share of the mean's cross-validated squared error that a cycle must remove."""

    def possible(self, clock: Clock, option: str | bool | float) -> list[Cycle]:
        """Those of the option `season` whose every phase the record holds."""
        if option is False or (option == "auto" and not clock.year):
            return []
        if option == "auto":
            return [cycle for period in (0.0, 1.0) if (cycle := self._covered(Cycle(period, 0), clock))]
        steps = np.diff(np.unique(clock.times))
        # Months differ in length, so the step is the mean of the usual ones.
        step = float(steps[steps < 1.5 * np.median(steps)].mean()) if len(steps) else 1.0
        if cycle := self._covered(Cycle(float(option) * step, 0, bool(clock.year)), clock):
            return [cycle]
        text = "`season`={:g}, but a cycle needs at least 3 steps, and a record that goes {:g} times through all of it"
        raise ValueError(message(text, option, self.fewest_turns))

    def found(
        self, possible: Sequence[Cycle], clock: Clock, rows: HostArray, folds: Sequence[Fold]
    ) -> tuple[Cycle, ...]:
        """The cycles whose climatology best predicts held-out `rows` (K, M) of anomalies; none if the mean does."""

        def error(cycles: tuple[Cycle, ...]) -> float:
            harmonics = _harmonics(cycles, clock) if cycles else None
            squares = sum(row_squares(fold.with_season(harmonics).held_out(rows)).sum() for fold in folds)
            return float(squares) / (1 - self.least_gain) ** len(cycles)

        return min(
            (cycles for count in range(len(possible) + 1) for cycles in combinations(possible, count)), key=error
        )

    def _covered(self, cycle: Cycle, clock: Clock) -> Cycle | None:
        """With the harmonics that the widest gap between the record's phases allows."""
        turns = cycle.turns(*clock)
        if not np.ptp(turns) >= self.fewest_turns:
            return None
        phases = np.sort(turns % 1)
        count = min(self.most_harmonics, int((1.01 / np.diff(phases, append=phases[0] + 1).max() - 1) / 2))
        return cycle._replace(n_harmonics=count) if count else None


def _harmonics(cycles: tuple[Cycle, ...], clock: Clock) -> HostArray:
    return np.concatenate([cycle.harmonics(*clock) for cycle in cycles])


def _regress_block(block: Array, weights: Array) -> tuple[Array]:
    return (cast(weights, block.dtype) @ block.mT,)


@dataclass(frozen=True, eq=False)
class Seasons:
    """The cycles that a record could show, and the `climatology` of those that it does, with its `harmonics` (h, M)."""

    possible: Sequence[Cycle] = ()
    climatology: Climatology | None = None
    harmonics: HostArray | None = None

    @classmethod
    def of(cls, validation: CrossValidation, coefficients: Array, option: str | bool | float) -> Seasons:
        """`coefficients` (K, M) are those of the POD, which stand for the field."""
        training, search = validation.sample.training, CycleSearch()
        if option is False or (option == "auto" and not (training.snapshots.times and training.anomalies.centered)):
            return cls()
        clock = validation.timeline.clock
        cycles = possible = tuple(search.possible(clock, option))
        if option == "auto" and possible:
            cycles = search.found(possible, clock, to_host(coefficients), validation.tuning_folds)
        if not cycles:
            return cls(possible)
        climatology = Climatology.of(training, cycles, clock)
        return cls(possible, climatology, climatology.harmonics(clock, training.n_times))
