"""Refusing a job that cannot fit, before any of its work."""

from __future__ import annotations

from ..backend import Matrix, Runner, check_disk, free_bytes, in_words
from ..bases.pod import is_randomized
from ..linalg.decompose import subspace_size
from .settings import Settings

# Means, weights, masks and a placer's scores stay in memory for every point.
_VALUES_PER_POINT = 10
# An eigenproblem or a QR factorisation holds its matrix this many times.
_COPIES = 4


def check_fits(matrix: Matrix, runner: Runner, settings: Settings, guess: int) -> None:
    """`guess` is about how many modes will be wanted."""
    n_points, n_times = matrix.shape
    short, wide_bytes = min(matrix.shape), 16 if matrix.dtype.kind == "c" else 8
    is_exact = not is_randomized(settings.method, matrix.shape, guess)
    for_points = n_points * _VALUES_PER_POINT * matrix.dtype.itemsize
    for_spectrum = _COPIES * wide_bytes * (short**2 if is_exact else n_times * min(short, subspace_size(guess)))
    for_sensors = _COPIES * wide_bytes * (settings.n_sensors or 0) * min(settings.n_sensors or 0, n_points)
    needed = for_points + for_spectrum + for_sensors
    if not runner.fits(needed) and needed > (limit := min(runner.budget or needed, free_bytes())):
        advice = "use fewer points"
        if for_sensors > max(for_points, for_spectrum):
            advice = "ask for fewer sensors"
        elif for_spectrum > for_points:
            advice = 'give n_modes and method="randomized"' if is_exact else "ask for fewer modes"
        raise MemoryError(
            f"{n_points:,} points x {n_times:,} snapshots need at least {in_words(needed)} of memory, but "
            f"{'memory allows' if limit == runner.budget else 'the system has'} {in_words(limit)}; "
            f"raise that, or {advice}"
        )
    for_modes = min(guess, short) * n_points * matrix.dtype.itemsize
    if runner.home.is_host and not runner.fits(for_modes):
        check_disk(for_modes)
