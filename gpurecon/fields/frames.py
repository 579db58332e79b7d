"""pandas tables as labelled arrays, so that their names and dates count."""

from __future__ import annotations

import sys
from datetime import date
from typing import Any

import numpy as np

from ..backend import HostArray
from ..checks import require_extra
from ..roles import geographic_kind, is_time_name
from .layout import Variable


def is_pandas(data: Any) -> bool:
    return "pandas" in sys.modules and isinstance(data, sys.modules["pandas"].DataFrame | sys.modules["pandas"].Series)


def numbers(table: Any) -> HostArray:
    """The values, with NaN for pandas' own missing value."""
    kinds = {dtype.kind for dtype in ([table.dtype] if table.ndim == 1 else table.dtypes)}
    if not kinds <= set("biufc"):
        name = table.name if table.ndim == 1 else next(n for n, one in table.dtypes.items() if one.kind not in "biufc")
        raise TypeError(f"the table must hold numbers, but {name!r} does not; make it the index, or leave it out")
    values = table.to_numpy()
    return values if values.dtype != object else table.to_numpy(complex if "c" in kinds else float, na_value=np.nan)


def with_time_as_index(table: Any) -> Any:
    """A column of dates, or one called time, as the index."""
    if table.ndim == 2 and not is_time(table.index):
        for name, kind in table.dtypes.items():
            if kind.kind == "M" or str(name).lower() in ("time", "date", "datetime", "timestamp"):
                return table.set_index(name)
    return table


def is_time(index: Any) -> bool:
    is_dated = index.dtype.kind in "Mm" or hasattr(index, "to_timestamp") or (len(index) and isinstance(index[0], date))
    return bool(is_dated or str(index.name).lower() in ("t", "time", "date", "datetime", "timestamp"))


def as_times(index: Any) -> Any:
    """Periods, dates and their ISO spelling as timestamps."""
    if hasattr(index, "to_timestamp"):
        return index.to_timestamp()
    if index.dtype.kind in "OT" and len(index) and not hasattr(index[0], "calendar"):
        dates = sys.modules["pandas"].to_datetime(index, format="ISO8601", errors="coerce")
        return index if dates.isna().any() else dates
    return index


def as_training_data(table: Any, time_axis: Any) -> tuple[Any, Any]:
    """A DataArray, and its dimension of time. A table with no labels is a bare array."""
    table = _with_places_as_index(with_time_as_index(table))
    if _is_long(table):
        return _unstacked(table), time_axis
    if table.ndim == 1 or not any(map(has_labels, table.axes)):
        return numbers(table), time_axis
    axis = time_axis
    if axis not in range(-2, 2):
        found = [n for n, index in enumerate(table.axes) if (is_time(index) if axis is None else index.name == axis)]
        found = found or [n for n, index in enumerate(table.axes) if axis is None and as_times(index) is not index]
        if len(found) != 1 and (
            axis is not None or table.shape[1] > table.shape[0] or table.columns.dtype.kind in "OT"
        ):
            raise ValueError(
                f"cannot tell which axis of the table {table.shape} is time; give it dates as its index, or pass "
                "time_axis=0 if each row is a snapshot, or time_axis=1 if each column is"
            )
        axis = found[0] if len(found) == 1 else 1
    points = table.axes[1 - axis % 2]
    time = str(table.axes[axis].name or "time")
    return _labelled(table, int(axis % 2), time, str(points.name or "point")), time


def as_new_data(table: Any, variable: Variable) -> Any:
    """Snapshots, or a value for each point, to be matched to `variable` by their labels."""
    table, labels = _with_places_as_index(with_time_as_index(table)), variable.labels
    if _is_long(table) or (labels is not None and len(labels.dims) > 1 and table.ndim == 1 and table.index.nlevels > 1):
        return _unstacked(table)
    axis = next((n for n, index in enumerate(table.axes) if is_time(index)), None) if table.ndim == 2 else None
    if labels is None or len(labels.dims) > 1:
        return numbers(table if axis in (None, min(variable.time_axis, 1)) else table.T)
    (dim,) = labels.dims
    if axis is None and table.ndim == 2:
        known = labels.coords[dim].values if dim in labels.coords else ()
        named = [n for n, index in enumerate(table.axes) if has_labels(index) and index.isin(known).all()]
        axis = 1 - named[0] if len(named) == 1 else variable.time_axis
    return _labelled(table, axis, labels.time_dim, dim)


def _labelled(table: Any, time_axis: int | None, time: str, point: str) -> Any:
    require_extra("xarray", "Using the labels of a pandas table", "xarray")
    import xarray

    dims = [time if axis == time_axis else point for axis in range(table.ndim)]
    coords: dict[str, Any] = {}
    for dim, index in zip(dims, table.axes, strict=True):
        if index.nlevels > 1:
            coords |= {
                name or f"level{n}": (dim, np.asarray(index.get_level_values(n))) for n, name in enumerate(index.names)
            }
        elif dim == point and index.dtype.kind in "OT":
            coords[dim] = dim, np.array(index, str), {"cf_role": "timeseries_id"}
        elif has_labels(index):
            coords[dim] = dim, as_times(index) if dim == time else index
    return xarray.DataArray(numbers(table), coords, dims)


def _with_places_as_index(table: Any) -> Any:
    """Where times repeat, columns such as lat and lon say which place a row is for, and are no places themselves."""
    if table.ndim == 1 or table.index.nlevels > 1 or not (is_time(table.index) and table.index.has_duplicates):
        return table
    texts = [name for name, kind in table.dtypes.items() if kind.kind in "OT"]
    places = [name for name in table.columns if geographic_kind(name) or name in ("x", "y", "z", "depth")]
    keys = places or texts[:1]
    return (
        table.drop(columns=[name for name in texts if name not in keys]).set_index(keys, append=True) if keys else table
    )


def _is_long(table: Any) -> bool:
    """Whether it has a row for each time and place."""
    index = table.index
    return index.nlevels > 1 and any(is_time(level) or is_time_name(level.name) for level in index.levels)


def _unstacked(table: Any) -> Any:
    require_extra("xarray", "Using the labels of a pandas table", "xarray")
    plain = table.astype(float)
    return (plain.squeeze(axis=1) if plain.ndim == 2 else plain).to_xarray()


def has_labels(index: Any) -> bool:
    return index.name is not None or not index.equals(sys.modules["pandas"].RangeIndex(len(index)))
