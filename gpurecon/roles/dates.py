"""Times as models store them, turned into dates."""

from __future__ import annotations

import re
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray

_DIGITS = "day as %Y%m%d.%f"
_TEXT = re.compile(r"(\d{4})-(\d\d)-(\d\d)[_T ](\d\d):(\d\d):(\d\d)(\.\d*)?Z?")


def decode_times(times: xarray.Variable, use_cftime: bool | None = None) -> xarray.Variable:
    """Dates in the file's calendar, or the stored numbers if their units give none ("months since")."""
    if times.dtype.kind not in "iuf":
        return times
    with warnings.catch_warnings():
        # They only say that a date is outside NumPy's range, or that its origin is spelled loosely.
        warnings.simplefilter("ignore")
        try:
            counted = _from_digits(times) if is_in_digits(times) else times
            return xarray.coders.CFDatetimeCoder(use_cftime=use_cftime).decode(counted).load()
        except (ValueError, OverflowError):
            return times


def is_in_digits(times: Any) -> bool:
    """Whether 19790131.75 stands for 31 January 1979 at 18:00, as ICON and CDO write."""
    return bool(times.attrs.get("units") == _DIGITS)


def spelled_name(arrays: Mapping[Any, Any]) -> str | None:
    """The variable in which WRF and FVCOM spell out their dates. Their numeric times are rounded to float32."""
    return "Times" if "Times" in arrays and arrays["Times"].dtype.kind in "SU" else None


def from_text(dim: Any, texts: Any) -> xarray.Variable | None:
    """Times to be decoded, from (T,) strings or (T, length) characters. None unless all are dates."""
    words = ["".join(np.atleast_1d(text).astype(str)).strip() for text in texts]
    matches = [match for word in words if (match := _TEXT.fullmatch(word))]
    if not matches or len(matches) < len(words):
        return None
    parts = np.array([[float(part or 0) for part in match.groups()] for match in matches])
    try:
        return _counted(dim, parts[:, :3].astype(int), parts[:, 3:] @ [3600, 60, 1, 1], {})
    except ValueError:
        return None


def _from_digits(times: xarray.Variable) -> xarray.Variable:
    days, shares = np.divmod(times.values.astype(float).ravel(), 1)
    dates = days.astype(int)[:, None] // [10_000, 100, 1] % [10**9, 100, 100]
    return _counted(times.dims, dates, np.round(shares * 86400), times.attrs)


def _counted(dims: Any, dates: Any, seconds: Any, attrs: Mapping[Any, Any]) -> xarray.Variable:
    """From rows of year, month and day, and the seconds since midnight."""
    import cftime

    calendar = attrs.get("calendar", "proleptic_gregorian")
    days = [cftime.datetime(year, month, day, calendar=calendar) for year, month, day in dates.tolist()]
    units = f"seconds since {days[0].isoformat()}"
    values = np.array([(day - days[0]).total_seconds() for day in days]) + seconds
    return xarray.Variable(dims, values if dims else values[0], {**attrs, "units": units, "calendar": calendar})
