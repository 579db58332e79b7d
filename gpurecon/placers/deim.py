"""DEIM: Gaussian elimination with partial pivoting, one mode after another."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from ..backend import (
    Array,
    HostArray,
    Runner,
    backend_of,
    host_dtype,
    matmul_into,
    namespace,
    report,
    take,
    to_host,
)
from ..linalg.basics import epsilon, squared
from ..linalg.rank import tolerance
from .candidates import Candidates, Constraints
from .picker import Picker, each_basis
from .qr import qr


def deim(candidates: Candidates, constraints: Constraints, count: int) -> HostArray:
    """One sensor for each of the first `count` modes; where those or their rank run out, by leverage."""
    if candidates.batch:
        return each_basis(deim, candidates, constraints, count)
    leading = candidates.leading(count)
    sensors = _Elimination(leading, constraints, count).run()
    return sensors if len(sensors) == count else qr(leading, replace(constraints, existing=sensors), count)


class _Elimination:
    """Keeps, on the host, combinations of modes that vanish at every sensor. Only those are formed at all points."""

    def __init__(self, candidates: Candidates, constraints: Constraints, count: int) -> None:
        self._candidates, self._count = candidates, count
        self._backend = backend_of(candidates.modes)
        self._dtype = host_dtype(candidates.modes)
        self._sites = constraints.existing.tolist()
        is_plain = not (constraints.limit_choice or self._sites) and candidates.probes == 1
        self._picker = None if is_plain else Picker(candidates, constraints)
        self._rounding = tolerance(epsilon(candidates.modes))
        self._rows: list[int] = []
        self._pivots: list[float] = []

    def run(self) -> HostArray:
        modes, n_existing = self._candidates.modes, len(self._sites)
        combinations, leaders = self._vanishing_at_existing()
        combinations = combinations[: self._count - n_existing]
        # Panels gain nothing where there are few modes, or where they stay in the cache as they are.
        shortlists = self._candidates.shortlists
        if len(combinations) > 2 * shortlists.panel and modes.size > shortlists.from_values:
            self._pivot_by_panels(modes, combinations)
        else:
            self._pivot_each(modes, combinations)
        # A mode that depends on earlier ones leaves only rounding to pivot on.
        sizes = np.abs(self._sampled(modes, self._rows)).max(axis=1, initial=0)[leaders[: len(self._rows)]]
        is_sound = np.array(self._pivots) > self._rounding * sizes
        return np.array(self._sites[: n_existing + np.cumprod(is_sound).sum()], np.int64)

    def _vanishing_at_existing(self) -> tuple[HostArray, HostArray]:
        """The combinations left, and the mode that leads each. An installed sensor pins the first that it sees well."""
        modes = self._candidates.modes
        leaders = np.arange(modes.shape[0])
        combinations = np.eye(len(leaders), dtype=np.result_type(self._dtype, np.float64))
        for site in self._sites:
            readings = self._sampled(modes, self._candidates.rows(np.array([site])).tolist())
            values = readings[:, np.abs(readings).sum(axis=0).argmax()]
            residuals = combinations @ values
            sizes = np.abs(residuals)
            if sizes.max(initial=0) > self._rounding * np.abs(values).sum():
                pivot = np.argmax(sizes >= 0.1 * sizes.max())
                combinations = combinations - np.outer(residuals / residuals[pivot], combinations[pivot])
                combinations, leaders = np.delete(combinations, pivot, axis=0), np.delete(leaders, pivot)
        return combinations, leaders

    def _pivot_by_panels(self, modes: Array, combinations: HostArray) -> None:
        width = self._candidates.shortlists.panel
        buffer = Runner.beside(modes).empty((width, modes.shape[1]), self._dtype)
        while len(combinations):
            panel, combinations = combinations[:width], combinations[width:]
            used, identity = _reach(panel)[-1], np.eye(len(panel), dtype=panel.dtype)
            residuals = modes[:used, :]
            if not np.array_equal(panel[:, :used], identity):
                weights = self._backend.asarray(panel[:, :used], self._dtype)
                residuals = matmul_into(buffer[: len(panel), :], weights, residuals)
            if not self._pivot_each(residuals, identity):
                return
            values = self._sampled(modes, self._rows[-len(panel) :])
            try:
                combinations = combinations - combinations @ values @ np.linalg.solve(panel @ values, panel)
            except np.linalg.LinAlgError:
                return
            report("placing sensors", len(self._sites), self._count)

    def _pivot_each(self, rows: Array, combinations: HostArray) -> bool:
        """Pivot on each row of `combinations @ rows` in turn. False if that came to an early end."""
        n_sites = self._candidates.n_sites
        for used in _reach(combinations):
            first, combinations = combinations[0], combinations[1:]
            row = self._best_row(self._backend.asarray(first[:used], self._dtype) @ rows[:used, :])
            if row is None:
                return False
            values = to_host(rows[:, row]).astype(first.dtype)
            if not (pivot := first @ values):
                return False
            self._rows.append(row)
            self._sites.append(row % n_sites)
            self._pivots.append(abs(pivot))
            combinations = combinations - (combinations @ values)[:, None] * (first / pivot)
        return True

    def _best_row(self, residual: Array) -> int | None:
        if self._picker is None:
            # The residual vanishes at earlier sensors, so they need no mask.
            row = _largest(residual)
            return None if row in self._rows else row
        site, priority = self._picker.best(squared(residual))
        if priority == -math.inf:
            return None
        self._picker.take(site)
        n_sites = self._candidates.n_sites
        return int(site + n_sites * _largest(residual[site::n_sites]))

    def _sampled(self, rows: Array, index: list[int]) -> HostArray:
        return to_host(take(rows, np.array(index, np.int64), axis=1))


def _largest(values: Array) -> int:
    xp = namespace(values)
    return int(xp.argmax(xp.abs(values)))


def _reach(combinations: HostArray) -> list[int]:
    """How many rows each combination can involve, once the earlier ones have been subtracted from it."""
    return np.maximum.accumulate(combinations.shape[1] - np.argmax(combinations[:, ::-1] != 0, axis=1)).tolist()
