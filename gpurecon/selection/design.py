"""A design is sensors, and the estimator to use them with."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ..backend import HostArray
from ..estimators.points import Points
from ..estimators.protocol import Estimator
from ..placers import PLACERS
from ..sensors.observation import Observation
from .cross_validation import CrossValidation
from .placement import Placement


@dataclass(frozen=True, eq=False)
class Design:
    """`sensors` are the training anomalies that `observation` sees."""

    observation: Observation
    sensors: Points
    estimator: Estimator
    placement: Placement | None
    """How the sensors were chosen; None if the snapshots had no say in that."""
    known_mse: HostArray | None = None

    def mse(self, validation: CrossValidation) -> HostArray:
        """Cross-validated, by variable. Sensors flatter the record they were chosen on, so each fold places its own."""
        if self.known_mse is not None:
            return self.known_mse
        return validation.cross_validate(self.estimator, validation.trials(self.placement or self.sensors))


def tuned_design(
    validation: CrossValidation, observation: Observation, estimator: Estimator, placement: Placement | None
) -> Design:
    sensors = validation.sample.seen_by(observation)
    return Design(observation, sensors, validation.tuned(estimator, sensors), placement)


def choose_design(
    validation: CrossValidation, observation: Observation, estimator: Estimator, placement: Placement | None
) -> Design:
    """Tune `estimator` for the sensors. If that finds a taper, the placer's rival may place better ones on it."""
    design = tuned_design(validation, observation, estimator, placement)
    if placement is None or placement.placer.rival is None or design.estimator.taper is None:
        return design
    sample, design = validation.sample, replace(design, known_mse=design.mse(validation))
    rival = replace(placement, placer=PLACERS[placement.placer.rival], taper=design.estimator.taper)
    trials = validation.trials(rival)
    mse, sizes = validation.cross_validate(design.estimator, trials), sample.training.space.rows.sizes
    is_better = mse @ sizes < design.mse(validation) @ sizes * (1 - placement.placer.rival_margin) ** 2
    if is_better and all(trial.members is not None and len(trial.members) == rival.count for trial in trials):
        (members,) = validation.placer.place(rival, [validation.whole])
        if len(members) == rival.count:
            observation = sample.candidates.sensors_at(sample.sites[members])
            return Design(observation, sample.seen_by(observation), design.estimator, rival, mse)
    return design
