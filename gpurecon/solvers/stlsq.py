"""Sequentially thresholded least squares."""

from __future__ import annotations

from ..backend import Array, backend_of
from .sparse import in_chunks, inverse_norms, scaled
from .supports import columns_at, exact_fit, rough_fit, strongest

_KEPT = 0.8  # one cut to the final size would trust the first fit, which is poor with few sensors


def stlsq(sensing: Array, readings: Array, *, sparsity: int) -> Array:
    """(K, T) coefficients, at most `sparsity` nonzero, from the (P, K) `sensing` matrix and (P, T) `readings`.

    Fit all columns, drop the fifth that contribute least (coefficient times norm), and fit again, until
    `sparsity` are left. The threshold thus follows from `sparsity`, and the number of rounds is fixed.
    """
    system, backend = scaled(sensing, readings), backend_of(sensing)
    xp, (n_sensors, n_modes), final = backend.xp, sensing.shape, min(sparsity, *sensing.shape)

    def solve(readings: Array, seen: Array) -> tuple[Array]:
        scales = inverse_norms(system.sensing, seen)
        support = xp.broadcast_to(backend.arange(n_modes), scales.shape)
        while (size := support.shape[1]) > final:
            fit = rough_fit(columns_at(system.sensing, support, seen, scales), readings)
            support = xp.take_along_axis(support, strongest(fit, max(final, int(_KEPT * size))), axis=1)
        return (exact_fit(system.sensing, support, readings, seen, scales),)

    return system.unscale(*in_chunks(solve, n_sensors * n_modes, system.readings, system.seen))
