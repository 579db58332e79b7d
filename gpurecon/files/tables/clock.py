"""The times of a table's rows, in whichever columns they stand."""

import re
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd

from ... import roles
from ...backend import HostArray
from .cells import is_date, is_missing, is_number, parse_dates, parse_numbers
from .sheets import Sheet, as_text, bare_key

_DATE_PARTS = ("year", "month", "day", "hour", "minute", "second")


def is_time_column(name: str) -> bool:
    word = re.sub(r"(utc|gmt)$", "", bare_key(name))
    return roles.is_time_name(word) or word in _DATE_PARTS


def time_columns(sheet: Sheet, used: list[int]) -> list[int]:
    """The column of times, or a date and a time of day, or year, month, day and so on."""
    free = [index for index in sheet.cells if index not in used and any(c != "" for c in sheet.cells[index])]
    named = {bare_key(sheet.header[index]): index for index in free if is_time_column(sheet.header[index])}
    sample = sheet.cells.head(20).map(as_text)
    if dated := [index for index in free if sample[index].map(is_date).mean() >= 0.5]:
        date = next((index for index in dated if index in named.values()), dated[0])
        hours = [index for index in free if sample[index].str.match(r"\d\d?:\d\d").mean() >= 0.5]
        has_hours = sample[date].str.removesuffix(" 00:00:00").str.contains(":").any()
        return [date] if has_hours else [date, *hours[:1]]
    if all(part in named for part in _DATE_PARTS[:2]):
        return [named[part] for part in takewhile(named.__contains__, _DATE_PARTS)]
    if named:
        return [named.get("time", next(iter(named.values())))]
    # An unknown first column labels the rows, unless it may be the readings of a sensor.
    if free[:1] == [0] and not sheet.cells[0].map(is_number).all():
        return [0]
    return [0] if free[:1] == [0] and not sheet.header[0] else []


def by_time(
    sheet: Sheet, labels: list[int], clock: list[int], dayfirst: bool | None, decimal: str | None, calendar: str | None
) -> tuple[HostArray, HostArray, HostArray | None]:
    """The readings (rows, columns), each row's snapshot, and the snapshots' times."""
    if not clock:
        return parse_numbers(sheet, sheet.cells[labels], decimal), np.zeros(len(sheet.cells), int), None
    cells = sheet.cells[clock[0]]
    if (empty := sheet.cells[clock].map(is_missing).any(axis=1)).any():
        raise sheet.fault(empty.idxmax(), "the time is empty.")
    if len(clock) > 1:
        parts = [[as_text(cell) for cell in row] for row in sheet.cells[clock].values]
        if cells.map(is_date).any():
            texts = [f"{date.removesuffix(' 00:00:00')} {hour}" for date, hour in parts]
        else:
            texts = ["{}-{}-{} {}:{}:{}".format(*row, *("1", "00", "00", "00")[len(row) - 2 :]) for row in parts]
        cells = pd.Series(texts, cells.index)
    if calendar is not None:
        cells = _numbered_dates(sheet, cells)
    if cells.map(is_number).mean() > 0.5:
        both = parse_numbers(sheet, sheet.cells[[*clock, *labels]], decimal)
        numbers, times = both[:, 1:], both[:, 0]
        times = times.astype(np.int64) if ((times % 1 == 0) & (abs(times) < 2**53)).all() else times
    else:
        numbers = parse_numbers(sheet, sheet.cells[labels], decimal)
        if not cells.drop_duplicates().map(is_date).any():
            steps, names = pd.factorize(cells.map(as_text))
            return numbers, steps, np.array(list(names))
        times = parse_dates(sheet, cells, dayfirst, calendar)
    times, steps = np.unique(times, return_inverse=True)
    return numbers, steps, times


def _numbered_dates(sheet: Sheet, cells: "pd.Series[Any]") -> "pd.Series[Any]":
    """20240131 as 2024-01-31. A count of days does not tell its origin: spreadsheets have two, astronomers more."""
    texts = cells.map(as_text)
    if (is_serial := texts.str.fullmatch(r"[1-7]\d{4}([.,]\d*)?")).all():
        line = is_serial.idxmax()
        raise sheet.fault(
            line,
            f"the time {texts[line]} looks like a spreadsheet's serial number for a date; format the column "
            "as dates, like 2024-01-31, and save it again.",
        )
    compact = r"(\d{4})(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])"
    return texts.str.replace(compact, r"\1-\2-\3", regex=True) if texts.str.fullmatch(compact).all() else cells
