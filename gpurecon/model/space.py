"""What a Basis and a Model know of their field: its layout, the points that have data, their mean and weights."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..backend import Array, Axis, Matrix, Runner, Table, expand, host_dtype, namespace, take, to_host
from ..fields import labelled
from ..fields.geometry import Geometry
from ..fields.layout import Layout, Variable
from ..fields.sites import Sites
from ..fields.snapshots import Snapshots, new_snapshots
from ..linalg.basics import cast, double


@dataclass(frozen=True, eq=False)
class Space:
    """`mean` and `scale` are (n,) over the kept `rows`: scale = sqrt(weight) x its variable's factor, or None for 1."""

    layout: Layout
    rows: Axis
    runner: Runner
    mean: Array
    scale: Array | None
    factors: tuple[float, ...]

    @property
    def dtype(self) -> np.dtype[Any]:
        return host_dtype(self.mean)

    @cached_property
    def sites(self) -> Sites:
        return Sites.of(self.layout, self.rows)

    @cached_property
    def weight_sums(self) -> np.ndarray[Any, Any]:
        """The sum of scale^2 for each variable. A weighted sum of squares over this is a mean in the caller's units."""
        if self.scale is None:
            return np.array([float(part.stop - part.start) for part in self.rows.parts])
        return np.array([float(namespace(self.scale).sum(double(self.scale[part]) ** 2)) for part in self.rows.parts])

    def on(self, runner: Runner) -> Space:
        if runner.home == self.runner.home:
            return self
        scale = None if self.scale is None else runner.home.asarray(self.scale)
        return replace(self, runner=runner, mean=runner.home.asarray(self.mean), scale=scale)

    def scale_at(self, rows: np.ndarray[Any, Any]) -> Array:
        """(P,), in double precision."""
        return self.runner.home.ones(len(rows)) if self.scale is None else double(take(self.scale, rows))

    def read(self, data: Any) -> Snapshots:
        """New data, checked against the layout and cut to the kept rows."""
        snapshots = new_snapshots(data, self.layout, self.dtype)
        return replace(snapshots, matrix=replace(snapshots.matrix, rows=self.rows))

    def field(
        self, patterns: Array, mean: Array | None, coefficients: Array, times: labelled.Times | None, is_single: bool
    ) -> Any:
        """mean + patterns x coefficients, as the caller holds a field."""
        return self.wrap(self.tables(patterns, mean, coefficients), times, is_single)

    def tables(self, patterns: Array, mean: Array | None, coefficients: Array) -> list[Table]:
        """That field as a table for each variable, in the caller's memory order."""
        n_times, tables = coefficients.shape[1], []
        for number, variable in enumerate(self.layout.variables):
            is_time_first = variable.time_axis == 0
            shape = (n_times, variable.size) if is_time_first else (variable.size, n_times)
            tables.append(Table(self.runner.empty(shape, patterns.dtype), 0 if is_time_first else 1))
            expand(self.runner, self.rows, number, patterns, mean, cast(coefficients, patterns.dtype), tables[-1])
        return tables

    def wrap(self, tables: list[Table], times: labelled.Times | None, is_single: bool, dim: str | None = None) -> Any:
        """Tables of all rows, in the caller's shapes and containers. `dim` names the last axis if it is not time."""
        arrays = []
        for table, variable in zip(tables, self.layout.variables, strict=True):
            values = _shaped(table, variable, is_single)
            if variable.labels is not None:
                along = None if is_single else dim or variable.labels.time_dim
                values = labelled.to_dataarray(to_host(values), variable, along, _fitting(times, is_single))
            arrays.append(values)
        return labelled.to_container(arrays, self.layout)

    def maps(self, values: Array, dim: str = "mode") -> Any:
        """`values` (n,) or (K, n) at all points, NaN where there are no data: flat (N,) or (N, K), or labelled."""
        is_single = values.ndim == 1
        if self.rows.kept is not None:
            blank = self.runner.home.zeros((*values.shape[:-1], 1), values.dtype) * np.nan
            values = take(namespace(values).concat([blank, values], axis=-1), self.rows.lookup + 1, axis=-1)
        parts = [values[..., part] for part in Axis(self.rows.offsets).parts]
        if not self.layout.is_labelled:
            return self.layout.by_variable([part if is_single else part.mT for part in parts])
        return self.wrap([Table(part[None, :] if is_single else part, 0) for part in parts], None, is_single, dim)

    def at_sites(self, geometry: Geometry) -> Geometry:
        """The coordinates of each site, from those of every row."""
        if self.sites.probes == 1:
            return geometry.at(self.rows.kept)
        return geometry.at(self.rows.original(self.sites.rows(np.arange(self.sites.size)).max(axis=0)))


def refuse_infinity(matrix: Matrix, layout: Layout, row: int | None = None) -> ValueError:
    """The error for data that hold an infinite value, at the original `row` if known."""
    where = "the data"
    if row is not None:
        number = int(np.searchsorted(matrix.rows.offsets, row, side="right")) - 1
        where = f"{layout.variables[number].title}, at point {row - matrix.rows.offsets[number]}"
    return ValueError(f"there is an infinite value (inf) in {where}; mark missing values with NaN")


def _shaped(table: Table, variable: Variable, is_single: bool) -> Array:
    xp = namespace(table.array)
    if is_single:
        return xp.reshape(table.array, variable.grid)
    if table.time_axis == 0:
        return xp.moveaxis(xp.reshape(table.array, (-1, *variable.grid)), 0, variable.time_axis)
    return xp.moveaxis(xp.reshape(table.array, (*variable.grid, -1)), -1, variable.time_axis)


def _fitting(times: labelled.Times | None, is_single: bool) -> labelled.Times | None:
    return times and {name: label for name, label in times.items() if label.ndim == (not is_single)}
