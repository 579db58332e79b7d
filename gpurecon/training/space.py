"""What a Basis and a Model know of their field: its layout, the points that have data, their mean and weights."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..backend import (
    Array,
    Axis,
    Expansion,
    HostArray,
    Linear,
    Matrix,
    Runner,
    Table,
    along_memory,
    compress,
    expand_masked,
    host_dtype,
    moved,
    namespace,
    take,
    to_host,
)
from ..fields import labelled
from ..fields.geometry import Geometry, geometry_of
from ..fields.indices import RowIndex, SiteIndex
from ..fields.layout import Layout
from ..fields.output import Output
from ..fields.per_point import at_least_zero, per_row, require
from ..fields.results import wrap
from ..fields.sites import Sites
from ..fields.snapshots import Snapshots, new_snapshots
from ..linalg.basics import double, is_complex
from .domain import Domain, encoded


@dataclass(frozen=True, eq=False)
class Space:
    """`mean` and `scale` are (n,) over the kept `rows`: scale = sqrt(weight) x its variable's factor, or None for 1."""

    layout: Layout
    rows: Axis
    runner: Runner
    mean: Array
    scale: Array | None
    factors: tuple[float, ...]
    coords: Geometry | None = None
    """Of every row, kept or not, where the caller gave them."""
    domains: tuple[Domain, ...] = ()
    """For each variable. The mean and all patterns are those of its encoded values."""
    measured: tuple[int, ...] | None = None
    """The variables that sensors read, by number; None for all."""
    region: Array | None = None
    """(n,): each row's weight in the error figures, up to 1, if the focus is a part of the field."""
    field_rows: RowIndex | None = None
    """Only in a space `of_readings`: where its rows lie among those of all variables."""

    @cached_property
    def of_readings(self) -> Space:
        """That of the measured variables alone. Sensors, their sites and their readings are counted in it."""
        if (numbers := self.measured) is None:
            return self
        whole, layout = self.rows, self.layout
        rows = np.concatenate([np.arange(whole.parts[n].start, whole.parts[n].stop) for n in numbers])
        points = np.concatenate([np.arange(*whole.offsets[n : n + 2]) for n in numbers])
        layout = replace(layout, variables=tuple(layout.variables[n] for n in numbers))
        return Space(
            layout,
            Axis.of([variable.size for variable in layout.variables]).keep(np.flatnonzero(whole.is_kept[points])),
            self.runner,
            take(self.mean, rows),
            None if self.scale is None else take(self.scale, rows),
            tuple(self.factors[n] for n in numbers),
            self.coords and self.coords.at(points),
            tuple(self.domains[n] for n in numbers),
            field_rows=rows,
        )

    def of_measured(self, by_variable: HostArray) -> HostArray:
        """The entries of the measured variables."""
        return by_variable if self.measured is None else by_variable[list(self.measured)]

    @cached_property
    def in_region(self) -> Space:
        """With the weights that the error figures are averaged by."""
        if self.region is None:
            return self
        roots = self.region**0.5
        return replace(self, scale=roots if self.scale is None else self.scale * roots, region=None)

    @property
    def is_encoded(self) -> bool:
        return any(domain.transform for domain in self.domains)

    def encoded(self, matrix: Matrix) -> Matrix:
        return encoded(matrix, self.runner, self.domains)

    def noise(self, option: Any) -> HostArray:
        """(n,): the option `noise`, as the standard errors that it gives about each row's mean once encoded."""
        noise = at_least_zero(self.at_rows(option, "noise"), "noise")
        if not self.is_encoded:
            return noise
        noise, means = noise.astype(float), to_host(self.mean).astype(float)
        for domain, part in zip(self.domains, self.rows.parts, strict=True):
            if domain.transform:
                noise[part] = domain.encoded_error(means[part], noise[part])
        return noise

    @property
    def dtype(self) -> np.dtype[Any]:
        return host_dtype(self.mean)

    @cached_property
    def sites(self) -> Sites:
        return Sites.of(self.layout, self.rows)

    @cached_property
    def weight_sums(self) -> HostArray:
        """The sum of scale^2 for each variable. A weighted sum of squares over this is a mean in the caller's units."""
        if self.scale is None:
            return np.array(self.rows.sizes, float)
        return np.array([float(namespace(self.scale).sum(double(self.scale[part]) ** 2)) for part in self.rows.parts])

    def on(self, runner: Runner) -> Space:
        if runner == self.runner:
            return self
        mean, scale, region = moved([self.mean, self.scale, self.region], runner.home)
        return replace(self, runner=runner, mean=mean, scale=scale, region=region)

    def scale_at(self, rows: RowIndex) -> Array:
        """(P,), in double precision."""
        return self.runner.home.ones(len(rows)) if self.scale is None else double(take(self.scale, rows))

    def per_variable(self, *arrays: Array | None) -> list[list[Array | None]]:
        """For each variable, its share of `arrays` (..., n)."""
        return [[None if array is None else array[..., part] for array in arrays] for part in self.rows.parts]

    def read(self, data: Any) -> Snapshots:
        """New data, checked against the layout and cut to the kept rows."""
        snapshots = new_snapshots(data, self.layout, self.dtype)
        return replace(snapshots, matrix=snapshots.matrix.at(self.rows))

    def expansion(self, patterns: Array, coefficients: Array, *, bounded: bool = True) -> Expansion:
        """mean + patterns x coefficients, in the caller's units."""
        coefficients = self.runner.home.asarray(coefficients, self.dtype)
        domains = self.domains if bounded else [Domain(transform=domain.transform) for domain in self.domains]
        formulas = [Linear(coefficients, None if domain.is_plain else domain.finished) for domain in domains]
        return Expansion(self.rows, [patterns, self.mean], formulas, coefficients.shape[1], self.dtype)

    def field(self, expansion: Expansion, times: labelled.Times | None = None, is_single: bool = False) -> Any:
        """`expansion` as the caller holds a field."""
        if self.runner.workers is None:
            return wrap(self.layout, self.tables(expansion), times, is_single)
        grids = [variable.grid for variable in self.layout.variables]
        tables = [expansion.lazy(self.runner, number, grid) for number, grid in enumerate(grids)]
        return wrap(self.layout, tables, times, is_single)

    def tables(self, expansion: Expansion) -> list[Table]:
        """`expansion` as a table for each variable, in the caller's memory order."""
        n_times, tables = expansion.n_times, []
        for number, variable in enumerate(self.layout.variables):
            is_time_first = variable.time_axis == 0
            shape = (n_times, variable.size) if is_time_first else (variable.size, n_times)
            tables.append(Table(self.runner.empty(shape, expansion.dtype), 0 if is_time_first else 1))
            expansion.write(self.runner, number, tables[-1])
        return tables

    def overlaid(self, matrix: Matrix, expansion: Expansion) -> list[Table]:
        """For each variable, the values of `matrix`, and those of `expansion` where it has none."""
        tables = self.tables(expansion)
        for number, table in enumerate(tables):
            points = [table.array if table.time_axis == 0 else table.array.mT]
            (values,) = self.runner.run(_overlay_block, matrix.variable(number), points=points, combine=["join"])
            tables[number] = Table(values, 0)
        return tables

    def write(self, output: Output, expansions: Sequence[Expansion]) -> list[Any]:
        """Write a field, or a field and its errors, and return them unloaded."""
        with output.opened() as targets:
            for expansion, tables in zip(expansions, targets, strict=True):
                for number, table in enumerate(tables):
                    expansion.write(self.runner, number, table)
        return output.results()

    def on_grids(self, values: Array) -> list[Array]:
        """For each variable, its share of `values` (..., n) at all its points, with NaN where it has no data."""
        values = values if self.rows.kept is None else expand_masked(values, self.rows.is_kept)
        return [values[..., part] for part in Axis(self.rows.offsets).parts]

    def maps(self, values: Array) -> Any:
        """`values` (n,) or (K, n) at all points, NaN where there are no data: flat (N,) or (N, K), or labelled."""
        is_single, parts = values.ndim == 1, self.on_grids(values)
        if not self.layout.is_labelled:
            return self.layout.by_variable([part if is_single else part.mT for part in parts])
        tables = [Table(part[None, :] if is_single else part, 0) for part in parts]
        return wrap(self.layout, tables, None, is_single, "mode")

    @cached_property
    def geometry(self) -> Geometry | None:
        """Of every row, kept or not: `coords`, or else what the labels say. None if a variable has none."""
        geometry = self.coords or geometry_of(self.layout, None)
        if geometry is not None and not np.isfinite(geometry.values).all():
            is_blank = [np.isnan(geometry.values[:, part]).all() for part in Axis(self.rows.offsets).parts]
            if any(is_blank) and (self.field_rows is not None or not all(is_blank)):
                return None
            values = geometry.at(self.rows.kept).values.ravel()
            require(values, np.isfinite(values), "coords", "finite")
        return geometry

    def positions(self, rows: RowIndex | None = None) -> Array | None:
        """Cartesian, (d, n), of the kept `rows`, by default all."""
        points = self.rows.kept if rows is None else self.rows.original(rows)
        return self.geometry and self.geometry.at(points).positions(self.runner.home)

    def site_geometry(self, sites: SiteIndex | None = None) -> Geometry | None:
        """Of `sites`, by default all."""
        if self.geometry is None or (sites is None and self.sites.probes == 1):
            return self.geometry and self.geometry.at(self.rows.kept)
        sites = np.arange(self.sites.size) if sites is None else sites
        return self.geometry.at(self.rows.original(self.sites.rows(sites).max(axis=0)))

    def at_rows(self, option: Any, name: str) -> HostArray:
        """(n,): an option that gives a value for each point, at the kept rows."""
        values = per_row(option, self.layout, name)
        return values if self.rows.kept is None else values[self.rows.kept]

    def patterns_from(self, values: Array, name: str) -> Array:
        """A copy of the caller's `values` (K, N) at the kept rows, in this space's dtype and on its device."""
        home = self.runner.home
        values = compress(home.asarray(values), self.rows.is_kept, axis=1)
        if is_complex(values) and self.dtype.kind != "c":
            raise ValueError(f"{name} is complex, but the data are real; use real functions, or complex data")
        if not bool(home.xp.all(home.xp.isfinite(values))):
            raise ValueError(f"{name} has NaN or inf at points that have data")
        return self.runner.contiguous(home.asarray(values, self.dtype))


def refuse_infinity(layout: Layout, row: int | None = None) -> ValueError:
    """The error for data that hold an infinite value, at the original `row` if known."""
    where = "the data"
    if row is not None:
        offsets = Axis.of([variable.size for variable in layout.variables]).offsets
        number = int(np.searchsorted(offsets, row, side="right")) - 1
        where = f"{layout.variables[number].title}, at point {row - offsets[number]}"
    return ValueError(f"there is an infinite value (inf) in {where}; mark missing values with NaN")


def _overlay_block(known: Array, estimate: Array) -> tuple[Array]:
    xp = namespace(known)
    return (along_memory(lambda values, others: xp.where(xp.isnan(values), others, values), known.mT, estimate),)
