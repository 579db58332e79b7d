"""From training data to models: the modes are found once, and serve any number of sensors up to the most."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..backend import Array, HostArray, Runner, namespace, take
from ..bases.modes import Spectrum
from ..estimation.estimator import Estimator
from ..estimation.recipe import Frame, Points, Recipe
from ..fields.snapshots import Snapshots
from ..linalg.basics import cast, double
from ..placers import Candidates
from .basis import Basis, warn_of_rank
from .constraints import Ground
from .counts import Counts
from .given import given_basis, measurement_matrix
from .model import Model
from .network import Network
from .sample import Sample
from .settings import Settings, name_of
from .summary import Summary
from .training import Training, prepare
from .uncertainty import Uncertainty
from .validation import Validator

# Sensors placed on the tapered covariance replace the others if they lower the error by more than this.
_TAPER_GAIN = 0.02


@dataclass(frozen=True, eq=False)
class Design:
    """Sensors and the recipe to use them by. `in_folds` (folds, P) are the sample's sites, placed afresh in each."""

    network: Network
    recipe: Recipe
    in_folds: HostArray | None = None
    honest: HostArray | None = None
    """The squares that those give, if known."""


class Learner:
    """With `must_fit`, a number of sensors that cannot be placed is an error; without, as many as fit are."""

    def __init__(
        self,
        snapshots: Snapshots,
        runner: Runner,
        settings: Settings,
        training: Training | None = None,
        *,
        must_fit: bool,
    ) -> None:
        self.settings, self._must_fit = settings, must_fit
        self.training = training = training or prepare(snapshots, runner, settings, settings.guess)
        space = training.space
        self._measurement = None if settings.measurement is None else measurement_matrix(settings.measurement, space)
        self.ground = Ground(space, settings, training.is_eligible())
        self.counts = Counts.of(settings, self.ground, self._measurement, must_fit)

        given = None
        if settings.basis is None:
            found = training.decompose(self.counts.wanted, settings, settings.guess)
            warn_of_rank(settings, found.modes.shape[0])
            self.most = self.counts.sensors(found.spectrum)
        else:
            self.most = self.counts.asked or self.counts.sensors(training.decompose(_k95, settings, 32).spectrum)
            given = given_basis(settings.basis, training, settings.n_modes, self.counts.named_basis(self.most))
            found = given.decomposition
        self._given, self._found = given, found
        self.basis = Basis.of(training, found, min(found.modes.shape[0], self.counts.kept(found.spectrum)))
        sample = Sample(training, self.ground, self.most, given and given.patterns, given and given.coefficients)
        self.validator = Validator(sample)
        self._weighted_by: Array | None = None

    def recipe(self, count: int) -> Recipe:
        """Untuned, for `count` sensors."""
        spectrum, settings = self._found.spectrum, self.settings
        if self._given is not None:
            n_modes: int | None = self._given.patterns.shape[0]
        else:
            n_modes = self.counts.estimate(spectrum, count)
            n_modes = n_modes and min(n_modes, self.basis.n_modes)
        sparsity = self.counts.sparsity(spectrum, count, n_modes)
        return Recipe(self.counts.solver, self.training.anomalies.epsilon, n_modes, settings.alpha, sparsity)

    def design(self, count: int) -> Design:
        """Place `count` sensors, or as many as fit, and tune the estimate for them."""
        settings, validator, placer = self.settings, self.validator, self.settings.placing
        if self._measurement is not None:
            return self.tuned(Network(self.training.space, np.empty(0, np.int64), self._measurement))
        sites = placer.place(self._candidates(count), self.ground.constraints, count)
        if self._must_fit:
            self.ground.check_placed(sites, count)
        count, design = len(sites), self.tuned(self.ground.network(sites))
        if design.recipe.taper is None or settings.placer != "variance" or not self._is_chosen(count):
            return design

        sample, in_folds = validator.sample, self.place_in_folds(count)
        design = replace(design, in_folds=in_folds, honest=validator.honest(design.recipe, in_folds))
        placed = validator.place_on_taper(design.recipe.taper, count)
        if placed.shape[1] < count or design.honest is None:
            return design
        honest = validator.honest(design.recipe, placed[1:])
        if (
            honest is None
            or (honest * self._sizes).sum() > (design.honest * self._sizes).sum() * (1 - _TAPER_GAIN) ** 2
        ):
            return design
        return Design(self.ground.network(sample.sites[placed[0]]), design.recipe, placed[1:], honest)

    def tuned(self, network: Network) -> Design:
        recipe = self.recipe(network.size)
        if recipe.solver == "bayes":
            recipe = self.validator.tune(recipe, self.validator.sample.sensors(network))
        return Design(network, recipe)

    def place_in_folds(self, count: int) -> HostArray | None:
        return self._fold_placement(count)()

    def model(self, design: Design) -> Model:
        network, recipe, training, validator = design.network, design.recipe, self.training, self.validator
        basis, frame = self._own_basis, None
        patterns = basis.patterns[: recipe.n_modes, :] if self._given is None else self._given.patterns
        if recipe.solver == "bayes":
            sensors = validator.sample.sensors(network)
        else:
            sensors = Points(None, noise=self.ground.reading_noise(network))
        if recipe.n_modes is not None:
            frame = Frame(self._given.coefficients if self._given else self._coefficients(recipe.n_modes))
            sensors = replace(sensors, patterns=network.sample(patterns) * network.scale)
        estimator, temporal = recipe.build(validator.whole, sensors, frame)
        if temporal is not None:
            shared, step = [cast(temporal.mT, patterns.dtype)], "forming the patterns"
            (patterns,) = training.anomalies.run(
                _pattern_block, shared=shared, combine=["join"], weighted=False, step=step
            )

        assess = partial(_assess, validator, design, estimator.design, self._fold_placement(network.size))
        if recipe.solver == "bayes" or training.coverage.n_gaps:
            known, tapered = assess()
            patterns = patterns if tapered is None else tapered
            if tapered is not None and training.anomalies.needs_double:
                patterns, estimator = _in_range(tapered, estimator, basis.patterns.dtype)
            uncertainty = partial(_known, known)
        else:
            uncertainty = partial(_later, validator, assess)
        return Model(network, patterns, estimator, basis, training.extremes, self._summary(recipe), uncertainty)

    def _is_chosen(self, count: int) -> bool:
        """Whether the sensors depend on the training snapshots."""
        is_free = count > len(self.ground.constraints.existing) and self._measurement is None
        return is_free and self._given is None and self.settings.placing.sees != "none"

    def _fold_placement(self, count: int) -> partial[HostArray | None]:
        """To be called later, without keeping all the modes alive."""
        if not self._is_chosen(count):
            return partial(_known, None)
        return partial(self.validator.place_in_folds, self.settings.placing, self._n_seen(count), count)

    def _n_seen(self, count: int) -> int:
        return min(self._found.modes.shape[0], self.counts.seen(self._found.spectrum, count))

    def _candidates(self, count: int) -> Candidates:
        space, found, home = self.training.space, self._found, self.training.space.runner.home
        if self._given is not None and self.settings.placing.sees != "all":
            modes = self._given.patterns if space.scale is None else self._given.patterns * space.scale
            spread = None
        else:
            if space.scale is not None and self._weighted_by is None:
                # The modes can be most of the memory, so they are weighted in place and the model's are taken back.
                self._weighted_by = home.xp.where(space.scale > 0, space.scale, 1e-6 * home.xp.max(space.scale))
                found.modes[...] *= self._weighted_by
            modes = found.modes[: self._n_seen(count), :]
            spread = home.asarray(found.spectrum.values[: modes.shape[0]] / self.basis.degrees**0.5)
        arranged = space.sites.arrange(modes)
        return Candidates(arranged, space.sites.probes, spread, self.ground.weighted_noise(), self.settings.seed)

    @cached_property
    def _own_basis(self) -> Basis:
        """The basis with its own copy of the modes, so that the rest can be freed."""
        patterns = self.basis.patterns
        if (
            self._weighted_by is None
            and patterns.shape[0] == self._found.modes.shape[0]
            and self.training.space.scale is None
        ):
            return self.basis
        (patterns,) = Runner.beside(patterns).run(
            _unweight_block, None, points=[patterns, self._weighted_by], combine=["join"]
        )
        return replace(self.basis, patterns=patterns)

    def _coefficients(self, n_modes: int) -> Array:
        """Those of the oriented modes, at the snapshots that were used."""
        columns, coefficients = self.training.coverage.columns, self.basis.coefficients[:n_modes, :]
        return double(coefficients if columns.kept is None else take(coefficients, columns.kept, axis=1))

    @cached_property
    def _sizes(self) -> HostArray:
        return np.array([part.stop - part.start for part in self.training.space.rows.parts])

    def _summary(self, recipe: Recipe) -> Summary:
        training, settings, taper = self.training, self.settings, recipe.taper
        space, columns, geometry = training.space, training.coverage.columns, self.ground.geometry
        tapering = None
        if taper is not None:
            unit = " km" if geometry is not None and geometry.on_sphere else ""
            tapering = (
                f"over {float(f'{taper.length:.3g}'):g}{unit}" if taper.length else f"by correlation ({taper.weight:g})"
            )
        is_chosen = self.most > len(self.ground.constraints.existing)
        return Summary(
            placer="a measurement matrix"
            if self._measurement is not None
            else name_of(settings.placer)
            if is_chosen
            else "the caller",
            solver=name_of(recipe.solver),
            basis="POD" if self._given is None else self._given.name,
            n_modes=recipe.n_modes,
            taper=tapering,
            weighting=training.weighting,
            n_points=space.rows.size,
            n_snapshots=columns.size,
            n_land=space.rows.offsets[-1] - space.rows.size,
            n_empty=columns.offsets[-1] - columns.size,
            n_filled=training.coverage.n_gaps,
            n_ineligible=int(space.rows.size - np.count_nonzero(self.ground.is_eligible)),
            device=space.runner.label,
        )


def _assess(
    validator: Validator, design: Design, matrix: Array, place: Callable[[], HostArray | None]
) -> tuple[Uncertainty, Array | None]:
    honest = validator.honest(design.recipe, place()) if design.honest is None else design.honest
    return validator.uncertainty(design.recipe, validator.sample.sensors(design.network), honest, matrix)


def _later(validator: Validator, assess: Callable[[], tuple[Uncertainty, Array | None]]) -> Uncertainty:
    validator.sample.training.check_unchanged()
    return assess()[0]


def _known(value: Any) -> Any:
    return value


def _in_range(patterns: Array, estimator: Estimator, dtype: Any) -> tuple[Array, Estimator]:
    """Tapered patterns are products of two values; scaled, they fit single precision again."""
    unit = float(namespace(patterns).max(namespace(patterns).abs(patterns))) or 1.0
    return cast(patterns / unit, dtype), replace(estimator, mix=estimator.mix * unit)  # type: ignore[operator]


def _k95(spectrum: Spectrum) -> int:
    return spectrum.modes_for(0.95)


def _pattern_block(block: Array, temporal: Array) -> tuple[Array]:
    return (temporal @ block.mT,)


def _unweight_block(modes: Array, scale: Array | None) -> tuple[Array]:
    return (namespace(modes).asarray(modes, copy=True) if scale is None else modes / scale,)
