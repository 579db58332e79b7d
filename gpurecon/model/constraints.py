"""The caller's constraints, checked and turned into arrays over the sites."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..backend import Array, HostArray, to_host
from ..fields.geometry import Geometry, geometry_of
from ..fields.layout import Variable
from ..fields.per_point import at_least_zero, on_grid, per_row, require
from ..placers import Candidates, Constraints
from .network import Network
from .settings import Settings
from .space import Space


@dataclass(frozen=True, eq=False)
class Ground:
    """Where sensors may go in a space. `is_eligible` (n,) marks the kept rows that the data allow."""

    space: Space
    settings: Settings
    is_eligible: HostArray | None = None

    def geometry(self, sites: HostArray | None = None) -> Geometry | None:
        """Of `sites`, by default all."""
        return self._row_geometry and self.space.at_sites(self._row_geometry, sites)

    @cached_property
    def _row_geometry(self) -> Geometry | None:
        """Of every row, kept or not."""
        geometry = geometry_of(self.space.layout, self.settings.coords)
        if geometry is not None and not np.isfinite(geometry.values).all():
            values = self.space.at_sites(geometry).values.ravel()
            require(values, np.isfinite(values), "coords", "finite")
        return geometry

    @cached_property
    def constraints(self) -> Constraints:
        settings, sites, allowed, cost = self.settings, self.space.sites, None, None
        if self.is_eligible is not None and not self.is_eligible.all():
            allowed = sites.largest(self.is_eligible)
        if settings.allowed is not None:
            mask = self._kept(settings.allowed, "allowed")
            is_barred = sites.largest(np.isnan(mask) | (mask == 0))
            allowed = ~is_barred if allowed is None else allowed & ~is_barred
        if settings.cost is not None:
            cost = sites.largest(self._kept(settings.cost, "cost"))
            # An infinite price bars a place, and a barred place needs no price.
            allowed = (cost != np.inf) & (True if allowed is None else allowed)
            require(cost, (cost > 0) | ~allowed, "cost", "above 0")
            cost = np.where(allowed, cost, cost[allowed].max(initial=1.0))
        spacing = settings.min_distance or 0.0
        geometry = (
            self._located("min_distance") if spacing else self.geometry() if settings.placer == "kmeans" else None
        )
        if geometry is None:
            return Constraints(allowed, self._existing[0], cost=cost)
        return Constraints(allowed, self._existing[0], geometry.positions(), geometry.straight(spacing), cost)

    @cached_property
    def n_open(self) -> int:
        """The most sensors there can be, spacing aside."""
        allowed, existing = self.constraints.allowed, self.constraints.existing
        return self.space.sites.size if allowed is None else int(allowed.sum() + (~allowed[existing]).sum())

    @cached_property
    def noise(self) -> HostArray | None:
        """The instruments' standard error at each kept row, in the caller's units."""
        if self.settings.noise is None:
            return None
        return at_least_zero(self._kept(self.settings.noise, "noise"), "noise")

    def candidates(self, modes: Array, spread: Array | None = None) -> Candidates:
        """What a placer sees of weighted `modes` (..., K, n)."""
        sites, noise = self.space.sites, None
        if self.noise is not None:
            scale = 1.0 if self.space.scale is None else to_host(self.space.scale)
            noise = sites.arrange(self.space.runner.home.asarray((self.noise * scale) ** 2))
        return Candidates(sites.arrange(modes), sites.probes, spread, noise, self.settings.seed)

    def reading_noise(self, network: Network) -> Array | None:
        """Its variance in the weighted space for each live channel. With a measurement matrix it is given by row."""
        if self.settings.noise is None:
            return None
        if network.measurement is None:
            noise = self.noise[network.rows]  # type: ignore[index]
        else:
            noise = at_least_zero(on_grid(self.settings.noise, Variable(None, (network.size,), 1), "noise"), "noise")
        return (self.space.runner.home.asarray(np.array(noise)) * network.scale) ** 2

    def check_count(self, count: int) -> None:
        if count < (n_existing := len(self.constraints.existing)):
            raise ValueError(
                f"n_sensors={count} counts the {n_existing} existing sensors too, so must be at least that"
            )
        if count > self.n_open:
            why = f"{self.n_open} of the {self.space.layout.place_offsets[-1]} points are allowed, have data and vary"
            raise _too_many(count, self.n_open, why)

    def check_placed(self, sites: HostArray, count: int) -> None:
        if sites.shape[-1] < count:
            spacing = f"min_distance={self.settings.min_distance}"
            raise _too_many(count, sites.shape[-1], f"after those, no allowed point is {spacing} from them all")

    def network(self, sites: HostArray) -> Network:
        geometry = self.geometry(sites)
        return Network(self.space, self.space.sites.places.original(sites), None, geometry, *self._existing[1:])

    def sites_of(self, indices: Any, name: str, *, distinct: bool = True) -> HostArray:
        """The sites at the caller's flat `indices`."""
        places, size = np.atleast_1d(to_host(indices)), self.space.layout.place_offsets[-1]
        if places.ndim != 1 or (places.dtype.kind not in "iu" and places.size):
            raise ValueError(f"{name} must be a list of whole numbers, the points' flat indices; got {indices!r}")
        places = places.astype(np.int64)
        if (is_outside := (places < 0) | (places >= size)).any():
            raise ValueError(f"{name} has the index {places[is_outside][0]}, out of range; use 0 to {size - 1}")
        sites = self.space.sites.places.find(places)
        if (sites < 0).any():
            raise ValueError(f"{name} has the index {places[sites < 0][0]}, a point with no data; use one that has")
        values, counts = np.unique(places, return_counts=True)
        if distinct and (counts > 1).any():
            raise ValueError(f"{name} has the index {values[counts > 1][0]} more than once; list each point once")
        return sites

    @cached_property
    def _existing(self) -> tuple[HostArray, HostArray | None, tuple[str, ...]]:
        """Their sites; and if given by coordinates, how far each was moved to a point with data, and any names."""
        existing = self.settings.existing
        if existing is None:
            return np.empty(0, np.int64), None, ()
        if not hasattr(existing, "keys") and to_host(existing).ndim < 2:
            return self.sites_of(existing, "existing"), None, ()
        from scipy.spatial import KDTree

        geometry = self._located("existing, given as coordinates,")
        tree = KDTree(geometry.positions().T, balanced_tree=False, compact_nodes=False)
        gaps, sites = tree.query(geometry.like(existing, "existing").positions().T)
        labels = tuple(map(str, existing["name"])) if hasattr(existing, "keys") and "name" in existing else ()
        if labels and len({label.strip().casefold() for label in labels}) != len(sites):
            raise ValueError(f"existing must have one name of its own for each sensor; got {list(labels)}")
        for site in np.flatnonzero(np.bincount(sites) > 1):
            twins = [labels[number] if labels else int(number) for number in np.flatnonzero(sites == site)]
            raise ValueError(f"the existing sensors {twins} are nearest to the same point; keep one of them")
        return sites.astype(np.int64), geometry.along_surface(gaps), labels

    def _located(self, what: str) -> Geometry:
        if (geometry := self.geometry()) is None:
            raise ValueError(f"{what} needs the points' positions; pass coords, or labelled data with coordinates")
        return geometry

    def _kept(self, value: Any, name: str) -> HostArray:
        values = per_row(value, self.space.layout, name)
        return values if self.space.rows.kept is None else values[self.space.rows.kept]


def _too_many(asked: int, fit: int, why: str) -> ValueError:
    return ValueError(f"n_sensors={asked}, but only {fit} fit: {why}")
