"""Text tables with a row for each point of one snapshot, as PIV software writes them."""

from __future__ import annotations

import csv
import io
import re
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray

from ... import roles
from ...backend import HostArray
from ...roles import COMPONENT, PART_OF
from ..series import Frame, Grid, Quantity, Step
from ..sources import Source
from ..units import name_and_units
from .sheets import HEADER_WITHIN, decoded

_NUMBER = re.compile(r"[-+]?((\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?|nan|inf)|", re.IGNORECASE)
_FIRST_POSITION = re.compile(r"(x|lat|latitude|points[:_]0)(\W|$)", re.IGNORECASE)
# Between blanks or commas: a name, perhaps in quotes, with any units in brackets.
_LABEL = re.compile(r'(?:"[^"]*"|[^\s,]+?(?=[\s,\[]|$))(?:\s*\[[^\]]*\]|\s+\([^)]*\))?')
_HEAD_BYTES = 2**14
# The columns in which DaVis, TSI Insight, PIVlab and OpenPIV mark a vector that is masked or rejected.
_IS_INVALID: dict[str, Any] = {
    "isvalid": np.logical_not,
    "chc": partial(np.greater_equal, 0),
    "vectortype": np.logical_not,
    "mask": partial(np.not_equal, 0),
}
_VELOCITY = re.compile(r"(velocity_?)?(u|v|w|[uv]_?[xyz])|velocity_?[xyz]", re.IGNORECASE)


@dataclass(frozen=True)
class _Header:
    """The numbers start after `n_lines`. A `separator` of None stands for blanks."""

    n_lines: int
    separator: str | None
    decimal: str
    columns: tuple[tuple[str, str], ...]

    @property
    def positions(self) -> list[int]:
        """Of several columns with one name, such as x in pixels and in mm, the last counts."""
        names = {name.lower(): number for number, (name, _) in enumerate(self.columns)}
        return sorted(n for name, n in names.items() if name in ("x", "y", "z") or roles.geographic_kind(name))

    @property
    def clock(self) -> int | None:
        return next(
            (n for n, (name, _) in enumerate(self.columns) if name.lower() in ("t", "time") and name != "T"), None
        )


def is_one_step(source: Source, decimal: str | None) -> bool:
    """As against a table of stations over time."""
    if source.suffix in (".xlsx", ".xlsm"):
        return False
    with source.naming_the_file():
        header = _header(source.path.read_bytes(), decimal)
        if header is None or not header.positions:
            return False
        return header.clock is None or len(set(_numbers(source.path.read_bytes(), header)[header.clock])) == 1


def step_of(source: Source, decimal: str | None) -> Step:
    return Step(source, None, partial(_TableFrame, source.path, decimal))


class _TableFrame(Frame):
    def __init__(self, path: Path, decimal: str | None) -> None:
        data = path.read_bytes()
        if (header := _header(data, decimal)) is None or not header.positions:
            raise ValueError("it is no table of numbers with columns x and y, as the others are")
        self.header, self.columns = header, _numbers(data, header)
        self.order: HostArray | slice = slice(None)
        self.time = None if header.clock is None else float(self.columns[header.clock, 0])
        self.places = self.columns[header.positions]
        if not np.isfinite(self.places).all():
            raise ValueError(f"row {np.isfinite(self.places).all(axis=0).argmin() + 1} of its numbers has no position")
        self.numbers = {name: number for number, (name, _) in enumerate(header.columns)}

    def quantities(self) -> dict[str, Quantity]:
        taken = {
            self.header.columns[n][0].lower() for n in (*self.header.positions, self.header.clock) if n is not None
        }
        found = {name: units for name, units in self.header.columns if name.lower() not in taken or name == "T"}
        main = [name for name in found if _VELOCITY.fullmatch(name)]
        together = {PART_OF: "velocity"}
        return {
            name: Quantity(
                None,
                np.dtype(float),
                attrs=({"units": units} if units else {}) | (together | {COMPONENT: name} if name in main else {}),
                is_main=name in main or not (main or _key(name) in _IS_INVALID),
            )
            for name, units in found.items()
        }

    def grid(self, key: None) -> Grid:
        """A grid if the rows run along one, and else a list of points."""
        labels = [self.header.columns[number] for number in self.header.positions]
        attrs = {name.lower(): {"units": units} if units else {} for name, units in labels}
        places = dict(zip(attrs, self.places, strict=True))
        lines = {name: pd.unique(values) for name, values in places.items()}
        # The slowest axis is the one whose value changes least often.
        dims = sorted(
            (name for name in lines if len(lines[name]) > 1), key=lambda name: np.count_nonzero(np.diff(places[name]))
        )
        is_grid = len(dims) > 1 and np.prod([float(len(lines[dim])) for dim in dims]) == self.places.shape[1]
        if is_grid and np.array_equal(
            np.reshape(np.meshgrid(*map(lines.get, dims), indexing="ij"), (len(dims), -1)),
            [places[dim] for dim in dims],
        ):
            sizes = {dim: len(lines[dim]) for dim in dims}
            along = {name: ((name,), values) if name in dims else ((), values[0]) for name, values in lines.items()}
        else:
            sizes, along = (
                {"point": self.places.shape[1]},
                {name: (("point",), values) for name, values in places.items()},
            )
        positions = {name: xarray.Variable(on, values, attrs[name]) for name, (on, values) in along.items()}
        return Grid(sizes, positions, [self.places, np.array(sorted(map(" ".join, self.header.columns)))])

    def fits(self, key: None, structure: list[HostArray]) -> bool:
        places, labels = structure
        units = dict(label.partition(" ")[::2] for label in labels.tolist())
        if places.shape != self.places.shape or any(units.get(name, own) != own for name, own in self.header.columns):
            return False
        if not np.array_equal(places, self.places):
            self.order = np.lexsort(self.places)[np.argsort(np.lexsort(places))]
        return np.array_equal(places, self.places[:, self.order])

    def values(self, name: str, key: None) -> HostArray | None:
        if name not in self.numbers:
            return None
        values = self.columns[self.numbers[name]]
        for other, number in self.numbers.items():
            if other != name and (is_invalid := _IS_INVALID.get(_key(other))):
                values = np.where(is_invalid(self.columns[number]), np.nan, values)
        return values[self.order]


def _key(name: str) -> str:
    return name.lower().replace("_", "")


def _numbers(data: bytes, header: _Header) -> HostArray:
    """(columns, rows)."""
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        data = decoded(data).encode()
    table = pd.read_csv(
        io.BytesIO(data),
        sep=header.separator or r"\s+",
        decimal=header.decimal,
        header=None,
        skiprows=header.n_lines,
        skipinitialspace=True,
        comment="#",
        dtype=float,
        encoding_errors="replace",
    )
    columns = table.to_numpy().T
    columns = columns[:, ~np.isnan(columns).all(axis=0)] if np.isnan(columns[0]).any() else columns
    if len(columns) < len(header.columns) or not np.isnan(columns[len(header.columns) :]).all():
        raise ValueError(f"its header names {len(header.columns)} columns, but its rows have {len(columns)}")
    # Between blanks, a value that is left out would shift the others.
    if header.separator is None and np.isnan(columns[-1]).any():
        rows = [line.split() for line in data.splitlines()[header.n_lines :]]
        if short := [number for number, row in enumerate(rows) if 0 < len(row) < len(columns) and row[0][:1] != b"#"]:
            raise ValueError(f"line {header.n_lines + short[0] + 1} has fewer than {len(columns)} numbers")
    return columns


def _header(data: bytes, decimal: str | None) -> _Header | None:
    """None if no line near the top is all numbers."""
    lines = decoded(data[:_HEAD_BYTES]).splitlines()[:HEADER_WITHIN]
    for number, line in enumerate(lines):
        for separator in (";", "\t", None, ","):
            cells = [cell.strip().strip('"') for cell in line.split(separator)]
            # "1, 2" is parted by the comma.
            if sum(map(bool, cells)) > 1 and all(map(_NUMBER.fullmatch, cells)) and not cells[0].endswith(","):
                has_commas = separator != "," and any("," in row for row in lines[number:] if row[:1] != "#")
                columns = _columns(tuple(lines[:number]), separator, len(line.rstrip("; \t,").split(separator)))
                return _Header(number, separator, decimal or ".,"[has_commas], columns)
    return None


@lru_cache(maxsize=4)
def _columns(lines: tuple[str, ...], separator: str | None, count: int) -> tuple[tuple[str, str], ...]:
    """The name and the units of each column."""
    text = "\n".join(lines)
    if match := re.search(r"(?is)VARIABLES\s*=(.*?)(\bZONE\b|\bDATASETAUXDATA\b|$)", text):
        # Tecplot's format. TSI Insight writes the units after a blank.
        labels = re.findall(r'"([^"]*)"', match[1]) or match[1].replace(",", " ").split()
        labels = [re.sub(r"^(\w) ([^\[(]+)$", r"\1 [\2]", label) for label in labels]
    elif match := re.match(r"#DaVis.*?(\d)D-vector.*", text):
        quoted = re.findall(r'"([^"]*)"', match[0])[1::2] or [""]
        names = {4: "xyuv", 5: "xyuvw", 6: "xyzuvw"}.get(count, "")
        labels = [f"{name} [{quoted[0] if name in 'xyz' else quoted[-1]}]" for name in names]
    else:
        rows = [_cells(line.lstrip("#% "), separator) for line in reversed(lines)]
        fitting = [row for row in rows if len(row) >= count]
        labels = next((row for row in fitting if any(map(_FIRST_POSITION.match, row))), [])
        if not fitting and count in (4, 5):
            labels = ["x", "y", "u", "v", "column5"][:count]
    return tuple((_plain(name), units) for name, units in map(name_and_units, labels))


def _cells(line: str, separator: str | None) -> list[str]:
    if separator is None or separator not in line:
        return [cell.replace('"', "") for cell in _LABEL.findall(line)]
    cells: Any = next(csv.reader([line.rstrip("; \t,")], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _plain(name: str) -> str:
    """ParaView writes Points:0 for x, and U:1 for the y component of U."""
    if match := re.fullmatch(r"(.*)(?::|(?<=Points)_)([012])", name):
        name = f"{match[1]}_" * (match[1] != "Points") + "xyz"[int(match[2])]
    return re.sub(r"[\s/]+", "_", name)
