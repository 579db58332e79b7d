"""From readings to coefficients: screening, the calendar, and the estimator."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..backend import Array, HostArray, to_host
from ..estimators.fitted_history import FittedHistory
from ..estimators.protocol import Fitted, InTime
from ..estimators.season import FittedSeasonal, without_season
from ..fields.clock import Clock
from ..fields.pace import Pace
from ..messages import either, message
from ..selection.screen import Screen, Screened
from ..selection.seasons import Climatology
from ..sensors.observation import Observation


@dataclass(frozen=True, eq=False)
class Estimate:
    """`coefficients` (K, T), in double precision, from the weighted `anomalies` (C, T) and any `harmonics` (h, T).

    `screened` is None if screening was off, or found nothing to look into.
    """

    coefficients: Array
    anomalies: Array
    harmonics: HostArray | None
    clock: Clock | None
    screened: Screened | None
    noise_unit: float
    variances: Array | None
    strangeness: Array | None
    """These two are those of `InTime`. The first then covers the sensors that were down."""

    @cached_property
    def is_down(self) -> HostArray:
        """(C + h, T): what the estimate had to do without."""
        screened = self.screened
        is_down = np.isnan(to_host(self.anomalies)) if screened is None else np.isnan(screened.z) | screened.rejected
        is_down = is_down & (self.variances is None)
        return is_down if self.harmonics is None else np.concatenate([is_down, np.isnan(self.harmonics)])

    @property
    def is_dated(self) -> HostArray:
        return np.ones(self.anomalies.shape[1], bool) if self.harmonics is None else ~np.isnan(self.harmonics[0])

    @property
    def noise(self) -> HostArray:
        return np.zeros(self.anomalies.shape[1]) if self.screened is None else self.screened.noise

    @property
    def unresolved(self) -> HostArray:
        """(T,): as in `Screened`, for a variable whose factor is 1."""
        return self.noise if self.screened is None else self.screened.unresolved * self.noise_unit**2

    @property
    def widening(self) -> HostArray:
        """(T,); 0 for a snapshot with no reading."""
        has_any = ~np.isnan(to_host(self.coefficients[0, :]))
        return np.where(has_any, 1.0 if self.screened is None else self.screened.widening, 0.0)


@dataclass(frozen=True, eq=False)
class Estimation:
    """A model's steps from readings to coefficients. `screen` is None where they are taken as they are."""

    observation: Observation
    estimator: Fitted
    climatology: Climatology | None
    screen: Screen | None
    unfamiliar: float = 9.0
    """The novelty beyond which a snapshot is unfamiliar; its root, if that of most snapshots."""
    strange_share: float = 0.1
    """With history, the share of unfamiliar windows beyond which there is a warning."""

    def __call__(
        self,
        readings: Array,
        clock: Clock | None,
        runs: HostArray | None = None,
        *,
        with_errors: bool = False,
        reach: int | None = None,
    ) -> Estimate:
        """For the channels' `readings` on the model's device. The `widening` is worked out only `with_errors`.

        With history, times must keep the training step as far as the window goes, or else as far as `reach` says.
        """
        ticks = None
        if (past := self.history) is not None:
            reach = past.n_past if reach is None else reach
            ticks = Pace(past.step, past.is_dated).ticks(clock, runs, readings.shape[1], reach=reach)
        return self.through(lambda given: self.estimator.in_time(given, ticks), readings, clock, with_errors)

    def through(
        self, solve: Callable[[Array], InTime], readings: Array, clock: Clock | None, with_errors: bool
    ) -> Estimate:
        """`solve` gets the screened anomalies, followed by any harmonics."""
        anomalies = self.observation.anomalies(readings)
        home, harmonics = self.observation.space.runner.home, self.harmonics(clock, anomalies.shape[1])
        screened = (
            None if self.screen is None else self.screened(to_host(anomalies), harmonics, with_errors=with_errors)
        )
        given = anomalies if screened is None else home.asarray(screened.readings)
        if harmonics is not None:
            given = home.xp.concat([given, home.asarray(harmonics, given.dtype)])
        coefficients, *of_history = solve(given)
        return Estimate(coefficients, anomalies, harmonics, clock, screened, self.noise_unit, *of_history)

    @property
    def history(self) -> FittedHistory | None:
        rest = without_season(self.estimator)
        return rest if isinstance(rest, FittedHistory) else None

    def harmonics(self, clock: Clock | None, n_times: int) -> HostArray | None:
        """(h, T), if the estimate uses the season."""
        if self.climatology is None or not isinstance(self.estimator, FittedSeasonal):
            return None
        return self.climatology.harmonics(clock, n_times)

    def screened(
        self, anomalies: HostArray, harmonics: HostArray | None, *, with_errors: bool = True, with_z: bool = False
    ) -> Screened | None:
        """The `anomalies` are overwritten. Snapshots that pass get their z only `with_z`.

        Unless it is `with_errors`, the result is None if all pass.
        """
        cases: list[tuple[bool, HostArray | slice]] = [(True, slice(None))]
        season, result = None, None
        if harmonics is not None:
            season, is_dated = self._sensing @ np.nan_to_num(harmonics), ~np.isnan(harmonics[0])
            cases = cases if is_dated.all() else [(False, ~is_dated), (True, is_dated)]
        rest = anomalies if season is None else anomalies - season
        for is_dated, columns in cases:
            screen = self.screen_for(is_dated=is_dated)
            passes, novelty = screen.looked_at(rest[:, columns])
            if len(cases) == 1 and not with_errors and passes.all():
                return None
            result = result or Screened.untouched(anomalies)
            result.novelty[columns], result.widening[columns] = novelty, screen.widening(novelty, len(rest))
            if len(times := np.arange(rest.shape[1])[columns][~passes | with_z]):
                found = screen.screened(rest[:, times])
                found = found if season is None else found._replace(readings=found.readings + season[:, times])
                for whole, part in zip(result, found, strict=True):
                    whole[..., times] = part
        return result

    def screen_for(self, *, is_dated: bool) -> Screen:
        assert self.screen is not None
        return self.screen if is_dated else self._undated_screen

    @cached_property
    def noise_unit(self) -> float:
        """What turns the screen's units into those of a variable whose factor is 1."""
        return 1.0 if self.screen is None else float(self.screen.units[0] / self.observation.weight_roots[0])

    def rejections(self, screened: Screened) -> dict[str, int]:
        """For each sensor that had any, in how many snapshots; the worst first."""
        names, sensors, rejected = self.observation.names, self.observation.channel_sensors, screened.rejected
        counts = {sensor: rejected[sensors == sensor].any(axis=0).sum() for sensor in sensors[rejected.any(axis=1)]}
        return {names[sensor]: int(counts[sensor]) for sensor in sorted(counts, key=lambda sensor: -counts[sensor])}

    def warn(self, estimate: Estimate) -> None:
        """Name the readings that were left out, and say if they are unlike the record."""
        if estimate.strangeness is not None and self.screen is not None:
            is_strange = to_host(estimate.strangeness) > 0.5
            # One odd reading stays in the windows for a while.
            lasts = min(self.history.n_past + 1 if self.history else 1, len(is_strange) / 2)
            if is_strange.sum() > max(self.strange_share * len(is_strange), lasts):
                text = (
                    "the recent readings are unfamiliar in {:,} of {:,} snapshots: noisier than stated, or from a "
                    "field unlike the training data. Their error bars are wider, and they lean on the linear estimate"
                )
                warnings.warn(text.format(is_strange.sum(), len(is_strange)), UserWarning, stacklevel=4)
        if (screened := estimate.screened) is None:
            return
        n_times, see = len(screened.novelty), either("model.check shows which", "The flags show which")
        if screened.rejected.any():
            worst = list(counts := self.rejections(screened))
            listed = ", ".join([f"{name} in {counts[name]:,}" for name in worst[:10]] + ["others"] * (len(worst) > 10))
            text = "readings that the other sensors contradict were left out: {} of {:,} snapshots. {}; {} keeps them"
            warnings.warn(
                message(text, listed, n_times, see, either("check=False", "--no-check")), UserWarning, stacklevel=4
            )
        novelty = np.nan_to_num(screened.novelty, nan=1.0)
        limit = self.unfamiliar if np.median(novelty) <= self.unfamiliar**0.5 or n_times < 5 else self.unfamiliar**0.5
        if count := np.count_nonzero(
            ((novelty > limit) & ((screened.widening > 1) | (screened.noise > 0)))
            | (screened.unresolved > screened.noise)
        ):
            text = (
                "the readings are unfamiliar in {:,} of {:,} snapshots: noisier than stated, or from a field unlike "
                "the training data. Their error bars are wider, and the expected RMSE does not hold for them. {}"
            )
            warnings.warn(message(text, count, n_times, see), UserWarning, stacklevel=4)

    @cached_property
    def _sensing(self) -> HostArray:
        assert isinstance(self.estimator, FittedSeasonal)
        return to_host(self.estimator.sensing)

    @cached_property
    def _undated_screen(self) -> Screen:
        assert self.screen is not None
        assert self.climatology is not None
        return self.screen.with_more(self._sensing @ self.climatology.root)
