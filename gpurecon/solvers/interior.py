"""A primal-dual interior-point method for a batch of real l1 problems.

With orthonormal rows V, each snapshot solves

    least  sum_k |a_k| + z' diag(quadratic) z / 2
    with   V a + quadratic z + slack u = target,   |u| <= 1,

where a_k is one number, or the two parts of a complex one, and z is the equation's multiplier. Its 10 to
30 iterations hardly depend on the condition number, unlike those of a first-order method.
"""

from __future__ import annotations

from typing import NamedTuple

from ..backend import Array, backend_of, namespace
from ..linalg.batched import solve_each
from .cones import dot, head, inverse_reach, join, scaling, tail
from .sparse import iterate

_AIM = 1e-10  # for the duality gap and the equation's error, both relative
_ENOUGH = 1e-6  # where rounding stops the method short of that
_PATIENCE = 4
_RIDGE = 1e-15


class _Point(NamedTuple):
    rows: Array  # (T, R, D x K)
    target: Array  # (T, R, 1), as are the next three
    quadratic: Array
    slack: Array
    multiplier: Array
    primal: Array  # (T, 1 + D, K): a bound on |a_k|, and a_k
    dual: Array  # (T, 1 + D, K): 1, and -V'z
    ball_primal: Array  # (T, 1 + R, 1): 1, and u
    ball_dual: Array  # (T, 1 + R, 1): a bound on its tail, and -slack z
    best: Array  # (T, D, K)
    best_error: Array  # (T, 1, 1)
    patience: Array  # (T, 1, 1)


def minimise(
    rows: Array, target: Array, quadratic: Array, slack: Array, parts: int, max_iterations: int
) -> tuple[Array, Array]:
    """The (T, `parts`, K) solutions and their (T,) convergence flags.

    `rows` is (T, R, `parts` x K); the others are (T, R, 1), and `target` has norm 1. A row of zeros needs
    a positive quadratic.
    """
    backend = backend_of(rows)
    xp, count, has_ball = backend.xp, rows.shape[0], bool(backend.xp.any(slack > 0))
    # The least-norm solution with z = 0 is feasible on both sides, and these bounds make it nearly central.
    start = xp.reshape(target.mT @ rows, (count, parts, -1))
    sizes = xp.sqrt(dot(start, start))
    level, zeros = xp.max(sizes, axis=2, keepdims=True), xp.zeros_like(target)
    one = xp.ones_like(level)
    cones = join(sizes + level, start), join(xp.ones_like(sizes), xp.zeros_like(start))
    ball = join(one, zeros), join(level, zeros)
    point = _Point(rows, target, quadratic, slack, zeros, *cones, *ball, start, xp.inf * one, _PATIENCE * one)
    between_reads = 1 if backend.is_host else 3

    def advance(point: _Point) -> tuple[_Point, Array]:
        for _ in range(between_reads):
            point = _judge(_step(point, has_ball), has_ball)
        return point, point.patience[:, 0, 0] <= 0

    rounds = max_iterations // between_reads
    found, error, _ = iterate(advance, point, rounds, lambda point: (point.best, point.best_error))
    return found, error[:, 0, 0] <= _ENOUGH


def _total(values: Array) -> Array:
    return namespace(values).sum(values, axis=(1, 2), keepdims=True)


def _measure(rows: Array, coefficients: Array) -> Array:
    return rows @ namespace(rows).reshape(coefficients, (rows.shape[0], -1, 1))


def _shortfall(point: _Point) -> Array:
    reached = _measure(point.rows, tail(point.primal)) + point.slack * tail(point.ball_primal)
    return point.target - reached - point.quadratic * point.multiplier


def _gap(primals: list[Array], duals: list[Array]) -> Array:
    return sum(_total(primal * dual) for primal, dual in zip(primals, duals, strict=True))


def _sides(point: _Point, has_ball: bool) -> tuple[list[Array], list[Array]]:
    return [point.primal, point.ball_primal][: 1 + has_ball], [point.dual, point.ball_dual][: 1 + has_ball]


def _judge(point: _Point, has_ball: bool) -> _Point:
    """Keep the best coefficients so far, and run out of patience at the aim or where rounding takes over."""
    xp, shortfall = namespace(point.rows), _shortfall(point)
    objective = _total(head(point.primal)) + _total(point.quadratic * point.multiplier**2) / 2
    gap = xp.abs(_gap(*_sides(point, has_ball))) / objective
    error = xp.maximum(gap, xp.sqrt(_total(shortfall**2)))
    better = (error < point.best_error) & (point.patience > 0)
    best_error = xp.where(better, error, point.best_error)
    progress = (error < point.best_error / 2) | (best_error > _ENOUGH)
    patience = xp.where(progress & (point.patience > 0), float(_PATIENCE), point.patience - 1)
    # In the readings the shortfall is up to the condition number larger, so it is projected away.
    feasible = tail(point.primal) + xp.reshape(shortfall.mT @ point.rows, point.best.shape)
    return point._replace(
        best=xp.where(better, feasible, point.best),
        best_error=best_error,
        patience=xp.where((best_error <= _AIM) | (gap < 1e-4 * _AIM), 0.0, patience),
    )


def _normal_matrix(rows: Array, factor: Array, axis: Array) -> Array:
    """V H V', where H = factor^2 (I + 2 axis axis') in each cone is the tail block of W^2."""
    xp = namespace(rows)
    count, parts, n_modes = axis.shape
    if parts == 1:
        weighted = rows * (factor * xp.sqrt(1 + 2 * axis**2))
    else:
        split = xp.reshape(rows, (count, -1, parts, n_modes))
        along = xp.sum(split * axis[:, None, ...], axis=2, keepdims=True)
        root = 2 * axis / (1 + xp.sqrt(1 + 2 * dot(axis, axis)))  # sqrt(I + 2 x x') = I + root x'
        weighted = xp.reshape((split + along * root[:, None, ...]) * factor[:, None, ...], rows.shape)
    return weighted @ weighted.mT


def _step(point: _Point, has_ball: bool) -> _Point:
    """One predictor-corrector iteration."""
    backend, rows, slack = backend_of(point.rows), point.rows, point.slack
    xp, shortfall = backend.xp, _shortfall(point)
    primals, duals = _sides(point, has_ball)
    scalings = [scaling(primal, dual) for primal, dual in zip(primals, duals, strict=True)]
    normal, diagonal = _normal_matrix(rows, scalings[0].factor, tail(scalings[0].axis)), point.quadratic
    if has_ball:
        # The ball's primal head is fixed, so its dual head is eliminated: a Schur complement of W^2.
        factor, axis, _ = scalings[1]
        corner = 2 * head(axis) ** 2 - 1
        coupling = 2 * head(axis) * tail(axis) / corner
        leaning = factor * slack * tail(axis)
        normal -= (2 * leaning / corner) * leaning.mT
        diagonal = diagonal + (factor * slack) ** 2
    diagonal = diagonal + _RIDGE * (xp.abs(xp.linalg.diagonal(normal))[..., None] + diagonal)
    normal += diagonal * backend.eye(rows.shape[1])

    def newton(aims: list[Array]) -> tuple[Array, list[Array], list[Array], Array]:
        """The steps that meet the equation with primal step + W^2 dual step = aim, and how far they may go."""
        right = shortfall - _measure(rows, tail(aims[0]))
        if has_ball:
            right = right - slack * (tail(aims[1]) - coupling * head(aims[1]))
        change = solve_each(normal, right)
        tails = -xp.reshape(change.mT @ rows, point.best.shape)
        dual_steps = [join(xp.zeros_like(head(tails)), tails)]
        if has_ball:
            heads = head(aims[1]) / (factor**2 * corner) + dot(coupling, slack * change)
            dual_steps.append(join(heads, -slack * change))
        primal_steps = [aim - w.twice(step) for aim, w, step in zip(aims, scalings, dual_steps, strict=True)]
        if has_ball:
            primal_steps[1][:, 0, :] = 0.0
        limits = [inverse_reach(*pair) for pair in zip(primals + duals, primal_steps + dual_steps, strict=True)]
        return change, primal_steps, dual_steps, 0.99 / xp.maximum(xp.max(xp.stack(limits), axis=0), 0.99)

    _, primal_steps, dual_steps, length = newton([-primal for primal in primals])
    centre = (1 - length) ** 2 * _gap(primals, duals) / (point.primal.shape[2] + has_ball)
    predicted = zip(primals, scalings, primal_steps, dual_steps, strict=True)
    aims = [w.correction(primal_step, dual_step, centre) - primal for primal, w, primal_step, dual_step in predicted]
    change, primal_steps, dual_steps, length = newton(aims)
    length = xp.where(point.patience > 0, length, 0.0)
    if has_ball:
        point = point._replace(
            ball_primal=point.ball_primal + length * primal_steps[1],
            ball_dual=point.ball_dual + length * dual_steps[1],
        )
    return point._replace(
        multiplier=point.multiplier + length * change,
        primal=point.primal + length * primal_steps[0],
        dual=point.dual + length * dual_steps[0],
    )
