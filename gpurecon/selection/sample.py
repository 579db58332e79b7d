"""The few thousand points on which all cross-validation is done, so that its cost does not grow with the field."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..backend import Array, HostArray, backend_of, namespace, take, to_host
from ..estimators.points import Points
from ..fields.indices import RowIndex, SiteIndex
from ..linalg.basics import cast, double, or_one
from ..sensors.candidates import CandidateSet
from ..sensors.observation import Observation
from ..training.prepare import Training
from . import draw


@dataclass(frozen=True, eq=False)
class Sample:
    """With room for `n_sensors`, and the entries of `basis` (K, n) if one is given.

    Errors are measured on its targets, which are a uniform draw unless the `leverage` lies in a small part of the
    field. Then half are drawn by that, and each is weighted by 1 / its probability. Further sites hold sensors.
    """

    training: Training
    candidates: CandidateSet
    n_sensors: int
    leverage: Callable[[], HostArray]
    basis: Array | None = None
    most_rows: int = 2048
    most_values: int = 2**24
    """A long record gets fewer rows, down to `fewest_rows`."""
    fewest_rows: int = 600
    fewest_on_a_grid: int = 200
    least_effective: float = 0.25
    """A uniform draw is used while it is worth this share of its size."""

    @property
    def sites(self) -> SiteIndex:
        """Rising."""
        return self._drawn[0]

    @property
    def share(self) -> float:
        """The mean probability that a site which varies is a target."""
        return int(np.count_nonzero(self._drawn[1])) / len(self._varying_sites)

    @cached_property
    def points(self) -> Points:
        """All rows of the sample's sites, probe by probe; zeros where a variable has none."""
        space, noise, rows = self.training.space, self.candidates.noise, np.maximum(self._rows, 0)
        home, geometry = space.runner.home, space.site_geometry(np.tile(self.sites, space.sites.probes))
        scale = space.scale_at(rows) * home.asarray(self._rows >= 0, "float64")
        values = self.training.anomalies.rows(rows, weighted=False)
        values *= cast(scale, values.dtype)[:, None]
        return Points(
            values,
            None if geometry is None else home.asarray(geometry.positions()),
            None if self.basis is None else double(take(self.basis, rows, axis=1)) * scale,
            None if noise is None else (home.asarray(noise[rows]) * scale) ** 2,
            self._rounding(double(take(space.mean, rows)) * scale),
        )

    @cached_property
    def targets(self) -> Points:
        """Each times the root of its weight, so that sums over them need no more."""
        points = self.points if len(self._target_index) == len(self._rows) else self.points.subset(self._target_index)
        if self.point_weights is None:
            return points
        roots = backend_of(points.values).asarray(np.sqrt(self._weights))
        basis = None if points.basis is None else points.basis * roots
        return replace(points, values=points.values * roots[:, None], basis=basis)

    @cached_property
    def point_weights(self) -> HostArray | None:
        """For each of `points`: `share` / its probability, or 0 if it is no target. None for a uniform draw."""
        chances = np.tile(self._drawn[1], self.training.space.sites.probes)
        return None if self._drawn[2] else self.share / np.where(chances > 0, chances, np.inf)

    def in_units(self, residuals: Array, scored: HostArray) -> Array:
        """The targets' `residuals` at the snapshots `scored`, as they are for the finished estimate."""
        space, rows, xp = self.training.space, self._rows[self._target_index], namespace(residuals)
        if all(domain.is_plain for domain in space.domains):
            return residuals
        scale = or_one(space.scale_at(rows) * space.runner.home.asarray(np.sqrt(self._weights)))[:, None]
        mean = double(take(space.mean, rows))
        truth, result = take(self.targets.values, scored, axis=1) / scale + mean[:, None], residuals
        for number, domain in enumerate(space.domains):
            is_here = space.runner.home.asarray(self._variables == number)[:, None]
            here = [xp.where(is_here, values, 0.0) for values in (truth, residuals / scale, mean[:, None])]
            result = xp.where(is_here, domain.residuals(here[0], here[1], here[2][:, 0]) * scale, result)
        return result

    def at(self, members: HostArray) -> Points:
        """The rows that sensors read at `sites[members]`."""
        probes = np.arange(self.training.space.sites.probes)
        return self.points.subset((probes[:, None] * len(self.sites) + members).ravel())

    def seen_by(self, observation: Observation) -> Points:
        """The channels of `observation`, which need not lie on the sample."""
        space, positions = self.training.space, observation.positions()
        return Points(
            observation.training_anomalies(self.training.anomalies),
            None if positions is None else space.runner.home.asarray(positions),
            None if self.basis is None else observation.sensing_matrix(self.basis).mT,
            observation.noise_variance(self.candidates.options.noise),
            self._rounding(observation.apply(space.mean) * observation.scale),
        )

    def weights(self, members: HostArray) -> HostArray:
        """A factor on each target's weight, with sensors at `sites[members]`.

        A sensor's own point has little error, and is in the sample for certain.
        """
        return np.where(np.isin(self._target_index % len(self.sites), members), self.share / self._weights, 1.0)

    def means(self, sums: HostArray, counts: HostArray | int) -> HostArray:
        """Each variable's mean, from a sum of `counts` values at each target."""
        size = len(self.training.totals)
        sizes = np.bincount(self._variables, counts * self._weights, size)
        return np.bincount(self._variables, sums, size) / np.where(sizes > 0, sizes, 1)

    @cached_property
    def was_filled(self) -> Array | None:
        """(M, targets): which values were gaps; None if none was."""
        if not self.training.coverage.n_gaps:
            return None
        runner, observed = self.training.space.runner, self.training.observed.at(columns=self.training.coverage.columns)
        return runner.home.xp.isnan(runner.gather(observed, self._rows[self._target_index])).mT

    @cached_property
    def _drawn(self) -> tuple[SiteIndex, HostArray, bool]:
        """The sites; the probability that each had of being a target, or 0 if it is none; whether that was uniform."""
        space, constraints, varying = self.training.space, self.candidates.constraints, self._varying_sites
        generator = np.random.default_rng(self.candidates.options.seed)
        n_rows = int(np.clip(self.most_values // self.training.n_times, self.fewest_rows, self.most_rows))
        size = n_rows // space.sites.probes

        ends = np.searchsorted(varying, space.sites.points.count_before(space.layout.point_offsets[1:-1]))
        grids = np.split(varying, ends)
        counts = [max(self.fewest_on_a_grid, size * len(grid) // len(varying)) for grid in grids]
        pairs = list(zip(grids, counts, strict=True))
        leverage = self._site_leverage() if any(len(grid) > count for grid, count in pairs) else None
        is_uniform = leverage is None or all(
            len(grid) <= count or draw.effective_share(leverage[grid]) >= self.least_effective for grid, count in pairs
        )
        if leverage is None or is_uniform:
            targets = np.concatenate([draw.uniform(grid, count, generator) for grid, count in pairs])
            chances = np.ones(len(targets))
        else:
            drawn = [draw.mixed(leverage[grid], count, generator) for grid, count in pairs]
            targets = np.concatenate([grid[index] for grid, (index, _) in zip(grids, drawn, strict=True)])
            chances = np.concatenate([chances for _, chances in drawn])
        allowed = varying if constraints.allowed is None else np.flatnonzero(constraints.allowed)
        n_allowed = len(targets) if constraints.allowed is None else constraints.allowed[targets].sum()
        wanted = max(size // 2, 2 * self.n_sensors)
        extra = draw.uniform(allowed, wanted, generator) if n_allowed < wanted else allowed[:0]
        sites = np.unique(np.concatenate([targets, extra, constraints.existing]))
        by_site = np.zeros(len(sites))
        by_site[np.searchsorted(sites, targets)] = chances
        return sites, by_site, is_uniform

    def _site_leverage(self) -> HostArray:
        """Each variable has an error figure of its own, so they count alike."""
        leverage = self.leverage().astype(float)
        for part in self.training.space.rows.parts:
            leverage[part] /= leverage[part].sum() or 1.0
        return self.training.space.sites.largest(leverage)

    @cached_property
    def _weights(self) -> HostArray:
        weights = self.point_weights
        return np.ones(len(self._target_index)) if weights is None else weights[self._target_index]

    @cached_property
    def _variables(self) -> HostArray:
        ends = [part.stop for part in self.training.space.rows.parts]
        return np.searchsorted(ends, self._rows[self._target_index], side="right")

    @cached_property
    def _varying_sites(self) -> SiteIndex:
        return np.flatnonzero(self.training.space.sites.largest(self.training.varies))

    @cached_property
    def _rows(self) -> RowIndex:
        """-1 where a variable has none."""
        return self.training.space.sites.rows(self.sites).ravel()

    @cached_property
    def _target_index(self) -> HostArray:
        return np.flatnonzero(np.tile(self._drawn[1] > 0, self.training.space.sites.probes) & (self._rows >= 0))

    def _rounding(self, weighted_mean: Array) -> float:
        return self.training.anomalies.epsilon * float(np.abs(to_host(weighted_mean)).max())
