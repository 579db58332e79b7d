"""The candidate set: the sites where a sensor may go, from the caller's constraints and from what the data allow."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..backend import Array, HostArray, take, to_host
from ..fields.indices import RowIndex, SiteIndex
from ..fields.per_point import at_least_zero, require
from ..messages import keyword, message
from ..placers import Candidates, Constraints, Placer
from ..placers.short_list import SHORT_LIST
from ..training.space import Space
from .listed import Listed
from .point_sensors import PointSensors
from .site_lists import SiteLists


@dataclass(frozen=True, eq=False, kw_only=True)
class SiteOptions:
    """Where sensors may go, and what they are like. The docstring of `fit` says what each means."""

    allowed: Any = None
    existing: Any = None
    candidates: Any = None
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
    """`is_eligible` (n,) marks the rows of the `field` at which the data allow a sensor."""

    field: Space
    options: SiteOptions
    is_eligible: HostArray | None = None

    @property
    def space(self) -> Space:
        """That of the measured variables, whose sites these are."""
        return self.field.of_readings

    @cached_property
    def lists(self) -> SiteLists:
        return SiteLists(self.space, self.options.existing, self.options.candidates)

    @property
    def listed(self) -> Listed | None:
        return self.lists.merged

    @cached_property
    def constraints(self) -> Constraints:
        options, sites, allowed, cost = self.options, self.space.sites, None, None
        if self.is_eligible is not None and not self.is_eligible.all():
            allowed = sites.largest(self.measured(self.is_eligible))
        if self.listed is not None:
            allowed = np.isin(np.arange(sites.size), self.listed.sites) & (True if allowed is None else allowed)
        if options.allowed is not None or options.cost is not None:
            allowed = ~sites.largest(~allowed_rows(self.space, options)) & (True if allowed is None else allowed)
            if options.cost is not None:
                cost = sites.largest(self.space.at_rows(options.cost, "cost"))
                # A site that is barred needs no price.
                require(cost, (cost > 0) | ~allowed, "cost", "above 0")
                cost = np.where(allowed, cost, cost[allowed].max(initial=1.0))
        if not options.min_distance:
            return Constraints(allowed, self.lists.existing.sites, cost=cost)
        geometry = self.lists.geometry_for(keyword("min_distance"))
        spacing = geometry.straight(options.min_distance)
        return Constraints(allowed, self.lists.existing.sites, geometry.positions(), spacing, cost)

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

    @property
    def noise_variance(self) -> HostArray | None:
        """(n,): its square, in the weighted space."""
        if self.noise is None:
            return None
        return (self.noise * (1.0 if self.space.scale is None else to_host(self.space.scale))) ** 2

    def measured(self, values: Array) -> Array:
        """From (..., n) at the field's rows to the measured ones."""
        rows = self.space.field_rows
        return values if rows is None else take(values, rows, axis=-1)

    def field_rows(self, sites: SiteIndex) -> RowIndex:
        """Those that `sites` read, probe by probe; -1 where a variable has none."""
        rows, whole = self.space.sites.rows(sites).ravel(), self.space.field_rows
        return rows if whole is None else np.where(rows < 0, -1, whole[rows])

    def on_modes(self, modes: Array, std: Array | None = None) -> Candidates:
        """What a placer sees of weighted `modes` (..., K, n), whose coefficients have the deviations `std`."""
        sites, variance = self.space.sites, self.noise_variance
        variance = None if variance is None else sites.arrange(self.space.runner.home.asarray(variance))
        seen = Candidates(sites.arrange(self.measured(modes)), sites.probes, std, variance, self.options.seed)
        return seen if self.is_whole_field else replace(seen, n_rows=modes.shape[-1])

    @property
    def is_whole_field(self) -> bool:
        """Whether, constraints aside, every row could be read."""
        return self.listed is None and self.field.measured is None

    def is_short_list(self, *, has_focus: bool) -> bool:
        """Whether the variance placer also eliminates and exchanges."""
        n_sites = self.space.sites.size if self.listed is None else len(self.listed.sites)
        return (has_focus or not self.is_whole_field) and n_sites * self.space.sites.probes <= SHORT_LIST

    def sensors_at(self, sites: SiteIndex, n_removed: int = 0) -> PointSensors:
        """Of listed sites, the last `n_removed` are marked so."""
        points, statuses = self.space.sites.points.original(sites), tuple[str, ...]()
        known, stations = self.lists.existing, self.space.layout.station_names
        if self.listed is not None:
            order = np.argsort(self.listed.sites)
            known = self.listed.at(order[np.searchsorted(self.listed.sites, sites, sorter=order)])
            n_chosen = len(sites) - n_removed - self.n_existing
            statuses = ("kept",) * self.n_existing + (self.lists.chosen_status,) * n_chosen + ("removed",) * n_removed
        labels = known.labels
        if stations is not None:
            labels = (*labels, *(stations[point] for point in points[len(labels) :]))
        geometry = self.space.site_geometry(sites)
        return PointSensors(
            self.space, points, geometry, known.moved, labels, self.n_existing, known.positions, statuses
        )

    def check_count(self, count: int) -> None:
        if count < self.n_existing:
            text = "`n_sensors`={} counts the {} existing sensors too, so must be at least that"
            raise ValueError(message(text, count, self.n_existing))
        if count > self.n_open:
            among = f"{self.space.layout.point_offsets[-1]} points"
            among = among if self.listed is None else f"{len(self.listed.sites)} listed sites"
            why = f"{self.n_open} of the {among} are allowed, have data and vary"
            raise _too_many(count, self.n_open, why)

    def check_placed(self, sites: SiteIndex, count: int) -> None:
        if sites.shape[-1] < count:
            why = message("after those, no allowed point is `min_distance`={} from them all", self.options.min_distance)
            raise _too_many(count, sites.shape[-1], why)

    @cached_property
    def _with_positions(self) -> Constraints:
        if self.constraints.positions is not None or (geometry := self.space.site_geometry()) is None:
            return self.constraints
        return replace(self.constraints, positions=geometry.positions())


def _too_many(asked: int, fit: int, why: str) -> ValueError:
    return ValueError(message("`n_sensors`={}, but only {} fit: {}", asked, fit, why))
