"""Fields as VTK files: on the mesh that they came from, or else on their grid or their points."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from .. import roles
from ..backend import HostArray, report
from ..files.atomic import atomic, check_target
from ..files.meshes import carried
from ..files.meshes.vtk import library, strictly
from .clock import clock_of
from .geometry import Geometry
from .labelled import Times
from .layout import Layout, Variable
from .levels import levels_of

_OURS = re.compile(r"\d+(_\d+)?\.vt[uirsp]")
Maps = dict[str, Sequence[HostArray]]
"""For each ending of the arrays' names, the flat values of each variable."""


@dataclass(frozen=True, eq=False)
class _Target:
    """The values of a variable go to the cells or points (`kind`) `index` of the part `key`."""

    key: Any
    kind: str
    index: HostArray | slice


class MeshWriter:
    def __init__(self, layout: Layout, geometry: Geometry | None) -> None:
        self.layout, self.meshes, self.targets = layout, dict[Any, Any](), list[_Target]()
        start = 0
        for number, variable in enumerate(layout.variables):
            coords = variable.labels.coords if variable.labels else {}
            labels = [one for one in coords.values() if carried.is_mesh(one) and one.attrs["dimension"] in coords]
            if own := [one for one in labels if coords[one.attrs["dimension"]].dims]:
                attrs = own[0].attrs
                if (key := (str(attrs["patch"]) or "mesh", carried.checksum(own[0]))) not in self.meshes:
                    self.meshes[key] = carried.mesh_of(own[0])
                self.targets.append(_Target(key, attrs["counts"], coords[attrs["dimension"]].values))
            elif geometry is None:
                raise ValueError("a VTK file needs the points' positions, which this field lacks; give coords")
            else:
                if (key := (f"grid{layout.grid_of(number)}", 0)) not in self.meshes:
                    self.meshes[key] = _made_up(variable, geometry.at(np.arange(start, start + variable.size)))
                self.targets.append(_Target(key, "point", slice(None)))
            start += variable.size

    def filled(self, maps: Maps) -> dict[Any, Any]:
        """Each part with its arrays. Points that were left out hold NaN, and components are one vector again."""
        parts = {key: mesh.copy(deep=False) for key, mesh in self.meshes.items()}
        for name, numbers in self._arrays():
            target = self.targets[numbers[0]]
            mesh = parts[target.key]
            size, data = (mesh.n_cells, mesh.cell_data) if target.kind == "cell" else (mesh.n_points, mesh.point_data)
            for ending, values in maps.items():
                array = np.full((size, len(numbers)), np.nan, values[numbers[0]].dtype)
                array[target.index] = np.stack([values[number] for number in numbers], axis=1)
                array = array[:, 0] if len(numbers) == 1 else array
                is_complex = array.dtype.kind == "c"
                for part, real in (("_real", array.real), ("_imag", array.imag)) if is_complex else (("", array),):
                    data[name + ending + part] = real
        return parts

    def write_series(self, path: Path, steps: Iterable[Maps], times: HostArray, notes: Any, overwrite: bool) -> None:
        """`path` lists the steps, which go into a folder beside it. `notes` has a value for each step, by name."""
        check_series(path, overwrite, self.layout.inputs)
        root = ElementTree.Element("VTKFile", type="Collection", version="0.1")
        collection, folder = ElementTree.SubElement(root, "Collection"), folder_of(path)
        with atomic(path, overwrite=overwrite) as index, atomic(folder, overwrite=overwrite) as partial:
            partial.mkdir()
            for step, (time, maps) in enumerate(zip(times.tolist(), steps, strict=True)):
                for number, (key, mesh) in enumerate(self.filled(maps).items()):
                    name = f"{step:0{len(str(len(times)))}}{f'_{number}' * bool(number)}{carried.suffix_of(mesh)}"
                    for title, values in notes.items():
                        mesh.field_data[title] = [values[step]]
                    save(mesh, partial / name)
                    entry = {"timestep": repr(time), "part": str(number), "name": key[0]}
                    ElementTree.SubElement(collection, "DataSet", entry, file=f"{folder.name}/{name}")
                report("writing the steps", step + 1, len(times))
            ElementTree.indent(root)
            ElementTree.ElementTree(root).write(index, encoding="utf-8", xml_declaration=True)

    def _arrays(self) -> Iterator[tuple[str, list[int]]]:
        """The name of each array, and the variables that are its components."""
        groups: dict[Any, list[int]] = {}
        described = [variable.labels.attrs if variable.labels else {} for variable in self.layout.variables]
        for number, attrs in enumerate(described):
            groups.setdefault(attrs.get(roles.PART_OF) if roles.COMPONENT in attrs else number, []).append(number)
        for owner, numbers in groups.items():
            letters = [str(described[number].get(roles.COMPONENT)) for number in numbers]
            if len(numbers) == described[numbers[0]].get(roles.N_COMPONENTS):
                order = np.argsort(letters) if set(letters) <= set("xyz") else range(len(numbers))
                yield described[numbers[0]].get(carried.ARRAY, owner or "field"), [numbers[n] for n in order]
                continue
            for number, letter in zip(numbers, letters, strict=True):
                name, attrs = self.layout.names[number], described[number]
                own = carried.ARRAY in attrs and attrs[carried.ARRAY] + f"_{letter}" * (roles.COMPONENT in attrs)
                yield own or ("field" if name is None else str(name)), [number]


def folder_of(path: Path) -> Path:
    return path.with_name(f"{path.stem}_vtk")


def check_series(path: Path, overwrite: bool, inputs: Iterable[Any]) -> None:
    library()
    for target in (path, folder := folder_of(path)):
        check_target(target, overwrite=overwrite, inputs=inputs)
    if folder.is_file() or (folder.is_dir() and not all(_OURS.fullmatch(file.name) for file in folder.iterdir())):
        raise FileExistsError(f"{folder} holds other things than the steps of {path}; choose another name.")


def save(mesh: Any, path: Path) -> None:
    with strictly():
        mesh.save(path)


def step_times(times: Times | None, count: int) -> tuple[HostArray, dict[str, Any]]:
    """VTK's times are rising numbers: the data's own, days since 1970 with the date beside them, or else a count."""
    clock, notes = clock_of(times), {}
    for name, label in (times or {}).items():
        if label.dtype.kind not in "iuf":
            notes[f"{name}_label"] = (
                np.ravel(label.values).astype("M8[s]" if label.dtype.kind == "M" else str).astype(str)
            )
    is_usable = clock is not None and len(np.unique(clock.times[np.isfinite(clock.times)])) == count
    return clock.times if clock is not None and is_usable else np.arange(float(count)), notes


def in_three_dimensions(geometry: Geometry) -> HostArray:
    """(n, 3). On the globe x is the longitude and y the latitude."""
    names = [name.lower() for name in geometry.names]
    slots = ["xyz".index(name[0]) for name in names] if all(name[0] in "xyz" for name in names) else []
    slots = [1, 0] if geometry.on_sphere else slots if len(set(slots)) == len(names) else list(range(len(names)))[:3]
    points = np.zeros((geometry.values.shape[1], 3))
    points[:, slots] = geometry.values[: len(slots)].T
    return points


def _made_up(variable: Variable, geometry: Geometry) -> Any:
    """A structured grid, or for a list, points alone."""
    points, shape = np.nan_to_num(in_three_dimensions(geometry)), [size for size in variable.grid if size > 1]
    alone = Layout((variable,))
    if len(geometry.names) < 3 and (levels := [one for one in levels_of(alone, geometry).values() if one.axes]):
        points[:, 2] = levels[0].at(alone, np.arange(variable.size))
    if len(shape) not in (2, 3):
        return library().PolyData(points)
    grid = library().StructuredGrid()
    grid.points, grid.dimensions = points, (*shape[::-1], 1)[:3]
    return grid
