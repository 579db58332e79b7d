"""A fold: snapshots that are held out, and those that are learnt from."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from ..backend import Array, HostArray, backend_of, host_dtype, namespace, take
from ..linalg.basics import row_squares
from ..linalg.rank import rank, tolerance


class Fold:
    """`is_train` (M,) marks what is learnt from, and `scored` lists the held-out snapshots that are judged.

    The trend of a row is its mean if `centered`, plus its regression on any `harmonics` (h, M) of the season, both from
    the training part alone. The methods take rows of anomalies (n, M) from the mean of the whole record. `seed` is that
    of the noise which is added to the held-out readings. There is a `Chronology`
    only for an estimator that uses the past.
    """

    def __init__(
        self,
        is_train: HostArray,
        scored: HostArray,
        centered: bool,
        harmonics: HostArray | None = None,
        seed: int = 0,
        chronology: Any = None,
    ) -> None:
        self.is_train, self.scored, self.centered, self.harmonics, self.seed = (
            is_train,
            scored,
            centered,
            harmonics,
            seed,
        )
        self.chronology = chronology
        self.n_times, self.n_train = len(is_train), int(is_train.sum())
        left_out = np.flatnonzero(~is_train)
        is_stretch = len(left_out) and left_out[-1] - left_out[0] < len(left_out)
        self._left_out = slice(int(left_out[0]), int(left_out[-1]) + 1) if is_stretch else left_out
        self._copies: dict[tuple[Any, ...], Array] = {}

    @classmethod
    def whole(cls, n_times: int, centered: bool, chronology: Any = None) -> Fold:
        return cls(np.ones(n_times, bool), np.empty(0, np.int64), centered, chronology=chronology)

    @property
    def everything(self) -> Fold:
        """With nothing held out."""
        return self.whole(self.n_times, self.centered, self.chronology).with_season(self.harmonics)

    def reached_by(self, past: HostArray) -> HostArray:
        """Which windows, given by their snapshots `past` (steps, T), hold a reading that is held out."""
        return np.asarray((~self.is_train & ~self.chronology.is_copy)[past].any(axis=0))

    def with_season(self, harmonics: HostArray | None) -> Fold:
        return Fold(self.is_train, self.scored, self.centered, harmonics, self.seed, self.chronology)

    @property
    def degrees(self) -> int:
        """The divisor of a covariance."""
        return max(1, self.n_train - self.terms.shape[1])

    @cached_property
    def terms(self) -> HostArray:
        """(M, q): functions of time that span the trend, orthonormal over the training part."""
        constant = np.full((self.n_times, int(self.centered)), self.n_train**-0.5)
        if self.harmonics is None:
            return constant
        terms = np.concatenate([np.ones_like(constant), self.harmonics.T], axis=1)
        _, values, right = np.linalg.svd(terms[self.is_train], full_matrices=False)
        count = rank(values, tolerance(from_gram=True))
        return terms @ (right[:count].T / values[:count])

    def left_out(self, values: Array) -> Array:
        """The columns that are not learnt from."""
        return values[:, self._left_out] if isinstance(self._left_out, slice) else take(values, self._left_out, axis=1)

    def trend(self, values: Array) -> Array:
        """(n, q): each row's coefficients of the `terms`."""
        if self.harmonics is None:
            # Anomalies sum to zero, so the smaller part tells the mean.
            return self.left_out(values) @ self._beside(values, "left out", lambda: -self.terms[~self.is_train])
        return values @ self._training_terms(values)

    def training(self, values: Array) -> Array:
        """Any rows less their trend, with zeros in the part that is left out."""
        if self.n_train == self.n_times and self.harmonics is None:
            return values
        if not self.terms.shape[1]:
            return values * self._beside(values, "is_train", lambda: self.is_train)
        # By way of one training snapshot, so that a point that is constant there comes out as exactly zero.
        values = values - values[:, int(self.is_train.argmax()), None] * float(self.centered)
        terms = self._training_terms(values)
        values -= (values @ terms) @ terms.mT
        values *= self._beside(values, "is_train", lambda: self.is_train)
        return values

    def squares(self, values: Array, whole: Array) -> Array:
        """`row_squares(training(values))`, from the `whole` record's, (n,)."""
        rest = whole - row_squares(self.left_out(values)) - row_squares(self.trend(values))
        # The floor keeps rounding from posing as correlation where a point is constant in this fold.
        return namespace(values).maximum(rest, 1e-4 * whole)

    def held_out(self, values: Array) -> Array:
        """The scored snapshots, less the trend."""
        trend, terms = self.trend(values), self._beside(values, "scored", lambda: self.terms[self.scored].T)
        return take(values, self.scored, axis=1) - (trend * terms if terms.shape[0] == 1 else trend @ terms)

    def detrended(self, values: Array) -> Array:
        """All snapshots, less the trend."""
        if self.n_train == self.n_times:
            return self.training(values)
        return values - self.trend(values) @ self._beside(values, "all terms", lambda: self.terms.T)

    def selector(self) -> HostArray:
        """`held_out` as a matrix to multiply by."""
        matrix = (np.arange(self.n_times)[:, None] == self.scored).astype(float)
        return matrix - (self.terms * self.is_train[:, None]) @ self.terms[self.scored].T

    def _training_terms(self, values: Array) -> Array:
        return self._beside(values, "terms", lambda: self.terms * self.is_train[:, None])

    def _beside(self, values: Array, name: str, make: Callable[[], HostArray]) -> Array:
        """The array that `make` gives, in the dtype of `values` and on their device, to which it is sent only once."""
        backend = backend_of(values)
        if (key := (name, type(values), str(backend.device), host_dtype(values))) not in self._copies:
            self._copies[key] = backend.asarray(make(), values.dtype)
        return self._copies[key]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_copies": {}}


@lru_cache(maxsize=64)
def evenly(size: int, most: int) -> HostArray:
    """Up to `most` of `range(size)`, spread over it. Not at a fixed stride, which could lock onto a season."""
    if size <= most:
        return np.arange(size)
    edges = np.arange(most + 1) * size // most
    return np.random.default_rng(0).integers(edges[:-1], edges[1:])
