"""Reports: values observed at any times and positions, each with its own error."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..backend import HostArray
from ..checks import require_extra
from ..fields import frames, labelled
from ..fields.intake import is_path, note
from ..messages import either, message
from ..training.outputs import names_of
from ..training.space import Space
from .impossible import impossible, limits_of
from .interpolation import Interpolation

USED, REJECTED, COPY = "used", "rejected", "copy"


@dataclass(frozen=True, eq=False)
class ReportReader:
    """From the caller's table to reports on the field of `space`."""

    space: Space

    @cached_property
    def interpolations(self) -> list[Interpolation]:
        if self.space.geometry is None:
            how = either("fit it with coords, or on labelled data", "place it again with --coords")
            raise ValueError(message("reports have positions, but the model's points have none; {}", how))
        if self.space.dtype.kind == "c":
            raise ValueError("the model's field is complex, and reports are real")
        return [Interpolation(self.space, number) for number in range(len(self.space.layout.variables))]

    @property
    def coordinates(self) -> list[str]:
        return list(dict.fromkeys(name for one in self.interpolations for name in one.names))

    def table(self, given: Any, dayfirst: bool | None = None, decimal: str | None = None) -> Any:
        """A DataFrame with a row for each value: any time and name, the coordinates, variable, value and error."""
        require_extra("pandas", "analyse", "cli")
        import pandas

        from ..files.tables.reports import name_column, read_reports, report_columns

        layout, variables = self.space.layout, [str(name) for name in names_of(self.space)]
        if is_path(given):
            options = {"dayfirst": dayfirst, "decimal": decimal, "calendar": note(layout, "calendar")}
            given = read_reports(given, self.coordinates, variables, **options)
        given = given.to_dataframe().reset_index() if labelled.is_dataset(given) else pandas.DataFrame(given)
        meaning, index = report_columns(self.coordinates, variables), given.index
        is_telling = frames.is_time(index) or index.nlevels > 1 or (index.name is not None and meaning(index.name))
        timed = frames.with_time_as_index(given.reset_index() if is_telling and index.nlevels > 1 else given)
        found: dict[str, Any] = {}
        for column in timed:
            if (role := meaning(column)) is not None and found.setdefault(role, column) != column:
                raise ValueError(f"the reports' columns {found[role]!r} and {column!r} mean the same; keep one")
        shared = {"time": _times(timed.index)} if frames.is_time(timed.index) else {}
        shared |= {} if (label := name_column(list(timed))) is None else {"name": timed[label].to_numpy()}
        shared |= {name: frames.numbers(timed[found[name]]).astype(float) for name in self.coordinates if name in found}
        parts = []
        for variable, column, error in _value_columns(found, timed, variables):
            errors = np.nan if error is None else frames.numbers(timed[error]).astype(float)
            own = {"variable": variable, "value": frames.numbers(timed[column]).astype(float), "error": errors}
            parts.append(pandas.DataFrame(shared | own, None if is_telling else index))
        return pandas.concat(parts)

    def located(self, table: Any, extremes: HostArray, *, check: bool) -> Reports:
        """`table` is one that the method of that name gave."""
        space, size = self.space, len(table)
        numbers = table["variable"].map({str(name): n for n, name in enumerate(names_of(space))}).to_numpy(np.int64)
        values, errors = table["value"].to_numpy(), table["error"].to_numpy()
        if (is_wrong := (errors < 0) | np.isinf(errors)).any():
            raise ValueError(
                f"{described(table, is_wrong)} has the error {errors[is_wrong][0]:g}; it must be at least 0"
            )
        statuses, stencils = np.full(size, USED, object), []
        for number in np.unique(numbers).tolist():
            interpolation, own = self.interpolations[number], np.flatnonzero(numbers == number)
            if lacking := [name for name in interpolation.names if name not in table]:
                raise ValueError(f"the reports need the columns {interpolation.names}, but have no {lacking[0]!r}")
            stencil, is_dry = interpolation.at({name: table[name].to_numpy()[own] for name in interpolation.names})
            statuses[own[is_dry]], statuses[own[stencil.is_outside]] = "on land", "off the grid"
            stencils.append((own, stencil))
        rows = np.zeros((max(len(stencil.nodes) for _, stencil in stencils), size), np.int64)
        weights = np.zeros(rows.shape)
        for own, stencil in stencils:
            rows[:, own] = stencil.nodes[0]
            rows[: len(stencil.nodes), own], weights[: len(stencil.nodes), own] = stencil.nodes, stencil.weights
        low, high = limits_of(extremes, space.factors)[numbers].T
        is_bad = np.logical_or(*impossible(values, low, high)) if check else np.isinf(values)
        if 2 * is_bad.sum() > np.count_nonzero(~np.isnan(values)):
            at = is_bad.argmax()
            raise ValueError(
                f"{is_bad.sum():,} of the {size:,} reports are impossible: {described(table, is_bad)} is "
                f"{values[at]:g}, but the record lay between {low[at]:g} and {high[at]:g}. Are they in other units?"
            )
        statuses[is_bad], statuses[np.isnan(values)] = "impossible", "empty"
        statuses[table.drop(columns="name", errors="ignore").duplicated().to_numpy() & (statuses == USED)] = COPY
        return Reports(table, numbers, rows, weights, statuses)


@dataclass(frozen=True, eq=False)
class Reports:
    """The m rows of `table`. Each reads `weights` (j, m) times its variable, of `numbers`, at the kept rows `nodes`."""

    table: Any
    numbers: HostArray
    nodes: HostArray
    weights: HostArray
    statuses: HostArray


def described(table: Any, which: HostArray, most: int = 1) -> str:
    """The first few of some reports, by their rows and any names."""
    names = table["name"].to_numpy()[which] if "name" in table else [""] * most
    rows = [
        f"{table.index.name or 'row'} {label}" + f" ({name})" * bool(name)
        for label, name in zip(table.index[which][:most], names, strict=False)
    ]
    return ", ".join(rows + ["..."] * (1 < most < int(which.sum())))


def _times(index: Any) -> HostArray:
    """Dates in UTC, numbers or labels."""
    index = frames.as_times(index)
    if index.isna().any():
        raise ValueError(f"{index.isna().sum():,} of the reports have no time; give each one, or leave them out")
    return (index.tz_convert(None) if getattr(index, "tz", None) else index).to_numpy()


def _value_columns(found: dict[str, Any], table: Any, variables: list[str]) -> list[tuple[Any, Any, Any]]:
    """For each column of values: its variable, or that of each row; its name; and the name of its errors."""
    error = found.get("error")
    if wide := [name for name in variables if f"value of {name}" in found]:
        return [(name, found[f"value of {name}"], found.get(f"error of {name}", error)) for name in wide]
    if "value" not in found or not len(table):
        raise ValueError(f"the reports need rows, and a column called 'value' or one of {variables}; got {list(table)}")
    if "variable" not in found:
        if len(variables) > 1:
            raise ValueError(f"the reports need a column 'variable' that says which of {variables} each value is")
        return [(variables[0], found["value"], error)]
    names = table[found["variable"]].astype(str)
    known = names.where(
        names.isin(variables), names.str.strip().str.casefold().map({v.casefold(): v for v in variables})
    )
    if known.isna().any():
        raise ValueError(
            f"the reports have the variable {names[known.isna().to_numpy()].iloc[0]!r}, which is not among {variables}"
        )
    return [(known.to_numpy(), found["value"], error)]
