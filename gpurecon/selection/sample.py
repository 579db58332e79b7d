"""The few thousand points on which all cross-validation is done, so that its cost does not grow with the field."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..backend import Array, HostArray, take, to_host
from ..estimators.points import Points
from ..fields.indices import RowIndex, SiteIndex
from ..linalg.basics import cast, double
from ..sensors.candidates import CandidateSet
from ..sensors.observation import Observation
from ..training.prepare import Training


@dataclass(frozen=True, eq=False)
class Sample:
    """With room for `n_sensors`, and the entries of `basis` (K, n) if one is given.

    Its targets, on which errors are measured, are a uniform draw. Further sites are added to hold sensors.
    """

    training: Training
    candidates: CandidateSet
    n_sensors: int
    basis: Array | None = None
    most_rows: int = 2048
    most_values: int = 2**24
    """A long record gets fewer rows, down to `fewest_rows`."""
    fewest_rows: int = 600
    fewest_on_a_grid: int = 200

    @property
    def sites(self) -> SiteIndex:
        """Rising."""
        return self._drawn[0]

    @property
    def share(self) -> float:
        """The probability that a site which varies is a target."""
        return int(self._drawn[1].sum()) / len(self._varying_sites)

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
        return self.points if len(self._target_index) == len(self._rows) else self.points.subset(self._target_index)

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
        """For each target, with sensors at `sites[members]`: 1 / its probability of being sampled, relative to others.

        A sensor's own point has little error, and is in the sample for certain.
        """
        return np.where(np.isin(self._target_index % len(self.sites), members), self.share, 1.0)

    def means(self, sums: HostArray, counts: HostArray | int) -> HostArray:
        """Each variable's mean, from a sum of `counts` values at each target."""
        ends = [part.stop for part in self.training.space.rows.parts]
        variables = np.searchsorted(ends, self._rows[self._target_index], side="right")
        sizes = np.bincount(variables, np.broadcast_to(counts, sums.shape).astype(float), len(ends))
        return np.bincount(variables, sums, len(ends)) / np.where(sizes > 0, sizes, 1)

    @cached_property
    def was_filled(self) -> Array | None:
        """(M, targets): which values were gaps; None if none was."""
        if not self.training.coverage.n_gaps:
            return None
        runner, observed = self.training.space.runner, self.training.observed.at(columns=self.training.coverage.columns)
        return runner.home.xp.isnan(runner.gather(observed, self._rows[self._target_index])).mT

    @cached_property
    def _drawn(self) -> tuple[SiteIndex, HostArray]:
        """The sites, and which of them are targets."""
        space, constraints, varying = self.training.space, self.candidates.constraints, self._varying_sites
        generator = np.random.default_rng(self.candidates.options.seed)
        n_rows = int(np.clip(self.most_values // self.training.n_times, self.fewest_rows, self.most_rows))
        size = n_rows // space.sites.probes

        def draw(among: SiteIndex, count: int) -> SiteIndex:
            if len(among) <= count:
                return among
            return among[generator.choice(len(among), count, replace=False, shuffle=False)]

        ends = np.searchsorted(varying, space.sites.points.count_before(space.layout.point_offsets[1:-1]))
        grids = np.split(varying, ends)
        targets = np.concatenate(
            [draw(grid, max(self.fewest_on_a_grid, size * len(grid) // len(varying))) for grid in grids]
        )
        allowed = varying if constraints.allowed is None else np.flatnonzero(constraints.allowed)
        n_allowed = len(targets) if constraints.allowed is None else constraints.allowed[targets].sum()
        wanted = max(size // 2, 2 * self.n_sensors)
        extra = draw(allowed, wanted) if n_allowed < wanted else allowed[:0]
        sites = np.unique(np.concatenate([targets, extra, constraints.existing]))
        return sites, np.isin(sites, targets)

    @cached_property
    def _varying_sites(self) -> SiteIndex:
        return np.flatnonzero(self.training.space.sites.largest(self.training.varies))

    @cached_property
    def _rows(self) -> RowIndex:
        """-1 where a variable has none."""
        return self.training.space.sites.rows(self.sites).ravel()

    @cached_property
    def _target_index(self) -> HostArray:
        return np.flatnonzero(np.tile(self._drawn[1], self.training.space.sites.probes) & (self._rows >= 0))

    def _rounding(self, weighted_mean: Array) -> float:
        return self.training.anomalies.epsilon * float(np.abs(to_host(weighted_mean)).max())
