"""Basis pursuit, its denoising form and LASSO, brought to the one form that `interior` solves."""

from __future__ import annotations

from ..backend import Array, backend_of, namespace, take, to_host
from ..linalg.basics import adjoint, cast, conj, is_complex, or_one, squared
from ..linalg.batched import factor_each
from ..linalg.masked import unique_columns
from ..linalg.rank import tolerance
from .interior import minimise
from .sparse import ScaledSystem, energy, in_chunks, matvec

MAX_ITERATIONS = 90
_DUST = 1e-8


def least_l1(
    system: ScaledSystem, readings: Array, seen: Array, penalty: Array, radius: Array, max_iterations: int
) -> tuple[Array, Array]:
    """(T, K) coefficients and (T,) convergence flags for some of the `system`'s snapshots.

    With a (T, 1) `penalty` they minimise |residual|^2 / 2 + penalty |a|_1. With a (T, 1) `radius` they have
    the least |a|_1 for which |residual| is within it, or else as small as it can be. One of the two is zero.
    """
    sensing, backend = system.sensing, backend_of(readings)
    xp = backend.xp
    if readings.shape[0] == 0:
        return backend.zeros((0, sensing.shape[1]), sensing.dtype), backend.zeros(0, "bool")

    def solve(readings: Array, seen: Array, penalty: Array, radius: Array) -> tuple[Array, ...]:
        # One SVD for each set of working sensors. Unlike a Gram matrix it tells their rank.
        patterns, which = _patterns(seen[:1, :] if system.complete else seen)
        left, values, right = factor_each("svd", patterns[:, :, None] * sensing, full_matrices=False)
        kept = values > tolerance() * values[:, :1]
        rank = max(1, int(xp.max(xp.count_nonzero(kept, axis=1))))
        kept = cast(kept[:, :rank], xp.float64)
        factors = left[..., :rank] * kept[:, None, :], values[:, :rank] * kept, right[:, :rank, :] * kept[..., None]

        def solve_part(which: Array, *batches: Array) -> tuple[Array, Array]:
            left, values, right = (take(factor, which) for factor in factors)
            return _solve_factored(left, values, right, max_iterations, *batches)

        which = xp.broadcast_to(which, readings.shape[:1])
        size = rank * max(sensing.shape) * (4 if is_complex(sensing) else 1)
        return in_chunks(solve_part, size, which, readings, penalty, radius)

    size = max(sensing.shape) if system.complete else sensing.shape[0] * sensing.shape[1]
    coefficients, converged = in_chunks(solve, size, readings, seen, penalty, radius)
    return _without_dust(coefficients, sensing, readings, seen), converged


def _without_dust(coefficients: Array, sensing: Array, readings: Array, seen: Array) -> Array:
    """An interior point only nears the zeros: clear what matters neither to |a|_1 nor to the residual."""
    xp, sizes = namespace(sensing), squared(coefficients)
    small = sizes < _DUST**2 * xp.max(sizes, axis=1, keepdims=True)
    idle = sizes * (seen @ squared(sensing)) <= _DUST**2 * energy(readings)
    return xp.where(small & idle, xp.zeros_like(coefficients), coefficients)


def _patterns(seen: Array) -> tuple[Array, Array]:
    """The distinct rows of `seen`, and which of them each row is."""
    masks, which = unique_columns(to_host(seen > 0).T)
    return backend_of(seen).asarray(masks, seen.dtype), backend_of(seen).asarray(which)


def _solve_factored(
    left: Array, values: Array, rows: Array, max_iterations: int, readings: Array, penalty: Array, radius: Array
) -> tuple[Array, Array]:
    """Solve for sensing matrices `left` x `values` x `rows`, in which directions beyond the rank are zero."""
    xp = namespace(rows)
    explained = matvec(adjoint(left), readings)
    # What no coefficients can explain uses up part of the radius.
    spare = xp.sqrt(xp.maximum(radius**2 - energy(readings - matvec(left, explained)), 0.0))
    inverse = xp.where(values > 0, 1 / or_one(values), 0.0)
    target = explained * inverse
    least_norm = matvec(adjoint(rows), target)
    pull = xp.max(xp.abs(matvec(adjoint(rows), explained * values)), axis=1, keepdims=True)
    nothing = (pull <= penalty) | (energy(explained) <= spare**2)
    determined = (xp.count_nonzero(values, axis=1, keepdims=True) == rows.shape[2]) & (penalty + spare == 0)
    direct, known = xp.where(nothing, xp.zeros_like(least_norm), least_norm), (nothing | determined)[:, 0]
    unknown = xp.nonzero(~known)[0]
    if unknown.shape[0] == 0:
        return direct, known
    unit = or_one(xp.sqrt(energy(target)))
    quadratic = xp.where(values > 0, penalty * inverse**2 / unit, 1.0)
    batches = rows, target / unit, quadratic, spare * inverse / unit
    found, converged = _minimise(max_iterations, *(take(batch, unknown) for batch in batches))
    return replaced(direct, ~known, found * take(unit, unknown)), replaced(known, ~known, converged)


def _minimise(max_iterations: int, rows: Array, target: Array, quadratic: Array, slack: Array) -> tuple[Array, Array]:
    """`minimise`, with complex numbers written as pairs of real ones."""
    xp = namespace(rows)
    if not is_complex(rows):
        found, converged = minimise(rows, target[..., None], quadratic[..., None], slack[..., None], 1, max_iterations)
        return found[:, 0, :], converged
    rows = xp.concat([conj(rows), 1j * conj(rows)], axis=1)
    rows = xp.concat([xp.real(rows), xp.imag(rows)], axis=2)
    pairs = [xp.real(target), xp.imag(target)], [quadratic, quadratic], [slack, slack]
    target, quadratic, slack = (xp.concat(pair, axis=1)[..., None] for pair in pairs)
    found, converged = minimise(rows, target, quadratic, slack, 2, max_iterations)
    found = cast(found, xp.complex128)
    return found[:, 0, :] + 1j * found[:, 1, :], converged


def replaced(batch: Array, where: Array, rows: Array) -> Array:
    """`batch` with `rows`, in order, at the snapshots flagged in `where`."""
    xp = namespace(batch)
    source = xp.maximum(xp.cumulative_sum(cast(where, xp.int64)) - 1, 0)
    return xp.where(where if batch.ndim == 1 else where[:, None], take(rows, source), batch)
