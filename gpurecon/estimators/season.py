"""The season: harmonics of the year or the day. With dates they are known, like the readings of a perfect sensor."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..backend import Array, HostArray, backend_of, namespace
from ..linalg.rank import DOUBLE
from ..solvers.l2 import Ridge
from .protocol import Fitted, InTime


class Cycle(NamedTuple):
    """A `period` in days or in the units of the time coordinate; 0 for the year, whose length the calendar says."""

    period: float
    n_harmonics: int
    in_days: bool = True

    def turns(self, times: HostArray, year: float | None) -> HostArray:
        """How many periods have passed at `times`, as in `Clock`; NaN if those are of the other kind."""
        return times / (self.period or year or 1.0) if self.in_days == bool(year) else np.full(len(times), np.nan)

    def harmonics(self, times: HostArray, year: float | None) -> HostArray:
        """(2 x n_harmonics, T)."""
        angles = 2 * np.pi * np.arange(1, self.n_harmonics + 1)[:, None] * (self.turns(times, year) % 1)
        return np.concatenate([np.cos(angles), np.sin(angles)])

    def __str__(self) -> str:
        if self.in_days and self.period in (0, 1):
            return "daily" if self.period else "yearly"
        return f"{self.period:.4g}-day" if self.in_days else f"period-{self.period:.4g}"


@dataclass(frozen=True, eq=False)
class FittedSeasonal(Fitted):
    """`rest` estimates what the season leaves. Its readings are followed by h more, the harmonics.

    `sensing` (C, h) is the climatology as the sensors read it. `harmonics_root` (h, h) and `rest_root` (C, C) are
    factors of the covariances of the harmonics and of the readings less the climatology.
    """

    rest: Fitted
    sensing: Array
    harmonics_root: Array
    rest_root: Array

    def solve(self, readings: Array) -> Array:
        harmonics, rest = self.apart(readings)
        return namespace(readings).concat([harmonics, self.rest.solve(rest)])

    def in_time(self, readings: Array, ticks: HostArray | None) -> InTime:
        if ticks is None:
            return InTime(self.coefficients(readings))
        harmonics, rest = self.apart(readings)
        return self.joined(harmonics, self.rest.in_time(rest, ticks))

    @staticmethod
    def joined(harmonics: Array, rest: InTime) -> InTime:
        xp = namespace(harmonics)
        coefficients = xp.concat([xp.where(xp.isnan(rest.coefficients[:1, :]), xp.nan, harmonics), rest.coefficients])
        if rest.variances is None:
            return InTime(coefficients)
        return InTime(
            coefficients, xp.concat([backend_of(harmonics).zeros(harmonics.shape), rest.variances]), rest.strangeness
        )

    def apart(self, readings: Array) -> tuple[Array, Array]:
        """The harmonics, and the readings less the season. With no date, the harmonics are kriged from them."""
        xp, size = namespace(readings), self.sensing.shape[0]
        readings, harmonics = readings[:size, :], readings[size:, :]
        if bool(xp.any(is_undated := xp.isnan(harmonics))):
            guess = self.harmonics_root @ self._together(readings)[: harmonics.shape[0], :]
            harmonics = xp.where(is_undated, guess, harmonics)
        return harmonics, readings - self.sensing @ harmonics

    def coefficients(self, readings: Array) -> Array:
        xp = namespace(readings)
        return xp.where(xp.all(xp.isnan(readings[: self.sensing.shape[0], :]), axis=0), xp.nan, self.solve(readings))

    def linearised(self) -> Fitted:
        return replace(self, rest=self.rest.linearised())

    @cached_property
    def root(self) -> Array:
        """(C + h, h + C): a factor of the covariance of the readings and the harmonics."""
        backend, (size, count) = backend_of(self.sensing), self.sensing.shape
        above = backend.xp.concat([self.sensing @ self.harmonics_root, self.rest_root], axis=1)
        below = backend.xp.concat([self.harmonics_root, backend.zeros((count, size), above.dtype)], axis=1)
        return backend.xp.concat([above, below])

    @cached_property
    def _together(self) -> Ridge:
        return Ridge(self.root[: self.sensing.shape[0], :], None, DOUBLE**0.5)


def without_season(fitted: Fitted) -> Fitted:
    return fitted.rest if isinstance(fitted, FittedSeasonal) else fitted
