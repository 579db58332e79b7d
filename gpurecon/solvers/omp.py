"""Orthogonal matching pursuit."""

from __future__ import annotations

from ..backend import Array
from .sparse import in_chunks, inverse_norms, scaled
from .supports import pursue


def omp(sensing: Array, readings: Array, *, sparsity: int) -> Array:
    """(K, T) coefficients, at most `sparsity` nonzero, from the (P, K) `sensing` matrix and (P, T) `readings`.

    Each step adds the column at the smallest angle to the residual, then fits all chosen so far. A
    snapshot takes no more columns once it is explained.
    """
    system, steps = scaled(sensing, readings), min(sparsity, *sensing.shape)

    def solve(readings: Array, seen: Array) -> tuple[Array]:
        return (pursue(system.sensing, readings, seen, inverse_norms(system.sensing, seen), steps),)

    return system.unscale(*in_chunks(solve, steps * max(sensing.shape), system.readings, system.seen))
