"""Numbers and dates in the cells of a table, however they are spelled, and never by a guess."""

import datetime
import re
from typing import Any

import numpy as np
import pandas as pd

from ...backend import HostArray
from ...messages import message
from .sheets import Sheet, as_text

_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "--", "\u2013", "\u2014"}
_NUMBER = {
    mark: re.compile(rf"[+-]?(?=[{mark}]?\d)([1-9]\d{{0,2}}([{group} ']\d{{3}})+|\d*)([{mark}]\d*)?([eE][+-]?\d+)?")
    for mark, group in (".,", ",.")
}
_PLAIN = {0x2212: "-", 0xA0: " ", 0x202F: " ", 0x2019: "'"} | {0xFEE0 + code: chr(code) for code in range(33, 127)}
_FOR_FLOAT = {mark: str.maketrans(mark, ".", f"{group} '") for mark, group in (".,", ",.")}
_DAY_AND_MONTH = re.compile(r"(\d\d?)[./-](\d\d?)[./-](\d{4}|\d\d)(?!\d),?(.*)")
_YEAR_FIRST = re.compile(r"(\d{4})[./-](\d\d?)[./-](\d\d?)(?!\d),?(.*)")
_MONTH_NAME = re.compile(
    r"(?=.*\d{4}|\d\d?[ -]\w+[ -]\d\d).*(?<![a-z])(jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)", re.I
)


def is_missing(cell: Any) -> bool:
    return isinstance(cell, str) and cell.lower() in _MISSING


def _ascii(cell: str) -> str:
    """Plain digits, spaces and minus signs for typographic ones. A superscript stays: 10² is not 102."""
    return cell if cell.isascii() else cell.translate(_PLAIN)


def is_number(cell: Any) -> bool:
    if not isinstance(cell, str):
        return isinstance(cell, int | float | np.number) and not isinstance(cell, bool)
    return any(form.fullmatch(_ascii(cell)) for form in _NUMBER.values())


def parse_numbers(sheet: Sheet, cells: pd.DataFrame, decimal: str | None) -> HostArray:
    """Some columns of a sheet as floats, NaN where empty. All of them share one decimal mark."""
    if decimal not in (None, ".", ","):
        raise ValueError(message("`decimal` is {!r}; give '.' or ','.", decimal))
    codes, spellings = pd.factorize(cells.to_numpy().ravel())

    def fault(code: int, problem: str) -> ValueError:
        row, column = divmod(int(np.argmax(codes == code)), cells.shape[1])
        where = f"{str(spellings[code])!r} in column {sheet.header[cells.columns[column]]!r}"
        return sheet.fault(cells.index[row], f"{where} {problem}")

    values = {mark: np.full(len(spellings), np.nan) for mark in _NUMBER}
    for code, cell in enumerate(spellings):
        if not isinstance(cell, str):
            values["."][code] = values[","][code] = cell if is_number(cell) else np.nan
            continue
        for mark, form in _NUMBER.items():
            if form.fullmatch(text := _ascii(cell)):
                values[mark][code] = float(text.translate(_FOR_FLOAT[mark]))
    filled = np.array([not is_missing(cell) for cell in spellings], dtype=bool)
    fails = {mark: filled & ~np.isfinite(values[mark]) for mark in _NUMBER}
    if (text_cells := fails["."] & fails[","]).any():
        raise fault(int(text_cells.argmax()), "is not a number; correct it, or leave the cell empty.")
    if decimal is None and not fails["."].any() and not fails[","].any():
        # Only forms like 1,234 remain. Semicolons go with decimal commas, other separators with points.
        decimal = "," if sheet.separator == ";" else "."
        for code in np.flatnonzero(filled & (values["."] != values[","])).tolist():
            if decimal not in spellings[code]:
                choices = f"{values['.'][code]:g} (--decimal .) or {values[','][code]:g} (--decimal ,)"
                raise fault(code, f"could be {choices}; say which.")
    decimal = decimal or min(fails, key=lambda mark: fails[mark].sum())
    if fails[decimal].any():
        raise fault(int(fails[decimal].argmax()), f"does not fit the decimal mark {decimal!r} (--decimal).")
    return values[decimal][codes].reshape(cells.shape)


def is_date(cell: Any) -> bool:
    text = as_text(cell)
    forms = (_DAY_AND_MONTH, _YEAR_FIRST, _MONTH_NAME, re.compile(r"\d{4}-(0[1-9]|1[0-2])$|\d{8}T\d{4}"))
    return any(form.match(text) for form in forms)


def parse_dates(sheet: Sheet, cells: "pd.Series[Any]", dayfirst: bool | None, calendar: str | None) -> HostArray:
    """A column of dates as datetime64 in UTC, or as cftime dates if they belong to another calendar."""
    texts = cells.map(as_text).drop_duplicates()
    if dayfirst is None:
        dayfirst = _is_day_first(sheet, texts)
    parts = {}
    for line, text in texts.items():
        try:
            parts[line] = _date_parts(text, dayfirst)
        except (ValueError, OverflowError):
            raise sheet.fault(line, f"{text!r} is not a date; write it like 2024-01-31 12:00.") from None
    usual = calendar in (None, "standard", "gregorian", "proleptic_gregorian")
    if calendar is None and any(day[1:] == (2, 30) for day, _ in parts.values()):
        usual, calendar = False, "360_day"
    dates: dict[str, Any] = {}
    for line, (day, clock) in parts.items():
        try:
            if usual:
                dates[texts[line]] = np.datetime64(datetime.datetime(*day) + clock, "us")
            else:
                import cftime

                dates[texts[line]] = cftime.datetime(*day, calendar=calendar) + clock
        except (ValueError, OverflowError):
            order = "; see --dayfirst and --monthfirst" if _DAY_AND_MONTH.match(texts[line]) else ""
            problem = f"{texts[line]!r} is no date in the {calendar or 'standard'} calendar{order}."
            raise sheet.fault(line, problem) from None
    return np.array([dates[as_text(cell)] for cell in cells])


def _is_day_first(sheet: Sheet, texts: "pd.Series[str]") -> bool:
    pairs = {line: (int(m[1]), int(m[2])) for line, text in texts.items() if (m := _DAY_AND_MONTH.match(text))}
    for line in pairs:
        if re.match(r"\d\d-\d\d-\d\d(?!\d)", texts[line]):
            raise sheet.fault(
                line,
                f"{texts[line]!r} could start with its year; write that in full, or give --dayfirst or --monthfirst.",
            )
    for first, second in pairs.values():
        if max(first, second) > 12:
            return first > 12
    for line, (first, second) in pairs.items():
        if first != second:
            raise sheet.fault(
                line, f"in {texts[line]!r} the day could come first or second; give --dayfirst or --monthfirst."
            )
    return True


def _date_parts(text: str, dayfirst: bool) -> tuple[tuple[int, int, int], datetime.timedelta]:
    """Year, month and day, which need not exist in the standard calendar, and the time since midnight UTC."""
    if match := _YEAR_FIRST.match(text):
        year, month, day = map(int, match.groups()[:3])
    elif match := _DAY_AND_MONTH.match(text):
        day, month = (int(match[1]), int(match[2]))[:: 1 if dayfirst else -1]
        year = int(match[3]) if len(match[3]) == 4 else datetime.datetime.strptime(match[3], "%y").year
    elif not is_date(text):
        raise ValueError(text)
    # Only UTC and numeric offsets name one zone beyond doubt; "UTC+1" is read with the wrong sign.
    if re.search(r"(?<![A-Za-z])(?!UTC$|GMT$)[A-Z]{2,4}T$|(UTC|GMT) ?[+-]", text):
        raise ValueError(text)
    stamp = pd.Timestamp(f"2000-01-01{match[4]}" if match else text)
    if not match:
        year, month, day = stamp.year, stamp.month, stamp.day
    clock = (stamp - stamp.normalize()).to_pytimedelta() - (stamp.utcoffset() or datetime.timedelta())
    return (year, month, day), clock
