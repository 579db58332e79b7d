"""Sensors that each read the variables at one point."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..backend import Array, HostArray, Matrix, namespace, take, to_host
from ..decomposition.anomalies import Anomalies
from ..fields.areas import measure_name
from ..fields.geometry import Geometry
from ..fields.indices import PointIndex, RowIndex
from ..fields.levels import levels_of
from ..linalg.basics import cast, double
from .observation import Observation, numbered

# Shares of the largest coordinate below which a number is rounding, in single and in double precision.
_SINGLE, _DOUBLE = 1e-7, 1e-12


@dataclass(frozen=True, eq=False)
class PointSensors(Observation):
    """Sensors at `points`, best first, which `geometry` locates.

    The first `n_installed` were there before. If the first were given by coordinates, `true_positions` has those by
    name, and `moved` is how far each lies from its point. `labels` are the caller's names for the first sensors.
    Sensors chosen from a list have `statuses`: "kept", "new" or "removed".
    """

    points: PointIndex
    geometry: Geometry | None = None
    moved: HostArray | None = None
    labels: tuple[str, ...] = ()
    n_installed: int = 0
    true_positions: dict[str, HostArray] | None = None
    statuses: tuple[str, ...] = ()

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
        return double(take(values, self._rows_among(values.shape[-1]), axis=-1))

    def training_anomalies(self, anomalies: Anomalies) -> Array:
        values = anomalies.rows(self._rows_among(anomalies.matrix.shape[0]), weighted=False)
        return values * cast(self.scale, values.dtype)[:, None]

    def noise(self, option: Any) -> HostArray:
        return self.space.noise(option)[self.rows]

    def positions(self) -> HostArray | None:
        return None if self.geometry is None else to_host(self.space.positions(self.rows))

    def limits(self, extremes: HostArray) -> HostArray:
        return extremes[self.channel_variables]

    def describe(self, sensor: int) -> str:
        return f"{super().describe(sensor)} (row {sensor} of the readings, point {self.points[sensor]})"

    def remarks(self) -> list[str]:
        if self.moved is None or self.geometry is None or np.isnan(self.moved).all():
            return []
        gaps = [f"{np.nanmax(self._moved):.3g}{' km' * self.geometry.on_sphere}"]
        for name, given in (self.true_positions or {}).items():
            if name not in self.geometry.names and (gap := np.abs(self._nearest[name][: len(given)] - given)).size:
                gaps += [f"{np.nanmax(gap):.3g} in {name}"] if (gap > 1e-6 * np.abs(given)).any() else []
        kind = "Listed" if self.statuses else "Existing"
        return [f"{kind} sensors were moved to points with data, by at most {' and '.join(gaps)}"]

    def columns(self) -> dict[str, Any]:
        """Installed sensors have their true coordinates, with those of the point that stands for each beside them."""
        columns, given = dict(self._nearest), self.true_positions or {}
        for name, values in given.items():
            # Through text, single precision's 0.1 becomes that of double precision.
            columns[name] = columns[name].astype(str).astype(float)
            np.copyto(columns[name][: len(values)], values, where=~np.isnan(values))
        if self.statuses:
            columns["status"] = np.array(self.statuses)
        elif self.n_installed:
            columns["installed"] = np.arange(self.size) < self.n_installed
        columns |= {f"nearest_{name}": self._nearest[name] for name in given}
        if self.moved is not None:
            unit = "_km" if self.geometry and self.geometry.on_sphere else ""
            columns[f"moved{unit}"] = np.pad(self._moved, (0, self.size - len(self.moved)), constant_values=np.nan)
        return {"index": self.points, **columns}

    @property
    def _moved(self) -> HostArray:
        assert self.moved is not None
        assert self.geometry is not None
        return np.where(self.moved < _SINGLE * np.abs(self.geometry.positions()).max(), 0.0, self.moved)

    @cached_property
    def _nearest(self) -> dict[str, HostArray]:
        """The coordinates of the points by name: those of `geometry`, levels, and any other labels that vary."""
        layout, columns = self.space.layout, {}
        if self.geometry is not None:
            whole = self.space.geometry
            reach = np.abs((self.geometry if whole is None else whole.at(self.space.rows.kept)).values).max(axis=1)
            for name, values, size in zip(self.geometry.names, self.geometry.values, reach, strict=True):
                columns[name] = _tidied(values, max(size * _SINGLE, reach.max() * _DOUBLE))
            for name, level in (levels_of(layout, whole) if whole else {}).items():
                if level.axes or name in (self.true_positions or ()):
                    columns[name] = _tidied(level.at(layout, self.points), 0)
        if len(layout.grids) > 1:
            grids = np.searchsorted(layout.point_offsets, self.points, side="right") - 1
            columns["reads"] = np.array(layout.grid_titles)[grids]
        elif labels := (variable := layout.variables[0]).labels:
            index = dict(zip(labels.dims, np.unravel_index(self.points, variable.grid), strict=True))
            for name, (dims, values, _) in labels.coords.items():
                if values.size > 1 and name not in columns and name != measure_name(variable):
                    own = values[tuple(index[dim] for dim in dims)]
                    if (
                        not (np.array_equal(own, self.points) and np.array_equal(values, np.arange(values.size)))
                        and own.tolist() != self.names
                    ):
                        columns[name] = (
                            _tidied(own, np.nanmax(np.abs(values)) * _DOUBLE) if own.dtype.kind == "f" else own
                        )
        reserved = ("name", "rank", "index", "importance", "installed", "status")
        return {f"grid_{name}" if name in reserved else name: values for name, values in columns.items()}

    @cached_property
    def _channels(self) -> list[tuple[HostArray, RowIndex]]:
        """For each variable: the sensors on its grid, and their rows, -1 where it has no data."""
        layout, rows = self.space.layout, self.space.rows
        found = [layout.points_of(self.points, number) for number in range(len(layout.variables))]
        return [(sensors, rows.find(flat + start)) for (sensors, flat), start in zip(found, rows.offsets, strict=False)]

    def _rows_among(self, count: int) -> RowIndex:
        """Among the `count` rows of the measured variables, or of all."""
        whole = self.space.field_rows
        return self.rows if whole is None or count == self.space.rows.size else whole[self.rows]

    def _read(self, matrix: Matrix) -> Array:
        return self.space.runner.gather(matrix, self._rows_among(matrix.shape[0]))

    def _row_of(self, channel: int) -> int | None:
        return int(self.space.rows.original(self.rows[channel]))


def _tidied(values: HostArray, floor: float) -> HostArray:
    """Without the digits that only rounding made: 1e-17 for 0, or 0.30000000000000004 for 0.3."""
    values = np.where(np.abs(values) < floor, 0.0, values.astype(float))
    if np.array_equal(values, values.astype(np.float32), equal_nan=True):
        return values.astype(np.float32)
    short = np.array([float(f"{value:.9g}") for value in values])
    return np.where(np.abs(values - short) <= _DOUBLE * np.abs(values), short, values)
