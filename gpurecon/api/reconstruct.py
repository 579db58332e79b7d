"""`reconstruct`."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any

from ..backend import Reporter
from ..fields.clock import clock_of
from ..fields.output import Output
from ..fields.snapshots import new_snapshots, training_snapshots
from ..messages import message
from ..model.results import Reconstruction
from ..model.scoring import Score
from ..training.prepare import opened
from .fit import fit_model
from .options import Options
from .overlap import n_seen


def reconstruct(
    data: Any,
    n_sensors: int | None = None,
    *,
    test: Any = None,
    out: Any = None,
    overwrite: bool = False,
    target_rmse: float | Mapping[Any, float] | None = None,
    measured: Any = None,
    outputs: Mapping[Any, Any] | None = None,
    focus: Any = None,
    placer: str | Callable[..., Any] = "variance",
    solver: str | Callable[..., Any] = "auto",
    n_modes: int | None = None,
    energy: float | None = None,
    method: str = "auto",
    basis: Any = None,
    measurement: Any = None,
    alpha: float | None = None,
    sparsity: int | None = None,
    xp: ModuleType | str | None = None,
    time_axis: int | str | None = None,
    run_axis: int | str | bool | None = None,
    axes: Mapping[str, str] | None = None,
    season: str | bool | float = "auto",
    history: bool | int = False,
    bounds: Any = None,
    transform: str | Mapping[Any, str] | None = None,
    center: bool = True,
    weights: Any = None,
    scale: bool | None = None,
    coords: Any = None,
    allowed: Any = None,
    existing: Any = None,
    candidates: Any = None,
    min_distance: float | None = None,
    cost: Any = None,
    noise: Any = None,
    seed: int = 0,
    memory: int | str | None = None,
    progress: bool | Reporter = False,
    **solver_options: float,
) -> Reconstruction:
    """Learn from `data`, place sensors, and rebuild `data` from them, or else `test`.

    Parameters
    ----------
    data, n_sensors, and the options from target_rmse on
        As for `fit`.
    test
        Snapshots on the same points, which have no part in the mean, the modes or the sensors.
    out, overwrite
        As for `Model.predict`: the field is written during the call, block by block.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.sin(np.linspace(0, 6, 200)[:, None] - np.linspace(0, 20, 50))
    >>> reconstruct(X[:, :40], n_sensors=2, placer="deim", test=X[:, 40:]).rmse < 1e-9
    True
    """
    options = Options.of_call("reconstruct", locals())
    # A mistake in the test data or the output should not wait for the fit.
    given, output = training_snapshots(data, options.time_axis, options.run_axis, options.axes), None
    rebuilt = given if test is None else new_snapshots(test, given.layout, given.matrix.dtype)
    if out is not None:
        dtype, n_times = given.matrix.dtype, rebuilt.matrix.shape[1]
        output = Output(out, overwrite, rebuilt.layout, dtype, n_times, rebuilt.times, coords=options.coords)
        output.check()
    with opened(given, options, options.demand) as (snapshots, runner):
        model, problem = fit_model(snapshots, runner, options)
        training = problem.training
        if test is None:
            matrix, seen = training.observed, training.n_times
            clock = None if model.climatology is None else problem.validation.timeline.whole_clock
            times = clock_of(snapshots.times) if clock is None and model.history else clock
            estimate = model.plain_estimation(model.observation.read(matrix), times, snapshots.run_numbers, reach=0)
            coefficients = estimate.coefficients
        else:
            matrix, clock = runner.hold(rebuilt.matrix.at(model.space.rows)), clock_of(rebuilt.times)
            coefficients = model.estimate(matrix, rebuilt)
            rows, measured = getattr(model.observation, "rows", model.sensors), model.observation.space.field_rows
            if seen := n_seen(training, rebuilt, matrix, rows if measured is None else measured[rows]):
                text = "{:,} of the {:,} snapshots of `test` are among the training data, so its error is not held out"
                warnings.warn(message(text, seen, matrix.shape[1]), UserWarning, stacklevel=2)
        is_lazy = test is None and not training.coverage.n_gaps and not (output and output.is_array)

        def score() -> Score:
            if is_lazy:
                training.check_unchanged()
            return model.compare(coefficients, matrix, clock)

        result = Reconstruction(
            model, coefficients, not seen, rebuilt.times, rebuilt.is_single, rebuilt.run_axis, output, score
        )
        if not is_lazy:
            _ = result.score
        if output is not None:
            model.space.write(output, [model.space.expansion(model.patterns, coefficients)])
        return result
