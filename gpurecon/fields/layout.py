"""How the caller holds a field: its variables, their grids and their labels."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from ..backend import Axis, HostArray


class Components(dict[str, Any]):
    """A dict of variables that are declared to be in one unit, such as those of a velocity."""


class Coordinate(NamedTuple):
    dims: tuple[str, ...]
    values: HostArray
    attrs: dict[str, Any]

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.values.dtype


@dataclass(frozen=True, eq=False)
class Labels:
    """A DataArray without its values and dates. `dims` are those of the grid."""

    dims: tuple[str, ...]
    time_dim: str
    coords: dict[str, Coordinate]
    attrs: dict[str, Any]


@dataclass(frozen=True, eq=False)
class Variable:
    """One array: `grid` is its shape without the time axis."""

    name: Any
    grid: tuple[int, ...]
    time_axis: int
    labels: Labels | None = None

    @property
    def size(self) -> int:
        return math.prod(self.grid)

    @property
    def title(self) -> str:
        return "the data" if self.name is None else f"variable {self.name!r}"

    def shape(self, n_times: int) -> tuple[int, ...]:
        return (*self.grid[: self.time_axis], n_times, *self.grid[self.time_axis :])


@dataclass(frozen=True, eq=False)
class Layout:
    """Variables on one grid share its points."""

    variables: tuple[Variable, ...]
    container: Literal["array", "dict", "dataset"] = "array"
    attrs: dict[str, Any] = field(default_factory=dict)
    is_components: bool = False
    run_axis: int | str | None = None
    """The axis that counted runs in the training data, or the coordinate along time that told them apart."""
    axes: dict[Any, str] = field(default_factory=dict)
    """The roles that the caller gave to dimensions."""
    inputs: tuple[str, ...] = ()
    """The files that the training data came from, which no output replaces. They are not saved."""

    @property
    def is_labelled(self) -> bool:
        return self.variables[0].labels is not None

    @property
    def names(self) -> list[Any]:
        return [variable.name for variable in self.variables]

    @cached_property
    def grids(self) -> list[list[int]]:
        """The variables, by number, that share each grid."""
        groups: list[list[int]] = []
        for number, variable in enumerate(self.variables):
            group = next((group for group in groups if _share_grid(self.variables[group[0]], variable)), None)
            if group is None:
                groups.append(group := [])
            group.append(number)
        return groups

    @cached_property
    def point_offsets(self) -> tuple[int, ...]:
        """Where each grid's points start, and their number in all."""
        return Axis.of([self.variables[group[0]].size for group in self.grids]).offsets

    @cached_property
    def grid_titles(self) -> list[str]:
        """The variables that a sensor on each grid reads."""
        return [", ".join(str(self.variables[number].name) for number in group) for group in self.grids]

    @cached_property
    def station_names(self) -> list[str] | None:
        """Where the points are stations that have names of their own."""
        labels = self.variables[0].labels
        for label in labels.coords.values() if labels and len(self.grids) == 1 and len(labels.dims) == 1 else ():
            if label.attrs.get("cf_role") == "timeseries_id" and label.dims and label.dtype.kind in "OSUT":
                names = label.values.astype(str).tolist()
                return names if len({name.strip().casefold() for name in names} - {""}) == len(names) else None
        return None

    def grid_of(self, number: int) -> int:
        return next(grid for grid, group in enumerate(self.grids) if number in group)

    def points_of(self, points: HostArray, number: int) -> tuple[HostArray, HostArray]:
        """Which of `points` lie on the grid of variable `number`, and their flat indices there."""
        grid = self.grid_of(number)
        start, stop = self.point_offsets[grid : grid + 2]
        which = np.flatnonzero((points >= start) & (points < stop))
        return which, points[which] - start

    def by_variable(self, values: Sequence[Any]) -> Any:
        """One value for each variable, as the caller would expect it: alone, or in a dict."""
        return values[0] if self.container == "array" else dict(zip(self.names, values, strict=True))


def _share_grid(one: Variable, other: Variable) -> bool:
    if one.labels is None or other.labels is None:
        return one.grid == other.grid
    mine, theirs = one.labels.coords, other.labels.coords
    return (one.grid, one.labels.dims) == (other.grid, other.labels.dims) and all(
        np.array_equal(mine[name].values, theirs[name].values)
        for name in one.labels.dims
        if name in mine.keys() & theirs
    )
