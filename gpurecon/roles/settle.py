"""Labelled data in their plain form: one time, dimensions of space, and a variable for each component.

Files and the caller's own xarray objects both come through here. No value is read, and a second pass changes nothing.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial, reduce
from typing import Any

import numpy as np
import xarray

from . import dates, flags, lazy
from .coordinates import geographic_claim, holds_dates, is_forecast_start, is_position
from .dimensions import dimension_roles, time_dim
from .variables import COMPONENT, N_COMPONENTS, PART_OF, label_names, numeric_names

_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}


def settled(data: Any, given: Mapping[Any, str]) -> Any:
    """A DataArray or Dataset; the same object if it is plain already. `given` has the roles that options settle."""
    if isinstance(data, xarray.DataArray):
        return _settled_array(_with_plain_labels(data, given), given)
    if labels := [name for name in label_names(data.variables) if name in data.data_vars]:
        data = data.set_coords(labels)
    if (name := dates.spelled_name(data.variables)) and data[name].ndim:
        dim = data[name].dims[0]
        if (times := dates.from_text(dim, data[name].values)) is not None:
            data = data.drop_vars(name).assign_coords({dim: dates.decode_times(times)})
    data = _with_plain_labels(data, given)
    arrays = {name: data[name] for name in numeric_names(data) if data[name].ndim > 1}
    plain = {name: _settled_array(array, given) for name, array in arrays.items()}
    if all(plain[name] is array for name, array in arrays.items()):
        return data
    return xarray.Dataset(variables_in(plain), attrs=data.attrs)


def variables_in(arrays: Mapping[Any, Any]) -> dict[Any, Any]:
    """`arrays`, with the components in the place of each vector, which `settled` turned into a Dataset."""
    found = {}
    for name, array in arrays.items():
        for key, part in array.items() if isinstance(array, xarray.Dataset) else [(name, array)]:
            if key in found:
                raise ValueError(f"{key!r} is both a variable and the component of a vector; rename one of them")
            found[key] = part
    return found


def components(
    name: Any, labels: Any, attrs: Mapping[Any, Any], *, is_vector: bool = True
) -> dict[str, dict[str, Any]]:
    """The name and the attributes of each component. `labels` are the texts or numbers that tell them apart."""
    labels = np.asarray(labels)
    texts = "xyz"[: len(labels)] if labels.dtype.kind in "iuf" and len(labels) <= 3 else labels.astype(str).tolist()
    return {
        (text if name is None else f"{name}_{text}"): {**attrs, PART_OF: str(name or "")}
        | ({COMPONENT: text, N_COMPONENTS: len(texts)} if is_vector else {})
        for text in texts
    }


def fixed_position(title: str, name: Any, label: xarray.Variable, time: Any) -> xarray.Variable | None:
    """A coordinate that a model repeats at every step, without time. None if it changes, as heights may."""
    ends = [label.isel({time: at}).to_base_variable().load() for at in (0, label.sizes[time] // 2, -1)]
    if all(np.array_equal(ends[0].values, end.values, equal_nan=True) for end in ends[1:]):
        return ends[0]
    if label.ndim > 2 and geographic_claim(name, label, "latitude") + geographic_claim(name, label, "longitude"):
        raise ValueError(f"{title} changes along {time}: the grid moves, so a sensor has no one place on it")
    return None


def _with_plain_labels(data: Any, given: Mapping[Any, str]) -> Any:
    for name, label in dict(data.coords.variables).items():
        if dates.is_in_digits(label):
            data = data.assign_coords({name: dates.decode_times(label.to_base_variable())})
        elif label.ndim > 1 and name in label.dims:
            # FVCOM's siglay is (siglay, node), but xarray can only index by a label of one dimension.
            first = label.isel({dim: 0 for dim in label.dims if dim != name})
            is_level = bool((label == first).all())
            data = data.drop_vars(name).assign_coords({name: first} if is_level else {f"{name}_value": label})
        elif label.ndim > 1 and label.dtype.kind in "iuf" and is_position(name, label):
            time = next((dim for dim, role in given.items() if role == "time"), None) or time_dim(data)
            if time in label.dims and (fixed := fixed_position(str(name), name, label, time)) is not None:
                data = data.assign_coords({name: fixed})
    return data


def _settled_array(array: xarray.DataArray, given: Mapping[Any, str]) -> Any:
    if "flag_values" in array.attrs and (marks := flags.flags(array.attrs, array.encoding | array.attrs)).size:
        # Packing that is still among the attributes has not been undone.
        marks = flags.unpacked(marks, array.encoding)
        array = _like(array, lazy.mapped(partial(_without, marks), array.variable))
        array.attrs = {key: value for key, value in array.attrs.items() if not key.startswith("flag_")}
    if all(dim in given for dim in array.dims if dim != "time") and "component" not in given.values():
        return array
    roles = dimension_roles(array, given)
    dims = {role: dim for dim, role in roles.items()}
    if "version" in dims:
        merged = lazy.mapped(partial(_first_present, dim=dims["version"]), array.variable, removes=dims["version"])
        array = _like(array, merged)
    if "lead" in dims and "time" in dims:
        array = _by_valid_time(array, dims["time"], dims["lead"])
    elif (dim := dims.get("time")) in array.coords and (valid := _valid_times(array, dim)) is not None:
        array = array.assign_coords({dim: valid})
    if "component" not in dims or not {"space", "level", "unknown"} & set(dims):
        return array
    dim = dims["component"]
    parts = components(array.name, array[dim].values, array.attrs, is_vector=not str(dim).startswith("variable"))
    return xarray.Dataset(
        {name: array.isel({dim: n}, drop=True).assign_attrs(attrs) for n, (name, attrs) in enumerate(parts.items())}
    )


def _first_present(values: xarray.Variable, dim: Any) -> xarray.Variable:
    """ERA5 has its final values in the first version, and provisional ones in the next where those are missing."""
    return reduce(xarray.Variable.fillna, (values.isel({dim: number}) for number in range(values.sizes[dim])))


def _without(marks: Any, values: xarray.Variable) -> xarray.Variable:
    for mark in marks.tolist():
        values = values.where(abs(values - mark) > 1e-6 * abs(mark))
    return values


def _valid_times(array: xarray.DataArray, dim: Any) -> xarray.Variable | None:
    """The dates that snapshots are for, where `dim` only has the start of their forecast or the time since."""
    label = array[dim].variable
    if holds_dates(label) and not is_forecast_start(dim, label):
        return None
    known = array.coords.variables.get("valid_time")
    if known is None or known.dims != (dim,) or not holds_dates(known) or known.equals(label):
        return None
    return known.to_base_variable()


def _by_valid_time(array: xarray.DataArray, start: Any, lead: Any) -> xarray.DataArray:
    """Forecasts that do not overlap are one record. Others stay as they are, and are refused later."""
    starts, leads = array[start].values, array[lead].values
    if leads.dtype.kind != "m":
        if not (unit := _SECONDS.get(str(array[lead].attrs.get("units", "?"))[:1].lower())):
            return array
        leads = np.round(leads.astype(float) * unit).astype("m8[s]")
    if not holds_dates(array[start].variable):
        return array
    valid = starts[:, None] + (leads if starts.dtype.kind == "M" else leads.astype("m8[s]").astype(object))
    times, firsts = np.unique(valid, return_index=True)
    if len(times) < valid.size:
        return array
    values = lazy.paired(array.variable, start, lead, np.array(np.unravel_index(firsts, valid.shape)))
    return _like(array, values, start).assign_coords({start: (start, times)})


def _like(array: xarray.DataArray, values: xarray.Variable, changed: Any = None) -> xarray.DataArray:
    """`values` with those of the labels of `array` that still fit them."""
    dims = set(values.dims) - {changed}
    labels = {name: label for name, label in array.coords.variables.items() if set(label.dims) <= dims}
    result = xarray.DataArray(values, labels, name=array.name)
    result.encoding = array.encoding
    return result
