"""Where a variable's points fall on the page: along a line, or in a plane at one level."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from ..backend import HostArray
from ..fields.geometry import coordinate, geometry_of, is_junk
from ..fields.layout import Layout, Variable
from . import globe
from .style import LABEL_ROOM, caption
from .surfaces import Surface, cells_of, surface_of


class Direction(NamedTuple):
    """A coordinate's name and attributes, and its values in the shape of the grid."""

    name: str
    attrs: Mapping[str, Any]
    values: HostArray

    @property
    def label(self) -> str:
        return caption(self.name, self.attrs)


@dataclass(frozen=True, eq=False)
class Canvas:
    """`directions` are across and, for a plane, up. `shown` are the flat indices of the level that `note` names."""

    directions: list[Direction]
    on_sphere: bool
    shown: HostArray
    note: str
    grid_mapping: Mapping[str, Any] | None = None

    @property
    def is_line(self) -> bool:
        return len(self.directions) == 1

    def at(self, points: HostArray) -> list[HostArray]:
        return [direction.values.ravel()[points] for direction in self.directions]

    @cached_property
    def surface(self) -> Surface:
        return surface_of(*self.at(self.shown), wraps=self.on_sphere)

    def surface_on(self, ax: Any) -> Surface:
        if not globe.is_map(ax):
            return self.surface
        if globe.wraps_itself(self._system) and (cells := cells_of(*self.at(self.shown), wraps=self.on_sphere)):
            return partial(cells, transform=self._system)
        return surface_of(*self.placed(ax, self.at(self.shown)), wraps=False)

    def placed(self, ax: Any, positions: list[HostArray]) -> list[HostArray]:
        """`positions` along the directions, in the coordinates of `ax`."""
        if not globe.is_map(ax):
            return positions
        # A projection counts in metres.
        sizes = [1e3 if direction.attrs.get("units") == "km" else 1.0 for direction in self.directions]
        return list(globe.projected(ax, self._system, positions[0] * sizes[0], positions[1] * sizes[1]))

    @cached_property
    def _system(self) -> Any:
        return globe.system_of(self.on_sphere, self.grid_mapping)

    @cached_property
    def _ranges(self) -> list[tuple[float, float]]:
        return [(float(np.nanmin(along)), float(np.nanmax(along))) for along in self.at(self.shown)]

    @cached_property
    def aspect(self) -> float | None:
        """The length of a unit up over that of a unit across; None where they are unlike, or the map a sliver."""
        if self.is_line or not (
            self.on_sphere or len({str(direction.attrs.get("units")) for direction in self.directions}) == 1
        ):
            return None
        (left, right), (bottom, top) = self._ranges
        aspect = 1 / max(float(np.cos(np.radians((bottom + top) / 2))), 0.3) if self.on_sphere else 1.0
        return aspect if 1 / 12 < aspect * (top - bottom) / (right - left) < 4 else None

    def size(self, width: float) -> tuple[float, float]:
        """Inches for a panel with its labels."""
        shape = 0.45
        if self.aspect is not None:
            (left, right), (bottom, top) = self._ranges
            shape = min(self.aspect * (top - bottom) / (right - left), 0.7)
        return width, (width - LABEL_ROOM[0]) * shape + LABEL_ROOM[1]


def canvas_of(layout: Layout, number: int, coords: Any, level: int, strides: tuple[int, ...] | None = None) -> Canvas:
    """For variable `number`. With `strides`, only every so many points along each axis of its grid are shown."""
    variable = layout.variables[number]
    if isinstance(coords, Mapping) and set(coords) <= set(layout.names):
        coords = coords.get(variable.name)
    directions, on_sphere = _directions(variable, coords)
    plane, depth = directions[:2], directions[2:]
    stacked = [axis for axis in _long_axes(variable) if not any(_varies(direction.values, axis) for direction in plane)]
    points = np.arange(variable.size).reshape(variable.grid)
    where: list[Any] = [slice(None, None, stride) for stride in strides or (1,) * len(variable.grid)]
    notes = []
    if stacked or not depth:
        sizes = [variable.grid[axis] for axis in stacked]
        position = np.unravel_index(_checked(level, int(np.prod(sizes))), sizes or [1])
        for axis, index in zip(stacked, position, strict=False):
            where[axis], along = index, _along(variable, axis)
            notes.append(f"{along.label} = {along.values.take(index, axis).flat[0]:g}")
    shown = np.atleast_1d(points[tuple(where)].squeeze())
    if depth and not stacked:
        shown, note = _slab(shown.ravel(), depth[0], level)
        notes.append(note)
    labels = variable.labels.coords.values() if variable.labels else ()
    mapping = next((label.attrs for label in labels if "grid_mapping_name" in label.attrs), None)
    return Canvas(plane, on_sphere, shown if shown.ndim == len(plane) else shown.ravel(), ", ".join(notes), mapping)


def _directions(variable: Variable, coords: Any) -> tuple[list[Direction], bool]:
    """The coordinates that vary, across first; and whether they are longitude and latitude."""
    geometry = geometry_of(Layout((variable,)), coords)
    axes, found = _long_axes(variable) or [0], []
    if geometry is not None:
        known = variable.labels.coords if variable.labels and coords is None else {}
        found = [
            Direction(name, known[name].attrs if name in known else {}, values.reshape(variable.grid))
            for name, values in zip(geometry.names, geometry.values, strict=True)
        ]
        if geometry.on_sphere:
            if known and all(len(known[name].dims) == 2 for name in geometry.names):
                junk = is_junk(*(coordinate(variable, name) for name in geometry.names))
                found = [direction._replace(values=np.where(junk, np.nan, direction.values)) for direction in found]
            found = [found[1]._replace(values=_unbroken(found[1].values)), found[0]]
        elif {direction.name.lower().partition("_")[0].removesuffix("c") for direction in found} <= set("xyz"):
            found.sort(key=lambda direction: direction.name.lower())
        elif known:
            found.reverse()
        found = [direction for direction in found if direction.name not in geometry.constant_names]
        found = [direction for direction in found if np.nanmin(direction.values) < np.nanmax(direction.values)]
    if geometry is None or len(found) < min(len(axes), 2):
        return [_along(variable, axis) for axis in axes[:-3:-1]], False
    return found, geometry.on_sphere and len(found) == 2


def _along(variable: Variable, axis: int) -> Direction:
    """An axis of the grid by its own labels, or else by position."""
    name = "point" if len(variable.grid) == 1 else f"axis {axis}"
    attrs: dict[str, Any] = {}
    values: HostArray = np.arange(variable.grid[axis], dtype=float)
    if labels := variable.labels:
        name = labels.dims[axis]
        if name in labels.coords and labels.coords[name].values.dtype.kind in "iuf":
            _, values, attrs = labels.coords[name]
        elif len(variable.grid) > 1:
            name = f"{name} index"
    others = [other for other in range(len(variable.grid)) if other != axis]
    return Direction(name, attrs, np.broadcast_to(np.expand_dims(values.astype(float), others), variable.grid))


def _unbroken(longitude: HostArray) -> HostArray:
    """Shifted by whole turns, so that the edge of the map lies in the widest gap between them."""
    lines = np.unique(longitude)
    lines = lines[np.isfinite(lines)]
    steps = np.diff(lines)
    # Round the globe all gaps are alike, and the user's edge stays.
    if not len(steps) or steps.max() <= max(2 * (lines[0] + 360 - lines[-1]), 3 * np.median(steps), 10):
        return longitude
    return np.where(longitude <= lines[steps.argmax()], longitude + 360, longitude)


def _slab(points: HostArray, depth: Direction, level: int) -> tuple[HostArray, str]:
    """Of points listed in three dimensions: one of their layers, or of as many slices as a cube of them has."""
    values = depth.values.ravel()[points]
    layers, count = np.unique(values), int(len(points) ** (1 / 3))
    if len(layers) <= 4 * count:
        layer = layers[_checked(level, len(layers))]
        return points[values == layer], f"{depth.label} = {layer:g}"
    part = np.array_split(np.argsort(values), count)[_checked(level, count)]
    return points[part], f"{depth.label} = {values[part[0]]:.3g} to {values[part[-1]]:.3g}"


def _long_axes(variable: Variable) -> list[int]:
    return [axis for axis, size in enumerate(variable.grid) if size > 1]


def _varies(values: HostArray, axis: int) -> bool:
    return bool((np.abs(np.diff(values, axis=axis)) > 0).any())


def _checked(level: int, count: int) -> int:
    if not -count <= level < count:
        raise ValueError(f"level must be from 0 to {count - 1}; got {level}")
    return level % count
