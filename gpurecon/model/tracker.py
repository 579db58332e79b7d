"""Rebuilding a field in real time, from one snapshot's readings after another."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..backend import HOST, Array, HostArray, moved, to_host
from ..estimators.protocol import InTime
from ..estimators.season import FittedSeasonal
from ..fields.clock import Clock, clock_of, given_clock
from ..fields.pace import Pace
from ..sensors.readings import from_caller
from .estimate import Estimate, Estimation
from .outages import Outages
from .outputs import output_values, required
from .standard_errors import standard_errors

if TYPE_CHECKING:
    from .model import Model


def _is_finite(readings: HostArray) -> bool:
    return bool(np.isfinite(readings).all())


def _is_plain(values: Any, size: int) -> bool:
    return type(values) is np.ndarray and values.shape == (size,) and values.dtype.kind in "fi"


class Tracker:
    """Takes readings one step at a time, and gives what `predict` would for the series so far. Made by `Model.stream`.

    Results are bare arrays in the shape of the grid, or a dict of those, with no labels.
    """

    def __init__(
        self, model: Model, estimation: Estimation, outages: Callable[[], list[Outages]], *, check: bool
    ) -> None:
        self._model, self._estimation, self._outages, self._check = model, estimation, outages, check
        space, observation, past = model.space, model.observation, estimation.history
        self._n_channels, self._n_past = len(observation.channel_sensors), model.history
        self._sizes = dict(zip(observation.space.layout.names, map(len, observation.sensors_of), strict=True))
        self._pace = None if past is None else Pace(past.step, past.is_dated)
        self._window = np.empty(self._n_channels * (self._n_past + 1), np.result_type(space.dtype, float))
        self._quick: Callable[[HostArray], HostArray | None] | None = None
        is_plain = not (
            observation.space.is_encoded or space.dtype.kind == "c" or isinstance(model.estimator, FittedSeasonal)
        )
        if is_plain and observation.has_data.all() and (estimation.screen is not None or not check):
            with space.runner.active():
                self._mean, self._scale = (to_host(part) for part in (observation.apply(space.mean), observation.scale))
                self._quick = moved(model.estimator, HOST).quick(self._n_channels)
            self._passes = _is_finite if estimation.screen is None else estimation.screen.quick()
        self._is_host = space.runner.home.is_host
        self.reset()

    def reset(self) -> None:
        """Forget the past, as at the start of another run."""
        self._window[:] = np.nan
        self._clock: Clock | None = None

    def step(self, reading: Any, *, time: Any = None, return_std: bool = False) -> Any:
        """The field at the next step, and with `return_std` its standard errors.

        Parameters
        ----------
        reading
            One snapshot's readings, as for `predict`: (P,), or a dict of those. NaN marks a sensor that is down.
        time
            Its date or number, if it has no label that says so. A season needs it, and history finds holes by it.
        """
        if return_std:
            space = self._model.space
            with space.runner.active():
                estimate = self._thorough(reading, time, with_errors=True)
                errors = [table.array for table in space.tables(standard_errors(self._outages()[0], estimate))]
                return self._field(to_host(estimate.coefficients)[:, 0]), self._shaped(errors)
        coefficients = self.step_coefficients(reading, time=time)
        if self._is_host:
            return self._field(coefficients)
        with self._model.space.runner.active():
            return self._field(coefficients)

    def step_outputs(self, reading: Any, *, time: Any = None, return_std: bool = False) -> Any:
        """As `step`, but only the model's outputs, as a dict of numbers."""
        outputs = required(self._model.outputs)
        if not return_std:
            values = outputs.at(self.step_coefficients(reading, time=time)[:, None])
            return dict(zip(outputs.names, values[:, 0].tolist(), strict=True))
        with self._model.space.runner.active():
            found = output_values(outputs, self._thorough(reading, time, with_errors=True), self._outages()[1])
        return tuple(dict(zip(outputs.names, values[:, 0].tolist(), strict=True)) for values in found)

    def step_coefficients(self, reading: Any, *, time: Any = None) -> HostArray:
        """As `step`, but only the coefficients (K,) of `model.patterns`, on the host."""
        if self._quick is not None and time is None and (values := self._as_channels(reading)) is not None:
            anomalies = (values - self._mean) * self._scale
            if self._passes(anomalies):
                self._advance(1)
                self._window[: self._n_channels], self._clock = anomalies, None
                found = self._quick(self._window)
                if found is not None:
                    return found
                if self._pace is not None:
                    with self._model.space.runner.active():
                        return to_host(self._from_window().coefficients)[:, 0]
        with self._model.space.runner.active():
            return to_host(self._thorough(reading, time, with_errors=False).coefficients)[:, 0]

    def _as_channels(self, reading: Any) -> HostArray | None:
        """Plain real numbers that need no matching by name; else None."""
        if type(reading) is dict and len(reading) == len(self._sizes):
            parts: list[Any] = [reading.get(name) for name in self._sizes]
            is_plain = all(map(_is_plain, parts, self._sizes.values()))
            return np.concatenate(parts) if is_plain else None
        if isinstance(reading, list | float | np.floating):
            reading = np.atleast_1d(reading)
        return reading if len(self._sizes) == 1 and _is_plain(reading, self._n_channels) else None

    def _thorough(self, reading: Any, time: Any, *, with_errors: bool) -> Estimate:
        """By the steps of `predict`. A reading that is refused leaves the past as it was."""
        model, home = self._model, self._model.space.runner.home
        given = from_caller(np.atleast_1d(reading) if np.isscalar(reading) else reading, model.observation)
        if given.values.shape[1] != 1:
            raise ValueError(f"a step takes the readings of one snapshot; got {given.values.shape[1]}. Use predict")
        if self._check or np.isinf(given.values).any():
            model.refuse_impossible(given)
        clock = clock_of(given.times) if time is None else given_clock([time], 1)
        n_steps = self._steps_to(clock)

        def solve(anomalies: Array) -> InTime:
            estimator = model.estimator
            if self._pace is None:
                return estimator.in_time(anomalies, None)
            harmonics, rest = estimator.apart(anomalies) if isinstance(estimator, FittedSeasonal) else (None, anomalies)
            self._advance(n_steps)
            self._window[: self._n_channels], self._clock = to_host(rest)[:, 0], clock
            return self._from_window() if harmonics is None else FittedSeasonal.joined(harmonics, self._from_window())

        estimate = self._estimation.through(solve, home.asarray(given.values, self._window.dtype), clock, with_errors)
        self._estimation.warn(replace(estimate, strangeness=None))
        return estimate

    def _steps_to(self, clock: Clock | None) -> int:
        if self._pace is None or clock is None or self._clock is None or not self._n_past:
            return 1
        times = np.append(self._clock.times, clock.times)
        if not times[1] > times[0]:
            raise ValueError("this reading is not later than the one before; call reset() to start another series")
        return int(self._pace.ticks(clock._replace(times=times), None, 2, reach=self._n_past)[1])

    def _advance(self, n_steps: int) -> None:
        """Steps that were skipped are missing."""
        window, shift = self._window, n_steps * self._n_channels
        window[shift:] = window[:-shift]
        if n_steps > 1:
            window[:shift] = np.nan

    def _from_window(self) -> InTime:
        history = self._estimation.history
        assert history is not None
        return history.from_windows(self._model.space.runner.home.asarray(self._window[:, None]))

    def _field(self, coefficients: HostArray) -> Any:
        weights, fields = self._weights, []
        weights[:-1] = coefficients
        weights = weights if self._is_host else self._model.space.runner.home.asarray(weights)
        for maps, domain in self._maps:
            field = weights @ maps
            fields.append(field if domain is None else domain.finished(field[:, None], maps[-1, :]))
        return fields[0] if self._is_flat else self._shaped(fields)

    def _shaped(self, fields: list[Array]) -> Any:
        layout, xp = self._model.space.layout, self._model.space.runner.home.xp
        return layout.by_variable(
            [xp.reshape(field, one.grid) for field, one in zip(fields, layout.variables, strict=True)]
        )

    @cached_property
    def _weights(self) -> HostArray:
        """The coefficients, and a 1 for the mean."""
        return np.ones(self._model.patterns.shape[0] + 1, self._model.space.dtype)

    @cached_property
    def _is_flat(self) -> bool:
        layout = self._model.space.layout
        return layout.container == "array" and len(layout.variables[0].grid) == 1 and self._maps[0][1] is None

    @cached_property
    def _maps(self) -> list[tuple[Array, Any]]:
        """For each variable: its patterns and then its mean, with NaN on land; and any domain to keep to."""
        space = self._model.space
        maps = space.runner.home.xp.concat([self._model.patterns, space.mean[None, :]])
        parts = zip(space.on_grids(maps), space.domains, strict=True)
        return [(space.runner.contiguous(part), None if domain.is_plain else domain) for part, domain in parts]
