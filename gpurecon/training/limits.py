"""Refusing a job that cannot fit, before any of its work."""

from __future__ import annotations

from ..backend import Matrix, Runner, check_disk, free_bytes, in_words
from ..decomposition.method import is_randomized
from ..linalg.decompose import subspace_size
from ..messages import either, message
from .options import DataOptions, Demand

# Means, weights, masks and a placer's scores stay in memory for every point.
_VALUES_PER_POINT = 10
# An eigenproblem or a QR factorisation holds its matrix this many times.
_COPIES = 4
# Tuning holds the sensors' covariance for each of its folds, and may take so many bytes beyond the budget.
_TUNING_COPIES, _OUTSIDE_BUDGET = 36, 400 * 10**6


def check_fits(matrix: Matrix, runner: Runner, options: DataOptions, demand: Demand) -> None:
    guess = demand.likely_modes
    n_points, n_times = matrix.shape
    short, wide_bytes = min(matrix.shape), 16 if matrix.dtype.kind == "c" else 8
    is_exact = not is_randomized(options.method, matrix.shape, guess)
    for_points = n_points * _VALUES_PER_POINT * matrix.dtype.itemsize
    for_spectrum = _COPIES * wide_bytes * (short**2 if is_exact else n_times * min(short, subspace_size(guess)))
    covariance = wide_bytes * demand.n_sensors * min(demand.n_sensors, n_points)
    for_sensors = max(_COPIES * covariance, _TUNING_COPIES * covariance * demand.is_tuned - _OUTSIDE_BUDGET)
    needed = for_points + for_spectrum + for_sensors
    if not runner.fits(needed) and needed > (limit := min(runner.budget or needed, free_bytes())):
        advice = "use fewer points"
        if for_sensors > max(for_points, for_spectrum):
            advice = message("ask for fewer sensors" + ', or for `solver`="l2"' * demand.is_tuned)
        elif for_spectrum > for_points:
            advice = (
                either('give n_modes and method="randomized"', "give --modes and --method randomized")
                if is_exact
                else "ask for fewer modes"
            )
        need = f"{n_points:,} points x {n_times:,} snapshots need at least {in_words(needed)} of memory"
        bound = message("`memory` allows") if limit == runner.budget else "the system has"
        raise MemoryError(message("{}, but {} {}; raise that, or {}", need, bound, in_words(limit), advice))
    for_modes = min(guess, short) * n_points * matrix.dtype.itemsize
    if runner.home.is_host and not runner.fits(for_modes):
        check_disk(for_modes)
