"""What each dimension counts: time, space, levels, components, runs, lead times, versions, or something unknown."""

from __future__ import annotations

import re
from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Any

from ..messages import either, message
from .coordinates import cartesian_axis, declared, declares_time, holds_dates, is_position, is_time_name

if TYPE_CHECKING:
    import xarray

_CHOICES = ("space", "component", "run")
_NAMES = {
    role: re.compile(names)
    for role, names in {
        "run": r"((ens|ensemble)_?)?members?(_id)?|ens|ensembles?|reali[sz]ations?|runs?|number",
        "version": r"expver",
        "lead": r"steps?|lead(_?time)?s?|forecast_(period|hour)|prediction_timedelta|fhr",
        "component": r"(n|num|vec|vector)?_?(comp|cmpt|component)s?|vec(tor)?|xyz|uvw?|variables?",
        "level": r"(n_?|[a-z]|nav_|model_|pressure_|soil_|sig|nvert)?"
        r"(lev|level|lay|layer|depth|height)s?([\d_]\w*|[tuvw])?"
        r"|s_(rho|w)|bottom_top\w*|sigma\w*|alt(itude)?|pres(sure)?|isobaric\w*|hybrid|height\w+|depth\w+"
        r"|p(full|half)|s[tw]_ocean|n?z[a-z]?(_\w+)?|n?k",
        "space": r"(n_?)?([xyijr]|rlat|rlon|lat(itude)?|lon(gitude)?)s?([\dchqtuv]|_\w+)?|theta|phi|radius|width"
        r"|(n_?|n?mesh\w*_n?)?(cell|node|point|face|edge|ele|elem|element|pixel|row|col|column|station|site|location"
        r"|probe|sensor)s?([\d_]\w*)?|vertex|values|space|(eta|xi)_\w+|(south_north|west_east)\w*"
        r"|(axis|dim_|phony_dim_)\d+\w*",
    }.items()
}
_LENGTHS = re.compile(r"[kcmuµ]?m|(kilo)?met(er|re)s?|deg(rees?)?|rad(ians?)?|h?pa|mb(ar)?|millibars?|dbar|px|pixels?")


def time_dim(array: xarray.DataArray | xarray.Dataset) -> str | None:
    """The dimension along which time runs, or None if that is unclear.

    Dates count most, then CF attributes, then usual names. Where several dimensions have the same claim,
    the only one longer than 1 is taken. Beside the dates of forecasts, their lead time has no claim.

    Examples
    --------
    >>> import xarray
    >>> time_dim(xarray.DataArray([[1.0]], dims=("x", "timestep")))
    'timestep'
    """
    labels, sizes = {name: label for name, label in array.coords.variables.items() if label.ndim == 1}, array.sizes
    dated = [name for name, label in labels.items() if holds_dates(label)]
    marked = [name for name, label in labels.items() if declares_time(label)]
    has_start = any(name in sizes for name in (*dated, *marked))
    claims = (
        [dim for dim in sizes if dim in dated],
        [dim for dim in sizes if dim in marked],
        [dim for dim in sizes if str(dim).lower() == "time"],
        [dim for dim in sizes if is_time_name(dim) and not (has_start and _is_lead(dim, labels.get(dim)))],
        [labels[name].dims[0] for name in (*dated, *marked)],
    )
    for longer_than in (1, -1):
        for claim in claims:
            if dims := {dim for dim in claim if sizes[dim] > longer_than}:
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
        if is_declared or (_NAMES["run"].fullmatch(str(name).lower()) and (name in dims or name != "number")):
            dim = labels[name].dims[0] if name in labels else name
            return str(dim if is_declared and dim in dims and dim != time_dim(array) else name)
    return None


def dimension_roles(array: xarray.DataArray, given: Mapping[Any, str]) -> dict[Any, str]:
    """The role of each dimension, where `given` does not have it.

    Examples
    --------
    >>> import numpy as np, xarray
    >>> dimension_roles(xarray.DataArray(np.ones((2, 2, 2, 2)), dims=("time", "band", "s_rho", "node")), {})
    {'time': 'time', 'band': 'unknown', 's_rho': 'level', 'node': 'space'}
    """
    known = dict(given)
    if "time" not in (known.get(dim) for dim in array.dims):
        known.setdefault(time_dim(array), "time")
    labels = array.coords.variables
    return {dim: known.get(dim) or _role(dim, labels) for dim in array.dims}


def is_level(name: Hashable, label: Any) -> bool:
    """Whether a coordinate is a height, a depth, a pressure or the like."""
    return bool(declared(label) & {"Z", "vertical"} or _NAMES["level"].fullmatch(str(name).lower()))


def checked_axes(axes: Any) -> dict[Any, str]:
    """The option `axes`."""
    if axes is not None and not (isinstance(axes, Mapping) and all(role in _CHOICES for role in axes.values())):
        raise ValueError(message("`axes` must give each dimension one of {}; got {!r}", ", ".join(_CHOICES), axes))
    return dict(axes or {})


def require_space(array: xarray.DataArray, given: Mapping[Any, str], title: str, *, runs_too: bool = False) -> None:
    """Refuse a dimension that would be taken for space without being known as that.

    `runs_too` is for a caller who has said that no dimension counts runs.
    """
    roles = dimension_roles(array, given)
    grid = {dim: role for dim, role in roles.items() if role != "time" and array.sizes[dim] > 1}
    is_named = any(array[dim].dtype.kind in "OSUT" for dim in grid)
    # A sole dimension lists the points, and a grid that is all anonymous is like a bare array.
    if len(grid) == 1 or (set(grid.values()) == {"unknown"} and len(grid) <= 3 and not is_named):
        return
    for dim, role in grid.items():
        if role in ("space", "level") or (role in ("run", "unknown") and runs_too):
            continue
        one = either(f"choose one with .sel({dim}=...)", f"choose one with --region {dim}=VALUE")
        if role == "lead":
            text = "{} holds forecasts that overlap, or whose times are not known: {!r} is their lead time; {}"
            raise ValueError(message(text, title, dim, one))
        how = either(f"axes={{{dim!r}: 'space'}}", f"--axes {dim}=space")
        text = (
            "what does the dimension {!r} of {} count? If it is one of space, give {}; for the parts of a vector or "
            "several variables, say component there; for runs, give `run_axis`={!r}; or {}"
        )
        raise ValueError(message(text, dim, title, how, dim, one))


def _role(dim: Hashable, labels: Mapping[Any, Any]) -> str:
    along = {name: label for name, label in labels.items() if dim in label.dims}
    own = [label for label in along.values() if label.ndim == 1]
    if any(label.attrs.get("standard_name") == "realization" for label in own):
        return "run"
    if _is_lead(dim, labels.get(dim)):
        return "lead"
    if dim in along and declared(along[dim]) & {"Z", "vertical"}:
        return "level"
    if any(is_position(name, label) and cartesian_axis(name, label) != "Z" for name, label in along.items()):
        return "space"
    if role := next((role for role, names in _NAMES.items() if names.fullmatch(str(dim).lower())), None):
        return role
    if any(declared(label) & {"X", "Y"} or "cf_role" in label.attrs for label in along.values()):
        return "space"
    if any(declared(label) & {"Z", "vertical"} for label in own):
        return "level"
    if any(_LENGTHS.fullmatch(str(label.attrs.get("units", "")).lower()) for label in own):
        return "space"
    is_vector = (
        dim in along and along[dim].size in (2, 3) and {str(c).lower() for c in along[dim].values} <= {*"uvwxyz"}
    )
    return "component" if is_vector else "unknown"


def _is_lead(dim: Hashable, label: Any) -> bool:
    is_declared = label is not None and (label.dtype.kind == "m" or "forecast_period" in map(str, label.attrs.values()))
    return is_declared or bool(_NAMES["lead"].fullmatch(str(dim).lower()))
