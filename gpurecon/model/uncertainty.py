"""Error bars, and how they widen when sensors are down."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..backend import Array, Expansion, HostArray, namespace, to_host
from ..estimation.estimator import Estimator
from ..linalg.basics import cast, squared, squared_norms
from ..linalg.masked import unique_columns
from .space import Space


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
        picks = (which == np.arange(len(masks))[:, None]) * np.where(is_down.all(axis=0), np.nan, 1.0)
        changes = [
            cast(estimator.outage(mask, self.spread).mT, patterns.dtype) if 0 < mask.sum() < len(mask) else None
            for mask in masks
        ]
        (maps,) = space.runner.run(
            _widened_block, None, points=[patterns, self.bars], shared=[changes], combine=["join"]
        )
        return Expansion(space.rows, maps, None, space.runner.home.asarray(picks))

    def importance(self, space: Space, patterns: Array, estimator: Estimator, owners: HostArray) -> HostArray:
        """(variables, sensors): the RMSE that losing each sensor would add."""
        xp, added = namespace(patterns), []
        n_sensors = int(owners.max()) + 1
        changes = [estimator.outage(owners == sensor, self.spread) for sensor in range(n_sensors)]
        starts = np.cumsum([0, *(change.shape[1] for change in changes[:-1])])
        shared = [cast(xp.concat(changes, axis=1).mT, patterns.dtype)]
        for points, weight in zip(space.per_variable(patterns, space.scale), space.weight_sums, strict=True):
            (squares,) = space.runner.run(_change_block, None, points=points, shared=shared, combine=["sum"])
            added.append(np.add.reduceat(to_host(squares), starts) / (weight or 1.0))
        return np.sqrt(self.expected[:, None] ** 2 + added) - self.expected[:, None]


def _widened_block(patterns: Array, bars: Array, changes: list[Array | None]) -> tuple[Array]:
    xp = namespace(bars)
    maps = [bars if change is None else xp.hypot(bars, xp.sqrt(squared_norms(change @ patterns))) for change in changes]
    return (xp.stack(maps),)


def _change_block(patterns: Array, scale: Array | None, changes: Array) -> tuple[Array]:
    values = changes @ (patterns if scale is None else patterns * scale)
    return (namespace(values).sum(squared(values), axis=1),)
