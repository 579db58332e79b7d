"""A mesh as a scalar coordinate, so that it follows its fields through xarray and into a saved model."""

from __future__ import annotations

import tempfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from .vtk import library, strictly

ARRAY = "gpurecon_array"
"""The attribute that holds a variable's name in its mesh file."""
_FILE = "vtk_file"
_SUFFIXES = {"ImageData": ".vti", "RectilinearGrid": ".vtr", "StructuredGrid": ".vts", "PolyData": ".vtp"}


def suffix_of(mesh: Any) -> str:
    return _SUFFIXES.get(type(mesh).__name__, ".vtu")


def as_label(mesh: Any, dim: str, kind: str, patch: str) -> Any:
    """Its attributes hold the bytes of a VTK XML file, and say that `dim` numbers its cells or its points (`kind`)."""
    import xarray

    with tempfile.TemporaryDirectory(prefix="gpurecon-") as folder, strictly():
        mesh.save(path := Path(folder, "mesh" + suffix_of(mesh)), compression="lz4")
        attrs = {_FILE: np.fromfile(path, np.uint8), "suffix": path.suffix}
    return xarray.Variable((), 0, attrs | {"dimension": dim, "counts": kind, "patch": patch})


def is_mesh(label: Any) -> bool:
    return _FILE in label.attrs


def checksum(label: Any) -> int:
    return zlib.crc32(label.attrs[_FILE])


def mesh_of(label: Any) -> Any:
    if (suffix := label.attrs["suffix"]) not in (".vtu", *_SUFFIXES.values()):
        raise ValueError(f"the model's mesh is damaged: {suffix!r} is no format of VTK")
    with tempfile.TemporaryDirectory(prefix="gpurecon-") as folder, strictly():
        label.attrs[_FILE].tofile(path := Path(folder, "mesh" + suffix))
        return library().read(path)
