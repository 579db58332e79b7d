"""Points that have no value at any time: they take their means and amplitudes from the points around them."""

from __future__ import annotations

import math

import numpy as np

from ..backend import Array, HostArray, backend_of, namespace
from ..linalg.basics import cast, squared
from .pyramid import Pyramid
from .regression import PointFits, Regression

_DAMPING = 0.01
_ROWS_AT_ONCE = 8
_TRIALS, _HIDDEN_SHARE = 4, 0.03


def extend_fits(fits: PointFits, is_unseen: HostArray, regression: Regression, pyramid: Pyramid) -> Array:
    """Overwrite `fits` where `is_unseen` (n,). Returns (n, 1), the error variance that this adds."""
    backend, xp = backend_of(fits.mean), namespace(fits.mean)

    def interpolated(values: Array, is_known: Array) -> tuple[Array, Array]:
        known = cast(is_known, fits.moments.dtype)
        cover, level = pyramid.cover(known), cast(known, values.dtype).mT @ values / xp.sum(known)
        smooth = level + pyramid.interpolated(known * (values - level), cover, _DAMPING)
        return xp.where(is_known, values, smooth), pyramid.depth(cover)

    is_known = backend.asarray(~is_unseen[:, None])
    for table in (fits.mean[None, :], fits.amplitudes, fits.moments, fits.overlaps):
        for start in range(0, table.shape[0], _ROWS_AT_ONCE):
            rows = slice(start, min(start + _ROWS_AT_ONCE, table.shape[0]))
            values, depth = interpolated(table[rows, :].mT, is_known)
            table[rows, :] = values.mT
    fits.moments[...] = xp.abs(fits.moments)

    # The error is measured on a few snapshots of the modes' estimate, under the same holes in other places.
    n_points, n_times = len(is_unseen), regression.times.shape[1]
    field = regression.anomalies(fits, backend.arange(n_times)[:: n_times // _ROWS_AT_ONCE + 1])
    field += (fits.mean - xp.mean(fits.mean))[:, None] / regression.scale
    squares, depths, holes = 0.0, 1e-30, np.flatnonzero(is_unseen)
    copies = math.ceil(_HIDDEN_SHARE * n_points / len(holes))
    for shifts in np.random.default_rng(0).integers(n_points, size=(_TRIALS, copies, 1)):
        is_hidden = np.isin(np.arange(n_points), (holes + shifts) % n_points) & ~is_unseen
        is_hidden[is_unseen.argmin()] = False
        estimate, trial_depth = interpolated(field, is_known & backend.asarray(~is_hidden[:, None]))
        squares += float(xp.sum(squared(estimate - field))) / field.shape[1]
        depths += float(xp.sum(xp.where(backend.asarray(is_hidden[:, None]), trial_depth + 0.1, 0.0)))
    return xp.where(is_known, 0.0, squares / depths * (depth + 0.1))
