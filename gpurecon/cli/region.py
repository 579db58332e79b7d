"""Cutting fields and masks to ranges of their coordinates, without reading their values."""

import math
import re
from dataclasses import dataclass
from functools import reduce
from operator import and_
from typing import Any

import numpy as np
import xarray

from .. import roles
from ..backend import HostArray
from ..files.meshes.carried import is_mesh
from ..roles.lazy import blanked


@dataclass(frozen=True)
class Range:
    """From `start` to `stop`, both included. A longitude runs eastwards, so 170 to -170 crosses the date line."""

    name: str
    start: float
    stop: float

    def coordinate(self, array: xarray.DataArray) -> str | None:
        """The coordinate of `array` that is meant. Latitude and longitude go by any of their usual names."""
        geographic = dict(zip(("latitude", "longitude"), roles.latitude_longitude(array) or (), strict=False))
        names = {str(key).lower(): str(key) for key in _positions(array)} | {key: key for key in _positions(array)}
        # A variable on a grid of its own has its name added to those of its coordinates.
        spellings = (f"{self.name}_{array.name}", self.name, self.name.lower())
        found = next((names[name] for name in spellings if name in names), None)
        # So has a patch of a mesh.
        on_axis = (name for name in names.values() if array[name].attrs.get("axis") == self.name.upper())
        found = found or next((name for name in on_axis if name.startswith(f"{self.name}_")), None)
        return found or geographic.get(roles.geographic_kind(self.name) or "")

    def holds(self, values: HostArray, wraps: bool) -> HostArray:
        # A bound that is typed as it is printed includes the point, which may be stored in single precision.
        slack = 2e-7 * (360 if wraps else np.abs(values)) * (values.dtype.kind == "f")
        if not wraps or math.isinf(self.stop - self.start):
            return (values >= min(self.start, self.stop) - slack) & (values <= max(self.start, self.stop) + slack)
        width = 360 if abs(self.stop - self.start) >= 360 else (self.stop - self.start) % 360
        return (values.astype(float) - self.start + slack) % 360 <= width + 2 * slack


@dataclass(frozen=True)
class Region:
    """Ranges such as "lat=-30:30,lon=120:-70". An end may be left out, and one number picks one level."""

    text: str
    ranges: tuple[Range, ...]
    flag: str

    @classmethod
    def of(cls, text: str, flag: str = "--region") -> "Region":
        ranges = []
        for part in filter(str.strip, text.split(",")):
            name, _, ends = (piece.strip() for piece in part.partition("="))
            try:
                start, stop = re.split(r"\s*:\s*", ends if ":" in ends else f"{float(ends)}:{ends}")
                ranges.append(Range(name, float(start or "-inf"), float(stop or "inf")))
            except ValueError:
                raise ValueError(
                    f"{flag} has {part!r}; give each coordinate as NAME=FROM:TO, such as lat=-30:30,lon=120:-70"
                ) from None
        return cls(text, tuple(ranges), flag)

    def cut_fields(self, fields: xarray.Dataset) -> xarray.Dataset:
        self._check_names(fields)
        return xarray.Dataset({name: self.cut(array) for name, array in fields.items()}) if self.ranges else fields

    def masks(self, fields: xarray.Dataset) -> dict[Any, xarray.DataArray]:
        """Which points lie inside, for each variable that has all the coordinates."""
        self._check_names(fields)
        located = {name: array for name, array in fields.items() if all(one.coordinate(array) for one in self.ranges)}
        return {name: xarray.DataArray(reduce(and_, self._inside(array).values())) for name, array in located.items()}

    def _check_names(self, fields: xarray.Dataset) -> None:
        for extent in self.ranges:
            if not any(extent.coordinate(array) for array in fields.values()):
                if roles.is_time_name(extent.name):
                    raise ValueError(f"{self.flag} names {extent.name!r}; choose the times with --span")
                known = dict.fromkeys(name for array in fields.values() for name in _positions(array))
                raise ValueError(
                    f"{self.flag} names {extent.name!r}, which is no position in the data; "
                    + (f"they have {', '.join(known)}" if known else "name the arrays that hold them with --coords")
                )

    def _inside(self, array: xarray.DataArray) -> dict[frozenset[object], xarray.Variable]:
        """A mask for each set of dimensions that the coordinates lie on."""
        masks: dict[frozenset[object], xarray.Variable] = {}
        for extent in self.ranges:
            if (name := extent.coordinate(array)) is None:
                continue
            label = array[name].variable
            values = roles.degrees(name, label)
            is_inside = xarray.Variable(label.dims, extent.holds(values, _wraps(array, name)))
            if not is_inside.any():
                raise ValueError(
                    f"{self.flag} {self.text} holds no point of {array.name}, whose {name} runs from "
                    f"{np.nanmin(values):g} to {np.nanmax(values):g}"
                )
            masks[frozenset(label.dims)] = masks.get(frozenset(label.dims), True) & is_inside
        if not all(mask.any() for mask in masks.values()):
            raise ValueError(f"{self.flag} {self.text} holds no point of {array.name}")
        return masks

    def cut(self, array: xarray.DataArray) -> xarray.DataArray:
        """The part of `array` inside. A curvilinear grid keeps a box of its cells, NaN where they are outside."""
        masks, index = self._inside(array), dict[object, HostArray]()
        for mask in masks.values():
            for dim in mask.dims:
                kept = np.flatnonzero(mask.any([other for other in mask.dims if other != dim]).values)
                kept = kept if mask.ndim == 1 else np.arange(kept[0], kept[-1] + 1)
                index[dim] = np.intersect1d(kept, index.get(dim, kept))
        for extent in self.ranges:
            if (
                (name := extent.coordinate(array))
                and _wraps(array, name)
                and array[name].dims == (name,)
                and not roles.is_in_radians(array[name])
            ):
                array, index[name] = _across_the_seam(array, name, index[name], extent)
        for mask in (mask for mask in masks.values() if mask.ndim > 1 and not mask.all()):
            array = blanked(array, ~mask)
        # A slice makes a view, where an index array makes a copy.
        return array.isel({d: slice(at[0], at[-1] + 1) if (np.diff(at) == 1).all() else at for d, at in index.items()})

    def excludes(self, array: xarray.DataArray, points: dict[str, HostArray]) -> HostArray:
        """Which of `points`, given by the names of `array`'s coordinates, lie outside."""
        is_outside = np.zeros(len(next(iter(points.values()))), bool)
        for extent in self.ranges:
            if (name := extent.coordinate(array)) not in points:
                continue
            values = points[name]
            if extent.start == extent.stop:
                # One level stands for all that is nearer to it than to another.
                known = np.unique(roles.degrees(name, array[name]))
                values = known[np.abs(known - values[:, None]).argmin(axis=1)]
            is_level = extent.start != extent.stop or roles.is_level(name, array[name])
            is_outside |= ~extent.holds(values, _wraps(array, name)) & np.isfinite(points[name]) & is_level
        return is_outside


def _positions(array: xarray.DataArray) -> list[str]:
    time = roles.time_dim(array)
    return [
        str(key)
        for key, label in array.coords.items()
        if label.dtype.kind in "iuf"
        and time not in label.dims
        and not (is_mesh(label) or "grid_mapping_name" in label.attrs)
    ]


def _wraps(array: xarray.DataArray, name: str) -> bool:
    return bool(roles.geographic_claim(name, array[name].variable, "longitude"))


def _across_the_seam(
    array: xarray.DataArray, name: str, kept: HostArray, extent: Range
) -> tuple[xarray.DataArray, HostArray]:
    """Join the two ends of a longitude axis into one rising piece: 340 to 20 becomes -20 to 20."""
    if (np.diff(kept) == 1).all():
        return array, kept
    label = array[name].variable
    west = (extent.start + 180) % 360 - 180
    turns = np.floor((label.values.astype(float) - west + 1e-3) / 360)
    values = (label.values - 360 * turns).astype(np.result_type(label.dtype, np.int16))
    # Some grids repeat their first meridian at the end.
    _, first = np.unique(values[kept], return_index=True)
    return array.assign_coords({name: (name, values, label.attrs)}), kept[first]
