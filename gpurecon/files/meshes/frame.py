"""One step of a mesh: its blocks of the most dimensions as one grid, and each other block as a patch."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import xarray

from ...backend import HostArray
from ..series import Frame, Grid, Quantity
from ..units import name_and_units
from . import carried
from .vtk import library

_BOOKKEEPING = re.compile(r"vtk\w+|(cell|point|patch|proc|block|global\w*)_?ids?", re.IGNORECASE)
_MEASURES = {1: "Length", 2: "Area", 3: "Volume"}


class Place(NamedTuple):
    """The cells or the points (`kind`) of some `blocks`. `patch` is empty for the main mesh."""

    patch: str
    kind: str
    blocks: tuple[str, ...]


def plain_name(name: str) -> str:
    return name.strip().replace("/", "_")


class MeshFrame(Frame):
    def __init__(self, parts: dict[str, Any], *, is_timed: bool = True) -> None:
        self.blocks = {path: block for name, part in parts.items() for path, block in _leaves(name, part)}
        if not self.blocks:
            raise ValueError("it holds no mesh")
        for holder in (*parts.values(), *self.blocks.values()) if is_timed else ():
            for name in ("TimeValue", "TIME", "Time", "time"):
                if self.time is None and (array := holder.GetFieldData().GetArray(name)) and array.GetNumberOfValues():
                    self.time = float(array.GetComponent(0, 0))

    def quantities(self) -> dict[str, Quantity]:
        found: dict[str, Quantity] = {}
        for patch, paths in self._patches.items():
            # FEniCS writes each function as a block of its own, on one mesh.
            first, *others = (_structure(self.blocks[path]) for path in paths)
            are_copies = all(_same(first, other) for other in others)
            for kind in ("cell", "point"):
                held = {label: (path, values) for path in paths for label, values in self._data(path, kind).items()}
                for label, (path, values) in held.items():
                    place = Place(patch, kind, (path,) if are_copies else paths)
                    name, units = name_and_units(label)
                    if values.dtype.kind not in "iuf":
                        continue
                    own = f"{patch}_" * bool(patch) + plain_name(name)
                    # Converters write each field twice: as it is in the cells, and interpolated to the points.
                    is_twin = own in found
                    attrs = {carried.ARRAY: name} | ({"units": units} if units else {})
                    is_main = not (patch or is_twin or _BOOKKEEPING.fullmatch(name))
                    dtype = np.result_type(values.dtype, np.float32)
                    quantity = Quantity(place, dtype, int(np.prod(values.shape[1:])), attrs, is_main)
                    found["point_" * is_twin + own] = quantity
        return found

    def grid(self, key: Place) -> Grid:
        blocks = [self.blocks[path] for path in key.blocks]
        mesh, ending = _bare(blocks), f"_{key.patch}" * bool(key.patch)
        dim, rank = key.kind + ending, mesh.max_cell_dimensionality
        places = np.array(mesh.cell_centers(vertex=False).points if key.kind == "cell" else mesh.points)
        suffix = "_point" * (key.kind == "point" and any(len(self._data(path, "cell")) for path in key.blocks)) + ending
        positions = {dim: xarray.Variable(dim, np.arange(len(places)))}
        for axis, values in zip("xyz", np.ascontiguousarray(places.T), strict=True):
            positions[axis + suffix] = xarray.Variable(dim, values, {"axis": axis.upper()})
        positions["mesh" + suffix], attrs = carried.as_label(mesh, dim, key.kind, key.patch), {}
        if rank:
            measure = _MEASURES[rank].lower()
            positions[measure + suffix] = xarray.Variable(dim, _sizes(mesh, rank, key.kind))
            attrs["cell_measures"] = f"{measure}: {measure}{suffix}"
        return Grid(
            {dim: len(places)}, positions, [np.array(part) for block in blocks for part in _structure(block)], attrs
        )

    def fits(self, key: Place, structure: list[HostArray]) -> bool:
        found = [part for path in key.blocks if path in self.blocks for part in _structure(self.blocks[path])]
        return _same(found, structure)

    def values(self, name: str, key: Place) -> HostArray | None:
        ending = f"{key.patch}_" * bool(key.patch)
        parts = []
        for path in key.blocks:
            data = self._data(path, key.kind)
            own = {ending + plain_name(name_and_units(label)[0]): values for label, values in data.items()}
            parts.append(own.get(name, own.get(name.removeprefix("point_")) if key.kind == "point" else None))
        known = next((part for part in parts if part is not None), None)
        if known is None or len(parts) == 1:
            return known
        # A solid, say, has no velocity.
        sizes = [getattr(self.blocks[path], f"n_{key.kind}s") for path in key.blocks]
        pairs = zip(parts, sizes, strict=True)
        return np.concatenate(
            [np.full((size, *known.shape[1:]), np.nan) if part is None else part for part, size in pairs]
        )

    def _data(self, path: str, kind: str) -> dict[str, HostArray]:
        data = self.blocks[path].GetCellData() if kind == "cell" else self.blocks[path].GetPointData()
        arrays = filter(None, map(data.GetArray, range(data.GetNumberOfArrays())))
        return {array.GetName() or "values": library().convert_array(array) for array in arrays}

    @cached_property
    def _patches(self) -> dict[str, tuple[str, ...]]:
        ranks = {path: block.max_cell_dimensionality for path, block in self.blocks.items()}
        patches: dict[str, tuple[str, ...]] = {"": ()}
        for path, rank in ranks.items():
            is_main = rank == max(ranks.values())
            name = "" if is_main else plain_name(path.rpartition("/")[2])
            patches[name] = (*patches.get(name, ()), path)
        return patches


def _leaves(path: str, data: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(data, library().DataSet):
        if data.n_points:
            yield path, data
    elif data is not None:
        names = data.keys() if hasattr(data, "keys") else [None] * len(data)
        for number, (name, block) in enumerate(zip(names, data, strict=True)):
            # A sole block may be named after its time, and VTK makes up Grid_7 anew in each reader.
            is_own = name and len(names) > 1 and names.count(name) == 1 and not re.fullmatch(r"Grid_\d+", name)
            is_own = is_own or path.endswith("boundary")
            yield from _leaves(f"{path}/{name if is_own else number}", block)


def _bare(blocks: list[Any]) -> Any:
    """The blocks as one mesh with no data, their points and cells in order."""
    shells = [type(block)() for block in blocks]
    for shell, block in zip(shells, blocks, strict=True):
        shell.CopyStructure(block)
    return shells[0] if len(shells) == 1 else library().MultiBlock(shells).combine(merge_points=False)


def _structure(mesh: Any) -> list[HostArray]:
    pyvista = library()
    if isinstance(mesh, pyvista.ImageData):
        return [np.array([*mesh.extent, *mesh.origin, *mesh.spacing, *mesh.direction_matrix.ravel()])]
    if isinstance(mesh, pyvista.RectilinearGrid):
        return [mesh.x, mesh.y, mesh.z]
    points = pyvista.convert_array(mesh.GetPoints().GetData())
    if isinstance(mesh, pyvista.UnstructuredGrid | pyvista.PolyData):
        cells = mesh.GetPolys() if isinstance(mesh, pyvista.PolyData) else mesh.GetCells()
        return [points, *([pyvista.convert_array(cells.GetConnectivityArray())] if cells else [])]
    return [points, np.array(mesh.GetNumberOfCells())]


def _same(structure: list[HostArray], other: list[HostArray]) -> bool:
    return len(structure) == len(other) and all(map(np.array_equal, structure, other))


def _sizes(mesh: Any, rank: int, kind: str) -> HostArray:
    """Each cell's volume, area or length. A point has an equal share of each cell that it is a corner of."""
    measure = _MEASURES[rank]
    asked = {name.lower(): name == measure for name in _MEASURES.values()}
    sizes = np.abs(np.array(mesh.compute_cell_sizes(**asked).cell_data[measure]))
    if kind == "cell":
        return sizes
    cells = mesh.cast_to_unstructured_grid()
    counts = np.diff(library().convert_array(cells.GetCells().GetOffsetsArray()))
    return np.bincount(cells.cell_connectivity, np.repeat(sizes / np.maximum(counts, 1), counts), mesh.n_points)
