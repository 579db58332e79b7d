"""A series: one number for each training snapshot."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..backend import HostArray, host_dtype, unmasked
from . import frames, labelled
from .intake import is_path
from .snapshots import Snapshots, as_array


def is_series(value: Any, snapshots: Snapshots, title: str) -> bool:
    """Whether `value` lies along time, and not on a grid. Labels tell, or else the shape."""
    variables, n_times = snapshots.layout.variables, snapshots.matrix.shape[1]
    if is_path(value) or _is_by_run(value, snapshots):
        return not is_path(value)
    if labelled.is_dataarray(value) and (labels := variables[0].labels):
        grids = {dim for variable in variables if variable.labels for dim in variable.labels.dims}
        if value.sizes.get(labels.time_dim, 1) > 1 or grids.intersection(value.dims):
            return not any(value.sizes[dim] > 1 for dim in grids.intersection(value.dims))
    if _dates(value, snapshots) is not None and (labelled.is_dataarray(value) or frames.is_time(value.index)):
        return True
    array = as_array(value.data if labelled.is_dataarray(value) else value, title)
    shape = tuple(size for size in array.shape if size > 1)
    fits_time = shape == (n_times,) or (len(shape) == 2 and sorted(shape) == sorted(_by_run(snapshots)))
    fits_grid = any(
        shape in ((one.size,), tuple(size for size in one.grid if size > 1))
        or (len(array.shape) in (0, len(one.grid)) and all(a in (1, b) for a, b in zip(array.shape, one.grid)))  # noqa: B905
        for one in variables
    )
    if fits_time and fits_grid and host_dtype(array).kind != "b":
        raise ValueError(
            f"{title} has shape {shape}, which fits both the snapshots and a grid. Give a series as a column of a "
            "pandas table with a time index, or weights in a dict by variable"
        )
    if not fits_time and not fits_grid:
        shapes = " or ".join(dict.fromkeys(str(one.grid) for one in variables))
        raise ValueError(
            f"{title} has the wrong length: a series needs a value for each of the {n_times} snapshots, and a mask the "
            f"shape {shapes}; got shape {tuple(array.shape)}"
        )
    return not fits_grid


def series_along(value: Any, snapshots: Snapshots, title: str) -> HostArray:
    """(M,), in the order of the snapshots. One with dates of its own is matched by those."""
    axis, n_times = snapshots.run_axis, snapshots.matrix.shape[1]
    if labelled.is_dataarray(value) and axis and axis.name in value.dims:
        value = value if axis.labels is None or axis.name not in value.coords else value.sel({axis.name: axis.labels})
        value = axis.split(value)
    if not _is_by_run(value, snapshots):
        return _part(value, snapshots, slice(0, n_times), title)
    parts = zip(value, snapshots.matrix.columns.parts, strict=True)
    return np.concatenate([_part(run, snapshots, span, f"{title} in run {n}") for n, (run, span) in enumerate(parts)])


def _part(value: Any, snapshots: Snapshots, span: slice, title: str) -> HostArray:
    values = unmasked(as_array(value.data if labelled.is_dataarray(value) else value, title)).squeeze()
    values, axis = values.astype(np.result_type(values, float)), snapshots.run_axis
    if values.ndim == 2 and axis:
        is_run_first = axis.position <= snapshots.layout.variables[0].time_axis
        is_run_first = is_run_first if values.shape[0] == values.shape[1] else values.shape[0] == axis.size
        values = (values if is_run_first else values.T).ravel()
    if (dates := _dates(value, snapshots)) is not None and values.ndim == 1:
        import pandas

        assert snapshots.times is not None
        known, wanted = pandas.Index(dates), pandas.Index(snapshots.times[_time_dim(snapshots)].values[span])
        if not known.equals(wanted):
            index = known.get_indexer(wanted) if known.is_unique and wanted.is_unique else np.full(len(wanted), -1)
            if (index < 0).any():
                raise ValueError(
                    f"{title} must have one value for each of the {len(wanted)} snapshots, matched by time; it has "
                    f"{len(known)}, and none of its own for {wanted[index.argmin()]}"
                )
            values = values[index]
    if values.shape != (span.stop - span.start,):
        raise ValueError(
            f"{title} has the wrong length: it needs a value for each of the {span.stop - span.start} snapshots; "
            f"got shape {values.shape}"
        )
    return values


def _is_by_run(value: Any, snapshots: Snapshots) -> bool:
    is_list = isinstance(value, list | tuple) and len(value) == len(snapshots.matrix.columns.parts)
    return is_list and all(np.ndim(run) == 1 for run in value)


def _by_run(snapshots: Snapshots) -> tuple[int, ...]:
    axis = snapshots.run_axis
    return () if axis is None else (axis.size, snapshots.matrix.shape[1] // axis.size)


def _time_dim(snapshots: Snapshots) -> str:
    labels = snapshots.layout.variables[0].labels
    return labels.time_dim if labels else ""


def _dates(value: Any, snapshots: Snapshots) -> Any:
    """Its labels along time, if the snapshots have some too."""
    if _time_dim(snapshots) not in (snapshots.times or {}):
        return None
    if frames.is_pandas(value) and value.ndim == 1 and frames.has_labels(value.index):
        import xarray

        value = xarray.DataArray(value.to_numpy(), {"time": frames.as_times(value.index).rename("time")}, ["time"])
    if not labelled.is_dataarray(value) or (value := value.squeeze()).ndim != 1 or value.dims[0] not in value.coords:
        return None
    return labelled.in_utc(value[value.dims[0]].variable, ("time",)).values
