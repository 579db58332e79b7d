"""Readings as the caller holds them: checked on the way in, labelled on the way out."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..backend import HostArray, expand_masked, host_dtype, to_host, unmasked
from ..fields import frames, labelled
from ..fields.alignment import check_units
from ..fields.intake import is_path
from ..fields.layout import Layout, Variable
from ..fields.runs import RunAxis
from ..fields.snapshots import as_array, joined_times, restored, run_axis_of, variables_of
from .observation import Observation
from .reading_tables import as_readings, by_variable, check_names, matched, read_for


@dataclass(frozen=True, eq=False)
class Readings:
    """`values` (P, T) of the channels."""

    values: Any
    times: labelled.Times | None
    is_single: bool
    run_axis: RunAxis | None = None
    """The dimension that labelled readings of several runs came along."""

    def runs(self, layout: Layout) -> HostArray | None:
        """(T,): the run of each snapshot, if they are known to be of several."""
        labels = (self.times or {}).get(str(layout.run_axis))
        if labels is not None and labels.ndim:
            return np.unique(labels.values, return_inverse=True)[1]
        count = self.values.shape[1]
        return None if self.run_axis is None else np.arange(count) // (count // self.run_axis.size)


def from_caller(readings: Any, observation: Observation, *, allow_complex: bool = False) -> Readings:
    """To the host, with masked values as NaN."""
    layout, parts, times = observation.space.layout, [], None
    if is_path(readings):
        readings = as_readings(observation, read_for(observation, readings))
    elif frames.is_pandas(readings):
        readings = by_variable(readings, observation)
    if isinstance(layout.run_axis, str) and (axis := run_axis_of(readings, layout)):
        runs = [from_caller(run, observation, allow_complex=allow_complex) for run in axis.split(readings)]
        joined = np.concatenate([run.values for run in runs], axis=1)
        return Readings(joined, joined_times([run.times for run in runs], axis, layout, joined.shape[1]), False, axis)
    given = variables_of(readings, layout, "readings")
    for values, variable, which in zip(given, layout.variables, observation.sensors_of, strict=True):
        title = "readings" if layout.container == "array" else f"readings of {variable.name!r}"
        if labelled.is_dataarray(values) or frames.is_pandas(values):
            names = [observation.names[sensor] for sensor in which]
            values, dates = _unlabelled(values, variable, names, layout.station_names, title)
            if times and dates and not all(times[key].equals(dates[key]) for key in times.keys() & dates):
                raise ValueError(f"{title} are for other times than those before them; bring them to the same ones")
            times = times or dates
        values = unmasked(as_array(values, title))
        if values.ndim not in (1, 2) or len(values) != len(which) or (values.ndim == 2 and not values.shape[1]):
            raise ValueError(
                f"{title} must have shape ({len(which)}, T), or ({len(which)},) for one snapshot: a row for each "
                f"sensor, in the order of model.sensors; got shape {values.shape}"
            )
        if values.dtype.kind == "c" and observation.space.dtype.kind != "c" and not allow_complex:
            raise ValueError(f"{title} are complex, but the training data were real")
        parts.append(values)
    if len(shapes := {part.shape[1:] for part in parts}) > 1:
        raise ValueError(f"readings must have the same number of snapshots for each variable; got {sorted(shapes)}")
    values = np.concatenate(parts)[observation.has_data]
    return Readings(values.reshape(len(values), -1), times, values.ndim == 1)


def to_caller(readings: Readings, observation: Observation, *, are_values: bool = True) -> Any:
    """Unless they `are_values` of the variables, they get none of those' attributes."""
    layout, values = observation.space.layout, readings.values
    if not observation.has_data.all():
        is_mask = host_dtype(values).kind == "b"
        values = expand_masked((values * 1.0 if is_mask else values).mT, observation.has_data).mT
        values = values == 1 if is_mask else values
    parts = []
    for variable, which in zip(layout.variables, observation.sensors_of, strict=True):
        part, values = (
            values[: len(which), :],
            values[len(which) :, :] if len(which) < values.shape[0] else values[:0, :],
        )
        part = part[:, 0] if readings.is_single else part
        if variable.labels is not None:
            import xarray

            dim = "sensor" if len(layout.grids) == 1 else f"sensor_{variable.name}"
            coords = {dim: np.array(observation.names)[which], **labelled.in_own_zones(readings.times)}
            dims = (dim, variable.labels.time_dim)[: part.ndim]
            attrs = labelled.describing(variable.labels.attrs) if are_values else {}
            part = xarray.DataArray(to_host(part), coords, dims, variable.name, attrs)
        parts.append(part)
    result = labelled.to_container(parts, layout)
    return restored(result, readings.run_axis, layout) if layout.is_labelled else result


def _unlabelled(
    values: Any, variable: Variable, names: list[str], stations: Any, title: str
) -> tuple[Any, labelled.Times | None]:
    """Sensors first, and in the model's order if they are named. Other `stations` of the training data are left out."""
    if frames.is_pandas(values):
        values, index = matched(values, names, stations, title)
        if variable.labels is None or index is None or not frames.has_labels(index):
            return values, None
        import xarray

        time = variable.labels.time_dim
        return values, {time: labelled.in_utc(xarray.IndexVariable(time, index), (time,))}
    dim = next((dim for dim in values.dims if str(dim).startswith("sensor")), None)
    if dim is None and values.ndim:
        dim = next((dim for dim in values.dims if dim != labelled.time_dim(values)), values.dims[0])
    if dim is None:
        return values.values, None
    if dim in values.coords and values[dim].dtype.kind in "OUT":
        check_names(values[dim].to_index(), names, stations, title)
        values = values.reindex({dim: names})
    values = values.transpose(dim, ...)
    if variable.labels is None:
        return values.values, None
    check_units(values, variable.labels, title)
    return values.values, labelled.times_along(
        values, values.dims[1] if values.ndim > 1 else None, variable.labels.time_dim
    )
