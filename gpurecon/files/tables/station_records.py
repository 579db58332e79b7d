"""A table of what some stations read over time, as a field whose points are those stations."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ...backend import HostArray
from ..formats import Stored, as_stored, stem
from ..sources import Source
from ..units import name_and_units
from .cells import is_missing, is_number, parse_numbers
from .clock import by_time, is_time_column, time_columns
from .sheets import NAME_COLUMNS, Names, Sheet, as_text, bare_key, key, read_sheet
from .stations import position_name, positions_in, read_any_stations


def station_record(source: Source, listed: str | None, dayfirst: bool | None, decimal: str | None) -> dict[str, Stored]:
    """The table has a column for each station, or a row for each reading. Positions are in it, or in `listed`."""
    known, places = read_any_stations(listed, decimal) if listed else ((), {})
    stations = Names({name: number for number, name in enumerate(known)})

    def score(name: str) -> float:
        is_usual = is_time_column(name) or position_name(name) or bare_key(name) in NAME_COLUMNS
        # pandas leaves the name of the dates' column empty.
        return 1.0 if is_usual or stations.get(name) is not None else 0.5 * (not name)

    sheet = read_sheet(source.name, score, "a column of times, and the stations' names or a column of those")
    sheet = replace(sheet, cells=sheet.cells.drop(sheet.totals()))
    label = sheet.first_of(NAME_COLUMNS)
    is_long = len(sheet.columns(position_name)) > 1 or (label is not None and sheet.cells[label].duplicated().any())
    names, own, times, fields = (_long if is_long else _wide)(sheet, stem(source.path), dayfirst, decimal)
    if listed:
        rows: list[Any] = [stations.get(name) for name in names]
        if None in rows:
            raise ValueError(f"{listed} has no position for {names[rows.index(None)]!r}, a station of {source}.")
        own = {name: values[rows] for name, values in places.items()}
    arrays = {"station": as_stored(np.array(names), dims=("station",), attrs={"cf_role": "timeseries_id"})}
    arrays |= {name: as_stored(values, dims=("station",)) for name, values in own.items()}
    if times.dtype.kind != "U":
        arrays["time"] = as_stored(times, dims=("time",))
    for title, values in fields.items():
        name, units = name_and_units(title)
        attrs = {"coordinates": " ".join(own)} | ({"units": units} if units else {})
        # The variable has only the file's name.
        attrs |= {} if is_long else {"gpurecon_unnamed": "yes"}
        arrays[name] = as_stored(values, dims=("time", "station"), attrs=attrs, sliceable=False)
    return arrays


_Found = tuple[list[str], dict[str, HostArray], HostArray, dict[str, HostArray]]
"""The stations' names, their positions, the times, and (times, stations) for each variable."""


def _wide(sheet: Sheet, variable: str, dayfirst: bool | None, decimal: str | None) -> _Found:
    """Rows called lat and lon, or x and y, may come before the times."""
    rows = {name: line for line, cell in sheet.cells[0].head(5).items() if (name := position_name(as_text(cell)))}
    body = replace(sheet, cells=sheet.cells.drop(list(rows.values())))
    clock = _clock(body, [])
    columns = _numeric(body, [index for index, name in enumerate(sheet.header) if name and index not in clock])
    sheet.columns(lambda name: name or None)
    positions = {}
    if rows:
        turned = sheet.cells.loc[list(rows.values()), columns].T.set_axis(range(len(rows)), axis=1)
        turned.index = pd.Index([min(rows.values())] * len(columns))
        titles = [as_text(sheet.cells[0][line]) for line in rows.values()]
        positions = positions_in(replace(sheet, header=titles, cells=turned), dict(enumerate(rows)), decimal)
    numbers, steps, times = by_time(body := body.without_notes(columns), columns, clock, dayfirst, decimal, None)
    assert times is not None
    _refuse_repeats(body, steps, "this time")
    names, units = zip(*(name_and_units(sheet.header[index]) for index in columns), strict=True)
    if len(set(units) - {""}) > 1:
        raise sheet.fault(sheet.header_line, f"the stations' columns are in unlike units: {sorted(set(units))}.")
    return list(names), positions, times, {f"{variable} [{max(units)}]": numbers[np.argsort(steps)]}


def _long(sheet: Sheet, variable: str, dayfirst: bool | None, decimal: str | None) -> _Found:
    label, placed = sheet.first_of(NAME_COLUMNS), sheet.columns(position_name)
    clock = _clock(sheet, used := [*placed, *([] if label is None else [label])])
    others = [
        index
        for index, name in enumerate(sheet.header)
        if name and index not in (*used, *clock) and (name.lower() == "t" or not is_time_column(name))
    ]
    columns = _numeric(sheet, others)
    sheet = sheet.without_notes(columns)
    positions = positions_in(sheet, placed, decimal) if placed else {}
    written = [] if label is None else sheet.cells[label].map(as_text).tolist()
    if any(written) and not all(written):
        raise sheet.fault(sheet.cells.index[written.index("")], "the station has no name; name all stations or none.")
    keys: Any = (
        pd.Index([key(name) or name for name in written])
        if any(written)
        else pd.MultiIndex.from_arrays(list(positions.values()))
    )
    stations = pd.factorize(keys)[0]
    firsts = np.unique(stations, return_index=True)[1]
    names = [" ".join(written[row].split()) if any(written) else f"P{n + 1}" for n, row in enumerate(firsts)]
    for name, values in positions.items():
        if (moved := values != values[firsts][stations]).any():
            row = int(moved.argmax())
            earlier = sheet.cells.index[firsts[stations[row]]]
            raise sheet.fault(
                sheet.cells.index[row], f"{names[stations[row]]!r} has another {name} than on line {earlier}."
            )
    _, steps, times = by_time(sheet, [], clock, dayfirst, decimal, None)
    assert times is not None
    _refuse_repeats(sheet, steps * len(names) + stations, "this station at this time")
    values = np.full((len(columns), len(times), len(names)), np.nan)
    values[:, steps, stations] = parse_numbers(sheet, sheet.cells[columns], decimal).T
    fields = dict(zip((sheet.header[index] for index in columns), values, strict=True))
    return names, {name: values[firsts] for name, values in positions.items()}, times, fields


def _numeric(sheet: Sheet, columns: list[int]) -> list[int]:
    """Those of `columns` that hold readings, as against remarks with no number among them."""
    kept = [n for n in columns if any(map(is_number, sheet.cells[n])) or all(map(is_missing, sheet.cells[n]))]
    if not kept:
        raise sheet.fault(sheet.header_line, "no column holds readings, beside the times and the stations.")
    return kept


def _clock(sheet: Sheet, used: list[int]) -> list[int]:
    if not (clock := time_columns(sheet, used)):
        raise sheet.fault(sheet.header_line, "no column holds the times; call one 'time'.")
    return clock


def _refuse_repeats(sheet: Sheet, slots: HostArray, what: str) -> None:
    if (again := pd.Index(slots).duplicated()).any():
        first, second = sheet.cells.index[slots == slots[again.argmax()]][:2]
        raise sheet.fault(second, f"{what} is on line {first} too; keep one of the two.")
