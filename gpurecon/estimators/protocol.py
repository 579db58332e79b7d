"""What every estimator is: a way to get `field = mean + patterns x coefficients` from sensors and a training record."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from ..backend import Array, HostArray, backend_of, namespace, take
from ..linalg.basics import adjoint, cast
from ..linalg.rank import DOUBLE
from ..linalg.taper import Taper
from ..solvers.entries import ALL_MODES, ModeRule, Option
from .fold import Fold
from .patterns import Patterns, Prediction, Subspace
from .points import Points


@dataclass(frozen=True, eq=False)
class Split:
    """What an estimator learns from: the `sensors`' anomalies in the training part of `fold`.

    There is a `subspace` if the estimate must stay inside some modes or a given basis.
    """

    fold: Fold
    sensors: Points
    subspace: Subspace | None = None
    group: int = 0
    """In tuning, folds of different groups ask different things, and the error of each group counts in proportion."""

    def anomalies(self) -> Array:
        """(P, M): the sensors' training anomalies, as far as the subspace holds them; zero where held out."""
        if self.subspace is None:
            return self.fold.training(self.sensors.values)
        return self.subspace.patterns.at(self.sensors).mT @ self.subspace.coefficients

    def held_out_readings(self) -> Array:
        """(P, T), as instruments with the stated noise would give them."""
        return self._as_read(self.fold.held_out(self.sensors.values), self.fold.scored)

    def noisy_readings(self) -> Array:
        """(P, M): the same for every snapshot."""
        return self._as_read(self.fold.detrended(self.sensors.values), np.arange(self.fold.n_times))

    def _as_read(self, readings: Array, times: HostArray) -> Array:
        if self.sensors.is_down is not None:
            readings = namespace(readings).where(take(self.sensors.is_down, times).mT, np.nan, readings)
        if (variance := self.sensors.noise_variance) is None:
            return readings
        draws = backend_of(readings).asarray(np.random.default_rng(self.fold.seed).normal(size=readings.shape))
        return readings + cast(draws * variance[:, None] ** 0.5, readings.dtype)


class InTime(NamedTuple):
    """`coefficients` (K, T). An estimate that uses the past also gives the `variances` (K, T) that short, noisy or
    unfamiliar windows add to them, and each window's `strangeness` (T,), from 0 to 1."""

    coefficients: Array
    variances: Array | None = None
    strangeness: Array | None = None


@dataclass(frozen=True, eq=False)
class Fitted(ABC):
    """The small half of a model. Its fields are what is saved, so they are arrays, numbers, text or dicts of those."""

    @abstractmethod
    def solve(self, readings: Array) -> Array:
        """The coefficients (K, T) for weighted anomalies (P, T) at the sensors. NaN marks a sensor that was down."""

    def coefficients(self, readings: Array) -> Array:
        """As `solve`, but NaN for a snapshot with no reading at all."""
        xp = namespace(readings)
        return xp.where(xp.all(xp.isnan(readings), axis=0), xp.nan, self.solve(readings))

    def in_time(self, readings: Array, ticks: HostArray | None) -> InTime:
        """For a series, whose `ticks` (T,) count its steps. Only an estimate that uses the past needs those."""
        return InTime(self.coefficients(readings))

    def quick(self, n_channels: int) -> Callable[[HostArray], HostArray | None] | None:
        """An optional fast path for one real snapshot on the host. It gives None where it does not apply."""
        return None

    def linearised(self) -> Fitted:
        """A linear estimate like this one, to tell what an outage costs."""
        return self

    def readings_covariance(self, split: Split) -> Array:
        """(P, P): the covariance that the estimate expects of its readings; by default that of the record."""
        values, variance = split.fold.training(split.sensors.values), split.sensors.noise_variance
        covariance = values @ adjoint(values) / split.fold.degrees
        return covariance if variance is None else covariance + backend_of(values).eye(values.shape[0]) * variance

    def saved(self) -> dict[str, Any]:
        return {entry.name: getattr(self, entry.name) for entry in fields(self)}

    @classmethod
    def restored(cls, saved: dict[str, Any]) -> Self:
        return cls(**saved)


@dataclass(frozen=True, eq=False, kw_only=True)
class Estimator(ABC):
    """A method with its settings. The table holds one of each, and `fit` fills in the fields below."""

    fitted_type: ClassVar[type[Fitted]]

    n_modes: int | None = None
    """How many patterns the estimate stays inside. If it is set, each split has a subspace."""
    values: Mapping[str, float] = field(default_factory=dict)
    """Of its `options`."""
    epsilon: float = DOUBLE
    """The relative precision of the data."""
    taper: Taper | None = None
    """That of its prior covariance, if tuning found one. A placer may use it too, and so does screening."""
    nugget: float = 0.0
    """The variance of a reading that neither its prior nor the stated noise accounts for."""

    @property
    def options(self) -> Mapping[str, Option]:
        return {}

    @property
    def mode_rule(self) -> ModeRule:
        return ALL_MODES

    @property
    def is_tuned(self) -> bool:
        """Whether it has a `tuned` of its own. If not, a fit need not cross-validate until its error is asked for."""
        return type(self).tuned is not Estimator.tuned

    @abstractmethod
    def fit(self, split: Split) -> tuple[Fitted, Patterns]:
        """Serves the whole record and each fold alike."""

    def tuned(self, splits: Sequence[Split], targets: Points) -> Self:
        """With the settings that best predict `targets` on the held-out snapshots."""
        return self

    def variants(self, sensors: Points, targets: Points) -> Sequence[Self]:
        """With each setting one step up or down, for a record with gaps, which `tuned` takes for complete."""
        return ()

    def condensed(self, split: Split, targets: Points) -> tuple[Split, Points]:
        """An optional fast path: fewer snapshots that leave the same residuals, for any subset of the sensors."""
        return split, targets

    def predict_held_out(self, split: Split) -> Prediction:
        fitted, patterns = self.fit(split)
        coefficients = self.held_out_coefficients(fitted, split)
        if split.sensors.is_down is not None:
            # With no reading at all, the estimate is the mean.
            coefficients = namespace(coefficients).where(namespace(coefficients).isnan(coefficients), 0, coefficients)
        return Prediction(split.fold, patterns, coefficients)

    def held_out_coefficients(self, fitted: Fitted, split: Split) -> Array:
        return fitted.coefficients(split.held_out_readings())
