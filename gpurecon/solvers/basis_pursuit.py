"""Basis pursuit, exact or denoising."""

from __future__ import annotations

from ..backend import Array, namespace
from ..linalg.basics import or_one
from .least_l1 import MAX_ITERATIONS, least_l1
from .sparse import scaled, warn_unless

_MOST_EXACT = 1e-6  # a sensor without noise counts as having this share of the largest


def basis_pursuit(
    sensing: Array, readings: Array, *, noise: Array | None = None, max_iterations: int = MAX_ITERATIONS
) -> Array:
    """The (K, T) coefficients of least l1 norm that explain the (P, T) `readings` by the (P, K) `sensing` matrix.

    With `noise`, the (P,) standard errors, the squares of residual / noise may add up to the snapshot's
    number of readings, which is their expected sum. Without it the residual is zero. Where the residual
    cannot be that small, the result has the least l1 norm among the least-squares solutions.
    """
    xp, level = namespace(sensing), 0.0
    if noise is not None:
        level = xp.max(noise)
        weights = 1 / xp.maximum(noise / or_one(level), _MOST_EXACT)[:, None]
        sensing, readings = sensing * weights, readings * weights
    system = scaled(sensing, readings)
    counts = xp.sum(system.seen, axis=1, keepdims=True)
    # No scaled reading exceeds 1, so a larger level allows nothing more.
    radius = xp.sqrt(counts) * (xp.minimum(system.reading_unit, level) / system.reading_unit)
    coefficients, converged = least_l1(
        system, system.readings, system.seen, xp.zeros_like(radius), radius, max_iterations
    )
    warn_unless(converged, "basis_pursuit")
    return system.unscale(coefficients)
