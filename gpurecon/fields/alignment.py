"""Bringing labelled data to the order of a known grid, or refusing them."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..backend import HostArray
from ..messages import message
from ..roles import geographic_claim, is_in_radians
from .layout import Labels, Variable


def aligned(array: Any, variable: Variable, title: str, *, partial: bool = False) -> Any:
    """The DataArray `array` with its points in the order of `variable`. With `partial` it may lack dimensions."""
    labels = variable.labels
    assert labels is not None
    if not partial:
        check_units(array, labels, title)
    for dim, size in zip(labels.dims, variable.grid, strict=True):
        if dim not in array.dims and (size == 1 or partial):
            array = array if partial else array.expand_dims(dim)
        elif array.sizes.get(dim) != size:
            expected = dict(zip(labels.dims, variable.grid, strict=True))
            raise ValueError(
                message("another grid for {}: got sizes {}, expected {}", title, dict(array.sizes), expected)
            )
        else:
            array = _reordered(array, dim, labels)
    for name, known in labels.coords.items():
        if known.dims and name in array.coords and set(array[name].dims) == set(known.dims):
            values = array[name].transpose(*known.dims).values
            if not (same := _close(values, known.values, _is_longitude(name, known))).all():
                at = np.unravel_index(same.argmin(), same.shape)
                text = "another grid for {}: {} is {} where the training data had {}; interpolate to their grid first"
                raise ValueError(message(text, title, name, values[at], known.values[at]))
    return array


def check_units(array: Any, labels: Labels, title: str) -> None:
    known, given = labels.attrs.get("units"), array.attrs.get("units")
    if known and given and unit_key(known) != unit_key(given):
        raise ValueError(
            f"the units of {title} are {given!r}, but those of the training data were {known!r}; convert the "
            "values, or if both mean the same, set attrs['units'] to match"
        )


def unit_key(units: Any) -> str:
    """`units` with the usual spellings of one unit made equal."""
    key = "".join(str(units).lower().replace("_", " ").split())
    for word in ("degrees", "degree", "deg", "°"):
        key = key.removeprefix(word)
    return {"celsius": "c", "kelvin": "k"}.get(key, key).replace("**", "").replace("^", "").replace("s-1", "/s")


def _reordered(array: Any, dim: str, labels: Labels) -> Any:
    names = [name for name, known in labels.coords.items() if known.dims == (dim,) and name in array.coords]
    names = [dim] if dim in names else [name for name in names if array[name].dims == (dim,)]
    if not names:
        return array
    known, given = [], []
    for name in names:
        wraps = _is_longitude(name, labels.coords[name])
        known.append(_key(labels.coords[name].values, wraps))
        given.append(_key(array[name].values, wraps))
    if all(np.array_equal(one, other) for one, other in zip(known, given, strict=True)):
        return array
    index = np.empty(len(known[0]), np.int64)
    index[np.lexsort(known)] = np.lexsort(given)
    if (np.diff(index) == 1).all():
        return array
    # A slice makes a view, where an index array makes a copy.
    return array.isel({dim: slice(None, None, -1) if (np.diff(index) == -1).all() else index})


def _key(values: HostArray, wraps: bool) -> HostArray:
    if values.dtype.kind not in "iuf":
        return values.astype(str)
    return ((values + 1e-3) % 360 if wraps else values).astype(np.float32 if values.dtype.kind == "f" else values.dtype)


def _is_longitude(name: str, known: Any) -> bool:
    return bool(geographic_claim(name, known, "longitude")) and not is_in_radians(known)


def _close(given: HostArray, known: HostArray, wraps: bool) -> HostArray:
    """Equal but for rounding to single precision; longitudes also but for whole turns."""
    if known.dtype.kind not in "iuf" or given.dtype.kind not in "iuf":
        return np.asarray(given.astype(str) == known.astype(str))
    difference = given.astype(float) - known
    difference = (difference + 180) % 360 - 180 if wraps else difference
    tolerance = 2e-7 * (360 if wraps else np.nanmax(np.abs(known)))
    return np.asarray((np.abs(difference) <= tolerance) | (np.isnan(given) & np.isnan(known)))
