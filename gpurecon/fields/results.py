"""Tables of points by times, back in the caller's shapes, labels and containers."""

from __future__ import annotations

from typing import Any

from ..backend import Array, Table, is_dask, namespace, to_host
from . import labelled
from .layout import Layout, Variable


def wrap(
    layout: Layout, tables: list[Table], times: labelled.Times | None, is_single: bool, dim: str | None = None
) -> Any:
    """`tables` are 2-D, one for each variable. `dim` names their other axis if it is not time."""
    arrays = []
    times = times and {name: label for name, label in times.items() if label.ndim == (not is_single)}
    for table, variable in zip(tables, layout.variables, strict=True):
        values = _shaped(table, variable, is_single)
        if variable.labels is not None:
            along = None if is_single else dim or variable.labels.time_dim
            values = labelled.to_dataarray(values if is_dask(values) else to_host(values), variable, along, times)
        arrays.append(values)
    return labelled.to_container(arrays, layout)


def _shaped(table: Table, variable: Variable, is_single: bool) -> Array:
    xp, n_times = namespace(table.array), table.shape[1]
    if is_single:
        return xp.reshape(table.array, variable.grid)
    if len(variable.grid) == 1:
        return table.array if table.time_axis == variable.time_axis else xp.permute_dims(table.array, (1, 0))
    if table.time_axis == 0:
        return xp.moveaxis(xp.reshape(table.array, (n_times, *variable.grid)), 0, variable.time_axis)
    return xp.moveaxis(xp.reshape(table.array, (*variable.grid, n_times)), -1, variable.time_axis)
