"""Readings as the caller holds them: checked on the way in, labelled on the way out."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..backend import Array, HostArray, spread_out, to_host, unmasked
from ..fields import labelled
from ..fields.alignment import check_units
from ..fields.layout import Variable
from ..fields.snapshots import as_array, variables_of
from .network import Network

MARKERS = (-999.0, -999.9, -999.99, -99.9, -99.99, -9999.0, -9999.9, -99999.0, -32768.0, -32767.0)
"""Numbers that instruments write for "no value"; so do their opposites of four digits or more."""
_ALL_MARKERS = np.array([*MARKERS, *(-marker for marker in MARKERS if marker < -9000), 1e20, 9.96921e36, -9.96921e36])


@dataclass(frozen=True, eq=False)
class Readings:
    """`values` (P, T) of the live channels."""

    values: Any
    times: labelled.Times | None
    is_single: bool


def from_caller(readings: Any, network: Network, *, allow_complex: bool = False) -> Readings:
    """To the host, with masked values as NaN."""
    layout, parts, times = network.space.layout, [], None
    given = variables_of(readings, layout, "readings")
    for values, variable, (which, _) in zip(given, layout.variables, network.channels, strict=True):
        title = "readings" if layout.container == "array" else f"readings of {variable.name!r}"
        if labelled.is_dataarray(values):
            values, own_times = _unlabelled(values, variable, [network.names[sensor] for sensor in which], title)
            times = times or own_times
        values = unmasked(as_array(values, title))
        if values.ndim not in (1, 2) or len(values) != len(which) or (values.ndim == 2 and not values.shape[1]):
            raise ValueError(
                f"{title} must have shape ({len(which)}, T), or ({len(which)},) for one snapshot: a row for each "
                f"sensor, in the order of model.sensors; got shape {values.shape}"
            )
        if values.dtype.kind == "c" and network.space.dtype.kind != "c" and not allow_complex:
            raise ValueError(f"{title} are complex, but the training data were real")
        parts.append(values)
    if len(shapes := {part.shape[1:] for part in parts}) > 1:
        raise ValueError(f"readings must have the same number of snapshots for each variable; got {sorted(shapes)}")
    values = np.concatenate(parts)[network.is_live]
    return Readings(values.reshape(len(values), -1), times, values.ndim == 1)


def to_caller(readings: Readings, network: Network) -> Any:
    layout, values = network.space.layout, readings.values
    if not network.is_live.all():
        values = spread_out(values.mT, network.is_live).mT
    parts = []
    for variable, (which, _) in zip(layout.variables, network.channels, strict=True):
        part, values = (
            values[: len(which), :],
            values[len(which) :, :] if len(which) < values.shape[0] else values[:0, :],
        )
        part = part[:, 0] if readings.is_single else part
        if variable.labels is not None:
            import xarray

            dim = "sensor" if len(layout.grids) == 1 else f"sensor_{variable.name}"
            coords = {dim: np.array(network.names)[which], **(readings.times or {})}
            dims = (dim, variable.labels.time_dim)[: part.ndim]
            part = xarray.DataArray(
                to_host(part), coords, dims, variable.name, labelled.describing(variable.labels.attrs)
            )
        parts.append(part)
    return labelled.to_container(parts, layout)


def refuse_impossible(readings: Readings, network: Network, extremes: HostArray, *, markers_only: bool = False) -> None:
    """With lo and hi a variable's training extremes and R their distance, refuse what is outside
    [lo - 2R, hi + 2R], and a usual marker outside [lo, hi]. Real records overshoot by well under R."""
    values: Array = to_host(readings.values)
    numbers = network.variables
    low, high = extremes[numbers].T[:, :, None]
    sizes = np.abs(values) if values.dtype.kind == "c" else values
    if network.measurement is not None:
        low, high = np.full_like(low, -np.finfo(float).max / 8), np.full_like(high, np.finfo(float).max / 8)
    is_outside = (sizes < low) | (sizes > high)
    if not is_outside.any():
        return
    is_marker = np.zeros_like(is_outside)
    is_marker[is_outside] = np.isclose(sizes[is_outside, None], _ALL_MARKERS, rtol=1e-7, atol=0).any(axis=1)
    is_far = (sizes < low - 2 * (high - low)) | (sizes > high + 2 * (high - low))
    is_bad = is_marker if markers_only else is_marker | is_far
    if not is_bad.any():
        return
    channel, time = np.argwhere(is_bad)[0]
    sensor, variable = network.owners[channel], network.space.layout.variables[numbers[channel]]
    place = f" (row {sensor} of the readings, point {network.places[sensor]})" if len(network.places) else ""
    date = next((f" ({label.values.flat[time]})" for label in (readings.times or {}).values()), "")
    cause = (
        "a usual marker for a missing value"
        if is_marker[channel, time]
        else "perhaps in other units, or a marker for a missing value"
    )
    raise ValueError(
        f"sensor {network.names[sensor]}{place} reads {values[channel, time]:g}"
        f"{'' if variable.name is None else f' for {variable.name!r}'} at time {time}{date}, but training values lay "
        f"between {low[channel, 0]:g} and {high[channel, 0]:g}: {cause}. There are {is_bad.sum()} such in all. "
        f"Replace missing readings with NaN{'' if markers_only else ', or pass check=False if they are true'}"
    )


def _unlabelled(values: Any, variable: Variable, names: list[str], title: str) -> tuple[Any, labelled.Times | None]:
    """Sensors first, and in the model's order if they are named."""
    dim = next((dim for dim in values.dims if str(dim).startswith("sensor")), None)
    if dim is None and values.ndim:
        dim = next((dim for dim in values.dims if dim != labelled.time_dim(values)), values.dims[0])
    if dim is None:
        return values.values, None
    if dim in values.coords and values[dim].dtype.kind in "OUT":
        if unknown := sorted(set(values[dim].values.tolist()) - set(names)):
            raise ValueError(f"{title} name the sensors {unknown}, which the model lacks; it has {names}")
        values = values.reindex({dim: names})
    values = values.transpose(dim, ...)
    if variable.labels is None:
        return values.values, None
    check_units(values, variable.labels, title)
    return values.values, labelled.times_along(
        values, values.dims[1] if values.ndim > 1 else None, variable.labels.time_dim
    )
