"""Sensors that each read the variables at one point."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..backend import Array, HostArray, Matrix, namespace, take, to_host
from ..decomposition.anomalies import Anomalies
from ..fields.geometry import Geometry
from ..fields.indices import PointIndex, RowIndex
from ..fields.per_point import at_least_zero
from ..linalg.basics import cast, double
from .observation import Observation, numbered


@dataclass(frozen=True, eq=False)
class PointSensors(Observation):
    """Sensors at `points`, best first, which `geometry` locates.

    The first may be installed ones: `moved` is how far each of those lies from the coordinates given for it, and
    `labels` are the caller's names for them.
    """

    points: PointIndex
    geometry: Geometry | None = None
    moved: HostArray | None = None
    labels: tuple[str, ...] = ()

    @property
    def size(self) -> int:
        return len(self.points)

    @property
    def indices(self) -> PointIndex:
        return self.points

    @property
    def names(self) -> list[str]:
        return numbered(self.size, self.labels)

    @property
    def sensors_of(self) -> list[HostArray]:
        return [sensors for sensors, _ in self._channels]

    @cached_property
    def has_data(self) -> HostArray:
        return np.concatenate([rows >= 0 for _, rows in self._channels])

    @cached_property
    def rows(self) -> RowIndex:
        """(C,)."""
        return np.concatenate([rows for _, rows in self._channels])[self.has_data]

    @cached_property
    def scale(self) -> Array:
        """A sensor at a point of no weight counts as a typical one."""
        scale = self.space.scale_at(self.rows)
        if self.space.scale is None:
            return scale
        typical = (self.space.weight_sums.sum() / self.space.rows.size).item() ** 0.5
        return namespace(scale).where(scale > 0, scale, typical)

    @cached_property
    def weight_roots(self) -> HostArray:
        return to_host(self.scale) / np.array(self.space.factors)[self.channel_variables]

    def apply(self, values: Array) -> Array:
        return double(take(values, self.rows, axis=-1))

    def training_anomalies(self, anomalies: Anomalies) -> Array:
        values = anomalies.rows(self.rows, weighted=False)
        return values * cast(self.scale, values.dtype)[:, None]

    def noise(self, option: Any) -> HostArray:
        return self.space.encoded_noise(at_least_zero(self.space.at_rows(option, "noise"), "noise"))[self.rows]

    def positions(self) -> HostArray | None:
        return None if self.geometry is None else self.geometry.at(self.channel_sensors).positions()

    def limits(self, extremes: HostArray) -> HostArray:
        return extremes[self.channel_variables]

    def describe(self, sensor: int) -> str:
        return f"{super().describe(sensor)} (row {sensor} of the readings, point {self.points[sensor]})"

    def remarks(self) -> list[str]:
        if self.moved is None or self.geometry is None:
            return []
        unit = " km" * self.geometry.on_sphere
        return [f"Existing sensors were moved to points with data, by at most {self.moved.max():.3g}{unit}"]

    def columns(self) -> dict[str, Any]:
        columns = {"index": self.points, **self._coordinates()}
        if self.moved is not None:
            unit = "_km" if self.geometry and self.geometry.on_sphere else ""
            columns[f"moved{unit}"] = np.pad(self.moved, (0, self.size - len(self.moved)), constant_values=np.nan)
        return columns

    def _coordinates(self) -> dict[str, HostArray]:
        """By name: those of `geometry`, and any other labels that vary over the sensor's grid."""
        layout = self.space.layout
        columns = {} if self.geometry is None else dict(zip(self.geometry.names, self.geometry.values, strict=True))
        if len(layout.grids) > 1:
            reads = [", ".join(str(layout.names[number]) for number in group) for group in layout.grids]
            columns["reads"] = np.array(reads)[np.searchsorted(layout.point_offsets, self.points, side="right") - 1]
        elif labels := (variable := layout.variables[0]).labels:
            index = dict(zip(labels.dims, np.unravel_index(self.points, variable.grid), strict=True))
            for name, (dims, values, _) in labels.coords.items():
                if values.size > 1:
                    columns.setdefault(name, values[tuple(index[dim] for dim in dims)])
        reserved = ("name", "rank", "index", "importance")
        return {f"grid_{name}" if name in reserved else name: values for name, values in columns.items()}

    @cached_property
    def _channels(self) -> list[tuple[HostArray, RowIndex]]:
        """For each variable: the sensors on its grid, and their rows, -1 where it has no data."""
        layout, rows = self.space.layout, self.space.rows
        found = [layout.points_of(self.points, number) for number in range(len(layout.variables))]
        return [(sensors, rows.find(flat + start)) for (sensors, flat), start in zip(found, rows.offsets, strict=False)]

    def _read(self, matrix: Matrix) -> Array:
        return self.space.runner.gather(matrix, self.rows)

    def _row_of(self, channel: int) -> int | None:
        return int(self.space.rows.original(self.rows[channel]))
