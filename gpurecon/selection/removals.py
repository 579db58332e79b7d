"""The listed sites that a design does without: in which order they go, and the error after each."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..backend import HostArray, to_host
from ..estimators.history import History
from ..estimators.points import Points
from ..estimators.protocol import Estimator, Split
from ..fields.indices import SiteIndex
from ..linalg.basics import adjoint, conj, real, squared
from ..linalg.rank import TINY
from ..placers import PLACERS, Constraints
from ..sensors.point_sensors import PointSensors
from .cross_validation import CrossValidation
from .design import Design
from .history import with_history
from .placement import Placement

# The caller's number of past steps is for a few sensors. Where it gives more values than these, tuning chooses one.
_MOST_VALUES = 2048
_MOST_TUNINGS, _MOST_FITS = 16, 32
# The errors after all removals take a time that grows as the fourth power of the readings that go.
_MOST_GONE = 128


@dataclass(frozen=True, eq=False)
class Removals:
    """The `network` is the model's sensors and then the others, the first to go last.

    Row i of `rmse` (removed + 1, targets) is for the model's sensors and the first i others.
    """

    network: PointSensors
    rmse: HostArray


def removals(design: Design, untuned: Estimator, expected: HostArray) -> Removals | None:
    """None unless the sensors come from a short list. `expected` is the design's own RMSE, by target."""
    validation, sample = (design.instant or design).validation, design.validation.sample
    candidates = sample.candidates
    if candidates.listed is None or not sample.is_short_list:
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
    if design.instant is None:
        mse = _mse_at_one_instant(validation, untuned, network, len(kept))
    else:
        mse_of = partial(_mse_with_history, design, untuned, sample.sites[order])
        mse = _interpolated(mse_of, len(kept), network.size, _MOST_TUNINGS)
    rmse = sample.question.rmse(mse)
    # Sites that were chosen on this record flatter it, and the more so the fewer of the list they are.
    ratios = np.divide(expected, rmse[0], out=np.ones(len(expected)), where=rmse[0] > 0)
    return Removals(network, rmse * ratios ** np.linspace(1, 0, len(rmse))[:, None])


def _interpolated(mse_of: Callable[[int], HostArray], least: int, most: int, n_counts: int) -> HostArray:
    """For each number of sensors from `least` to `most`, from the MSE of up to `n_counts` of those networks."""
    counts = np.unique(np.geomspace(least, most, n_counts).round().astype(int))
    logs, sizes = np.log([mse_of(count) + TINY for count in counts.tolist()]), np.log(np.arange(least, most + 1))
    return np.exp(np.transpose([np.interp(sizes, np.log(counts), of_target) for of_target in logs.T]))


def _mse_at_one_instant(
    validation: CrossValidation, untuned: Estimator, network: PointSensors, least: int
) -> HostArray:
    """For the first so many sensors, from `least` to all, with the settings that suit the whole `network`."""
    sensors, channels = validation.sample.seen_by(network), network.channel_sensors
    estimator = validation.tuned(untuned, sensors)
    if np.count_nonzero(channels >= least) <= _MOST_GONE:
        return _mse_without(validation, estimator, sensors, channels >= np.arange(least, network.size + 1)[:, None])

    def refitted(count: int) -> HostArray:
        # `validation.mse` would keep every subset's record in memory.
        trials = validation.trials(sensors.subset(np.flatnonzero(channels < count)))
        return validation.cross_validate(estimator, trials)

    return _interpolated(refitted, least, network.size, _MOST_FITS)


def _mse_with_history(design: Design, untuned: Estimator, sites: SiteIndex, count: int) -> HostArray:
    """With the first `count` of `sites`. A window and its kernels suit one network, so they are tuned again."""
    assert design.instant is not None
    assert isinstance(design.estimator, History)
    if count > design.observation.size:
        validation, n_past = design.instant.validation, design.estimator.n_past
        instant = Design.tuned(validation, validation.sample.candidates.sensors_at(sites[:count]), untuned, None)
        n_channels = instant.sensors.values.shape[0]
        design = with_history(instant, n_past if n_past and n_past * n_channels <= _MOST_VALUES else True)
    return design.flattered_mse * design.learning


def _mse_without(validation: CrossValidation, estimator: Estimator, sensors: Points, is_gone: HostArray) -> HostArray:
    """For each row of `is_gone` (cases, C). Sensors that are gone are as good as down, so one fit serves all cases."""
    sample, squares = validation.sample, []
    home, targets = sample.training.space.runner.home, [*sample.variables, *sample.outputs]
    for fold in validation.folds:
        split, xp = validation.inside_modes(estimator, Split(fold, sensors)), home.xp
        fitted, rule = estimator.fit(split)
        readings = xp.where(home.asarray(is_gone.T[..., None]), xp.nan, split.held_out_readings()[:, None, :])
        coefficients = fitted.coefficients(xp.reshape(readings, (readings.shape[0], -1)))
        coefficients = xp.moveaxis(xp.reshape(coefficients, (-1, *readings.shape[1:])), 1, 0)
        for one in targets:
            patterns, truth = one.summed(rule.at(one).mT), one.summed(fold.held_out(one.values))
            # |truth - patterns c|^2, multiplied out, so that a case costs nothing for each point.
            slopes = (adjoint(patterns) @ patterns) @ coefficients - 2 * adjoint(patterns) @ truth
            squares.append(to_host(xp.sum(real(conj(coefficients) * slopes), axis=(1, 2)) + xp.sum(squared(truth))))
    return np.abs(np.reshape(squares, (-1, len(targets), len(is_gone))).sum(axis=0).T) / len(validation.scored)
