"""Readings in a pandas table or a file, matched to the sensors by name."""

from __future__ import annotations

from typing import Any

from ..backend import HostArray
from ..fields import frames
from ..fields.intake import note
from .observation import Observation


def read_for(observation: Observation, path: Any, dayfirst: bool | None = None, decimal: str | None = None) -> Any:
    """The ReadingsTable in a file."""
    from ..files import read_readings

    layout = observation.space.layout
    if observation.space.dtype.kind == "c":
        raise ValueError("the model's field is complex, which a table cannot hold; give model.predict an array")
    return read_readings(
        path,
        observation.names,
        variables=[str(name) for name in layout.names if name is not None],
        dayfirst=dayfirst,
        decimal=decimal,
        calendar=note(layout, "calendar"),
        stations=layout.station_names or (),
    )


def as_readings(observation: Observation, table: Any) -> Any:
    """A ReadingsTable as `predict` takes readings."""
    import xarray

    parts = zip(table.values.values(), observation.sensors_of, strict=True)
    times: dict[str, Any] = {} if table.times is None else {"time": table.times}
    arrays = [xarray.DataArray(values[which], times, ("sensor", "time")) for values, which in parts]
    return observation.space.layout.by_variable(arrays)


def by_variable(table: Any, observation: Observation) -> Any:
    """One table for several variables has the columns of the template, such as S01_u."""
    layout, table = observation.space.layout, frames.with_time_as_index(table)
    if len(layout.variables) == 1:
        return table
    columns = {f"{sensor}_{name}": (name, sensor) for name in layout.names for sensor in observation.names}
    axis = table.ndim - 1 if table.axes[-1].isin(list(columns)).any() else 0
    if unknown := [label for label in table.axes[axis] if label not in columns]:
        raise ValueError(f"readings of several variables are named like {next(iter(columns))!r}; got {unknown[0]!r}")
    parts = {}
    for name in layout.names:
        own = [label for label in table.axes[axis] if columns[label][0] == name]
        parts[name] = table.reindex(own, axis=axis).set_axis([columns[label][1] for label in own], axis=axis)
    return parts


def matched(table: Any, names: list[str], stations: Any, title: str) -> tuple[HostArray, Any]:
    """(P, T) or (P,) in the order of `names`, and the index along time. Without any names the order stays."""
    table = frames.with_time_as_index(table)
    timed = [axis for axis, index in enumerate(table.axes) if table.ndim == 2 and frames.is_time(index)]
    free = [axis for axis in range(table.ndim) if axis not in timed[:1]]
    texts = [
        axis for axis in free if table.axes[axis].dtype.kind in "OT" or table.axes[axis].astype(str).isin(names).all()
    ]
    axis = max(texts or free[:1], key=lambda axis: table.axes[axis].astype(str).isin(names).sum())
    table = table.T if axis else table
    if texts and (
        table.index.astype(str).isin(names).any() or table.ndim == 1 or frames.as_times(table.index) is table.index
    ):
        labels = table.index.astype(str)
        check_names(labels, names, stations, title)
        table = table.set_axis(labels).reindex(names)
    elif texts:
        table = table.T
    return frames.numbers(table), frames.as_times(table.columns) if table.ndim == 2 else None


def check_names(labels: Any, names: list[str], stations: Any, title: str) -> None:
    """Each of the pandas index `labels` must be one sensor's, or that of another station of the training data."""
    if unknown := sorted(set(labels) - {*names, *(stations or ())}):
        raise ValueError(f"{title} name the sensors {unknown}, which the model lacks; it has {names}")
    if labels.has_duplicates:
        raise ValueError(f"{title} name the sensor {labels[labels.duplicated()][0]!r} twice; keep one")
