"""The listed sites that a design does without: in which order they go, and the error after each."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..backend import Array, HostArray
from ..estimators.points import Points
from ..estimators.protocol import Estimator
from ..placers import PLACERS, Constraints
from ..placers.candidates import Shortlists
from ..sensors.point_sensors import PointSensors
from .cross_validation import CrossValidation, Trial
from .design import Design
from .placement import Placement


@dataclass(frozen=True, eq=False)
class Removals:
    """The `network` is the model's sensors and then the others, the first to go last.

    Row i of `rmse` (removed + 1, targets) is for the model's sensors and the first i others.
    """

    network: PointSensors
    rmse: HostArray


def removals(design: Design, untuned: Estimator, expected: HostArray) -> Removals | None:
    """None unless the sensors come from a short list. `expected` is the design's own RMSE, by target."""
    validation, sample = design.validation, design.validation.sample
    candidates = sample.candidates
    if candidates.listed is None or len(sample.sites) * candidates.space.sites.probes > Shortlists.listed:
        return None
    kept = candidates.space.sites.points.find(design.observation.indices)
    if (n_removed := len(sample.sites) - len(kept)) <= 0:
        return None
    taper = design.placement.taper if design.placement else None
    placement = Placement(PLACERS["tapered"], len(sample.sites), validation.modes.most_modes, taper)
    order = validation.placer.place(placement, [validation.whole], Constraints(existing=kept))[0]
    network = candidates.sensors_at(sample.sites[order], n_removed)
    if not validation.has_enough:
        return Removals(network, np.full((n_removed + 1, len(expected)), np.nan))
    sensors = sample.seen_by(network)
    estimator = validation.tuned(untuned, sensors) if design.instant is None else design.estimator
    is_gone = network.channel_sensors >= np.arange(len(kept), network.size + 1)[:, None]
    rmse = sample.question.rmse(_mse_without(validation, estimator, sensors, is_gone))
    # Sites that were chosen on this record flatter it, and the more so the fewer of the list they are.
    ratios = np.divide(expected, rmse[0], out=np.ones(len(expected)), where=rmse[0] > 0)
    return Removals(network, rmse * ratios ** np.linspace(1, 0, len(rmse))[:, None])


def _mse_without(validation: CrossValidation, estimator: Estimator, sensors: Points, is_gone: HostArray) -> HostArray:
    """For each row of `is_gone` (cases, C). Sensors that are gone are as good as down, so one fit serves all cases."""
    trials, home = validation.trials(sensors), validation.sample.training.space.runner.home

    def in_fold(trial: Trial) -> list[Callable[[Points], Array]]:
        split = validation.inside_modes(estimator, trial.split)
        fitted, rule = estimator.fit(split)
        known = {
            one: (one.summed(split.fold.held_out(one.values)), one.summed(rule.at(one).mT))
            for one in (trial.targets, *trial.outputs)
        }

        def residuals(mask: HostArray) -> Callable[[Points], Array]:
            values = home.xp.where(home.asarray(mask)[:, None], home.xp.nan, sensors.values)
            coefficients = estimator.held_out_coefficients(
                fitted, replace(split, sensors=replace(sensors, values=values))
            )
            return lambda targets: known[targets][0] - known[targets][1] @ coefficients

        return list(map(residuals, is_gone))

    cases = zip(*map(in_fold, trials), strict=True)
    return np.array([validation.judged(trials, case, finished=False) for case in cases])
