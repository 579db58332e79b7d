"""The candidate set: the sites where a sensor may go, from the caller's constraints and from what the data allow."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..backend import Array, HostArray, to_host
from ..fields.geometry import Geometry
from ..fields.indices import SiteIndex
from ..fields.intake import is_path
from ..fields.per_point import at_least_zero, require
from ..messages import Message, either, keyword, message
from ..placers import Candidates, Constraints, Placer
from ..training.space import Space
from .installed import Installed, located
from .point_sensors import PointSensors


@dataclass(frozen=True, eq=False, kw_only=True)
class SiteOptions:
    """Where sensors may go, and what they are like. The docstring of `fit` says what each means."""

    allowed: Any = None
    existing: Any = None
    min_distance: float | None = None
    cost: Any = None
    noise: Any = None
    seed: int = 0


def allowed_rows(space: Space, options: SiteOptions) -> HostArray:
    """(n,): whether `allowed` and `cost` leave each row open. An infinite price bars it."""
    is_open = np.ones(space.rows.size, bool)
    if options.allowed is not None:
        is_open &= np.nan_to_num(space.at_rows(options.allowed, "allowed")) != 0
    if options.cost is not None:
        is_open &= space.at_rows(options.cost, "cost") != np.inf
    return is_open


@dataclass(frozen=True, eq=False)
class CandidateSet:
    """`is_eligible` (n,) marks the rows at which the data allow a sensor."""

    space: Space
    options: SiteOptions
    is_eligible: HostArray | None = None

    @cached_property
    def constraints(self) -> Constraints:
        options, sites, allowed, cost = self.options, self.space.sites, None, None
        if self.is_eligible is not None and not self.is_eligible.all():
            allowed = sites.largest(self.is_eligible)
        if options.allowed is not None or options.cost is not None:
            allowed = ~sites.largest(~allowed_rows(self.space, options)) & (True if allowed is None else allowed)
            if options.cost is not None:
                cost = sites.largest(self.space.at_rows(options.cost, "cost"))
                # A site that is barred needs no price.
                require(cost, (cost > 0) | ~allowed, "cost", "above 0")
                cost = np.where(allowed, cost, cost[allowed].max(initial=1.0))
        if not options.min_distance:
            return Constraints(allowed, self._existing[0], cost=cost)
        geometry = self._located(keyword("min_distance"))
        spacing = geometry.straight(options.min_distance)
        return Constraints(allowed, self._existing[0], geometry.positions(), spacing, cost)

    def constraints_for(self, placer: Placer) -> Constraints:
        """Positions are dear on a large grid, so only a placer that uses them gets them unasked."""
        return self._with_positions if placer.uses_positions else self.constraints

    @property
    def n_existing(self) -> int:
        return len(self.constraints.existing)

    @cached_property
    def n_open(self) -> int:
        """The most sensors there can be, spacing aside."""
        allowed, existing = self.constraints.allowed, self.constraints.existing
        return self.space.sites.size if allowed is None else int(allowed.sum() + (~allowed[existing]).sum())

    @cached_property
    def noise(self) -> HostArray | None:
        """(n,): the instruments' standard error at each row, before weighting."""
        noise = self.options.noise
        return (
            None
            if noise is None
            else self.space.encoded_noise(at_least_zero(self.space.at_rows(noise, "noise"), "noise"))
        )

    def on_modes(self, modes: Array, std: Array | None = None) -> Candidates:
        """What a placer sees of weighted `modes` (..., K, n), whose coefficients have the deviations `std`."""
        sites, variance = self.space.sites, None
        if self.noise is not None:
            scale = 1.0 if self.space.scale is None else to_host(self.space.scale)
            variance = sites.arrange(self.space.runner.home.asarray((self.noise * scale) ** 2))
        return Candidates(sites.arrange(modes), sites.probes, std, variance, self.options.seed)

    def sensors_at(self, sites: SiteIndex) -> PointSensors:
        points = self.space.sites.points.original(sites)
        known, stations = self._existing, self.space.layout.station_names
        count, labels = len(known.sites), known.labels
        if stations is not None:
            labels = (*labels, *(stations[point] for point in points[len(labels) :]))
        return PointSensors(
            self.space, points, self.space.site_geometry(sites), known.moved, labels, count, known.positions
        )

    def check_count(self, count: int) -> None:
        if count < self.n_existing:
            text = "`n_sensors`={} counts the {} existing sensors too, so must be at least that"
            raise ValueError(message(text, count, self.n_existing))
        if count > self.n_open:
            why = f"{self.n_open} of the {self.space.layout.point_offsets[-1]} points are allowed, have data and vary"
            raise _too_many(count, self.n_open, why)

    def check_placed(self, sites: SiteIndex, count: int) -> None:
        if sites.shape[-1] < count:
            why = message("after those, no allowed point is `min_distance`={} from them all", self.options.min_distance)
            raise _too_many(count, sites.shape[-1], why)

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

    @cached_property
    def _with_positions(self) -> Constraints:
        if self.constraints.positions is not None or (geometry := self.space.site_geometry()) is None:
            return self.constraints
        return replace(self.constraints, positions=geometry.positions())

    @cached_property
    def _existing(self) -> Installed:
        existing = self.options.existing
        if existing is None:
            return Installed(np.empty(0, np.int64))
        if not (hasattr(existing, "keys") or is_path(existing)) and to_host(existing).ndim < 2:
            return Installed(self.sites_of(existing, "existing"))
        return located(self.space, self._located(message("`existing`, given as coordinates,")), existing)

    def _located(self, what: Message) -> Geometry:
        if (geometry := self.space.site_geometry()) is None:
            how = either(
                "pass coords, or labelled data with coordinates", "name the arrays that hold them with --coords"
            )
            raise ValueError(message("{} needs the points' positions; {}", what, how))
        return geometry


def _too_many(asked: int, fit: int, why: str) -> ValueError:
    return ValueError(message("`n_sensors`={}, but only {} fit: {}", asked, fit, why))
