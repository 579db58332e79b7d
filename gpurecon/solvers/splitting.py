"""Douglas-Rachford splitting (ADMM) for LASSO, with one factorisation for all snapshots."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from ..backend import Array, backend_of, namespace, take
from ..linalg.basics import adjoint, cast, conj, is_complex, or_one
from ..linalg.batched import solve_each
from .sparse import ScaledSystem, energy, in_chunks, inner, inverse_norms, iterate, matvec

_ITERATIONS = (22, 10, 16, 24, 32, 48, 64)  # in each round, between looks at the duality gap
_SINGLE_PRECISION_ROUNDS = 3  # their rounding is below their error; the gap is always taken in double
_GAP = 1e-4  # of the objective; it bounds the objective's error, which is nearer its square
_RELAXATION = 0.84


class _Iterate(NamedTuple):
    point: Array  # (T, K): coefficients + subgradient / rho, for unit columns
    coefficients: Array  # (T, K)
    readings: Array  # (T, P)
    seen: Array  # (T, P)
    penalty: Array  # (T, 1)


def split(system: ScaledSystem, penalty: Array, max_rounds: int) -> tuple[Array, ...]:
    """(T, K) minimisers of |residual|^2 / 2 + `penalty` |a|_1, and (T,) flags for a closed duality gap."""
    backend, (n_sensors, n_modes) = backend_of(penalty), system.sensing.shape
    scales = inverse_norms(system.sensing, backend.ones((1, n_sensors)))
    most_down = 0 if system.complete else n_sensors - int(backend.xp.min(backend.xp.sum(system.seen, axis=1)))

    def solve(readings: Array, seen: Array, penalty: Array) -> tuple[Array, ...]:
        zeros = backend.zeros((readings.shape[0], n_modes), readings.dtype)
        rounds, start = _Rounds(system.sensing, scales, most_down), _Iterate(zeros, zeros, readings, seen, penalty)
        return iterate(rounds.advance, start, max_rounds, lambda state: (state.coefficients,))

    size = max(n_sensors, n_modes, most_down * max(n_modes, most_down) // 4)
    return in_chunks(solve, size, system.readings, system.seen, penalty)


class _Rounds:
    """The iteration on unit columns B. ADMM's rho follows how full the solutions are."""

    def __init__(self, sensing: Array, scales: Array, most_down: int) -> None:
        self.sensing, self.scales, self.most_down, self.count = sensing, scales, most_down, 0
        self.columns = columns = sensing * scales
        self.wide = columns.shape[1] > 2 * columns.shape[0]
        self.gram = columns @ adjoint(columns) if self.wide else adjoint(columns) @ columns
        self._set_rho(1.0)

    def _set_rho(self, rho: float) -> None:
        backend = backend_of(self.gram)
        inverse = backend.xp.linalg.inv(self.gram + rho * backend.eye(self.gram.shape[0]))
        ridge = adjoint(self.columns) @ inverse if self.wide else inverse @ adjoint(self.columns)
        self.rho, self.inverse, self.ridge = rho, inverse, ridge.mT

    def _adapted(self, state: _Iterate) -> Array:
        """The point, once rho is near the least eigenvalue to expect of a support's Gram matrix."""
        xp, before = namespace(state.point), self.rho
        fullness = int(xp.count_nonzero(state.coefficients)) / state.point.shape[0] / min(self.columns.shape)
        rho = max(1.4 * (1 - min(fullness, 1.0)) ** 2, 0.06)
        if 0.6 < rho / before < 1.6:
            return state.point
        self._set_rho(rho)
        shrunk = state.coefficients / or_one(self.scales)
        return shrunk + (state.point - shrunk) * (before / rho)

    def _reflection(self, state: _Iterate, dtype: Any) -> Callable[[Array], Array]:
        """Takes rows w to the relaxation times 2 x - w, where x minimises |y - B x|^2 + rho |x - w|^2."""
        backend = backend_of(self.gram)
        ridge = cast(self.ridge, dtype) * (2 * _RELAXATION)
        offset = cast(state.readings, dtype) @ ridge
        if self.wide:
            matrix = cast(self.columns.mT, dtype)
        else:
            matrix = cast(self.inverse.mT, dtype) * (2 * _RELAXATION * self.rho)
            matrix -= _RELAXATION * backend.eye(matrix.shape[0], dtype)
        if self.most_down:
            # A sensor that is down is given the reading that x predicts for it, so that it exerts no pull.
            down = backend.xp.argsort(state.seen, axis=1)[:, : self.most_down]
            unused = cast(backend.xp.take_along_axis(state.seen, down, axis=1), dtype)[..., None]
            rows, effects = (
                backend.xp.reshape(take(source, backend.xp.reshape(down, (-1,))), (*down.shape, -1)) * (1 - unused)
                for source in (cast(self.columns, dtype), cast(self.ridge, dtype))
            )
            predict = solve_each(backend.eye(self.most_down, dtype) - rows @ effects.mT, rows)

        def reflect(points: Array) -> Array:
            result = _RELAXATION * points - (points @ matrix) @ ridge if self.wide else points @ matrix
            result += offset
            if self.most_down:
                result += matvec(effects.mT, matvec(predict, result + _RELAXATION * points))
            return result

        return reflect

    def advance(self, state: _Iterate) -> tuple[_Iterate, Array]:
        xp, double = namespace(self.gram), self.columns.dtype
        point = self._adapted(state) if self.count else state.point
        single = self.count < _SINGLE_PRECISION_ROUNDS
        real = xp.float32 if single else xp.float64
        dtype = (xp.complex64 if single else double) if is_complex(self.columns) else real
        radii = cast(state.penalty / self.rho, real) * cast(self.scales, real)
        point, project, reflect = xp.astype(point, dtype), _projection(radii, point), self._reflection(state, dtype)
        for _ in range(_ITERATIONS[min(self.count, len(_ITERATIONS) - 1)]):
            mirrored = project(point)
            mirrored *= -2
            mirrored += point
            point *= 1 - _RELAXATION
            point += reflect(mirrored)
        self.count += 1
        state = state._replace(point=point, coefficients=(point - project(point)) * self.scales)
        return state, _gap_is_closed(self.sensing, state)


def _gap_is_closed(sensing: Array, state: _Iterate) -> Array:
    xp, penalty = namespace(sensing), state.penalty
    excess = state.coefficients @ sensing.mT
    excess -= state.readings
    excess *= state.seen
    misfit = energy(excess)
    objective = misfit / 2 + penalty * xp.sum(xp.abs(state.coefficients), axis=1, keepdims=True)
    # The residual, shrunk until no column's correlation exceeds the penalty, gives a lower bound.
    pull = xp.max(xp.abs(excess @ conj(sensing)), axis=1, keepdims=True)
    shrink = penalty / or_one(xp.maximum(pull, penalty))
    bound = -shrink * inner(excess, state.readings) - shrink**2 * misfit / 2
    return (objective - bound <= _GAP * objective)[:, 0]


def _projection(radii: Array, like: Array) -> Callable[[Array], Array]:
    """Moves each entry to the nearest within its radius of zero."""
    xp = namespace(radii)
    if is_complex(like):
        floor = or_one(radii)
        return lambda points: points * (radii / xp.maximum(xp.abs(points), floor))
    lowest = -radii
    return lambda points: xp.minimum(xp.maximum(points, lowest), radii)
