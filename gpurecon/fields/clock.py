"""The times of snapshots as plain numbers, whatever their calendar."""

from __future__ import annotations

from datetime import datetime, timedelta
from typing import Any, NamedTuple

import numpy as np

from ..backend import HostArray
from ..roles import is_forecast_start
from .labelled import Times

_YEAR = 365.2425
_YEARS = {"360_day": 360, "noleap": 365, "365_day": 365, "all_leap": 366, "366_day": 366, "julian": 365.25}


class Clock(NamedTuple):
    """`times` (T,) are days since 1970 if there is a `year`, its length in days, and else the caller's own numbers."""

    times: HostArray
    year: float | None = None

    def at(self, index: HostArray | None) -> Clock:
        return self if index is None else self._replace(times=self.times[index])


def clock_of(times: Times | None) -> Clock | None:
    """From the dates along time, or else from the numbers that label it. A missing date is NaN."""
    numbers = None
    for name, label in sorted((times or {}).items(), key=_rank):
        if clock := dated(label.values):
            return clock
        if label.dims in ((name,), ()) and label.dtype.kind in "iufm":
            numbers = numbers or numbered(label.values)
    return numbers


def _rank(item: tuple[str, Any]) -> tuple[bool, bool]:
    return is_forecast_start(*item), item[1].dims != (item[0],)


def given_clock(times: Any, count: int) -> Clock:
    """From the option `times`: dates, or numbers."""
    values = np.ravel(times)
    if len(values) != count:
        raise ValueError(f"times must give one date or number for each of the {count} snapshots; got {len(values)}")
    return dated(values.astype("M8") if values.dtype.kind == "U" else values) or numbered(values)


def dated(values: Any) -> Clock | None:
    values = np.ravel(values)
    if values.dtype.kind == "M":
        return Clock((values.astype("M8[s]") - np.datetime64("1970")) / np.timedelta64(1, "D"), _YEAR)
    if not (isinstance(first := values[0], datetime) or hasattr(first, "calendar")):
        return None
    if getattr(first, "tzinfo", None):
        return Clock(np.array([value.timestamp() for value in values]) / 86400, _YEAR)
    start = first.replace(year=1970, month=1, day=1, hour=0, minute=0, second=0, microsecond=0)
    days = np.array([(value - start) / timedelta(1) for value in values])
    return Clock(days, _YEARS.get(getattr(first, "calendar", ""), _YEAR))


def numbered(values: Any) -> Clock:
    values = np.ravel(values)
    return Clock(values / np.timedelta64(1, "D") if values.dtype.kind == "m" else values.astype(float))
