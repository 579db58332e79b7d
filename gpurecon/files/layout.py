"""The axes, times and positions of one array in a file."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray

from .. import roles
from ..backend import HostArray
from ..messages import either, message
from ..roles import dates
from ..roles.settle import fixed_position
from .contents import CARTESIAN, POSITION_TABLES, Contents, runs_like
from .formats import TIME_ATTRIBUTES, Stored
from .numbering import times_from_names
from .packing import small_values, value_attributes

EACH_FILE = "file"
"""The `time_axis` that makes each file one snapshot."""
_EACH_FILE = either(f"time_axis={EACH_FILE!r}", f"--time-axis {EACH_FILE}")


@dataclass(frozen=True)
class StoredLayout:
    """The axes of one array. `time` is not among `dims` if the array is one snapshot."""

    dims: tuple[str, ...]
    time: str
    times: xarray.Variable | None  # as stored
    positions: dict[str, xarray.Variable]
    attrs: dict[str, Any] = field(default_factory=dict)  # those that name some of the positions
    versions: int | None = None  # the stored axis of ERA5's versions, which `dims` lack


def stored_layout(contents: Contents, name: str, time_axis: int | str | None, axes: Any = None) -> StoredLayout:
    array = contents.arrays[name]
    if array.dtype.kind not in "biufc" or not array.shape or not all(array.shape):
        raise ValueError(f"{name} in {contents.source} is no field: it is {array.dtype} of shape {array.shape}.")
    if array.dims and name not in contents.labelled.variables:
        raise ValueError(f"{name} in {contents.source} is no field: it has a dimension twice, {array.dims}.")
    if time_axis is not None and str(time_axis).removeprefix("-").isdigit():
        time_axis = int(time_axis)
    ndim = len(array.shape)
    if time_axis is not None and time_axis not in (*range(-ndim, ndim), *(array.dims or ()), EACH_FILE):
        known = ", ".join(array.dims or map(str, range(ndim)))
        raise ValueError(
            message("`time_axis`={} is no axis of {} in {}; it has {}.", time_axis, name, contents.source, known)
        )
    if array.dims is None:
        return _bare_layout(contents, name, time_axis)
    return _labelled_layout(contents, name, array.dims[time_axis] if isinstance(time_axis, int) else time_axis, axes)


def _labelled_layout(contents: Contents, name: str, time: str | None, axes: Any) -> StoredLayout:
    field, array = contents.labelled[name], contents.arrays[name]
    is_snapshot = time == EACH_FILE and time not in field.dims
    time = None if is_snapshot else time or roles.time_dim(field)
    clocks = [
        str(key)
        for key, label in field.coords.variables.items()
        if label.dims == ((time,) if time else ()) and (key == time or roles.is_time(key, label))
    ]

    def merit(key: str) -> tuple[bool, ...]:
        label = contents.arrays[key]
        is_dated = " since " in str(label.attrs.get("units")) or dates.is_in_digits(label)
        return is_dated, not roles.is_forecast_start(key, label), key == time

    clock = max(clocks, key=merit, default=None)
    # Beside a dimension of lead times, the start of a forecast is needed too.
    kinds = roles.dimension_roles(field, {**(axes or {}), time: "time"})
    is_start = "lead" in kinds.values() and time is not None
    clock = time if is_start and time in clocks else clock
    if time is None and clock is None:
        times = _time_of_file(contents, name)
        is_dated = times is not None or contents.n_files > 1 or times_from_names([contents.source.name]) is not None
        if not (is_snapshot or (is_dated and set(kinds.values()) <= {"space", "level", "component"})):
            text = "Which dimension of {}{} in {} is time? Name it with `time_axis`, or for a snapshot a file give {}."
            raise ValueError(message(text, name, field.dims, contents.source, _EACH_FILE))
        time = "time"
    else:
        time = time or ("time" if "time" not in field.dims else str(clock))
        times = _spelled_times(contents, time)
        times = contents.read(clock, (time,), (-1,)) if clock and times is None else times
    positions = fixed_labels(contents, name, time)
    if misfits := [
        key for key in contents.coords if key not in positions and not _locates_another(contents, key, name)
    ]:
        raise ValueError(f"--coords {misfits[0]} in {contents.source} gives no fixed positions for {name}.")
    versions = next((dim for dim, kind in kinds.items() if kind == "version"), None)
    positions = {key: label for key, label in positions.items() if versions not in label.dims}
    listed = roles.named_by(array, "coordinates")
    # Where a grid has several latitudes, the first counts.
    positions = dict(sorted(positions.items(), key=lambda item: item[0] not in listed))
    measures = roles.named_by(array, "cell_measures")
    attrs = {"cell_measures": array.attrs["cell_measures"]} if measures and set(measures) <= set(positions) else {}
    dims = tuple(str(dim) for dim in field.dims if dim != versions)
    return StoredLayout(dims, time, times, positions, attrs, versions and field.dims.index(versions))


def _spelled_times(contents: Contents, time: str) -> xarray.Variable | None:
    name = dates.spelled_name(contents.arrays)
    if name is None or (contents.arrays[name].dims or ())[:1] != (time,):
        return None
    return dates.from_text(time, contents.arrays[name].whole())


def _time_of_file(contents: Contents, name: str) -> xarray.Variable | None:
    """From an attribute: a date, as satellite products have, or a solver's number."""
    known = contents.arrays[name].of_file
    for value in (known[key] for key in TIME_ATTRIBUTES if key in known):
        if isinstance(value, int | float | np.number):
            return xarray.Variable("time", [value])
        if isinstance(value, str) and not pd.isna(
            date := pd.to_datetime(value, format="ISO8601", errors="coerce", utc=True)
        ):
            return xarray.Variable("time", np.array([date.tz_localize(None)], "M8[s]"))
    return None


def fixed_labels(contents: Contents, name: str, time: str | None = None) -> dict[str, xarray.Variable]:
    """The coordinates of a labelled array that do not change with time."""
    found = {}
    array = contents.arrays[name]
    declared = [*roles.named_by(array, "coordinates"), *roles.named_by(array, "grid_mapping")]
    for key, label in contents.labelled[name].coords.variables.items():
        if key == name or label.dims == (time,) or (not label.dims and key not in declared):
            continue
        if not label.dims and roles.is_time(key, label, or_duration=True):
            continue
        dims, stored = tuple(map(str, label.dims)), contents.arrays[str(key)]
        if time not in dims:
            found[str(key)] = contents.read(str(key), dims)
        elif contents.is_position(str(key)):
            steps = [
                _snapshot(stored, dims.index(time), at) for at in {0, label.sizes[time] // 2, label.sizes[time] - 1}
            ]
            ends = xarray.Variable(dims, np.concatenate(steps, dims.index(time)), value_attributes(stored))
            if (fixed := fixed_position(f"{key} in {contents.source}", key, ends, time)) is not None:
                found[str(key)] = fixed
    return _with_axes(contents, found)


def _bare_layout(contents: Contents, name: str, option: int | str | None) -> StoredLayout:
    shape = contents.arrays[name].shape
    # A lone `year` or `month` is part of a date and repeats, so it labels nothing.
    clocks = {
        key: [size for size in a.shape if size != 1]
        for key, a in sorted(contents.arrays.items(), key=lambda item: len(item[0]))
        if roles.is_time_name(key) and a.dtype.kind in "iufM" and key != name and key.lower().startswith(("t", "date"))
    }
    own = next((contents.read(key, ("time",), (-1,)) for key, sizes in clocks.items() if not sizes), None)
    own = _time_of_file(contents, name) if own is None else own
    is_labelled = any(sizes in ([size] for size in shape) for sizes in clocks.values())
    if option == EACH_FILE or (option is None and not is_labelled and _is_snapshot(contents, name, own is not None)):
        at = next((axis for axis in (len(shape) - 1, 0) if len(shape) > 1 and shape[axis] in (2, 3)), None)
        dims, positions = bare_positions(contents, name, tuple(size for axis, size in enumerate(shape) if axis != at))
        return StoredLayout(
            tuple(dims if at is None else [*dims[:at], "component", *dims[at:]]), "time", own, positions
        )
    if len(shape) == 1 and option is None:
        raise ValueError(f"{name} in {contents.source} has one axis, {shape}; a field needs points and time.")
    # Many files of few columns, or of about as many rows as columns, may well hold one snapshot each.
    may_be_one = contents.n_files > 3 and shape[-1] > 1 and (contents.n_files > shape[-1] or shape[0] < 16 * shape[-1])
    if option is None and (len(shape) > 2 or shape[1] > shape[0] or (may_be_one and not is_labelled)):
        text = "{} in {} has shape {}. Say which axis is time with `time_axis`: 0 for the first, {} for the last{}."
        more = message(", or give {} if each file is one snapshot", _EACH_FILE) if contents.n_files > 1 else ""
        raise ValueError(message(text, name, contents.source, shape, len(shape) - 1, more))
    axis = (1 if option is None else int(option)) % len(shape)
    dims, positions = bare_positions(contents, name, shape[:axis] + shape[axis + 1 :])
    # Positions along all axes but a short last one say that it holds a vector.
    spanned = {dim for label in positions.values() for dim in label.dims}
    if len(dims) > 1 and spanned == set(dims[:-1]) and (shape[:axis] + shape[axis + 1 :])[-1] in (2, 3):
        dims[-1] = "component"
    clock = next((key for key, sizes in clocks.items() if math.prod(sizes) == shape[axis] and len(sizes) < 2), None)
    times = contents.read(clock, ("time",), (-1,)) if clock else None
    return StoredLayout((*dims[:axis], "time", *dims[axis:]), "time", times, positions)


def _is_snapshot(contents: Contents, name: str, has_time: bool) -> bool:
    """Whether a bare array is clearly one snapshot: it has one time, or is a list of values or of vectors."""
    shape = contents.arrays[name].shape
    if len(shape) == 1:
        return has_time or contents.n_files > 1
    if len(shape) == 2 and shape[1] == 1:
        return False
    return (has_time and contents.n_files > 1) or (
        shape[1:] in ((2,), (3,)) and (has_time or contents.n_files > shape[1])
    )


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
        elif contents.coords and not _locates_another(contents, key, name):
            raise ValueError(f"--coords {key} in {contents.source} has shape {shape}, but {name} has {space}.")
    along = {dim: [key for key, v in found.items() if v.dims == (dim,)] for dim in dims}
    names = {dim: keys[0] if len(keys) == 1 else dim for dim, keys in along.items()}
    for variable in found.values():
        variable.dims = tuple(names[str(dim)] for dim in variable.dims)
    return list(names.values()), _with_axes(contents, found)


def _locates_another(contents: Contents, key: str, name: str) -> bool:
    """Whether the positions `key` fit a field that has another shape than `name`, such as one on a wall."""
    size, shape = max(contents.arrays[key].shape, default=0), contents.arrays[name].shape
    others = [array.shape for other, array in contents.arrays.items() if not contents.is_table(other) and other != key]
    return len(contents.coords) > 1 and size not in shape and any(size in other and len(other) > 1 for other in others)


def _with_axes(contents: Contents, positions: dict[str, xarray.Variable]) -> dict[str, xarray.Variable]:
    """Mark as X, Y and Z the coordinates that the user chose and whose names do not say what they are."""
    for key, axis in zip(contents.coords, "XYZ", strict=False):
        if key in positions and not contents.is_position(key):
            positions[key].attrs.setdefault("axis", axis)
    return positions


def _snapshot(array: Stored, axis: int, step: int) -> HostArray:
    part = (slice(None),) * axis + (slice(step, step + 1),)
    return small_values(replace(array, fetch=lambda _: array.fetch(part)))
