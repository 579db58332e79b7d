"""Where the points are: in a plane or a space, or on the sphere."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..backend import HOST, Array, Backend, HostArray, namespace, to_host
from ..roles import cartesian_axis, degrees, is_level, latitude_longitude
from . import labelled
from .layout import Coordinate, Layout, Variable
from .per_point import on_grid

EARTH_RADIUS_KM = 6371.0088
_ROUNDING = 1e-7


@dataclass(frozen=True, eq=False)
class Geometry:
    """`values` (d, n) of the coordinates `names`. On the sphere they are latitude and longitude in degrees."""

    names: tuple[str, ...]
    values: HostArray
    on_sphere: bool

    def at(self, index: HostArray | None) -> Geometry:
        return self if index is None else Geometry(self.names, np.take(self.values, index, axis=1), self.on_sphere)

    @property
    def constant_names(self) -> list[str]:
        """Those that have one value but for rounding, such as z in a solver's 2-D case."""
        extents = np.nanmax(self.values, axis=1) - np.nanmin(self.values, axis=1)
        return [name for name, extent in zip(self.names, extents, strict=True) if extent < _ROUNDING * extents.max()]

    def positions(self, backend: Backend = HOST) -> Array:
        """Cartesian, (d, n); on the sphere in km, so that a straight line crosses the date line and the poles."""
        values = backend.asarray(self.values)
        return unit_vectors(values[0, :], values[1, :]) * EARTH_RADIUS_KM if self.on_sphere else values

    def straight(self, distance: float) -> float:
        """The straight line that spans `distance` along the surface."""
        half_angle = min(distance / EARTH_RADIUS_KM, np.pi) / 2
        return float(2 * EARTH_RADIUS_KM * np.sin(half_angle)) if self.on_sphere else distance

    def along_surface(self, straight: HostArray) -> HostArray:
        if not self.on_sphere:
            return straight
        return 2 * EARTH_RADIUS_KM * np.arcsin(np.minimum(straight / (2 * EARTH_RADIUS_KM), 1))

    def like(self, points: Any, name: str) -> Geometry:
        """The caller's `points` in these coordinates: a mapping or table by name, or an array with a row for each."""
        if hasattr(points, "keys"):
            keys = _geographic_keys(points) if self.on_sphere else None
            flat = {} if self.on_sphere else {n: self.values[self.names.index(n), 0] for n in self.constant_names}
            if missing := [key for key in keys or self.names if key not in points and key not in flat]:
                raise ValueError(
                    f"{name} must give the coordinates {list(self.names)}; {missing} not among {list(points)}"
                )
            given = {key: np.atleast_1d(to_host(points[key])) for key in keys or self.names if key in points}
            shape = next(iter(given.values())).shape
            points = np.stack([given[k] if k in given else np.full(shape, flat[k]) for k in keys or self.names], axis=1)
        values = to_host(points).astype(float)
        if values.ndim != 2 or values.shape[1] != len(self.names) or not np.isfinite(values).all():
            raise ValueError(f"{name} must give finite {list(self.names)} for each sensor; got {values!r}")
        return _checked(Geometry(self.names, values.T, self.on_sphere), name)


def geometry_of(layout: Layout, coords: Any) -> Geometry | None:
    """The coordinates of every row: from `coords`, with NaN for a variable that those leave out.

    Without `coords` they are from the labels, or None if a variable has none.
    """
    if coords is None:
        parts = [_from_labels(variable) for variable in layout.variables]
    else:
        by_variable = layout.container != "array" and isinstance(coords, Mapping) and set(coords) <= set(layout.names)
        given = [coords.get(name) if by_variable else coords for name in layout.names]
        pairs = list(zip(given, layout.variables, strict=True))
        parts = [_from_labels(variable) if own is None else _from_option(own, variable) for own, variable in pairs]
        if first := next(filter(None, parts), None):
            blanks = (np.full((len(first.names), variable.size), np.nan) for variable in layout.variables)
            parts = [part or replace(first, values=blank) for part, blank in zip(parts, blanks, strict=True)]
    known = [part for part in parts if part is not None]
    if len(known) < len(parts) or len({(part.on_sphere, len(part.names)) for part in known}) > 1:
        if coords is not None:
            raise ValueError("coords must be of one kind for all variables")
        return None
    values = known[0].values if len(known) == 1 else np.concatenate([part.values for part in known], axis=1)
    return Geometry(known[0].names, values, known[0].on_sphere)


def _from_option(coords: Any, variable: Variable) -> Geometry:
    if isinstance(coords, Mapping):
        keys = _geographic_keys(coords)
        names = keys or tuple(coords)
        values: Any = [coords[name] for name in names]
        sizes = tuple(np.size(value) for value in values)
        if len(sizes) > 1 and all(np.ndim(value) == 1 for value in values) and variable.grid in (sizes, sizes[::-1]):
            # The axes of a grid: in the order given, unless only the reverse fits.
            values = np.ix_(*values) if variable.grid == sizes else np.ix_(*values[::-1])[::-1]
        stacked = np.stack(
            [on_grid(value, variable, f"coords[{name!r}]") for name, value in zip(names, values, strict=True)]
        )
        return _checked(Geometry(tuple(map(str, names)), stacked, keys is not None), "coords")
    array = to_host(coords).astype(float)
    array = array[:, None] if array.ndim == 1 else array
    if array.shape[:-1] not in ((variable.size,), variable.grid):
        raise ValueError(
            f"coords must have shape ({variable.size}, d), or hold 'lat' and 'lon'; got shape {array.shape}"
        )
    names = tuple("xyz"[axis] if array.shape[-1] <= 3 else f"x{axis}" for axis in range(array.shape[-1]))
    return Geometry(names, np.ascontiguousarray(array.reshape(variable.size, -1).T), False)


def _geographic_keys(mapping: Any) -> tuple[str, str] | None:
    keys = {str(key).lower(): key for key in mapping}
    found = [keys.get(short) or keys.get(long) for short, long in (("lat", "latitude"), ("lon", "longitude"))]
    return (found[0], found[1]) if found[0] and found[1] else None


def _checked(geometry: Geometry, name: str) -> Geometry:
    if geometry.on_sphere and (beyond := np.abs(geometry.values[0]) > 90.001).any():
        latitude = geometry.values[0, beyond.argmax()]
        raise ValueError(f"{name} has latitude {latitude}, outside -90 to 90; are latitude and longitude swapped?")
    return geometry


def geographic_names(variable: Variable) -> tuple[str, str] | None:
    """None too where they are the same all over, as in a model's idealised runs."""
    if variable.labels is None:
        return None
    names = latitude_longitude(labelled.to_dataarray(np.broadcast_to(0, variable.grid), variable, None, None))
    known = [variable.labels.coords[name].values for name in names or ()]
    return None if all((values == values.flat[0]).all() for values in known) and variable.size > 1 else names


def coordinate(variable: Variable, name: str) -> HostArray:
    """A coordinate with an axis for each of the grid's, of length 1 where it does not vary. Angles are in degrees."""
    assert variable.labels is not None
    dims, label = variable.labels.dims, variable.labels.coords[name]
    values = np.transpose(degrees(name, label), [label.dims.index(dim) for dim in dims if dim in label.dims])
    return np.expand_dims(values.astype(float), [axis for axis, dim in enumerate(dims) if dim not in label.dims])


def is_junk(latitude: HostArray, longitude: HostArray) -> HostArray:
    """Models write 0, -1, NaN or a marker as the position of land that they leave out."""
    is_same = latitude == longitude
    values, counts = np.unique(latitude[is_same], return_counts=True)
    return ~(np.abs(latitude) <= 90.001) | ~np.isfinite(longitude) | (is_same & np.isin(latitude, values[counts > 1]))


def _from_labels(variable: Variable) -> Geometry | None:
    if (labels := variable.labels) is None:
        return None
    geographic = geographic_names(variable)
    numeric = {name: known for name, known in labels.coords.items() if known.dims and known.dtype.kind in "iuf"}
    axes = [dim for dim, size in zip(labels.dims, variable.grid, strict=True) if size > 1]
    by_axis = {cartesian_axis(name, numeric[name]): name for name in sorted(numeric, key=len, reverse=True)}
    cartesian = sorted(name for axis, name in by_axis.items() if axis)
    spanned = {dim for name in cartesian for dim in labels.coords[name].dims}
    if others := [dim for dim in axes if dim not in spanned]:
        # Whole numbers along a single axis are most likely the points' names, not their positions.
        is_numbering = len(axes) == 1 and axes[0] in numeric and labels.coords[axes[0]].values.dtype.kind != "f"
        is_layered = len(cartesian) > 1 and all(is_level(dim, Coordinate((), np.empty(0), {})) for dim in others)
        is_listed = any(len(numeric[name].dims) > 1 or name not in labels.dims for name in cartesian)
        if not (is_layered and (is_listed or not set(others) <= set(numeric))):
            cartesian = axes if set(axes) <= set(numeric) and not is_numbering else []
    if not (names := geographic or tuple(cartesian)):
        return None
    values = np.stack([np.broadcast_to(coordinate(variable, name), variable.grid) for name in names])
    return Geometry(names, values.reshape(len(names), -1), geographic is not None)


def unit_vectors(latitude: Array, longitude: Array) -> Array:
    xp, north, east = namespace(latitude), latitude * (np.pi / 180), longitude * (np.pi / 180)
    radius = xp.cos(north)
    return xp.stack([radius * xp.cos(east), radius * xp.sin(east), xp.sin(north)])
