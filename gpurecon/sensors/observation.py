"""The observation operator: the linear map from a field to what the instruments read."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..backend import Array, Axis, HostArray, Matrix, namespace, to_host
from ..decomposition.anomalies import Anomalies
from ..fields.indices import PointIndex
from ..linalg.basics import double
from ..training.space import Space, refuse_infinity


@dataclass(frozen=True, eq=False)
class Observation(ABC):
    """A channel is one variable at one sensor. Readings are held as one matrix of the C channels that have data,
    variable by variable. `space` is that of the measured variables; `apply` and `read` also take the whole field.
    """

    space: Space

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of sensors."""

    @property
    @abstractmethod
    def sensors_of(self) -> list[HostArray]:
        """For each variable, the sensors that have a channel for it, by rank."""

    @abstractmethod
    def apply(self, values: Array) -> Array:
        """`values` (..., n) at the kept rows as the channels see them, (..., C), in double precision."""

    @abstractmethod
    def training_anomalies(self, anomalies: Anomalies) -> Array:
        """(C, M), weighted and in double precision."""

    @abstractmethod
    def noise(self, option: Any) -> HostArray:
        """(C,): each channel's standard error before weighting, from the option `noise`."""

    @abstractmethod
    def _read(self, matrix: Matrix) -> Array: ...

    @property
    def indices(self) -> PointIndex:
        """The points that the sensors stand on, if they stand on any."""
        return np.empty(0, np.int64)

    @property
    def has_data(self) -> HostArray:
        """For each entry of `sensors_of`, whether its variable has data there."""
        return np.ones(self.size, bool)

    @cached_property
    def scale(self) -> Array:
        """(C,): what takes each reading to the weighted space."""
        return self.space.runner.home.ones(self.size)

    @property
    def weight_roots(self) -> HostArray:
        """(C,): the part of `scale` that is the root of a point's weight."""
        return np.ones(self.size)

    def positions(self) -> HostArray | None:
        """(d, C), if the channels have any."""
        return None

    def limits(self, extremes: HostArray) -> HostArray:
        """(C, 2): what each channel read at the least and at the most in training, as far as that is known."""
        return np.tile([-np.inf, np.inf], (self.size, 1))

    def columns(self) -> dict[str, Any]:
        """Those of the sensor table that say where each sensor is."""
        return {}

    def describe(self, sensor: int) -> str:
        """For messages."""
        return f"sensor {self.names[sensor]}"

    def remarks(self) -> list[str]:
        """For the summary."""
        return []

    @property
    def names(self) -> list[str]:
        return numbered(self.size, ())

    @cached_property
    def channel_sensors(self) -> HostArray:
        """(C,): the sensor of each channel."""
        return np.concatenate(self.sensors_of)[self.has_data]

    @cached_property
    def channel_variables(self) -> HostArray:
        """(C,): the number of the variable that each channel reads."""
        return np.repeat(np.arange(len(self.sensors_of)), list(map(len, self.sensors_of)))[self.has_data]

    def sensing_matrix(self, patterns: Array) -> Array:
        """(C, K): `patterns` (K, n) as the channels read them, in the weighted space."""
        return (self.apply(patterns) * self.scale).mT

    def noise_variance(self, option: Any) -> Array | None:
        """(C,), in the weighted space; None if no `noise` was stated."""
        return None if option is None else (self.space.runner.home.asarray(self.noise(option)) * self.scale) ** 2

    def anomalies(self, readings: Array) -> Array:
        """`readings` (C, T) under any transform and less the mean, in the weighted space."""
        if self.space.is_encoded:
            parts = Axis.of(np.bincount(self.channel_variables, minlength=len(self.space.domains)).tolist()).parts
            pairs = zip(self.space.domains, parts, strict=True)
            encoded = [domain.encoded(readings[part, :]) for domain, part in pairs if part.stop > part.start]
            readings = namespace(readings).concat(encoded)
        return (double(readings) - self._mean) * self.scale[:, None]

    def read(self, matrix: Matrix) -> Array:
        """The readings (C, T) of data at the kept rows."""
        readings = self._read(matrix)
        if bool(namespace(readings).any(is_infinite := namespace(readings).isinf(readings))):
            channel = int(to_host(is_infinite).any(axis=1).argmax())
            raise refuse_infinity(self.space.layout, self._row_of(channel))
        return readings

    def _row_of(self, channel: int) -> int | None:
        return None

    @cached_property
    def _mean(self) -> Array:
        return self.apply(self.space.mean)[:, None]


def numbered(count: int, given: tuple[str, ...]) -> list[str]:
    """The `given` names, then S01, S02 and so on by rank, skipping any that are taken."""
    width, taken = max(2, len(str(count))), {name.strip().casefold() for name in given}
    names = (f"S{rank:0{width}}" for rank in range(len(given) + 1, 2 * count + 1))
    return [*given, *(name for name in names if name.casefold() not in taken)][:count]
