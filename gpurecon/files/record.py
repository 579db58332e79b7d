"""One variable gathered from many files, and several such as one Dataset."""

from dataclasses import replace
from typing import Any

import numpy as np
import xarray
from xarray.core.indexing import LazilyIndexedArray

from .. import roles
from ..backend import HostArray
from ..messages import either, message
from .contents import CARTESIAN
from .formats import Stored
from .layout import StoredLayout
from .lazy import Joined, Piece
from .numbering import times_from_names
from .packing import value_attributes
from .sources import Source
from .times import join_times, time_text


class Record:
    """One variable, gathered file by file."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.pieces: list[Piece] = []
        self.times: list[xarray.Variable] = []
        self.runs: list[int] = []

    def add(self, source: Source, array: Stored, layout: StoredLayout, run: int) -> None:
        piece = Piece.of(source, self.name, array, layout.versions)
        grid = {dim: size for dim, size in zip(layout.dims, piece.shape, strict=True) if dim != layout.time}
        traits = {
            "dimensions": layout.dims,
            "grid": grid,
            "coordinates": sorted([*layout.positions, *([layout.time] if layout.times is not None else [])]),
            "units": str(array.attrs.get("units", "")).strip() or None,
        }
        if not self.pieces:
            self.source, self.layout, self.grid, self.traits = source, layout, grid, traits
            self.attrs = value_attributes(array) | layout.attrs
        for trait, value in traits.items():
            if value != self.traits[trait]:
                raise ValueError(
                    f"{self.name} has the {trait} {value} in {source}, but {self.traits[trait]} in {self.source}."
                )
        for key, label in layout.positions.items():
            if not _same(label, self.layout.positions[key]):
                raise ValueError(f"{source} is on another grid than {self.source}: their {key} differ.")
        self.pieces.append(piece)
        self.runs.append(run)
        if layout.times is not None:
            self.times.append(layout.times)

    def joined(self) -> xarray.DataArray:
        dims, time, labels = self.layout.dims, self.layout.time, dict(self.layout.positions)
        axis = dims.index(time) if time in dims else None
        lengths = [1 if axis is None else piece.shape[axis] for piece in self.pieces]
        runs = np.repeat(self.runs, lengths)
        owners = np.repeat(np.arange(len(self.pieces)), lengths)
        orders, parts = list[HostArray](), list[xarray.Variable]()
        for run in np.unique(self.runs):
            numbers = np.flatnonzero(np.array(self.runs) == run)
            order, sources = np.flatnonzero(runs == run), [self.pieces[n].source for n in numbers]
            stored = [self.times[n] for n in numbers] if self.times else []
            if not stored and axis is None and (named := times_from_names([s.name for s in sources])) is not None:
                stored, sources = [xarray.Variable(time, named)], sources[:1]
            if stored:
                times, within = join_times(stored, sources)
                is_new = self._without_copies(times.values, order[within], owners, axis)
                order, parts = order[within][is_new], [*parts, times[is_new]]
            orders.append(order)
        order = np.concatenate(orders)
        if len(parts) == len(orders):
            labels[time] = parts[0] if len(parts) == 1 else xarray.Variable.concat(parts, time)
            labels[time].encoding = parts[0].encoding
        if runs.any():
            labels["run"] = xarray.Variable((time,), runs[order])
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

    def _without_copies(self, times: HostArray, order: HostArray, owners: HostArray, axis: int | None) -> HostArray:
        """Which snapshots to keep. A restart writes its first one again, which must then be the same."""
        is_new = np.append(True, times[1:] != times[:-1])
        for number in np.flatnonzero(~is_new):
            pair = order[number - 1 : number + 1]
            pieces, steps = [self.pieces[owner] for owner in owners[pair]], pair - np.searchsorted(owners, owners[pair])
            first, second = (piece.snapshot(axis, int(step)) for piece, step in zip(pieces, steps, strict=True))
            if not np.array_equal(first, second, equal_nan=True):
                where = " and in ".join(dict.fromkeys(str(piece.source) for piece in pieces))
                text = (
                    "The time {} occurs twice, in {}, with different {}; leave one out, or if they are runs, give {}."
                )
                runs = either("as_runs=True to open_field", "--runs")
                raise ValueError(message(text, time_text(times[number]), where, self.name, runs))
        return is_new

    def set_apart(self, taken: set[str]) -> None:
        """Give this variable's axes and positions names of their own, where others have taken theirs."""

        def renamed(name: object) -> str:
            return f"{name}_{self.name}" if name in taken and name != self.layout.time else str(name)

        def described(attrs: dict[Any, Any]) -> dict[Any, Any]:
            """With the new names in the attributes that refer to positions."""
            keys = attrs.keys() & {"dimension", "cell_measures", "grid_mapping"}
            return attrs | {key: " ".join(map(renamed, str(attrs[key]).split())) for key in keys}

        self.attrs, positions = described(self.attrs), {}
        for key, label in self.layout.positions.items():
            # The new name no longer says which axis it is.
            axis = {"axis": key.upper()} if key in CARTESIAN and key in taken else {}
            attrs = axis | described(label.attrs)
            positions[renamed(key)] = xarray.Variable(tuple(map(renamed, label.dims)), label.values, attrs)
        self.layout = replace(self.layout, dims=tuple(map(renamed, self.layout.dims)), positions=positions)


def together(records: list[Record]) -> xarray.Dataset:
    first, time = records[0], records[0].layout.time
    fields: dict[str, xarray.Variable] = {}
    labels: dict[Any, xarray.Variable] = {}
    sizes: dict[Any, int] = {}
    stored: dict[str, xarray.Variable] = {}
    for record in records:
        if any(sizes.get(dim, size) != size for dim, size in record.grid.items()) or any(
            not _same(label, stored.get(key, label)) for key, label in record.layout.positions.items()
        ):
            record.set_apart({*sizes, *labels})
        field = record.joined()
        field = field.rename({record.layout.time: time}) if record.layout.time != time else field
        times = field[time].values
        if record is first:
            known = times
        elif not np.array_equal(times, known):
            raise ValueError(
                f"{record.name} ({len(times)} snapshots, from {record.source}) and {first.name} "
                f"({len(known)}, from {first.source}) are not given at the same times: "
                f"{len(set(times) ^ set(known))} occur for only one of them."
            )
        fields[record.name], stored = field.variable, record.layout.positions | stored
        labels |= {key: label for key, label in field.coords.variables.items() if key not in labels}
        sizes |= field.sizes
    return xarray.Dataset(fields, labels)


def _same(label: xarray.Variable, other: xarray.Variable) -> bool:
    """Whether two coordinates agree, up to the rounding of float32 if either is stored so."""
    if label is other:
        return True
    if label.sizes != other.sizes or label.dims != other.dims:
        return False
    if "f" not in (label.dtype.kind, other.dtype.kind) or not {label.dtype.kind, other.dtype.kind} <= set("iuf"):
        return np.array_equal(label.values, other.values)
    tolerance = 2.5e-7 if np.float32 in (label.dtype, other.dtype) else 1e-12
    return np.allclose(label.values, other.values, rtol=tolerance, atol=1e-12, equal_nan=True)
