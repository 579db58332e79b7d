"""Pivoted QR, carried on past the rank by leverage: greedy maximisation of det(T'T) for the sampled basis T."""

from __future__ import annotations

from typing import Any

from ..backend import Array, HostArray, Runner, backend_of, column, namespace
from ..linalg.basics import adjoint, cast, double, epsilon, is_single, or_one, real, squared, squared_norms
from ..linalg.rank import tolerance
from .candidates import Candidates, Constraints
from .greedy import select


def qr(candidates: Candidates, constraints: Constraints, count: int) -> HostArray:
    return select(DOptimal, candidates, constraints, count)


class DOptimal:
    """The score of a row b is |H b|^2, where H'H = d (T'T + d I)^-1 and d is at rounding level.

    While T lacks rank, H projects off its rows, and the score is QR's residual norm. After that the score is
    d times the leverage. So one update serves both, for each basis of a batch at its own rank.
    """

    only_falls = True

    def __init__(self, candidates: Candidates) -> None:
        modes = candidates.modes
        self._xp = xp = namespace(modes)
        self._norms = _summed_squares(None, modes)
        longest = double(xp.max(self._norms, axis=-1))[..., None, None]
        self._ridge = or_one(longest) * tolerance(epsilon(modes), digits=1 if is_single(modes) else 3) ** 2
        self._root_ridge = xp.sqrt(self._ridge)
        self._modes = modes
        self._whitening: Array | None = None

    def measure(self, candidates: Candidates) -> Array:
        if self._whitening is None and candidates.modes is self._modes:
            return self._norms
        return _summed_squares(self._whitening, candidates.modes)

    def scores(self, state: Array, candidates: Candidates) -> Array:
        return state

    def add(self, candidates: Candidates, row: Any) -> Array:
        xp, sampled = self._xp, double(column(candidates.modes, row))
        if self._whitening is None:
            self._whitening = backend_of(sampled).eye(sampled.shape[-2], sampled.dtype)
        residual = self._whitening @ sampled
        length = xp.sqrt(real((flat := adjoint(residual)) @ residual) + self._ridge)
        direction = (flat @ self._whitening) / length
        # The square root of the Sherman-Morrison update.
        self._whitening = self._whitening - (residual / (length + self._root_ridge)) * direction
        return direction

    def downdate(self, state: Array, directions: Array, candidates: Candidates) -> Array:
        if directions.shape[-2] == 1:
            return state - squared(cast(directions, candidates.modes.dtype) @ candidates.modes)[..., 0, :]
        return state - _summed_squares(directions, candidates.modes)


def _summed_squares(transform: Array | None, modes: Array) -> Array:
    """|transform @ b|^2 for each column b of `modes`."""
    shared = [None if transform is None else cast(transform, modes.dtype)]
    return Runner.beside(modes).run(_block_squares, None, points=[modes], shared=shared, combine=["join"])[0]


def _block_squares(modes: Array, transform: Array | None) -> tuple[Array]:
    return (squared_norms(modes if transform is None else transform @ modes),)
