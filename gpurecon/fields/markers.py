"""Numbers that instruments and programs write for "no value"."""

from __future__ import annotations

import numpy as np

from ..backend import HostArray

_SHORT = (-999.0, -999.9, -999.99, -99.9, -99.99)
_LONG = (9999.0, 9999.9, 99999.0, 32768.0, 32767.0)
_HUGE = (1e20, 1e30, 9e33, 1e34, 1e35, 1e36, 9.96921e36, 1e37, 1e38, float(np.finfo("f4").max))
_ALL = np.array([*_SHORT, *_LONG, *_HUGE, *np.negative([*_LONG, *_HUGE])])


def is_marker(values: HostArray) -> HostArray:
    """Whether each of the real `values` is a usual marker, up to single precision."""
    return (np.abs(values[..., None] - _ALL) <= 1e-7 * np.abs(_ALL)).any(axis=-1)
