"""Stations that the caller lists: from their coordinates to the sites that stand for them."""

from __future__ import annotations

import os
from typing import Any, NamedTuple

import numpy as np

from ..backend import HostArray, to_host
from ..fields import frames
from ..fields.geometry import Geometry
from ..fields.indices import SiteIndex
from ..fields.layout import Layout
from ..fields.levels import Level, levels_of
from ..messages import keyword, message
from ..training.space import Space


class Listed(NamedTuple):
    """Their `sites`. If given by coordinates: how far each lies from its site, any names, and the true `positions`."""

    sites: SiteIndex
    moved: HostArray | None = None
    labels: tuple[str, ...] = ()
    positions: dict[str, HostArray] | None = None

    def at(self, index: HostArray) -> Listed:
        positions = self.positions and {name: values[index] for name, values in self.positions.items()}
        labels = tuple(self.labels[number] for number in index) if self.labels else ()
        return Listed(self.sites[index], None if self.moved is None else self.moved[index], labels, positions)

    def followed_by(self, other: Listed) -> Listed:
        """Then the rest of `other`. A site in both takes from `other` what is not known of it here."""
        sites = np.concatenate([self.sites, other.sites[~np.isin(other.sites, self.sites)]])
        order = np.argsort(sites)
        theirs = order[np.searchsorted(sites, other.sites, sorter=order)]

        def merged(mine: Any, others: Any, blank: Any) -> HostArray:
            values = np.full(len(sites), blank, object if blank == "" else float)
            for index, known in ((theirs, others), (slice(len(self.sites)), mine)):
                values[index] = values[index] if known is None else known
            return values

        mine, others = self.positions or {}, other.positions or {}
        positions = {name: merged(mine.get(name), others.get(name), np.nan) for name in mine | others}
        labels = tuple(merged(self.labels or None, other.labels or None, ""))
        return Listed(sites, merged(self.moved, other.moved, np.nan) if positions else None, labels, positions or None)


def listed_stations(
    path: Any, layout: Layout, geometry: Geometry, option: str, decimal: str | None = None
) -> dict[str, Any]:
    """A list of stations in a file, as the `option` "existing" or "candidates"."""
    from ..files import read_stations

    constant = [] if geometry.on_sphere else geometry.constant_names
    columns = ["lat", "lon"] if geometry.on_sphere else [name for name in geometry.names if name not in constant]
    optional = [*constant, *levels_of(layout, geometry), "depth", "reads"]
    stations = read_stations(
        path,
        columns,
        decimal=decimal,
        optional=[name for name in optional if name not in columns],
        without_removed=option == "existing",
    )
    found = dict(zip(columns, stations.positions.T, strict=True)) | stations.others
    return found | ({"name": stations.names} if stations.names else {})


def located(space: Space, geometry: Geometry, stations: Any, option: str) -> Listed:
    """Each goes to the nearest site on its level. `geometry` is that of the sites."""
    from scipy.spatial import KDTree

    assert space.geometry is not None
    layout, points = space.layout, space.sites.points.original(np.arange(space.sites.size))
    if isinstance(stations, str | os.PathLike):
        stations = listed_stations(stations, layout, space.geometry, option)
    elif frames.is_pandas(stations):
        # As in the table of a pruned network.
        is_gone = option == "existing" and "status" in stations
        stations = stations[stations["status"] != "removed"] if is_gone else stations
        has_names = "name" in stations or stations.index.dtype.kind not in "OT"
        stations = stations if has_names else stations.assign(name=stations.index)
    given, columns = geometry.like(stations, option), stations if hasattr(stations, "keys") else {}
    count = given.values.shape[1]
    labels = tuple(map(str, np.atleast_1d(columns["name"]))) if "name" in columns else ()
    if labels and len({label.strip().casefold() for label in labels}) != count:
        raise ValueError(
            message("{} must have one name of its own for each sensor; got {}", keyword(option), list(labels))
        )
    levels = levels_of(layout, space.geometry)
    wanted = _given_levels(columns, levels, count, option)
    known = {name: levels[name].at(layout, points) for name in wanted}
    grids = np.searchsorted(layout.point_offsets, points, side="right") - 1
    reads = np.broadcast_to(np.array(columns["reads"], str) if "reads" in columns else "", count)

    positions, targets = geometry.positions().T, given.positions().T
    sites, gaps, trees = np.empty(count, np.int64), np.empty(count), dict[Any, Any]()
    for number in range(count):
        own = {name: values[number] for name, values in wanted.items() if np.isfinite(values[number])}
        key = (reads[number], *((name, value if levels[name].is_flat else None) for name, value in own.items()))
        if key not in trees:
            title = repr(labels[number]) if labels else f"number {number + 1}"
            is_open = np.isin(grids, _open_grids(layout, levels, own, reads[number], title, option))
            for name, value in own.items():
                if levels[name].is_flat:
                    misses = np.where(is_open, np.abs(known[name] - value), np.inf)
                    is_open &= ~(misses > np.nanmin(misses))
            trees[key] = np.flatnonzero(is_open), KDTree(positions[is_open], balanced_tree=False, compact_nodes=False)
        among, tree = trees[key]
        gaps[number], nearest = tree.query(targets[number])
        column = among[np.sort(tree.query_ball_point(positions[among[nearest]], 0))]
        misses = sum((np.nan_to_num(np.abs(known[name][column] - value)) for name, value in own.items()), 0 * column)
        sites[number] = column[np.argmin(misses)]
    for site in np.flatnonzero(np.bincount(sites) > 1):
        twins = [labels[number] if labels else int(number) for number in np.flatnonzero(sites == site)]
        raise ValueError(
            f"the {option.removesuffix('s')} sensors {twins} are nearest to the same point; keep one of them"
        )
    true = dict(zip(given.names, given.values, strict=True))
    if geometry.on_sphere:
        # In the grid's own range, so that one column serves to look up old and new sensors in the data.
        turns = np.round((geometry.values[1, sites] - given.values[1]) / 360)
        true[given.names[1]] = np.where(turns, np.round(given.values[1] + 360 * turns, 10), given.values[1])
    return Listed(sites, geometry.along_surface(gaps), labels, true | wanted)


def _given_levels(columns: Any, levels: dict[str, Level], count: int, option: str) -> dict[str, HostArray]:
    """By their own names in any case; "depth" also stands for the likes of NEMO's deptht."""
    keys = {str(key).lower(): key for key in columns}
    found = {
        name: keys.get(name.lower(), keys.get("depth") if name.lower().startswith("depth") else None) for name in levels
    }
    values = {
        name: np.atleast_1d(to_host(columns[key])).astype(float) for name, key in found.items() if key is not None
    }
    for name, given in values.items():
        if given.shape not in ((1,), (count,)):
            raise ValueError(
                message("{} must give one {} for each of its {} sensors; got {}", keyword(option), name, count, given)
            )
    return {name: np.broadcast_to(given, count).copy() for name, given in values.items()}


def _open_grids(
    layout: Layout, levels: dict[str, Level], own: dict[str, float], reads: str, title: str, option: str
) -> list[int]:
    """Those on which a sensor's coordinates name one point. If it has a level, those that have levels come first."""
    grids = [grid for grid, text in enumerate(layout.grid_titles) if reads == text or reads not in layout.grid_titles]
    settled = {axis for name in own for axis in levels[name].axes}
    lacking = {axis: name for name, level in reversed(levels.items()) for axis in level.axes - settled}
    complete = [grid for grid in grids if not any(axis[0] == grid for axis in lacking)]
    if not complete:
        name = next(name for axis, name in lacking.items() if axis[0] in grids)
        text = "the field has several levels at each position, so {} must also give {!r} for the sensor {}"
        raise ValueError(message(text, keyword(option), name, title))
    return [grid for grid in complete if any(axis[0] == grid for axis in settled)] or complete
