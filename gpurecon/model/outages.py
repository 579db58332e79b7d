"""What it costs when sensors are down or noisy, or dates are missing."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..backend import HOST, Array, HostArray, moved, namespace, to_host
from ..estimators.fitted_history import FittedHistory
from ..estimators.protocol import Fitted
from ..linalg.basics import adjoint, double, row_squares
from ..linalg.decompose import gram_svd
from ..linalg.masked import unique_columns
from ..selection.error_bars import ErrorBars
from ..training.space import Space
from .estimate import Estimation


@dataclass(frozen=True, eq=False)
class Outages:
    """A change is a matrix F (K, d): the coefficients move by F times d standard normal numbers.

    For an estimate that is not linear, these are the changes in its `linearised` form.
    """

    estimation: Estimation
    space: Space
    patterns: Array
    errors: ErrorBars
    n_draws: int = 32

    @cached_property
    def typical_bars(self) -> list[float]:
        """Each variable's root mean square bar; 1 where it has none."""
        xp, bars = namespace(self.errors.bars), double(self.errors.bars)
        return [float(np.nan_to_num(float(xp.mean(bars[part] ** 2)))) ** 0.5 or 1.0 for part in self.space.rows.parts]

    def changes(self, is_down: HostArray) -> tuple[HostArray, list[HostArray]]:
        """For the (C + h, T) mask: which change each snapshot has, and those."""
        (masks, which), size = unique_columns(is_down), len(self.estimation.observation.channel_sensors)
        return which, [self._change(mask) if mask.any() and not mask[:size].all() else self._none for mask in masks]

    def noise_changes(self, noise: HostArray, is_dated: HostArray) -> tuple[HostArray, list[HostArray]]:
        """The same for the `noise` (T,) that screening found."""
        if not noise.any():
            return np.zeros(len(noise), np.int64), [self._none]
        kinds, which = np.unique(np.stack([noise, is_dated]), axis=1, return_inverse=True)
        roots = [
            (self.estimation.screen_for(is_dated=bool(dated)).noise_root(level), dated) for level, dated in kinds.T
        ]
        return which.ravel(), [
            self._solved(root, is_dated=dated) if root.any() else self._none for root, dated in roots
        ]

    def importance(self) -> HostArray:
        """(variables, sensors): the RMSE that losing each sensor would add."""
        sensors = self.estimation.observation.channel_sensors
        if self.estimation.history is not None:
            masks = (np.where(sensors == sensor, np.nan, 0.0)[:, None] for sensor in range(sensors.max() + 1))
            return self.rmse_with([self._in_windows(mask) for mask in masks]) - self.errors.expected[:, None]
        sensors = np.pad(sensors, (0, self.errors.readings_root.shape[0] - len(sensors)), constant_values=-1)
        changes = [self._change(sensors == sensor) for sensor in range(sensors.max() + 1)]
        return self.rmse_with(changes) - self.errors.expected[:, None]

    def without_dates(self) -> HostArray:
        """Each variable's RMSE for readings that have none."""
        size = len(self.estimation.observation.channel_sensors)
        return self.rmse_with([self._change(np.arange(self.errors.readings_root.shape[0]) >= size)])[:, 0]

    def with_noise(self, std: HostArray) -> HostArray:
        """Each variable's RMSE if its readings had this noise and were screened, from a few draws."""
        observation, generator = self.estimation.observation, np.random.default_rng(0)
        sizes = (std[observation.channel_variables] * to_host(observation.scale))[:, None]
        if self.estimation.history is not None:
            return self.rmse_with([self._in_windows(sizes, generator)])[:, 0]
        screen = self.estimation.screen_for(is_dated=True)
        clean, noise = generator.normal(size=(2, len(screen.values), self.n_draws))
        clean = screen.units[:, None] * (screen.vectors @ (np.sqrt(screen.values)[:, None] * clean))
        noisy = clean + noise * sizes
        change = self._solved(screen.screened(noisy).readings, is_dated=True) - self._solved(clean, is_dated=True)
        return self.rmse_with([change / self.n_draws**0.5])[:, 0]

    def rmse_with(self, changes: list[HostArray]) -> HostArray:
        """(variables, changes): the expected RMSE with each of `changes` added."""
        space, added = self.space.in_region, []
        starts = np.cumsum([0, *(change.shape[1] for change in changes[:-1])])
        shared = [space.runner.home.asarray(np.concatenate(changes, axis=1).T, self.patterns.dtype)]
        parts = zip(space.per_variable(self.patterns, space.scale), space.weight_sums, space.domains, strict=True)
        for number, (points, weight, domain) in enumerate(parts):
            (squares,) = space.runner.run(_change_block, None, points=points, shared=shared, combine=["sum"])
            # Under a transform, the error in the caller's units grows by the same share.
            factor = self.errors.expected[number] / self.typical_bars[number] if domain.transform else 1.0
            added.append(np.add.reduceat(to_host(squares), starts) / (weight or 1.0) * factor**2)
        return np.sqrt(self.errors.expected[:, None] ** 2 + added)

    def _in_windows(self, added: HostArray, generator: Any = None) -> HostArray:
        """The change if each channel's readings had `added` (C, 1) to them; with a `generator`, as noise."""
        history = self._history_on_host
        windows, added = history.examples, np.tile(added, (history.n_past + 1, 1))
        added = added if generator is None else added * generator.normal(size=windows.shape)
        before, after = (np.nan_to_num(history.from_windows(one).coefficients) for one in (windows, windows + added))
        change = (after - before) / windows.shape[1] ** 0.5
        sizes, turn = gram_svd(change @ adjoint(change))
        return np.pad(turn * sizes, ((self.patterns.shape[0] - len(sizes), 0), (0, 0)))

    @cached_property
    def _history_on_host(self) -> FittedHistory:
        return moved(self.estimation.history, HOST)

    def _change(self, is_down: HostArray) -> HostArray:
        linear, root, gain = self._on_host
        # Only what the lost readings feed can change.
        directions = np.linalg.qr(gain[:, is_down])[0]
        change = adjoint(directions) @ linear.solve(np.where(is_down[:, None], np.nan, root))
        change = change - adjoint(directions) @ gain @ root
        sizes, turn = gram_svd(change @ adjoint(change))
        return directions @ (turn * sizes)

    def _solved(self, anomalies: HostArray, *, is_dated: bool) -> HostArray:
        linear, root, _ = self._on_host
        harmonics = np.full((len(root) - len(anomalies), anomalies.shape[1]), 0.0 if is_dated else np.nan)
        return linear.solve(np.concatenate([anomalies, harmonics]))

    @property
    def _none(self) -> HostArray:
        return np.zeros((self.patterns.shape[0], 0))

    @cached_property
    def _on_host(self) -> tuple[Fitted, HostArray, HostArray]:
        """The linear estimate, the readings' root and the gain. Each step on them is smaller than a launch."""
        linear, root = moved(self.estimation.estimator.linearised(), HOST), to_host(self.errors.readings_root)
        return linear, root, linear.solve(np.eye(len(root), dtype=root.dtype))


def _change_block(patterns: Array, scale: Array | None, changes: Array) -> tuple[Array]:
    return (row_squares(changes @ (patterns if scale is None else patterns * scale)),)
