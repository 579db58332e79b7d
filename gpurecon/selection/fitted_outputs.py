"""The outputs of a finished design, as a small field of their own that shares the model's coefficients."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..backend import HOST, Array, Axis, HostArray, Runner, take, to_host
from ..estimators.patterns import Patterns
from ..fields.layout import Layout, Variable
from ..linalg.basics import double
from ..linalg.decompose import regression
from ..linalg.rank import TINY
from ..training.domain import Domain
from ..training.space import Space
from .design import Design
from .error_bars import Calibration, ErrorBars, effective_size
from .modes import WeightedModes
from .seasons import Seasons


@dataclass(frozen=True, eq=False)
class FittedOutputs:
    """outputs = `mean` (O,) + `patterns` (K, O) x coefficients, on the host. The `errors` are as for O variables."""

    names: list[Any]
    units: list[str]
    mean: HostArray
    patterns: HostArray
    factors: tuple[float, ...]
    domains: tuple[Domain, ...]
    errors: ErrorBars
    boxes: list[tuple[HostArray, HostArray] | None]
    """For a mean of the field, its rows and their weights."""
    on_modes: HostArray
    """(modes, O): their regression on the coefficients of the model's basis."""
    unresolved: HostArray
    """(O,): the variance that this leaves."""
    degrees: float
    """Of such a regression: halfway between the snapshots and as many independent ones as they are worth."""

    def at(self, coefficients: HostArray) -> HostArray:
        """(O, T) from (K, T), within any bounds."""
        return self.finished(self.patterns.T @ coefficients)

    def finished(self, anomalies: HostArray) -> HostArray:
        values = anomalies + self.mean[:, None]
        return values if self._limits is None else values.clip(*self._limits)

    @cached_property
    def _limits(self) -> HostArray | None:
        limits = np.array([domain[:2] for domain in self.domains]).T[..., None]
        return limits if np.isfinite(limits).any() else None

    @cached_property
    def space(self) -> Space:
        layout = Layout(tuple(Variable(name, (1,), 1) for name in self.names), "dict")
        return Space(
            layout, Axis.of([1] * len(self.names)), Runner.on(HOST), self.mean, None, self.factors, None, self.domains
        )


def fitted_outputs(
    design: Design,
    modes: WeightedModes,
    seasons: Seasons,
    rule: Patterns,
    of_field: Array,
    errors: ErrorBars,
    degrees: float,
) -> FittedOutputs:
    """`of_field` (K, n) are the model's patterns, which `rule` made, and `errors` its error bars."""
    validation, sample = design.validation, design.validation.sample
    question, dtype = sample.question, np.result_type(sample.training.space.dtype, float)
    series, patterns = np.array([output.anomalies for output in question.outputs], dtype), []
    for output, points, factor in zip(question.outputs, sample.outputs, question.factors, strict=True):
        if output.rows is not None:
            patterns.append(to_host(double(take(of_field, output.rows, axis=1))) @ output.weights)
            continue
        season: Any = [] if validation.harmonics is None else output.anomalies @ np.linalg.pinv(validation.harmonics)
        patterns.append(np.append(season, to_host(rule.at(points))[:, 0] / factor))

    def rmse(mse: HostArray) -> HostArray:
        return question.rmse(mse)[-len(series) :]

    # Sensors flatter what they were chosen for. Any other output is like a point of the field.
    flattery = validation.of_field(design.mse) / (validation.of_field(design.flattered_mse) or 1.0)
    mse = np.where(question.shares > 0, design.mse, design.flattered_mse * flattery)
    mse = np.maximum(mse, design.flattered_mse) * design.learning
    # The folds work in double precision. The model does not beat the rounding of one value of the data.
    sizes = np.array([np.hypot(abs(output.mean), output.spread) for output in question.outputs])
    expected = np.maximum(rmse(mse), sizes * sample.training.anomalies.epsilon / 4)
    # What dozens of sensors leave of one number is mostly a slow drift, of which a record holds few instances.
    counts = [min(degrees, effective_size(residuals)) for residuals in _residuals(design)]
    known = ErrorBars(
        expected * np.array([Calibration().widening(count) for count in counts]),
        expected,
        rmse(replace(validation, harmonics=seasons.harmonics).baseline()),
        to_host(errors.readings_root),
        rmse(mse * design.within_runs.mse / (design.mse + TINY)) if validation.holds_out_runs else None,
    )
    courses = to_host(modes.kept.coefficients)
    on_modes = regression(series, courses)
    degrees_left = max(sample.training.degrees - len(courses), 1)
    return FittedOutputs(
        [output.name for output in question.outputs],
        [output.units for output in question.outputs],
        np.array([output.mean for output in question.outputs], dtype),
        np.array(patterns, dtype).T,
        tuple(question.factors.tolist()),
        tuple(output.domain for output in question.outputs),
        known if validation.has_enough else known.unknown(),
        [None if output.weights is None else (output.rows, output.weights) for output in question.outputs],  # type: ignore[misc]
        on_modes,
        (np.abs(series - on_modes.T @ courses) ** 2).sum(axis=1) / degrees_left,
        (degrees + sample.training.degrees) / 2,
    )


def _residuals(design: Design) -> HostArray:
    """(O, T): those behind `design.mse`, fold after fold."""
    validation, estimator, parts = design.validation, design.estimator, []
    for trial in validation.trials(design.placement or design.sensors):
        prediction = estimator.predict_held_out(validation.inside_modes(estimator, trial.split))
        parts.append([to_host(prediction.residuals(output))[0] for output in trial.outputs])
    return np.hstack(parts)
