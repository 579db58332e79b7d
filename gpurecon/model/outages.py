"""What it costs when sensors are down: wider error bars, and each sensor's importance."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..backend import HOST, Array, Expansion, HostArray, moved, namespace, to_host
from ..estimators.protocol import Fitted
from ..linalg.basics import adjoint, row_squares, squared_norms
from ..linalg.decompose import gram_svd
from ..linalg.masked import unique_columns
from ..selection.error_bars import ErrorBars
from ..training.space import Space

_STACKED_ROWS = 64


@dataclass(frozen=True, eq=False)
class Outages:
    """For an estimate that is not linear, these are the changes in its `linearised` form."""

    space: Space
    patterns: Array
    estimator: Fitted
    errors: ErrorBars

    def standard_errors(self, is_down: HostArray) -> Expansion:
        """A map for each set of channels that is down in `is_down` (C, T), with weights that pick each snapshot's."""
        (masks, which), home, n_patterns = unique_columns(is_down), self.space.runner.home, self.patterns.shape[0]
        changes = [self._change(mask).T if 0 < mask.sum() < len(mask) else np.zeros((0, n_patterns)) for mask in masks]
        # Outages of one size are stacked, so that one product serves many.
        sizes, order, stacks = np.array([len(change) for change in changes]), [], []
        for size in np.unique(sizes).tolist():
            alike, step = np.flatnonzero(sizes == size), max(1, max(n_patterns, _STACKED_ROWS) // max(size, 1))
            for group in np.split(alike, range(step, len(alike), step)):
                order += group.tolist()
                stacks.append(home.asarray(np.stack([changes[number] for number in group]), self.patterns.dtype))
        points = [self.patterns, self.errors.bars]
        (maps,) = self.space.runner.run(_widened_block, None, points=points, shared=[stacks], combine=["join"])
        picks = (which == np.array(order)[:, None]) * np.where(is_down.all(axis=0), np.nan, 1.0)
        return Expansion(self.space.rows, maps, None, home.asarray(picks))

    def importance(self, channel_sensors: HostArray) -> HostArray:
        """(variables, sensors): the RMSE that losing each sensor would add."""
        space, expected, added = self.space, self.errors.expected[:, None], []
        changes = [self._change(channel_sensors == sensor) for sensor in range(channel_sensors.max() + 1)]
        starts = np.cumsum([0, *(change.shape[1] for change in changes[:-1])])
        shared = [space.runner.home.asarray(np.concatenate(changes, axis=1).T, self.patterns.dtype)]
        for points, weight in zip(space.per_variable(self.patterns, space.scale), space.weight_sums, strict=True):
            (squares,) = space.runner.run(_change_block, None, points=points, shared=shared, combine=["sum"])
            added.append(np.add.reduceat(to_host(squares), starts) / (weight or 1.0))
        return np.sqrt(expected**2 + added) - expected

    def _change(self, is_down: HostArray) -> HostArray:
        """F (K, d): losing the d channels `is_down` changes the coefficients by F times d standard normal numbers."""
        linear, root, gain = self._on_host
        change = linear.solve(np.where(is_down[:, None], np.nan, root)) - gain @ root
        # Only what the lost readings feed can change.
        directions = np.linalg.qr(gain[:, is_down])[0]
        change = adjoint(directions) @ change
        sizes, turn = gram_svd(change @ adjoint(change))
        return directions @ (turn * sizes)

    @cached_property
    def _on_host(self) -> tuple[Fitted, HostArray, HostArray]:
        """The linear estimate, the readings' root and the gain (K, C). Each step on them is smaller than a launch."""
        linear, root = moved(self.estimator.linearised(), HOST), to_host(self.errors.readings_root)
        return linear, root, linear.solve(np.eye(len(root), dtype=root.dtype))


def _widened_block(patterns: Array, bars: Array, stacks: list[Array]) -> tuple[Array]:
    """Each of `stacks` is (B, d, K): the changes in the coefficients for B outages."""
    xp, maps = namespace(bars), []
    for stack in stacks:
        count, size, n_patterns = stack.shape
        if size:
            changes = xp.reshape(xp.reshape(stack, (-1, n_patterns)) @ patterns, (count, size, -1))
            maps.append(xp.hypot(bars, xp.sqrt(squared_norms(changes))))
        else:
            maps.append(xp.broadcast_to(bars, (count, *bars.shape)))
    return (xp.concat(maps),)


def _change_block(patterns: Array, scale: Array | None, changes: Array) -> tuple[Array]:
    return (row_squares(changes @ (patterns if scale is None else patterns * scale)),)
