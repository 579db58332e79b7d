"""The arrays that a file holds, as stored, each format through its usual library."""

import base64
import math
import struct
import threading
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ..backend import HostArray

# The NetCDF and HDF5 C libraries must not be entered by two threads at once.
_LOCK = threading.RLock()
TIME_ATTRIBUTES = ("time_coverage_start", "time", "Time", "t")
"""Those that date a file of one snapshot."""


@dataclass(frozen=True)
class Stored:
    """One array of an open file. `dims` is None where the file does not name its axes."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    fetch: Any  # a tuple of slices -> the stored values
    dims: tuple[str, ...] | None = None
    attrs: dict[str, Any] = field(default_factory=dict)
    chunks: tuple[int, ...] | None = None
    column_major: bool = False
    sliceable: bool = True  # False where any read costs as much as reading it all
    stays_open: bool = False  # whether `fetch` can be kept and pickled, where opening again would be dear
    of_file: Mapping[str, Any] = field(default_factory=dict)  # the attributes of its file

    def whole(self) -> HostArray:
        return np.asarray(self.fetch((slice(None),) * len(self.shape)))


def as_stored(array: Any, **notes: Any) -> Stored:
    """Describe anything that has a shape and a dtype and can be sliced."""
    return Stored(tuple(array.shape), np.dtype(array.dtype), array.__getitem__, **notes)


def plain_attributes(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """The attributes that are text or numbers, which any output format can hold."""
    kept: dict[str, Any] = {}
    for name, value in attributes.items():
        if isinstance(value, np.ndarray) and value.size == 1:
            value = value.flat[0]
        if isinstance(value, bytes):
            value = value.decode(errors="replace")
        items = value if isinstance(value, list) else value.flat[:1] if isinstance(value, np.ndarray) else [value]
        if isinstance(value, str) or all(isinstance(item, int | float | np.number) for item in items):
            kept[name] = value
    return kept


def netcdf(path: Path, stack: ExitStack) -> dict[str, Stored]:
    import netCDF4

    stack.enter_context(_LOCK)
    root = stack.enter_context(netCDF4.Dataset(path))
    root.set_auto_maskandscale(False)
    root.set_auto_chartostring(False)
    if root.data_model.startswith("NETCDF3") and path.stat().st_size < (needed := _classic_size(root)):
        raise EOFError(f"it is cut off at {path.stat().st_size:,} of {needed:,} bytes")
    arrays, groups = {}, [root]
    of_file = {name: root.getncattr(name) for name in root.ncattrs() if name in TIME_ATTRIBUTES}
    for group in groups:
        groups.extend(group.groups.values())
        for name, variable in group.variables.items():
            attrs, dtype, chunks = plain_attributes(variable.__dict__), variable.dtype, variable.chunking()
            if dtype is not str and dtype.kind in "iuf" and dtype.itemsize > 1:
                attrs.setdefault("_FillValue", netCDF4.default_fillvals[dtype.str[1:]])
            arrays[f"{group.path}/{name}".lstrip("/")] = as_stored(
                variable,
                dims=variable.dimensions,
                attrs=attrs,
                chunks=tuple(chunks) if isinstance(chunks, list) else None,
                of_file=of_file,
            )
    return arrays


def _classic_size(root: Any) -> int:
    """The fewest bytes that a NetCDF-3 file can have: past its end the library reads zeros, silently."""

    def padded(size: int) -> int:
        return size + -size % 4

    def entry(name: str, owner: Any = None) -> int:
        values = {} if owner is None else owner.__dict__
        sizes = {key: len(v) if isinstance(v, str | bytes) else v.nbytes for key, v in values.items()}
        return padded(len(name)) + 8 + sum(entry(key) + 4 + padded(size) for key, size in sizes.items())

    offset = 4 if root.data_model == "NETCDF3_CLASSIC" else 8
    return (
        24
        + entry("", root)
        + sum(map(entry, root.dimensions))
        + sum(
            entry(name, v) + 16 + offset + 4 * v.ndim + math.prod(v.shape) * v.dtype.itemsize
            for name, v in root.variables.items()
        )
    )


@contextmanager
def hdf5_datasets(path: Path) -> Iterator[dict[str, Any]]:
    """The datasets of an HDF5 file by their full names. Links to other files are not followed."""
    import h5py

    with _LOCK, h5py.File(path, "r") as root:
        items: dict[str, Any] = {}
        root.visititems(items.__setitem__)
        yield {k: v for k, v in items.items() if isinstance(v, h5py.Dataset) and v.shape is not None}


def hdf5(path: Path, stack: ExitStack) -> dict[str, Stored]:
    datasets = stack.enter_context(hdf5_datasets(path))
    axes = {
        name: tuple(axis[0].name.rpartition("/")[2] if len(axis) else axis.label for axis in data.dims)
        for name, data in datasets.items()
    }
    arrays = {}
    for name, data in datasets.items():
        owners = (data.file, data.parent, data)
        of_file = plain_attributes({k: one.attrs[k] for one in owners for k in TIME_ATTRIBUTES if k in one.attrs})
        dims = (name.rpartition("/")[2],) if data.is_scale and data.ndim == 1 else axes[name]
        attrs = plain_attributes({k: data.attrs[k] for k in data.attrs if not k.isupper()})
        arrays[name] = as_stored(
            data, dims=dims if all(dims) else None, attrs=attrs, chunks=data.chunks, of_file=of_file
        )
    return arrays


def zarr_store(path: Path, stack: ExitStack) -> dict[str, Stored]:
    import zarr

    root: Any = zarr.open(zarr.storage.LocalStore(path, read_only=True), mode="r")
    members = [(stem(path), root)] if isinstance(root, zarr.Array) else sorted(root.members(max_depth=None))
    arrays = {}
    for name, data in members:
        if not isinstance(data, zarr.Array):
            continue
        notes: Any = data.metadata.to_dict()
        if "pickle" in str([notes.get(key) for key in ("filters", "compressor", "codecs")]).lower():
            raise ValueError(f"{name} is pickled, and unpickling could run any code")
        dims = notes.get("dimension_names") or notes["attributes"].get("_ARRAY_DIMENSIONS")
        dims = tuple(dims or ()) if not data.shape or (dims and all(dims)) else None
        attrs = plain_attributes(dict(data.attrs))
        # xarray keeps the marker as the store's fill value in format 2, and in base 64 in format 3.
        if notes["zarr_format"] == 2 and dims and data.dtype.kind in "iuf" and data.fill_value is not None:
            attrs.setdefault("_FillValue", data.fill_value)
        elif data.dtype.kind == "f" and isinstance(marker := attrs.get("_FillValue"), str):
            attrs["_FillValue"] = struct.unpack("<d", base64.b64decode(marker))[0] if "=" in marker else marker
        dtype = data.dtype if data.dtype.kind != "T" else np.dtype(object)
        arrays[name] = Stored(data.shape, dtype, data.__getitem__, dims, attrs, data.chunks)
    return arrays


def npy(path: Path, stack: ExitStack) -> dict[str, Stored]:
    data = np.lib.format.open_memmap(path, mode="r")
    return {stem(path): as_stored(data, column_major=data.flags.fnc)}


def npz(path: Path, stack: ExitStack) -> dict[str, Stored]:
    file = stack.enter_context(path.open("rb"))
    archive = stack.enter_context(zipfile.ZipFile(file))

    def member(info: zipfile.ZipInfo) -> Stored:
        with archive.open(info) as stream:
            old = np.lib.format.read_magic(stream) == (1, 0)
            header = np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
            shape, fortran, dtype = header(stream)
            start = stream.tell()
        mapped = info.compress_type == zipfile.ZIP_STORED and info.file_size > 2**20 and not dtype.hasobject

        def fetch(key: tuple[slice, ...]) -> Any:
            if not mapped:
                with archive.open(info) as stream:
                    return np.lib.format.read_array(stream, allow_pickle=False)[key]
            # A member's header is 30 bytes that end with the lengths of the two fields after it.
            file.seek(info.header_offset + 26)
            offset = info.header_offset + 30 + sum(struct.unpack("<HH", file.read(4))) + start
            return np.memmap(path, dtype, "r", offset, shape, "F" if fortran else "C")[key]

        return Stored(shape, dtype, fetch, column_major=fortran, sliceable=mapped)

    return {i.filename[:-4]: member(i) for i in archive.infolist() if i.filename.endswith(".npy")}


def stem(path: Path) -> str:
    """The name of a file's only array: run_01.npy and run_02.npy hold one variable, u.npy and v.npy two."""
    return path.stem.strip("0123456789_-. ") or "field"
