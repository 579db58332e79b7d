"""The modes and the sensors of every cell of a sweep, from one POD and as few placements as give those of `fit`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..backend import HostArray
from ..bases.modes import Spectrum
from ..bases.pod import is_randomized
from ..model.basis import Basis, warn_of_rank
from ..model.constraints import Ground
from ..model.counts import Counts
from ..model.repertoire import Repertoire
from ..model.settings import Settings
from ..model.training import Training
from ..placers.problem import Candidates

# The paper's design space, in multiples of K95.
_K_STARS, _P_STARS = np.arange(1, 7), np.arange(1, 13)


@dataclass(frozen=True)
class Asked:
    """The caller's counts; empty for the default."""

    n_modes: tuple[int, ...]
    n_sensors: tuple[int, ...]

    @property
    def guess(self) -> int:
        """About how many modes will be wanted, before any is known."""
        return max(*(self.n_modes or [64]), *(self.n_sensors or [0]))

    def counts(self, spectrum: Spectrum, ground: Ground) -> tuple[HostArray, HostArray]:
        k95, least = spectrum.found_for(0.95), max(1, len(ground.constraints.existing))
        # At the full rank a projection leaves no error to compare with.
        n_modes = np.unique(np.minimum(k95 * _K_STARS, max(spectrum.resolved - 1, k95)))
        n_sensors = np.unique(np.clip(k95 * _P_STARS, least, ground.n_open))
        return np.array(self.n_modes or n_modes), np.array(self.n_sensors or n_sensors)


@dataclass(frozen=True, eq=False)
class Plan:
    """`sites` has those of each cell, in C order over (runs, K, P). Each placer has `n_runs`, one for each seed."""

    basis: Basis
    ground: Ground
    k95: int
    n_modes: HostArray
    n_sensors: HostArray
    n_runs: list[int]
    sites: list[HostArray]


def planned(training: Training, cases: Sequence[Settings], asked: Asked, n_seeds: int) -> Plan:
    """`cases` differ in their placer only."""
    space, settings, is_eligible = training.space, cases[0], training.is_eligible()
    grounds = [Ground(space, case, is_eligible) for case in cases]
    ground = grounds[0]
    for count in asked.n_sensors or [max(1, len(ground.constraints.existing))]:
        ground.check_count(count)
    # The exact method finds the whole spectrum; the randomized one only as much as is wanted.
    share = 0.99 if is_randomized(settings.method, training.anomalies.matrix.shape, asked.guess) else 0.95

    def wanted(spectrum: Spectrum) -> int:
        n_modes, n_sensors = asked.counts(spectrum, ground)
        most = int(n_modes.max()) if asked.n_modes else int(_K_STARS[-1]) * spectrum.found_for(0.95) + 1
        seen = (_seen(own, spectrum, [most], [int(n_sensors.max())]).item() for own in grounds)
        return max(most, spectrum.modes_for(share), *seen)

    found = training.decompose(wanted, settings, asked.guess)
    spectrum, rank = found.spectrum, found.modes.shape[0]
    warn_of_rank(replace(settings, n_modes=max(asked.n_modes, default=None)), rank)
    n_modes, n_sensors = asked.counts(spectrum, ground)
    k95 = spectrum.found_for(0.95)
    repertoire = Repertoire(training, found, max(k95, int(n_modes.max())))
    candidates = ground.candidates(*repertoire.weighted(rank))

    n_runs, runs = [n_seeds if case.placer == "random" else 1 for case in cases], []
    for own, repeats in zip(grounds, n_runs, strict=True):
        seen = np.minimum(_seen(own, spectrum, n_modes.tolist(), n_sensors.tolist()), rank)
        runs += [_place(own, replace(candidates, seed=settings.seed + run), seen, n_sensors) for run in range(repeats)]
    rows = [row for run in runs for row in run]
    fits = [min(column, key=len) for column in zip(*rows, strict=True)]
    if asked.n_sensors:
        for sites, count in zip(fits, asked.n_sensors, strict=True):
            ground.check_placed(sites, count)
    columns = [column for column, sites in enumerate(fits) if len(sites) == n_sensors[column]]
    if not columns:
        ground.check_placed(fits[0], int(n_sensors[0]))
    return Plan(
        repertoire.basis, ground, k95, n_modes, n_sensors[columns], n_runs, [row[at] for row in rows for at in columns]
    )


def _seen(ground: Ground, spectrum: Spectrum, n_modes: list[int], n_sensors: list[int]) -> HostArray:
    """(K, P): how many modes `fit` shows the placer."""
    cases = [Counts.of(replace(ground.settings, n_modes=count), ground, None, False) for count in n_modes]
    return np.array([[case.seen(spectrum, count) for count in n_sensors] for case in cases])


def _place(ground: Ground, candidates: Candidates, seen: HostArray, n_sensors: HostArray) -> list[list[HostArray]]:
    """The sites for each K and P; fewer than P where no more fit."""
    settings, placer = ground.settings, ground.settings.placing
    is_free = all(getattr(settings, name) is None for name in ("allowed", "existing", "min_distance", "cost"))
    if placer.sees == "sensors" and is_free:
        # DEIM's p-th sensor depends on the first p modes alone, unless a constraint brings in the later ones.
        seen = np.full_like(seen, seen.max())
    counts = np.broadcast_to(n_sensors, seen.shape)
    placed: dict[tuple[int, int], HostArray] = {}

    def sites(size: int, count: int) -> HostArray:
        most = int(counts[seen == size].max()) if placer.is_nested else count
        if (size, most) not in placed:
            placed[size, most] = placer.place(candidates.leading(size), ground.constraints, most)
        return placed[size, most][:count]

    return [[sites(*cell) for cell in zip(row, n_sensors.tolist(), strict=True)] for row in seen.tolist()]
