"""Trying a design's sensors with their past readings."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..estimators.history import History
from ..estimators.protocol import Split
from ..linalg.rank import TINY
from ..messages import message
from .design import Design

# History has more settings, which were chosen on the same record, so it must lower the RMSE by this share,
# and by the second over the number of windows.
_MARGIN, _MARGIN_IF_SHORT = 0.02, 1.5
# A kernel on windows is tuned on short folds, so that it learns from about as much as it will in the end.
_FOLD_LENGTH, _MOST_FOLDS = 50, 15


def with_history(design: Design, option: bool | int) -> Design:
    """`design` with the estimator `History`, if the option asks for that and it does better on held-out snapshots."""
    validation, instant = design.validation, design.estimator
    if not option or not validation.has_enough:
        return design
    timeline, n_past = validation.timeline, None if option is True else int(option)
    chronology = validation.chronology
    n_windows = int((chronology.has_past(n_past or 1) & ~chronology.is_copy).sum())
    if 2 * n_windows < timeline.n_distinct:
        text = (
            "`history` needs half of the snapshots to have {} before them, at even steps in one run; {} of {} do. "
            "Ask for fewer steps, or give a longer record at one step"
        )
        raise ValueError(message(text, n_past or 1, n_windows, timeline.n_distinct))
    untuned = History(
        n_modes=instant.n_modes,
        taper=instant.taper,
        nugget=instant.nugget,
        n_past=n_past,
        step=timeline.pace.step,
        is_dated=timeline.pace.is_dated,
    )
    n_folds = int(np.clip(timeline.n_distinct // _FOLD_LENGTH, validation.n_tuning_folds, _MOST_FOLDS))
    estimator = validation.with_past(0, n_folds).tuned(untuned, design.sensors)
    assert isinstance(estimator, History)
    # Both are judged on the snapshots that have a whole window.
    sample, judged = validation.sample, validation.with_past(estimator.settings.n_past, n_folds)
    others = [output.summed(output.values) for output in sample.outputs]
    estimator = estimator.covering(validation.whole, others + [sample.targets.values] * bool(sample.question.focus))
    plain = replace(design, validation=judged)
    other = replace(plain, estimator=estimator, instant=design, learning=_learning(estimator, plain))
    return other if _mse_share(other, plain) < (1 - _MARGIN - _MARGIN_IF_SHORT / n_windows) ** 2 else design


def _learning(estimator: History, plain: Design) -> float:
    """A nonlinear kernel gains far more from the last third of a record than a covariance does."""
    judged = plain.validation
    if judged.holds_out_runs or not estimator.settings.share:
        return 1.0
    fine, coarse = ([Split(fold, plain.sensors) for fold in folds] for folds in (judged.tuning_folds, judged.folds))
    return float(np.clip(estimator.closed_form_mse(fine) / estimator.closed_form_mse(coarse), 0.25, 1))


def _mse_share(other: Design, plain: Design) -> float:
    """The error with history over that without."""
    judged = plain.validation
    assert isinstance(other.estimator, History)
    if other.estimator.settings.share and not judged.holds_out_runs:
        return judged.pooled(other.flattered_mse) * other.learning / (plain.tuning_error() + TINY)
    # As in tuning, a model of several runs must serve both those that it knows and new ones.
    validations = [judged, replace(judged, within_runs=True)][: 1 + judged.holds_out_runs]
    errors = np.array(
        [[judged.pooled(replace(one, validation=kind).flattered_mse) for one in (other, plain)] for kind in validations]
    )
    return float(np.prod(errors[:, 0] / (errors[:, 1] + TINY)) ** (1 / len(errors)))
