"""A span of time, such as all that follows a solver's start-up."""

from __future__ import annotations

from typing import Any

import numpy as np
import xarray

from ..backend import HostArray
from ..messages import message
from ..roles.coordinates import holds_dates
from .times import time_text

Span = tuple[Any, Any]
"""The first and the last time, both included. Either may be None."""


def checked_span(span: Any) -> Span | None:
    span = (span.start, span.stop) if isinstance(span, slice) else span
    if span is not None and not (isinstance(span, tuple | list) and len(span) == 2):
        raise ValueError(message("`span` must be the first and the last time, either None; got {!r}", span))
    return None if span is None else (span[0], span[1])


def within(times: HostArray, span: Span) -> HostArray:
    """Which of the dates or numbers `times` lie in `span`. A year or a month as its end includes all of that."""
    are_dates = holds_dates(xarray.Variable("time", times))
    try:
        if not are_dates:
            first, last = (
                float(default if end is None else end) for end, default in zip(span, ("-inf", "inf"), strict=True)
            )
            # Some formats keep times in single precision.
            slack = np.abs(times) * 1.2e-7 * (times.dtype.kind == "f" and bool((times == times.astype("f4")).all()))
            return (times >= first - slack) & (times <= last + slack)
        rising = np.unique(times)
        ends = (str(end) if isinstance(end, int) else end for end in span)
        return np.isin(times, xarray.DataArray(rising, {"time": rising}, "time").sel(time=slice(*ends)).values)
    except (ValueError, TypeError, KeyError) as error:
        kind = "dates" if are_dates else "numbers"
        text = "`span` is from {} to {}, but the times are {} such as {}"
        raise ValueError(message(text, *_ends(span), kind, time_text(times[0]))) from error


def empty_span(span: Span, times: HostArray) -> ValueError:
    text = "`span` from {} to {} holds no snapshot; the times run from {} to {}"
    return ValueError(message(text, *_ends(span), time_text(times.min()), time_text(times.max())))


def _ends(span: Span) -> list[Any]:
    return [word if end is None else end for end, word in zip(span, ("the start", "the end"), strict=True)]
