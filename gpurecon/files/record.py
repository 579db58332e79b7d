"""One variable gathered from many files, and several such as one Dataset."""

from dataclasses import replace

import numpy as np
import xarray
from xarray.core.indexing import LazilyIndexedArray

from . import roles
from .formats import Stored
from .layout import StoredLayout
from .lazy import Joined, Piece
from .packing import value_attributes
from .sources import Source
from .times import join_times


class Record:
    """One variable, gathered file by file."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.pieces: list[Piece] = []
        self.times: list[xarray.Variable] = []
        self.runs: list[int] = []

    def add(self, source: Source, array: Stored, layout: StoredLayout, run: int) -> None:
        grid = {dim: size for dim, size in zip(layout.dims, array.shape, strict=True) if dim != layout.time}
        traits = {
            "dimensions": layout.dims,
            "grid": grid,
            "coordinates": sorted([*layout.positions, *([layout.time] if layout.times is not None else [])]),
            "units": str(array.attrs.get("units", "")).strip() or None,
        }
        if not self.pieces:
            self.source, self.layout, self.grid, self.traits = source, layout, grid, traits
            self.attrs = value_attributes(array)
        for trait, value in traits.items():
            if value != self.traits[trait]:
                raise ValueError(
                    f"{self.name} has the {trait} {value} in {source}, but {self.traits[trait]} in {self.source}."
                )
        for key, label in layout.positions.items():
            if not _same(label, self.layout.positions[key]):
                raise ValueError(f"{source} is on another grid than {self.source}: their {key} differ.")
        self.pieces.append(Piece.of(source, self.name, array))
        self.runs.append(run)
        if layout.times is not None:
            self.times.append(layout.times)

    def joined(self) -> xarray.DataArray:
        dims, time, labels = self.layout.dims, self.layout.time, dict(self.layout.positions)
        axis = dims.index(time) if time in dims else None
        runs = np.repeat(self.runs, [1 if axis is None else piece.shape[axis] for piece in self.pieces])
        order, parts = np.arange(len(runs)), list[xarray.Variable]()
        for run in np.unique(runs) if self.times else ():
            numbers = np.flatnonzero(np.array(self.runs) == run)
            times, within = join_times([self.times[n] for n in numbers], [self.pieces[n].source for n in numbers])
            order[runs == run], parts = order[runs == run][within], [*parts, times]
        if parts:
            labels[time] = parts[0] if len(parts) == 1 else xarray.Variable.concat(parts, time)
            labels[time].encoding = parts[0].encoding
        if runs.any():
            labels["run"] = xarray.Variable((time,), runs)
        data = Joined(self.pieces, axis, order)
        dims = dims if time in dims else (time, *dims)
        field = xarray.DataArray(xarray.Variable(dims, LazilyIndexedArray(data), self.attrs), labels)
        if roles.time_dim(field) != time:
            label = field[time].variable
            field = field.assign_coords({time: (time, label.values, label.attrs | {"axis": "T"})})
        if (rival := roles.time_dim(field)) != time:
            raise ValueError(f"--time-axis {time}: {self.name} in {self.source} has its times along {rival}.")
        field.encoding = {"preferred_chunks": dict(zip(dims, data.chunks, strict=True))}
        return field

    def set_apart(self, taken: set[str]) -> None:
        """Give this variable's axes and positions names of their own, where others have taken theirs."""

        def renamed(name: object) -> str:
            return f"{name}_{self.name}" if name in taken and name != self.layout.time else str(name)

        positions = {
            renamed(key): xarray.Variable(tuple(map(renamed, label.dims)), label.values, label.attrs)
            for key, label in self.layout.positions.items()
        }
        self.layout = replace(self.layout, dims=tuple(map(renamed, self.layout.dims)), positions=positions)


def together(records: list[Record]) -> xarray.Dataset:
    first, dataset = records[0], xarray.Dataset()
    for record in records:
        sizes, positions = record.grid, record.layout.positions
        if any(dataset.sizes.get(dim, size) != size for dim, size in sizes.items()) or any(
            key in dataset.coords and not _same(label, dataset[key].variable) for key, label in positions.items()
        ):
            record.set_apart({*map(str, dataset.dims), *map(str, dataset.coords)})
        field, time = record.joined(), first.layout.time
        field = field.rename({record.layout.time: time}) if record.layout.time != time else field
        if record is not first and not np.array_equal(field[time].values, dataset[time].values):
            odd = set(field[time].values) ^ set(dataset[time].values)
            raise ValueError(
                f"{record.name} ({field.sizes[time]} snapshots, from {record.source}) and {first.name} "
                f"({dataset.sizes[time]}, from {first.source}) are not given at the same times: "
                f"{len(odd)} occur for only one of them."
            )
        dataset[record.name] = field.drop_vars([key for key in field.coords if key in dataset.coords])
    return dataset


def _same(label: xarray.Variable, other: xarray.Variable) -> bool:
    """Whether two coordinates agree, up to the rounding of float32 if either is stored so."""
    if label.sizes != other.sizes or label.dims != other.dims:
        return False
    if "f" not in (label.dtype.kind, other.dtype.kind) or not {label.dtype.kind, other.dtype.kind} <= set("iuf"):
        return np.array_equal(label.values, other.values)
    tolerance = 2.5e-7 if np.float32 in (label.dtype, other.dtype) else 1e-12
    return np.allclose(label.values, other.values, rtol=tolerance, atol=1e-12, equal_nan=True)
