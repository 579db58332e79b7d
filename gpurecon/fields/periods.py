"""Grouping times by a period, such as a month."""

from __future__ import annotations

from datetime import timedelta
from numbers import Real
from typing import Any

import numpy as np

from ..backend import HostArray
from ..messages import message
from .clock import dated

_CALENDAR = {"M": ("month", "monthly", "M", "MS", "ME"), "Y": ("year", "yearly", "Y", "YS", "YE")}
_SPELLED = {"hour": "1h", "hourly": "1h", "day": "1D", "daily": "1D", "week": "7D", "weekly": "7D"}
# Fixed periods count from here, so that a week starts on a Monday.
_FIRST_MONDAY = 4


def starts(times: HostArray, period: Any) -> HostArray:
    """Where the period of each time starts. A number is in days, or in the units of times that are numbers."""
    if (clock := dated(times)) is None:
        if times.dtype.kind not in "iuf" or not _is_length(period):
            text = "the reports' times are not dates, so `period` must be a number in their units; got {!r}"
            raise ValueError(message(text, period))
        return np.floor(times / period + 1e-9) * period
    if unit := _calendar_unit(period):
        if times.dtype.kind == "M":
            return times.astype(f"M8[{unit}]").astype(times.dtype)
        midnight = {"day": 1, "hour": 0, "minute": 0, "second": 0, "microsecond": 0} | (
            {"month": 1} if unit == "Y" else {}
        )
        return np.array([time.replace(**midnight) for time in times])
    length, seconds = round(days_in(period, clock.year) * 86400), np.round(clock.times * 86400)
    times = times.astype("M8[s]") if times.dtype.kind == "M" else times
    return later(times, -((seconds - _FIRST_MONDAY * 86400) % length) / 86400)


def later(times: HostArray, days: HostArray) -> HostArray:
    """Dates in any calendar, moved on to the second."""
    seconds = np.round(days * 86400).astype(np.int64)
    if times.dtype.kind == "M":
        return times + seconds.astype("m8[s]")
    return times + np.array([timedelta(seconds=count) for count in seconds.tolist()])


def days_in(period: Any, year: float | None) -> float:
    import pandas

    if unit := _calendar_unit(period):
        return (year or 0.0) / (12 if unit == "M" else 1)
    try:
        text = (
            _SPELLED.get(period.lower(), period if period[:1].isdigit() else f"1{period}")
            if isinstance(period, str)
            else period
        )
        days = period if _is_length(period) else pandas.Timedelta(text) / pandas.Timedelta(days=1)
    except (ValueError, TypeError):
        days = 0
    if not days * 86400 >= 1:
        text = '`period` must be "hour", "day", "week", "month", "year", or a length such as "6h" or "5D"; got {!r}'
        raise ValueError(message(text, period))
    return float(days)


def _calendar_unit(period: Any) -> str | None:
    word = period.removeprefix("1").strip() if isinstance(period, str) else ""
    return next((unit for unit, words in _CALENDAR.items() if word in words or (word.lower() in words[:2])), None)


def _is_length(period: Any) -> bool:
    return isinstance(period, Real) and not isinstance(period, bool) and 0 < period < np.inf  # type: ignore[operator]
