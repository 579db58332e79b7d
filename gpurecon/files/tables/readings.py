"""Tables of sensor readings: a column for each sensor, or a row for each reading."""

import difflib
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ...backend import HostArray
from ..atomic import PathLike
from .clock import by_time, is_time_column, time_columns
from .sheets import NAME_COLUMNS, Names, Sheet, as_text, bare_key, key, read_sheet

VALUE_COLUMNS = ("value", "reading", "measurement", "values", "readings")
VARIABLE_COLUMNS = ("variable", "var", "parameter", "quantity", "component")


@dataclass(frozen=True)
class ReadingsTable:
    """What a table says the sensors read.

    Attributes
    ----------
    values
        (P, T) float64 for each variable, NaN where there is no reading. The key is "value" if no
        variable was named.
    times
        (T,) rising dates or numbers, or text labels in the table's order; None without such a column.
    absent
        The sensors that have no reading at all.
    ignored
        The columns, or the sensors of a long table, that were not used.
    """

    values: dict[str, HostArray]
    times: HostArray | None
    absent: tuple[str, ...]
    ignored: tuple[str, ...]


def readings_template(sensor_names: Sequence[str], variables: Sequence[str] = ()) -> pd.DataFrame:
    """The empty table that a user fills in.

    Examples
    --------
    >>> list(readings_template(["S01", "S02"], ["u", "v"]))
    ['time', 'S01_u', 'S01_v', 'S02_u', 'S02_v']
    """
    suffixes = [f"_{variable}" for variable in variables] if len(variables) > 1 else [""]
    return pd.DataFrame(columns=["time", *(name + suffix for name in sensor_names for suffix in suffixes)])


def read_readings(
    path: PathLike,
    sensor_names: Sequence[str],
    *,
    variables: Sequence[str] = (),
    dayfirst: bool | None = None,
    decimal: str | None = None,
    calendar: str | None = None,
    stations: Sequence[str] = (),
) -> ReadingsTable:
    """Read a CSV or .xlsx table of readings.

    Parameters
    ----------
    path
        A table with a column for each sensor (`S01`, or `S01_u` with several variables), or with a
        sensor column and a row for each reading.
    sensor_names, variables
        The model's sensors and variables, in the order wanted.
    dayfirst, decimal
        Whether 01/02/2024 is in February, and the decimal mark. Needed only if the table leaves it open.
    calendar
        The CF calendar of the dates. By default the standard one, or 360_day if there is a 30 February.
        Giving one says that times are dates, so 20240131 is read as one and a serial number is refused.
    stations
        Names that the table may hold beside the sensors', and that are not taken for mistyped ones.
    """
    variables = list(variables) or ["value"]
    sensors = Names({name: index for index, name in enumerate(sensor_names)})
    quantities = Names({name: index for index, name in enumerate(variables)})
    series = {
        f"{name}_{variable}": (layer, row)
        for row, name in enumerate(sensor_names)
        for layer, variable in enumerate(variables)
    }
    if len(variables) == 1:
        series |= {name: (0, row) for row, name in enumerate(sensor_names)}
    columns, others = Names(series), Names(dict.fromkeys(stations, True))

    def known(name: str) -> bool:
        usual = bare_key(name) in (*NAME_COLUMNS, *VALUE_COLUMNS, *VARIABLE_COLUMNS) or is_time_column(name)
        return usual or any(names.get(name) is not None for names in (columns, sensors, quantities))

    example = ", ".join(list(readings_template(sensor_names[:2], variables))[:3])
    sheet = read_sheet(path, known, f"the sensors' names ({example}, ...) or with time, sensor and value")
    if wide := sheet.columns(columns.get):
        labels, used = list(wide), list(wide)
    else:
        sensor, variable, quantity = _long_columns(sheet, sensors, quantities, len(variables), example)
        labels, used = list(quantity), [sensor, *quantity, *([] if variable is None else [variable])]
    sheet = replace(sheet, cells=sheet.cells.drop(sheet.totals()))
    clock = time_columns(sheet, used)
    sheet = sheet.without_notes(labels)
    numbers, steps, times = by_time(sheet, labels, clock, dayfirst, decimal, calendar)
    spare = [i for i in sheet.cells if i not in (*used, *clock) and (sheet.header[i] or any(sheet.cells[i]))]
    ignored = [sheet.header[index] or f"column {index + 1}" for index in spare]
    if wide:
        unseen = [name for name, slot in series.items() if slot not in wide.values()]
        for name in (name for name in ignored if others.get(name) is None):
            _refuse_mistyped(sheet, sheet.header_line, name, [*series, *sensor_names], unseen)
        layers, rows = np.array(list(wide.values())).T[:, None, :]
        steps = np.arange(len(numbers)) if times is None else steps
    else:
        rows = _look_up(sheet.cells[sensor], sensors)
        unseen = [sensor_names[row] for row in sorted(set(range(len(sensor_names))) - set(rows[:, 0]))]
        for line, name in sheet.cells[sensor][rows[:, 0] < 0].map(as_text).drop_duplicates().items():
            if others.get(name) is None:
                _refuse_mistyped(sheet, line, name, sensor_names, unseen)
            ignored.append(name)
        layers = np.array([list(quantity.values())])
        if variable is not None:
            layers = _look_up(sheet.cells[variable], quantities)
            if (unknown := layers[:, 0] < 0).any():
                line = sheet.cells.index[unknown.argmax()]
                name = sheet.cells[variable][line]
                raise sheet.fault(line, f"the variable {name!r} is not one of {', '.join(variables)}.")
    layers, rows, steps = np.broadcast_arrays(layers, rows, steps[:, None])
    values = np.full((len(variables), len(sensor_names), steps.max() + 1), np.nan)
    keep = rows >= 0
    slots = np.ravel_multi_index((layers[keep], rows[keep], steps[keep]), values.shape)
    if (again := pd.Index(slots).duplicated()).any():
        lines = sheet.cells.index[np.nonzero(keep)[0][slots == slots[again.argmax()]]]
        when = " ".join(as_text(sheet.cells[index][lines[1]]) for index in clock) or "the same time"
        name = sensor_names[rows[keep][again.argmax()]]
        raise sheet.fault(lines[1], f"{name} at {when} is on line {lines[0]} too; keep one of the two.")
    values.flat[slots] = numbers[keep]
    silent = [np.isnan(series).all() for series in values.swapaxes(0, 1)]
    if all(silent):
        raise ValueError(f"{path} holds no reading of any sensor ({', '.join(sensor_names[:2])}, ...).")
    absent = tuple(name for name, empty in zip(sensor_names, silent, strict=True) if empty)
    return ReadingsTable(dict(zip(variables, values, strict=True)), times, absent, tuple(ignored))


def _look_up(cells: "pd.Series[Any]", names: Names[int]) -> HostArray:
    """A column (rows, 1) of the index of each cell's name, or -1."""
    found = {cell: names.get(as_text(cell)) for cell in set(cells)}
    return np.array([[-1 if found[cell] is None else found[cell]] for cell in cells])


def _long_columns(
    sheet: Sheet, sensors: Names[int], quantities: Names[int], n_variables: int, example: str
) -> tuple[int, int | None, dict[int, int]]:
    """The columns of the sensor's name and of the variable's name, and each value column's variable."""
    hits = {index: (_look_up(cells, sensors) >= 0).sum() for index, cells in sheet.cells.head(1000).items()}
    named = [index for index in hits if bare_key(sheet.header[index]) in NAME_COLUMNS]
    sensor = max(
        named or [i for i in hits if hits[i] and not is_time_column(sheet.header[i])],
        key=hits.__getitem__,
        default=None,
    )
    if sensor is None:
        raise sheet.fault(sheet.header_line, f"no column is named after a sensor ({example}, ...) or 'sensor'.")
    value, variable = sheet.first_of(VALUE_COLUMNS), sheet.first_of(VARIABLE_COLUMNS)
    if value is not None and (variable is not None or n_variables == 1):
        # A model whose one variable has no name takes whatever the table calls it.
        unnamed = variable is not None and quantities.get("value") == 0 and sheet.cells[variable].nunique() == 1
        return sensor, None if unnamed else variable, {value: 0}
    if columns := sheet.columns(quantities.get):
        return sensor, None, columns
    rest = [i for i, name in enumerate(sheet.header) if name and i != sensor and not is_time_column(name)]
    if n_variables == 1 and len(rest) == 1:
        return sensor, None, {rest[0]: 0}
    wanted = "'value'" if n_variables == 1 else f"{', '.join(quantities.exact)}, or 'variable' and 'value'"
    raise sheet.fault(sheet.header_line, f"which columns hold the readings? Name them {wanted}.")


def _refuse_mistyped(sheet: Sheet, line: Any, name: str, names: Sequence[str], unseen: Sequence[str]) -> None:
    """Refuse an unknown name that is formed like a sensor's, or is close to one that the table lacks."""

    def spelling(text: str) -> str:
        return re.sub(r"[\W_]", "", text.casefold())

    close = difflib.get_close_matches(spelling(name), [spelling(other) for other in unseen], 1, 0.6)
    formed_alike = re.sub(r"\d+", "0", bare_key(name)) in {re.sub(r"\d+", "0", key(other)) for other in names}
    if close or formed_alike or not name:
        hint = next((f"is it {other}? " for other in unseen if [spelling(other)] == close), "")
        raise sheet.fault(line, f"{name!r} is not one of the model's sensors; {hint}Correct or remove it.")
