"""Fitting a design to the whole record. One pass over all points gives the patterns and the error bars."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..backend import Array, HostArray, namespace, to_host
from ..estimators.patterns import BlockKernel, GivenPatterns, Patterns, Subspace
from ..estimators.points import Points
from ..estimators.protocol import Fitted, Split
from ..linalg.basics import cast, double_dtype, row_squares
from ..linalg.decompose import gram_svd
from ..linalg.rank import TINY
from .cross_validation import CrossValidation, observed_squares
from .design import Design
from .error_bars import Calibration, ErrorBars
from .modes import WeightedModes


def final_pass(
    validation: CrossValidation, modes: WeightedModes, design: Design
) -> tuple[Fitted, Array | None, ErrorBars | Callable[[], ErrorBars]]:
    """The fitted estimator; its patterns (K, n), or None if they are the first modes; and the error bars.

    Where nothing else needs a pass or a fold, the error bars are a function, to be called when they are asked for.
    """
    estimator, split, patterns = design.estimator, Split(validation.whole, design.sensors), None
    if estimator.n_modes is not None:
        patterns, coefficients = modes.subspace(estimator.n_modes)
        sensors = replace(design.sensors, basis=design.observation.sensing_matrix(patterns).mT)
        split = Split(validation.whole, sensors, Subspace(GivenPatterns(), coefficients))
    fitted, rule = estimator.fit(split)
    covariance = fitted.readings_covariance(split)
    if not isinstance(rule, GivenPatterns):
        return fitted, *_assess(validation, design, covariance, rule)
    patterns = None if modes.given is None else patterns
    # A change to data with gaps could go unnoticed, so their error bars do not wait.
    if estimator.is_tuned or validation.sample.training.coverage.n_gaps:
        return fitted, patterns, _assess(validation, design, covariance)[1]
    return fitted, patterns, partial(_assess_later, validation, design, covariance)


def _assess_later(validation: CrossValidation, design: Design, covariance: Array) -> ErrorBars:
    validation.sample.training.check_unchanged()
    return _assess(validation, design, covariance)[1]


def _assess(
    validation: CrossValidation, design: Design, covariance: Array, rule: Patterns | None = None
) -> tuple[Array | None, ErrorBars]:
    """The bars take their shape from the model's own sensors, and their size from sensors placed in each fold."""
    training, n_scored = validation.sample.training, len(validation.scored)
    patterns, squares, counts = _at_every_point(validation, design, rule)
    ratios = np.ones(len(training.totals))
    if design.placement is not None:
        flattered = validation.cross_validate(design.estimator, validation.trials(design.sensors))
        np.divide(design.mse(validation), flattered, out=ratios, where=flattered > 0)
    bars, expected = Calibration().bars(training.space, squares, counts, n_scored, training.n_times, ratios)
    values, vectors = gram_svd(covariance)
    return patterns, ErrorBars(bars, expected, _baseline(validation), vectors * values)


def _at_every_point(
    validation: CrossValidation, design: Design, rule: Patterns | None
) -> tuple[Array | None, Array, Array]:
    """The patterns of `rule`, and each point's sum of squared residuals at observed values, with their number."""
    training = validation.sample.training
    space, home, is_precise = training.space, training.space.runner.home, training.anomalies.needs_double
    was_filled, counts, positions = None, home.ones(space.rows.size) * len(validation.scored), None
    if training.coverage.n_gaps:
        scored = training.observed.at(columns=training.coverage.columns.keep(validation.scored))
        was_filled, counts = space.runner.run(_gaps_block, scored, combine=["join", "join"])
    if rule is not None and rule.needs_positions and (geometry := space.site_geometry()):
        positions = space.sites.by_row(geometry.positions(home))
    dtype = double_dtype(space.mean) if is_precise else space.mean.dtype
    patterns, squares = training.anomalies.run(
        _final_block,
        points=[positions, validation.sample.basis, was_filled],
        shared=[validation.kernel(design.estimator, design.sensors, rule, dtype), space.dtype],
        combine=["join", "join"],
        least=2 * len(validation.scored),
        weighted=False,
        precise=is_precise,
        step="estimating the error",
    )
    return patterns, squares, counts


def _baseline(validation: CrossValidation) -> HostArray:
    """The RMS anomaly of all points, times its growth on the sample when the mean is that of other snapshots."""
    sample, training = validation.sample, validation.sample.training
    in_sample = sample.means(to_host(row_squares(sample.targets.values)), 1)
    return np.sqrt(validation.baseline() / (in_sample + TINY) * training.totals / (training.space.weight_sums + TINY))


def _final_block(
    block: Array,
    positions: Array | None,
    basis: Array | None,
    was_filled: Array | None,
    kernel: BlockKernel,
    dtype: Any,
) -> tuple[Array | None, Array]:
    patterns, residuals = kernel(Points(block, positions, basis))
    return None if patterns is None else cast(patterns, dtype), observed_squares(residuals, was_filled)


def _gaps_block(block: Array) -> tuple[Array, Array]:
    xp = namespace(block)
    was_filled = xp.isnan(block)
    return was_filled.mT, xp.sum(xp.astype(~was_filled, xp.float64), axis=1)
