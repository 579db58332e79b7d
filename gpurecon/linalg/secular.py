"""Eigenvalues of diag(poles) + Z Z' for many thin Z at once, from the secular equation.

The poles are a falling host array that starts at 1. For one column z the eigenvalues are the roots of
1 + sum_j |z_j|^2 / (pole_j - x); for several, the x at which I + Z' (poles - x)^-1 Z is singular.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..backend import Array, HostArray, namespace
from .basics import cast, conj, is_complex, real, squared

_MOST_STEPS = 100


@dataclass(frozen=True, eq=False)
class ExtremeRoot:
    """The largest or the least root for one column, as its rise above the pole that it starts from.

    Lumping the other poles into one that matches their sum and slope at a trial rise leaves a quadratic. Its
    root is a Ritz value, so it never lies further out than the true one, and as the next trial it converges on it.
    """

    at_start: HostArray
    """Which poles it starts from, (K,) of bool."""
    distances: HostArray
    """How far each other pole is from those, (K,); inf for those themselves."""
    side: int
    """1 if the other poles lie above, -1 if below."""

    @classmethod
    def largest(cls, poles: HostArray) -> ExtremeRoot:
        return cls._of(poles, poles[0], np.arange(len(poles)) == 0, -1)

    @classmethod
    def least(cls, poles: HostArray, index: int) -> ExtremeRoot:
        """The root above `poles[index]`. All later poles must equal that one, and count as one with it."""
        return cls._of(poles, poles[index], np.arange(len(poles)) >= index, 1)

    @classmethod
    def _of(cls, poles: HostArray, start: float, at_start: HostArray, side: int) -> ExtremeRoot:
        # Equal poles are parted by a rounding error.
        return cls(at_start, np.where(at_start, np.inf, np.maximum(np.abs(poles - start), 1e-15 * poles)), side)

    @cached_property
    def gap(self) -> float:
        return float(self.distances.min())

    def sums(self, trial: float) -> HostArray:
        """The (3, K) matrix that turns the weights |z_j|^2 into what `bound` needs."""
        closeness = (self.gap - self.side * trial) / (self.distances - self.side * trial)
        return np.stack([self.at_start, closeness, closeness**2])

    def bound(self, sums: Array, trial: Array | float) -> Array:
        """The Ritz value's rise, (n,), from the (3, n) `sums` at a `trial` short of the gap."""
        xp, at_start, first, second = namespace(sums), sums[0, :], sums[1, :], sums[2, :]
        tiny = float(xp.finfo(sums.dtype).smallest_normal)
        stretch = xp.maximum(first / (second + tiny), 1.0)
        pole, weight = (self.side * self.gap - trial) * stretch + trial, first * stretch
        # The roots of x^2 - total x + at_start pole, each in the form that does not cancel.
        total = pole + weight + at_start
        far = (xp.abs(total) + xp.sqrt((pole + weight - at_start) ** 2 + 4 * at_start * weight)) / 2 + tiny
        if self.side > 0:
            return xp.minimum(at_start * (pole / far), self.gap)
        return xp.where(total > 0, far, at_start * (-pole / far))

    def solve(self, weights: HostArray) -> HostArray:
        """The rise for each column of the (K, n) host `weights`."""
        at_start, trial = self.at_start @ weights, np.zeros(weights.shape[1])
        limit = self.gap * (1 - 1e-13) if self.side > 0 else np.inf
        for _ in range(_MOST_STEPS):
            clearance = self.gap - self.side * trial
            closeness = clearance / (self.distances[:, None] - self.side * trial)
            terms = closeness * weights
            rise = self.bound(np.stack([at_start, terms.sum(axis=0), (terms * closeness).sum(axis=0)]), trial)
            last, trial = trial, np.minimum(rise, limit)
            # The error is about the square of the step, both measured by the distance to the next pole.
            if (np.abs(trial - last) <= 1e-7 * clearance + 2e-15 * trial).all():
                break
        return rise


def count_above(columns: Sequence[Array], poles: Array, trials: Array) -> Array:
    """How many eigenvalues exceed each of the (m,) `trials`, as (n, m). `columns` are V arrays of shape (K, n).

    By Sylvester's law of inertia: the poles above x, plus the negative pivots of I + Z' (poles - x)^-1 Z.
    """
    xp, size = namespace(poles), len(columns)
    inverse = 1 / (poles[:, None] - trials)
    wide = cast(inverse, columns[0].dtype) if is_complex(columns[0]) else inverse
    upper = {(i, j): (conj(columns[i]) * columns[j]).mT @ wide for i in range(size) for j in range(i, size)}
    count = xp.sum(cast(inverse > 0, xp.int16), axis=0, dtype=xp.int16)
    for step in range(size):
        pivot = 1 + real(upper[step, step])
        count = count + cast(pivot < 0, xp.int16)
        pivot = xp.where(pivot == 0, 1e-16, pivot)
        for i in range(step + 1, size):
            upper[i, i] = upper[i, i] - squared(upper[step, i]) / pivot
            for j in range(i + 1, size):
                upper[i, j] = upper[i, j] - conj(upper[step, i]) * upper[step, j] / pivot
    return count
