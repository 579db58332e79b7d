"""The model file: one .npz of plain arrays and a JSON header. docs/models.md describes it."""

from __future__ import annotations

import json
import os
import zipfile
from typing import Any

import numpy as np

from ..backend import to_host
from ..files.atomic import atomic
from ..files.tree import flatten, unflatten
from .migration import from_version_1

FORMAT, VERSION = "gpurecon model", 2


def write(path: str | os.PathLike[str], contents: dict[str, Any], overwrite: bool) -> None:
    # An empty file is what `tempfile` makes.
    if overwrite and os.path.isfile(path) and os.path.getsize(path) and not is_model(path):
        raise FileExistsError(f"{path} exists, and is not a gpurecon model; choose another name, or remove it first.")
    arrays: dict[str, Any] = {}
    tree = flatten(contents, arrays)
    arrays = {name: to_host(array) for name, array in arrays.items()}
    arrays["header"] = np.array(json.dumps({"format": FORMAT, "version": VERSION, "model": tree}))
    with atomic(path, overwrite=overwrite) as temporary, open(temporary, "wb") as file:
        np.savez(file, **arrays)


def is_model(path: str | os.PathLike[str]) -> bool:
    try:
        with zipfile.ZipFile(path) as archive, archive.open("header.npy") as header:
            return FORMAT.encode("utf-32-le") in header.read(1024)
    except (OSError, KeyError, NotImplementedError, zipfile.BadZipFile):
        return False


def read(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The contents of a file of any version so far, in the present form."""
    with open(path, "rb") as file:
        try:
            with np.lib.npyio.NpzFile(file) as arrays:
                header = json.loads(str(arrays["header"])) if "header" in arrays else {}
                is_ours = header.get("format") == FORMAT
                if is_ours and header["version"] <= VERSION:
                    contents = unflatten(header["model"], arrays)
                    return from_version_1(contents) if header["version"] == 1 else contents
        except MemoryError:
            raise
        # One flipped bit in an archive can raise nearly anything.
        except Exception as error:
            raise damaged(path, error) from error
    if is_ours:
        raise ValueError(
            f"{path} has format version {header['version']}, newer than this gpurecon's {VERSION}; upgrade gpurecon"
        )
    raise ValueError(f"{path} is not a gpurecon model; pass a file written by model.save or `gpurecon place`")


def damaged(path: str | os.PathLike[str], error: Exception) -> ValueError:
    return ValueError(f"{path} is not a gpurecon model, or is cut off or damaged ({error})")
