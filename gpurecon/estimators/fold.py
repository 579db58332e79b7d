"""A fold: a stretch of the record that is held out, and the rest, which is learnt from."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..backend import Array, HostArray, backend_of, namespace, take
from ..linalg.basics import row_squares, squared


class Fold(NamedTuple):
    """Snapshots `start` to `stop` are held out, and at most `most_scored` of them, evenly spaced, are scored.

    The methods take rows of anomalies (n, M) from the mean of the whole record.
    """

    start: int
    stop: int
    n_times: int
    centered: bool
    most_scored: int = 0
    seed: int = 0
    """Of the noise that is added to its readings."""

    @classmethod
    def whole(cls, n_times: int, centered: bool) -> Fold:
        return cls(0, 0, n_times, centered)

    @property
    def n_train(self) -> int:
        return self.n_times - (self.stop - self.start)

    @property
    def degrees(self) -> int:
        """The divisor of a covariance."""
        return max(1, self.n_train - self.centered)

    @property
    def scored(self) -> HostArray:
        return self.start + evenly(self.stop - self.start, self.most_scored)

    @property
    def is_train(self) -> HostArray:
        times = np.arange(self.n_times)
        return (times < self.start) | (times >= self.stop)

    def mean(self, values: Array) -> Array:
        """The mean of the training part, (n, 1)."""
        weights = backend_of(values).ones((self.stop - self.start, 1), values.dtype) * (-self.centered / self.n_train)
        return values[:, self.start : self.stop] @ weights

    def training(self, values: Array) -> Array:
        """Anomalies from the training mean, with zeros in the held-out part."""
        if self.start == self.stop:
            return values
        is_train = backend_of(values).asarray(self.is_train, values.dtype)
        if not self.centered:
            return values * is_train
        # By way of one training snapshot, so that a point that is constant there comes out as exactly zero.
        values = values - values[:, 0 if self.start else self.stop, None]
        values -= (values @ is_train)[:, None] / self.n_train
        values *= is_train
        return values

    def squares(self, values: Array, whole: Array) -> Array:
        """`row_squares(training(values))`, from the `whole` record's, (n,)."""
        rest = whole - row_squares(values[:, self.start : self.stop]) - self.n_train * squared(self.mean(values)[:, 0])
        # The floor keeps rounding from posing as correlation where a point is constant in this fold.
        return namespace(values).maximum(rest, 1e-4 * whole)

    def held_out(self, values: Array) -> Array:
        """The scored snapshots, less the training mean."""
        return take(values, self.scored, axis=1) - self.mean(values)

    def selector(self) -> HostArray:
        """`held_out` as a matrix to multiply by."""
        matrix = (np.arange(self.n_times)[:, None] == self.scored).astype(float)
        return matrix - self.is_train[:, None] * (self.centered / self.n_train)


@lru_cache(maxsize=64)
def evenly(size: int, most: int) -> HostArray:
    """Up to `most` of `range(size)`, spread over it. Not at a fixed stride, which could lock onto a season."""
    if size <= most:
        return np.arange(size)
    edges = np.arange(most + 1) * size // most
    return np.random.default_rng(0).integers(edges[:-1], edges[1:])
