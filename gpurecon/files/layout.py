"""The axes, times and positions of one array in a file."""

from dataclasses import dataclass, replace

import numpy as np
import xarray

from ..backend import HostArray
from ..messages import message
from . import roles
from .contents import CARTESIAN, POSITION_TABLES, Contents, runs_like
from .formats import Stored
from .packing import small_values, value_attributes


@dataclass(frozen=True)
class StoredLayout:
    """The axes of one array. `time` is not among `dims` if the array is one snapshot with a scalar time."""

    dims: tuple[str, ...]
    time: str
    times: xarray.Variable | None  # as stored
    positions: dict[str, xarray.Variable]


def layout_of(contents: Contents, name: str, time_axis: int | str | None) -> StoredLayout:
    array = contents.arrays[name]
    if array.dtype.kind not in "biufc" or not array.shape or not all(array.shape):
        raise ValueError(f"{name} in {contents.source} is no field: it is {array.dtype} of shape {array.shape}.")
    if array.dims and name not in contents.labelled.variables:
        raise ValueError(f"{name} in {contents.source} is no field: it has a dimension twice, {array.dims}.")
    if isinstance(time_axis, str) and time_axis.removeprefix("-").isdigit():
        time_axis = int(time_axis)
    ndim = len(array.shape)
    if time_axis is not None and time_axis not in (*range(-ndim, ndim), *(array.dims or ())):
        axes = ", ".join(array.dims or map(str, range(ndim)))
        raise ValueError(
            message("`time_axis`={} is no axis of {} in {}; it has {}.", time_axis, name, contents.source, axes)
        )
    if array.dims is None:
        return _bare_layout(contents, name, None if time_axis is None else int(time_axis))
    return _labelled_layout(contents, name, array.dims[time_axis] if isinstance(time_axis, int) else time_axis)


def _labelled_layout(contents: Contents, name: str, time: str | None) -> StoredLayout:
    field = contents.labelled[name]
    time = time or roles.time_dim(field)
    clocks = [
        str(key)
        for key, label in field.coords.items()
        if label.dims == ((time,) if time else ()) and (key == time or roles.is_time(key, label.variable))
    ]

    def merit(key: str) -> tuple[bool, ...]:
        attrs = contents.arrays[key].attrs
        return " since " in str(attrs.get("units")), key == time, "reference" not in key + str(attrs)

    clock = max(clocks, key=merit, default=None)
    time = time or clock
    if time is None:
        text = "Which dimension of {}{} in {} is time? If one is, name it with `time_axis`."
        raise ValueError(message(text, name, field.dims, contents.source))
    positions = fixed_labels(contents, name, time)
    if misfits := [key for key in contents.coords if key not in positions]:
        raise ValueError(f"--coords {misfits[0]} in {contents.source} gives no fixed positions for {name}.")
    times = contents.read(clock, (time,), (-1,)) if clock else None
    return StoredLayout(tuple(map(str, field.dims)), time, times, positions)


def fixed_labels(contents: Contents, name: str, time: str | None = None) -> dict[str, xarray.Variable]:
    """The coordinates of a labelled array that do not change with time."""
    found = {}
    declared = str(contents.arrays[name].attrs.get("coordinates", "")).split()
    for key, label in contents.labelled[name].coords.items():
        if key == name or label.dims == (time,) or (not label.dims and key not in declared):
            continue
        if not label.dims and roles.is_time(key, label.variable, or_duration=True):
            continue
        dims, array = tuple(map(str, label.dims)), contents.arrays[str(key)]
        if time not in dims:
            found[str(key)] = contents.read(str(key), dims)
        elif contents.is_position(str(key)):
            # Some models repeat their grid at every step.
            first, last = (_snapshot(array, dims.index(time), at) for at in (0, label.sizes[time] - 1))
            if np.array_equal(first, last, equal_nan=True):
                found[str(key)] = xarray.Variable(dims, first, value_attributes(array)).squeeze(time)
    return _with_axes(contents, found)


def _bare_layout(contents: Contents, name: str, axis: int | None) -> StoredLayout:
    shape = contents.arrays[name].shape
    if len(shape) == 1:
        raise ValueError(f"{name} in {contents.source} has one axis, {shape}; a field needs points and time.")
    if axis is None and (len(shape) > 2 or shape[1] > shape[0]):
        text = "{} in {} has shape {}. Say which axis is time with `time_axis`: 0 for the first, {} for the last."
        raise ValueError(message(text, name, contents.source, shape, len(shape) - 1))
    axis = (1 if axis is None else axis) % len(shape)
    space = shape[:axis] + shape[axis + 1 :]
    dims, positions = bare_positions(contents, name, space)
    clocks = [
        key
        for key, a in contents.arrays.items()
        if roles.is_time_name(key) and a.dtype.kind in "iufM" and key != name
        if [size for size in a.shape if size != 1] == [size for size in [shape[axis]] if size != 1]
    ]
    # A lone `year` or `month` is part of a date and repeats, so it labels nothing.
    clock = min((key for key in clocks if key.lower().startswith(("t", "date"))), key=len, default=None)
    times = contents.read(clock, ("time",), (-1,)) if clock else None
    return StoredLayout((*dims[:axis], "time", *dims[axis:]), "time", times, positions)


def bare_positions(
    contents: Contents, name: str, space: tuple[int, ...]
) -> tuple[list[str], dict[str, xarray.Variable]]:
    """Names for the spatial axes of a bare array, and the arrays that give positions along them."""
    dims = ["point"] if len(space) == 1 else [f"axis{index}" for index in range(len(space))]
    obvious = [k for k in contents.arrays if contents.is_position(k) or k.lower() in POSITION_TABLES]
    found: dict[str, xarray.Variable] = {}
    for key in contents.coords or [k for k in obvious if k != name and contents.arrays[k].dtype.kind in "iuf"]:
        shape = contents.arrays[key].shape
        shape = shape if runs_like(shape, space) else tuple(size for size in shape if size != 1)
        places = [tuple(dims[start : start + len(shape)]) for start in runs_like(shape, space)]
        if contents.coords:
            # Axes of equal length go to the names in the order given.
            places = [p for p in places if all(p != v.dims for v in found.values())][:1] or places[:1]
        if len(places) == 1:
            found[key] = contents.read(key, places[0], shape)
        elif len(shape) == 2 and shape[:1] == space and shape[1] <= 3 and not contents.is_position(key):
            for label, column in zip(CARTESIAN, small_values(contents.arrays[key]).T, strict=False):
                found[label] = xarray.Variable(dims, column)
        elif contents.coords:
            raise ValueError(f"--coords {key} in {contents.source} has shape {shape}, but {name} has {space}.")
    along = {dim: [key for key, v in found.items() if v.dims == (dim,)] for dim in dims}
    names = {dim: keys[0] if len(keys) == 1 else dim for dim, keys in along.items()}
    for variable in found.values():
        variable.dims = tuple(names[str(dim)] for dim in variable.dims)
    return list(names.values()), _with_axes(contents, found)


def _with_axes(contents: Contents, positions: dict[str, xarray.Variable]) -> dict[str, xarray.Variable]:
    """Mark as X, Y and Z the coordinates that the user chose and whose names do not say what they are."""
    for key, axis in zip(contents.coords, "XYZ", strict=False):
        if key in positions and not contents.is_position(key):
            positions[key].attrs.setdefault("axis", axis)
    return positions


def _snapshot(array: Stored, axis: int, step: int) -> HostArray:
    part = (slice(None),) * axis + (slice(step, step + 1),)
    return small_values(replace(array, fetch=lambda _: array.fetch(part)))
