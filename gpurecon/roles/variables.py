"""Which variables of a Dataset are fields, and which only describe them."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from .coordinates import is_position, is_time, is_time_name, named_by
from .dimensions import time_dim

if TYPE_CHECKING:
    import xarray

PART_OF, COMPONENT, N_COMPONENTS = "gpurecon_part_of", "gpurecon_component", "gpurecon_components"
"""Attributes of a variable that was split from another: that one's name; for a vector, its label and their number."""


def label_names(variables: Mapping[Any, xarray.Variable]) -> list[Any]:
    """The coordinates and projections, whether or not a field lists them. No value is read."""
    listed = {
        name for one in variables.values() for key in ("coordinates", "grid_mapping") for name in named_by(one, key)
    }
    return [
        name
        for name, variable in variables.items()
        if name in (*variable.dims, *listed)
        or (variable.ndim < 2 and is_time(name, variable))
        or (is_position(name, variable) and not any(map(is_time_name, variable.dims)))
    ]


def field_names(dataset: xarray.Dataset, time: Any = None) -> list[str]:
    """The data variables that are numeric fields over time: no bounds, series, static masks or text.

    `time` is a dimension that the caller has named as time.

    Examples
    --------
    >>> import xarray
    >>> field_names(xarray.Dataset({"sst": (("time", "x"), [[1.0, 2.0]]), "mask": ("x", [1, 0])}))
    ['sst']
    """
    arrays = {name: dataset[name] for name in numeric_names(dataset)}
    return [name for name, array in arrays.items() if array.ndim > 1 and (time in array.dims or time_dim(array))]


def numeric_names(dataset: xarray.Dataset) -> list[str]:
    """The numeric data variables that are not the bounds of a coordinate."""
    bounds = {
        name for one in dataset.variables.values() for key in ("bounds", "climatology") for name in named_by(one, key)
    }
    return [
        str(name)
        for name, variable in dataset.data_vars.variables.items()
        if variable.dtype.kind in "iufc"
        and name not in bounds
        and not re.search(r"(^|_)(bnds|bounds)(_|$)", str(name).lower())
    ]


def attributes_of(array: xarray.DataArray) -> dict[str, Any]:
    """The attributes of `array`, with `grid_mapping` if and only if the variable that it names has come along."""
    attrs = {key: value for key, value in array.attrs.items() if key != "grid_mapping"}
    names = named_by(array, "grid_mapping")
    if names and all(name in array.coords for name in names):
        return attrs | {"grid_mapping": array.attrs.get("grid_mapping") or array.encoding["grid_mapping"]}
    own = [name for name, label in array.coords.variables.items() if "grid_mapping_name" in label.attrs]
    return attrs | ({"grid_mapping": own[0]} if len(own) == 1 else {})
