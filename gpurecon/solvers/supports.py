"""Least squares on a different set of columns, its support, for each snapshot."""

from __future__ import annotations

from ..backend import Array, backend_of, namespace, take
from ..linalg.basics import adjoint, cast, conj, or_one, squared
from ..linalg.batched import solve_each
from ..linalg.rank import tolerance
from .sparse import energy, matvec

_RIDGE = 1e-12  # beside a unit diagonal: enough to make a singular Gram matrix solvable


def columns_at(sensing: Array, support: Array, seen: Array, scales: Array) -> Array:
    """(T, S, P): the columns in the (T, S) `support` at the sensors `seen`, times their (T, K) `scales`."""
    xp = namespace(sensing)
    columns = xp.reshape(take(sensing.mT, xp.reshape(support, (-1,))), (*support.shape, sensing.shape[0]))
    columns *= xp.take_along_axis(scales, support, axis=1)[:, :, None]
    columns *= seen[:, None, :]
    return columns


def rough_fit(columns: Array, readings: Array) -> Array:
    """(T, S): least-norm, least-squares coefficients of unit `columns`, exact enough to rank them."""
    backend = backend_of(columns)
    xp, (_, size, n_sensors) = backend.xp, columns.shape
    if size > n_sensors:
        gram = columns.mT @ conj(columns)
        gram += _RIDGE * size * backend.eye(n_sensors)
        return (conj(columns) @ solve_each(gram, readings[..., None]))[..., 0]
    gram = conj(columns) @ columns.mT
    # Copies of a column would share its coefficient and take several places; only the first stays.
    order = backend.arange(size)
    repeats = (squared(gram) > 1 - _RIDGE) & (order[:, None] < order[None, :])
    first = cast(~xp.any(repeats, axis=1), xp.float64)
    gram *= first[:, :, None]
    gram += _RIDGE * backend.eye(size)
    return solve_each(gram, (first * matvec(conj(columns), readings))[..., None])[..., 0]


def strongest(values: Array, count: int) -> Array:
    """(T, count): where each row of `values` is largest in size, largest first."""
    xp = namespace(values)
    return xp.argsort(-xp.abs(values), axis=1, stable=True)[:, :count]


def exact_fit(sensing: Array, support: Array, readings: Array, seen: Array, scales: Array) -> Array:
    """(T, K): least squares on the (T, S) `support`. Columns that add nothing get exactly zero."""
    backend = backend_of(sensing)
    allowed = backend.xp.any(support[:, :, None] == backend.arange(sensing.shape[1]), axis=1)
    return pursue(sensing, readings, seen, backend.xp.where(allowed, scales, 0.0), support.shape[1])


def pursue(sensing: Array, readings: Array, seen: Array, scales: Array, steps: int) -> Array:
    """(T, K): least squares on `steps` columns, each the best correlated with what the earlier ones left.

    Only columns with a nonzero scale are taken. The fit is a QR factorisation that grows by Gram-Schmidt,
    so the condition number is not squared.
    """
    backend = backend_of(sensing)
    xp, count = backend.xp, readings.shape[0]
    directions = backend.zeros((count, steps, sensing.shape[0]), sensing.dtype)
    triangle = backend.zeros((count, steps, steps), sensing.dtype)
    amounts = backend.zeros((count, steps, 1), sensing.dtype)
    support = backend.zeros((count, steps), "int64")
    residual, floor, conjugate = readings, tolerance() * xp.sqrt(energy(readings)), conj(sensing)
    for step in range(steps):
        scores = xp.abs(residual @ conjugate) * scales
        best = xp.argmax(scores, axis=1, keepdims=True)
        useful = cast(xp.take_along_axis(scores, best, axis=1) > floor, xp.float64)
        column = columns_at(sensing, best, seen * useful, scales)
        earlier = directions[:, :step, :]
        for _ in range(2 if step else 0):  # once leaves it far from orthogonal where columns are alike
            overlaps = conj(earlier @ adjoint(column))
            column -= overlaps.mT @ earlier
            triangle[:, :step, step] += overlaps[..., 0]
        length = or_one(xp.sqrt(energy(column[:, 0, :])))
        direction = column[:, 0, :] / length
        amount = xp.sum(conj(direction) * residual, axis=1, keepdims=True)
        residual = residual - amount * direction
        directions[:, step, :], amounts[:, step, :], support[:, step] = direction, amount, best[:, 0]
        triangle[:, step, step] = cast(length[:, 0], sensing.dtype)
    places = cast(support[:, :, None] == backend.arange(sensing.shape[1]), sensing.dtype)
    return (solve_each(triangle, amounts).mT @ places)[:, 0, :] * scales
