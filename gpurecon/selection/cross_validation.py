"""Cross-validation of any estimator, on the sample of points."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..backend import Array, HostArray, namespace, take, to_host
from ..decomposition.given import GivenBasis
from ..estimators.fold import Fold
from ..estimators.patterns import BlockKernel, Patterns, Subspace
from ..estimators.points import Points
from ..estimators.protocol import Estimator, Split
from ..estimators.windows import Chronology
from ..linalg.basics import adjoint, row_squares
from ..messages import message
from ..training.timeline import Timeline
from .fold_modes import FoldModes
from .folds import folds_of, holds_out_runs, stretches, whole_runs
from .placement import Placement, SamplePlacer
from .refilling import Refilling
from .sample import Sample


@dataclass(frozen=True, eq=False)
class Trial:
    """One fold's `split`, and what it is judged on. `members` are its sensors, if on the sample."""

    split: Split
    targets: Points
    outputs: list[Points]
    scored: HostArray
    """The snapshots of the record that its fold scores."""
    was_filled: Array | None
    """(T, targets): the scored values that were gaps, and so do not count."""
    members: HostArray | None = None

    def with_first(self, count: int) -> Trial:
        """With only the first `count` sensors."""
        assert self.members is not None
        sensors = self.split.sensors
        channels = np.arange(sensors.values.shape[0]).reshape(-1, len(self.members))[:, :count]
        split = replace(self.split, sensors=sensors.subset(channels.ravel()))
        return replace(self, split=split, members=self.members[:count])

    def refilled(self, refilling: Refilling, *, twice: bool = False) -> Trial:
        fold = self.split.fold
        split = replace(self.split, sensors=refilling.as_read(self.split.sensors, fold, twice=twice))
        targets, *outputs = (refilling.refilled(points, fold) for points in (self.targets, *self.outputs))
        return replace(self, split=split, targets=targets, outputs=outputs)

    def condensed(self, estimator: Estimator) -> Trial:
        if self.was_filled is not None:
            return self
        split, targets = estimator.condensed(self.split, self.targets)
        outputs = [estimator.condensed(self.split, output)[1] for output in self.outputs]
        return replace(self, split=split, targets=targets, outputs=outputs)


@dataclass(frozen=True, eq=False)
class CrossValidation:
    """Folds of the record, and what is learnt in each. With `harmonics` (h, M), each takes the season out first.

    With several runs, whole runs are held out, unless it is `within_runs`.
    """

    placer: SamplePlacer
    timeline: Timeline
    given: GivenBasis | None = None
    refilling: Refilling | None = None
    harmonics: HostArray | None = None
    within_runs: bool = False
    n_past: int | None = None
    """For an estimator that uses the past: the steps that a snapshot needs before it to be scored."""
    fewest_snapshots: int = 8
    """Fewer than these cannot tell the error."""
    n_folds: int = 3
    n_tuning_folds: int = 5
    most_scored: int = 50
    """In each fold."""
    _placed: dict[Placement, HostArray] = field(default_factory=dict, init=False)
    _errors: dict[tuple[Estimator, Placement | Points], HostArray] = field(default_factory=dict, init=False)

    @property
    def sample(self) -> Sample:
        return self.modes.sample

    @property
    def modes(self) -> FoldModes:
        return self.placer.modes

    @property
    def has_enough(self) -> bool:
        return self.timeline.n_distinct >= self.fewest_snapshots

    @property
    def holds_out_runs(self) -> bool:
        return not self.within_runs and holds_out_runs(self.timeline.runs)

    @cached_property
    def whole(self) -> Fold:
        training, chronology = self.sample.training, None if self.n_past is None else self.chronology
        return Fold.whole(training.n_times, training.anomalies.centered, chronology).with_season(self.harmonics)

    @property
    def chronology(self) -> Chronology:
        timeline = self.timeline
        is_copy = ~np.isin(latest := np.arange(len(timeline.ticks)), np.concatenate(timeline.runs))
        np.maximum.at(latest, timeline.firsts[is_copy], np.flatnonzero(is_copy))
        return Chronology(timeline.ticks, latest, is_copy)

    def with_past(self, n_past: int, n_tuning_folds: int) -> CrossValidation:
        """Its folds learn from the same snapshots, and so place the same sensors."""
        other = replace(self, n_past=n_past, n_tuning_folds=n_tuning_folds)
        object.__setattr__(other, "_placed", self._placed)
        return other

    @cached_property
    def folds(self) -> list[Fold]:
        return self.folds_of(self.n_folds)

    @cached_property
    def tuning_folds(self) -> list[Fold]:
        # Filling the gaps of more folds again would take longer than all the rest.
        return self.folds if self.refilling and self.n_past is None else self.folds_of(self.n_tuning_folds)

    @cached_property
    def scored(self) -> HostArray:
        return np.concatenate([fold.scored for fold in self.folds])

    def warn_if_short(self) -> None:
        if (count := self.sample.training.n_times) < self.fewest_snapshots:
            text = f"{count} snapshots are too few to tell the error, so the error figures are NaN; it takes"
            warnings.warn(f"{text} {self.fewest_snapshots}", UserWarning, stacklevel=4)

    def require_enough(self, what: str) -> None:
        if not self.has_enough:
            text = what + " needs at least {} different snapshots to tell the error by; the data have {}"
            raise ValueError(message(text, self.fewest_snapshots, self.timeline.n_distinct))

    def pooled(self, mse: HostArray) -> float:
        """One figure, that of the focus, from each target's."""
        return float(np.average(mse, weights=self.sample.question.shares))

    def of_field(self, mse: HostArray) -> float:
        """The same for all variables, whatever the focus."""
        sizes = self.sample.training.space.rows.sizes
        return float(np.average(mse[: len(sizes)], weights=sizes))

    def tuned(self, estimator: Estimator, sensors: Points) -> Estimator:
        if not estimator.is_tuned:
            return estimator
        splits = [Split(fold, sensors) for fold in self.tuning_folds]
        if self.holds_out_runs:
            # The model must serve both the runs that it knows and new ones.
            splits += [Split(fold, sensors, group=1) for fold in replace(self, within_runs=True).tuning_folds]
        estimator = estimator.tuned([self.inside_modes(estimator, split) for split in splits], self.sample.focus)
        return estimator if self.refilling is None else self._tuned_around_gaps(estimator, sensors, self.refilling)

    def _tuned_around_gaps(self, estimator: Estimator, sensors: Points, refilling: Refilling) -> Estimator:
        """Filled values look smoother than real ones. So the settings are moved step by step, while that helps."""
        trials = self.trials(sensors)
        if self.pooled(refilling.fill_mse) < 0.1 * self.pooled(self.as_if_complete(estimator, trials)):
            return estimator
        trials, errors = [trial.refilled(refilling) for trial in trials], dict[Any, float]()

        def error(one: Estimator) -> float:
            if (key := (float(f"{one.nugget:.3g}"), one.taper)) not in errors:
                errors[key] = self.pooled(self.as_if_complete(one, trials))
            return errors[key]

        while True:
            variants = estimator.variants(sensors, self.sample.focus)
            if not variants or error(best := min(variants, key=error)) >= 0.998 * error(estimator):
                return estimator
            estimator = best

    def trials(self, sensors: Points | Placement, folds: Sequence[Fold] = ()) -> list[Trial]:
        """For each fold: with the same `sensors`, or with sensors placed again on its training part."""
        sample = self.sample
        if isinstance(sensors, Points):
            return [self._trial(fold, sensors) for fold in folds or self.folds]
        if sensors not in self._placed:
            self._placed[sensors] = self.placer.place(sensors, self.folds)
        placed = zip(self.folds, self._placed[sensors], strict=True)
        return [self._trial(fold, sample.at(members), members) for fold, members in placed]

    def mse(self, estimator: Estimator, sensors: Points | Placement) -> HostArray:
        """`cross_validate` on the `trials` of these `sensors`, worked out once."""
        if (key := (estimator, sensors)) not in self._errors:
            self._errors[key] = self.cross_validate(estimator, self.trials(sensors))
        return self._errors[key]

    def cross_validate(self, estimator: Estimator, trials: Sequence[Trial], *, finished: bool = False) -> HostArray:
        """The cross-validated MSE of each variable and output, in the weighted space, over the points that vary.

        If `finished`, it is that of the estimate as users get it: within its bounds, and with no transform.
        """
        mse = self.as_if_complete(estimator, trials, finished=finished)
        if (refilling := self.refilling) is None:
            return mse
        once, twice = (
            self.as_if_complete(
                estimator, [trial.refilled(refilling, twice=twice) for trial in trials], finished=finished
            )
            for twice in (False, True)
        )
        return refilling.with_all_up(mse, once, twice)

    def as_if_complete(self, estimator: Estimator, trials: Sequence[Trial], *, finished: bool = False) -> HostArray:
        """The same with any filled readings of the `trials` taken as they are."""
        predictions = (estimator.predict_held_out(self.inside_modes(estimator, trial.split)) for trial in trials)
        return self._judged(trials, (prediction.residuals for prediction in predictions), finished=finished)

    def _judged(
        self, trials: Sequence[Trial], residuals: Iterable[Callable[[Points], Array]], *, finished: bool
    ) -> HostArray:
        """The same from a function for each trial that gives its `residuals` at any targets."""
        totals, of_outputs = [], []
        for trial, at in zip(trials, residuals, strict=True):
            totals.append(self._totals(trial, at(trial.targets), finished))
            of_outputs.append([float(row_squares(at(output))[0]) for output in trial.outputs])
        n_scored = sum(len(trial.scored) for trial in trials)
        return np.append(self.sample.means(*np.sum(totals, axis=0)), np.sum(of_outputs, axis=0) / n_scored)

    def baseline(self) -> HostArray:
        """The same for the training mean alone, or with `harmonics` for the climatology, as finished."""
        trials = self.trials(self.sample.targets)
        return self._judged(trials, [partial(_unpredicted, trial.split.fold) for trial in trials], finished=True)

    def projection(self, most: int) -> HostArray:
        """(most, targets): the same for whole snapshots projected on the fold's first 1, 2, ... modes."""
        targets, sums, is_encoded = self.sample.targets, [], self.sample.training.space.is_encoded
        of_outputs = np.zeros((most, len(self.sample.outputs)))
        for fold in self.folds:
            modes, left, squares = self.modes.at(targets, fold, most), fold.held_out(targets.values), []
            for number, output in enumerate(self.sample.outputs):
                terms = to_host(output.summed(self.modes.at(output, fold, most)).mT * (adjoint(modes) @ left))
                missed = row_squares(to_host(_unpredicted(fold, output)) - np.cumsum(terms, axis=0))
                of_outputs[:, number] += np.pad(missed, (0, most - len(missed)), "edge") / len(self.scored)
            for number in range(modes.shape[1]):
                mode = modes[:, number : number + 1]
                left = left - mode * (adjoint(mode) @ left)
                squares.append(row_squares(self.sample.in_units(left, fold.scored) if is_encoded else left))
            sums.append(np.pad(to_host(namespace(left).stack(squares)), ((0, most - len(squares)), (0, 0)), "edge"))
        return np.hstack(
            [[self.sample.means(squares, len(self.scored)) for squares in np.sum(sums, axis=0)], of_outputs]
        )

    def kernel(self, estimator: Estimator, sensors: Points, whole: Patterns | None, dtype: object) -> BlockKernel:
        """For a pass over all points: their residuals in all folds, and their `whole` patterns if given."""
        splits = [self.inside_modes(estimator, Split(fold, sensors)) for fold in self.folds]
        predictions = [estimator.predict_held_out(split) for split in splits]
        return type(predictions[0].patterns).kernel(whole, predictions, dtype)

    def inside_modes(self, estimator: Estimator, split: Split) -> Split:
        """`split` with what the estimate stays inside, if anything: the given basis, or the fold's first modes."""
        if self.given is not None:
            return replace(split, subspace=Subspace.given(split.fold.training(self.given.coefficients)))
        if estimator.n_modes is None:
            return split
        return replace(split, subspace=self.modes.subspace(split.fold, estimator.n_modes))

    def folds_of(self, count: int, most_scored: int | None = None) -> list[Fold]:
        runs = self.timeline.runs if self.timeline.n_distinct > 1 else [np.arange(self.whole.n_times)]
        groups = whole_runs(runs, count) if self.holds_out_runs else stretches(runs, count)
        if len(groups) < 2:
            groups = stretches([np.concatenate(runs)], count)
        return folds_of(groups, self.whole, most_scored or self.most_scored, self.n_past or 0)

    def _trial(self, fold: Fold, sensors: Points, members: HostArray | None = None) -> Trial:
        was_filled = None if (known := self.sample.targets.was_filled) is None else take(known, fold.scored)
        return Trial(Split(fold, sensors), self.sample.targets, self.sample.outputs, fold.scored, was_filled, members)

    def _totals(self, trial: Trial, residuals: Array, finished: bool) -> HostArray:
        """(2, targets): the squared residuals at observed values, and their number, both weighted."""
        residuals = self.sample.in_units(residuals, trial.scored) if finished else residuals
        squares = to_host(observed_squares(residuals, trial.was_filled))
        n_filled = np.zeros(len(squares)) if trial.was_filled is None else to_host(trial.was_filled).sum(axis=0)
        totals = np.stack([squares, residuals.shape[1] - n_filled])
        return totals if trial.members is None else totals * self.sample.weights(trial.members)


def _unpredicted(fold: Fold, targets: Points) -> Array:
    return targets.summed(fold.held_out(targets.values))


def observed_squares(residuals: Array, was_filled: Array | None) -> Array:
    """Each point's sum of squared `residuals` (n, T), but for the values marked in `was_filled` (T, n)."""
    return row_squares(residuals if was_filled is None else namespace(residuals).where(was_filled.mT, 0, residuals))
