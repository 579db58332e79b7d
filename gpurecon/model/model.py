"""A fitted model: field = mean + patterns x coefficients, with the coefficients estimated from readings."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ..backend import Array, Expansion, HostArray, Matrix, to_host
from ..estimators.protocol import Fitted
from ..fields.clock import Clock, clock_of, given_clock
from ..fields.intake import inputs_of
from ..fields.labelled import Times
from ..fields.output import Output
from ..fields.results import wrap
from ..fields.snapshots import Snapshots, restored
from ..files.atomic import atomic
from ..selection.error_bars import ErrorBars
from ..selection.fitted_outputs import FittedOutputs
from ..selection.removals import Removals
from ..selection.screen import Screen
from ..selection.seasons import Climatology
from ..sensors.impossible import refuse_impossible
from ..sensors.observation import Observation
from ..sensors.readings import Readings, from_caller, to_caller
from ..sensors.reports import ReportReader
from ..training.question import by_target
from ..training.space import Space
from . import storage
from .analysis import Analyser, Analysis, times_for
from .basis import Basis
from .check import Check
from .conditioning import Conditioning
from .estimate import Estimate, Estimation
from .figures import error_lines
from .filling import Filler
from .outages import Outages
from .outputs import as_series, output_values, required
from .prior import Prior
from .scoring import Score, score
from .sensor_files import SUFFIXES, sensor_table, write_sensors
from .standard_errors import standard_errors
from .summary import Summary
from .tracker import Tracker


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """Sensors, and all that is needed to rebuild a field from them. Made by `fit` or `load`."""

    observation: Observation
    estimator: Fitted
    stored_patterns: Array | None
    """None where the patterns are the first modes of `basis`."""
    basis: Basis
    """The leading POD modes of the training data, under any transform. They are the prior that `fill` uses."""
    climatology: Climatology | None
    """Where the record has a cycle, whether or not the estimate uses it."""
    extremes: HostArray
    """(variables, 2): the least and the greatest training value."""
    summary: Summary
    _errors: ErrorBars | Callable[[], ErrorBars]
    _screen: Screen | Callable[[], Screen | None] | None
    outputs: FittedOutputs | None = None
    removals: Removals | None = None

    @property
    def patterns(self) -> Array:
        """(K, n): modes, or the covariances between the field and each sensor."""
        return self.basis.patterns[: self.summary.n_modes, :] if self.stored_patterns is None else self.stored_patterns

    @property
    def space(self) -> Space:
        return self.basis.space

    @property
    def sensors(self) -> HostArray:
        """Flat indices into the points of the measured variables, best first. Over several grids, they count on."""
        return self.observation.indices.copy()

    @property
    def sensor_names(self) -> list[str]:
        return self.observation.names

    @property
    def sites(self) -> Observation:
        """The sensors, and after them any listed sites that were removed."""
        return self.observation if self.removals is None else self.removals.network

    @property
    def history(self) -> int:
        """How many past steps of readings the estimate uses."""
        past = self.plain_estimation.history
        return 0 if past is None else past.n_past

    @property
    def errors(self) -> ErrorBars:
        if isinstance(self._errors, ErrorBars):
            return self._errors
        with self.space.runner.active():
            # Both let go of the training data.
            _ = self.screen
            object.__setattr__(self, "_errors", known := self._errors())
        return known

    @property
    def screen(self) -> Screen | None:
        """None if the record was too short to tell what readings are usual, or the file was of format 1."""
        if callable(self._screen):
            with self.space.runner.active():
                object.__setattr__(self, "_screen", self._screen())
        return self._screen  # type: ignore[return-value]

    @property
    def expected(self) -> HostArray:
        """`expected_rmse` as one array."""
        return np.concatenate([errors.expected for errors in self._all_errors])

    @property
    def expected_rmse(self) -> Any:
        """The RMSE on unseen snapshots, by cross-validation, or NaN if too few tell.

        With several variables, or with outputs, it is a dict by name. With a `focus` on a region, it is for that.
        """
        return self.by_target(self.expected.tolist())

    @property
    def baseline_rmse(self) -> Any:
        """The same for the training mean alone, or where there is a cycle, for the climatology."""
        return self.by_target([value for errors in self._all_errors for value in errors.baseline.tolist()])

    @cached_property
    def importance(self) -> Any:
        """(P,), on the host: how much `expected_rmse` would rise if each sensor were lost."""
        with self.space.runner.active():
            return self.by_target([added for outages in self._outages for added in outages.importance()])

    def by_target(self, values: list[Any]) -> Any:
        """One value for each variable and each output, in the form of `expected_rmse`."""
        return by_target(self.space, self.outputs.names if self.outputs else [], values)

    def measure(self, data: Any) -> Any:
        """What the sensors would read in `data`: (P, T), or (P,) for a single snapshot."""
        with self.space.runner.active():
            snapshots = self.observation.space.read(data)
            readings = Readings(
                self.observation.read(snapshots.matrix), snapshots.times, snapshots.is_single, snapshots.run_axis
            )
            return to_caller(readings, self.observation)

    def predict(
        self,
        readings: Any,
        *,
        return_std: bool = False,
        check: bool = True,
        times: Any = None,
        out: Any = None,
        overwrite: bool = False,
    ) -> Any:
        """The field that `readings` imply, laid out like the training data.

        Parameters
        ----------
        readings
            (P, T) or (P,), in the order of `sensors`; a dict for several variables. NaN marks a sensor that was
            down. A snapshot with no reading at all gives NaN, unless the model has `history` to go by. Labelled
            readings, a pandas table and the path of a table
            are matched by the sensors' names.
        return_std
            Also return each value's standard error, which is wider where sensors are down.
        check
            Screen the readings: leave out any that the others contradict, allow for noise that was not stated, and
            widen the errors of unfamiliar ones. Also refuse markers such as -999, and values far outside the record.
        times
            For a model with a season, the dates of readings that carry none. If it was fitted on a bare array, their
            steps, counted from the first training snapshot.
        out
            Write block by block to this .nc, .npy or .pvd file, or into this array, and return that unloaded.
            Standard errors go to `<variable>_std`, to `<file>_std.npy`, or into the second of a tuple of arrays.
        overwrite
            Whether `out` may replace a file.
        """
        space = self.space
        with space.runner.active():
            given, estimate = self._estimated(readings, times, check=check, with_errors=return_std)
            parts = [space.expansion(self.patterns, estimate.coefficients)]
            if return_std:
                parts.append(standard_errors(self._outages[0], estimate))
            results = self._fields(parts, given, self._output(out, overwrite, readings, given, return_std))
            return tuple(results) if return_std else results[0]

    def predict_outputs(self, readings: Any, *, return_std: bool = False, check: bool = True, times: Any = None) -> Any:
        """The `outputs` that `readings` imply, without building the field. The arguments are those of `predict`.

        Returns
        -------
        dict
            By output, on the host: (T,), labelled if the readings are, or a number for a single snapshot.
            With `return_std`, a pair of such dicts.

        Examples
        --------
        >>> import gpurecon as gr
        >>> X = np.sin(np.linspace(0, 6, 200)[:, None] - np.arange(60) / 3)
        >>> model = gr.fit(X[:, :50], 2, outputs={"left": np.arange(200) < 50})
        >>> left = model.predict_outputs(X[model.sensors, 50:])["left"]
        >>> bool(np.allclose(left, X[:50, 50:].mean(axis=0)))
        True
        """
        outputs = required(self.outputs)
        with self.space.runner.active():
            given, estimate = self._estimated(readings, times, check=check, with_errors=return_std)
            found = output_values(outputs, estimate, self._outages[1] if return_std else None)
        results = [as_series(outputs, values, given, self.space.layout) for values in found]
        return tuple(results) if return_std else results[0]

    def stream(self, *, check: bool = True) -> Tracker:
        """A tracker, which takes one snapshot's readings at a time. `check` is as for `predict`.

        Examples
        --------
        >>> import gpurecon as gr
        >>> X = np.sin(np.linspace(0, 6, 200)[:, None] - np.arange(150) / 3)
        >>> model = gr.fit(X[:, :100], 1, history=True)
        >>> tracker = model.stream()
        >>> fields = [tracker.step(reading) for reading in X[model.sensors, 100:].T]
        >>> bool(np.allclose(fields[-1], X[:, -1], atol=0.01))
        True
        """
        with self.space.runner.active():
            estimation = self._estimation if check else self.plain_estimation
            return Tracker(self, estimation, lambda: self._outages, check=check)

    def check(self, readings: Any, *, times: Any = None) -> Check:
        """What `predict` makes of `readings`: which it leaves out, and how noisy and how familiar the rest are."""
        if self.screen is None:
            raise ValueError("this model cannot screen readings: its record was too short, or its file is of format 1")
        with self.space.runner.active():
            given = from_caller(readings, self.observation)
            if np.isinf(given.values).any():
                self.refuse_impossible(given)
            anomalies = to_host(self.observation.anomalies(self._on_device(given)))
            harmonics = self._estimation.harmonics(_clock(given.times, times, anomalies.shape[1]), anomalies.shape[1])
            return Check.of(self._estimation, given, anomalies, harmonics)

    def score(self, data: Any) -> Score:
        """Measure `data`, rebuild it, and compare at its observed values. The field is never held whole."""
        with self.space.runner.active():
            snapshots = self.space.read(data)
            matrix = self.space.runner.hold(snapshots.matrix)
            return self.compare(self.estimate(matrix, snapshots), matrix, clock_of(snapshots.times))

    def fill(self, data: Any, *, return_std: bool = False, times: Any = None) -> Any:
        """`data` with the gaps of each snapshot kriged from its other values, on the prior that `predict` uses.

        An empty snapshot stays NaN. `return_std` adds the standard errors, which are 0 at the values that were given.
        `times` is as for `predict`.
        """
        space = self.space
        with space.runner.active():
            snapshots = space.read(data)
            matrix = space.runner.hold(snapshots.matrix)
            clock = _clock(snapshots.times, times, matrix.shape[1])
            filler = Filler(self._prior, self.errors.bars if return_std else None)
            estimate, *errors = filler(matrix, self.plain_estimation.harmonics(clock, matrix.shape[1]))
            results = [
                restored(
                    wrap(space.layout, tables, snapshots.times, snapshots.is_single), snapshots.run_axis, space.layout
                )
                for tables in (space.overlaid(matrix, estimate), *map(space.tables, errors))
            ]
            return tuple(results) if return_std else results[0]

    def analyse(
        self,
        reports: Any,
        *,
        period: Any = None,
        return_std: bool = False,
        full_output: bool = False,
        check: bool = True,
        out: Any = None,
        overwrite: bool = False,
    ) -> Any:
        """The field at each time of a table of reports, kriged from those on the prior that `predict` uses.

        Reports on land or off the grid are left out, with a warning that names them. A time with no other is NaN.

        Parameters
        ----------
        reports
            A DataFrame, a dict of columns or the path of a table, with the columns time, the model's coordinates and
            value. Optional are error, the report's standard error; variable; and name. A column for each variable
            will do in place of value.
        period
            Make one field of all reports in each "hour", "day", "week", "month" or "year", or in a length such as "5D".
        return_std, out, overwrite
            As for `predict`.
        full_output
            Return an `Analysis`, which also has the model's outputs and what became of each report.
        check
            Leave out reports that are impossible, or that the others contradict.

        Examples
        --------
        >>> import gpurecon as gr
        >>> x = np.linspace(0, 6, 200)
        >>> model = gr.fit(np.sin(x[:, None] - np.arange(50)), 2, coords=x)
        >>> where = np.array([0.71, 2.05, 4.4])
        >>> field = model.analyse({"x": where, "value": np.sin(where - 0.5)})
        >>> bool(np.allclose(field, np.sin(x - 0.5), atol=1e-3))
        True
        """
        space, with_errors = self.space, return_std or full_output
        with space.runner.active():
            located = self.report_reader.located(self.report_reader.table(reports), self.extremes, check=check)
            analyser = Analyser(
                self, Conditioning(self._located_prior, self.errors.bars if with_errors else None), located, check
            )
            times, steps, clock = analyser.grouped(period)
            given = Readings(
                np.empty((0, steps.max() + 1)), times_for(times, space.layout, out), times is None and out is None
            )
            if (output := self._output(out, overwrite, reports, given, with_errors)) is not None:
                output.check()
            parts, scalars = analyser(steps, clock, with_outputs=full_output)
            analyser.warn(parts[0].n_times)
            results = self._fields(parts, given, output)
        if not full_output:
            return tuple(results) if return_std else results[0]
        values, errors = (as_series(self.outputs, one, given, space.layout) if self.outputs else {} for one in scalars)
        return Analysis(results[0], results[1], times, values, errors, located.table.assign(status=located.statuses))

    @cached_property
    def report_reader(self) -> ReportReader:
        return ReportReader(self.space)

    def sensor_table(self) -> Any:
        """A pandas DataFrame with a row for each sensor: name, rank, flat index, coordinates and importance.

        With `candidates`, the sites that were removed follow, and `status` tells them from the sensors.
        """
        return sensor_table(self)

    def export_sensors(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write `sensor_table` as .csv, as .geojson for a GIS, or as .vtp for ParaView."""
        if Path(path).suffix not in SUFFIXES:
            raise ValueError(f"the sensors go to a file that ends in {', '.join(SUFFIXES)}; got {path}")
        with atomic(path, overwrite=overwrite, inputs=self.space.layout.inputs) as temporary:
            write_sensors(self.sensor_table(), self.observation, temporary)

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = True) -> None:
        """Write one .npz file, without pickle, that `load` opens on any backend. It replaces only another model."""
        from .contents import as_contents  # It imports this module.

        storage.write(path, as_contents(self), overwrite)

    def estimate(self, matrix: Matrix, snapshots: Snapshots) -> Array:
        """The coefficients for new data, whose readings may be any number but a marker."""
        readings = Readings(self.observation.read(matrix), snapshots.times, snapshots.is_single)
        self.refuse_impossible(readings, markers_only=True)
        estimate = self._estimation(readings.values, clock_of(snapshots.times), snapshots.run_numbers)
        self._estimation.warn(estimate)
        return estimate.coefficients

    def compare(self, coefficients: Array, matrix: Matrix, clock: Clock | None) -> Score:
        known = self.climatology
        season = None if known is None else (known.patterns, known.harmonics(clock, matrix.shape[1]))
        return score(self.space.in_region, self.patterns, coefficients, matrix, np.diff(self.extremes)[:, 0], season)

    def describe(self) -> list[str]:
        """The lines of the printed form."""
        with self.space.runner.active():
            figures, caveats = error_lines(self._outages, self.summary)
        return [*figures, *self.summary.lines(self.observation.size, caveats), *self.observation.remarks()]

    @cached_property
    def plain_estimation(self) -> Estimation:
        return Estimation(self.observation, self.estimator, self.climatology, None)

    @cached_property
    def _estimation(self) -> Estimation:
        return Estimation(self.observation, self.estimator, self.climatology, self.screen)

    @cached_property
    def _prior(self) -> Prior:
        return Prior(self.observation, self.estimator, self.basis, self.climatology)

    @cached_property
    def _located_prior(self) -> Prior:
        return replace(self._prior, is_located=True)

    @cached_property
    def _outages(self) -> list[Outages]:
        """Of the field, and of any outputs."""
        parts: list[Model | FittedOutputs] = [self] if self.outputs is None else [self, self.outputs]
        return [Outages(self._estimation, part.space, part.patterns, part.errors) for part in parts]

    @property
    def _all_errors(self) -> list[ErrorBars]:
        return [self.errors] if self.outputs is None else [self.errors, self.outputs.errors]

    def _estimated(self, readings: Any, times: Any, *, check: bool, with_errors: bool) -> tuple[Readings, Estimate]:
        given = from_caller(readings, self.observation)
        if check or np.isinf(given.values).any():
            self.refuse_impossible(given)
        estimation = self._estimation if check else self.plain_estimation
        clock, runs = _clock(given.times, times, given.values.shape[1]), given.runs(self.space.layout)
        estimate = estimation(self._on_device(given), clock, runs, with_errors=with_errors)
        estimation.warn(estimate)
        return given, estimate

    def refuse_impossible(self, readings: Readings, *, markers_only: bool = False) -> None:
        refuse_impossible(readings, self.observation, self.space.of_measured(self.extremes), markers_only=markers_only)

    def _output(self, out: Any, overwrite: bool, source: Any, given: Readings, with_std: bool) -> Output | None:
        if out is None:
            return None
        space, layout = self.space, replace(self.space.layout, inputs=(*self.space.layout.inputs, *inputs_of(source)))
        return Output(out, overwrite, layout, space.dtype, given.values.shape[1], given.times, with_std, space.coords)

    def _fields(self, parts: list[Expansion], given: Readings, output: Output | None) -> list[Any]:
        """In the caller's form, with the times of `given`; or written."""
        space = self.space
        if output is not None:
            return space.write(output, parts)
        return [
            restored(space.field(part, given.times, given.is_single), given.run_axis, space.layout) for part in parts
        ]

    def _on_device(self, given: Readings) -> Array:
        return self.space.runner.home.asarray(given.values, np.result_type(self.space.dtype, float))

    def __getstate__(self) -> dict[str, Any]:
        """A copy or a pickle holds the error bars rather than the training data that they wait on."""
        return {entry.name: getattr(self, entry.name.lstrip("_")) for entry in fields(self)}

    def __repr__(self) -> str:
        return "\n".join(self.describe())


def _clock(labels: Times | None, times: Any, n_times: int) -> Clock | None:
    """From the option `times`, or else from the data's own `labels`."""
    return clock_of(labels) if times is None else given_clock(times, n_times)
