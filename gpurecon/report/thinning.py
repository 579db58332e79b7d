"""A copy of the training data small enough to fit again: every few points of a large field, with its constraints."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..backend import HostArray, to_host
from ..fields.geometry import geometry_of
from ..fields.series import is_series, series_along
from ..fields.snapshots import Snapshots
from ..model.model import Model
from ..sensors.candidates import SiteOptions, allowed_rows
from ..sensors.site_lists import SiteLists
from ..training.regions import weights_by_variable
from ..training.space import Space

_THIN_ABOVE, _THIN_TO, _FEWEST = 25_000, 15_000, 2_000
_MOST_VALUES = 20_000_000
_SHORTEST_AXIS = 16
_CANDIDATES_PER_SENSOR, _FEWEST_IN_A_MASK = 4, 100


@dataclass(frozen=True, eq=False)
class Thinned:
    """`data` is a Dataset of (points, time), to be fitted with `options`. The lists have an entry for each variable.

    `points` are the flat indices taken from its grid, and `strides` the steps between them.
    """

    data: Any
    options: dict[str, Any]
    points: list[HostArray]
    strides: list[tuple[int, ...]]
    n_points: int


def thinned(model: Model, data: Any, options: Mapping[str, Any]) -> Thinned:
    """The points on a coarser grid, those of the existing sensors, and enough of those that may have a new one."""
    import xarray

    space, layout = model.space, model.space.layout
    snapshots = space.read(data)
    matrix = snapshots.matrix
    given = {name: options[name] for name in ("allowed", "cost", "noise") if options.get(name) is not None}
    read, share = space.of_readings, _share(space, matrix.shape[1])
    of_sensors = {name: _on_grids(read, read.at_rows(value, name)) for name, value in given.items()}
    is_allowed = _on_grids(read, allowed_rows(read, SiteOptions(**given)))
    listed = _listed(model, options)
    question = _question(model, snapshots, options)
    masks = [one for one in (*question.get("outputs", {}).values(), question.get("focus")) if isinstance(one, dict)]

    points: list[Any] = [None] * len(layout.variables)
    strides, dims, places = list(points), list(points), []
    for grid, group in enumerate(layout.grids):
        names, shape = [layout.names[number] for number in group], layout.variables[group[0]].grid
        has_data = np.any([_of_variable(space.rows.is_kept, space, number) for number in group], axis=0)
        is_taken, steps = np.zeros(shape, bool), _strides(shape, share)
        is_taken[tuple(slice(None, None, step) for step in steps)] = True
        is_taken = is_taken.ravel() & has_data
        for mask in (one[name] for one in masks for name in names if name in one):
            _take_enough(is_taken, mask > 0, _FEWEST_IN_A_MASK)
        if measured := [name for name in names if name in is_allowed]:
            number = read.layout.names.index(measured[0])
            for sites in listed.values():
                is_taken[read.layout.points_of(sites, number)[1]] = True
            is_open = has_data & np.all([np.nan_to_num(is_allowed[name], nan=1) for name in measured], axis=0)
            _take_enough(is_taken, is_open, _CANDIDATES_PER_SENSOR * model.observation.size)
            places.append(read.layout.point_offsets[read.layout.grid_of(number)] + np.flatnonzero(is_taken))
        for number in group:
            points[number], strides[number], dims[number] = np.flatnonzero(is_taken), steps, f"_points{grid}"

    rows = np.concatenate([taken + start for taken, start in zip(points, space.rows.offsets, strict=False)])
    kept = space.rows.find(rows)
    values = np.full((len(rows), matrix.shape[1]), np.nan, space.dtype)
    with space.runner.active():
        values[kept >= 0] = to_host(space.runner.gather(matrix, kept[kept >= 0]))

    def split(taken: HostArray) -> list[HostArray]:
        return np.split(taken, np.cumsum([len(part) for part in points[:-1]]))

    def named(parts: list[Any]) -> dict[Any, Any]:
        return dict(zip(layout.names, parts, strict=True))

    def thin(value: Any) -> Any:
        """Any maps in a dict by variable, however deep that lies."""
        if not isinstance(value, dict):
            return value
        return {key: item[named(points)[key]] if key in layout.names else thin(item) for key, item in value.items()}

    scale = np.ones(len(rows)) if space.scale is None else to_host(space.scale)[kept].astype(float)
    weights = [(scales / factor) ** 2 for scales, factor in zip(split(scale), space.factors, strict=True)]
    thinned_options = {**options, "time_axis": "time", "weights": named(weights), "existing": None, "coords": None}
    thinned_options |= {name: thin(value) for name, value in (of_sensors | question).items()}
    thinned_options |= {name: np.searchsorted(np.sort(np.concatenate(places)), sites) for name, sites in listed.items()}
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
    attrs = [variable.labels.attrs if variable.labels else {} for variable in layout.variables]
    arrays = [((dim, "time"), *rest) for dim, *rest in zip(dims, split(values), attrs, strict=True)]
    n_points = sum(len(points[group[0]]) for group in layout.grids)
    return Thinned(xarray.Dataset(named(arrays), along), thinned_options, points, strides, n_points)


def _listed(model: Model, options: Mapping[str, Any]) -> dict[str, HostArray]:
    """The options `existing` and `candidates`, as flat indices."""
    listed = {"existing": model.sensors[: getattr(model.observation, "n_installed", 0)]}
    if options.get("candidates") is not None:
        known = SiteLists(model.space.of_readings, None, options["candidates"])
        listed["candidates"] = known.space.sites.points.original(known.merged.sites)  # type: ignore[union-attr]
    return {name: sites for name, sites in listed.items() if len(sites)}


def _question(model: Model, snapshots: Snapshots, options: Mapping[str, Any]) -> dict[str, Any]:
    """The options `outputs` and `focus`, with each series as an array and each mask in a dict by variable."""
    space, question = model.space, dict[str, Any]()

    def masks(value: Any) -> dict[Any, HostArray]:
        by_row = np.zeros(space.rows.size)
        for number, weights in (found := weights_by_variable(value, space, "the mask")).items():
            by_row[space.rows.parts[number]] = weights
        return {
            name: mask for name, mask in _on_grids(space, by_row).items() if space.layout.names.index(name) in found
        }

    for name in model.outputs.names if model.outputs else ():
        is_mask = isinstance(value := options["outputs"][name], Mapping) or not is_series(value, snapshots, name)
        question.setdefault("outputs", {})[name] = masks(value) if is_mask else series_along(value, snapshots, name)
    if space.region is not None:
        focus, outputs = options["focus"], question.get("outputs", {})
        shares = {name: focus[name] for name in outputs if isinstance(focus, Mapping) and name in focus}
        question["focus"] = shares | masks({k: v for k, v in focus.items() if k not in shares} if shares else focus)
    return question


def _on_grids(space: Space, by_row: HostArray) -> dict[Any, HostArray]:
    """For each variable, flat, with NaN at the rows that are not kept."""
    values = np.full(space.rows.offsets[-1], np.nan)
    values[space.rows.is_kept] = by_row
    return {name: _of_variable(values, space, number) for number, name in enumerate(space.layout.names)}


def _take_enough(is_taken: HostArray, among: HostArray, wanted: int) -> None:
    if (is_taken & among).sum() < wanted:
        points = np.flatnonzero(among)
        is_taken[points[:: max(1, len(points) // wanted)]] = True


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
