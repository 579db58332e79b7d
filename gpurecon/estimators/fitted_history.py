"""From windows of readings to coefficients, whatever is missing from them. `history.py` has the method."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from operator import le
from typing import Any, NamedTuple, Self

import numpy as np

from ..backend import Array, HostArray, backend_of, namespace, small_algebra, take, to_host
from ..linalg.basics import cast, row_squares
from ..linalg.decompose import gram_svd
from ..linalg.masked import unique_columns
from ..linalg.rank import TINY
from ..linalg.taper import Taper
from .kriging import FittedKriging
from .protocol import Fitted, InTime
from .window_prior import NOISE_SHARES, Seen, WindowPrior, seen_without
from .windows import past_of, squared_distances, windows_at

_WINDOWS_AT_ONCE = 2048


class Nonlinear(NamedTuple):
    """What both kernels add to the linear estimate: `direct` (K, D) w + `mix` (K, m) exp(-|w - landmarks|^2 / 2 scale).

    `gains` (K,) is the variance of that, and `sensitivity` (K,) that which noise adds to the whole estimate,
    per share of the readings' variance. A window is familiar within the squared distance `reach` of a landmark.
    """

    landmarks: Array
    scale: float
    direct: Array
    mix: Array
    gains: Array
    sensitivity: Array
    reach: float


@dataclass(frozen=True, eq=False)
class FittedHistory(Fitted):
    """`examples` (D, 64) are some training windows, to tell what noise or an outage costs.

    Undeclared noise must lower -2 log likelihood by `noise_price` to be believed. The last fields are `History`'s.
    """

    n_past: int
    prior: WindowPrior
    examples: Array
    noise_price: float
    step: float
    is_dated: bool
    nugget: float
    taper: Taper | None
    nonlinear: Nonlinear | None = None

    @property
    def n_channels(self) -> int:
        return int(self.prior.weights.shape[0]) // (self.n_past + 1)

    @cached_property
    def gain(self) -> Array:
        """(K, D): the linear estimate from a whole weighted window."""
        return (self._whole.cross * self._whole.precisions[0, :]) @ self._whole.turn

    def solve(self, readings: Array) -> Array:
        return self.in_time(readings, None).coefficients

    def in_time(self, readings: Array, ticks: HostArray | None) -> InTime:
        past = past_of(np.arange(readings.shape[1]) if ticks is None else ticks, self.n_past)
        parts = []
        for start in range(0, past.shape[1], _WINDOWS_AT_ONCE):
            own = past[:, start : start + _WINDOWS_AT_ONCE]
            first, last = int(own[own >= 0].min()), int(own.max())
            parts.append(
                self.from_windows(windows_at(readings[:, first : last + 1], np.where(own < 0, -1, own - first)))
            )
        return _joined(parts)

    def from_windows(self, windows: Array) -> InTime:
        """(D, T), with NaN for what is missing. The coefficients are NaN where all is."""
        xp, windows = namespace(windows), windows * self.prior.weights[:, None]
        masks, which = unique_columns(to_host(xp.isnan(windows)))
        order = np.argsort(which, kind="stable")
        groups = np.split(order, np.cumsum(np.bincount(which))[:-1])
        with small_algebra(self.prior.covariance):
            parts = [self._given(take(windows, times, axis=1), mask) for mask, times in zip(masks, groups, strict=True)]
        return (
            parts[0] if len(parts) == 1 else InTime(*(take(one, np.argsort(order), axis=-1) for one in _joined(parts)))
        )

    def strangeness(self, windows: Array, landmarks: Array) -> tuple[float, float]:
        """Of whole windows: the most that any gains by more noise, and the largest distance from the `landmarks`."""
        xp, windows = namespace(windows), windows * self.prior.weights[:, None]
        costs = self._whole.likelihood.costs(windows)
        return float(xp.max(costs[0, :] - xp.min(costs, axis=0))), float(
            xp.max(xp.min(squared_distances(landmarks, windows), axis=0))
        )

    def quick(self, n_channels: int) -> Callable[[HostArray], HostArray | None]:
        """`from_windows` for one real window on the host, fused. It gives None unless that is whole and familiar."""
        seen, extra, size = self._whole.likelihood, self.nonlinear, len(self.prior.weights)
        middle, prices = size + len(self.gain), seen.logs - seen.logs[0] + self.noise_price
        savings, squares = seen.precisions[0] - seen.precisions, self.prior.weights**2
        rows = [seen.turn, self.gain]
        if extra is not None:
            rows = [seen.turn, self.gain + extra.direct, extra.landmarks.T / extra.scale]
            halves, mix, twice = row_squares(extra.landmarks.T) / (2 * extra.scale), extra.mix.copy(), 2 * extra.scale
        fused, prices = np.concatenate(rows) * self.prior.weights, prices.tolist()

        def coefficients(window: HostArray) -> HostArray | None:
            found = fused.dot(window)
            turned = found[:size]
            if not all(map(le, savings.dot(turned * turned).tolist(), prices)):
                return None
            if extra is None:
                return found[size:]
            exponents = found[middle:] - halves
            exponents -= squares.dot(window * window) / twice
            if exponents[exponents.argmax()] * -twice > extra.reach:
                return None
            return found[size:middle] + mix.dot(np.exp(exponents))

        return coefficients

    def linearised(self) -> Fitted:
        """From the newest readings alone."""
        size, xp = self.n_channels, namespace(self.prior.weights)
        weights = self.prior.weights[:size]
        values, vectors = gram_svd(self.prior.covariance[:size, :size])
        values = xp.maximum(values, 1e-8 * float(values[0]) + TINY)
        noise = xp.maximum((self.prior.errors[:size] + self.prior.ridge) / weights**2 - self.nugget, 0.0)
        return FittedKriging(
            vectors * values / weights[:, None],
            self.prior.cross[:, :size] @ vectors / values,
            noise,
            self.nugget,
            self.taper,
        )

    @classmethod
    def restored(cls, saved: dict[str, Any]) -> Self:
        taper, nonlinear = saved["taper"], saved["nonlinear"]
        return replace(
            cls(**saved),
            prior=WindowPrior(*saved["prior"]),
            taper=taper and Taper(*taper),
            nonlinear=nonlinear and Nonlinear(*nonlinear),
        )

    def _given(self, windows: Array, is_missing: HostArray) -> InTime:
        """For weighted windows that lack the same entries."""
        backend, extra, count = backend_of(windows), self.nonlinear, windows.shape[1]
        xp = backend.xp
        if is_missing.all():
            shape = (self.prior.cross.shape[0], count)
            return InTime(backend.zeros(shape, windows.dtype) + xp.nan, backend.zeros(shape), backend.zeros(count))
        seen = self._seen(is_missing.tobytes())
        there = take(windows, np.flatnonzero(~is_missing))
        costs = seen.likelihood.costs(there)
        levels = to_host(xp.where(costs[0, :] - xp.min(costs, axis=0) > self.noise_price, xp.argmin(costs, axis=0), 0))
        along, shares = (seen.turn @ there) * take(seen.precisions, levels).mT, NOISE_SHARES[levels]
        coefficients, strangeness = seen.cross @ along, backend.asarray(levels > 0, "float64")
        variances = xp.maximum(self._whole.explained[:, :1] - take(seen.explained, levels, axis=1), 0.0)
        if extra is not None:
            if is_missing.any():
                windows = xp.where(backend.asarray(is_missing)[:, None], seen.whole @ along, windows)
            # What is unknown in a window adds its variance to every distance. Once that reaches the gaps between the
            # landmarks, the nonlinear part has nothing to go by.
            distances = squared_distances(extra.landmarks, windows) + seen.lost
            known = max(0.0, 1 - seen.unknown / extra.reach)
            excess = xp.maximum(xp.min(distances, axis=0) - seen.unknown - extra.reach, 0.0) * known
            far = xp.minimum(excess / extra.reach, 1.0)
            # With more noise than this, the nonlinear part would add more error than it removes.
            is_tolerable = shares * float(xp.sum(extra.sensitivity)) <= float(xp.sum(extra.gains))
            familiarity = (1 - far) * backend.asarray(known * is_tolerable)
            strangeness = xp.maximum(strangeness, far)
            variances = variances + extra.sensitivity[:, None] * (backend.asarray(shares) * familiarity)
            similarity = cast(xp.exp(distances * (-0.5 / extra.scale)), extra.mix.dtype)
            coefficients = coefficients + (extra.direct @ windows + extra.mix @ similarity) * familiarity
            # A field may be as far from the familiar ones, for its size, as its window is.
            total = self._whole.explained[:, :1] + extra.gains[:, None]
            variances = (
                variances + extra.gains[:, None] * (1 - familiarity) + total * (2 * excess + seen.unknown * familiarity)
            )
        return InTime(coefficients, variances, strangeness)

    @cached_property
    def _whole(self) -> Seen:
        return self._seen(bytes(self.prior.weights.shape[0]))

    @cached_property
    def _seen(self) -> Callable[[bytes], Seen]:
        return lru_cache(maxsize=128)(partial(seen_without, self.prior))

    def __getstate__(self) -> dict[str, Any]:
        return self.saved()


def _joined(parts: list[InTime]) -> InTime:
    xp = namespace(parts[0].coefficients)
    return parts[0] if len(parts) == 1 else InTime(*(xp.concat(list(one), axis=-1) for one in zip(*parts, strict=True)))
