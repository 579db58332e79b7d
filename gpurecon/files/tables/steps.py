"""Text tables with a row for each point of one snapshot, as PIV software writes them."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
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
    start: bytes  # the file up to its numbers

    @cached_property
    def positions(self) -> list[int]:
        """Of several columns with one name, such as x in pixels and in mm, the last counts."""
        names = {name.lower(): number for number, (name, _) in enumerate(self.columns)}
        return [n for name, n in sorted(names.items()) if name in ("x", "y", "z") or roles.geographic_kind(name)]

    @cached_property
    def marks(self) -> list[tuple[int, Any]]:
        """The columns that mark invalid rows, each with its test."""
        keys = [name.lower().replace("_", "") for name, _ in self.columns]
        return [(number, _IS_INVALID[key]) for number, key in enumerate(keys) if key in _IS_INVALID]

    @cached_property
    def clock(self) -> int | None:
        names = {name if name == "T" else name.lower(): number for number, (name, _) in enumerate(self.columns)}
        return names.get("time", names.get("t"))


def is_one_step(source: Source, decimal: str | None) -> bool:
    """As against a table of stations over time."""
    if source.suffix in (".xlsx", ".xlsm"):
        return False
    with source.naming_the_file():
        data = source.path.read_bytes()
        if (header := _header(data, decimal)) is None or not header.positions:
            return False
        return header.clock is None or len(set(_numbers(data, header)[header.clock])) == 1


def table_steps(sources: Sequence[Source], decimal: str | None) -> list[Step]:
    with sources[0].naming_the_file():
        usual = _header(sources[0].path.read_bytes(), decimal)
    return [
        Step(source, None, partial(_TableFrame, source.path, usual, decimal), is_thread_safe=True) for source in sources
    ]


class _TableFrame(Frame):
    def __init__(self, path: Path, usual: _Header | None, decimal: str | None) -> None:
        data = path.read_bytes()
        header = usual if usual and usual.start and data.startswith(usual.start) else _header(data, decimal)
        if header is None or not header.positions:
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
                is_main=name in main or not (main or self.numbers[name] in dict(self.header.marks)),
            )
            for name, units in sorted(found.items())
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
        for number, is_invalid in self.header.marks:
            if number != self.numbers[name]:
                values = np.where(is_invalid(self.columns[number]), np.nan, values)
        return values[self.order]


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
        comment="#" if data.find(b"#", len(header.start)) > 0 else None,
        low_memory=False,
        encoding_errors="replace",
    )
    columns = table.to_numpy(float).T
    columns = columns[:, ~np.isnan(columns).all(axis=0)] if np.isnan(columns[0]).any() else columns
    if len(columns) < len(header.columns) or not np.isnan(columns[len(header.columns) :]).all():
        raise ValueError(f"its header names {len(header.columns)} columns, but its rows have {len(columns)}")
    # pandas pads a row that is cut off, or that lacks a value between blanks, with NaN.
    if np.isnan(columns[len(header.columns) - 1]).any():
        lines, separator = data.splitlines()[header.n_lines :], header.separator.encode() if header.separator else None
        counts = [len(line.split(separator)) * (line.strip()[:1] not in b"#") for line in lines]
        if short := [number for number, count in enumerate(counts) if 0 < count < len(header.columns)]:
            raise ValueError(f"line {header.n_lines + short[0] + 1} has fewer than {len(header.columns)} numbers")
    return columns


def _header(data: bytes, decimal: str | None) -> _Header | None:
    """None if no line near the top is all numbers."""
    lines = decoded(data[:_HEAD_BYTES]).splitlines()[:HEADER_WITHIN]
    for number, line in enumerate(lines):
        for separator in (";", "\t", None, ","):
            cells = [cell.strip().strip('"') for cell in line.split(separator)]
            # "1, 2" is parted by the comma.
            if sum(map(bool, cells)) > 1 and all(map(_NUMBER.fullmatch, cells)) and not cells[0].endswith(","):
                # A first row with a faulty cell must not pass for a part of the header.
                while number and _is_like(lines[number - 1], separator, len(cells)):
                    number -= 1
                has_commas = separator != "," and any("," in row for row in lines[number:] if row[:1] != "#")
                columns = _columns(tuple(lines[:number]), separator, len(line.rstrip("; \t,").split(separator)))
                start = b"\n".join([*data.split(b"\n", number)[:number], b""])
                return _Header(number, separator, decimal or ".,"[has_commas], columns, start)
    return None


def _is_like(line: str, separator: str | None, count: int) -> bool:
    cells = [cell.strip() for cell in line.split(separator)]
    is_mostly_numbers = 2 * sum(bool(re.fullmatch(r"[-+.,]*\d[\d.,eE+-]*", cell)) for cell in cells) > count
    return len(cells) == count and is_mostly_numbers and not line.startswith("#")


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
