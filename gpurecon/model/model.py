"""A fitted model: field = mean + patterns x coefficients, with the coefficients estimated from readings."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from ..backend import Array, HostArray, Matrix
from ..estimators.protocol import Fitted
from ..fields.output import Output
from ..fields.results import wrap
from ..fields.snapshots import Snapshots
from ..selection.error_bars import ErrorBars
from ..sensors.impossible import refuse_impossible
from ..sensors.observation import Observation
from ..sensors.readings import Readings, from_caller, to_caller
from ..training.space import Space
from . import storage
from .basis import Basis
from .contents import as_contents
from .outages import Outages
from .projection import project
from .scoring import Score, score
from .summary import Summary, numbers


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """Sensors, and all that is needed to rebuild a field from them. Made by `fit` or `load`."""

    observation: Observation
    estimator: Fitted
    stored_patterns: Array | None
    """None where the patterns are the first modes of `basis`."""
    basis: Basis
    """The leading POD modes of the training data, which `fill` uses."""
    extremes: HostArray
    """(variables, 2): the least and the greatest training value."""
    summary: Summary
    _errors: ErrorBars | Callable[[], ErrorBars]

    @property
    def patterns(self) -> Array:
        """(K, n): modes, or the covariances between the field and each sensor."""
        return self.basis.patterns[: self.summary.n_modes, :] if self.stored_patterns is None else self.stored_patterns

    @property
    def space(self) -> Space:
        return self.observation.space

    @property
    def sensors(self) -> HostArray:
        """Flat indices into the caller's points, best first. With variables on several grids, they count on."""
        return self.observation.indices.copy()

    @property
    def sensor_names(self) -> list[str]:
        return self.observation.names

    @property
    def errors(self) -> ErrorBars:
        if isinstance(self._errors, ErrorBars):
            return self._errors
        with self.space.runner.active():
            # This lets go of the training data.
            object.__setattr__(self, "_errors", known := self._errors())
        return known

    @property
    def expected_rmse(self) -> Any:
        """The RMSE on unseen snapshots, by cross-validation; a dict for several variables."""
        return self.space.layout.by_variable(self.errors.expected.tolist())

    @property
    def baseline_rmse(self) -> Any:
        """The same for the training mean alone."""
        return self.space.layout.by_variable(self.errors.baseline.tolist())

    @cached_property
    def importance(self) -> Any:
        """(P,), on the host: how much `expected_rmse` would rise if each sensor were lost."""
        with self.space.runner.active():
            added = self._outages.importance(self.observation.channel_sensors)
        return self.space.layout.by_variable(list(added))

    def measure(self, data: Any) -> Any:
        """What the sensors would read in `data`: (P, T), or (P,) for a single snapshot."""
        with self.space.runner.active():
            snapshots = self.space.read(data)
            readings = Readings(self.observation.read(snapshots.matrix), snapshots.times, snapshots.is_single)
            return to_caller(readings, self.observation)

    def predict(
        self, readings: Any, *, return_std: bool = False, check: bool = True, out: Any = None, overwrite: bool = False
    ) -> Any:
        """The field that `readings` imply, laid out like the training data.

        Parameters
        ----------
        readings
            (P, T) or (P,), in the order of `sensors`; a dict for several variables. NaN marks a sensor that was
            down. A snapshot with no reading at all gives NaN.
        return_std
            Also return each value's standard error, which is wider where sensors are down.
        check
            Refuse readings far outside the training values, and markers such as -999.
        out
            Write block by block to this .nc or .npy file, or into this array, and return that unloaded. Standard
            errors go to `<variable>_std`, to `<file>_std.npy`, or into the second of a tuple of arrays.
        overwrite
            Whether `out` may replace a file.
        """
        space = self.space
        with space.runner.active():
            given = from_caller(readings, self.observation)
            if check or np.isinf(given.values).any():
                refuse_impossible(given, self.observation, self.extremes)
            coefficients = self.coefficients(
                space.runner.home.asarray(given.values, np.result_type(space.dtype, float))
            )
            parts = [space.expansion(self.patterns, coefficients)]
            if return_std:
                parts.append(self._outages.standard_errors(np.isnan(given.values)))
            if out is None:
                results = [space.field(part, given.times, given.is_single) for part in parts]
            else:
                output = Output(
                    out, overwrite, space.layout, space.dtype, coefficients.shape[1], given.times, return_std
                )
                results = space.write(output, parts)
            return tuple(results) if return_std else results[0]

    def score(self, data: Any) -> Score:
        """Measure `data`, rebuild it, and compare at its observed values. The field is never held whole."""
        with self.space.runner.active():
            snapshots = self.space.read(data)
            matrix = self.space.runner.hold(snapshots.matrix)
            return self.compare(self.estimate(matrix, snapshots), matrix)

    def fill(self, data: Any) -> Any:
        """`data` with the gaps of each snapshot filled from its other values. An empty snapshot stays NaN."""
        space, basis = self.space, self.basis
        with space.runner.active():
            snapshots = space.read(data)
            matrix = space.runner.hold(snapshots.matrix)
            coefficients = project(space, basis.patterns, basis.spectrum, basis.degrees, matrix)
            tables = space.overlaid(matrix, space.expansion(basis.patterns, coefficients))
            return wrap(space.layout, tables, snapshots.times, snapshots.is_single)

    def sensor_table(self) -> Any:
        """A pandas DataFrame with a row for each sensor: name, rank, flat index, coordinates and importance."""
        import pandas

        sensors, importance = self.observation, self.importance
        columns = {"name": sensors.names, "rank": np.arange(1, sensors.size + 1), **sensors.columns()}
        if self.space.layout.container == "array":
            return pandas.DataFrame(columns | {"importance": importance})
        return pandas.DataFrame(columns | {f"importance_{name}": added for name, added in importance.items()})

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = True) -> None:
        """Write one .npz file, without pickle, that `load` opens on any backend."""
        parts = (self.observation, self.estimator, self.stored_patterns, self.basis, self.extremes, self.summary)
        storage.write(path, as_contents(*parts, self.errors), overwrite)

    def coefficients(self, readings: Array) -> Array:
        """(K, T) in double precision, from the channels' `readings` on the model's device."""
        with self.space.runner.active():
            return self.estimator.coefficients(self.observation.anomalies(readings))

    def estimate(self, matrix: Matrix, snapshots: Snapshots) -> Array:
        """The coefficients for new data, whose readings may be any number but a marker."""
        readings = Readings(self.observation.read(matrix), snapshots.times, snapshots.is_single)
        refuse_impossible(readings, self.observation, self.extremes, markers_only=True)
        return self.coefficients(readings.values)

    def compare(self, coefficients: Array, matrix: Matrix) -> Score:
        return score(self.space, self.patterns, coefficients, matrix, np.diff(self.extremes)[:, 0])

    def describe(self) -> list[str]:
        """The lines of the printed form."""
        expected = f"{numbers(self.expected_rmse)} (the mean alone: {numbers(self.baseline_rmse)})"
        made = self.summary.lines(self.observation.size)
        return [f"Expected RMSE on unseen data: {expected}", *made, *self.observation.remarks()]

    @cached_property
    def _outages(self) -> Outages:
        return Outages(self.space, self.patterns, self.estimator, self.errors)

    def __getstate__(self) -> dict[str, Any]:
        """A copy or a pickle holds the error bars rather than the training data that they wait on."""
        return {entry.name: getattr(self, entry.name) for entry in fields(self)} | {"_errors": self.errors}

    def __repr__(self) -> str:
        return "\n".join(self.describe())
