"""The times of many files as one axis."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np
import pandas as pd
import xarray

from ..backend import HostArray
from ..roles.dates import decode_times
from .sources import Source


def join_times(stored: Sequence[xarray.Variable], sources: Sequence[Source]) -> tuple[xarray.Variable, HostArray]:
    """All times, decoded and sorted, and where each stood when the files were laid end to end."""
    for times, source in zip(stored, sources, strict=True):
        if pd.isna(times.values).any():
            raise ValueError(f"{source} has a snapshot whose time is missing.")
    # Decoding takes longer than reading a small file, so files that count time alike are decoded together.
    groups = [list(group) for _, group in groupby(zip(stored, sources, strict=True), key=lambda pair: _form(pair[0]))]
    sources = [group[0][1] for group in groups]
    stored = [
        xarray.Variable(first.dims, np.concatenate([times.values for times, _ in group]), first.attrs)
        for group in groups
        for first in [group[0][0]]
    ]
    decoded = [decode_times(times) for times in stored]
    if {times.dtype.kind for times in decoded} == {"M", "O"}:
        decoded = [decode_times(times, use_cftime=True) for times in stored]
    for times, source in zip(decoded, sources, strict=True):
        if _reckoning(times) != _reckoning(decoded[0]):
            raise ValueError(
                f"{source} counts time in {_reckoning(times)}, but {sources[0]} in {_reckoning(decoded[0])}."
            )
    values = np.concatenate([times.values for times in decoded])
    order = np.argsort(values, kind="stable")
    values = values[order]
    # The first file's units may be unable to express the others' times, so only the calendar is kept.
    encoding = {key: value for key, value in decoded[0].encoding.items() if key == "calendar"}
    return xarray.Variable(stored[0].dims, values, decoded[0].attrs, encoding), order


def time_text(time: object) -> str:
    if isinstance(time, np.datetime64):
        time = str(time.astype("datetime64[s]")).replace("T", " ")
    return str(float(f"{time:.15g}") if isinstance(time, float) else time).removesuffix(" 00:00:00")


def _form(times: xarray.Variable) -> tuple[object, ...]:
    return times.dtype, str(times.attrs.get("units")), str(times.attrs.get("calendar"))


def _reckoning(times: xarray.Variable) -> str:
    if times.dtype.kind == "M":
        return "the standard calendar"
    if calendar := getattr(times.values[0], "calendar", None):
        return f"the {calendar} calendar"
    return repr(times.attrs["units"]) if "units" in times.attrs else "plain numbers"
