"""The greedy loop (score, mask, take the best, update), on all sites or on a pool of the promising ones."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Protocol

import numpy as np

from ..backend import Array, HostArray, backend_of, largest, namespace, one_blas_thread, report, take, to_host
from ..linalg.basics import double, epsilon
from .candidates import Candidates, Constraints
from .picker import Picker, each_basis


class Rule(Protocol):
    """A placer's scores. The rule remembers the sensors added; a `state` holds numbers for each candidate."""

    only_falls: bool
    """Whether no score ever rises, which makes the pool exact."""

    def measure(self, candidates: Candidates) -> Any:
        """The state, from scratch."""

    def scores(self, state: Any, candidates: Candidates) -> Array:
        """(..., probes * S), finite, larger is better."""

    def add(self, candidates: Candidates, row: Any) -> Array:
        """Put a sensor on one row. Returns the directions that `downdate` needs."""

    def downdate(self, state: Any, directions: Array, candidates: Candidates) -> Any:
        """The state after the sensors that gave `directions`. It may overwrite `state`."""


def select(
    make_rule: Callable[[Candidates], Rule], candidates: Candidates, constraints: Constraints, count: int
) -> HostArray:
    """Up to `count` sites, (..., P), starting with those that exist; fewer if no more fit."""
    n_modes, n_rows = candidates.modes.shape[-2:]
    is_large = (
        n_modes * n_rows > candidates.shortlists.from_values and candidates.n_sites > 4 * candidates.shortlists.pool
    )
    on_gpu = backend_of(candidates.modes).is_gpu
    if is_large and candidates.batch and not on_gpu:
        return each_basis(partial(select, make_rule), candidates, constraints, count)
    rule = make_rule(candidates)
    picker = Picker(candidates, constraints)
    for site in picker.chosen:
        _add(rule, candidates, site)
    # On a GPU a step is bound by its calls, so an exact pool gains nothing.
    if is_large and not candidates.batch and not (on_gpu and rule.only_falls):
        _pooled(rule, candidates, constraints, picker, count)
    else:
        _steps(rule, candidates, picker, count)
    return picker.sensors()


def _add(rule: Rule, candidates: Candidates, site: Any) -> list[Array]:
    others = (site + probe * candidates.n_sites for probe in range(1, candidates.probes))
    return [rule.add(candidates, row) for row in (site, *others)]


def _lost_digits(rule: Rule, candidates: Candidates) -> float:
    """The fall in priority at which downdates have lost half their digits. A ratio's numerator falls twice as far."""
    return float(epsilon(candidates.modes) ** (0.5 if rule.only_falls else 0.25))


def _steps(rule: Rule, candidates: Candidates, picker: Picker, count: int, floor: float = -math.inf) -> list[Array]:
    """Add sensors until there are `count`, or until, after the first, the best is not above `floor`."""
    directions: list[Array] = []
    fall = _lost_digits(rule, candidates)
    least: Callable[[Any], float] = np.min if candidates.batch else float
    state, limit = None, 0.0
    while len(picker.chosen) < count:
        if is_fresh := state is None:
            state = rule.measure(candidates)
        site, priority = picker.best(rule.scores(state, candidates))
        if is_fresh:
            limit = fall * priority
        elif least(priority - limit) < 0:
            state = None
            continue
        if least(priority) <= (floor if directions else -math.inf):
            break
        picker.take(site)
        for direction in _add(rule, candidates, site):
            directions.append(direction)
            state = rule.downdate(state, direction, candidates)
    return directions


def _pooled(rule: Rule, candidates: Candidates, constraints: Constraints, picker: Picker, count: int) -> None:
    xp = namespace(candidates.modes)
    state, reference = None, 0.0
    while len(picker.chosen) < count:
        if is_fresh := state is None:
            state = rule.measure(candidates)
        priority = picker.priority(rule.scores(state, candidates))
        best = float(xp.max(priority))
        if best == -math.inf:
            return
        if is_fresh:
            reference = best
        elif best < _lost_digits(rule, candidates) * reference:
            state = None
            continue

        done = len(picker.chosen)
        if rule.only_falls:
            # No site outside can ever beat the least of the pool, give or take the downdates' rounding.
            sites = to_host(largest(priority, candidates.shortlists.pool))
            steps, margin = count - done, 16 * epsilon(priority) * reference
        else:
            # Scores move too much for a bound. Keep the best of each neighbourhood, and look again ever less often.
            sites = best_of_each_stretch(priority, candidates.shortlists.pool)
            steps, margin = min(count - done, max(10, 4 * done)), -math.inf
        values = to_host(take(priority, sites))
        sites = sites[values > -math.inf]
        pool = candidates.subset(sites)
        pool = replace(pool, modes=double(pool.modes))
        inner = Picker(pool, replace(constraints.subset(sites), allowed=None, existing=sites[:0]))
        with one_blas_thread():
            directions = _steps(rule, pool, inner, steps, float(values.min()) + margin)
        for site in sites[inner.sensors()].tolist():
            picker.take(site)
        report("placing sensors", len(picker.chosen), count)
        is_needed = rule.only_falls and len(picker.chosen) < count
        state = rule.downdate(state, xp.concat(directions, axis=-2), candidates) if is_needed else None


def best_of_each_stretch(priority: Array, count: int) -> HostArray:
    """Rising: the best site in each of `count` stretches. A quarter as many of the best of all come too, as good sites
    may lie side by side and yet tell different things."""
    backend, size = backend_of(priority), priority.shape[0]
    if size <= count:
        return np.arange(size)
    length = -(-size // count)
    padding = backend.zeros(-size % length, priority.dtype) - math.inf
    stretches = backend.xp.reshape(backend.xp.concat([priority, padding]), (-1, length))
    best = to_host(backend.xp.argmax(stretches, axis=1)) + np.arange(0, size, length)
    return np.union1d(best, to_host(largest(priority, count // 4)))
