"""Going through files of any format, and gathering the wanted variables into one Dataset."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import xarray

from ..messages import either, message
from ..roles import PART_OF
from ..roles.settle import settled
from .contents import Contents
from .layout import stored_layout
from .record import Record, together
from .series import Series, Step
from .sources import TABLES, Source
from .span import Span, empty_span, within
from .stepped import chosen, steps_of


@contextmanager
def contents_of(
    source: Source, n_files: int, coords: Sequence[str] = (), dayfirst: bool | None = None, decimal: str | None = None
) -> Iterator[Contents]:
    if source.kind == "mesh":
        raise ValueError(f"{source} is a mesh, unlike the files before it; they cannot be joined.")
    if source.kind == "table":
        from .tables.station_records import station_record

        listed = next((name for name in coords if name.lower().endswith(TABLES)), None)
        yield Contents(source, station_record(source, listed, dayfirst, decimal), [n for n in coords if n != listed])
        return
    with source.opened() as arrays:
        yield Contents(source, arrays, coords, n_files)


@dataclass
class Gathering:
    """The options of `open_field`, and what the files so far have given."""

    variables: Sequence[str]
    time_axis: int | str | None
    coords: Sequence[str]
    span: Span | None
    axes: dict[Any, str]
    dayfirst: bool | None
    decimal: str | None
    records: dict[str, Record] = field(default_factory=dict)
    found: dict[str, list[str]] = field(default_factory=dict)  # the records of each name asked for, or candidate
    inputs: list[str] = field(default_factory=list)
    last: tuple[Any, list[str]] = ("", [])  # the last file, and what it holds

    def add_file(self, source: Source, n_files: int, run: int) -> None:
        with contents_of(source, n_files, self.coords, self.dayfirst, self.decimal) as contents:
            arrays = contents.arrays
            # U_x may be a component of U.
            here = {n: key for n in self.variables if (key := contents.find(n) or contents.find(n.rpartition("_")[0]))}
            here = here if self.variables else {name: name for name in contents.candidates()}
            self._note(source, {name: [key] for name, key in here.items()}, {n: a.shape for n, a in arrays.items()})
            for name in dict.fromkeys(here.values()):
                layout = stored_layout(contents, name, self.time_axis, self.axes)
                self.records.setdefault(name, Record(name)).add(source, arrays[name], layout, run)

    def add_series(self, sources: list[Source], run: int) -> None:
        from_zero = self.span is not None and self.span[0] in (0, "0")
        every = list(steps_of(sources, self.variables, self.decimal, from_zero=from_zero))
        kept = [self._in_span(steps) for steps in every]
        if self.span is not None and not any(kept):
            raise empty_span(self.span, np.array([step.time for steps in every for step in steps]))
        for steps in filter(None, kept):
            source = sources[0] if len(sources) == 1 else steps[0].source
            first = steps[0].frame()
            self.inputs += [str(step.source.path) for step in steps if step.is_listed and not step.is_among_others]
            names, quantities = chosen(first, self.variables), first.quantities()
            parts = {
                name: [key]
                if key != owner and key in quantities[owner].variables(owner)
                else [*quantities[owner].variables(owner)]
                for name, owner in names.items()
                for key in [name.replace("/", "_")]
            }
            if not self.variables and len({quantities[name].attrs.get(PART_OF, name) for name in names}) == 1:
                # The columns of one velocity need no choosing.
                parts = {next(iter(parts)): [key for keys in parts.values() for key in keys]}
            is_short = len(names) < len(self.variables)
            known = next(steps_of([source], None, self.decimal))[-1].frame().quantities() if is_short else quantities
            self._note(source, parts, dict.fromkeys(known, ()))
            series = Series(steps, first, list(dict.fromkeys(names.values())))
            times = series.times(inside=first.time is not None and not steps[0].is_listed)
            for name, (array, layout) in series.arrays(times).items():
                if any(name in keys for keys in parts.values()):
                    self.records.setdefault(name, Record(name)).add(source, array, layout, run)

    def dataset(self) -> xarray.Dataset:
        if lacking := [name for name in self.variables if name not in self.found]:
            raise self._lacks(lacking[0])
        names = dict.fromkeys(key for name in self.variables or self.found for key in self.found[name])
        dataset = together([self.records[name] for name in names])
        time = self.records[next(iter(names))].layout.time
        dataset = settled(dataset, {**self.axes, time: "time"})
        if self.variables:
            dataset = dataset[
                list(dict.fromkeys(part for name in self.variables for part in self._parts(name, dataset)))
            ]
        if self.span is not None:
            if not len(kept := np.flatnonzero(within(dataset[time].values, self.span))):
                raise empty_span(self.span, dataset[time].values)
            dataset = dataset.isel({time: slice(kept[0], kept[-1] + 1) if (np.diff(kept) == 1).all() else kept})
        for variable in dataset.data_vars.variables.values():
            variable.encoding["inputs"] = self.inputs
        return dataset

    def _parts(self, name: str, dataset: xarray.Dataset) -> list[Any]:
        """The variables that a name stands for, once vectors are split."""
        keys = self.found[name]
        if name in dataset.data_vars:
            return [name]
        if len(keys) == 1 and name.startswith(f"{keys[0]}_"):
            raise self._lacks(name)
        return [key for key, array in dataset.items() if key in keys or array.attrs.get(PART_OF) in keys]

    def _lacks(self, name: str) -> ValueError:
        return ValueError(f"{self.last[0]} has no variable {name!r}; it holds {', '.join(self.last[1])}.")

    def _in_span(self, steps: list[Step]) -> list[Step]:
        """Where their times are known without reading them. A start-up may be on another mesh."""
        if self.span is None or not steps[0].is_listed:
            return steps
        is_kept = within(np.array([step.time for step in steps]), self.span)
        return [step for step, is_inside in zip(steps, is_kept, strict=True) if is_inside]

    def _note(self, source: Source, here: dict[str, list[str]], shapes: Mapping[str, tuple[int, ...]]) -> None:
        self.last = source, list(shapes)
        if self.variables and not here:
            raise self._lacks(self.variables[0])
        if not here:
            held = ", ".join(f"{name} {shape or ''}".strip() for name, shape in shapes.items())
            raise ValueError(f"{source} holds no numeric field over time; it has {held or 'no array'}.")
        self.found |= here
        if not self.variables and len(self.found) > 1:
            holder = f"{source} has" if all(name in shapes for name in self.found) else f"The files up to {source} have"
            how = either("variables=[...] in gpurecon.files.open_field", "--var")
            text = "{} several candidate variables: {}. Choose one or more with {}."
            raise ValueError(message(text, holder, ", ".join(self.found), how))
