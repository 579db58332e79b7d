"""The options that list sites, `existing` and `candidates`: by index, by name or by coordinates."""

from __future__ import annotations

import os
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..backend import to_host
from ..checks import suggestion
from ..fields.geometry import Geometry
from ..fields.indices import SiteIndex
from ..messages import Message, either, keyword, message
from ..training.space import Space
from .listed import Listed, located
from .observation import numbered


@dataclass(frozen=True, eq=False)
class SiteLists:
    """The caller's two options, as sites of `space`."""

    space: Space
    given_existing: Any = None
    given_candidates: Any = None

    @cached_property
    def merged(self) -> Listed | None:
        """With `candidates`: the existing sensors and then the other sites to choose among, each with a name."""
        if self._candidates is None:
            return None
        known = self.existing.followed_by(self._candidates)
        stations, points = self.space.layout.station_names, self.space.sites.points.original(known.sites)
        given = [label for label in known.labels if label]
        keys = [label.strip().casefold() for label in given]
        if len(set(keys)) < len(keys):
            twin = next(label for label, key in zip(given, keys, strict=True) if keys.count(key) > 1)
            raise ValueError(message("`existing` and `candidates` both have {!r}, but at different places", twin))
        numbers = iter(numbered(len(points), tuple(given))[len(given) :])
        pairs = zip(known.labels, points, strict=True)
        labels = tuple(label or (stations[point] if stations else next(numbers)) for label, point in pairs)
        return known._replace(labels=labels)

    @cached_property
    def existing(self) -> Listed:
        existing = self.given_existing
        return Listed(np.empty(0, np.int64)) if existing is None else self._stations(existing, "existing")

    @cached_property
    def _candidates(self) -> Listed | None:
        if self.given_candidates is None:
            return None
        if not len((listed := self._stations(self.given_candidates, "candidates")).sites):
            raise ValueError(message("`candidates` is empty; list the sites to choose among"))
        return listed

    @cached_property
    def chosen_status(self) -> str:
        """The list is of installed stations, unless it says otherwise, or the existing ones are not in it."""
        assert self._candidates is not None
        given = self.given_candidates
        if isinstance(given, dict) and "installed" in given:
            return "kept" if np.all(given["installed"]) else "new"
        is_listed = np.isin(self.existing.sites, self._candidates.sites)
        return "new" if is_listed.size and not is_listed.any() else "kept"

    def _stations(self, given: Any, option: str) -> Listed:
        if hasattr(given, "keys") or isinstance(given, str | os.PathLike) or (given := to_host(given)).ndim > 1:
            geometry = self.geometry_for(message("{}, given as coordinates,", keyword(option)))
            return located(self.space, geometry, given, option)
        if given.dtype.kind not in "OUT":
            return Listed(self.sites_of(given, option))
        points = {name: point for point, name in enumerate(self.space.layout.station_names or ())}
        if option == "existing" and (listed := self._candidates) is not None and listed.labels:
            points = dict(zip(listed.labels, self.space.sites.points.original(listed.sites).tolist(), strict=True))
        for name in given.tolist():
            if name not in points:
                hint = suggestion(str(name), list(points))
                raise ValueError(message("{} names {!r}{}, but no station is called so", keyword(option), name, hint))
        return Listed(self.sites_of([points[name] for name in given.tolist()], option))

    def geometry_for(self, what: Message) -> Geometry:
        if (geometry := self.space.site_geometry()) is None:
            how = either(
                "pass coords, or labelled data with coordinates", "name the arrays that hold them with --coords"
            )
            raise ValueError(message("{} needs the points' positions; {}", what, how))
        return geometry

    def sites_of(self, indices: Any, name: str, *, distinct: bool = True) -> SiteIndex:
        """The sites at the caller's flat `indices`."""
        points, size = np.atleast_1d(to_host(indices)), self.space.layout.point_offsets[-1]
        if points.ndim != 1 or (points.dtype.kind not in "iu" and points.size):
            raise ValueError(f"{name} must be a list of whole numbers, the points' flat indices; got {indices!r}")
        points = points.astype(np.int64)
        if (is_outside := (points < 0) | (points >= size)).any():
            raise ValueError(f"{name} has the index {points[is_outside][0]}, out of range; use 0 to {size - 1}")
        sites = self.space.sites.points.find(points)
        if (sites < 0).any():
            raise ValueError(f"{name} has the index {points[sites < 0][0]}, a point with no data; use one that has")
        values, counts = np.unique(points, return_counts=True)
        if distinct and (counts > 1).any():
            raise ValueError(f"{name} has the index {values[counts > 1][0]} more than once; list each point once")
        return sites
