"""Orthogonal matching pursuit."""

from __future__ import annotations

from ..backend import Array
from .sparse import in_chunks, inverse_norms, scaled
from .supports import pursue


def omp(design: Array, readings: Array, *, sparsity: int) -> Array:
    """(K, T) coefficients, at most `sparsity` nonzero, from the (P, K) `design` and (P, T) `readings`.

    Each step adds the column at the smallest angle to the residual, then fits all chosen so far. A
    snapshot takes no more columns once it is explained.
    """
    problem, steps = scaled(design, readings), min(sparsity, *design.shape)

    def solve(readings: Array, seen: Array) -> tuple[Array]:
        return (pursue(problem.design, readings, seen, inverse_norms(problem.design, seen), steps),)

    return problem.unscale(*in_chunks(solve, steps * max(design.shape), problem.readings, problem.seen))
