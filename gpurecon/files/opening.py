"""Opening fields and masks from users' files."""

import os
from collections.abc import Iterable, Sequence

import xarray

from ..messages import message
from . import roles
from .atomic import PathLike
from .contents import Contents
from .layout import bare_positions, fixed_labels, layout_of
from .packing import small_values, value_attributes
from .record import Record, together
from .sources import find_sources


def open_field(
    paths: PathLike | Iterable[PathLike],
    *,
    variables: Sequence[str] = (),
    time_axis: int | str | None = None,
    coords: Sequence[str] = (),
    as_runs: bool = False,
) -> xarray.Dataset:
    """Open fields from files, joined in time order. Values are read when, and as far as, they are indexed.

    Parameters
    ----------
    paths
        Files or folders of NetCDF, Zarr, HDF5, .npy, .npz or MATLAB data.
    variables
        The fields wanted. Needed if there are several.
    time_axis
        The axis that is time, by number or by name. Needed for a bare array, unless it is
        (points, snapshots) with no more snapshots than points.
    coords
        The arrays that hold positions. Those called x, y, z, lat or lon are found unasked.
    as_runs
        Whether each of `paths` is a run of its own. They follow each other in time, numbered by a coordinate `run`.

    Returns
    -------
    xarray.Dataset
        The fields as floats, NaN where missing, with their coordinates. It keeps no file open.

    Examples
    --------
    >>> import pathlib, tempfile, numpy as np
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "flow.npz")
    ...     np.savez(path, u=np.ones((5, 3)), x=np.arange(5), y=np.arange(5))
    ...     flow = open_field(path)
    >>> flow["u"].dims, list(flow.coords)
    (('point', 'time'), ['x', 'y'])
    """
    variables, coords = ([names] if isinstance(names, str) else names for names in (variables, coords))
    records: dict[str, Record] = {}
    found: dict[str, str] = {}
    groups = list(paths) if as_runs and not isinstance(paths, str | os.PathLike) else [paths]
    for run, source in ((run, source) for run, group in enumerate(groups) for source in find_sources(group)):
        with source.opened() as arrays:
            contents = Contents(source, arrays, coords)
            if variables:
                here = {name: key for name in variables if (key := contents.find(name))}
                here = here or {variables[0]: contents.require(variables[0])}
            else:
                here = {name: name for name in contents.candidates()}
                _require_one([*found, *(name for name in here if name not in found)], bool(here), contents)
            found |= here
            for name in dict.fromkeys(here.values()):
                layout = layout_of(contents, name, time_axis)
                records.setdefault(name, Record(name)).add(source, arrays[name], layout, run)
    for name in variables:
        if name not in found:
            contents.require(name)
    return together([records[name] for name in dict.fromkeys(found[name] for name in variables or found)])


def open_static(path: PathLike, variable: str | None = None) -> xarray.DataArray:
    """Read an array that does not change in time, such as a mask, with its coordinates.

    Missing values are NaN. A time axis of length 1 is dropped, and a longer one is an error.
    `variable` may be left out if the file holds one array besides its coordinates.
    """
    source, *others = find_sources(path)
    if others:
        raise ValueError(f"{path} is a folder; name one file in it.")
    with source.opened() as arrays:
        contents = Contents(source, arrays)
        name = contents.require(variable) if variable else contents.sole()
        array, time = arrays[name], None
        if array.dtype.kind not in "biuf":
            raise ValueError(f"{name} in {source} holds {array.dtype}, not real numbers.")
        if array.dims is None:
            dims, positions = bare_positions(contents, name, array.shape)
        else:
            dims, time = list(array.dims), roles.time_dim(contents.labelled[name])
            if time and (count := array.shape[dims.index(time)]) != 1:
                raise ValueError(f"{name} in {source} has {count} times; give a variable without time.")
            positions = fixed_labels(contents, name, time)
        static = xarray.DataArray(small_values(array), positions, dims, name, value_attributes(array))
    return static.squeeze(time) if time else static


def _require_one(names: list[str], any_here: bool, contents: Contents) -> None:
    if not any_here:
        held = ", ".join(f"{name} {array.shape}" for name, array in contents.arrays.items())
        raise ValueError(f"{contents.source} holds no numeric field over time; it has {held or 'no array'}.")
    if len(names) > 1:
        holder = f"{contents.source} has" if all(name in contents.arrays for name in names) else "The files have"
        raise ValueError(
            message(
                "{} several candidate variables: {}. Choose one or more with `variables`.", holder, ", ".join(names)
            )
        )
