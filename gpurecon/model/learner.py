"""From training data to designs: the modes are found once, and serve any number of sensors up to the most."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..backend import HostArray, small_algebra
from ..estimation.recipe import Recipe
from .basis import warn_of_rank
from .constraints import Ground
from .counts import Counts
from .given import GivenBasis, given_basis, measurement_matrix
from .network import Network
from .repertoire import Repertoire
from .sample import Sample
from .settings import Settings
from .training import Training
from .validation import Validator

# Sensors placed on the tapered covariance replace the others if they lower the error by more than this.
_TAPER_GAIN = 0.02


@dataclass(frozen=True, eq=False)
class Design:
    """Sensors, and the recipe to use them by."""

    network: Network
    recipe: Recipe
    place_in_folds: Callable[[], HostArray] | None
    """Gives (folds, P) sites of the sample, chosen as the sensors were; None if the snapshots had no say in those."""
    honest: HostArray | None = None
    """The mean squared residuals with those, if known."""


class Learner:
    """With `must_fit`, a number of sensors that cannot be placed is an error; without, as many as fit are."""

    def __init__(self, training: Training, settings: Settings, *, must_fit: bool) -> None:
        self.training, self.settings, self._must_fit = training, settings, must_fit
        space = training.space
        self._measurement = None if settings.measurement is None else measurement_matrix(settings.measurement, space)
        self.ground = Ground(space, settings, training.is_eligible())
        self.counts = counts = Counts.of(settings, self.ground, self._measurement, must_fit)
        self.given: GivenBasis | None = None
        if settings.basis is None:
            found = training.decompose(counts.wanted, settings, settings.guess)
            warn_of_rank(settings, found.modes.shape[0])
            self.most = counts.sensors(found.spectrum)
        else:
            self.most = counts.asked or counts.sensors(
                training.decompose(lambda spectrum: spectrum.modes_for(0.95), settings, settings.guess).spectrum
            )
            self.given = given_basis(settings.basis, training, settings.n_modes, counts.named_basis(self.most))
            found = self.given.decomposition
        self.repertoire = Repertoire(training, found, counts.kept(found.spectrum))
        n_modes = max(self.repertoire.rank, self.most)
        self.validator = Validator(Sample(training, self.ground, self.most, n_modes, self.given))

    def recipe(self, count: int) -> Recipe:
        """Untuned, for `count` sensors."""
        spectrum = self.repertoire.spectrum
        n_modes = self.counts.estimate(spectrum, count)
        n_modes = self.given.patterns.shape[0] if self.given else n_modes and min(n_modes, self.repertoire.kept)
        sparsity = self.counts.sparsity(spectrum, count, n_modes)
        return Recipe(self.counts.solver, self.training.anomalies.epsilon, n_modes, self.settings.alpha, sparsity)

    def design(self, count: int) -> Design:
        """Place `count` sensors, or as many as fit, and tune the estimate for them."""
        space, ground, placer = self.training.space, self.ground, self.settings.placing
        if self._measurement is not None:
            return self.tuned(Network(space, np.empty(0, np.int64), self._measurement))
        if self.given is None or placer.sees == "all":
            candidates = ground.candidates(*self.repertoire.weighted(self._n_seen(count)))
        else:
            candidates = ground.candidates(self.given.patterns * (1 if space.scale is None else space.scale))
        with small_algebra(candidates.modes, 2**21):
            sites = placer.place(candidates, ground.constraints, count)
        if self._must_fit:
            ground.check_placed(sites, count)
        design = self.tuned(ground.network(sites))
        return self._better_on_taper(design) if self.settings.placer == "variance" else design

    def tuned(self, network: Network) -> Design:
        recipe, count, placer = self.recipe(network.size), network.size, self.settings.placing
        if recipe.solver == "bayes":
            recipe = self.validator.tune(recipe, self.validator.sample.sensors(network))
        is_chosen = self.places_any(count) and self.given is None and placer.sees != "none"
        in_folds = partial(self.validator.place_in_folds, placer, self._n_seen(count), count) if is_chosen else None
        return Design(network, recipe, in_folds)

    def places_any(self, count: int) -> bool:
        return self._measurement is None and count > len(self.ground.constraints.existing)

    def _n_seen(self, count: int) -> int:
        return min(self.repertoire.rank, self.counts.seen(self.repertoire.spectrum, count))

    def _better_on_taper(self, design: Design) -> Design:
        validator, recipe, count = self.validator, design.recipe, design.network.size
        if recipe.taper is None or design.place_in_folds is None:
            return design
        in_folds, place = design.place_in_folds(), validator.taper_placer(recipe.taper, count)
        on_taper = place(validator.folds)
        before, after = validator.honest(recipe, in_folds), validator.honest(recipe, on_taper)
        if on_taper.shape[1] == count and validator.pooled(after) < validator.pooled(before) * (1 - _TAPER_GAIN) ** 2:
            (sites,) = place([validator.whole])
            if len(sites) == count:
                return Design(self.ground.network(validator.sample.sites[sites]), recipe, on_taper.copy, after)
        return Design(design.network, recipe, in_folds.copy, before)
