"""A design is sensors, and the estimator to use them with."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..backend import HostArray, to_host
from ..estimators.points import Points
from ..estimators.protocol import Estimator
from ..linalg.basics import adjoint
from ..placers import PLACERS, Rival
from ..sensors.observation import Observation
from .cross_validation import CrossValidation
from .placement import Placement


@dataclass(frozen=True, eq=False)
class Design:
    """`sensors` are the training anomalies that `observation` sees. `validation` has the season, if one is used."""

    validation: CrossValidation
    observation: Observation
    sensors: Points
    estimator: Estimator
    placement: Placement | None
    """How the sensors were chosen; None if the snapshots had no say in that."""
    instant: Design | None = None
    """If the estimator uses the past: the design that does not. Its prior screens each snapshot's readings."""
    learning: float = 1.0
    """The MSE of the estimator when it learns from nearly all of the record, over that in the folds."""

    @classmethod
    def tuned(
        cls, validation: CrossValidation, observation: Observation, estimator: Estimator, placement: Placement | None
    ) -> Design:
        sensors = validation.sample.seen_by(observation)
        return cls(validation, observation, sensors, validation.tuned(estimator, sensors), placement)

    @property
    def mse(self) -> HostArray:
        """Cross-validated, by target. Sensors flatter the record they were chosen on, so each fold places its own."""
        return self.validation.mse(self.estimator, self.placement or self.sensors)

    @property
    def flattered_mse(self) -> HostArray:
        """With this design's own sensors in every fold."""
        return self.validation.mse(self.estimator, self.sensors)

    @cached_property
    def within_runs(self) -> Design:
        """The same, judged on held-out stretches of the runs that it learns from."""
        return replace(self, validation=replace(self.validation, within_runs=True))

    def tuning_error(self) -> float:
        """On the folds that it was tuned on, which learn from more of the record than the others."""
        trials = self.validation.trials(self.sensors, self.validation.tuning_folds)
        return self.validation.pooled(self.validation.cross_validate(self.estimator, trials))

    def beats(self, other: Design, margin: float) -> bool:
        pooled = self.validation.pooled
        return margin == -np.inf or pooled(self.mse) < pooled(other.mse) * (1 - margin) ** 2


def with_rivals(design: Design, place: Callable[[Placement], Observation]) -> Design:
    """`design`, or that of a rival of its placer which does better. `place` runs a placement on all sites."""
    for rival in design.placement.placer.rivals if design.placement and design.estimator.is_tuned else ():
        other = _on_taper(design, rival) if rival.noise_share is None else _with_less_noise(design, rival, place)
        if other is not None and other.observation.size == design.observation.size:
            return other
    return design


def _on_taper(design: Design, rival: Rival) -> Design | None:
    validation, taper, sample = design.validation, design.estimator.taper, design.validation.sample
    if taper is None or design.placement is None:
        return None
    other = replace(
        design, placement=(placement := replace(design.placement, placer=PLACERS[rival.placer], taper=taper))
    )
    trials = validation.trials(placement)
    if any(len(trial.members) < placement.count for trial in trials) or not other.beats(design, rival.margin):  # type: ignore[arg-type]
        return None
    observation = sample.candidates.sensors_at(sample.sites[validation.placer.place(placement, [validation.whole])[0]])
    return replace(other, observation=observation, sensors=sample.seen_by(observation))


def _with_less_noise(design: Design, rival: Rival, place: Callable[[Placement], Observation]) -> Design | None:
    """For sensors that nearly repeat each other, to average out a noise that the data may well lack."""
    validation, estimator, placement = design.validation, design.estimator, design.placement
    if placement is None or rival.noise_share is None or estimator.taper or design.sensors.noise_variance is not None:
        return None
    if 2 * design.sensors.values.shape[0] > validation.whole.n_train:
        return None
    values = to_host(validation.whole.training(design.sensors.values))
    assumed = placement.noise_share * validation.of_field(design.mse)
    least = np.linalg.eigvalsh(values @ adjoint(values))[0] / validation.whole.degrees
    if least >= assumed:
        return None
    placement = replace(placement, placer=PLACERS[rival.placer], noise_share=rival.noise_share)
    other = Design.tuned(validation, place(placement), estimator, placement)
    return other if other.beats(design, rival.margin) else None
