"""Choosing the window and the kernels of `History` by cross-validation, in closed form.

With A the inverse of the kernel matrix plus its ridge, the residuals of a block B of snapshots that is left out are
A_BB^-1 (A y)_B. So one inverse judges a setting in all folds, and a pattern search needs a few dozen settings.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import numpy as np

from ..backend import Array, HostArray, backend_of, namespace, report, take, to_host
from ..linalg.basics import adjoint, cast, real, row_squares, squared
from ..linalg.rank import TINY
from .fold import evenly
from .protocol import Split
from .windows import Chronology, lag_weights, windows_at


@dataclass(frozen=True)
class Settings:
    """`oldest` is the weight of the oldest step beside the newest. `ridge` goes with both kernels, and `linear_ridge`
    with the linear one alone. Windows are scaled to a mean square length of 1."""

    n_past: int = 0
    oldest: float = 1.0
    share: float = 0.0
    scale: float = 1.0
    ridge: float = 1.0
    linear_ridge: float = 1.0


@dataclass(frozen=True, eq=False)
class TuningRecord:
    """The `readings` (C, M), with any stated noise, and the `courses` (K, M) that they are to predict.

    The field's variance exceeds that of the courses by `beyond`. Only snapshots with `warm_up` before them are scored.
    """

    readings: Array
    courses: Array
    beyond: float
    splits: Sequence[Split]
    warm_up: int = 0
    _cases: dict[tuple[int, float, int], Any] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, splits: Sequence[Split], courses: Array, variance: float, least_noise: float = 0.0) -> TuningRecord:
        """Readings with no stated noise get the share `least_noise` of their variance."""
        xp, sensors = namespace(courses), splits[0].sensors
        size = float(xp.mean(squared(splits[0].fold.everything.training(sensors.values)))) ** 0.5 or 1.0
        if sensors.noise_variance is None and least_noise:
            sensors = replace(
                sensors, noise_variance=backend_of(courses).ones(sensors.values.shape[0]) * least_noise * size**2
            )
        readings = Split(splits[0].fold.everything, sensors).noisy_readings()
        beyond = max(0.0, variance - float(xp.sum(row_squares(courses))) / courses.shape[1])
        return cls(readings / size, courses, beyond, splits)

    @property
    def chronology(self) -> Chronology:
        return self.splits[0].fold.chronology

    def n_windows(self, n_past: int) -> int:
        return int((self.chronology.has_past(n_past) & ~self.chronology.is_copy).sum())

    def errors(self, settings: Settings, most: int) -> HostArray:
        """(K,): the held-out MSE with the first 1, 2, ... courses predicted, from at most `most` windows.

        Where folds are in several groups, it is the geometric mean over those.
        """
        key = settings.n_past, settings.oldest, most
        if key not in self._cases:
            if len(self._cases) > 3:
                self._cases.pop(next(iter(self._cases)))
            self._cases[key] = self._case(*key)
        gram, distances, targets, groups = self._cases[key]
        backend, kernel, logs = backend_of(gram), gram, []
        xp = backend.xp
        if settings.share:
            kernel = gram + cast(settings.share * xp.exp(distances * (-0.5 / settings.scale)), gram.dtype)
        inverse = xp.linalg.inv(kernel + backend.eye(gram.shape[0]) * settings.ridge)
        weighted = inverse @ targets
        for blocks, truth in groups:
            residuals = [
                take(xp.linalg.solve(take(take(inverse, block), block, axis=1), take(weighted, block)), scored)
                for block, scored in blocks
            ]
            left = to_host(xp.mean(squared(xp.concat(residuals)), axis=0))
            logs.append(np.log(np.cumsum(left) + np.append(np.cumsum(truth[:0:-1])[::-1], 0) + self.beyond + TINY))
        return np.nan_to_num(np.exp(np.mean(logs, axis=0)), nan=np.inf)

    def _case(self, n_past: int, oldest: float, most: int) -> Any:
        """A fold's block has every window that reaches into it. Those that end in it are scored.

        Windows of any length end at the same snapshots, so that their errors compare.
        """
        chronology, backend = self.chronology, backend_of(self.readings)
        past = chronology.past(n_past)[:, chronology.has_past(max(n_past, self.warm_up)) & ~chronology.is_copy]
        past = past[:, evenly(past.shape[1], most)]
        weights = backend.asarray(lag_weights(n_past, oldest, self.readings.shape[0]))
        windows, targets = (
            windows_at(self.readings, past) * weights[:, None],
            adjoint(take(self.courses, past[0], axis=1)),
        )
        gram, groups = adjoint(windows) @ windows, dict[int, list[tuple[HostArray, HostArray]]]()
        for split in self.splits:
            block = np.flatnonzero(split.fold.reached_by(past))
            if (scored := np.flatnonzero(~split.fold.is_train[past[0, block]])).size:
                groups.setdefault(split.group, []).append((block, scored))
        lengths, truth = real(backend.xp.linalg.diagonal(gram)), to_host(backend.xp.mean(squared(targets), axis=0))
        return (
            gram,
            lengths[:, None] + lengths - 2 * real(gram),
            targets,
            [(blocks, truth) for blocks in groups.values()],
        )


@dataclass(frozen=True)
class HistorySearch:
    """What is tried. The search starts on a few of the windows, and is refined on more."""

    windows: tuple[int, ...] = (0, 1, 2, 4, 8, 16, 32)
    oldest: tuple[float, ...] = (1e-4, 1e-3, 1e-2, 0.1, 1.0)
    most_values: int = 256
    """In a window, unless it has at most two past steps."""
    n_rows: tuple[int, ...] = (250, 800)
    least_gain: float = 0.01
    """The share of the squared error that a step of the search must remove. The nonlinear kernel must remove five."""
    least_nugget: float = 1e-5
    """As a share of the readings' variance. Exact readings would else get a window that any noise ruins."""

    def best(self, record: TuningRecord, n_past: int | None) -> tuple[Settings, int]:
        """And how many of the courses are worth predicting."""
        size, most = record.readings.shape[0], record.n_windows(0)
        fitting = [n for n in self.windows if n <= 2 or size * (n + 1) <= self.most_values]
        windows = [n for n in fitting if 4 * record.n_windows(n) >= 3 * most] if n_past is None else [n_past]
        errors = cache(replace(record, warm_up=max(windows)).errors)

        def error(settings: Settings, rows: int) -> float:
            return float(errors(settings, rows)[-1])

        def listed(name: str, values: Sequence[Any]) -> _Move:
            def move(settings: Settings, way: int) -> Settings:
                index = int(np.clip(values.index(getattr(settings, name)) + way, 0, len(values) - 1))
                return replace(settings, **{name: values[index]})

            return move

        shapes = [listed("n_past", windows), listed("oldest", self.oldest)]
        linear_moves = [_times("ridge", 4, 1e-4, 1e4), *shapes]
        moves = [_times("ridge", 4, 1e-8, 1e4), _times("scale", 2, 1 / 64, 16), *shapes, _times("share", 8, 1 / 8, 64)]
        rows, *more = [count for count, before in zip(self.n_rows, (0, *self.n_rows), strict=False) if before < most]
        starts = [Settings(n, 0.1, 1.0, 0.5, 1 / 4) for n in windows]
        both = self._descend(min(starts, key=lambda start: error(start, rows)), moves, lambda s: error(s, rows))
        starts = [Settings(n, 0.1, ridge=ridge) for n in windows for ridge in (1 / 16, 4)]
        linear = self._descend(
            min(starts, key=lambda start: error(start, rows)), linear_moves, lambda s: error(s, rows)
        )
        for rows in more:
            report("cross-validating the history", 1, 2)
            both = self._descend(both, moves[:4], lambda s, rows=rows: error(s, rows), rounds=2)
        if error(both, rows) < error(linear, rows) * (1 - 5 * self.least_gain):
            alone = replace(both, share=0.0, scale=1.0, ridge=linear.ridge)
            linear = self._descend(alone, linear_moves[:1], lambda s: error(s, self.n_rows[0]))
            chosen = both
        else:
            chosen = linear = self._descend(linear, linear_moves[:1], lambda s: error(s, rows))
        left = errors(chosen, rows)
        return replace(chosen, linear_ridge=linear.ridge), 1 + int(
            np.argmax(left <= left.min() * (1 + self.least_gain))
        )

    def _descend(
        self, best: Settings, moves: Sequence[_Move], error: Callable[..., float], rounds: int = 4
    ) -> Settings:
        """Along each of `moves` in turn, as far as the error falls."""
        for _ in range(rounds):
            start = best
            for move in moves:
                for way in (1, -1):
                    before = best
                    while error(other := move(best, way)) < error(best) * (1 - self.least_gain):
                        best = other
                    if best != before:
                        break
            if best == start:
                break
        return best


_Move = Callable[[Settings, int], Settings]


def _times(name: str, factor: float, least: float, most: float) -> _Move:
    def move(settings: Settings, way: int) -> Settings:
        value = getattr(settings, name) * factor**way
        return replace(settings, **{name: value}) if least <= value <= most else settings

    return move
