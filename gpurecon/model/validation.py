"""Cross-validation of a whole design: tuning, placing afresh in each fold, and the error to expect."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..backend import Array, HostArray, namespace, to_host
from ..estimation.folds import Fold, folds
from ..estimation.holdout import Linear, Tapered, holdout, squared_errors
from ..estimation.recipe import Frame, Points, Recipe, tapered_products
from ..estimation.tuning import tuned
from ..linalg.basics import adjoint, cast, double, is_complex, real, row_squares
from ..linalg.decompose import gram_svd
from ..linalg.taper import Taper
from ..placers import Candidates, Placer
from ..placers.variance import variance_on_covariance
from .network import Network
from .sample import Sample
from .uncertainty import Uncertainty

_TUNING_FOLDS, _HONEST_FOLDS = 5, 3
_SCORED_IN_A_FOLD = 50


@dataclass(frozen=True, eq=False)
class Validator:
    """Sensors chosen on a record look better on it than they are. So errors come from sensors placed in each fold."""

    sample: Sample

    @cached_property
    def folds(self) -> list[Fold]:
        return self._folds(_HONEST_FOLDS)

    @cached_property
    def whole(self) -> Fold:
        return Fold.whole(self.folds[0].n_times, self.folds[0].centered)

    def tune(self, recipe: Recipe, sensors: Points) -> Recipe:
        if recipe.solver != "bayes":
            return recipe
        tuning = self._folds(_TUNING_FOLDS)
        targets = self.sample.targets if sensors.positions is not None else replace(self.sample.targets, positions=None)
        return tuned(recipe, tuning, self._frames(recipe, tuning), sensors, targets)

    def place_in_folds(self, placer: Placer, n_modes: int, count: int) -> HostArray:
        """(folds, P): sites of the sample, chosen on each fold's own first `n_modes` modes."""
        sample, home = self.sample, self.sample.training.space.runner.home
        spectra = [sample.spectrum(fold) for fold in self.folds]
        n_modes = min(n_modes, max(values.shape[0] for values, _ in spectra))
        modes = home.zeros((len(spectra), n_modes, len(sample.rows)), sample.training.space.dtype)
        spread = home.zeros((len(spectra), n_modes))
        for number, (fold, (values, right)) in enumerate(zip(self.folds, spectra, strict=True)):
            rank = min(n_modes, values.shape[0])
            modes[number, :rank, :] = cast((sample.points.values @ (right[:, :rank] / values[:rank])).mT, modes.dtype)
            spread[number, :rank] = values[:rank] / max(1, len(sample.training_times(fold)) - fold.centered) ** 0.5
        return placer.place(self._candidates(modes, spread, sample.points.noise), sample.constraints, count)

    def place_on_taper(self, taper: Taper, count: int) -> HostArray:
        """(1 + folds, P): sites of the sample, chosen on the tapered covariance of the whole record and of each fold."""
        sample, home = self.sample, self.sample.training.space.runner.home
        points, cases = sample.points, [self.whole, *self.folds]
        # Single precision is plenty to rank places, and halves the memory that each step reads.
        dtype = "complex64" if is_complex(points.values) else "float32"
        unit = float(home.xp.mean(row_squares(points.values))) / self.whole.n_times
        values = home.zeros((len(cases), len(sample.rows), len(sample.training_times(self.whole))), dtype)
        for number, fold in enumerate(cases):
            own = sample.training_values(points, fold)
            values[number, :, : own.shape[1]] = cast(
                own / (unit * max(1, own.shape[1] - fold.centered)) ** 0.5, values.dtype
            )
        covariances = tapered_products(taper, values, points.positions)
        candidates = self._candidates(covariances, None, None if points.noise is None else points.noise / unit)
        return variance_on_covariance(candidates, sample.constraints, count)

    def honest(self, recipe: Recipe, in_folds: HostArray | None) -> HostArray | None:
        """Each variable's mean squared weighted residual on the sample, with each fold's own sensors if it has any."""
        if in_folds is None or not in_folds.size:
            return None
        pairs = zip(self.folds, in_folds, strict=True)
        return self._squares([self._holdout(recipe, [fold], self.sample.at(sites)) for fold, sites in pairs])

    def shared(self, recipe: Recipe, network: Network) -> HostArray:
        """The same with one network for all folds."""
        return self._squares([self._holdout(recipe, self.folds, self.sample.sensors(network))])

    def _holdout(self, recipe: Recipe, folds: list[Fold], sensors: Points) -> tuple[list[Fold], Linear | Tapered]:
        return folds, holdout(recipe, folds, self._frames(recipe, folds), sensors)

    def _squares(self, cases: list[tuple[list[Fold], Linear | Tapered]]) -> HostArray:
        targets = self.sample.targets
        total, count = np.zeros((2, len(self.sample.target_index)))
        for scored, residuals in cases:
            times = np.concatenate([fold.scored for fold in scored])
            is_filled = self.sample.is_filled(times)
            total = total + to_host(
                squared_errors(targets.values, targets.positions, targets.patterns, is_filled, residuals)[0]
            )
            count = count + len(times) - (0 if is_filled is None else to_host(is_filled).sum(axis=0))
        return self._by_variable(total) / np.maximum(self._by_variable(count), 1)

    def rmse(self, squares: HostArray) -> HostArray:
        """From `squares` to each variable's RMSE in the caller's units."""
        training = self.sample.training
        varies = to_host(training.varies)
        counts = np.array([varies[part].sum() for part in training.space.rows.parts])
        return np.sqrt(squares * counts / np.maximum(training.space.weight_sums, 1e-300))

    def projection_squares(self, most: int) -> HostArray:
        """(most, variables): as `squares`, for whole held-out snapshots projected on the fold's first 1, 2, ... modes."""
        targets, sums = self.sample.targets, []
        xp = namespace(targets.values)
        for fold in self.folds:
            values, right = self.sample.spectrum(fold)
            modes, left = targets.values @ (right / values), fold.held_out(targets.values)
            squares = []
            for number in range(min(most, values.shape[0])):
                mode = modes[:, number : number + 1]
                left = left - mode * (adjoint(mode) @ left)
                squares.append(row_squares(left))
            sums.append(np.pad(to_host(xp.stack(squares)), ((0, most - len(squares)), (0, 0)), mode="edge"))
        counts = self._by_variable(np.ones(sums[0].shape[1])) * sum(len(fold.scored) for fold in self.folds)
        return np.array([self._by_variable(own) for own in sum(sums[1:], sums[0])]) / np.maximum(counts, 1)

    def uncertainty(
        self, recipe: Recipe, sensors: Points, honest: HostArray | None, design: Array
    ) -> tuple[Uncertainty, Array | None]:
        """One pass over all points for the error bars, which gives the patterns too if they are tapered.

        The bars take their shape from the model's own sensors, and their size from the `honest` squares.
        """
        sample, training = self.sample, self.sample.training
        space, anomalies, home = training.space, training.anomalies, training.space.runner.home
        xp, residuals = home.xp, holdout(recipe, self.folds, self._frames(recipe, self.folds), sensors)
        times = np.concatenate([fold.scored for fold in self.folds])
        is_filled, counts = None, home.ones(space.rows.size) * len(times)
        if training.coverage.n_gaps:
            scored = replace(training.observed, columns=training.coverage.columns.keep(times))
            is_filled, counts = space.runner.run(_filled_block, scored, combine=["join", "join"])
        positions = None
        if recipe.taper is not None and sensors.positions is not None:
            positions = space.sites.by_row(home.asarray(sample.ground.positions))
        squares, patterns = anomalies.run(
            squared_errors,
            points=[positions, sample.patterns, is_filled],
            shared=[residuals],
            combine=["join", "join"],
            weighted=False,
            precise=anomalies.needs_double,
            step="estimating the error",
        )
        variances = double(squares) / xp.maximum(counts, 1.0)
        weights = home.ones(space.rows.size) if space.scale is None else double(space.scale) ** 2
        shared = self._squares([(self.folds, residuals)])
        ratios = (
            np.ones(len(shared))
            if honest is None
            else np.where(shared > 0, honest, 1) / np.where(shared > 0, shared, 1)
        )
        expected = []
        for part, ratio, total in zip(space.rows.parts, ratios.tolist(), space.weight_sums.tolist(), strict=True):
            own, seen = variances[part] * ratio, counts[part]
            typical = float(xp.sum(own * weights[part] * seen)) / (float(xp.sum(weights[part] * seen)) or 1.0)
            # A point that was seldom observed borrows from its variable as a whole.
            variances[part] = own + (typical - own) * (1 - seen / len(times)) * 3 / (3 + seen)
            expected.append(typical**0.5 if total else 0.0)
        bars = cast(xp.sqrt(variances) * _short_record(self.whole.n_times), real(space.mean).dtype)
        selectors = home.asarray(np.concatenate([fold.selector() for fold in self.folds], axis=1))
        in_sample = self._by_variable(to_host(row_squares(sample.targets.values))) / self._by_variable(
            np.ones(len(sample.target_index))
        ).clip(1)
        growth = self._squares([(self.folds, Linear(selectors, None))]) / np.maximum(in_sample, 1e-300)
        baseline = np.sqrt(growth * training.totals / np.maximum(space.weight_sums, 1e-300))
        return Uncertainty(bars, np.array(expected), baseline, _spread(recipe, sensors, design, self.whole)), patterns

    def _folds(self, count: int) -> list[Fold]:
        anomalies = self.sample.training.anomalies
        return folds(anomalies.matrix.shape[1], anomalies.centered, count, _SCORED_IN_A_FOLD)

    def _frames(self, recipe: Recipe, folds: list[Fold]) -> list[Frame | None]:
        return [self.sample.frame(fold, recipe.n_modes) for fold in folds]

    def _candidates(self, modes: Array, spread: Array | None, noise: Array | None) -> Candidates:
        return Candidates(
            modes, self.sample.training.space.sites.probes, spread, noise, self.sample.ground.settings.seed
        )

    def _by_variable(self, values: HostArray) -> HostArray:
        """The sums of `values`, one for each target."""
        parts, rows = self.sample.training.space.rows.parts, self.sample.rows[self.sample.target_index]
        return np.bincount(np.searchsorted([part.stop for part in parts], rows, side="right"), values, len(parts))


def _short_record(n_times: int) -> float:
    """Few residuals need wider bars: Student's 97.5% quantile over the normal one, at a degree for two snapshots."""
    degrees = max(n_times / 2, 1.0)
    return 1 + 1.21 / degrees + 1.44 / degrees**2 + 1.3 / degrees**3


def _spread(recipe: Recipe, sensors: Points, design: Array, whole: Fold) -> Array:
    """A factor of the readings' covariance: the one that the Bayesian estimate assumes, or else the observed one."""
    root = design if recipe.solver == "bayes" else sensors.values / whole.degrees**0.5
    xp = namespace(root)
    identity = xp.eye(root.shape[0], dtype=root.dtype, device=root.device)
    values, vectors = gram_svd(
        root @ adjoint(root) + identity * (recipe.ridge + (0 if sensors.noise is None else sensors.noise))
    )
    return vectors * values


def _filled_block(block: Array) -> tuple[Array, Array]:
    xp = namespace(block)
    is_filled = xp.isnan(block)
    return is_filled.mT, xp.sum(xp.astype(~is_filled, xp.float64), axis=1)
