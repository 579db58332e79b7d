"""Paths, pandas tables and xarray objects, all as plain labelled data. Bare arrays pass as they are."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from .. import roles
from ..checks import require_extra
from ..messages import message
from . import frames, labelled
from .layout import Layout

NOTE = "gpurecon_{}"
"""Attributes under which a field, and so its model, remembers how its files were read."""


def is_path(data: Any) -> bool:
    """One path, or a list of them, which are joined in time."""
    items = data if isinstance(data, list | tuple) and data else [data]
    return all(isinstance(item, str | os.PathLike) for item in items)


def first_taken(data: Any, time_axis: Any, given: Mapping[Any, str]) -> tuple[Any, Any]:
    """One run of training data, and which of its axes is time now."""
    if is_path(data):
        return _opened(data, time_axis=time_axis, axes=given), None
    if isinstance(data, dict) and any(is_path(array) or frames.is_pandas(array) for array in data.values()):
        taken = {name: first_taken(array, time_axis, given) for name, array in data.items()}
        data, time_axis = type(data)({name: array for name, (array, _) in taken.items()}), [*taken.values()][-1][1]
    elif frames.is_pandas(data):
        data, time_axis = frames.as_training_data(data, time_axis)
    arrays = [array for array in _arrays(data) if labelled.is_dataarray(array)]
    array = max(arrays, key=lambda array: array.ndim, default=None)
    time = array.dims[time_axis] if array is not None and time_axis in range(-array.ndim, array.ndim) else time_axis
    plain = _settled(data, {**given, **({time: "time"} if isinstance(time, str) else {})})
    return plain, time_axis if plain is data else time


def taken(data: Any, layout: Layout) -> Any:
    """One run of data that must fit `layout`."""
    given = known_roles(layout)
    if is_path(data):
        return _opened(data, variables=wanted(layout, data), **reading_options(layout), axes=given)
    if frames.is_pandas(data):
        data = frames.as_new_data(data, layout.variables[0])
    elif isinstance(data, dict) and any(is_path(array) or frames.is_pandas(array) for array in data.values()):
        alone = {one.name: Layout((one,), axes=layout.axes) for one in layout.variables}
        return {
            name: _opened(array, **reading_options(layout), axes=given) if is_path(array) else taken(array, alone[name])
            for name, array in data.items()
            if name in alone
        }
    return _settled(data, given)


def known_roles(layout: Layout) -> dict[Any, str]:
    """Those of the training data's dimensions, which hold for new data too."""
    grid = {dim: "space" for variable in layout.variables if variable.labels for dim in variable.labels.dims}
    return layout.axes | grid | ({layout.run_axis: "run"} if isinstance(layout.run_axis, str) else {})


def note(layout: Layout, key: str) -> Any:
    labels = layout.variables[0].labels
    return None if labels is None else labels.attrs.get(NOTE.format(key))


def reading_options(layout: Layout) -> dict[str, Any]:
    """With these, further files are read as the training data were."""
    time_axis = note(layout, "time_axis") if layout.is_labelled else str(layout.variables[0].time_axis)
    return {"time_axis": time_axis, "coords": [name for name in str(note(layout, "coords") or "").split(",") if name]}


def wanted(layout: Layout, paths: Any) -> list[str]:
    """The variables to ask of further files. Some are named after their file, and then any name will do."""
    from ..files.sources import TABLES, find_sources

    owners = {(one.labels and one.labels.attrs.get(roles.PART_OF)) or one.name for one in layout.variables}
    unnamed = (".npy", *(TABLES if note(layout, "unnamed") else ()))
    if len(owners) == 1 and all(source.suffix in unnamed for source in find_sources(paths)):
        return []
    return [str(name) for name in layout.names if name is not None]


def inputs_of(data: Any) -> tuple[str, ...]:
    """The files that `data` are read from, which no output may replace."""
    if is_path(data):
        return tuple(filter(os.path.isfile, map(os.path.abspath, data if isinstance(data, list | tuple) else [data])))
    found: list[Any] = []
    for array in _arrays(data):
        if labelled.is_dataarray(array):
            found += [array.encoding.get("source"), *array.encoding.get("inputs", ())]
            array = array.variable._data
        while isinstance(array, np.ndarray) and not isinstance(array, np.memmap):
            array = array.base
        library = type(array).__module__.partition(".")[0]
        if library in ("h5py", "netCDF4"):
            found.append(array.file.filename if library == "h5py" else array.group().filepath())
        found.append(array.filename if isinstance(array, np.memmap) else None)
    return tuple(os.path.abspath(path) for path in dict.fromkeys(found) if isinstance(path, str | os.PathLike))


def require_space(data: Any, layout: Layout, given: Mapping[Any, str], *, runs_too: bool) -> None:
    """Refuse any dimension of the first run that is neither time nor known to be space."""
    for variable in layout.variables:
        if variable.labels is not None:
            array = data[variable.name] if isinstance(data, Mapping) else data
            known = {**given, variable.labels.time_dim: "time"}
            roles.require_space(array, known, variable.title, runs_too=runs_too)
    dims = {dim for variable in layout.variables if variable.labels for dim in variable.labels.dims}
    if strangers := [dim for dim, role in given.items() if role == "space" and dim not in dims]:
        raise ValueError(message("`axes` names {!r}, which is none of the dimensions {}", strangers[0], sorted(dims)))


def _opened(paths: Any, **options: Any) -> Any:
    """One variable as a DataArray, so that its model gives numbers and not dicts of one."""
    require_extra("xarray", "Reading files", "cli")
    from ..files import open_field

    fields = open_field(paths, **options)
    if options.get("time_axis") is not None:
        for array in fields.values():
            array.attrs[NOTE.format("time_axis")] = str(options["time_axis"])
    return next(iter(fields.values())) if len(fields) == 1 else fields


def _settled(data: Any, given: Mapping[Any, str]) -> Any:
    if not any(map(labelled.is_dataarray, _arrays(data))):
        return data
    from ..roles.settle import settled, variables_in

    if not isinstance(data, dict):
        return settled(data, given) if labelled.is_dataarray(data) or labelled.is_dataset(data) else data
    named = {name: array.rename(name) if labelled.is_dataarray(array) else array for name, array in data.items()}
    plain = {name: _settled(array, given) for name, array in named.items()}
    return data if all(plain[name] is named[name] for name in data) else type(data)(variables_in(plain))


def _arrays(data: Any) -> Iterator[Any]:
    yield from data.values() if isinstance(data, Mapping) else [data]
