"""Interpolation in time: simple kriging of a point's anomaly from the snapshots before and after."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..backend import Array, HostArray, namespace, take
from ..linalg.basics import cast

FAR = 1e5
"""Snapshots this many steps apart are unrelated, as those of two runs are."""
# A snapshot with less than this share of the usual values is passed over for the next.
_SPARSE = 0.15
_FAINT = 0.05


@dataclass(frozen=True)
class Autocorrelation:
    """exp(-(lag / time_scale)^power), with lags in steps."""

    time_scale: float
    power: float

    @classmethod
    def of(cls, anomalies: HostArray, times: HostArray) -> Autocorrelation:
        """From `anomalies` (n, M), with NaN in the gaps, at snapshots that are one or two apart."""
        order = np.argsort(times)
        order = order[~np.isnan(anomalies[:, order]).all(axis=0)]
        anomalies, times = anomalies[:, order], times[order]
        pairs = []
        for apart in (1, 2):
            early, late = anomalies[:, :-apart], anomalies[:, apart:]
            sums = (
                np.nansum(squares, axis=0) for squares in (abs(early - late) ** 2, abs(early) ** 2 + abs(late) ** 2)
            )
            pairs.append(np.stack([times[apart:] - times[:-apart], *sums]))
        lags, changes, sizes = np.concatenate(pairs, axis=1)
        is_used = (lags > 0) & (lags < FAR) & (sizes > 0)
        lags, changes, sizes = np.log(lags[is_used]), changes[is_used], sizes[is_used]
        groups = np.unique(np.round(2 * lags), return_inverse=True)[1]
        weights = np.bincount(groups, sizes)
        correlations = 1 - np.bincount(groups, changes) / weights
        lags = np.bincount(groups, sizes * lags) / weights
        if not len(weights) or correlations[0] < _FAINT:
            return UNRELATED
        # log(-log(correlation)) is a line in log(lag).
        heights = np.log(-np.log(np.clip(correlations, _FAINT / 5, 1 - 1e-6)))
        power = float(np.clip(np.polyfit(lags, heights, 1, w=weights**0.5)[0], 0.2, 2)) if len(lags) > 1 else 1.0
        return cls(float(np.exp(np.average(lags - heights / power, weights=weights))), power)

    def __call__(self, lags: HostArray) -> HostArray:
        return np.where(lags < FAR, np.exp(-((lags / self.time_scale) ** self.power)), 0)


UNRELATED = Autocorrelation(1e-3, 1.0)


@dataclass(frozen=True)
class Adjacent:
    """For each of M snapshots, the nearest earlier and later one that holds enough values. All are (2, M)."""

    columns: HostArray
    weights: HostArray
    explained: HostArray
    """The share of the variance that each side accounts for."""
    exists: HostArray

    @classmethod
    def of(cls, times: HostArray, counts: HostArray, correlation: Autocorrelation) -> Adjacent:
        """`times` are in steps, and `counts` are each snapshot's values."""
        sources = np.flatnonzero(counts >= _SPARSE * counts[counts > 0].mean()) if counts.any() else np.arange(1)
        sources = sources[np.argsort(times[sources], kind="stable")]
        places = np.stack([np.searchsorted(times[sources], times) - 1, np.searchsorted(times[sources], times, "right")])
        columns = sources[np.clip(places, 0, len(sources) - 1)]
        lags = np.where((places >= 0) & (places < len(sources)), np.abs(times[columns] - times), FAR)
        own, mutual = correlation(lags), correlation(lags.sum(axis=0))
        weights = (own - mutual * own[::-1]) / (1 - mutual**2 + 1e-9)
        return cls(columns, weights, weights * own, lags < FAR)


def remoteness(is_missing: Array, times: HostArray) -> Array:
    """(M, n): how many snapshots each value is from the nearest that its point has, as log2 and rounded down."""
    xp, order = namespace(is_missing), np.argsort(times, kind="stable")
    places, levels = np.argsort(order), xp.zeros_like(is_missing, dtype=xp.int8)
    for level in range(len(times).bit_length() - 1):
        before, after = (order[np.clip(places + shift, 0, len(times) - 1)] for shift in (-(2**level), 2**level))
        is_missing = is_missing & take(is_missing, before) & take(is_missing, after)
        if not bool(xp.any(is_missing)):
            break
        levels += cast(is_missing, xp.int8)
    return levels
