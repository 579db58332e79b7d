"""Screening readings against their own covariance: for sensors that fail, for noise, and for a field unlike the record.

With Q the inverse of that covariance, z = Q y / sqrt(diag Q) are the standardised leave-one-out residuals of the C
readings y, and y'Q y / C is their novelty. This is done on the host, as each step is smaller than a launch on a GPU.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..backend import HostArray, one_blas_thread, small_algebra
from ..linalg.basics import adjoint, squared
from .conditional import NUGGETS, Conditional, louder_cost
from .library import nearest

_BATCH_VALUES, _CACHED_VALUES = 2**21, 2**15


class Screened(NamedTuple):
    """What screening made of (C, T) readings."""

    readings: HostArray
    """NaN where rejected; or where there is `noise`, what the readings would be without it."""
    rejected: HostArray
    z: HostArray
    novelty: HostArray
    """(T,): of the readings that were kept, about 1 if they are like those of the record."""
    noise: HostArray
    """(T,): the variance found beyond the nugget and the stated noise, in the screen's `units`."""
    widening: HostArray
    """(T,): the factor on the variance of the error."""
    unresolved: HostArray
    """(T,): the variance that the record cannot account for: the noise, or the distance from its library."""

    @classmethod
    def untouched(cls, readings: HostArray) -> Screened:
        size = readings.shape[1]
        masks = np.zeros(readings.shape, bool), np.zeros(readings.shape)
        return cls(readings, *masks, np.full(size, np.nan), np.zeros(size), np.ones(size), np.zeros(size))


@dataclass(frozen=True, eq=False)
class Screen:
    """Weighted anomalies over `units` (C,) have the covariance `vectors` diag(`values` + `floor`) `vectors`'.

    The fields up to `is_fragile` come from held-out snapshots. `z_limits` (C,) are where a reading is a fault.
    """

    values: HostArray
    vectors: HostArray
    units: HostArray
    floor: float
    z_limits: HostArray
    novelty_spread: float
    share_learnt: float
    """The share of the record that each fold learnt from."""
    noise_price: float = 0.0
    """By how much noise must lower -2 log likelihood to be believed: more than it did on held-out snapshots."""
    persistence: float = 0.0
    """The correlation of z from one held-out snapshot to the next."""
    library: HostArray | None = None
    """(C, M): training readings over `units`, if familiar ones are within a mean square of `reach` of one of them."""
    reach: float = 0.0
    is_fragile: bool = False
    """Whether the estimate trusts patterns far fainter than the floor, so that noise does great harm."""
    doubt: float = 0.85
    """From this share of its limit on, the worst reading is moved ever further towards what the others predict."""
    surprise: float = 20.0
    """By how much a louder field must lower -2 log likelihood to be believed."""
    plausible_noise: float = 0.05
    """More noise than this share of the readings' variance is as surprising as a louder field."""
    fault_price: float = 12.0
    """Likewise for each reading that is left out. It is then rejected only if its z is beyond its limit."""

    @property
    def patience(self) -> int:
        """Faults hide each other, so this many readings are tried out beyond the best explanation so far."""
        return 2 + math.isqrt(len(self.values))

    def with_more(self, root: HostArray) -> Screen:
        """For readings whose covariance is larger by `root` `root`'."""
        root = root / self.units[:, None]
        values, vectors = np.linalg.eigh((self.vectors * self.values) @ adjoint(self.vectors) + root @ adjoint(root))
        return replace(self, values=np.maximum(values, 0), vectors=vectors, library=None)

    def noise_root(self, noise: float) -> HostArray:
        """(C, C): a factor of the covariance of what is left wrong in readings that had this `noise` taken out."""
        return self.units[:, None] * self.vectors * np.sqrt(self.values * noise / (self.values + self.floor + noise))

    def looked_at(self, readings: HostArray) -> tuple[HostArray, HostArray]:
        """(T,): whether each snapshot is complete and its readings stay as they are; and if so, its novelty."""
        if readings.size > _CACHED_VALUES and readings.shape[1] > 1:
            step = max(1, _CACHED_VALUES // len(readings))
            with one_blas_thread():
                parts = [
                    self.looked_at(readings[:, start : start + step]) for start in range(0, readings.shape[1], step)
                ]
            return np.concatenate([part[0] for part in parts]), np.concatenate([part[1] for part in parts])
        precision, _, weights = self._complete
        with small_algebra(readings):
            shares = precision @ readings
        # The novelty is a sum of the products of readings and z, and so needs no second matrix.
        novelty = weights @ (readings.conj() * shares).real
        passes = (np.abs(shares).max(axis=0) <= self.doubt) & (novelty <= self._doubtful_novelty(len(weights)))
        return passes if self.library is None else passes & (self._strays(readings) == 0), novelty

    def quick(self) -> Callable[[HostArray], bool]:
        """Whether one real snapshot (C,) surely stays as it is: `looked_at` without the library, which changes none."""
        precision, _, weights = self._complete
        limit, doubt = self._doubtful_novelty(len(weights)), self.doubt

        def passes(readings: HostArray) -> bool:
            shares = precision.dot(readings)
            return bool(max(map(abs, shares.tolist())) <= doubt and weights.dot(readings * shares) <= limit)

        return passes

    def screened(self, readings: HostArray) -> Screened:
        """Each snapshot gets its likeliest explanation: some readings wrong, more noise, a louder field, or none."""
        result, n_down, size = Screened.untouched(readings.copy()), np.isnan(readings).sum(axis=0), len(self.values)
        result.z[:, n_down == size] = np.nan
        for count in np.unique(n_down[n_down < size]).tolist():
            times, step = np.flatnonzero(n_down == count), max(1, _BATCH_VALUES // (size * (count + 1)))
            with one_blas_thread():
                for start in range(0, len(times), step):
                    self._screen(times[start : start + step], size - count, result)
        strays = 0 if self.library is None else self._strays(np.where(result.rejected, np.nan, readings))
        result.unresolved[:] = np.maximum(result.noise, strays)
        return result

    def _strays(self, readings: HostArray) -> HostArray:
        assert self.library is not None
        squares = nearest(readings / self.units[:, None], self.library)
        return np.where(squares > self.reach, squares, 0.0)

    def _screen(self, times: HostArray, count: int, result: Screened) -> None:
        """For snapshots that each have `count` readings."""
        readings = result.readings[:, times]
        if count == len(readings):
            precision, sizes, weights = self._complete
            shares = precision @ readings
            z, misses = shares * self.z_limits[:, None], shares * sizes[:, None]
            novelty = weights @ (readings.conj() * shares).real
        else:
            given = self._given(readings, _positions(np.isnan(readings)), np.zeros((1, 1)))
            misses, errors = (values[:, 0].T * self.units[:, None] for values in given.residuals())
            z, novelty = np.where(np.isnan(readings), 0, misses / errors), given.novelty[:, 0]
        self._note(times, count, z, misses, novelty, result)
        has_outlier = (np.abs(z) > self.z_limits[:, None]).any(axis=0)
        doubtful = np.flatnonzero(has_outlier | (novelty > self._doubtful_novelty(count)))
        step = max(1, _BATCH_VALUES // len(NUGGETS) // len(readings) // (len(readings) - count + self.patience))
        for start in range(0, len(doubtful), step):
            part = doubtful[start : start + step]
            is_out, noise = self._explained(readings[:, part], has_outlier[part])
            for alike in _alike(is_out):
                is_out[:, alike] = self._confirmed(readings[:, part[alike]], is_out[:, alike], noise[alike])
            for alike in _alike(is_out):
                self._amend(times[part[alike]], readings[:, part[alike]], is_out[:, alike], noise[alike], result)

    def _note(
        self, times: HostArray, count: int, z: HostArray, misses: HostArray, novelty: HostArray, result: Screened
    ) -> None:
        """`misses` are the readings less what the others predict for them."""
        shares = np.where(result.rejected[:, times], 0, np.abs(z) / self.z_limits[:, None])
        worst, columns = shares.argmax(axis=0), np.arange(len(times))
        if count > 2:
            # In a louder field, a large z is no fault.
            size = np.abs(z[worst, columns])
            others = np.maximum((novelty * count - size**2) / (count - 1), 1)
            moves = np.clip((shares[worst, columns] / np.sqrt(others) - self.doubt) / (1 - self.doubt), 0, 1)
            result.readings[worst, times] -= np.where(result.noise[times] > 0, 0, moves * misses[worst, columns])
        is_down = np.isnan(result.readings[:, times]) & ~result.rejected[:, times]
        result.z[:, times] = np.where(is_down, np.nan, np.abs(z) if z.dtype.kind == "c" else z)
        result.novelty[times], result.widening[times] = novelty, self.widening(novelty, count)

    def _explained(self, readings: HostArray, has_outlier: HostArray) -> tuple[HostArray, HostArray]:
        """Which readings are out, (C, T), and the noise (T,). The worst are left out one by one, at every noise."""
        is_out, levels, size = np.isnan(readings), np.append(0.0, NUGGETS[self.floor < NUGGETS]), readings.shape[1]
        out, rows, least = _positions(is_out), np.arange(size), np.full(size, np.inf)
        paid, noise, waited = np.zeros((3, size))
        # Most of the readings must be left to contradict the others.
        for _ in range((len(readings) - out.shape[1]) // 3 + 1):
            costs = self._costs(self._given(readings[:, rows], out, levels[None, :]), levels) + paid[:, None]
            level, is_better = levels[costs.argmin(axis=1)], costs.min(axis=1) < least[rows]
            better = rows[is_better]
            least[better], noise[better] = costs.min(axis=1)[is_better], level[is_better]
            is_out[out[is_better], better[:, None]] = True
            given = self._given(readings[:, rows], out, level[:, None])
            sizes = np.abs(np.divide(*given.residuals())[:, 0])
            np.put_along_axis(sizes, out, 0, axis=1)
            # Many faults raise the mean square, but hardly the median, which is 0.675 for normal numbers.
            typical = np.sort(sizes, axis=1)[:, out.shape[1] + given.count // 2, None] / 0.675
            sizes /= np.maximum(np.minimum(typical, np.sqrt(given.novelty)), 1)
            waited = np.where(is_better | (sizes.max(axis=1) > 3), 0, waited + 1)
            if not (is_going := (waited < self.patience) & has_outlier[rows]).any():
                break
            worst = (sizes / self.z_limits).argmax(axis=1)
            out, paid = np.column_stack([out, worst])[is_going], (paid + self._prices[worst])[is_going]
            rows, waited = rows[is_going], waited[is_going]
        return is_out, noise

    def _confirmed(self, readings: HostArray, is_out: HostArray, noise: HostArray) -> HostArray:
        """Of the readings that are out, those that are missing, or that the kept ones contradict beyond their limit."""
        given = self._given(readings, _positions(is_out), noise[:, None])
        sizes = np.abs(np.divide(*given.residuals())[:, 0]) / np.sqrt(np.maximum(given.novelty, 1))
        return np.isnan(readings) | (is_out & (sizes > self.z_limits).T)

    def _costs(self, given: Conditional, levels: HostArray) -> HostArray:
        """(T, L): -2 log likelihood, with the price of believing in each of the `levels` of noise."""
        likelihood = np.minimum(given.count * given.novelty, given.count * louder_cost(given.novelty) + self.surprise)
        prices = self.noise_price * (levels > 0) + self.surprise * (levels > self.plausible_noise)
        return given.log_determinant + likelihood + prices

    def _amend(
        self, times: HostArray, readings: HostArray, is_out: HostArray, noise: HostArray, result: Screened
    ) -> None:
        given = self._given(readings, _positions(is_out), np.column_stack([0 * noise, noise]))
        result.rejected[:, times], result.noise[times] = is_out & ~np.isnan(readings), noise
        result.readings[:, times] = np.where(is_out, np.nan, readings)
        misses, errors = (values[:, 1].T * self.units[:, None] for values in given.residuals())
        z = np.where(np.isnan(readings), 0, misses / errors)
        self._note(times, given.count, z, misses, given.novelty[:, 1], result)
        denoised = self.units[:, None] * (self.vectors @ (self.values * given.weights[:, 1]).T)
        result.readings[:, times] = np.where(noise > 0, denoised, result.readings[:, times])
        result.novelty[times] = given.novelty[:, 0]

    def _given(self, readings: HostArray, out: HostArray, noise: HostArray) -> Conditional:
        """With the readings `out` (T, d) left out, at each of the `noise` variances (T or 1, L)."""
        scaled = np.nan_to_num(readings.T / self.units)
        return Conditional(self.vectors, self.values + self.floor + noise[..., None], scaled, out)

    def _doubtful_novelty(self, count: int) -> float:
        """The novelty from which other explanations are looked for."""
        limit = self._unusual(count, 3)
        return min(limit, 1 + self.noise_price / count) if self.is_fragile else limit

    def _unusual(self, count: int, spreads: float) -> float:
        """The novelty of `count` readings that lies so many of its `spreads` above 1."""
        return 1 + spreads * max(self.novelty_spread, (2 / count) ** 0.5)

    def widening(self, novelty: HostArray, count: int) -> HostArray:
        """An unusual novelty itself. A low one narrows the bars of a complete snapshot, as far as it is not chance.

        Folds that learn from a share of the record overstate the variance of the error by at most that share.
        """
        is_real = max(0.0, 1 - 2 / count / max(self.novelty_spread, 1e-3) ** 2) * (count == len(self.values))
        narrowed = np.clip(1 + is_real * (novelty - 1), self.share_learnt, 1)
        return np.where(novelty > self._unusual(count, 2), novelty, narrowed)

    @cached_property
    def _prices(self) -> HostArray:
        """(C,): what stands for a reading's share of -2 log likelihood if it is rejected."""
        return self.fault_price + np.log(squared(self.vectors) @ (self.values + self.floor))

    @cached_property
    def _complete(self) -> tuple[HostArray, HostArray, HostArray]:
        """With no reading missing: the matrix that gives z over its limit; and what turns that into the leave-one-out
        residuals, and its products with the readings into the novelty."""
        precision = (
            (self.vectors / (self.values + self.floor)) @ adjoint(self.vectors) / self.units / self.units[:, None]
        )
        diagonal = precision.diagonal().real
        limits = np.sqrt(diagonal) * self.z_limits
        return precision / limits[:, None], limits / diagonal, limits / len(limits)


def _alike(is_out: HostArray) -> list[HostArray]:
    """Masks of the snapshots that have equally many readings out."""
    counts = is_out.sum(axis=0)
    return [counts == count for count in np.unique(counts)]


def _positions(is_out: HostArray) -> HostArray:
    """(T, d), from a mask (C, T) with d in each column."""
    return np.nonzero(is_out.T)[1].reshape(is_out.shape[1], -1)
