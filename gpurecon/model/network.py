"""The sensors of a model, and the readings that they give."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..backend import Array, HostArray, Matrix, Runner, namespace, take, to_host
from ..fields.geometry import Geometry
from ..linalg.basics import double
from .space import Space, refuse_infinity


@dataclass(frozen=True, eq=False)
class Network:
    """Point sensors at `places`, best first, or else the rows of `measurement` (P, n), which weigh the kept points.

    A channel is one variable at one sensor. Readings are held as one matrix of the channels that have data,
    variable by variable. `geometry` locates the sensors; `moved` is how far each existing one lies from
    the coordinates given for it.
    """

    space: Space
    places: HostArray
    measurement: Array | None = None
    geometry: Geometry | None = None
    moved: HostArray | None = None
    labels: tuple[str, ...] = ()
    """The caller's names for the first sensors."""

    @property
    def size(self) -> int:
        return len(self.places) if self.measurement is None else int(self.measurement.shape[0])

    @property
    def names(self) -> list[str]:
        """The caller's names, then S01, S02 and so on by rank, skipping any that are taken."""
        width, taken = max(2, len(str(self.size))), {name.strip().casefold() for name in self.labels}
        numbered = (f"S{rank:0{width}}" for rank in range(len(self.labels) + 1, 2 * self.size + 1))
        return [*self.labels, *(name for name in numbered if name.casefold() not in taken)][: self.size]

    @cached_property
    def channels(self) -> list[tuple[HostArray, HostArray]]:
        """For each variable: the sensors on its grid, by rank, and their kept rows, -1 where it has no data."""
        if self.measurement is not None:
            return [(np.arange(self.size), np.arange(self.size))]
        layout, rows = self.space.layout, self.space.rows
        found = [layout.points_of(self.places, number) for number in range(len(layout.variables))]
        return [(which, rows.find(points + start)) for (which, points), start in zip(found, rows.offsets, strict=False)]

    @cached_property
    def is_live(self) -> HostArray:
        return np.concatenate([rows >= 0 for _, rows in self.channels])

    @cached_property
    def rows(self) -> HostArray:
        return np.concatenate([rows for _, rows in self.channels])[self.is_live]

    @property
    def owners(self) -> HostArray:
        """The sensor of each live channel."""
        return np.concatenate([which for which, _ in self.channels])[self.is_live]

    @property
    def variables(self) -> HostArray:
        """The number of the variable that each live channel reads."""
        return np.repeat(np.arange(len(self.channels)), [len(which) for which, _ in self.channels])[self.is_live]

    def coordinates(self) -> dict[str, HostArray]:
        """Each sensor's coordinates by name: those of `geometry`, and any other labels that vary over its grid."""
        layout = self.space.layout
        columns = {} if self.geometry is None else dict(zip(self.geometry.names, self.geometry.values, strict=True))
        if len(layout.grids) > 1:
            reads = [", ".join(str(layout.names[number]) for number in group) for group in layout.grids]
            columns["reads"] = np.array(reads)[np.searchsorted(layout.place_offsets, self.places, side="right") - 1]
        elif labels := (variable := layout.variables[0]).labels:
            index = dict(zip(labels.dims, np.unravel_index(self.places, variable.grid), strict=True))
            for name, (dims, values, _) in labels.coords.items():
                if values.size > 1:
                    columns.setdefault(name, values[tuple(index[dim] for dim in dims)])
        reserved = ("name", "rank", "index", "importance")
        return {f"grid_{name}" if name in reserved else name: values for name, values in columns.items()}

    def table(self, importance: Any) -> Any:
        """A pandas DataFrame with a row for each sensor. `importance` is (P,), or a dict of those by variable."""
        import pandas

        columns: dict[str, Any] = {"name": self.names, "rank": np.arange(1, self.size + 1)}
        if self.measurement is None:
            columns |= {"index": self.places, **self.coordinates()}
        if self.moved is not None:
            unit = "_km" if self.geometry and self.geometry.on_sphere else ""
            columns[f"moved{unit}"] = np.pad(self.moved, (0, self.size - len(self.moved)), constant_values=np.nan)
        if self.space.layout.container == "array":
            return pandas.DataFrame(columns | {"importance": importance})
        return pandas.DataFrame(columns | {f"importance_{name}": added for name, added in importance.items()})

    def sample(self, values: Array) -> Array:
        """`values` (..., n) as the channels see them, (..., P), in double precision."""
        return double(take(values, self.rows, axis=-1) if self.measurement is None else values @ self.measurement.mT)

    def design(self, patterns: Array) -> Array:
        """T (channels, K): `patterns` (K, n) as the sensors read them, in the weighted space."""
        return (self.sample(patterns) * self.scale).mT

    @cached_property
    def scale(self) -> Array:
        """(P,): the weight of each reading. A sensor at a point of no weight counts as a typical one."""
        if self.measurement is not None or self.space.scale is None:
            return self.space.runner.home.ones(len(self.rows))
        scale = self.space.scale_at(self.rows)
        xp = namespace(scale)
        return xp.where(scale > 0, scale, (self.space.weight_sums.sum() / self.space.rows.size).item() ** 0.5)

    @cached_property
    def _mean(self) -> Array:
        return self.sample(self.space.mean)[:, None]

    def anomalies(self, readings: Array) -> Array:
        return (double(readings) - self._mean) * self.scale[:, None]

    def read(self, matrix: Matrix) -> Array:
        """The live channels' readings (P, T) of data at the kept rows."""
        runner: Runner = self.space.runner
        if self.measurement is None:
            readings = runner.gather(matrix, self.rows)
        else:
            (readings,) = runner.run(
                measure_block, matrix, points=[self.measurement], combine=["sum"], step="measuring"
            )
            readings = runner.home.asarray(readings, self.space.dtype)
        if bool(namespace(readings).any(is_infinite := namespace(readings).isinf(readings))):
            row = self.rows[to_host(is_infinite).any(axis=1).argmax()] if self.measurement is None else None
            raise refuse_infinity(
                matrix, self.space.layout, None if row is None else int(self.space.rows.original(row))
            )
        return readings


def measure_block(block: Array, measurement: Array) -> tuple[Any]:
    """A measurement is NaN if it weighs a missing value, and only then."""
    xp = namespace(block)
    readings = measurement @ block
    if bool(xp.any(xp.isnan(readings))):
        is_missing = xp.isnan(block)
        is_hit = xp.astype(measurement != 0, xp.float32) @ xp.astype(is_missing, xp.float32) > 0
        readings = xp.where(is_hit, xp.nan, measurement @ xp.where(is_missing, 0, block))
    return (readings,)
