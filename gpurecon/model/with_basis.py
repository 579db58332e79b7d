"""`place` and `solve`, which use only the basis that they are given."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ..backend import Array, Axis, HostArray, Runner, backend_of, is_device_array, resolve, take, to_host, unmasked
from ..estimation.estimator import Estimator
from ..fields.layout import Layout, Variable
from ..fields.snapshots import as_array, working_dtype
from ..linalg.basics import cast, epsilon
from . import readings as reading
from .basis import Basis
from .constraints import Ground
from .counts import check_sparsity
from .given import measurement_matrix
from .network import Network
from .settings import CONSTRAINTS, Settings
from .space import Space


def place(basis: Any, n_sensors: int | None = None, **options: Any) -> HostArray:
    """Choose sensors for a basis.

    Parameters
    ----------
    basis
        A `Basis`, an (N, K) array, or a batch (B, N, K). Rows of NaN get no sensor.
    n_sensors
        Any number, above K too; K by default.
    **options
        `placer` ("deim" by default), `coords`, `allowed`, `existing`, `min_distance`, `cost`, `noise`, `xp` and
        `seed`, as for `fit`.

    Returns
    -------
    ndarray
        Rows of the basis, best first: (P,), or (B, P) for a batch.

    Examples
    --------
    >>> place([[1.0, 0.0], [3.0, 1.0], [0.0, 2.0]], 2)
    array([1, 2])
    """
    known = ("placer", *CONSTRAINTS, "xp", "seed")
    settings = Settings.of("place", {"placer": "deim", **options}, known, n_sensors=n_sensors)
    runner = _runner(basis, settings)
    with runner.active():
        (space, modes), spread, is_eligible = _opened(basis, runner, may_be_batch=True), None, None
        if not isinstance(basis, Basis):
            space, modes = _without_land(space, modes)
        elif space.scale is None:
            spread, is_eligible = basis.spread(runner.home), basis.varies
        else:
            spread, is_eligible = basis.spread(runner.home), basis.varies & (to_host(space.scale) > 0)
            modes = modes * space.scale
        ground = Ground(space, settings, is_eligible)
        count = n_sensors or max(1, len(ground.constraints.existing), min(modes.shape[-2], ground.n_open))
        ground.check_count(count)
        sites = settings.placing.place(ground.candidates(modes, spread), ground.constraints, count)
        ground.check_placed(sites, count)
        return space.sites.places.original(sites)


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
    runner = _runner(basis, settings)
    with runner.active():
        space, modes = _opened(basis, runner, may_be_batch=False)
        ground = Ground(space, settings)
        if (sensors is None) == (settings.measurement is None):
            raise ValueError("give either sensors, or None and a measurement matrix")
        if sensors is None:
            network = Network(space, np.empty(0, np.int64), measurement_matrix(settings.measurement, space))
        else:
            network = Network(space, space.sites.places.original(ground.sites_of(sensors, "sensors", distinct=False)))
        if not network.size:
            raise ValueError("sensors is empty; at least 1 is needed")
        design = (network.sample(modes) * network.scale).mT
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


def _runner(basis: Any, settings: Settings) -> Runner:
    return Runner.on(resolve(settings.xp, basis.patterns if isinstance(basis, Basis) else basis))


def _opened(basis: Any, runner: Runner, *, may_be_batch: bool) -> tuple[Space, Array]:
    """The basis's space, and its modes as (..., K, n)."""
    home = runner.home
    if isinstance(basis, Basis):
        return basis.space.on(runner), home.asarray(basis.patterns)
    basis = as_array(basis, "basis")
    if basis.ndim not in (2, 2 + may_be_batch) or 0 in basis.shape:
        shapes = "(N, K)" + " or (B, N, K)" * may_be_batch
        raise ValueError(f"basis must be a Basis or have shape {shapes}; got {basis.shape}")
    dtype, size = working_dtype(basis), basis.shape[-2]
    space = Space(Layout((Variable(None, (size,), 1),)), Axis.of([size]), runner, home.zeros(size, dtype), None, (1.0,))
    return space, home.asarray(basis if is_device_array(basis) else unmasked(basis), dtype).mT


def _without_land(space: Space, modes: Array) -> tuple[Space, Array]:
    """The caller's own `modes` (..., K, N) less their rows of NaN, laid out for a placer."""
    home = space.runner.home
    with np.errstate(all="ignore"):
        sums = to_host(home.ones((1, modes.shape[-2]), modes.dtype) @ modes).reshape(-1, modes.shape[-1])
    if not (is_whole := np.isfinite(sums).all(axis=0)).all():
        if not bool(home.xp.all(home.xp.isnan(take(modes, np.flatnonzero(~is_whole), axis=-1)))):
            raise ValueError(
                "basis has inf, or NaN in part of a row; only whole rows of NaN (points without data) will do"
            )
        modes = take(modes, np.flatnonzero(is_whole), axis=-1)
        space = replace(space, rows=space.rows.keep(np.flatnonzero(is_whole)))
    return space, space.runner.contiguous(modes)
