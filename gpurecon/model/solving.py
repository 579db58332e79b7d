"""`solve`, which uses only the basis that it is given."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..backend import Array, backend_of
from ..estimation.estimator import Estimator
from ..linalg.basics import cast, epsilon
from . import readings as reading
from .basis import Basis
from .constraints import Ground
from .counts import check_sparsity
from .given import measurement_matrix
from .network import Network
from .settings import Settings
from .with_basis import opened_basis, runner_for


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
    known = ("solver", "alpha", "sparsity", "noise", "measurement", "xp")
    settings = Settings.of("solve", {"solver": "l2", **options}, known)
    runner = runner_for(basis, settings)
    with runner.active():
        space, modes = opened_basis(basis, runner, may_be_batch=False)
        ground = Ground(space, settings)
        if (sensors is None) == (settings.measurement is None):
            raise ValueError("give either sensors, or None and a measurement matrix")
        if sensors is None:
            network = Network(space, np.empty(0, np.int64), measurement_matrix(settings.measurement, space))
        else:
            network = Network(space, space.sites.places.original(ground.sites_of(sensors, "sensors", distinct=False)))
        if not network.size:
            raise ValueError("sensors is empty; at least 1 is needed")
        design = network.design(modes)
        if not bool(runner.home.xp.all(runner.home.xp.isfinite(design))):
            raise ValueError("the basis has NaN or inf at a sensor; use points that have data")

        given = reading.from_caller(readings, network, allow_complex=not isinstance(basis, Basis))
        if np.isinf(given.values).any():
            raise ValueError("there is an infinite value (inf) among the readings; mark missing ones with NaN")
        values = network.anomalies(runner.home.asarray(given.values, np.result_type(given.values, space.dtype, float)))
        estimator = _estimator(
            basis, cast(design, values.dtype), ground.reading_noise(network), settings, epsilon(modes)
        )
        coefficients = estimator(values)
        dtype = space.dtype if given.values.dtype.kind != "c" else np.result_type(space.dtype, np.complex64)
        return runner.home.asarray(coefficients[:, 0] if given.is_single else coefficients, dtype)


def _estimator(basis: Any, design: Array, variances: Array | None, settings: Settings, rounding: float) -> Estimator:
    n_modes, sparsity = design.shape[1], settings.sparsity
    if sparsity is not None:
        check_sparsity(sparsity, n_modes)
    if settings.solver == "auto" and sparsity == n_modes:
        return _estimator(basis, design, variances, Settings(solver="l2", alpha=settings.alpha), rounding)
    solver = settings.solver_for("l2" if sparsity is None else "cosamp")
    if solver in ("cosamp", "omp", "stlsq") and sparsity is None:
        raise ValueError(f"solver {solver!r} needs sparsity, the number of modes to keep: 1 to {n_modes}")
    if solver != "bayes":
        return Estimator(
            solver, design, None, None if variances is None else variances**0.5, settings.alpha, sparsity, rounding
        )
    if not isinstance(basis, Basis):
        raise ValueError('solver "bayes" needs the variance of each mode; pass a Basis from pod, or use "l2"')
    home, spectrum = backend_of(design), basis.spectrum
    spread = basis.spread(home)
    # What the modes miss acts on the readings like noise.
    missed = spectrum.total - float(np.sum(spectrum.values[:n_modes] ** 2))
    missed = missed / basis.degrees / basis.space.rows.size if missed > 100 * rounding * spectrum.total else 0.0
    noise = (home.ones(design.shape[0]) * missed + (0 if variances is None else variances)) ** 0.5
    return Estimator("bayes", design * spread, home.eye(n_modes, design.dtype) * spread, noise)
