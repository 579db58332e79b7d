"""Basis pursuit, its denoising form and LASSO, brought to the one form that `interior` solves."""

from __future__ import annotations

from ..backend import Array, backend_of, namespace, take, to_host
from ..linalg.basics import adjoint, cast, conj, is_complex, or_one, squared
from ..linalg.batched import factor_each
from ..linalg.masked import unique_columns
from .interior import minimise
from .sparse import ROUNDING, Problem, energy, in_chunks, times

_DUST = 1e-8


def least_l1(problem: Problem, readings: Array, seen: Array, penalty: Array, radius: Array) -> tuple[Array, Array]:
    """(T, K) coefficients and (T,) convergence flags for some of the `problem`'s snapshots.

    With a (T, 1) `penalty` they minimise |residual|^2 / 2 + penalty |a|_1. With a (T, 1) `radius` they have
    the least |a|_1 for which |residual| is within it, or else as small as it can be. One of the two is zero.
    """
    design, backend = problem.design, backend_of(readings)
    xp = backend.xp
    if readings.shape[0] == 0:
        return backend.zeros((0, design.shape[1]), design.dtype), backend.zeros(0, "bool")

    def solve(readings: Array, seen: Array, penalty: Array, radius: Array) -> tuple[Array, ...]:
        # One SVD for each set of working sensors. Unlike a Gram matrix it tells their rank.
        patterns, which = _patterns(seen[:1, :] if problem.complete else seen)
        left, values, right = factor_each("svd", patterns[:, :, None] * design, full_matrices=False)
        kept = values > ROUNDING * values[:, :1]
        rank = max(1, int(xp.max(xp.count_nonzero(kept, axis=1))))
        kept = cast(kept[:, :rank], xp.float64)
        factors = left[..., :rank] * kept[:, None, :], values[:, :rank] * kept, right[:, :rank, :] * kept[..., None]

        def solve_part(which: Array, *batches: Array) -> tuple[Array, Array]:
            left, values, right = (take(factor, which) for factor in factors)
            return _solve_factored(left, values, right, *batches)

        which = xp.broadcast_to(which, readings.shape[:1])
        size = rank * max(design.shape) * (4 if is_complex(design) else 1)
        return in_chunks(solve_part, size, which, readings, penalty, radius)

    size = max(design.shape) if problem.complete else design.shape[0] * design.shape[1]
    coefficients, converged = in_chunks(solve, size, readings, seen, penalty, radius)
    return _without_dust(coefficients, design, readings, seen), converged


def _without_dust(coefficients: Array, design: Array, readings: Array, seen: Array) -> Array:
    """An interior point only nears the zeros: clear what matters neither to |a|_1 nor to the residual."""
    xp, sizes = namespace(design), squared(coefficients)
    small = sizes < _DUST**2 * xp.max(sizes, axis=1, keepdims=True)
    idle = sizes * (seen @ squared(design)) <= _DUST**2 * energy(readings)
    return xp.where(small & idle, xp.zeros_like(coefficients), coefficients)


def _patterns(seen: Array) -> tuple[Array, Array]:
    """The distinct rows of `seen`, and which of them each row is."""
    masks, which = unique_columns(to_host(seen > 0).T)
    return backend_of(seen).asarray(masks, seen.dtype), backend_of(seen).asarray(which)


def _solve_factored(
    left: Array, values: Array, rows: Array, readings: Array, penalty: Array, radius: Array
) -> tuple[Array, Array]:
    """Solve for designs `left` x `values` x `rows`, in which directions beyond the rank are zero."""
    xp = namespace(rows)
    explained = times(adjoint(left), readings)
    # What no coefficients can explain uses up part of the radius.
    spare = xp.sqrt(xp.maximum(radius**2 - energy(readings - times(left, explained)), 0.0))
    inverse = xp.where(values > 0, 1 / or_one(values), 0.0)
    target = explained * inverse
    least_norm = times(adjoint(rows), target)
    pull = xp.max(xp.abs(times(adjoint(rows), explained * values)), axis=1, keepdims=True)
    nothing = (pull <= penalty) | (energy(explained) <= spare**2)
    determined = (xp.count_nonzero(values, axis=1, keepdims=True) == rows.shape[2]) & (penalty + spare == 0)
    direct, known = xp.where(nothing, xp.zeros_like(least_norm), least_norm), (nothing | determined)[:, 0]
    unknown = xp.nonzero(~known)[0]
    if unknown.shape[0] == 0:
        return direct, known
    unit = or_one(xp.sqrt(energy(target)))
    softness = xp.where(values > 0, penalty * inverse**2 / unit, 1.0)
    batches = rows, target / unit, softness, spare * inverse / unit
    found, converged = _minimise(*(take(batch, unknown) for batch in batches))
    return replaced(direct, ~known, found * take(unit, unknown)), replaced(known, ~known, converged)


def _minimise(rows: Array, target: Array, softness: Array, slack: Array) -> tuple[Array, Array]:
    """`minimise`, with complex numbers written as pairs of real ones."""
    xp = namespace(rows)
    if not is_complex(rows):
        found, converged = minimise(rows, target[..., None], softness[..., None], slack[..., None], 1)
        return found[:, 0, :], converged
    rows = xp.concat([conj(rows), 1j * conj(rows)], axis=1)
    rows = xp.concat([xp.real(rows), xp.imag(rows)], axis=2)
    pairs = [xp.real(target), xp.imag(target)], [softness, softness], [slack, slack]
    target, softness, slack = (xp.concat(pair, axis=1)[..., None] for pair in pairs)
    found, converged = minimise(rows, target, softness, slack, 2)
    found = cast(found, xp.complex128)
    return found[:, 0, :] + 1j * found[:, 1, :], converged


def replaced(batch: Array, where: Array, rows: Array) -> Array:
    """`batch` with `rows`, in order, at the snapshots flagged in `where`."""
    xp = namespace(batch)
    source = xp.maximum(xp.cumulative_sum(cast(where, xp.int64)) - 1, 0)
    return xp.where(where if batch.ndim == 1 else where[:, None], take(rows, source), batch)
