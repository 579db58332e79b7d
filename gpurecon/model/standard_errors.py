"""The standard error of each value of an estimate."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from operator import iadd, imul, ipow, matmul
from typing import Any

import numpy as np

from ..backend import (
    Array,
    Expansion,
    Formula,
    HostArray,
    Linear,
    along_memory,
    expand_masked,
    matmul_into,
    namespace,
    take,
)
from ..linalg.basics import cast, squared, squared_norms
from ..selection.error_bars import phase_weights
from ..training.domain import Domain
from .estimate import Estimate
from .outages import Outages

_STACKED_ROWS, _MOST_MAPS = 64, 32


def standard_errors(outages: Outages, estimate: Estimate) -> Expansion:
    """variance = widening x (bars^2 x season + unresolved + what outages add + what noise adds + what a window lacks).

    Readings cannot tell noise from structure that the record never showed. So the noise found in them counts twice:
    for what it does to the estimate, and as unresolved variance at every point that varies.
    """
    space, errors, patterns, widening = outages.space, outages.errors, outages.patterns, estimate.widening
    home, dtype, n_times = space.runner.home, np.finfo(space.dtype).dtype, len(widening)
    phases = np.ones((1, n_times)) if errors.cycle is None else phase_weights(errors.cycle, estimate.clock, n_times)
    is_down, times, spread = estimate.is_down, np.arange(n_times), None
    factors = np.sqrt(np.where(widening > 0, widening, np.nan))
    variances = estimate.variances if estimate.variances is not None and bool(home.xp.any(estimate.variances)) else None
    is_special = is_down.any(axis=0) | (estimate.unresolved > 0)
    if errors.cycle is None and variances is None and is_special.sum() < _MOST_MAPS and not is_special.all():
        # All other snapshots share one map, so roots are taken of a few maps rather than of the whole field.
        times = np.append(is_special.argmin(), np.flatnonzero(is_special))
        spread = (np.cumsum(is_special) * is_special == np.arange(len(times))[:, None]) * factors
        factors = np.ones(len(times))
    stacks, picks = list[HostArray](), []
    if is_special.any():
        of_outage, changes = outages.changes(is_down[:, times])
        of_noise, more = outages.noise_changes(
            estimate.noise[times] * (estimate.variances is None), estimate.is_dated[times]
        )
        stacks, rows = _stacked([*changes, *more], patterns.shape[0])
        picks = [home.asarray(rows[which]) for which in (of_outage, of_noise + len(changes))]
    formulas = []
    for domain, unit, factor in zip(space.domains, outages.typical_bars, space.factors, strict=True):
        unresolved = np.minimum(estimate.unresolved[times] / (unit * factor) ** 2, 1e30)
        formula = _StandardError(
            unit,
            domain,
            Linear(cast(estimate.coefficients, patterns.dtype)) if domain.transform else None,
            [home.asarray(stack / unit, patterns.dtype) for stack in stacks],
            picks,
            home.asarray(np.vstack([phases[:, times], unresolved]) if unresolved.any() else phases[:, times], dtype),
            home.asarray(factors * unit, dtype),
            None if spread is None else home.asarray(spread, dtype),
            None if variances is None else (variances, 1 / unit),
        )
        formulas.append(formula)
    return Expansion(space.rows, [patterns, space.mean, errors.bars, errors.by_phase], formulas, n_times, dtype)


def _stacked(changes: list[HostArray], n_patterns: int) -> tuple[list[HostArray], HostArray]:
    """`changes` (K, d) of one size as stacks (B, d, K), so that one product serves many; and the row of each's map.

    Row 0 is a map of zeros.
    """
    sizes, rows, stacks = np.array([change.shape[1] for change in changes]), np.zeros(len(changes), np.int64), []
    for size in np.unique(sizes[sizes > 0]).tolist():
        alike, step = np.flatnonzero(sizes == size), max(1, max(n_patterns, _STACKED_ROWS) // size)
        for group in np.split(alike, range(step, len(alike), step)):
            rows[group] = rows.max() + 1 + np.arange(len(group))
            stacks.append(np.stack([changes[number].T for number in group]))
    return stacks, rows


@dataclass(frozen=True, eq=False)
class _StandardError(Formula):
    """`weights` (J, T) mix the maps of variance: one for each phase, then any for what is unresolved.

    The maps of `stacks` are added as each of `picks` (T,) says, and the root is multiplied by `factors` (T,).
    With `spread` (T, all snapshots), those T stand for all. Squares are taken in terms of `unit`.
    """

    unit: float
    domain: Domain
    center: Linear | None
    stacks: list[Array]
    picks: list[Array]
    weights: Array
    factors: Array
    spread: Array | None
    of_coefficients: tuple[Array, float] | None

    def at(self, patterns: Array, mean: Array, bars: Array, by_phase: Array | None, into: Array | None = None) -> Array:
        xp, relative = namespace(bars), bars[None, :] / self.unit
        product = matmul if into is None else partial(matmul_into, into)
        maps = relative**2 if by_phase is None else relative**2 * by_phase
        if maps.shape[0] < self.weights.shape[0]:
            maps = xp.concat([maps, cast(relative > 0, bars.dtype)])
        std = (product if self.spread is None else matmul)(maps.mT, self.weights)
        if self.of_coefficients is not None:
            variances, factor = self.of_coefficients
            std = along_memory(iadd, std, squared(patterns * factor).mT @ cast(variances, bars.dtype))
        if self.stacks:
            maps = xp.concat([xp.zeros_like(relative), *(_added(stack, patterns) for stack in self.stacks)])
            for picks in self.picks:
                std = along_memory(iadd, std, take(maps, picks).mT)
        std = along_memory(imul, along_memory(lambda variances: ipow(variances, 0.5), std), self.factors[None, :])
        std = std if self.spread is None else product(std, self.spread)
        return std if self.center is None else self.domain.decoded_std(self.center.at(patterns, mean), std)

    def block(self, points: Sequence[Any], has_data: HostArray | None, into: Array | None = None) -> Array:
        if self.center is not None or ((self.stacks or self.of_coefficients) and has_data is not None):
            return super().block(points, has_data, into)
        patterns, mean, *maps = points
        bars, by_phase = (
            array if array is None or has_data is None else expand_masked(array, has_data) for array in maps
        )
        return self.at(patterns, mean, bars, by_phase, into)


def _added(stack: Array, patterns: Array) -> Array:
    """(B, n): the variance that each change of `stack` adds."""
    xp, (count, size, n_patterns) = namespace(stack), stack.shape
    return squared_norms(xp.reshape(xp.reshape(stack, (-1, n_patterns)) @ patterns, (count, size, patterns.shape[1])))
