"""`fit`."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from types import ModuleType
from typing import Any

from ..backend import Reporter, Runner
from ..fields.snapshots import Snapshots
from ..model.basis import Basis
from ..model.model import Model
from ..model.summary import Summary
from ..selection.design import Design
from ..selection.final_pass import final_pass
from ..selection.removals import removals
from ..training.prepare import opened, prepare
from ..training.question import Question
from .options import Options
from .problem import Problem
from .target import smallest_model, targets_of


def fit(
    data: Any,
    n_sensors: int | None = None,
    *,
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
) -> Model:
    """Learn from `data`, place sensors, and return the model that rebuilds a field from their readings.

    Parameters
    ----------
    data
        Snapshots: an array (points, snapshots), one of more axes, a masked array, a DataArray, a DataFrame or
        paths; several variables as a dict or Dataset; or a list of runs of any of those. NaN marks missing values.
    n_sensors
        Sensors in all, `existing` included. By default 10 x K95, but at most 500 or as many as fit.
    target_rmse
        Take the fewest sensors, up to `n_sensors` or 500, whose `expected_rmse` is at most this: one number for all
        that is in the focus, or a dict by variable and output.
    measured
        The names of the variables that sensors read; by default all. The others are only rebuilt. Readings, `sensors`,
        `noise`, `allowed`, `cost`, `existing` and `candidates` concern only the measured ones.
    outputs
        Scalars to estimate too, in a dict by name. Each is a series with a value for each snapshot, or a mask or
        weights on the grid, for the mean over those (with several variables on it, as `{variable: mask}`).
    focus
        Whose error placement and tuning minimise: the whole field (default), names of variables and outputs, a mask
        or weights, or a dict of weights by name. With a mask, the error figures are those inside it.
    placer
        "variance" (default), "tapered", "deim", "qr", "mcn", "random", "kmeans", or `f(modes, n_sensors) -> rows`.
    solver
        "auto" (default, the same as "bayes": kriging), "l2", "cosamp", "omp", "lasso", "basis_pursuit", "stlsq", or
        `f(sensing_matrix, readings) -> coefficients`.
    n_modes, energy
        Keep the estimate inside the first modes: this many, or those that hold this share of the variance.
        Unset, "bayes" uses all, "l2" the smaller of K99 and P / 2, and a sparse solver chooses among P.
    method
        For the POD: "auto" (default), "snapshots" or "randomized".
    basis
        In place of POD modes: "dct", "fourier", "wavelet", a `Basis`, or an (N, K) array.
    measurement
        A (P, N) matrix in place of point sensors.
    alpha
        The penalty of "l2", relative to the largest squared singular value of the sampled basis, or of "lasso".
    sparsity
        How many modes "cosamp", "omp" and "stlsq" keep.
    xp
        Where to compute: None (default) where the data are, a module or its name, or "auto" for a GPU if one works.
    time_axis
        The axis or dimension of time. Needed for a bare array that is wider than tall or has more than two axes.
    run_axis
        The axis or dimension that counts runs, such as ensemble members, or a coordinate along time that tells them
        apart. Usual names and CF's "realization" are found unasked; False takes such a dimension for space.
    axes
        For a dimension whose name does not tell what it counts: "space", "component" or "run", in a dict by its name.
    season
        "auto" (default): with dates, the yearly and daily cycles, where validation says that they help. False for
        none, or a period in steps.
    history
        True, or a number of steps: also use the sensors' past readings, where validation says that they help. Readings
        must then come in order, at the step of the training data.
    bounds
        (low, high), either None, or a dict of those by variable. By default the limits that a variable declares, or
        piles up against in training. False for none.
    transform
        "log" or "sqrt", or a dict of those by variable: estimate in that space. Results are in the data's units.
    center
        Whether to remove each point's mean (default).
    weights
        Cell areas or volumes. Meshes, and grids of latitude and longitude, bring their own, unless this is 1.
    scale
        Whether to divide each of several variables by its spread. By default yes, unless their units are equal.
    coords
        Positions, as (N, d) Cartesian or {"lat": ..., "lon": ...} in degrees. Labelled data bring their own.
    allowed
        A mask of the points that may have a new sensor.
    existing
        Sensors already installed: flat indices, or coordinates as a mapping, a (P, d) array or a table's path. Names
        of stations, or of `candidates`, will do too.
    candidates
        Sites to choose among, given like `existing`. They keep their names and true positions.
    min_distance
        The least spacing of new sensors, in the units of `coords`, or in km on the sphere.
    cost
        A price for each point, which divides its gain.
    noise
        The instruments' standard error: one value, one for each point, or a dict by variable.
    seed
        For all that is random; 0 by default, so that a call repeats.
    memory
        A budget in bytes, or as text such as "3GB"; by default a share of what is free. Data and results beyond it
        are streamed, or go to scratch files.
    progress
        True to print the progress of long steps, or `f(step, done, total)`.
    **solver_options
        Any that another entry of the solvers' tables declares.

    Examples
    --------
    >>> import numpy as np
    >>> x, t = np.linspace(0, 6, 200)[:, None], np.linspace(0, 20, 50)
    >>> model = fit(np.sin(x - t), n_sensors=2)
    >>> later = np.sin(x - 25)
    >>> bool(np.allclose(model.predict(later[model.sensors]), later))
    True
    """
    options = Options.of_call("fit", locals())
    with opened(data, options, options.demand) as (snapshots, runner):
        return fit_model(snapshots, runner, options)[0]


def fit_model(
    snapshots: Snapshots, runner: Runner, options: Options, *, with_removals: bool = True
) -> tuple[Model, Problem]:
    question = Question.of(prepare(snapshots, runner, options, options.demand), options)
    limits = None if options.target_rmse is None else targets_of(options.target_rmse, question)
    problem = Problem.of(question, options, must_fit=limits is None)
    if limits is None:
        problem.validation.warn_if_short()
        model, design = _model_with(problem, problem.n_sensors)
    else:
        problem.validation.require_enough("`target_rmse`")
        least, most = problem.counts.least, problem.n_sensors
        model, design = smallest_model(partial(_model_with, problem), least, most, options.target_rmse, limits)
    if options.candidates is not None and with_removals:
        model = replace(model, removals=removals(design, problem.estimator(model.observation.size), model.expected))
    return model, problem


def _model_with(problem: Problem, count: int) -> tuple[Model, Design]:
    training, modes, seasons = problem.training, problem.modes, problem.seasons
    design = problem.design(count)
    estimator, patterns, errors, screen, outputs = final_pass(design, modes, seasons)
    names = problem.placer_name(design.observation.size), problem.options.solver_name
    summary = Summary.of(
        design, modes, seasons, *names, problem.counts.is_capped(modes.spectrum), bool(problem.options.history)
    )
    basis, climatology = Basis.of(training, modes.kept), seasons.climatology
    model = Model(
        design.observation, estimator, patterns, basis, climatology, training.extremes, summary, errors, screen, outputs
    )
    return model, design
