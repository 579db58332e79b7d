"""What VTK's reader of XDMF needs beside it: it crashes on damaged files, and mixes up blocks that share a mesh."""

from __future__ import annotations

from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from ..formats import hdf5_datasets
from .vtk import library


def checked(path: Path) -> list[set[str]]:
    """The names of the arrays that each top grid declares, once all heavy data are known to be there."""
    root, needed = ElementTree.parse(path).getroot(), dict[str, set[str]]()
    for item in root.iter("DataItem"):
        if item.get("Format") == "HDF" and item.text and not item.get("Reference"):
            file, _, name = item.text.strip().rpartition(":")
            needed.setdefault(file, set()).add(name.lstrip("/"))
    for file, names in needed.items():
        try:
            with hdf5_datasets(path.parent / file) as datasets:
                lacking = names - set(datasets)
        except OSError as error:
            raise ValueError(f"its data in {file} are missing or damaged ({error})") from error
        if lacking:
            raise ValueError(f"{file} lacks {min(lacking)}")
    return [{one.get("Name", "") for one in grid.iter("Attribute")} for grid in root.findall("Domain/Grid")]


def as_declared(data: Any, declared: list[set[str]]) -> Any:
    """The blocks with their own arrays alone. One that has none, such as the bare mesh, is left out."""
    pyvista = library()
    if not isinstance(data, pyvista.MultiBlock) or len(declared) != len(data) or len(data) < 2:
        return data
    kept = pyvista.MultiBlock()
    for name, block, own in zip(data.keys(), data, declared, strict=True):
        if isinstance(block, pyvista.DataSet):
            block = block.copy(deep=False)
            for arrays in (block.cell_data, block.point_data):
                for stranger in set(arrays.keys()) - own:
                    arrays.remove(stranger)
        if own:
            kept.append(block, name)
    return kept
