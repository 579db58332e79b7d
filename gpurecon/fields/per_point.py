"""Options that give a value for each point: weights, masks, prices and noise."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..backend import HostArray, unmasked
from ..messages import keyword, message
from . import frames, labelled
from .alignment import aligned
from .layout import Layout, Variable
from .snapshots import variables_of


def per_row(value: Any, layout: Layout, name: str) -> HostArray:
    """`value` for every row, as floats: from one number, an array on the grid, or a dict of those by variable."""
    if isinstance(value, Mapping):
        values = variables_of(value, layout, name)
    else:
        sizes = [variable.size for variable in layout.variables]
        if len(layout.grids) > 1 and getattr(value, "shape", None) == (sum(sizes),):
            return _floats(value, name)
        values = [value] * len(sizes)
    return np.concatenate([on_grid(*pair, name) for pair in zip(values, layout.variables, strict=True)])


def on_grid(value: Any, variable: Variable, name: str) -> HostArray:
    """`value` at each point of `variable`, flat. Masked values become NaN."""
    if isinstance(value, str | os.PathLike):
        value = _static(value, variable)
    elif frames.is_pandas(value):
        value = frames.as_new_data(value, variable)
    if labelled.is_dataarray(value) and (labels := variable.labels):
        value = aligned(value, variable, keyword(name), partial=True)
        value = value.squeeze([dim for dim in value.dims if dim not in labels.dims and value.sizes[dim] == 1])
        if extra := [dim for dim in value.dims if dim not in labels.dims]:
            raise ValueError(
                message("{} must lie on the dimensions {}; it also has {}", keyword(name), list(labels.dims), extra)
            )
        value = value.expand_dims([dim for dim in labels.dims if dim not in value.dims]).transpose(*labels.dims)
    values, grid = _floats(value, name), variable.grid
    if values.shape == (variable.size,) or values.shape == tuple(size for size in grid if size > 1):
        return values.ravel()
    if values.ndim and (
        values.ndim != len(grid) or any(a not in (1, b) for a, b in zip(values.shape, grid, strict=True))
    ):
        text = "{} must be one number or have the grid's shape {}; got shape {}"
        raise ValueError(message(text, keyword(name), grid, values.shape))
    return np.broadcast_to(values, grid).ravel()


def _static(path: Any, variable: Variable) -> Any:
    """The map in a file. One with no names for its dimensions lies on the grid as it is."""
    from ..files import open_static

    static = open_static(path)
    return static if variable.labels and set(static.dims) & set(variable.labels.dims) else static.values


def require(values: HostArray, is_good: HostArray, name: str, rule: str) -> None:
    if not is_good.all():
        text = "{} must be {} at every point that has data; got {}"
        raise ValueError(message(text, keyword(name), rule, values[is_good.argmin()]))


def at_least_zero(values: HostArray, name: str) -> HostArray:
    require(values, np.isfinite(values) & (values >= 0), name, "finite and at least 0")
    return values


def _floats(value: Any, name: str) -> HostArray:
    values = unmasked(value)
    if values.dtype.kind not in "biuf":
        raise TypeError(message("{} must hold real numbers; got values of type {}", keyword(name), values.dtype))
    return values.astype(float, copy=False)
