"""xarray objects to arrays and labels, and back. xarray is imported only once the caller has used it."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from ..messages import message
from ..roles import attributes_of, field_names, geographic_kind, latitude_longitude, time_dim
from .alignment import aligned
from .layout import Coordinate, Labels, Layout, Variable

Times: TypeAlias = dict[str, Any]
"""The coordinates along time, as xarray variables on the layout's time dimension; scalars for one snapshot."""


def is_dataarray(data: Any) -> bool:
    return "xarray" in sys.modules and isinstance(data, sys.modules["xarray"].DataArray)


def is_dataset(data: Any) -> bool:
    return "xarray" in sys.modules and isinstance(data, sys.modules["xarray"].Dataset)


def layout_of(dataset: Any, time_axis: int | str | None) -> Layout:
    """The fields of a Dataset. Those on one grid take the order of dimensions of the first."""
    if not (dataset_fields := field_names(dataset, time_axis)):
        text = (
            "none of the variables {} is a field over a dimension known as time; name that with `time_axis`, one of {}"
        )
        raise ValueError(message(text, list(dataset.data_vars), list(dataset.dims)))
    orders: dict[frozenset[str], tuple[str, ...]] = {}
    arrays = [dataset[name] for name in dataset_fields]
    arrays = [array.transpose(*orders.setdefault(frozenset(array.dims), array.dims)) for array in arrays]
    return Layout(tuple(variable_of(array.name, array, time_axis) for array in arrays), "dataset", dict(dataset.attrs))


def variable_of(name: Any, array: Any, time_axis: int | str | None) -> Variable:
    dims = array.dims
    time = time_dim(array) if time_axis is None else time_axis
    if isinstance(time, int | np.integer) and -len(dims) <= time < len(dims):
        time = dims[time]
    if time not in dims:
        problem = "cannot tell which dimension is time" if time is None else f"there is no dimension {time!r}"
        raise ValueError(message("{}; name one of {} with `time_axis`", problem, list(dims)))
    if len(dims) < 2 or not array.size:
        raise ValueError(f"the data must have points and snapshots; got sizes {dict(array.sizes)}")
    # Of several latitudes the first counts, so the one that the array lists goes before the others.
    geographic = latitude_longitude(array) or ()
    rivals = [key for key, label in array.coords.variables.items() if key not in geographic and geographic_kind(key)]
    coords = {
        str(key): Coordinate(label.dims, np.array(label.values), _without_bounds(label.attrs))
        for key, label in sorted(array.coords.variables.items(), key=lambda item: item[0] in rivals)
        if time not in label.dims and label.dtype.kind != "V" and not _is_stacked(array, key)
    }
    grid = tuple(dim for dim in dims if dim != time)
    labels = Labels(grid, str(time), coords, attributes_of(array))
    return Variable(name, tuple(array.sizes[dim] for dim in grid), dims.index(time), labels)


def values_on_grid(array: Any, variable: Variable, title: str) -> Any:
    """The values of a DataArray in the order of `variable`; not loaded if they are in a file or in Dask."""
    if (labels := variable.labels) is not None:
        array = aligned(array, variable, title)
        extra = [dim for dim in array.dims if dim not in labels.dims]
        time = _time_among(array, extra, labels, title)
        array = array.squeeze([dim for dim in extra if dim != time], drop=True)
        at = variable.time_axis
        order = labels.dims if time is None else (*labels.dims[:at], time, *labels.dims[at:])
        array = array if array.dims == order else array.transpose(*order)
    from ..roles.lazy import is_in_file

    return array.variable if is_in_file(array.variable) else array.data


def times_of(arrays: Sequence[Any], layout: Layout) -> Times | None:
    """The dates of one run."""
    labels = layout.variables[0].labels
    if labels is None or not is_dataarray(arrays[0]):
        return None
    found = []
    for array, variable in zip(arrays, layout.variables, strict=True):
        grid = variable.labels.dims if variable.labels else ()
        if is_dataarray(array):
            time = _time_among(array, [dim for dim in array.dims if dim not in grid], labels, variable.title)
            found.append(times_along(array, time, labels.time_dim))
    dates = [times[labels.time_dim] for times in found if labels.time_dim in times]
    if any(not dates[0].equals(other) for other in dates[1:]):
        raise ValueError("the variables have different times; bring them to the same ones first, as with xarray.align")
    return found[0]


def times_along(array: Any, dim: str | None, name: str) -> Times:
    """The coordinates of `array` along `dim`, which becomes `name`. Without `dim`, the one date."""
    return {
        name if key == dim else key: in_utc(label, (name,) * label.ndim)
        for key, label in array.coords.items()
        if (label.dims == (dim,) or (key == name and not label.ndim)) and not _is_stacked(array, key)
    }


def to_dataarray(values: Any, variable: Variable, dim: str | None, along: Times | None) -> Any:
    """`values` on the grid of `variable`, with `dim` in the place of time if they have that axis."""
    import xarray

    assert variable.labels is not None
    labels, at = variable.labels, variable.time_axis
    dims = labels.dims if dim is None else (*labels.dims[:at], dim, *labels.dims[at:])
    coords = {**{name: tuple(coordinate) for name, coordinate in labels.coords.items()}, **in_own_zones(along)}
    return xarray.DataArray(values, coords, dims, variable.name, describing(labels.attrs))


def to_container(arrays: Sequence[Any], layout: Layout) -> Any:
    """One array for each variable, in what the caller held them in."""
    if layout.container != "dataset":
        return layout.by_variable(arrays)
    import xarray

    return xarray.Dataset(layout.by_variable(arrays), attrs=layout.attrs)


def describing(attrs: dict[str, Any]) -> dict[str, Any]:
    """The attributes that hold for an estimate too. Readers would mask its values by the file's packed range."""
    stale = ("valid_min", "valid_max", "valid_range", "actual_range", "missing_value", "_FillValue")
    return {key: value for key, value in attrs.items() if key not in stale}


def _time_among(array: Any, extra: list[str], labels: Labels, title: str) -> str | None:
    longer = [dim for dim in extra if array.sizes[dim] != 1]
    if len(longer) > 1:
        raise ValueError(f"{title} must have the dimensions {list(labels.dims)} and time; got {list(array.dims)}")
    return next((dim for dim in (*longer, labels.time_dim, time_dim(array)) if dim in extra), None)


def _is_stacked(array: Any, key: Any) -> bool:
    """Whether `key` holds the tuples of a stacked dimension, whose levels are coordinates of their own."""
    return key in array.dims and array.get_index(key).nlevels > 1


def in_utc(label: Any, dims: tuple[str, ...]) -> Any:
    """A coordinate along time as a plain variable. NumPy's dates have no time zone, so `encoding` keeps any."""
    import xarray

    zone = getattr(label.dtype, "tz", None)
    values = label.values if zone is None or not label.ndim else label.to_index().tz_convert(None).to_numpy()
    calendar = {key: value for key, value in label.encoding.items() if key == "calendar"}
    return xarray.Variable(dims, values, _without_bounds(label.attrs), calendar | ({"zone": zone} if zone else {}))


def in_own_zones(times: Times | None) -> Times:
    """`times` as the caller gave them."""
    found = dict(times or {})
    for name, label in found.items():
        if label.ndim and (zone := label.encoding.get("zone")):
            dates = label.to_index_variable().to_index().tz_localize("UTC").tz_convert(zone)
            found[name] = (label.dims, dates, label.attrs)
    return found


def _without_bounds(attrs: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in attrs.items() if key != "bounds"}
