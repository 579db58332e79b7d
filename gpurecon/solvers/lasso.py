"""LASSO: least squares with an l1 penalty."""

from __future__ import annotations

from ..backend import Array, backend_of, take
from ..linalg.basics import conj
from .least_l1 import MAX_ITERATIONS, least_l1, replaced
from .sparse import scaled, warn_unless
from .splitting import split

DEFAULT_SHARE = 1e-3
"""The default alpha, as a share of the least one that makes all of a snapshot's coefficients zero."""


def lasso(
    sensing: Array,
    readings: Array,
    *,
    alpha: float | None = None,
    max_rounds: int = 20,
    max_iterations: int = MAX_ITERATIONS,
) -> Array:
    """(K, T) coefficients a that minimise |y - `sensing` matrix a|^2 / (2 n) + `alpha` |a|_1 for each snapshot y.

    `sensing` matrix is (P, K), `readings` (P, T), and n counts the snapshot's readings. By default each snapshot
    takes a thousandth of the alpha that would make all its coefficients zero. With `alpha` 0 the result is
    the limit of small ones: the least-squares solution of least l1 norm.

    Douglas-Rachford splitting, at one matrix product an iteration, settles most snapshots in `max_rounds`. The
    interior-point method takes those whose duality gap it leaves open, for up to `max_iterations`.
    """
    system, backend = scaled(sensing, readings), backend_of(sensing)
    xp = backend.xp
    if alpha is None:
        penalty = DEFAULT_SHARE * xp.max(xp.abs(system.readings @ conj(system.sensing)), axis=1, keepdims=True)
    else:
        counts = xp.sum(system.seen, axis=1, keepdims=True)
        # With no entry above 1, a scaled alpha of 2 surely makes every coefficient zero.
        share = xp.minimum(system.reading_unit, float(alpha) / float(system.sensing_unit) / 2) / system.reading_unit
        penalty = 2 * share * counts
    if alpha == 0 or not max_rounds:
        coefficients = backend.zeros((readings.shape[1], sensing.shape[1]), sensing.dtype)
        converged = backend.zeros(readings.shape[1], "bool")
    else:
        coefficients, converged = split(system, penalty, max_rounds)
    unsettled = xp.nonzero(~converged)[0]
    if unsettled.shape[0]:
        readings, seen, penalty = (take(batch, unsettled) for batch in (system.readings, system.seen, penalty))
        found, closed = least_l1(system, readings, seen, penalty, xp.zeros_like(penalty), max_iterations)
        coefficients, converged = replaced(coefficients, ~converged, found), replaced(converged, ~converged, closed)
    warn_unless(converged, "lasso")
    return system.unscale(coefficients)
