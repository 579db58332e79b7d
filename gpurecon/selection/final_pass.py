"""Fitting a design to the whole record. One pass over all points gives the patterns and the error bars."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from ..backend import Array, HostArray, namespace, take, to_host
from ..estimators.patterns import BlockKernel, GivenPatterns, Patterns, Subspace
from ..estimators.points import Points
from ..estimators.protocol import Fitted, Split
from ..estimators.season import FittedSeasonal
from ..linalg.basics import cast, double_dtype, real_dtype, row_squares, squared
from ..linalg.decompose import gram_svd
from ..linalg.rank import TINY
from ..training.domain import Domain
from .cross_validation import CrossValidation, observed_squares
from .design import Design
from .error_bars import Calibration, ErrorBars, halves_by_phase
from .fitted_outputs import FittedOutputs, fitted_outputs
from .modes import WeightedModes
from .screen import Screen
from .screen_calibration import screen_for
from .seasons import Seasons


class Final(NamedTuple):
    """`patterns` (K, n) are None if they are the first modes. What needs no pass yet is a function, to call on need."""

    estimator: Fitted
    patterns: Array | None
    errors: ErrorBars | Callable[[], ErrorBars]
    screen: Screen | Callable[[], Screen | None] | None
    outputs: FittedOutputs | None = None


def final_pass(design: Design, modes: WeightedModes, seasons: Seasons) -> Final:
    validation, estimator, given = design.validation, design.estimator, None
    whole, screen = validation.whole, cache(partial(screen_for, design.instant or design))
    split = Split(whole, design.sensors)
    if estimator.n_modes is not None:
        given, coefficients = modes.subspace(estimator.n_modes)
        sensors = replace(design.sensors, basis=design.observation.sensing_matrix(given).mT)
        split = Split(whole, sensors, Subspace.given(whole.training(coefficients)))
    fitted, rule = estimator.fit(split)
    root: Any = partial(_root, fitted.readings_covariance(split))
    if (climatology := seasons.climatology) and whole.harmonics is not None:
        home, sensing = (
            validation.sample.training.space.runner.home,
            design.observation.sensing_matrix(climatology.patterns),
        )
        fitted = FittedSeasonal(fitted, sensing, home.asarray(climatology.root, sensing.dtype), root())
        root = partial(getattr, fitted, "root")
        given = None if given is None else home.xp.concat([climatology.patterns, given])
    elif modes.given is None:
        given = None
    # A change to data with gaps could go unnoticed, so their error bars do not wait.
    is_given, sample = isinstance(rule, GivenPatterns), validation.sample
    if is_given and not (estimator.is_tuned or sample.training.coverage.n_gaps or sample.question.outputs):
        return Final(fitted, given, partial(_assess_later, design, seasons, root, screen), screen)
    patterns, errors = _assess(design, seasons, root, screen(), None if is_given else rule)
    patterns, outputs = given if is_given else patterns, None
    if sample.question.outputs:
        of_field = modes.subspace(estimator.n_modes or 0)[0] if patterns is None else patterns
        outputs = fitted_outputs(design, modes, seasons, rule, of_field, errors, _degrees(design, screen()))
    return Final(fitted, patterns, errors, screen(), outputs)


def _root(covariance: Array) -> Array:
    values, vectors = gram_svd(covariance)
    return vectors * values


def _assess_later(
    design: Design, seasons: Seasons, root: Callable[[], Array], screen: Callable[[], Screen | None]
) -> ErrorBars:
    design.validation.sample.training.check_unchanged()
    return _assess(design, seasons, root, screen())[1]


def _assess(
    design: Design, seasons: Seasons, root: Callable[[], Array], screen: Screen | None, rule: Patterns | None = None
) -> tuple[Array | None, ErrorBars]:
    """The bars take their shape from the model's own sensors, and their size from sensors placed in each fold."""
    validation, calibration, cycle = design.validation, Calibration(), next(iter(seasons.possible), None)
    space, scored, timeline = validation.sample.training.space, validation.scored, validation.timeline
    halves = cycle and halves_by_phase(cycle, timeline.clock.at(scored))
    patterns, squares, finished, by_half, counts = _at_every_point(design, seasons, rule, halves)
    variables = slice(len(space.domains))
    ratios = np.ones(variables.stop)
    if validation.refilling is not None:
        ratios = _ratio(design.mse, validation.as_if_complete(design.estimator, validation.trials(design.sensors)))[
            variables
        ]
    elif design.placement is not None:
        ratios = _ratio(design.mse, design.flattered_mse)[variables]
    if validation.sample.question.focus:
        # Each fold's sensors may happen to suit what is outside the focus, or in a small one, far better.
        ratios = np.maximum(ratios, 1)
    ratios, finished = ratios * design.learning, squares if finished is None else finished
    bars = calibration.bars(space, squares, counts, len(scored), _degrees(design, screen), ratios)
    expected = np.sqrt(calibration.mse(space.in_region, finished, counts) * ratios)
    errors = ErrorBars(bars, expected, _baseline(replace(validation, harmonics=seasons.harmonics)), root())
    if space.region is not None:
        errors = replace(errors, everywhere=np.sqrt(calibration.mse(space, finished, counts) * ratios))
    if validation.holds_out_runs:
        errors = replace(errors, within_runs=expected * np.sqrt(_ratio(design.within_runs.mse, design.mse)[variables]))
    if by_half is not None and (by_phase := calibration.by_phase(by_half)) is not None:
        errors = replace(errors, cycle=cycle, by_phase=cast(by_phase, bars.dtype))
    return patterns, errors if validation.has_enough else errors.unknown()


def _degrees(design: Design, screen: Screen | None) -> float:
    """Neighbouring snapshots err alike, and so tell less than as many independent ones."""
    alike = 0.0 if screen is None else screen.persistence**2
    return design.validation.timeline.n_distinct * (1 - alike) / (1 + alike)


def _ratio(above: HostArray, below: HostArray) -> HostArray:
    return np.divide(above, below, out=np.ones(len(below)), where=below > 0)


def _at_every_point(
    design: Design, seasons: Seasons, rule: Patterns | None, halves: HostArray | None
) -> tuple[Any, ...]:
    """What `_Final` gives, and the number of residuals at each point."""
    validation = design.validation
    training = validation.sample.training
    space, home, is_precise = training.space, training.space.runner.home, training.anomalies.needs_double
    was_filled, counts, positions = None, home.ones(space.rows.size) * len(validation.scored), None
    if training.coverage.n_gaps:
        order = np.argsort(validation.scored)
        scored = training.observed.at(columns=training.coverage.columns.keep(validation.scored[order]))
        was_filled, counts = space.runner.run(_gaps_block, scored, shared=[np.argsort(order)], combine=["join", "join"])
    if rule is not None and rule.needs_positions:
        positions = space.positions()
    numbers = None
    if not all(domain.is_plain for domain in space.domains):
        numbers = home.asarray(np.repeat(np.arange(len(space.domains), dtype=np.int16), space.rows.sizes))
    climatology = seasons.climatology if rule is not None and validation.harmonics is not None else None
    dtype = double_dtype(space.mean) if is_precise else space.mean.dtype
    kernel = validation.kernel(design.estimator, design.sensors, rule, dtype)
    results = training.anomalies.run(
        _final_block,
        points=[
            positions,
            validation.sample.basis,
            was_filled,
            numbers,
            space.mean,
            climatology and climatology.patterns,
        ],
        shared=[
            _Final(
                kernel,
                space.dtype,
                space.domains,
                home.asarray(validation.scored),
                None if halves is None else home.asarray(halves),
            )
        ],
        combine=["join"] * 4,
        least=2 * len(validation.scored),
        weighted=False,
        precise=is_precise,
        step="estimating the error",
    )
    return *results, counts


def _baseline(validation: CrossValidation) -> HostArray:
    """The RMS anomaly of all points, times the share of it that the sample's baseline leaves on held-out snapshots."""
    sample, training = validation.sample, validation.sample.training
    variables = slice(len(training.totals))
    if training.space.is_encoded or training.space.region is not None:
        return sample.question.rmse(validation.baseline())[variables]
    in_sample = sample.means(to_host(row_squares(sample.targets.values)), 1)
    return np.sqrt(
        validation.baseline()[variables] / (in_sample + TINY) * training.totals / (training.space.weight_sums + TINY)
    )


@dataclass(frozen=True, eq=False)
class _Final:
    """A block gives its patterns, its sums of squared residuals, those in the caller's units if there is a transform,
    and their means by `halves`."""

    kernel: BlockKernel
    dtype: Any
    domains: tuple[Domain, ...]
    scored: Array
    halves: Array | None


def _final_block(
    block: Array,
    positions: Array | None,
    basis: Array | None,
    was_filled: Array | None,
    numbers: Array | None,
    mean: Array,
    season: Array | None,
    final: _Final,
) -> tuple[Array | None, ...]:
    xp, finished, by_half = namespace(block), None, None
    patterns, residuals = final.kernel(Points(block, positions, basis))
    if patterns is not None:
        patterns = cast(patterns, final.dtype) if season is None else xp.concat([season, cast(patterns, final.dtype)])
    if numbers is not None:
        # A block lies within one variable.
        domain, truth = final.domains[int(numbers[0])], take(block, final.scored, axis=1) + mean[:, None]
        if any(other.transform for other in final.domains):
            finished = observed_squares(domain.residuals(truth, xp.asarray(residuals, copy=True), mean), was_filled)
        residuals = residuals if domain.transform else domain.residuals(truth, residuals, mean)
    squares = observed_squares(residuals, was_filled)
    if final.halves is not None:
        each = squared(residuals)
        if was_filled is not None:
            seen = xp.maximum(xp.sum(cast(~was_filled, squares.dtype), axis=0), 1.0)
            each = xp.where(was_filled.mT, (squares / seen)[:, None], each)
        by_half = cast(final.halves, real_dtype(each)) @ each.mT
    return patterns, squares, finished, by_half


def _gaps_block(block: Array, order: Array) -> tuple[Array, Array]:
    xp = namespace(block)
    was_filled = xp.isnan(block)
    return take(was_filled.mT, order), xp.sum(xp.astype(~was_filled, xp.float64), axis=1)
