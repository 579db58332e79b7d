"""Cross-validation of a whole design: tuning, placing afresh in each fold, and the error to expect."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..backend import Array, HostArray, namespace, to_host
from ..estimation.condensing import condensed
from ..estimation.folds import Fold, folds
from ..estimation.holdout import Linear, Residuals, Tapered, holdout, squared_errors
from ..estimation.recipe import Frame, Points, Recipe, tapered_products
from ..estimation.tuning import tuned
from ..linalg.basics import adjoint, cast, is_complex, row_squares
from ..linalg.taper import Taper, distances
from ..placers import Candidates, Placer
from ..placers.picker import stacked
from ..placers.variance import variance_on_covariance
from .network import Network
from .sample import Sample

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
        anomalies = self.sample.training.anomalies
        return Fold.whole(anomalies.matrix.shape[1], anomalies.centered)

    @cached_property
    def scored(self) -> HostArray:
        return np.concatenate([fold.scored for fold in self.folds])

    def tune(self, recipe: Recipe, sensors: Points) -> Recipe:
        tuning = self._folds(_TUNING_FOLDS)
        targets = self.sample.targets if sensors.positions is not None else replace(self.sample.targets, positions=None)
        return tuned(recipe, tuning, self._frames(recipe, tuning), sensors, targets)

    def place_in_folds(self, placer: Placer, n_modes: int, count: int) -> HostArray:
        """(folds, P): sites of the sample, chosen on each fold's own first `n_modes` modes."""
        sample, home = self.sample, self.sample.training.space.runner.home
        spectra = [sample.spectrum(fold, n_modes)[0] for fold in self.folds]
        n_modes = max(values.shape[0] for values in spectra)
        modes = home.zeros((len(spectra), n_modes, len(sample.rows)), sample.training.space.dtype)
        spread = home.zeros((len(spectra), n_modes))
        for number, (fold, values) in enumerate(zip(self.folds, spectra, strict=True)):
            rank, degrees = values.shape[0], max(1, len(sample.training_times(fold)) - fold.centered)
            modes[number, :rank, :] = cast(sample.modes(sample.points, fold, rank).mT, modes.dtype)
            spread[number, :rank] = values / degrees**0.5
        return placer.place(self._candidates(modes, spread, sample.points.noise), sample.constraints, count)

    def taper_placer(self, taper: Taper, count: int) -> Callable[[list[Fold]], HostArray]:
        """A function from folds to (folds, P) sites of the sample, chosen on each one's tapered covariance."""
        sample, home, points = self.sample, self.sample.training.space.runner.home, self.sample.points
        # Single precision is plenty to rank places, and halves the memory that each step reads.
        like = home.zeros(0, "complex64" if is_complex(points.values) else "float32")
        unit = float(home.xp.mean(row_squares(points.values))) / self.whole.n_times
        noise = None if points.noise is None else points.noise / unit
        factors = taper.by_distance(distances(points.positions, points.positions, like))

        def covariance(fold: Fold) -> Array:
            values = sample.training_values(points, fold)
            values = cast(values / (unit * max(1, values.shape[1] - fold.centered)) ** 0.5, like.dtype)
            return tapered_products(taper, values, factors)

        def together(folds: list[Fold]) -> HostArray:
            modes = covariance(folds[0]) if len(folds) == 1 else home.xp.stack([covariance(fold) for fold in folds])
            return np.atleast_2d(
                variance_on_covariance(self._candidates(modes, None, noise), sample.constraints, count)
            )

        def place(folds: list[Fold]) -> HostArray:
            step = home.batch_length(len(sample.rows) ** 2)
            return stacked(
                [row for start in range(0, len(folds), step) for row in together(folds[start : start + step])]
            )

        return place

    def honest(self, recipe: Recipe, in_folds: HostArray) -> HostArray:
        """`squares` with each fold's own sensors, which are sites of the sample."""
        return self.honest_by_count(in_folds, condense=False)(recipe, in_folds.shape[1])

    def honest_by_count(self, in_folds: HostArray, *, condense: bool) -> Callable[[Recipe, int], HostArray]:
        """`honest` with the first so many sensors. `condense` is faster, but only for recipes that have no frame."""
        sample = self.sample
        parts = [(fold, sample.at(sites), sample.targets) for fold, sites in zip(self.folds, in_folds, strict=True)]
        parts = [condensed(*part) for part in parts] if condense else parts
        channels = np.arange(parts[0][1].values.shape[0]).reshape(-1, in_folds.shape[1])

        def squares(recipe: Recipe, count: int) -> HostArray:
            cases = []
            for original, sites, (fold, sensors, targets) in zip(self.folds, in_folds, parts, strict=True):
                residuals = self.holdout(recipe, [fold], sensors.subset(channels[:, :count].ravel()))
                cases.append(self._summed(targets, residuals, original.scored) * sample.weights(sites[:count]))
            return sample.means(*np.sum(cases, axis=0))

        return squares

    def shared(self, recipe: Recipe, network: Network) -> HostArray:
        """`squares` with one network for all folds."""
        return self.squares(self.holdout(recipe, self.folds, self.sample.sensors(network)))

    def holdout(self, recipe: Recipe, folds: list[Fold], sensors: Points) -> Linear | Tapered:
        return holdout(recipe, folds, self._frames(recipe, folds), sensors)

    def squares(self, residuals: Residuals) -> HostArray:
        """Each variable's mean squared weighted residual at the sample's observed values, in all folds."""
        return self.sample.means(*self._summed(self.sample.targets, residuals, self.scored))

    def pooled(self, squares: HostArray) -> float:
        return float(squares @ self.sample.training.space.rows.sizes)

    def rmse(self, squares: HostArray) -> HostArray:
        """From `squares` to each variable's RMSE in the caller's units."""
        training = self.sample.training
        varies = to_host(training.varies)
        counts = np.array([varies[part].sum() for part in training.space.rows.parts])
        return np.sqrt(squares * counts / np.maximum(training.space.weight_sums, 1e-300))

    def projection_squares(self, most: int) -> HostArray:
        """(most, variables): `squares` for whole snapshots projected on the fold's first 1, 2, ... modes."""
        targets, sums = self.sample.targets, []
        xp = namespace(targets.values)
        for fold in self.folds:
            modes, left = self.sample.modes(targets, fold, most), fold.held_out(targets.values)
            squares = []
            for number in range(modes.shape[1]):
                mode = modes[:, number : number + 1]
                left = left - mode * (adjoint(mode) @ left)
                squares.append(row_squares(left))
            sums.append(np.pad(to_host(xp.stack(squares)), ((0, most - len(squares)), (0, 0)), mode="edge"))
        return np.array([self.sample.means(own, len(self.scored)) for own in sum(sums[1:], sums[0])])

    def _summed(self, targets: Points, residuals: Residuals, times: HostArray) -> HostArray:
        """(2, targets): the squared residuals at the observed values of `times`, and their number."""
        is_filled = self.sample.is_filled(times)
        sums = to_host(squared_errors(targets.values, targets.positions, targets.patterns, is_filled, residuals)[0])
        n_filled = np.zeros(len(sums)) if is_filled is None else to_host(is_filled).sum(axis=0)
        return np.stack([sums, len(times) - n_filled])

    def _folds(self, count: int) -> list[Fold]:
        return folds(self.whole.n_times, self.whole.centered, count, _SCORED_IN_A_FOLD)

    def _frames(self, recipe: Recipe, folds: list[Fold]) -> list[Frame | None]:
        return [self.sample.frame(fold, recipe.n_modes) for fold in folds]

    def _candidates(self, modes: Array, spread: Array | None, noise: Array | None) -> Candidates:
        return Candidates(
            modes, self.sample.training.space.sites.probes, spread, noise, self.sample.ground.settings.seed
        )
