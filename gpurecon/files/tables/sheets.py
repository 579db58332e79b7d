"""Tables as people save them: finding the header and matching names, and writing text that stays text."""

import csv
import io
import re
import unicodedata
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import takewhile
from typing import Any, Generic, TypeVar

import pandas as pd

from ..atomic import PathLike
from ..sources import local

Meaning = TypeVar("Meaning")

NAME_COLUMNS = tuple(
    thing + part
    for part in ("name", "", "id")
    for thing in ("sensor", "station", "site", "probe", "buoy", "")
    if thing + part
)
_SEPARATORS = (",", ";", "\t", "|", " ")
HEADER_WITHIN = 200
# Where a spreadsheet may start a cell, whichever separator it expects.
_CELL_START = r"(^|[;\t\r\n])"
_FORMULA = r"(?=\s*[=+\-@'])"


@dataclass(frozen=True)
class Sheet:
    """The rows below a header, indexed by line number. Cells are trimmed text, or Excel's numbers and dates."""

    name: str
    separator: str | None
    header_line: int
    header: list[str]
    cells: pd.DataFrame

    def fault(self, line: Any, message: str) -> ValueError:
        return ValueError(f"{self.name}, line {line}: {message}")

    def columns(self, meaning_of: Callable[[str], Meaning | None]) -> dict[int, Meaning]:
        """The meaning of each column that has one. No two may mean the same."""
        found: dict[Meaning, int] = {}
        for index, name in enumerate(self.header):
            if (meaning := meaning_of(name)) is not None and found.setdefault(meaning, index) != index:
                earlier = self.header[found[meaning]]
                raise self.fault(self.header_line, f"the column {name!r} repeats {earlier!r}; keep one.")
        return {index: meaning for meaning, index in found.items()}

    def first_of(self, keys: Sequence[str]) -> int | None:
        """The column of the first of `keys` that is present."""
        ranks = self.columns(lambda name: keys.index(bare_key(name)) if bare_key(name) in keys else None)
        return min(ranks, key=ranks.__getitem__, default=None)

    def totals(self) -> list[int]:
        """The lines at the end that say they sum up the others, last first."""

        def sums_up(line: int) -> bool:
            label = next(as_text(cell) for cell in self.cells.loc[line] if cell != "")
            return key(label) in ("total", "totals", "grandtotal", "sum", "mean", "average")

        return list(takewhile(sums_up, self.cells.index[:0:-1]))

    def without_notes(self, numeric: list[int]) -> "Sheet":
        """Leave out a row of units under the header, and remarks that stand alone after a blank line."""
        cells = self.cells
        first = cells.iloc[0].map(as_text)
        # Units have no number among them, and in place of a time or a name at most a word on its form.
        units = not first.str.match(r"[-+.,]*\d").any() and (first[numeric] != "").all()
        no_label = first.drop(numeric).str.fullmatch(r"|-|units?|UTC|s|[(\[].*|.*(?:yy|YY).*").all()
        if len(cells) > 1 and 0 not in numeric and units and no_label:
            cells = cells.iloc[1:]
        remarks = (cells.iloc[:, 1:] == "").all(axis=1) & cells[0].map(as_text).str.match(r"\D")
        end = cells.index[~remarks].max()
        return replace(self, cells=cells.loc[:end] if end > 0 and end + 1 not in cells.index else cells)


class Names(Generic[Meaning]):
    """Looks up a name as written, or else regardless of case, spaces, leading zeros and units in brackets."""

    def __init__(self, meanings: dict[str, Meaning]) -> None:
        self.exact = {name.strip(): meaning for name, meaning in meanings.items()}
        self.loose: dict[str, Meaning | None] = {}
        for name, meaning in meanings.items():
            unique = self.loose.get(key(name), meaning) == meaning
            self.loose[key(name)] = meaning if unique and key(name) else None

    def get(self, name: str) -> Meaning | None:
        if name in self.exact:
            return self.exact[name]
        return self.loose.get(key(name) if key(name) in self.loose else bare_key(name))


# Each cell that could be in the header is looked up several times.
@lru_cache(maxsize=256)
def key(name: str) -> str:
    text = unicodedata.normalize("NFKC", name).casefold()
    # S-1 is S1, but station 1-1 is not station 11.
    return re.sub(r"(?<!\d)\.|\.(?!\d)", "", re.sub(r"[\W_]+", ".", re.sub(r"(?<!\d)0+(?=\d)", "", text)))


@lru_cache(maxsize=256)
def bare_key(name: str) -> str:
    return key(re.sub(r"\s*[(\[][^()\[\]]*[)\]]$", "", name))


def as_text(cell: Any) -> str:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def read_sheet(path: PathLike, known: Callable[[str], float], expected: str) -> Sheet:
    """Read a CSV or .xlsx table whose header is the first row with the most `known` names."""
    file = local(path)

    def best_row(rows: Iterable[Iterable[Any]]) -> tuple[float, int]:
        scores = [sum(known(name) for name in {as_text(_trim(c)) for c in row}) for row in rows]
        return max(scores, default=0), scores.index(max(scores)) if scores else 0

    separator = None
    try:
        if file.suffix.lower() in (".xlsx", ".xlsm"):
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", module="openpyxl")  # about styles that it does not read
                pages = pd.read_excel(file, None, header=None, dtype=object, na_filter=False, engine="openpyxl")
            rows = {name: best_row(page.head(HEADER_WITHIN).values) for name, page in pages.items()}
            score, row = max(rows.values())
            fitting = [str(name) for name in pages if rows[name][0] == score]
            if score and len(fitting) > 1:
                raise ValueError(f"the sheets {' and '.join(fitting)} each hold such a table; keep one")
            cells = pages[fitting[0]].iloc[row:]
        else:
            text = decoded(file.read_bytes())
            if "\0" in text:
                raise ValueError("it is not text; save it as CSV UTF-8 or as .xlsx")
            lines = re.split(r"\r\n?|\n", text)
            options = {sep: best_row(_header_cells(line, sep) for line in lines[:HEADER_WITHIN]) for sep in _SEPARATORS}
            # Spaces part the words of a title too, so they count only if nothing else finds a header.
            separator = max(options, key=lambda sep: min(options[sep][0], 1.5) if sep == " " else options[sep][0])
            score, row = options[separator]
            cells = _split([_uncommented(lines[row]), *lines[row + 1 :]], separator) if score else pd.DataFrame()
    except (ImportError, MemoryError):
        raise
    except Exception as error:  # each library has its own errors for a damaged file
        raise ValueError(f"Cannot read {path}: {str(error).strip().rstrip('.')}.") from error
    if not score:
        raise ValueError(f"{path} has no header row with {expected}.")
    cells = cells.set_axis(range(row + 1, row + 1 + len(cells))).map(_trim).astype(object)
    header = [as_text(cell) for cell in cells.iloc[0]]
    comment = cells[0].astype(str).str.startswith("#") & ((cells != "").sum(axis=1) == 1)
    repeated = (cells == cells.iloc[0]).all(axis=1)
    sheet = Sheet(str(path), separator, row + 1, header, cells[(cells != "").any(axis=1) & ~comment & ~repeated])
    width = max(index for index, name in enumerate(header) if name) + 1
    if separator and (extra := (sheet.cells.iloc[:, width:] != "").any(axis=1)).any():
        raise sheet.fault(extra.idxmax(), f"it has more cells than the header has names; is a {separator!r} astray?")
    if separator == " ":
        _refuse_shifted(sheet, width)
    if sheet.cells.empty:
        raise sheet.fault(row + 1, "no rows follow the header.")
    return sheet


def decoded(data: bytes) -> str:
    """Text as editors and spreadsheets save it: UTF-8, UTF-16, or Excel's Windows-1252."""
    from bs4 import UnicodeDammit

    return UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""


def _uncommented(line: str) -> str:
    """NumPy's savetxt writes "# " before the header."""
    return re.sub(r"^\s*[#%]+ *(?=[^,;|\t ])", "", line)


def _header_cells(line: str, separator: str) -> list[str]:
    line = _uncommented(line).strip(" ")
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _refuse_shifted(sheet: Sheet, width: int) -> None:
    """Between blanks, an empty cell leaves no trace, so the cells after it would move to other columns."""
    counts = (sheet.cells != "").sum(axis=1)
    has_number = sheet.cells.map(lambda cell: bool(re.match(r"[-+.]?\d", cell))).any(axis=1)
    if (short := (counts < width) & has_number).any():
        line = short.idxmax()
        raise sheet.fault(line, f"it has {counts[line]} cells for {width} columns; write NaN where one is empty.")


def _split(lines: list[str], separator: str) -> pd.DataFrame:
    return pd.read_csv(
        io.StringIO("\n".join(line.strip() if separator == " " else line for line in lines)),
        sep=separator,
        names=range(max(line.count(separator) for line in lines) + 1),
        dtype=object,
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
    )


def _trim(cell: Any) -> Any:
    if not isinstance(cell, str):
        return "" if pd.isna(cell) else cell
    cell = cell.strip().strip("\ufeff\u200b")
    return re.sub(_CELL_START + "'" + _FORMULA, r"\1", cell) if "'" in cell else cell


def write_table(frame: pd.DataFrame, path: PathLike) -> None:
    """Write a UTF-8 CSV, with the index only if it has a name. Give it the path that `atomic` yields.

    An apostrophe goes before text that a spreadsheet would run as a formula; the readers take it off.
    """

    def escape(cell: Any) -> Any:
        return re.sub(_CELL_START + _FORMULA, r"\1'", cell) if isinstance(cell, str) else cell

    frame = frame.reset_index() if any(frame.index.names) else frame
    frame = frame.apply(lambda column: column.map(escape) if column.dtype.kind in "OU" else column)
    with open(path, "w", encoding="utf-8", newline="") as file:
        frame.rename(columns=escape).to_csv(file, index=False)
