"""Lists of stations that are installed already."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..backend import HostArray
from .atomic import PathLike
from .cells import is_number, parse_numbers
from .roles import geographic_kind
from .sheets import NAME_COLUMNS, Names, as_text, bare_key, read_sheet

_HEMISPHERES = {"latitude": "NS", "longitude": "EW"}


@dataclass(frozen=True)
class Stations:
    """`positions` (stations, coordinates) as float64, and the stations' own names if the table gives any."""

    positions: HostArray
    names: tuple[str, ...] | None


def read_stations(path: PathLike, coordinate_names: Sequence[str], *, decimal: str | None = None) -> Stations:
    """Read a CSV or .xlsx table with a row for each station.

    Parameters
    ----------
    path
        A table with a column for each coordinate, and perhaps one called name, station or sensor.
    coordinate_names
        The coordinates wanted, in order. Latitude and longitude may go by any of their usual names.
    decimal
        The decimal mark. Needed only if the table leaves it open.
    """
    exact = Names({name: name for name in coordinate_names})
    kinds = {geographic_kind(name): name for name in coordinate_names if geographic_kind(name)}

    def coordinate(column: str) -> str | None:
        word = re.sub(r"(deg(rees?)?(n(orth)?|e(ast)?)?|dd)$", "", bare_key(column).replace("lng", "lon"))
        return exact.get(column) or kinds.get(geographic_kind(word))

    expected = f"the columns {', '.join(coordinate_names)}"
    sheet = read_sheet(path, lambda name: coordinate(name) or bare_key(name) in NAME_COLUMNS, expected)
    found = {name: column for column, name in sheet.columns(coordinate).items()}
    if lacking := [name for name in coordinate_names if name not in found]:
        raise sheet.fault(sheet.header_line, f"no column holds {lacking[0]}; the table needs {expected}.")
    columns = [found[name] for name in coordinate_names]
    rows = sheet.without_notes(columns).cells
    if totals := sheet.totals():
        raise sheet.fault(totals[-1], "this looks like a row of totals; remove it, or rename the station.")
    cells = rows[columns].copy()
    for column, name in zip(columns, coordinate_names, strict=True):
        if letters := _HEMISPHERES.get(geographic_kind(name) or ""):
            cells[column] = [_signed(cell, letters) for cell in cells[column]]
    positions = parse_numbers(sheet, cells, decimal)
    for index, name in enumerate(coordinate_names):
        limit = {"latitude": 90, "longitude": 360}.get(geographic_kind(name) or "", np.inf)
        for line, value in zip(cells.index, positions[:, index], strict=True):
            if np.isnan(value):
                raise sheet.fault(line, f"the station has no {name}.")
            if abs(value) > limit:
                raise sheet.fault(line, f"{name} is {value:g}, outside -{limit} to {limit} degrees.")
    names = sheet.first_of(NAME_COLUMNS)
    if names is None or all(cell == "" for cell in rows[names]):
        return Stations(positions, None)
    lines: dict[str, Any] = {}
    for line, name in rows[names].map(as_text).str.replace("\u00a0", " ").items():
        if not name:
            raise sheet.fault(line, "the station has no name; name all stations or none.")
        if "\ufffd" in name:
            raise sheet.fault(line, f"{name!r} is not UTF-8 text; save the file as CSV UTF-8 or as .xlsx.")
        if lines.setdefault(name, line) != line:
            raise sheet.fault(line, f"the station {name!r} is on line {lines[name]} too; keep one of the two.")
    return Stations(positions, tuple(lines))


def _signed(cell: Any, letters: str) -> Any:
    """12.5°S as -12.5."""
    match = re.fullmatch(rf"([\d.,]+)\s*°?\s*([{letters}])", str(cell).upper())
    if match and is_number(match[1]):
        return "-" * (match[2] == letters[1]) + match[1]
    return cell.removesuffix("°") if isinstance(cell, str) else cell
