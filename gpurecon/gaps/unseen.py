"""Points that have no value at any time: they take their means and amplitudes from the points around them."""

from __future__ import annotations

import math

import numpy as np

from ..backend import Array, HostArray, backend_of, namespace, take, to_host
from ..linalg.basics import cast, real_dtype, squared
from .pyramid import Pyramid
from .regression import GapRegression, PointFits
from .variance import ErrorModel, Surroundings

_DAMPING = 0.01
_ROWS_AT_ONCE = 8
_TRIALS, _HIDDEN_SHARE = 4, 0.03
_MOST_SCORED = 2**11
# The known points over which the field's variance is taken: close by, and in the region.
_CLOSE, _REGION = 3, 32


def extend_fits(
    fits: PointFits, is_unseen: HostArray, is_cut_off: HostArray, regression: GapRegression, pyramid: Pyramid
) -> Array:
    """Overwrite `fits` where `is_unseen` (n,). Returns (n, 1), the error variance that this adds.

    The points that are `is_cut_off` (n,) have no path to a seen one.
    """
    backend, xp = backend_of(fits.mean), namespace(fits.mean)
    known = backend.asarray(~is_unseen[:, None], fits.moments.dtype)
    for table in (fits.mean[None, :], fits.amplitudes, fits.moments, fits.overlaps):
        for start in range(0, table.shape[0], _ROWS_AT_ONCE):
            rows = slice(start, min(start + _ROWS_AT_ONCE, table.shape[0]))
            table[rows, :] = _interpolated(table[rows, :].mT, known, pyramid).mT
    fits.moments[...] = xp.abs(fits.moments)

    # The error is measured on a few snapshots of the modes' estimate, under further holes.
    n_times, rng = regression.times.shape[1], np.random.default_rng(0)
    field = regression.anomalies(fits, backend.arange(n_times)[:: n_times // _ROWS_AT_ONCE + 1])
    field += (fits.mean - xp.mean(fits.mean))[:, None] / regression.scale
    around = _around(field, known, xp.ones_like(known), pyramid)
    # Nothing ties a lake to the sea that it is filled from, so it could be like any point of the field.
    squares = xp.mean(squared(field - xp.mean(field, axis=0)), axis=1, keepdims=True)
    variance = (squares + xp.mean(squares)) * backend.asarray(is_cut_off[:, None], known.dtype)
    # A coast is harder to fill than the open sea, and the middle of a hole harder than its rim.
    for holes in (_moved(is_unseen, rng), _rims(is_unseen, known, pyramid)):
        if errors := _error_model(field, is_unseen, holes, pyramid, rng):
            variance = xp.maximum(variance, errors.variance(*_terms(*around)))
    return (1 - known) * variance


def _interpolated(values: Array, known: Array, pyramid: Pyramid) -> Array:
    """`values` (n, T) where `known` (n, 1) is 1, and a smooth field between."""
    xp = namespace(values)
    level = cast(known, values.dtype).mT @ values / xp.sum(known)
    smooth = level + pyramid.interpolated(known * (values - level), pyramid.cover(known), _DAMPING)
    return xp.where(known > 0, values, smooth)


def _moved(is_unseen: HostArray, rng: np.random.Generator) -> list[HostArray]:
    """For each trial, the points of the real holes in other places."""
    n_points, holes = len(is_unseen), np.flatnonzero(is_unseen)
    copies = math.ceil(_HIDDEN_SHARE * n_points / len(holes))
    return [(holes + shifts) % n_points for shifts in rng.integers(n_points, size=(_TRIALS, copies, 1))]


def _rims(is_unseen: HostArray, known: Array, pyramid: Pyramid) -> list[HostArray]:
    """For one trial, as many points as the holes have, from the nearest to them."""
    nearness = to_host(pyramid.blurred(1 - known + pyramid.widely_blurred(1 - known) / 100))[:, 0] * ~is_unseen
    count = min(np.count_nonzero(is_unseen), np.count_nonzero(nearness), np.count_nonzero(~is_unseen) // 2)
    return [np.argsort(-nearness, kind="stable")[:count]]


def _error_model(
    field: Array, is_unseen: HostArray, holes: list[HostArray], pyramid: Pyramid, rng: np.random.Generator
) -> ErrorModel | None:
    """Of interpolating `field` (n, T) into each of the `holes` in turn. None if they hide nothing."""
    backend, found = backend_of(field), []
    # To a hole that is tried, the real ones are as land is to them.
    sea = backend.asarray(~is_unseen[:, None], real_dtype(field))
    for hole in holes:
        is_hidden = np.isin(np.arange(len(is_unseen)), hole) & ~is_unseen
        is_hidden[is_unseen.argmin()] = False
        known = backend.asarray(~(is_unseen | is_hidden)[:, None], sea.dtype)
        scored = rng.permutation(np.flatnonzero(is_hidden))[:_MOST_SCORED]
        arrays = squared(_interpolated(field, known, pyramid) - field), *_around(field, known, sea, pyramid)
        found.append(np.broadcast_arrays(*(to_host(take(array, scored)) for array in arrays)))
    squares, *around = (np.concatenate(arrays).reshape(-1, 1) for arrays in zip(*found, strict=True))
    return ErrorModel.of(squares, *_terms(*around)) if len(squares) else None


def _around(field: Array, known: Array, sea: Array, pyramid: Pyramid) -> list[Array]:
    """Each (n, 1): the depth in a hole of the `sea`, and the known `field`'s variance close by and in the region."""
    spreads = (pyramid.blurred(pyramid.spread(field, known, fewest)) for fewest in (_CLOSE, _REGION))
    pairs = zip(pyramid.cover(known), pyramid.cover(sea), strict=True)
    return [pyramid.depth([(counts, share / (whole + 1e-6)) for (counts, share), (_, whole) in pairs]), *spreads]


def _terms(depth: Array, close: Array, region: Array) -> tuple[Array, Surroundings]:
    """As `ErrorModel` takes them."""
    xp, zeros = namespace(depth), 0 * depth
    return xp.concat([region, zeros + 1], axis=1), Surroundings(zeros, zeros, depth, close, zeros + 1, zeros)
