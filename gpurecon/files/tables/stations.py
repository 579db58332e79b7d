"""Lists of stations that are installed already."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ...backend import HostArray
from ...roles import geographic_kind
from ..atomic import PathLike
from .cells import is_number, parse_numbers
from .sheets import NAME_COLUMNS, Names, Sheet, as_text, bare_key, read_sheet

_HEMISPHERES = {"latitude": "NS", "longitude": "EW"}
_WORDS = {"N": "north", "S": "south", "E": "east", "W": "west"}
_ANY_SIDE = "|".join(f"{word[0]}(?:{word[1:]})?" for word in _WORDS.values())
_SIDE_IN_HEADER = re.compile(rf"(?:°|º|deg(?:rees?)?|[\W_])\s*({_ANY_SIDE})\W*$", re.IGNORECASE)


@dataclass(frozen=True)
class Stations:
    """`positions` (stations, coordinates) as float64, and the stations' own names if the table gives any."""

    positions: HostArray
    names: tuple[str, ...] | None
    others: dict[str, HostArray] = field(default_factory=dict)
    """Those of the optional columns that the table has."""


def read_stations(
    path: PathLike,
    coordinate_names: Sequence[str],
    *,
    decimal: str | None = None,
    optional: Sequence[str] = (),
    without_removed: bool = False,
) -> Stations:
    """Read a CSV or .xlsx table with a row for each station.

    Parameters
    ----------
    path
        A table with a column for each coordinate, and perhaps one called name, station or sensor.
    coordinate_names
        The coordinates wanted, in order. Latitude and longitude may go by any of their usual names.
    decimal
        The decimal mark. Needed only if the table leaves it open.
    optional
        Further coordinates, which may be absent or empty; and "reads", the variables that a station reads.
    without_removed
        Whether to leave out the rows whose `status` is "removed", as in the table of a pruned network.
    """
    exact = Names({name: name for name in (*coordinate_names, *optional)})
    kinds = {geographic_kind(name): name for name in coordinate_names if geographic_kind(name)}

    def coordinate(column: str) -> str | None:
        return exact.get(column) or kinds.get(geographic_kind(position_name(column)))

    expected = f"the columns {', '.join(coordinate_names)}"
    sheet = read_sheet(path, lambda name: bool(coordinate(name) or bare_key(name) in NAME_COLUMNS), expected)
    found = sheet.columns(coordinate)
    if lacking := [name for name in coordinate_names if name not in found.values()]:
        raise sheet.fault(sheet.header_line, f"no column holds {lacking[0]}; the table needs {expected}.")
    numeric = {column: name for column, name in found.items() if name != "reads"}
    sheet = _rows(sheet, [column for column, name in found.items() if name in coordinate_names])
    if without_removed and (status := sheet.first_of(("status",))) is not None:
        sheet = replace(sheet, cells=sheet.cells[sheet.cells[status].map(as_text).str.lower() != "removed"])
    columns = positions_in(sheet, numeric, decimal, may_lack=optional)
    columns |= {found[column]: sheet.cells[column].to_numpy(str) for column in found.keys() - numeric}
    positions = np.column_stack([columns.pop(name) for name in coordinate_names])
    return Stations(positions, _names(sheet), columns)


def read_any_stations(path: PathLike, decimal: str | None) -> tuple[tuple[str, ...], dict[str, HostArray]]:
    """The names, and whichever usual coordinates the list has."""
    expected = "a column of names, and lat and lon or x and y"
    sheet = read_sheet(path, lambda name: bool(position_name(name) or bare_key(name) in NAME_COLUMNS), expected)
    found = sheet.columns(position_name)
    if not found or (names := _names(sheet := _rows(sheet, list(found)))) is None:
        raise sheet.fault(sheet.header_line, f"the table needs {expected}.")
    return names, positions_in(sheet, found, decimal)


def position_name(column: str) -> str | None:
    """One of "lat", "lon", "x", "y", "z" or "depth", if a column's name is a usual one for that."""
    word = bare_key(_SIDE_IN_HEADER.sub("", column.strip()).rstrip(" ([")).replace("lng", "lon")
    if kind := geographic_kind(bare_key(column)) or geographic_kind(re.sub(r"(deg(rees?)?|dd)$", "", word)):
        return kind[:3]
    return bare_key(column) if bare_key(column) in ("x", "y", "z", "depth") else None


def positions_in(
    sheet: Sheet, columns: dict[int, str], decimal: str | None, may_lack: Sequence[str] = ()
) -> dict[str, HostArray]:
    """The named `columns` as numbers, with any hemisphere applied: in the cell, in the header, or beside it."""
    cells, sides = sheet.cells[list(columns)].copy(), {}
    for column, name in columns.items():
        if letters := _HEMISPHERES.get(geographic_kind(name) or ""):
            cells[column], own = zip(*(_without_side(cell, letters) for cell in cells[column]), strict=True)
            sides[name] = np.where(np.array(own) == "", _sides(sheet, column, letters), own)
    positions = dict(zip(columns.values(), parse_numbers(sheet, cells, decimal).T, strict=True))
    for name, values in positions.items():
        limit = {"latitude": 90, "longitude": 360}.get(geographic_kind(name) or "", np.inf)
        is_negative = np.isin(sides.get(name, ""), ["S", "W"])
        faults = [
            (np.isnan(values) & (name not in may_lack), "the station has no {}."),
            (np.abs(values) > limit, f"{{}} is {{:g}}, outside -{limit} to {limit} degrees."),
            (is_negative & (values < 0), "{} is {:g} and also marked south or west; use the sign or the letter."),
        ]
        for is_wrong, text in faults:
            if is_wrong.any():
                raise sheet.fault(cells.index[is_wrong.argmax()], text.format(name, values[is_wrong.argmax()]))
        positions[name] = np.where(is_negative, -values, values)
    return positions


def _rows(sheet: Sheet, numeric: list[int]) -> Sheet:
    if totals := sheet.totals():
        raise sheet.fault(totals[-1], "this looks like a row of totals; remove it, or rename the station.")
    return sheet.without_notes(numeric)


def _names(sheet: Sheet) -> tuple[str, ...] | None:
    column = sheet.first_of(NAME_COLUMNS)
    if column is None or all(cell == "" for cell in sheet.cells[column]):
        return None
    lines: dict[str, Any] = {}
    for line, text in sheet.cells[column].map(as_text).items():
        # A cell that wraps in a spreadsheet has a line break, which no header of readings could repeat.
        if not (name := re.sub(r"\s*[\r\n]\s*|\u00a0", " ", text)):
            raise sheet.fault(line, "the station has no name; name all stations or none.")
        if lines.setdefault(name, line) != line:
            raise sheet.fault(line, f"the station {name!r} is on line {lines[name]} too; keep one of the two.")
    return tuple(lines)


def _without_side(cell: Any, letters: str) -> tuple[Any, str]:
    """12.5°S, or S 12.5, as 12.5 and S."""
    match = re.fullmatch(rf"([{letters}]?)\s*([-+]?[\d.,]+)\s*[°º]?\s*([{letters}]?)", str(cell).upper())
    if isinstance(cell, str) and match and is_number(match[2]) and not (match[1] and match[3]):
        return match[2], match[1] + match[3]
    return cell, ""


def _sides(sheet: Sheet, column: int, letters: str) -> HostArray:
    """The hemisphere of each row: from a column that holds nothing else, or from the header; or empty."""
    spelled = {text: letter for letter in letters for text in (letter.lower(), _WORDS[letter])}
    for other in sheet.cells.columns.drop([column, sheet.first_of(NAME_COLUMNS)], errors="ignore"):
        texts = [as_text(cell).lower() for cell in sheet.cells[other]]
        is_named = abs(other - column) == 1 or re.search("hemi|dir|ns|ew|lat|lon", bare_key(sheet.header[other]))
        if is_named and any(texts) and set(texts) <= {*spelled, ""}:
            return np.array([spelled.get(text, "") for text in texts])
    match = _SIDE_IN_HEADER.search(sheet.header[column])
    # "N/S" names both.
    is_one = match and not re.search(r"[NSEW]\s*/\s*°?[NSEW]", sheet.header[column])
    return np.full(len(sheet.cells), match[1][0].upper() if match and is_one else "")
