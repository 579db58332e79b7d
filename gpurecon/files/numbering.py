"""The times of files that hold one snapshot each and do not say when, from their names."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta

import numpy as np

from ..backend import HostArray

_YEAR = r"(?<![\d])((?:18|19|20|21)\d\d)"
_DATE = re.compile(
    _YEAR + r"([-_.]?)(\d\d)\2(\d\d)(?:[-_T. ]?([01]\d|2[0-3])(?:[-_:]?(\d\d)(?:[-_:]?(\d\d))?)?)?(?!\d)"
)
_DAY_OF_YEAR, _MONTH = re.compile(_YEAR + r"(\d{3})(?!\d)"), re.compile(_YEAR + r"[-_.]?(\d\d)(?!\d)")
_NUMBER = re.compile(r"\d+(?:\.\d+)?(?:e[-+]?\d+)?")


def times_from_names(names: Sequence[str]) -> HostArray | None:
    """A date in each name, or else the one number that differs between them. None if neither tells them all apart.

    Examples
    --------
    >>> times_from_names(["U_0.5.npy", "U_0.25.npy"]), times_from_names(["sst_20200131.nc"])
    (array([0.5 , 0.25]), array(['2020-01-31T00:00:00'], dtype='datetime64[s]'))
    """
    stems = [os.path.splitext(name)[0] for name in names]
    for parse in (_date, _day_of_year, _month):
        with suppress(ValueError, StopIteration):
            if len(set(dates := [parse(os.path.basename(stem)) for stem in stems])) == len(dates):
                return np.array(dates, "M8[s]")
    found = [[float(number) for number in _NUMBER.findall(stem)] for stem in stems]
    if len({len(numbers) for numbers in found}) > 1:
        return None
    varying = [column for column in zip(*found, strict=True) if len(set(column)) > 1]
    if len(varying) != 1 or len(set(varying[0])) < len(names):
        return None
    numbers = np.array(varying[0])
    return numbers if (numbers % 1).any() or numbers.max() > 2**53 else numbers.astype(np.int64)


def _date(stem: str) -> datetime:
    year, _, *rest = next(_DATE.finditer(stem)).groups("0")
    month, day, hour, minute, second = map(int, rest)
    return datetime(int(year), month, day, hour, minute, second)


def _day_of_year(stem: str) -> datetime:
    year, day = map(int, next(_DAY_OF_YEAR.finditer(stem)).groups())
    if not 0 < day <= 366:
        raise ValueError(stem)
    return datetime(year, 1, 1) + timedelta(day - 1)


def _month(stem: str) -> datetime:
    year, month = map(int, next(_MONTH.finditer(stem)).groups())
    return datetime(year, month, 1)
