"""What is learnt once from the training data, and then serves any number of sensors up to the most."""

from __future__ import annotations

import warnings
from dataclasses import dataclass, replace
from functools import cached_property

from ..backend import to_host
from ..decomposition.given import decompose_within
from ..decomposition.modes import Decomposition, Spectrum, Wanted
from ..estimators.protocol import Estimator
from ..messages import message
from ..selection.cross_validation import CrossValidation
from ..selection.design import Design, with_rivals
from ..selection.fold_modes import FoldModes
from ..selection.history import with_history
from ..selection.modes import WeightedModes
from ..selection.placement import Placement, SamplePlacer
from ..selection.preselection import Preselection
from ..selection.refilling import Refilling
from ..selection.sample import Sample
from ..selection.seasons import Seasons
from ..sensors.candidates import CandidateSet
from ..sensors.measurement_matrix import MeasurementMatrix
from ..sensors.observation import Observation
from ..training.prepare import Training
from ..training.question import Question
from ..training.timeline import Timeline
from .counts import Counts
from .given_basis import patterns_of
from .learnt_basis import is_learnt
from .options import Options, name_of


@dataclass(frozen=True, eq=False)
class Problem:
    """`n_sensors` is the most that will be placed. With `measurement` none is."""

    training: Training
    options: Options
    candidates: CandidateSet
    counts: Counts
    modes: WeightedModes
    validation: CrossValidation
    seasons: Seasons
    n_sensors: int
    measurement: MeasurementMatrix | None
    must_fit: bool
    preselection: Preselection | None = None
    season_margin: float = 0.02
    """The share by which the season must lower the cross-validated RMSE to be used unasked."""

    @classmethod
    def of(cls, question: Question, options: Options, *, must_fit: bool) -> Problem:
        """With `must_fit`, an `n_sensors` that cannot be placed is an error; without, as many as fit are."""
        training, must_fit = question.training, must_fit and options.n_sensors is not None
        candidates, measurement = CandidateSet(training.space, options, training.is_eligible), None
        if options.measurement is None:
            sees_all = options.basis is None and options.placer_entry.sees == "all"
            may_preselect = sees_all and Preselection.suits(training, options)
            counts = Counts(options, candidates.n_existing, candidates.n_open, training.space.rows.size, may_preselect)
            asked = options.n_sensors or max(counts.least, 1)
            candidates.check_count(asked if must_fit else min(asked, max(counts.most, 1)))
        else:
            measurement = _measurement(training, options)
            counts = Counts(options, measurement.size, measurement.size)
        if options.basis is None:
            found, given = decompose(training, counts.wanted, options.n_modes), None
            n_sensors = counts.sensors(found.spectrum)
        else:
            n_sensors = counts.asked or counts.sensors(decompose(training, _k95).spectrum)
            patterns = patterns_of(options.basis, training.space, options.n_modes, counts.in_generic_basis(n_sensors))
            name = options.basis if isinstance(options.basis, str) else "given"
            found, given = decompose_within(training.anomalies, patterns, name)
        modes = WeightedModes(training, found, counts.kept(found.spectrum), given)
        leverage, preselection, n_seen = modes.leverage(n_sensors, of_all=counts.entry.is_tuned), None, modes.rank
        if counts.may_preselect and found.weights is not None and n_sensors > counts.least:
            weights = found.weights[:, : min(found.weights.shape[1], counts.most_seen)]
            if weights.shape[1] > modes.rank:
                preselection, n_seen = Preselection(question, candidates, modes, weights, n_sensors), weights.shape[1]
                leverage = preselection.leverage
        sample = Sample(question, candidates, n_sensors, leverage, given and given.patterns)
        timeline = Timeline(
            training.snapshots, training.coverage.columns, to_host(modes.coefficients[: min(8, modes.rank), :])
        )
        in_folds = None if given is None or is_learnt(options.basis, given, sample) else given
        placer = SamplePlacer(FoldModes(sample, max(n_seen, n_sensors)))
        validation = CrossValidation(placer, timeline, in_folds, Refilling.of(sample))
        seasons = Seasons.of(validation, modes.coefficients, options.season)
        parts = training, options, candidates, counts, modes, validation, seasons
        return cls(*parts, n_sensors, measurement, must_fit, preselection)

    def design(self, count: int, *, in_time: bool = True) -> Design:
        """`count` sensors, or as many as fit, and the estimator tuned for them: with the season if that helps,
        and if it is to be `in_time`, with any `history`."""
        sensors = self.measurement or self._sensors(self._placement(count))
        estimator, validations = self.estimator(sensors.size), [self.validation]
        if self.seasons.harmonics is not None and self.options.season != "auto":
            validations = [self._seasonal]
        elif self.seasons.harmonics is not None and estimator.is_tuned and estimator.n_modes is None:
            validations.append(self._seasonal)
        designs = [
            Design.tuned(validation, sensors, estimator, self.placement(sensors.size)) for validation in validations
        ]
        if len(designs) > 1 and designs[1].tuning_error() < designs[0].tuning_error() * (1 - self.season_margin) ** 2:
            designs.pop(0)
        return with_history(with_rivals(designs[0], self._sensors), self.options.history if in_time else False)

    @cached_property
    def _seasonal(self) -> CrossValidation:
        return replace(self.validation, harmonics=self.seasons.harmonics)

    def _sensors(self, placement: Placement) -> Observation:
        sample = self.validation.sample
        focus = sample.focus if sample.question.focus else None
        sites = placement.on_all_sites(self.candidates, self.modes, focus, preselection=self.preselection)
        if self.must_fit:
            self.candidates.check_placed(sites, placement.count)
        return self.candidates.sensors_at(sites)

    @property
    def is_nested(self) -> bool:
        """Whether fewer sensors are the first of more."""
        return self.options.placer_entry.is_nested and not self.validation.sample.is_short_list

    def placer_name(self, count: int) -> str:
        if self.measurement is not None:
            return "a measurement matrix"
        return name_of(self.options.placer) if count > self.counts.least else "the caller"

    def estimator(self, count: int) -> Estimator:
        """Untuned, for `count` sensors."""
        modes, n_modes = self.modes, self.counts.in_estimate(self.modes.spectrum, count)
        n_modes = modes.given.patterns.shape[0] if modes.given else n_modes and min(n_modes, modes.n_kept)
        return replace(self.counts.estimator(modes.spectrum, count, n_modes), epsilon=self.training.anomalies.epsilon)

    def placement(self, count: int) -> Placement | None:
        """How each fold is to place `count` sensors; None if the snapshots have no say in that."""
        has_say = (
            count > self.counts.least and self.validation.given is None and self.options.placer_entry.sees != "none"
        )
        return self._placement(count) if has_say else None

    def _placement(self, count: int) -> Placement:
        known = self.modes.rank if self.preselection is None else self.preselection.weights.shape[1]
        n_modes = min(known, self.counts.seen_by_placer(self.modes.spectrum, count))
        return Placement(self.options.placer_entry, count, n_modes)


def decompose(training: Training, wanted: Wanted, n_modes: int | None = None) -> Decomposition:
    """The POD, with a warning if the caller asked for `n_modes` and the data have fewer."""
    found = training.decompose(wanted)
    if n_modes is not None and n_modes > (rank := found.modes.shape[0]):
        text = message("`n_modes`={0}, but the data have rank {1}, so {1} modes are used", n_modes, rank)
        warnings.warn(text, UserWarning, stacklevel=3)
    return found


def _k95(spectrum: Spectrum) -> int:
    return spectrum.modes_for(0.95)


def _measurement(training: Training, options: Options) -> MeasurementMatrix:
    measurement = MeasurementMatrix.of(training.space, options.measurement)
    placing = ("target_rmse", "allowed", "existing", "candidates", "min_distance", "cost")
    if unused := [name for name in placing if getattr(options, name) is not None]:
        raise ValueError(f"with measurement no sensor is placed, so {', '.join(unused)} cannot apply; leave it out")
    if options.n_sensors not in (None, measurement.size):
        raise ValueError(
            f"n_sensors={options.n_sensors}, but measurement has {measurement.size} rows; leave n_sensors out"
        )
    return measurement
