"""The sample of points on which all cross-validation is done, so that its cost does not grow with the field."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..backend import Array, HostArray, Matrix, backend_of, namespace, take, to_host
from ..estimators.points import Points
from ..fields.indices import RowIndex, SiteIndex
from ..linalg.basics import cast, double, or_one
from ..sensors.candidates import CandidateSet
from ..sensors.observation import Observation
from ..training.prepare import Training
from ..training.question import Question
from . import draw
from .draw import Drawn


@dataclass(frozen=True, eq=False)
class Sample:
    """With room for `n_sensors`, and the entries of `basis` (K, n) if one is given.

    Errors are measured on its `targets`, and on the `outputs`. Its `sites` are those where a fold may put a sensor.
    """

    question: Question
    candidates: CandidateSet
    n_sensors: int
    leverage: Callable[[], HostArray]
    basis: Array | None = None
    most_rows: int = 2048
    most_values: int = 2**24
    """A long record gets fewer rows, down to `fewest_rows`. A box has a quarter of those."""
    fewest_rows: int = 600

    @property
    def training(self) -> Training:
        return self.question.training

    @cached_property
    def sites(self) -> SiteIndex:
        """Rising. They are those of the targets, as far as sensors can read them, and enough that are allowed."""
        candidates, constraints, among = self.candidates, self.candidates.constraints, self._drawn.sites
        if candidates.listed is not None:
            among = candidates.listed.sites if self.is_short_list else among[:0]
        elif not self.is_own_target:
            rows, whole = np.concatenate([self._target_rows, *self._box_rows]), candidates.space.field_rows
            among = candidates.space.sites.of_rows(rows if whole is None else np.flatnonzero(np.isin(whole, rows)))
        n_allowed = len(among) if constraints.allowed is None else constraints.allowed[among].sum()
        wanted, extra = max(self._n_rows // candidates.space.sites.probes // 2, 2 * self.n_sensors), among[:0]
        if n_allowed < wanted:
            is_allowed = np.ones(candidates.space.sites.size) if constraints.allowed is None else constraints.allowed
            extra = draw.uniform(np.flatnonzero(is_allowed), wanted, self._generator)
        return np.unique(np.concatenate([among, extra, constraints.existing]))

    @property
    def is_own_target(self) -> bool:
        """Whether the error that counts is that of the rows which sensors could read."""
        return self.candidates.is_whole_field and self.question.focus is None

    @property
    def is_short_list(self) -> bool:
        return self.candidates.is_short_list(has_focus=self.question.focus is not None)

    @property
    def share(self) -> float:
        return self._drawn.share

    @cached_property
    def points(self) -> Points:
        """The rows that the sample's sites read, probe by probe; zeros where a variable has none."""
        candidates, rows = self.candidates, self.candidates.field_rows(self.sites)
        points = self._at(np.maximum(rows, 0))
        if (rows < 0).any():
            points = points.scaled(backend_of(points.values).asarray(rows >= 0, "float64"))
        if candidates.noise is None:
            return points
        space, own = candidates.space, candidates.space.sites.rows(self.sites).ravel()
        noise = space.runner.home.asarray(candidates.noise[own] * (own >= 0)) * space.scale_at(np.maximum(own, 0))
        return replace(points, noise_variance=noise**2)

    @cached_property
    def targets(self) -> Points:
        """Each times the root of its weight, so that sums over them need no more."""
        is_same = np.array_equal(self._target_rows, self.candidates.field_rows(self.sites))
        points = self.points if is_same else self._at(self._target_rows)
        return (
            points if self._drawn.is_uniform else points.scaled(backend_of(points.values).asarray(self._weights**0.5))
        )

    @property
    def variables(self) -> list[Points]:
        """The targets of each variable, scaled so that a sum over them is a mean over any region."""
        sizes = np.bincount(self._variables, self._weights * self._in_region)
        roots = np.sqrt(self._in_region / np.where(sizes > 0, sizes, 1)[self._variables])
        scaled = self.targets.scaled(self.training.space.runner.home.asarray(roots))
        return [scaled.subset(np.flatnonzero(self._variables == n)) for n in range(len(self.question.sizes))]

    @cached_property
    def outputs(self) -> list[Points]:
        """Each is a series, or some points of a box, and is in the weighted space."""
        home, boxes, outputs = self.training.space.runner.home, iter(self._boxes), []
        for output, factor in zip(self.question.outputs, self.question.factors.tolist(), strict=True):
            series = home.asarray(output.anomalies[None, :] * factor, self.targets.values.dtype)
            if output.rows is None:
                outputs.append(Points(series))
                continue
            rows, weights = next(boxes)
            box = self._at(rows).scaled(factor / self.training.space.scale_at(rows))
            box = replace(box, sums=home.asarray(weights[None, :]))
            # The draw's own error is taken out, so that the points have the mean of the whole box.
            outputs.append(replace(box, values=box.values + (series - box.summed(box.values))))
        return outputs

    @cached_property
    def focus(self) -> Points:
        """Targets whose sum of squared errors is what placement and tuning minimise."""
        question, home = self.question, self.training.space.runner.home
        if question.focus is None:
            return self.targets
        shares = question.shares[: len(question.sizes)] / np.where(question.sizes > 0, question.sizes, 1)
        weights = shares[self._variables] * self._in_region
        counted = np.flatnonzero(weights)
        parts = [self.targets.subset(counted).scaled(home.asarray(weights[counted] ** 0.5))] if len(counted) else []
        for output, share in zip(self.outputs, question.shares[len(question.sizes) :].tolist(), strict=True):
            parts += [output.scaled(home.ones(1) * (share * self.share) ** 0.5)] if share else []
        return Points.joined(parts)

    @cached_property
    def point_weights(self) -> HostArray | None:
        """For each of `points`, if they are their own targets: its weight, or 0. None for a uniform draw."""
        if self._drawn.is_uniform or not self.is_own_target:
            return None
        weights = np.zeros(len(self.sites))
        weights[np.searchsorted(self.sites, self._drawn.sites)] = self.share / self._drawn.chances
        return np.tile(weights, self.training.space.sites.probes)

    def in_units(self, residuals: Array, scored: HostArray) -> Array:
        """The targets' `residuals` at the snapshots `scored`, as they are for the finished estimate."""
        space, rows, xp = self.training.space, self._target_rows, namespace(residuals)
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
        probes = np.arange(self.candidates.space.sites.probes)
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
            was_filled=self._was_filled(observation.read) if observation.indices.size else None,
        )

    def weights(self, members: HostArray) -> HostArray:
        """A factor on each target's weight, with sensors at `sites[members]`.

        A sensor's own point has little error, and is in the sample for certain.
        """
        is_read = np.isin(self._target_rows, self.candidates.field_rows(self.sites[members]))
        return np.where(is_read, self.share / self._weights, 1.0)

    def means(self, sums: HostArray, counts: HostArray | int) -> HostArray:
        """Each variable's mean over any region, from a sum of `counts` values at each target."""
        size = len(self.training.totals)
        sizes = np.bincount(self._variables, counts * self._weights * self._in_region, size)
        return np.bincount(self._variables, sums * self._in_region, size) / np.where(sizes > 0, sizes, 1)

    def _was_filled(self, read: Callable[[Matrix], Array]) -> Array | None:
        """For the rows that are `read` from the caller's data; None if those have no gap anywhere."""
        training, xp = self.training, self.training.space.runner.home.xp
        return (
            xp.isnan(read(training.observed.at(columns=training.coverage.columns))).mT
            if training.coverage.n_gaps
            else None
        )

    def _at(self, rows: RowIndex) -> Points:
        known, points = self._gathered
        return points if np.array_equal(rows, known) else points.subset(np.searchsorted(known, rows))

    @cached_property
    def _gathered(self) -> tuple[RowIndex, Points]:
        """All rows that it needs, read at once."""
        space, read = self.training.space, np.maximum(self.candidates.field_rows(self.sites), 0)
        rows = np.unique(np.concatenate([read, self._target_rows, *self._box_rows]))
        scale, values = space.scale_at(rows), self.training.anomalies.rows(rows, weighted=False)
        values *= cast(scale, values.dtype)[:, None]
        basis = None if self.basis is None else double(take(self.basis, rows, axis=1)) * scale
        rounding = self._rounding(double(take(space.mean, rows)) * scale)
        return rows, Points(
            values,
            space.positions(rows),
            basis,
            rounding=rounding,
            was_filled=self._was_filled(lambda matrix: space.runner.gather(matrix, rows)),
        )

    @cached_property
    def _generator(self) -> np.random.Generator:
        return np.random.default_rng(self.candidates.options.seed)

    @property
    def _n_rows(self) -> int:
        return int(np.clip(self.most_values // self.training.n_times, self.fewest_rows, self.most_rows))

    @cached_property
    def _drawn(self) -> Drawn:
        return draw.targets(self.training, self.leverage, self._n_rows, self._generator)

    @cached_property
    def _boxes(self) -> list[tuple[RowIndex, HostArray]]:
        """For each output that is a mean of the field: some of its rows, and their weights."""
        boxes = [(one.rows, one.weights) for one in self.question.outputs if one.rows is not None]
        return [draw.systematic(rows, weights, self._n_rows // 4) for rows, weights in boxes]  # type: ignore[arg-type]

    @property
    def _box_rows(self) -> list[RowIndex]:
        return [rows for rows, _ in self._boxes]

    @cached_property
    def _target_rows(self) -> RowIndex:
        rows = self.training.space.sites.rows(self._drawn.sites).ravel()
        return rows[rows >= 0]

    @cached_property
    def _weights(self) -> HostArray:
        """Of each target: `share` / the probability that it had."""
        rows = self.training.space.sites.rows(self._drawn.sites)
        weights = 1.0 if self._drawn.is_uniform else self.share / self._drawn.chances
        return np.broadcast_to(weights, rows.shape)[rows >= 0]

    @cached_property
    def _in_region(self) -> HostArray | float:
        region = self.training.space.region
        return 1.0 if region is None else to_host(take(region, self._target_rows)).astype(float)

    @cached_property
    def _variables(self) -> HostArray:
        ends = [part.stop for part in self.training.space.rows.parts]
        return np.searchsorted(ends, self._target_rows, side="right")

    def _rounding(self, weighted_mean: Array) -> float:
        return self.training.anomalies.epsilon * float(np.abs(to_host(weighted_mean)).max())
