"""What the dimensions, variables and coordinates of labelled data stand for."""

from __future__ import annotations

import re
from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import xarray

_TIME_NAMES = re.compile(
    r"t|times?|time_?(steps?|stamp|counter|index|\d+)|(valid|ocean)_time|dates?|datetime|snapshots?|frames?"
    r"|steps?|days?|months?|years?"
)
_RUN_NAMES = re.compile(r"((ens|ensemble)_?)?members?(_id)?|ens|ensembles?|reali[sz]ations?|runs?")
_GEOGRAPHIC = {
    "latitude": (r"degrees?_?n(orth)?", r"(nav_|x|t|u|v|geo)?lat(itude)?s?(_rho|_u|_v|_?cell)?"),
    "longitude": (r"degrees?_?e(ast)?", r"(nav_|x|t|u|v|geo)?lon(g|gitude)?s?(_rho|_u|_v|_?cell)?"),
}


def time_dim(array: xarray.DataArray | xarray.Dataset) -> str | None:
    """The dimension along which time runs, or None if that is unclear.

    Dates count most, then CF attributes, then usual names. Where several dimensions have the same claim,
    the only one longer than 1 is taken.

    Examples
    --------
    >>> import xarray
    >>> time_dim(xarray.DataArray([[1.0]], dims=("x", "timestep")))
    'timestep'
    """
    labels = [c.variable for c in array.coords.values() if c.ndim == 1]
    marked = [label for label in labels if _holds_dates(label) or _declares_time(label)]
    labelled = [dim for dim in array.dims if dim in array.coords]
    claims = (
        [dim for dim in labelled if _holds_dates(array[dim].variable)],
        [dim for dim in labelled if _declares_time(array[dim].variable)],
        [dim for dim in array.dims if str(dim).lower() == "time"],
        [dim for dim in array.dims if is_time_name(dim)],
        [label.dims[0] for label in marked],
    )
    for longer_than in (1, -1):
        for claim in claims:
            if dims := {dim for dim in claim if array.sizes[dim] > longer_than}:
                return str(dims.pop()) if len(dims) == 1 else None
    return None


def run_coordinate(array: xarray.DataArray) -> str | None:
    """The dimension, or the coordinate along one, that counts several runs: by CF's name for that, or a usual one.

    Examples
    --------
    >>> import xarray
    >>> run_coordinate(xarray.DataArray([[[1.0]], [[2.0]]], dims=("member", "time", "x")))
    'member'
    """
    # With only two dimensions, those are the points and the snapshots.
    dims = [dim for dim, size in array.sizes.items() if size > 1 and array.ndim > 2]
    labels = {name: label for name, label in array.coords.variables.items() if label.ndim == 1 and label.size > 1}
    for name in [*dims, *(name for name in labels if name not in array.dims)]:
        is_declared = name in labels and labels[name].attrs.get("standard_name") == "realization"
        if is_declared or _RUN_NAMES.fullmatch(str(name).lower()):
            dim = labels[name].dims[0] if name in labels else name
            return str(dim if is_declared and dim in dims and dim != time_dim(array) else name)
    return None


def field_names(dataset: xarray.Dataset) -> list[str]:
    """The data variables that are numeric fields over time: no bounds, series, static masks or text.

    Examples
    --------
    >>> import xarray
    >>> field_names(xarray.Dataset({"sst": (("time", "x"), [[1.0, 2.0]]), "mask": ("x", [1, 0])}))
    ['sst']
    """
    return [name for name in numeric_names(dataset) if dataset[name].ndim > 1 and time_dim(dataset[name])]


def numeric_names(dataset: xarray.Dataset) -> list[str]:
    """The numeric data variables that are not the bounds of a coordinate."""
    bounds = {
        str(notes[key])
        for variable in dataset.variables.values()
        for notes in (variable.attrs, variable.encoding)
        for key in ("bounds", "climatology")
        if key in notes
    }
    return [
        str(name)
        for name, variable in dataset.data_vars.items()
        if variable.dtype.kind in "iufc"
        and name not in bounds
        and not re.search(r"(^|_)(bnds|bounds)(_|$)", str(name).lower())
    ]


def latitude_longitude(array: xarray.DataArray | xarray.Dataset) -> tuple[str, str] | None:
    """The names of the true geographic coordinates, or None without both.

    They may be 1-D, curvilinear or unstructured. The axes of a rotated-pole grid do not count.

    Examples
    --------
    >>> import xarray
    >>> latitude_longitude(xarray.DataArray([[1.0]], coords={"Lat": [0.0], "Lon": [0.0]}))
    ('Lat', 'Lon')
    """
    found = []
    for kind in _GEOGRAPHIC:
        claims = {
            str(name): (label.ndim > 0, claim)
            for name, label in array.coords.items()
            if (claim := geographic_claim(name, label.variable, kind))
        }
        if not claims:
            return None
        found.append(max(claims, key=claims.__getitem__))
    return found[0], found[1]


def geographic_claim(name: Hashable, label: Any, kind: str) -> int:
    """How surely `label` is the "latitude" or "longitude": 2 by CF attributes, 1 by name, else 0."""
    units = str(label.attrs.get("units", "")).strip().lower().replace(" ", "_")
    standard_name = str(label.attrs.get("standard_name", ""))
    if label.dtype.kind not in "iuf" or standard_name.startswith(("grid_", "projection_")):
        return 0
    if units.startswith("rad") or units in ("m", "km"):
        return 0
    if standard_name == kind or re.fullmatch(_GEOGRAPHIC[kind][0], units):
        return 2
    return int(geographic_kind(name) == kind)


def geographic_kind(name: Hashable) -> str | None:
    """Whether a name is a usual one for "latitude" or for "longitude"."""
    return next((k for k, (_, names) in _GEOGRAPHIC.items() if re.fullmatch(names, str(name).lower())), None)


def is_time_name(name: Hashable) -> bool:
    return bool(_TIME_NAMES.fullmatch(str(name).lower()))


def is_time(name: Hashable, label: xarray.Variable, *, or_duration: bool = False) -> bool:
    """Whether a variable holds times, by its values, its attributes or its name."""
    if or_duration and label.attrs.get("units") in ("days", "hours", "minutes", "seconds", "s"):
        return True
    return _holds_dates(label) or _declares_time(label) or str(name).lower() == "time"


def _holds_dates(label: Any) -> bool:
    if label.dtype.kind == "O" and label.size:
        return hasattr(label.values.flat[0], "timetuple")
    return bool(label.dtype.kind == "M")


def _declares_time(label: Any) -> bool:
    return (
        str(label.attrs.get("axis", "")).upper() == "T"
        or str(label.attrs.get("standard_name", "")) == "time"
        or " since " in str(label.attrs.get("units", ""))
    )
