"""`fit`."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..backend import HostArray, Runner, plain_number
from ..fields.layout import Layout
from ..fields.snapshots import Snapshots, variables_of
from .assembly import assemble
from .learner import Learner
from .model import Model
from .settings import Settings
from .summary import numbers
from .training import Training, opened, prepare


def fit(data: Any, n_sensors: int | None = None, **options: Any) -> Model:
    """Learn from `data`, place sensors, and return the model that rebuilds a field from their readings.

    Parameters
    ----------
    data
        Snapshots: an array (points, snapshots), one of more axes, a masked array, a DataArray; several variables
        as a dict or Dataset; or a list of runs of any of those. NaN marks missing values.
    n_sensors
        Places in all, `existing` included. By default 10 x K95, or as many as fit.
    target_rmse
        Take the fewest sensors, up to `n_sensors` or 500, whose `expected_rmse` is at most this (a dict by variable).
    placer
        "variance" (default), "deim", "qr", "mcn", "random", "kmeans", or `f(modes, n_sensors) -> rows`.
    solver
        "auto" (default, the same as "bayes"), "l2", "cosamp", "omp", "lasso", "basis_pursuit", "stlsq", or
        `f(design, readings) -> coefficients`.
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
    center
        Whether to remove each point's mean (default).
    weights
        Cell areas or volumes. Labelled data with latitude and longitude are weighted by area unless this is 1.
    scale
        Whether to divide each of several variables by its spread. By default yes, unless their units are equal.
    coords
        Positions, as (N, d) Cartesian or {"lat": ..., "lon": ...} in degrees. Labelled data bring their own.
    allowed
        A mask of the points that may have a new sensor.
    existing
        Sensors already installed: flat indices, or coordinates as a mapping or a (P, d) array.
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

    Examples
    --------
    >>> import numpy as np
    >>> x, t = np.linspace(0, 6, 200)[:, None], np.linspace(0, 20, 50)
    >>> model = fit(np.sin(x - t), n_sensors=2)
    >>> later = np.sin(x - 25)
    >>> bool(np.allclose(model.predict(later[model.sensors]), later))
    True
    """
    settings = Settings.of("fit", options, n_sensors=n_sensors)
    with opened(data, settings) as (snapshots, runner):
        return fitted(snapshots, runner, settings)[0]


def fitted(snapshots: Snapshots, runner: Runner, settings: Settings) -> tuple[Model, Training]:
    target = None if settings.target_rmse is None else _targets(settings.target_rmse, snapshots.layout)
    training = prepare(snapshots, runner, settings, settings.guess)
    learner = Learner(training, settings, must_fit=settings.n_sensors is not None and target is None)
    return assemble(learner, learner.design(learner.most)) if target is None else _smallest(learner, target), training


def _targets(target: Any, layout: Layout) -> HostArray:
    values = [target] * len(layout.names)
    if isinstance(target, Mapping):
        # A variable that is not named may have any error.
        values = variables_of({**dict.fromkeys(layout.names, math.inf), **target}, layout, "target_rmse")
        if unknown := [name for name in target if name not in layout.names]:
            raise ValueError(f"target_rmse names {unknown}, which are not among the variables {layout.names}")
    values = [plain_number(value) for value in values]
    if not all(isinstance(value, int | float) and value > 0 for value in values):
        raise ValueError(f"target_rmse must be a number above 0, or a dict of those by variable; got {target!r}")
    return np.array(values, float)


def _smallest(learner: Learner, target: HostArray) -> Model:
    """Double the count until the target is met, then bisect. The error falls with the count, if not strictly."""
    failed, count = max(learner.counts.least, 1) - 1, max(learner.counts.least, 1)
    best: Model | None = None
    closest = (math.inf, "")
    while count > failed:
        model = assemble(learner, learner.design(count))
        excess = float((model.uncertainty.expected / target).max())
        closest = min(closest, (excess, f"{numbers(model.expected_rmse)}, with {model.network.size} sensors"))
        if excess <= 1:
            best = model
        else:
            failed = count if model.network.size == count else learner.most
        count = min(2 * count, learner.most) if best is None else (failed + best.network.size) // 2
    if best is None:
        raise ValueError(
            f"target_rmse={learner.settings.target_rmse} is out of reach with up to {model.network.size} sensors: the "
            f"least expected RMSE is {closest[1]}. Raise the target, or n_sensors if more can be placed"
        )
    return best
