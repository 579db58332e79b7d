"""What the sparse solvers share: scaling, sensors that are down, chunks and iteration.

Inside these solvers a snapshot is a row, so that every batch has time as its first axis.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from ..backend import Array, backend_of, namespace, take
from ..linalg.basics import cast, or_one, real, squared
from ..linalg.rank import tolerance

State = TypeVar("State", bound=tuple[Any, ...])


@dataclass(frozen=True)
class ScaledSystem:
    """A sensing matrix and its readings, scaled so that the largest entry of the one and of each snapshot is 1."""

    sensing: Array  # (P, K)
    readings: Array  # (T, P), zero where a sensor was down
    seen: Array  # (T, P), 1.0 where it was not
    complete: bool  # whether no sensor was ever down
    sensing_unit: Array  # ()
    reading_unit: Array  # (T, 1)

    def unscale(self, coefficients: Array) -> Array:
        """The (T, K) `coefficients` as a (K, T) array in the caller's units."""
        return (coefficients * (self.reading_unit / self.sensing_unit)).mT


def scaled(sensing: Array, readings: Array) -> ScaledSystem:
    """The problem of the (P, K) `sensing` matrix and the (P, T) `readings`, in which NaN is a sensor that is down."""
    xp = namespace(sensing)
    sensing, readings = _transposed(sensing).mT, _transposed(readings)
    down = xp.isnan(readings)
    complete = not xp.any(down)
    if not complete:
        readings = xp.where(down, xp.zeros_like(readings), readings)
    sensing_unit = or_one(xp.max(xp.abs(sensing)))
    reading_unit = or_one(xp.max(xp.abs(readings), axis=1, keepdims=True))
    seen = cast(~down, xp.float64)
    return ScaledSystem(sensing / sensing_unit, readings / reading_unit, seen, complete, sensing_unit, reading_unit)


def _transposed(matrix: Array) -> Array:
    """The transpose in C order, so that a column of `matrix` is quick to read."""
    xp = namespace(matrix)
    return xp.reshape(xp.reshape(matrix.mT, (-1,)), matrix.mT.shape)


def energy(rows: Array) -> Array:
    """The sum of squares along the last axis, which is kept."""
    return inner(rows, rows)


def inner(left: Array, right: Array) -> Array:
    """The real inner product along the last axis, which is kept."""
    return real(namespace(left).vecdot(left, right))[..., None]


def matvec(matrices: Array, vectors: Array) -> Array:
    """Each of the (T, m, n) `matrices` times its row of the (T, n) `vectors`."""
    return (matrices @ vectors[..., None])[..., 0]


def inverse_norms(sensing: Array, seen: Array) -> Array:
    """(T, K): one over each column's norm at the sensors `seen`, or zero where it is only rounding."""
    xp = namespace(sensing)
    norms = xp.sqrt(seen @ squared(sensing))
    return xp.where(norms > tolerance() * xp.max(norms, axis=1, keepdims=True), 1 / or_one(norms), 0.0)


def in_chunks(solve: Callable[..., tuple[Array, ...]], size: int, *batches: Array) -> tuple[Array, ...]:
    """`solve(*batches)`, a few snapshots at a time. Its largest array has `size` entries a snapshot."""
    backend, count = backend_of(batches[0]), batches[0].shape[0]
    step = backend.batch_length(size)
    if count <= step:
        return solve(*batches)
    parts = [
        solve(*(batch[start : min(start + step, count), ...] for batch in batches)) for start in range(0, count, step)
    ]
    return tuple(backend.xp.concat(pieces) for pieces in zip(*parts, strict=True))


def iterate(
    advance: Callable[[State], tuple[State, Array]],
    state: State,
    rounds: int,
    results: Callable[[State], tuple[Array, ...]],
) -> tuple[Array, ...]:
    """Call `advance` until it flags each snapshot as done: the `results` at that time, then the (T,) flags.

    `state` is a named tuple of batches. Snapshots that are done leave it, so that a few slow ones cost
    little. That takes a read to the host, so a round should be several iterations.
    """
    backend = backend_of(state[0])
    xp, positions = backend.xp, backend.arange(state[0].shape[0])
    finished = []
    for _ in range(rounds):
        state, done = advance(state)
        going = xp.nonzero(~done)[0]
        if going.shape[0] == 0:
            break
        if 4 * going.shape[0] <= 3 * done.shape[0]:
            leaving = xp.nonzero(done)[0]
            finished.append([take(batch, leaving) for batch in (positions, *results(state), done)])
            positions, done, *rest = (take(batch, going) for batch in (positions, done, *state))
            state = type(state)(*rest)
    if not finished:
        return *results(state), done
    positions, *joined = map(xp.concat, zip(*finished, (positions, *results(state), done), strict=True))
    order = xp.argsort(positions)
    return tuple(take(batch, order) for batch in joined)


def warn_unless(converged: Array, solver: str) -> None:
    """Say how many of the (T,) snapshots have not `converged`, if any."""
    if failed := int(namespace(converged).count_nonzero(~converged)):
        warnings.warn(
            f"{solver} did not converge for {failed} of {converged.shape[0]} snapshots, whose coefficients "
            "are approximate. The basis may be nearly dependent at these sensors: try fewer modes.",
            RuntimeWarning,
            stacklevel=3,
        )
