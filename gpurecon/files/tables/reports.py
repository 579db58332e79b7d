"""Tables of reports: a row for each value that was observed at some time and position."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from ...roles import geographic_kind
from ..atomic import PathLike
from .clock import by_time, is_time_column, time_columns
from .readings import VALUE_COLUMNS, VARIABLE_COLUMNS
from .sheets import NAME_COLUMNS, Names, as_text, bare_key, read_sheet
from .stations import position_name, positions_in

_ERROR_COLUMNS = ("error", "err", "std", "sigma", "uncertainty", "noise", "stderr", "standarderror")
_NAME_COLUMNS = (*NAME_COLUMNS, "platform", "platformid", "ship", "callsign", "drifter", "float")


def report_columns(coordinates: Sequence[str], variables: Sequence[str]) -> Callable[[Any], str | None]:
    """What a column means: a coordinate, "value", "error", "variable", or the "value of" or "error of" one."""
    own = {f"{name}{gap}{word}": f"error of {name}" for name in variables for word in _ERROR_COLUMNS for gap in "_ "}
    named = Names({name: f"value of {name}" for name in variables} | own | {name: name for name in coordinates})
    usual = {(geographic_kind(name) or "")[:3]: name for name in coordinates if geographic_kind(name)}
    usual |= {name[:5].lower(): name for name in coordinates if name.lower().startswith("depth")}
    words = {"value": VALUE_COLUMNS, "variable": VARIABLE_COLUMNS, "error": _ERROR_COLUMNS}

    def meaning(column: Any) -> str | None:
        role = next((role for role, keys in words.items() if bare_key(str(column)) in keys), None)
        return named.get(str(column)) or usual.get(position_name(str(column)) or "") or role

    return meaning


def name_column(columns: Sequence[Any]) -> Any:
    """The one that names the platforms, if any."""
    return next((column for word in _NAME_COLUMNS for column in columns if bare_key(str(column)) == word), None)


def read_reports(
    path: PathLike,
    coordinates: Sequence[str],
    variables: Sequence[str],
    *,
    dayfirst: bool | None = None,
    decimal: str | None = None,
    calendar: str | None = None,
) -> pd.DataFrame:
    """Read a CSV or .xlsx table of reports into numbers and dates, with the file's line numbers for an index.

    The options after `variables` are those of `read_readings`.
    """
    meaning = report_columns(coordinates, variables)
    expected = f"the columns time, {', '.join(coordinates)} and value"
    sheet = read_sheet(path, lambda name: bool(meaning(name) or is_time_column(name)), expected)
    found, label = sheet.columns(meaning), name_column(sheet.header)
    placed = {column: role for column, role in found.items() if role in coordinates}
    texts = {column: role for column, role in found.items() if role == "variable"}
    texts |= {} if label is None else {sheet.header.index(label): "name"}
    numeric = [column for column in found if column not in placed and column not in texts]
    if not placed or not numeric:
        raise sheet.fault(sheet.header_line, f"the table needs {expected}.")
    sheet = replace(sheet, cells=sheet.cells.drop(sheet.totals()))
    clock = time_columns(sheet, [*found, *texts])
    sheet = sheet.without_notes([*placed, *numeric])
    numbers, steps, times = by_time(sheet, numeric, clock, dayfirst, decimal, calendar)
    columns: dict[str, Any] = {} if times is None else {"time": times[steps]}
    columns |= {role: sheet.cells[column].map(as_text).to_numpy() for column, role in texts.items()}
    columns |= positions_in(sheet, placed, decimal, may_lack=coordinates)
    columns |= {sheet.header[column]: values for column, values in zip(numeric, numbers.T, strict=True)}
    return pd.DataFrame(columns, sheet.cells.index.rename("line"))
