"""From a design to a model that stands without its training data."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from ..backend import Array, namespace, take
from ..estimation.estimator import Estimator
from ..estimation.recipe import Frame, Points
from ..linalg.basics import cast, double
from .error_bars import assess
from .learner import Design, Learner
from .model import Model
from .settings import name_of
from .summary import Summary
from .uncertainty import Uncertainty
from .validation import Validator


def assemble(learner: Learner, design: Design) -> Model:
    training, validator, basis = learner.training, learner.validator, learner.repertoire.basis
    estimator, patterns = _estimate(learner, design)
    uncertainty: Uncertainty | partial[Uncertainty] = partial(_assess_later, validator, design, estimator)
    # A change to data with gaps could go unnoticed, so their error bars do not wait.
    if design.recipe.solver == "bayes" or training.coverage.n_gaps:
        uncertainty, tapered = assess(validator, design, estimator)
        patterns = patterns if tapered is None else tapered
    if patterns.dtype != basis.patterns.dtype:
        # Tapered patterns are products of two values. Scaled, they fit single precision again.
        unit = float(namespace(patterns).max(namespace(patterns).abs(patterns))) or 1.0
        assert estimator.mix is not None
        patterns, estimator = cast(patterns / unit, basis.patterns.dtype), replace(estimator, mix=estimator.mix * unit)
    return Model(design.network, patterns, estimator, basis, training.extremes, _summary(learner, design), uncertainty)


def _estimate(learner: Learner, design: Design) -> tuple[Estimator, Array]:
    """The estimator and its patterns, unless those are tapered: the pass for the error bars gives those."""
    network, recipe, given, basis = design.network, design.recipe, learner.given, learner.repertoire.basis
    patterns, frame = basis.patterns[: recipe.n_modes, :] if given is None else given.patterns, None
    if recipe.solver == "bayes":
        sensors = learner.validator.sample.sensors(network)
    else:
        sensors = Points(None, noise=learner.ground.reading_noise(network))
    if recipe.n_modes is not None:
        coefficients, used = (
            basis.coefficients[: min(recipe.n_modes, basis.n_modes), :],
            learner.training.coverage.columns.kept,
        )
        coefficients = double(coefficients if used is None else take(coefficients, used, axis=1))
        frame = Frame(coefficients if given is None else given.coefficients)
        sensors = replace(sensors, patterns=network.design(patterns).mT)
    estimator, temporal = recipe.build(learner.validator.whole, sensors, frame)
    if temporal is not None:
        (patterns,) = learner.training.anomalies.run(
            _pattern_block,
            shared=[cast(temporal.mT, patterns.dtype)],
            combine=["join"],
            least=2 * temporal.shape[1],
            weighted=False,
            step="forming the patterns",
        )
    return estimator, patterns


def _assess_later(validator: Validator, design: Design, estimator: Estimator) -> Uncertainty:
    validator.sample.training.check_unchanged()
    return assess(validator, design, estimator)[0]


def _summary(learner: Learner, design: Design) -> Summary:
    training, network, taper = learner.training, design.network, design.recipe.taper
    rows, columns = training.space.rows, training.coverage.columns
    placer = name_of(learner.settings.placer) if learner.places_any(network.size) else "the caller"
    tapering = taper and f"by correlation ({taper.weight:g})"
    if taper and network.geometry and taper.length:
        tapering = f"over {float(f'{taper.length:.3g}'):g}{' km' * network.geometry.on_sphere}"
    return Summary(
        placer=placer if network.measurement is None else "a measurement matrix",
        solver=name_of(design.recipe.solver),
        basis="POD" if learner.given is None else learner.given.name,
        n_modes=design.recipe.n_modes,
        taper=tapering,
        weighting=training.weighting,
        n_points=rows.size,
        n_snapshots=columns.size,
        n_land=rows.offsets[-1] - rows.size,
        n_empty=columns.offsets[-1] - columns.size,
        n_filled=training.coverage.n_gaps,
        n_ineligible=rows.size - int(np.count_nonzero(training.is_eligible())),
        device=training.space.runner.label,
    )


def _pattern_block(block: Array, temporal: Array) -> tuple[Array]:
    return (temporal @ block.mT,)
