"""Held-out error against the number of sensors."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..api.options import Options, name_of
from ..api.problem import Problem
from ..backend import HostArray, report
from ..checks import check_count
from ..model.summary import numbers
from ..selection.design import Design
from ..selection.history import with_history
from ..training.prepare import opened, prepare
from ..training.question import Question
from .sweep import for_each_placer

# The estimate is tuned afresh whenever the count has grown by this factor.
_RETUNE = 1.4


@dataclass(frozen=True, eq=False, repr=False)
class SensorCurve:
    """Cross-validated RMSE, as host arrays along `n_sensors`; dicts of those by variable and output, if several."""

    n_sensors: HostArray
    rmse: dict[str, Any]
    """By placer. NaN beyond the count that fits."""
    projection_rmse: Any
    """Of whole snapshots projected on as many modes as there are sensors. A tapered estimate can do better."""
    sensors: dict[str, HostArray]
    """By placer, for the largest count."""

    def to_pandas(self) -> Any:
        """A row for each count, and a column for each placer and for the projection (and variable)."""
        import pandas

        index = pandas.Index(self.n_sensors, name="n_sensors")
        columns = {**self.rmse, "projection": self.projection_rmse}
        if isinstance(self.projection_rmse, dict):
            return pandas.concat({name: pandas.DataFrame(column, index) for name, column in columns.items()}, axis=1)
        return pandas.DataFrame(columns, index)

    def __repr__(self) -> str:
        def cell(values: Any, row: int) -> str:
            return numbers(
                {name: series[row] for name, series in values.items()} if isinstance(values, dict) else values[row]
            )

        columns = {**self.rmse, "projection": self.projection_rmse}
        rows = np.unique(np.geomspace(1, len(self.n_sensors), 8).round().astype(int)) - 1
        table = [
            ["sensors", *columns],
            *([str(self.n_sensors[row]), *(cell(column, row) for column in columns.values())] for row in rows),
        ]
        width = max(len(text) for line in table for text in line) + 2
        return "\n".join(
            ["RMSE on held-out snapshots", *("".join(text.rjust(width) for text in line) for line in table)]
        )


def sensor_curve(
    data: Any,
    max_sensors: int | None = None,
    *,
    placers: Sequence[str | Callable[..., Any]] | None = None,
    n_counts: int | None = None,
    **options: Any,
) -> SensorCurve:
    """The error on held-out snapshots for each number of sensors.

    Each placer places `max_sensors` once in each of three folds, and a smaller count uses the first of those.

    Parameters
    ----------
    data, **options
        As for `fit`.
    max_sensors
        By default 10 x K95, up to 500; at most as many as fit.
    placers
        Those to compare; by default the one of `placer`.
    n_counts
        To save time, take only about this many counts, spaced geometrically.

    Examples
    --------
    >>> import gpurecon as gr
    >>> curve = sensor_curve(gr.datasets.synthetic_ocean(500, 60), 12, placers=["variance", "random"])
    >>> bool(curve.rmse["variance"][-1] < curve.rmse["variance"][0])
    True
    """
    max_sensors = None if max_sensors is None else check_count(max_sensors, "max_sensors")
    n_counts = None if n_counts is None else check_count(n_counts, "n_counts")
    given = Options.of("sensor_curve", options, n_sensors=max_sensors, target_rmse=None, measurement=None)
    if placers is not None and ("placer" in options or isinstance(placers, str) or not len(placers)):
        raise ValueError(f"give either placer, or placers as a list of one or more; got placers={placers!r}")
    cases = for_each_placer(given, placers or [given.placer])
    with opened(data, given, given.demand) as (snapshots, runner):
        errors, sensors, question = {}, {}, Question.of(prepare(snapshots, runner, given, given.demand), given)
        for case in cases:
            problem, name = Problem.of(question, case, must_fit=False), name_of(case.placer)
            problem.validation.require_enough("the curve")
            counts = np.arange(max(1, problem.counts.least), problem.n_sensors + 1)
            if n_counts is not None and n_counts < len(counts):
                counts = np.unique(np.geomspace(counts[-1], counts[0], n_counts).round().astype(int))
            errors[name], sensors[name] = _errors(problem, counts)
        projection = question.rmse(problem.validation.projection(problem.n_sensors))[counts - 1]
    rmse = {name: question.by_target(list(values.T)) for name, values in errors.items()}
    return SensorCurve(counts, rmse, question.by_target(list(projection.T)), sensors)


def _errors(problem: Problem, counts: HostArray) -> tuple[HostArray, HostArray]:
    """The RMSE as (counts, targets), and the sensors of the whole record."""
    design, is_nested = problem.design(problem.n_sensors, in_time=False), problem.is_nested
    validation, question, condensed = design.validation, design.validation.sample.question, None
    if is_nested and design.placement is not None:
        condensed = [trial.condensed(design.estimator) for trial in validation.trials(design.placement)]
    sites = problem.candidates.space.sites.points.find(design.observation.indices)
    errors, tuned_at = np.full((len(counts), len(question.names)), np.nan), 0
    for row, count in enumerate(counts[counts <= len(sites)].tolist()):
        report("tracing the curve", row + 1, len(counts))
        sensors, untuned = problem.candidates.sensors_at(sites[:count]), problem.estimator(count)
        if count > _RETUNE * tuned_at or not is_nested:
            instant = Design.tuned(validation, sensors, untuned, problem.placement(count))
            tuned, tuned_at = with_history(instant, problem.options.history), count
        if condensed is not None and tuned.instant is None:
            trials = condensed
        else:
            placement = design.placement if is_nested else tuned.placement
            trials = tuned.validation.trials(placement or validation.sample.seen_by(sensors))
        if condensed is not None:
            trials = [trial.with_first(count) for trial in trials]
        estimator = replace(tuned.estimator, n_modes=untuned.n_modes, values=untuned.values)
        errors[row] = question.rmse(tuned.validation.cross_validate(estimator, trials, finished=True) * tuned.learning)
    return errors, design.observation.indices
