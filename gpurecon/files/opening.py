"""Opening fields and masks from users' files."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import xarray

from .. import roles
from .atomic import PathLike
from .contents import Contents
from .gathering import Gathering
from .layout import bare_positions, fixed_labels
from .packing import small_values, value_attributes
from .sources import find_sources
from .span import Span, checked_span
from .stepped import is_stepped


def open_field(
    paths: PathLike | Iterable[PathLike],
    *,
    variables: Sequence[str] = (),
    time_axis: int | str | None = None,
    coords: Sequence[str] = (),
    as_runs: bool = False,
    span: Span | None = None,
    axes: Mapping[str, str] | None = None,
    dayfirst: bool | None = None,
    decimal: str | None = None,
) -> xarray.Dataset:
    """Open fields from files, joined in time order. Values are read when, and as far as, they are indexed.

    Parameters
    ----------
    paths
        Files or folders of NetCDF, Zarr, HDF5, NumPy, MATLAB, GRIB, OpenFOAM, VTK, XDMF, EnSight or text tables.
    variables
        The fields wanted. Needed if there are several. A vector gives a variable for each component.
    time_axis
        The axis that is time, by number or by name. Needed for a bare array, unless it is
        (points, snapshots) with no more snapshots than points. "file" makes each file one snapshot.
    coords
        The arrays that hold positions. Those called x, y, z, lat or lon are found unasked.
        For a table of stations, the path of their list.
    as_runs
        Whether each of `paths` is a run of its own. They follow each other in time, numbered by a coordinate `run`.
    span
        The first and the last time to keep, either None: dates, the files' own numbers, or else positions from 0.
    axes
        As for `fit`: "space", "component" or "run" for a dimension whose name does not tell.
    dayfirst, decimal
        For text tables, as for `read_readings`.

    Returns
    -------
    xarray.Dataset
        The fields as floats, NaN where missing, with their coordinates. It keeps no input open.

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
    gathering = Gathering(variables, time_axis, coords, checked_span(span), roles.checked_axes(axes), dayfirst, decimal)
    groups = list(paths) if as_runs and not isinstance(paths, str | os.PathLike) else [paths]
    for run, group in enumerate(groups):
        sources = find_sources(group)
        gathering.inputs += [os.path.abspath(part) for source in sources for part in source.parts]
        if is_stepped(sources[0], decimal):
            gathering.add_series(sources, run)
        else:
            alike = Counter(source.pattern for source in sources)
            for source in sources:
                gathering.add_file(source, alike[source.pattern], run)
    return gathering.dataset()


def open_series(paths: PathLike | Iterable[PathLike], name: str, **options: Any) -> xarray.DataArray:
    """One number for each time: the variable `name`, or the column of that name in a table.

    The `options` are those of `open_field`, but for `variables`, `time_axis` and `coords`.
    """
    given: Any = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    sources = find_sources(given[0] if given and options.get("as_runs") else given)
    if sources[0].kind == "table":
        (table,) = open_field(given, **options).values()
        columns = {str(column).casefold(): column for column in table["station"].values.tolist()}
        if name.casefold() not in columns:
            raise ValueError(f"{sources[0]} has no column {name!r}; it has {', '.join(columns.values())}.")
        return table.sel(station=columns[name.casefold()], drop=True)
    if sources[0].kind == "mesh":
        raise ValueError(f"{sources[0]} is a mesh, which holds no series; give {name} in a table, as FILE:COLUMN.")
    for source in sources:
        with source.opened() as arrays:
            contents = Contents(source, arrays)
            if contents.find(name) or source is sources[-1]:
                array = arrays[contents.require(name)]
                break
    axis = int(np.argmax(array.shape)) if array.dims is None and array.shape else None
    (series, *others) = open_field(given, variables=[name], time_axis=axis, **options).values()
    kinds = roles.dimension_roles(series, options.get("axes") or {})
    across = [dim for dim in series.dims if kinds[dim] not in ("time", "run")]
    if others or any(series.sizes[dim] > 1 for dim in across):
        raise ValueError(f"{name} is a field of shape {array.shape}, not a series; give a box or a mask for its mean.")
    return series.squeeze(across, drop=True)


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
