"""A copy of the training data small enough to fit again: every few points of a large field, with its constraints."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..backend import HostArray, to_host
from ..fields.geometry import geometry_of
from ..fields.layout import Layout
from ..fields.per_point import per_row
from ..model.model import Model
from ..sensors.candidates import SiteOptions, allowed_rows
from ..training.space import Space

_THIN_ABOVE, _THIN_TO, _FEWEST = 25_000, 15_000, 2_000
_MOST_VALUES = 20_000_000
_SHORTEST_AXIS = 16
_CANDIDATES_PER_SENSOR = 4


@dataclass(frozen=True, eq=False)
class Thinned:
    """`data` is a Dataset of (points, time), to be fitted with `options`. The lists have an entry for each variable.

    `points` are the flat indices taken from its grid, `weights` their weights, and `strides` the steps between them.
    """

    data: Any
    options: dict[str, Any]
    points: list[HostArray]
    weights: list[HostArray]
    strides: list[tuple[int, ...]]
    n_points: int


def thinned(model: Model, data: Any, options: Mapping[str, Any]) -> Thinned:
    """The points on a coarser grid, those of the existing sensors, and enough of those that may have a new one."""
    import xarray

    space, layout = model.space, model.space.layout
    snapshots = space.read(data)
    matrix = snapshots.matrix
    given = {name: options[name] for name in ("allowed", "cost", "noise") if options.get(name) is not None}
    by_row = {name: per_row(value, layout, name) for name, value in given.items()}
    existing = model.sensors[: getattr(model.observation, "n_installed", 0)]
    is_allowed = np.ones(space.rows.offsets[-1], bool)
    is_allowed[space.rows.is_kept] = allowed_rows(space, SiteOptions(**given))
    share = _share(space, matrix.shape[1])

    points: list[Any] = [None] * len(layout.variables)
    strides, dims, places = list(points), list(points), []
    for grid, (group, start) in enumerate(zip(layout.grids, layout.point_offsets, strict=False)):
        has_data = np.any([_of_variable(space.rows.is_kept, space, number) for number in group], axis=0)
        is_open = has_data & np.all([_of_variable(is_allowed, space, number) for number in group], axis=0)
        steps = _strides(layout.variables[group[0]].grid, share)
        is_taken = np.zeros(layout.variables[group[0]].grid, bool)
        is_taken[tuple(slice(None, None, step) for step in steps)] = True
        is_taken = is_taken.ravel() & has_data
        is_taken[layout.points_of(existing, group[0])[1]] = True
        if (is_taken & is_open).sum() < (wanted := _CANDIDATES_PER_SENSOR * model.observation.size):
            candidates = np.flatnonzero(is_open)
            is_taken[candidates[:: max(1, len(candidates) // wanted)]] = True
        for number in group:
            points[number], strides[number], dims[number] = np.flatnonzero(is_taken), steps, f"_points{grid}"
        places.append(start + points[group[0]])

    rows = np.concatenate([taken + start for taken, start in zip(points, space.rows.offsets, strict=False)])
    kept = space.rows.find(rows)
    values = np.full((len(rows), matrix.shape[1]), np.nan, space.dtype)
    with space.runner.active():
        values[kept >= 0] = to_host(space.runner.gather(matrix, kept[kept >= 0]))

    def split(taken: HostArray) -> list[HostArray]:
        return np.split(taken, np.cumsum([len(part) for part in points[:-1]]))

    def named(parts: list[Any]) -> dict[Any, Any]:
        return dict(zip(layout.names, parts, strict=True))

    scale = np.ones(len(rows)) if space.scale is None else to_host(space.scale)[kept].astype(float)
    weights = [(scales / factor) ** 2 for scales, factor in zip(split(scale), space.factors, strict=True)]
    thinned_options = {**options, "time_axis": "time", "weights": named(weights), "existing": None, "coords": None}
    thinned_options |= {name: named(split(value[rows])) for name, value in by_row.items()}
    if len(existing):
        thinned_options["existing"] = np.searchsorted(np.concatenate(places), existing)
    if geometry := geometry_of(layout, options.get("coords")):
        columns = split(geometry.at(rows).values.T)
        as_degrees = [{"lat": degrees[:, 0], "lon": degrees[:, -1]} for degrees in columns]
        thinned_options["coords"] = named(as_degrees if geometry.on_sphere else columns)
    bounds = [(domain.low, domain.high) if space.dtype.kind != "c" else False for domain in space.domains]
    thinned_options |= {"bounds": named(bounds), "run_axis": "_run", "axes": None}
    time = layout.variables[0].labels.time_dim if layout.variables[0].labels else None
    along = {
        "time" if name == time else name: ("time", label.values) for name, label in (snapshots.times or {}).items()
    }
    along["_run"] = ("time", snapshots.run_numbers)
    arrays = [((dim, "time"), *rest) for dim, *rest in zip(dims, split(values), _attrs(layout), strict=True)]
    return Thinned(
        xarray.Dataset(named(arrays), along), thinned_options, points, weights, strides, sum(map(len, places))
    )


def _share(space: Space, n_times: int) -> float:
    """Of the places, to keep."""
    most = max(_MOST_VALUES // (n_times * space.sites.probes), _FEWEST)
    return 1.0 if space.sites.size <= min(_THIN_ABOVE, most) else min(_THIN_TO, most) / space.sites.size


def _strides(grid: tuple[int, ...], share: float) -> tuple[int, ...]:
    """About equal steps along the long axes; short ones, such as a few levels, stay whole."""
    strides = [1] * len(grid)
    while math.prod(strides) * share < 1:
        if not (axes := [axis for axis, size in enumerate(grid) if size > _SHORTEST_AXIS * strides[axis]]):
            break
        strides[min(axes, key=lambda axis: (strides[axis], -grid[axis]))] += 1
    return tuple(strides)


def _of_variable(by_row: HostArray, space: Space, number: int) -> HostArray:
    return by_row[slice(*space.rows.offsets[number : number + 2])]


def _attrs(layout: Layout) -> list[dict[str, Any]]:
    return [variable.labels.attrs if variable.labels else {} for variable in layout.variables]
