"""The steps that each format of meshes holds."""

from __future__ import annotations

import json
import re
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from ..series import Step
from ..sources import Source
from . import ensight, xdmf
from .frame import MeshFrame, plain_name
from .vtk import library, strictly


def step_of(source: Source) -> Step:
    return Step(source, None, partial(_frame, {"": source.path}))


def mesh_steps(source: Source, wanted: Sequence[str] | None, *, from_zero: bool) -> list[Step]:
    """Of an OpenFOAM case, or of a file that lists steps. OpenFOAM's initial values count only `from_zero`."""
    library()
    with source.naming_the_file():
        if source.suffix in (".pvd", ".series"):
            steps = _listed(source)
        else:
            case = _Case(source, wanted)
            times = case.times()
            times = times[1:] if source.suffix == ".foam" and times[0] == 0 and times[1:] and not from_zero else times
            steps = [Step(source, time, partial(case.frame, time), True, True) for time in times]
        if not steps:
            raise ValueError("it lists no step")
    return steps


def _listed(source: Source) -> list[Step]:
    if source.suffix == ".pvd":
        entries = [
            (
                entry.get("timestep", number),
                f"{entry.get('part', '')}/{entry.get('name') or entry.get('part', '')}",
                entry.attrib["file"],
            )
            for number, entry in enumerate(ElementTree.parse(source.path).iter("DataSet"))
        ]
    else:
        entries = [(entry["time"], "", entry["name"]) for entry in json.loads(source.path.read_bytes())["files"]]
    steps: list[tuple[float, dict[str, Source]]] = []
    latest: dict[float, dict[str, Source]] = {}
    for time, part, file in entries:
        # A part that comes again is a step that a restart has written again.
        if part in latest.get(float(time), [part]):
            latest[float(time)] = {}
            steps.append((float(time), latest[float(time)]))
        latest[float(time)][part] = Source.of(str(Path(source.name).parent / file.replace("\\", "/")))
    return [
        Step(next(iter(parts.values())), time, partial(_frame, {part: file.path for part, file in parts.items()}), True)
        for time, parts in sorted(steps, key=lambda step: step[0])
    ]


def _frame(paths: dict[str, Path]) -> MeshFrame:
    return MeshFrame({part: _read(path) for part, path in paths.items()})


def _read(path: Path) -> Any:
    """A legacy file that is cut off only gets a warning from VTK, and none at all if the cut is inside a number."""
    is_legacy = path.suffix.lower() == ".vtk"
    with strictly(warnings_too=is_legacy) as pyvista, path.open("rb") as file:
        is_text = is_legacy and b"\nASCII" in file.read(512).upper()
        if is_text and file.seek(-1, 2) and not file.read(1).isspace():
            with tempfile.TemporaryDirectory(prefix="gpurecon-") as folder:
                Path(folder, path.name).write_bytes(path.read_bytes() + b"\n")
                return pyvista.get_reader(Path(folder, path.name)).read()
        return pyvista.get_reader(path).read()


class _Case:
    """One of VTK's readers that keep the mesh from step to step. It is made anew in each process."""

    def __init__(self, source: Source, wanted: Sequence[str] | None) -> None:
        self.source, self.wanted, self._reader = source, wanted, None
        self._declared: list[set[str]] = []

    def times(self) -> list[float]:
        with strictly():
            return [float(time) for time in self._opened().time_values] or [0.0]

    def frame(self, time: float) -> MeshFrame:
        with strictly():
            reader = self._opened()
            if self.source.suffix in (".case", ".encas"):
                reader.reader.SetTimeValue(time)
                for files in self._files:
                    ensight.require_whole(files, reader.time_values.index(time))
                ensight.require_whole_mesh(data := reader.read())
                return MeshFrame({"": data}, is_timed=False)
            reader.reader.UpdateTimeStep(time)
            return MeshFrame({"": xdmf.as_declared(reader.read(), self._declared)}, is_timed=False)

    def _opened(self) -> Any:
        if self._reader is None:
            pyvista, path = library(), self.source.path
            if self.source.suffix == ".foam":
                self._reader = self._openfoam(path if path.is_dir() else path.parent)
            elif self.source.suffix in (".case", ".encas"):
                ensight.require_geometry(path)
                self._reader = pyvista.EnSightReader(path)
                self._files = ensight.variable_files(path, len(self._reader.time_values))
            else:
                self._declared = xdmf.checked(path)
                self._reader = pyvista.XdmfReader(path)
        return self._reader

    def _openfoam(self, case: Path) -> Any:
        def n_times(folder: Path) -> int:
            return sum(bool(re.fullmatch(r"[\d.e+-]+", entry.name)) for entry in folder.glob("*"))

        pyvista, path = library(), case / "system" / "controlDict" if self.source.path.is_dir() else self.source.path
        if n_times(case / "processor0") > n_times(case):
            reader = pyvista.POpenFOAMReader(path)
            reader.case_type = "decomposed"
        else:
            reader = pyvista.OpenFOAMReader(path)
        reader.cell_to_point_creation = False
        reader.reader.SetAddDimensionsToArrayNames(True)
        if self.wanted is None:
            return reader
        names = [f"_{plain_name(name)}_" for name in self.wanted]
        for patch in reader.patch_array_names:
            kind, _, own = patch.rpartition("/")
            if kind.endswith("group") or (kind and not any(name.startswith(f"_{plain_name(own)}_") for name in names)):
                reader.disable_patch_array(patch)
        for array in reader.cell_array_names if names else ():
            if not any(f"_{plain_name(array)}_" in name for name in names):
                reader.disable_cell_array(array)
        return reader

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_reader": None}
