"""A window is the readings of one snapshot and of the steps before it, newest first."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..backend import Array, HostArray, namespace, take
from ..linalg.basics import adjoint, real, squared_norms


class Chronology(NamedTuple):
    """The `ticks` (M,) of a record count its steps, and leap between runs.

    A snapshot that `is_copy` of an earlier one, as in a strictly periodic record, is neither learnt from nor held out.
    The first of such takes the past of the `latest`, since it may have none of its own.
    """

    ticks: HostArray
    latest: HostArray
    is_copy: HostArray

    def past(self, n_past: int) -> HostArray:
        """As `past_of`."""
        return np.vstack([np.arange(len(self.ticks)), past_of(self.ticks, n_past)[1:, self.latest]])

    def has_past(self, n_past: int) -> HostArray:
        return np.asarray((self.past(n_past) >= 0).all(axis=0))


def past_of(ticks: HostArray, n_past: int) -> HostArray:
    """(1 + n_past, T): the snapshot that lies so many steps before each, or -1. `ticks` count the steps."""
    order = np.argsort(ticks, kind="stable")
    wanted = ticks - np.arange(n_past + 1)[:, None]
    found = order[np.minimum(np.searchsorted(ticks[order], wanted), len(ticks) - 1)]
    return np.where(ticks[found] == wanted, found, -1)


def windows_at(readings: Array, past: HostArray) -> Array:
    """((1 + n_past) C, T) from `readings` (C, M), with NaN where `past` has no snapshot."""
    xp = namespace(readings)
    if (past < 0).any():
        readings = xp.concat([readings, xp.full_like(readings[:, :1], xp.nan)], axis=1)
    taken = take(readings.mT, np.where(past < 0, readings.shape[1] - 1, past).T.ravel())
    return xp.reshape(taken, (past.shape[1], -1)).mT


def lag_weights(n_past: int, oldest: float, n_channels: int) -> HostArray:
    """Each entry's factor. Their squares fall evenly in the logarithm to the share `oldest`, and add up to 1."""
    squares = np.repeat(oldest ** (np.arange(n_past + 1) / max(n_past, 1)), n_channels)
    return np.sqrt(squares / squares.sum())


def squared_distances(landmarks: Array, windows: Array) -> Array:
    """(m, T), between the columns of both."""
    squares = real(adjoint(landmarks) @ windows) * -2
    squares += squared_norms(landmarks)[:, None]
    squares += squared_norms(windows)
    return squares
