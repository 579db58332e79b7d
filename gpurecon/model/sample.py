"""The few thousand points on which all cross-validation is done, so that its cost does not grow with the field."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..backend import Array, HostArray, backend_of, namespace, take, to_host
from ..estimation.folds import Fold, evenly
from ..estimation.recipe import Frame, Points
from ..linalg.basics import adjoint, cast, double, epsilon
from ..linalg.decompose import leading_svd
from ..placers import Constraints
from .constraints import Ground
from .given import GivenBasis
from .network import Network, measure_block
from .training import Training

_ROWS, _FEWEST_ROWS, _VALUES = 2048, 600, 2**24
_FEWEST_ON_A_GRID = 200
# Of a longer record, a fold's modes and placements come from this many snapshots.
_MOST_TIMES = 1000


@dataclass(frozen=True, eq=False)
class Sample:
    """`n_sensors` and `n_modes` are the most that will be asked for."""

    training: Training
    ground: Ground
    n_sensors: int
    n_modes: int
    given: GivenBasis | None

    @property
    def patterns(self) -> Array | None:
        return self.given and self.given.patterns

    @cached_property
    def _chosen(self) -> tuple[HostArray, HostArray]:
        """The sites, rising, and which of them are a fair sample; the rest are there to hold sensors."""
        sites, constraints = self.training.space.sites, self.ground.constraints
        generator = np.random.default_rng(self.ground.settings.seed)
        size = int(np.clip(_VALUES // self.training.anomalies.matrix.shape[1], _FEWEST_ROWS, _ROWS)) // sites.probes

        def some(among: HostArray, count: int) -> HostArray:
            return (
                among
                if len(among) <= count
                else among[generator.choice(len(among), count, replace=False, shuffle=False)]
            )

        eligible = self._eligible_sites
        grids = np.split(
            eligible,
            np.searchsorted(eligible, sites.places.count_before(self.training.space.layout.place_offsets[1:-1])),
        )
        fair = np.concatenate([some(own, max(_FEWEST_ON_A_GRID, size * len(own) // len(eligible))) for own in grids])
        allowed = eligible if constraints.allowed is None else np.flatnonzero(constraints.allowed)
        is_short = (len(fair) if constraints.allowed is None else constraints.allowed[fair].sum()) < max(
            size // 2, 2 * self.n_sensors
        )
        extra = some(allowed, max(size // 2, 2 * self.n_sensors)) if is_short else allowed[:0]
        chosen = np.unique(np.concatenate([fair, extra, constraints.existing]))
        return chosen, np.isin(chosen, fair)

    @cached_property
    def _eligible_sites(self) -> HostArray:
        return np.flatnonzero(self.training.space.sites.largest(to_host(self.training.varies)))

    @property
    def sites(self) -> HostArray:
        return self._chosen[0]

    @cached_property
    def rows(self) -> HostArray:
        """The kept row of each of the `points`, probe by probe; -1 for a row of zeros where a variable has none."""
        return self.training.space.sites.rows(self.sites).ravel()

    @cached_property
    def points(self) -> Points:
        space, rows = self.training.space, np.maximum(self.rows, 0)
        scale = space.scale_at(rows) * space.runner.home.asarray(self.rows >= 0, "float64")
        return self._points(rows, np.tile(self.sites, space.sites.probes), scale)

    @cached_property
    def target_index(self) -> HostArray:
        return np.flatnonzero(np.tile(self._chosen[1], self.training.space.sites.probes) & (self.rows >= 0))

    @cached_property
    def targets(self) -> Points:
        return self.points if len(self.target_index) == len(self.rows) else self.points.subset(self.target_index)

    @cached_property
    def constraints(self) -> Constraints:
        return self.ground.constraints.subset(self.sites)

    def at(self, sites: HostArray) -> Points:
        """The rows that sensors at these of the sample's own sites read."""
        return self.points.subset(
            (np.arange(self.training.space.sites.probes)[:, None] * len(self.sites) + sites).ravel()
        )

    def sensors(self, network: Network) -> Points:
        """The live channels of `network`."""
        if network.measurement is None:
            sites = self.training.space.sites.places.find(network.places[network.owners])
            return self._points(network.rows, sites, network.scale)
        anomalies = self.training.anomalies
        (values,) = anomalies.run(measure_block, points=[network.measurement], combine=["sum"], weighted=False)
        patterns = None if self.patterns is None else network.sample(self.patterns)
        rounding = anomalies.epsilon * float(np.abs(to_host(network.sample(anomalies.mean))).max())
        return Points(values, None, patterns, self.ground.reading_noise(network), rounding)

    def frame(self, fold: Fold, n_modes: int | None) -> Frame | None:
        """What the estimate stays inside in `fold`: the given basis, or the fold's own first modes."""
        if self.given is not None:
            return Frame(fold.training(self.given.coefficients))
        if n_modes is None:
            return None
        (values, right), times = self.spectrum(fold, n_modes), self.training_times(fold)
        index = np.zeros(fold.n_times, np.int64)
        index[times] = np.arange(1, len(times) + 1)
        right = take(namespace(right).concat([0 * right[:1, :], right]), index)
        # Scaled as the modes of all points are, for the solvers whose penalty is not relative.
        values = values / self._share**0.5
        return Frame(values[:, None] * (fold.n_train / len(times)) ** 0.5 * adjoint(right), right / values)

    def spectrum(self, fold: Fold, most: int) -> tuple[Array, Array]:
        """Up to `most` singular values of the fold's `training_values`, and their right vectors as columns."""
        if fold[:2] not in self._spectra:
            values, right = leading_svd(self.training_values(self.targets, fold), self.n_modes)
            if not values.shape[0]:
                # Nothing varies in this fold. One mode that is zero everywhere predicts the mean.
                values, right = backend_of(right).ones(1), backend_of(right).zeros((right.shape[0], 1), right.dtype)
            self._spectra[fold[:2]] = values, right
        values, right = self._spectra[fold[:2]]
        return values[: min(most, values.shape[0])], right[:, : min(most, values.shape[0])]

    def modes(self, points: Points, fold: Fold, most: int) -> Array:
        """Up to `most` of the fold's own modes at `points`, as columns."""
        values, right = self.spectrum(fold, most)
        return self.training_values(points, fold) @ (right / values)

    def training_times(self, fold: Fold) -> HostArray:
        return np.flatnonzero(fold.is_train)[evenly(fold.n_train, _MOST_TIMES)]

    def training_values(self, points: Points, fold: Fold) -> Array:
        values = take(points.values, self.training_times(fold), axis=1)
        if not fold.centered:
            return values
        values = values - values[:, :1]
        values -= namespace(values).mean(values, axis=1, keepdims=True)
        return values

    def weights(self, sensors: HostArray) -> HostArray:
        """For each target, with `sensors` at these of the sample's sites.

        A sensor's own point has little error. It stands for itself alone, where any other stands for many.
        """
        return np.where(np.isin(self.target_index % len(self.sites), sensors), self._share, 1.0)

    @property
    def _share(self) -> float:
        return int(self._chosen[1].sum()) / len(self._eligible_sites)

    def means(self, sums: HostArray, counts: HostArray | int) -> HostArray:
        """Each variable's mean, from a sum of `counts` values at each target."""
        ends = [part.stop for part in self.training.space.rows.parts]
        variables = np.searchsorted(ends, self.rows[self.target_index], side="right")
        sizes = np.bincount(variables, np.broadcast_to(counts, sums.shape).astype(float), len(ends))
        return np.bincount(variables, sums, len(ends)) / sizes.clip(1)

    def is_filled(self, times: HostArray) -> Array | None:
        """(T, targets): which values at `times` were gaps."""
        if not self.training.coverage.n_gaps:
            return None
        observed = self.training.observed.at(columns=self.training.coverage.columns)
        values = take(self.training.space.runner.gather(observed, self.rows[self.target_index]), times, axis=1)
        return self.training.space.runner.home.xp.isnan(values).mT

    @cached_property
    def _spectra(self) -> dict[tuple[int, ...], tuple[Array, Array]]:
        return {}

    def _points(self, rows: HostArray, sites: HostArray, scale: Array) -> Points:
        anomalies, ground, home = self.training.anomalies, self.ground, self.training.space.runner.home
        mean, values = take(anomalies.mean, rows), anomalies.rows(rows, weighted=False)
        values *= cast(scale, values.dtype)[:, None]
        return Points(
            values,
            None if (geometry := ground.geometry(sites)) is None else home.asarray(geometry.positions()),
            None if self.patterns is None else double(take(self.patterns, rows, axis=1)) * scale,
            None if ground.noise is None else (home.asarray(ground.noise[rows]) * scale) ** 2,
            epsilon(mean) * float(home.xp.max(home.xp.abs(double(mean)) * scale)),
        )
