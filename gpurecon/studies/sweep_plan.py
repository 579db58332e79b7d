"""The modes and the sensors of every cell of a sweep, from one POD and as few placements as give those of `fit`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from ..api.counts import Counts
from ..api.options import Options
from ..api.problem import decompose
from ..backend import HostArray
from ..decomposition.method import is_randomized
from ..decomposition.modes import Spectrum
from ..fields.indices import SiteIndex
from ..model.basis import Basis
from ..selection.modes import WeightedModes
from ..selection.placement import Placement
from ..sensors.candidates import CandidateSet
from ..training.options import Demand
from ..training.prepare import Training

# The paper's design space, in multiples of K95.
_K_STARS, _P_STARS = np.arange(1, 7), np.arange(1, 13)


@dataclass(frozen=True)
class Asked:
    """The caller's counts; empty for the default."""

    n_modes: tuple[int, ...]
    n_sensors: tuple[int, ...]

    @property
    def demand(self) -> Demand:
        most = Options(n_modes=max(self.n_modes, default=None), n_sensors=max(self.n_sensors, default=None))
        return Demand(most.demand.likely_modes)

    def counts(self, spectrum: Spectrum, candidates: CandidateSet) -> tuple[HostArray, HostArray]:
        k95, least = spectrum.found_for(0.95), max(1, candidates.n_existing)
        # At the full rank a projection leaves no error to compare with.
        n_modes = np.unique(np.minimum(k95 * _K_STARS, max(spectrum.resolved - 1, k95)))
        n_sensors = np.unique(np.clip(k95 * _P_STARS, least, candidates.n_open))
        return np.array(self.n_modes or n_modes), np.array(self.n_sensors or n_sensors)


@dataclass(frozen=True, eq=False)
class Plan:
    """`sites` has those of each cell, in C order over (runs, K, P). Each placer has `n_runs`, one for each seed."""

    basis: Basis
    candidates: CandidateSet
    alpha: float | None
    k95: int
    n_modes: HostArray
    n_sensors: HostArray
    n_runs: list[int]
    sites: list[SiteIndex]


def planned(training: Training, cases: Sequence[Options], asked: Asked, n_seeds: int) -> Plan:
    """`cases` differ in their placer only."""
    options = cases[0]
    candidates = CandidateSet(training.space, options, training.is_eligible)
    for count in asked.n_sensors or [max(1, candidates.n_existing)]:
        candidates.check_count(count)
    # The exact method finds the whole spectrum; the randomized one only as much as is wanted.
    share = 0.99 if is_randomized(options.method, training.anomalies.matrix.shape, asked.demand.likely_modes) else 0.95

    def wanted(spectrum: Spectrum) -> int:
        n_modes, n_sensors = asked.counts(spectrum, candidates)
        most = int(n_modes.max()) if asked.n_modes else int(_K_STARS[-1]) * spectrum.found_for(0.95) + 1
        seen = (_seen(case, spectrum, [most], [int(n_sensors.max())]).item() for case in cases)
        return max(most, spectrum.modes_for(share), *seen)

    found = decompose(training, wanted, max(asked.n_modes, default=None))
    (n_modes, n_sensors), k95 = asked.counts(found.spectrum, candidates), found.spectrum.found_for(0.95)
    modes = WeightedModes(training, found, max(k95, int(n_modes.max())))

    n_runs, rows = [n_seeds if case.placer == "random" else 1 for case in cases], []
    for case, repeats in zip(cases, n_runs, strict=True):
        seen = np.minimum(_seen(case, found.spectrum, n_modes.tolist(), n_sensors.tolist()), modes.rank)
        for run in range(repeats):
            rows += _place(case, candidates, modes, options.seed + run, seen, n_sensors)
    fits = [min(column, key=len) for column in zip(*rows, strict=True)]
    columns = [column for column, sites in enumerate(fits) if len(sites) == n_sensors[column]]
    if asked.n_sensors or not columns:
        for sites, count in zip(fits, n_sensors.tolist(), strict=True):
            candidates.check_placed(sites, count)
    basis, cells = Basis.of(training, modes.kept), [row[column] for row in rows for column in columns]
    return Plan(
        basis, candidates, options.estimator.values.get("alpha"), k95, n_modes, n_sensors[columns], n_runs, cells
    )


def _seen(options: Options, spectrum: Spectrum, n_modes: list[int], n_sensors: list[int]) -> HostArray:
    """(K, P): how many modes `fit` shows the placer."""
    cases = [Counts(replace(options, n_modes=count), 0, max(n_sensors)) for count in n_modes]
    return np.array([[case.seen_by_placer(spectrum, count) for count in n_sensors] for case in cases])


def _place(
    options: Options, candidates: CandidateSet, modes: WeightedModes, seed: int, seen: HostArray, n_sensors: HostArray
) -> list[list[SiteIndex]]:
    """The sites for each K and P; fewer than P where no more fit."""
    placer = options.placer_entry
    is_free = all(getattr(options, name) is None for name in ("allowed", "existing", "min_distance", "cost"))
    if placer.sees == "sensors" and is_free:
        # DEIM's p-th sensor depends on the first p modes alone, unless a constraint brings in the later ones.
        seen = np.full_like(seen, seen.max())
    counts = np.broadcast_to(n_sensors, seen.shape)

    @cache
    def placed(n_modes: int, count: int) -> SiteIndex:
        return Placement(placer, count, n_modes).on_all_sites(candidates, modes, seed=seed)

    def sites(n_modes: int, count: int) -> SiteIndex:
        return placed(n_modes, int(counts[seen == n_modes].max()) if placer.is_nested else count)[:count]

    return [[sites(*cell) for cell in zip(row, n_sensors.tolist(), strict=True)] for row in seen.tolist()]
