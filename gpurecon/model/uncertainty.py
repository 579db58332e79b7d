"""Error bars, and how they widen when sensors are down."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..backend import Array, Expansion, HostArray, namespace, to_host
from ..estimation.estimator import Estimator
from ..linalg.basics import squared, squared_norms
from ..linalg.masked import unique_columns
from .space import Space

_STACKED_ROWS = 64


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """What cross-validation says of a model, on snapshots that it has not seen."""

    bars: Array
    """(n,): each point's standard error with all sensors up."""
    expected: HostArray
    """Each variable's RMSE."""
    baseline: HostArray
    """Each variable's RMSE with the mean alone."""
    spread: Array
    """(P, P): a factor of the covariance of the weighted readings."""

    def standard_errors(self, space: Space, patterns: Array, estimator: Estimator, is_down: HostArray) -> Expansion:
        """A map for each set of sensors that is down, with weights that pick each snapshot's."""
        masks, which = unique_columns(is_down)
        home, spread = space.runner.home, to_host(self.spread)
        changes = [
            estimator.outage(mask, spread).T if 0 < mask.sum() < len(mask) else np.zeros((0, patterns.shape[0]))
            for mask in masks
        ]
        # Outages of one size are stacked, so that one product serves many.
        sizes, order, stacks = np.array([len(change) for change in changes]), [], []
        for size in np.unique(sizes).tolist():
            alike, step = np.flatnonzero(sizes == size), max(1, max(patterns.shape[0], _STACKED_ROWS) // max(size, 1))
            for group in np.split(alike, range(step, len(alike), step)):
                order += group.tolist()
                stacks.append(home.asarray(np.stack([changes[number] for number in group]), patterns.dtype))
        (maps,) = space.runner.run(
            _widened_block, None, points=[patterns, self.bars], shared=[stacks], combine=["join"]
        )
        picks = (which == np.array(order)[:, None]) * np.where(is_down.all(axis=0), np.nan, 1.0)
        return Expansion(space.rows, maps, None, home.asarray(picks))

    def importance(self, space: Space, patterns: Array, estimator: Estimator, owners: HostArray) -> HostArray:
        """(variables, sensors): the RMSE that losing each sensor would add."""
        spread, added = to_host(self.spread), []
        n_sensors = int(owners.max()) + 1
        changes = [estimator.outage(owners == sensor, spread) for sensor in range(n_sensors)]
        starts = np.cumsum([0, *(change.shape[1] for change in changes[:-1])])
        shared = [space.runner.home.asarray(np.concatenate(changes, axis=1).T, patterns.dtype)]
        for points, weight in zip(space.per_variable(patterns, space.scale), space.weight_sums, strict=True):
            (squares,) = space.runner.run(_change_block, None, points=points, shared=shared, combine=["sum"])
            added.append(np.add.reduceat(to_host(squares), starts) / (weight or 1.0))
        return np.sqrt(self.expected[:, None] ** 2 + added) - self.expected[:, None]


def _widened_block(patterns: Array, bars: Array, stacks: list[Array]) -> tuple[Array]:
    """Each of `stacks` is (B, d, K): the changes in the coefficients for B outages."""
    xp, maps = namespace(bars), []
    for stack in stacks:
        count, size, n_patterns = stack.shape
        if size:
            changes = xp.reshape(xp.reshape(stack, (-1, n_patterns)) @ patterns, (count, size, -1))
        maps.append(
            xp.hypot(bars, xp.sqrt(squared_norms(changes))) if size else xp.broadcast_to(bars, (count, *bars.shape))
        )
    return (xp.concat(maps),)


def _change_block(patterns: Array, scale: Array | None, changes: Array) -> tuple[Array]:
    values = changes @ (patterns if scale is None else patterns * scale)
    return (namespace(values).sum(squared(values), axis=1),)
