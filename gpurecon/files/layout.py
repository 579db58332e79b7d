"""Which arrays of one file are fields, and what their axes, times and positions are."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import xarray

from ..backend import HostArray
from . import roles
from .formats import Stored
from .packing import small_values, value_attributes
from .sources import Source, leaf

_CARTESIAN = ("x", "y", "z")
_POSITION_TABLES = ("xy", "xyz", "coords", "coordinates", "positions", "points", "nodes")


@dataclass(frozen=True)
class Layout:
    """The axes of one array. `time` is not among `dims` if the array is one snapshot with a scalar time."""

    dims: tuple[str, ...]
    time: str
    times: xarray.Variable | None  # as stored
    positions: dict[str, xarray.Variable]


class Contents:
    """The arrays of one open file. They are labelled if the file names their axes, and else bare."""

    def __init__(self, source: Source, arrays: dict[str, Stored], coords: Sequence[str] = ()) -> None:
        self.source, self.arrays = source, arrays
        self.coords = [self.require(name) for name in coords]
        # Values of no size stand in for the data, so that finding the roles reads nothing.
        hollow = {
            name: xarray.Variable(a.dims, np.broadcast_to(np.zeros((), a.dtype), a.shape), a.attrs)
            for name, a in arrays.items()
            if a.dims is not None and len(set(a.dims)) == len(a.dims)
        }
        listed = {name for a in arrays.values() for name in str(a.attrs.get("coordinates", "")).split()}
        labels = {
            name: variable
            for name, variable in hollow.items()
            if name in (*variable.dims, *listed, *self.coords)
            or (variable.ndim < 2 and roles.is_time(name, variable))
            or (self._is_position(name) and not any(map(roles.is_time_name, variable.dims)))
        }
        rest = {name: variable for name, variable in hollow.items() if name not in labels}
        try:
            self.labelled = xarray.Dataset(rest, xarray.Coordinates(labels, indexes={}))
        except ValueError as error:
            raise ValueError(f"The variables of {source} do not fit together: {error}") from error

    def find(self, name: str) -> str | None:
        """The key of the array that a user calls `name` or `group/name`."""
        return next((n for n in (name, name.strip("/").replace("/", "_"), leaf(name)) if n in self.arrays), None)

    def require(self, name: str) -> str:
        if found := self.find(name):
            return found
        raise ValueError(f"{self.source} has no variable {name!r}; it holds {', '.join(self.arrays)}.")

    def sole(self) -> str:
        """The one numeric array that is no coordinate."""
        bare = [n for n, a in self.arrays.items() if a.dims is None and not self._is_position(n)]
        flags = [str(n) for n, variable in self.labelled.data_vars.items() if variable.dtype.kind == "b"]
        if len(names := [*roles.numeric_names(self.labelled), *flags, *bare]) != 1:
            held = ", ".join(names or self.arrays)
            raise ValueError(f"Say which array of {self.source} is meant, as {self.source}:NAME; it holds {held}.")
        return names[0]

    def candidates(self) -> list[str]:
        """The arrays that could be the field: those over time, or failing that any with several axes."""
        if over_time := roles.field_names(self.labelled):
            return over_time
        numeric = roles.numeric_names(self.labelled)
        numeric += [n for n, a in self.arrays.items() if a.dims is None and a.dtype.kind in "iufc"]
        fewest = 1 if any(roles.is_time(n, c.variable) for n, c in self.labelled.coords.items()) else 2
        shapes = {name: self.arrays[name].shape for name in numeric if name not in self.coords}
        shapes = {name: shape for name, shape in shapes.items() if len(shape) >= fewest and all(shape)}

        def serves(name: str, field: tuple[int, ...]) -> bool:
            shape = shapes[name]
            table = name.lower() in _POSITION_TABLES and shape[-1] <= 3 and shape[0] in field
            # Shape alone cannot tell a static array from a field that has fewer components than another.
            named = self._is_position(name) or re.search("mask|area|weight", name.lower())
            static = named and len(shape) < len(field) and _places(shape, field)
            return shape != field and bool(table or static)

        return [name for name in shapes if not any(serves(name, field) for field in shapes.values())]

    def layout(self, name: str, time_axis: int | str | None) -> Layout:
        array = self.arrays[name]
        if array.dtype.kind not in "biufc" or not array.shape or not all(array.shape):
            raise ValueError(f"{name} in {self.source} is no field: it is {array.dtype} of shape {array.shape}.")
        if array.dims and name not in self.labelled.variables:
            raise ValueError(f"{name} in {self.source} is no field: it has a dimension twice, {array.dims}.")
        if isinstance(time_axis, str) and time_axis.removeprefix("-").isdigit():
            time_axis = int(time_axis)
        ndim = len(array.shape)
        if time_axis is not None and time_axis not in (*range(-ndim, ndim), *(array.dims or ())):
            axes = ", ".join(array.dims or map(str, range(ndim)))
            raise ValueError(f"--time-axis {time_axis} is no axis of {name} in {self.source}; it has {axes}.")
        if array.dims is None:
            return self._bare_layout(name, None if time_axis is None else int(time_axis))
        return self._labelled_layout(name, array.dims[time_axis] if isinstance(time_axis, int) else time_axis)

    def _labelled_layout(self, name: str, time: str | None) -> Layout:
        field = self.labelled[name]
        time = time or roles.time_dim(field)
        clocks = [
            str(key)
            for key, label in field.coords.items()
            if label.dims == ((time,) if time else ()) and (key == time or roles.is_time(key, label.variable))
        ]

        def merit(key: str) -> tuple[bool, ...]:
            attrs = self.arrays[key].attrs
            return " since " in str(attrs.get("units")), key == time, "reference" not in key + str(attrs)

        clock = max(clocks, key=merit, default=None)
        time = time or clock
        if time is None:
            raise ValueError(
                f"Which dimension of {name}{field.dims} in {self.source} is time? "
                "If one is, name it with --time-axis (time_axis)."
            )
        positions = self.labels(name, time)
        if misfits := [key for key in self.coords if key not in positions]:
            raise ValueError(f"--coords {misfits[0]} in {self.source} gives no fixed positions for {name}.")
        times = self._read(clock, (time,), (-1,)) if clock else None
        return Layout(tuple(map(str, field.dims)), time, times, positions)

    def labels(self, name: str, time: str | None = None) -> dict[str, xarray.Variable]:
        """The coordinates of a labelled array that do not change with time."""
        found = {}
        own = str(self.arrays[name].attrs.get("coordinates", "")).split()
        for key, label in self.labelled[name].coords.items():
            if key == name or label.dims == (time,) or (not label.dims and key not in own):
                continue
            if not label.dims and roles.is_time(key, label.variable, or_duration=True):
                continue
            dims, array = tuple(map(str, label.dims)), self.arrays[str(key)]
            if time not in dims:
                found[str(key)] = self._read(str(key), dims)
            elif self._is_position(str(key)):
                # Some models repeat their grid at every step.
                first, last = (_snapshot(array, dims.index(time), at) for at in (0, label.sizes[time] - 1))
                if np.array_equal(first, last, equal_nan=True):
                    found[str(key)] = xarray.Variable(dims, first, value_attributes(array)).squeeze(time)
        return self._with_axes(found)

    def _bare_layout(self, name: str, axis: int | None) -> Layout:
        shape = self.arrays[name].shape
        if len(shape) == 1:
            raise ValueError(f"{name} in {self.source} has one axis, {shape}; a field needs points and time.")
        if axis is None and (len(shape) > 2 or shape[1] > shape[0]):
            raise ValueError(
                f"{name} in {self.source} has shape {shape}. Say which axis is time with --time-axis "
                f"(time_axis): 0 for the first, {len(shape) - 1} for the last."
            )
        axis = (1 if axis is None else axis) % len(shape)
        space = shape[:axis] + shape[axis + 1 :]
        dims, positions = self.bare_positions(name, space)
        clocks = [
            key
            for key, a in self.arrays.items()
            if roles.is_time_name(key) and a.dtype.kind in "iufM" and key != name
            if [size for size in a.shape if size != 1] == [size for size in [shape[axis]] if size != 1]
        ]
        # A lone `year` or `month` is part of a date and repeats, so it labels nothing.
        clock = min((key for key in clocks if key.lower().startswith(("t", "date"))), key=len, default=None)
        times = self._read(clock, ("time",), (-1,)) if clock else None
        return Layout((*dims[:axis], "time", *dims[axis:]), "time", times, positions)

    def bare_positions(self, name: str, space: tuple[int, ...]) -> tuple[list[str], dict[str, xarray.Variable]]:
        """Names for the spatial axes of a bare array, and the arrays that give positions along them."""
        dims = ["point"] if len(space) == 1 else [f"axis{index}" for index in range(len(space))]
        obvious = [k for k in self.arrays if self._is_position(k) or k.lower() in _POSITION_TABLES]
        found: dict[str, xarray.Variable] = {}
        for key in self.coords or [k for k in obvious if k != name and self.arrays[k].dtype.kind in "iuf"]:
            shape = self.arrays[key].shape
            shape = shape if _places(shape, space) else tuple(size for size in shape if size != 1)
            places = [tuple(dims[start : start + len(shape)]) for start in _places(shape, space)]
            if self.coords:
                # Axes of equal length go to the names in the order given.
                places = [p for p in places if all(p != v.dims for v in found.values())][:1] or places[:1]
            if len(places) == 1:
                found[key] = self._read(key, places[0], shape)
            elif len(shape) == 2 and shape[:1] == space and shape[1] <= 3 and not self._is_position(key):
                for label, column in zip(_CARTESIAN, small_values(self.arrays[key]).T, strict=False):
                    found[label] = xarray.Variable(dims, column)
            elif self.coords:
                raise ValueError(f"--coords {key} in {self.source} has shape {shape}, but {name} has {space}.")
        along = {dim: [key for key, v in found.items() if v.dims == (dim,)] for dim in dims}
        names = {dim: keys[0] if len(keys) == 1 else dim for dim, keys in along.items()}
        for variable in found.values():
            variable.dims = tuple(names[str(dim)] for dim in variable.dims)
        return list(names.values()), self._with_axes(found)

    def _with_axes(self, positions: dict[str, xarray.Variable]) -> dict[str, xarray.Variable]:
        """Mark as X, Y and Z the coordinates that the user chose and whose names do not say what they are."""
        for key, axis in zip(self.coords, "XYZ", strict=False):
            if key in positions and not self._is_position(key):
                positions[key].attrs.setdefault("axis", axis)
        return positions

    def _is_position(self, name: str) -> bool:
        array = self.arrays[name]
        return name.lower() in _CARTESIAN or any(
            roles.geographic_claim(name, array, kind) for kind in ("latitude", "longitude")
        )

    def _read(self, name: str, dims: tuple[str, ...], shape: tuple[int, ...] | None = None) -> xarray.Variable:
        array = self.arrays[name]
        return xarray.Variable(dims, small_values(array).reshape(shape or array.shape), value_attributes(array))


def _snapshot(array: Stored, axis: int, step: int) -> HostArray:
    part = (slice(None),) * axis + (slice(step, step + 1),)
    return small_values(replace(array, fetch=lambda _: array.fetch(part)))


def _places(part: tuple[int, ...], whole: tuple[int, ...]) -> list[int]:
    """The axes of `whole` at which a run of axes shaped like `part` starts."""
    return [start for start in range(len(whole)) if part and whole[start : start + len(part)] == part]
