"""Compressive sampling matching pursuit."""

from __future__ import annotations

from typing import NamedTuple

from ..backend import Array, backend_of, namespace
from ..linalg.basics import conj
from .sparse import energy, in_chunks, inverse_norms, iterate, matvec, scaled, warn_unless
from .supports import columns_at, exact_fit, rough_fit, strongest

_ITERATIONS_A_ROUND = 3
_PATIENCE = 3  # the residual need not fall in every iteration
_GAIN = 1e-6
_EXPLAINED = 1e-20


class _Search(NamedTuple):
    readings: Array  # (T, P)
    seen: Array  # (T, P)
    scales: Array  # (T, K)
    support: Array  # (T, S)
    residual: Array  # (T, P)
    best_support: Array  # (T, S)
    best_misfit: Array  # (T, 1)
    patience: Array  # (T, 1), iterations left in which to beat the best


def cosamp(sensing: Array, readings: Array, *, sparsity: int, max_rounds: int = 100) -> Array:
    """(K, T) coefficients, at most `sparsity` nonzero, from the (P, K) `sensing` matrix and (P, T) `readings`.

    Each iteration joins to the support the 2 x `sparsity` columns at the smallest angles to the residual
    (fewer where sensors are scarce), fits them, keeps those that contribute most and fits again. On
    readings that are not exactly sparse the supports may cycle, so the result is the best one met once
    the residual has stopped falling.
    """
    system, backend = scaled(sensing, readings), backend_of(sensing)
    size = min(sparsity, *sensing.shape)

    def advance(search: _Search) -> tuple[_Search, Array]:
        for _ in range(_ITERATIONS_A_ROUND):
            search = _improve(system.sensing, search)
        return search, search.patience[:, 0] <= 0

    def solve(readings: Array, seen: Array) -> tuple[Array, Array]:
        scales, count = inverse_norms(system.sensing, seen), readings.shape[0]
        support = strongest((readings @ conj(system.sensing)) * scales, size)
        residual = _residual(system.sensing, support, readings, seen, scales)
        patience = _PATIENCE * backend.ones((count, 1), "int64")
        search = _Search(readings, seen, scales, support, residual, support, energy(residual), patience)
        support, converged = iterate(advance, search, max_rounds, lambda search: (search.best_support,))
        return exact_fit(system.sensing, support, readings, seen, scales), converged

    coefficients, converged = in_chunks(solve, 3 * size * max(sensing.shape), system.readings, system.seen)
    warn_unless(converged, "cosamp")
    return system.unscale(coefficients)


def _residual(sensing: Array, support: Array, readings: Array, seen: Array, scales: Array) -> Array:
    columns = columns_at(sensing, support, seen, scales)
    return readings - matvec(columns.mT, rough_fit(columns, readings))


def _improve(sensing: Array, search: _Search) -> _Search:
    readings, seen, scales, support, residual, best_support, best_misfit, patience = search
    xp, size = namespace(sensing), support.shape[1]
    # A fit of nearly as many columns as readings is mostly noise, and would rank them at random.
    extra = min(2 * size, max(1, (sensing.shape[0] - size) // 2))
    joined = xp.concat([support, strongest((residual @ conj(sensing)) * scales, extra)], axis=1)
    fit = rough_fit(columns_at(sensing, joined, seen, scales), readings)
    support = xp.take_along_axis(joined, strongest(fit, size), axis=1)
    residual = _residual(sensing, support, readings, seen, scales)
    misfit = energy(residual)
    better = (misfit < (1 - _GAIN) * best_misfit) & (patience > 0)
    best_support = xp.where(better, support, best_support)
    best_misfit = xp.where(better, misfit, best_misfit)
    patience = xp.where(better, _PATIENCE, patience - 1)
    patience = xp.where(best_misfit <= _EXPLAINED * energy(readings), 0, patience)
    return _Search(readings, seen, scales, support, residual, best_support, best_misfit, patience)
