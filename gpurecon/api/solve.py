"""`solve`, which uses only the basis that it is given."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ..backend import Array, backend_of
from ..estimators import solver_options
from ..estimators.kriging import FittedKriging, Kriging
from ..estimators.protocol import Fitted
from ..estimators.regression import FittedRegression, Regression
from ..linalg.basics import cast, epsilon
from ..linalg.rank import unexplained
from ..model.basis import Basis
from ..sensors.measurement_matrix import MeasurementMatrix
from ..sensors.observation import Observation
from ..sensors.point_sensors import PointSensors
from ..sensors.readings import from_caller
from ..sensors.site_lists import SiteLists
from ..training.space import Space
from .given_basis import opened_basis, runner_for
from .options import Options


def solve(basis: Any, sensors: Any, readings: Any, **options: Any) -> Array:
    """The coefficients of a basis that explain readings.

    Parameters
    ----------
    basis
        A `Basis`, whose mean is removed from the readings, or an (N, K) array.
    sensors
        The P rows that were read; None with `measurement`.
    readings
        (P, T) or (P,), as measured. NaN marks a sensor that was down.
    **options
        `solver`, `alpha`, `sparsity`, `noise`, `measurement` and `xp`, as for `fit`. The default solver is "l2".
        "auto" follows the paper: "cosamp" if `sparsity` is below K, else "l2". "bayes" needs a `Basis`.

    Returns
    -------
    array
        (K, T) or (K,).

    Examples
    --------
    >>> solve([[1.0, 0.0], [3.0, 1.0], [0.0, 2.0]], [0, 2], [5.0, 6.0])
    array([5., 3.])
    """
    known = ("solver", *solver_options(), "noise", "measurement", "xp")
    given = Options.of("solve", {"solver": "l2", **options}, known)
    runner = runner_for(basis, given)
    with runner.active():
        space, modes = opened_basis(basis, runner)
        observation = _observation(space, sensors, given)
        sensing = observation.sensing_matrix(modes)
        if not bool(runner.home.xp.all(runner.home.xp.isfinite(sensing))):
            raise ValueError("the basis has NaN or inf at a sensor; use points that have data")
        read = from_caller(readings, observation, allow_complex=not isinstance(basis, Basis))
        if np.isinf(read.values).any():
            raise ValueError("there is an infinite value (inf) among the readings; mark missing ones with NaN")
        values = observation.anomalies(
            runner.home.asarray(read.values, np.result_type(read.values, space.dtype, float))
        )
        fitted = _fitted(
            basis, cast(sensing, values.dtype), observation.noise_variance(given.noise), given, epsilon(modes)
        )
        coefficients = fitted.coefficients(values)
        dtype = space.dtype if read.values.dtype.kind != "c" else np.result_type(space.dtype, np.complex64)
        return runner.home.asarray(coefficients[:, 0] if read.is_single else coefficients, dtype)


def _observation(space: Space, sensors: Any, options: Options) -> Observation:
    if (sensors is None) == (options.measurement is None):
        raise ValueError("give either sensors, or None and a measurement matrix")
    if sensors is None:
        return MeasurementMatrix.of(space, options.measurement)
    if not len(sites := SiteLists(space := space.of_readings).sites_of(sensors, "sensors", distinct=False)):
        raise ValueError("sensors is empty; at least 1 is needed")
    return PointSensors(space, space.sites.points.original(sites))


def _fitted(basis: Any, sensing: Array, noise_variance: Array | None, options: Options, precision: float) -> Fitted:
    n_modes, values = sensing.shape[1], dict(options.of_solver)
    if options.solver == "auto":
        if values.get("sparsity") == n_modes:
            del values["sparsity"]
        options = replace(options, solver="cosamp" if "sparsity" in values else "l2", of_solver=values)
    estimator = options.estimator
    if isinstance(estimator, Regression):
        values = dict(estimator.values)
        for name, option in estimator.options.items():
            if name not in values and callable(option.default):
                limit = f", the number of modes to keep: 1 to {n_modes}" * option.counts_modes
                raise ValueError(f"solver {options.solver_name!r} needs {name}{limit}")
            if (value := values.get(name, option.default)) is not None and not callable(value):
                option.check_fits(values.setdefault(name, value), name, n_modes)
        return FittedRegression(estimator.solver, sensing, noise_variance, values, precision)
    if not isinstance(estimator, Kriging):
        raise ValueError(f"solver {options.solver_name!r} learns from snapshots; use it through fit")
    if not isinstance(basis, Basis):
        raise ValueError('solver "bayes" needs the variance of each mode; pass a Basis from pod, or use "l2"')
    home, spectrum = backend_of(sensing), basis.spectrum
    std = home.asarray(spectrum.std(n_modes, basis.degrees))
    # What the modes miss is the nugget.
    missed = unexplained(spectrum.total, float(np.sum(spectrum.values[:n_modes] ** 2)), precision)
    nugget = missed / basis.degrees / basis.space.rows.size
    return FittedKriging(sensing * std, home.eye(n_modes, sensing.dtype) * std, noise_variance, nugget)
