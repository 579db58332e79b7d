"""MATLAB files, with the axes in the order that MATLAB shows."""

import warnings
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from .formats import Stored, as_stored, hdf5_datasets

_NUMERIC_CLASSES = (b"double", b"single", b"int", b"uint", b"logical")


def matlab(path: Path, stack: ExitStack) -> dict[str, Stored]:
    """The numeric arrays, those in structs included. Rows and columns become vectors."""
    import h5py

    if h5py.is_hdf5(path):
        arrays = {
            name: _transposed(data)
            for name, data in stack.enter_context(hdf5_datasets(path)).items()
            if not name.startswith("#")
            and np.bytes_(data.attrs.get("MATLAB_class", b"double")).startswith(_NUMERIC_CLASSES)
            and "MATLAB_empty" not in data.attrs
        }
    else:
        arrays = _version_5(path)
    return {name: _without_padding(array) for name, array in arrays.items()}


def _version_5(path: Path) -> dict[str, Stored]:
    import scipy.io

    with path.open("rb") as file, warnings.catch_warnings():
        # SciPy lists every opaque object, such as a datetime, under one name, and warns of the repeat.
        warnings.filterwarnings("ignore", "Duplicate variable name")
        items = [item for item in scipy.io.loadmat(file).items() if not item[0].startswith("__")]
    arrays = {}
    for name, value in items:
        if type(value) is not np.ndarray:
            continue
        if value.dtype.names and value.size == 1:
            items.extend((f"{name}/{key}", value[key].item()) for key in value.dtype.names)
        elif value.dtype.kind in "biufc":
            arrays[name] = as_stored(value, column_major=True, sliceable=False)
    return arrays


def _transposed(data: Any) -> Stored:
    """Version 7.3 is HDF5 with the axes reversed, and complex numbers as records."""
    paired = data.dtype.names == ("real", "imag")

    def fetch(key: tuple[slice, ...]) -> Any:
        values = data[key[::-1]].T
        return values["real"] + 1j * values["imag"] if paired else values

    dtype = np.result_type(data.dtype["real"], np.complex64) if paired else data.dtype
    return Stored(data.shape[::-1], dtype, fetch, chunks=data.chunks and data.chunks[::-1], column_major=True)


def _without_padding(array: Stored) -> Stored:
    if len(array.shape) != 2 or 1 not in array.shape:
        return array
    shape = tuple(size for size in array.shape if size != 1)
    return replace(array, shape=shape, chunks=None, fetch=lambda key: array.whole().reshape(shape)[key])
