"""Refusing readings that no instrument can have meant."""

from __future__ import annotations

import numpy as np

from ..backend import HostArray, to_host
from ..fields import markers
from ..messages import either, message
from .observation import Observation
from .readings import Readings


def limits_of(extremes: HostArray, factors: tuple[float, ...]) -> HostArray:
    """(variables, 2): the training `extremes`. A component that was all round-off, such as w in a 2-D flow, may read
    as much as the others vary."""
    sizes = np.array(factors)[:, None]
    reach = (ranges := np.diff(extremes) * sizes).max()
    return extremes + np.where(ranges < 1e-6 * reach, reach / sizes, 0) * [-0.5, 0.5]


def impossible(values: HostArray, low: HostArray, high: HostArray) -> tuple[HostArray, HostArray]:
    """Which `values` are a usual marker outside [low, high]; and which are more than twice that range outside it.

    Real records overshoot by well under their range.
    """
    sizes = np.abs(values) if values.dtype.kind == "c" else values
    is_marker = (sizes < low) | (sizes > high) | np.isinf(sizes)
    if not is_marker.any():
        return is_marker, is_marker
    is_marker[is_marker] = markers.is_marker(sizes[is_marker])
    return is_marker, (sizes < low - 2 * (high - low)) | (sizes > high + 2 * (high - low)) | np.isinf(sizes)


def refuse_impossible(
    readings: Readings, observation: Observation, extremes: HostArray, *, markers_only: bool = False
) -> None:
    values = to_host(readings.values)
    low, high = observation.limits(limits_of(extremes, observation.space.factors)).T[:, :, None]
    is_marker, is_far = impossible(values, low, high)
    is_bad = is_marker if markers_only else is_marker | is_far
    if not is_bad.any():
        return
    channel, time = np.argwhere(is_bad)[0]
    variable = observation.space.layout.variables[observation.channel_variables[channel]]
    date = next((f" ({label.values.flat[time]})" for label in (readings.times or {}).values()), "")
    cause = (
        "a usual marker for a missing value"
        if is_marker[channel, time]
        else "perhaps in other units, or a marker for a missing value"
    )
    finding = (
        f"{observation.describe(observation.channel_sensors[channel])} reads {values[channel, time]:g}"
        f"{'' if variable.name is None else f' for {variable.name!r}'} at time {time}{date}, but training values lay "
        f"between {low[channel, 0]:g} and {high[channel, 0]:g}: {cause}. There are {is_bad.sum()} such in all."
    )
    remedy = either("Replace missing readings with NaN", "Leave missing values empty")
    other = "" if markers_only else message(", or {} if they are true", either("pass check=False", "give --no-check"))
    raise ValueError(message("{} {}{}", finding, remedy, other))
