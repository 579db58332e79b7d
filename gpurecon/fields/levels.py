"""The coordinates that tell apart points at one position: depths, pressures, a model's layers."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..backend import HostArray
from ..roles import is_level
from .geometry import Geometry, coordinate
from .indices import PointIndex
from .layout import Layout, Variable


@dataclass(frozen=True, eq=False)
class Level:
    """`values` broadcast over each grid, or are None for one that lacks them. They settle the `axes` (grid, axis)."""

    values: list[HostArray | None]
    axes: set[tuple[int, int]]

    @property
    def is_flat(self) -> bool:
        """Whether each level has one value all over, unlike those that follow the terrain."""
        known = [values for values in self.values if values is not None]
        return bool(self.axes) and all(values.size == max(values.shape) for values in known)

    def at(self, layout: Layout, points: PointIndex) -> HostArray:
        found = np.full(len(points), np.nan)
        for values, group in zip(self.values, layout.grids, strict=True):
            which, flat = layout.points_of(points, group[0])
            if values is not None:
                grid = layout.variables[group[0]].grid
                found[which] = np.broadcast_to(values, grid)[np.unravel_index(flat, grid)]
        return found


def levels_of(layout: Layout, geometry: Geometry) -> dict[str, Level]:
    """By name. An axis that neither `geometry` nor a label tells anything about is counted from 0."""
    levels: dict[str, Level] = {}
    starts = np.cumsum([0, *(variable.size for variable in layout.variables)])
    for grid, (number, *_) in enumerate(layout.grids):
        variable = layout.variables[number]
        values = geometry.values[:, starts[number] : starts[number + 1]].reshape(-1, *variable.grid)
        stacked = [axis for axis, size in enumerate(variable.grid) if size > 1 and _is_constant(values, axis + 1)]
        for name, along in _labels(variable, stacked).items():
            if name not in geometry.names:
                level = levels.setdefault(name, Level([None] * len(layout.grids), set()))
                level.values[grid] = along
                level.axes.update((grid, axis) for axis in stacked if along.shape[axis] > 1)
    return levels


def _is_constant(values: HostArray, axis: int) -> bool:
    along = np.moveaxis(values, axis, 0)
    return all(np.array_equal(along[0], along[at], equal_nan=True) for at in (1, -1))


def _labels(variable: Variable, stacked: list[int]) -> dict[str, HostArray]:
    labels, found = variable.labels, {}
    dims = labels.dims if labels else [f"axis{axis}" for axis in range(len(variable.grid))]
    for name, label in sorted(labels.coords.items(), key=lambda item: item[0] not in dims) if labels else ():
        if label.dtype.kind in "iuf" and (is_level(name, label) or any(dims[axis] in label.dims for axis in stacked)):
            found[name] = coordinate(variable, name)
    for axis in stacked:
        if not any(values.shape[axis] > 1 for values in found.values()):
            name = f"{dims[axis]}_index" if labels and dims[axis] in labels.coords else dims[axis]
            others = [other for other in range(len(dims)) if other != axis]
            found[name] = np.expand_dims(np.arange(variable.grid[axis], dtype=float), others)
    return found
