"""Sequentially thresholded least squares."""

from __future__ import annotations

from ..backend import Array, backend_of
from .sparse import in_chunks, inverse_norms, scaled
from .supports import columns_at, exact_fit, rough_fit, strongest

_KEPT = 0.8  # one cut to the final size would trust the first fit, which is poor with few sensors


def stlsq(design: Array, readings: Array, *, sparsity: int) -> Array:
    """(K, T) coefficients, at most `sparsity` nonzero, from the (P, K) `design` and (P, T) `readings`.

    Fit all columns, drop the fifth that contribute least (coefficient times norm), and fit again, until
    `sparsity` are left. The threshold thus follows from `sparsity`, and the number of rounds is fixed.
    """
    problem, backend = scaled(design, readings), backend_of(design)
    xp, (n_sensors, n_modes), final = backend.xp, design.shape, min(sparsity, *design.shape)

    def solve(readings: Array, seen: Array) -> tuple[Array]:
        scales = inverse_norms(problem.design, seen)
        support = xp.broadcast_to(backend.arange(n_modes), scales.shape)
        while (size := support.shape[1]) > final:
            fit = rough_fit(columns_at(problem.design, support, seen, scales), readings)
            support = xp.take_along_axis(support, strongest(fit, max(final, int(_KEPT * size))), axis=1)
        return (exact_fit(problem.design, support, readings, seen, scales),)

    return problem.unscale(*in_chunks(solve, n_sensors * n_modes, problem.readings, problem.seen))
