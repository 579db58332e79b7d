"""What files hold, for a user who has not chosen a variable yet."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray

from ..roles import PART_OF, named_by
from ..roles.dates import decode_times
from .atomic import PathLike
from .formats import Stored
from .gathering import contents_of
from .layout import StoredLayout, stored_layout
from .packing import Packing
from .sources import Source, find_sources
from .stepped import is_stepped, steps_of
from .times import time_text


@dataclass(frozen=True)
class VariableSummary:
    """One candidate field over all the files that hold it.

    `dims` is None for a bare array. Where time is unclear, so are `time_dim` and `n_snapshots`, and
    `shape` is that of the first file. `dtype` is that of the unpacked values.
    """

    name: str
    dims: tuple[str, ...] | None
    shape: tuple[int, ...]
    dtype: str
    units: str
    long_name: str
    time_dim: str | None = None
    n_snapshots: int | None = None
    time_range: tuple[str, str] | None = None
    coordinates: tuple[str, ...] = ()
    part_of: str | None = None  # the vector that it is read with


@dataclass(frozen=True)
class Description:
    """The files, their candidate fields, and the shape of each other array (coordinates, masks)."""

    files: tuple[str, ...]
    variables: tuple[VariableSummary, ...]
    others: dict[str, tuple[int, ...]]


def describe(paths: PathLike | Iterable[PathLike], *, time_axis: int | str | None = None) -> Description:
    """List the candidate fields of files or folders. It does not check that the files can be joined."""
    sources = find_sources(paths)
    summaries: dict[str, VariableSummary] = {}
    others: dict[str, tuple[int, ...]] = {}
    ends: dict[str, list[object]] = {}
    fields = _of_series(sources, others) if is_stepped(sources[0]) else _of_files(sources, time_axis, others)
    for name, array, layout in fields:
        units, long_name = (str(array.attrs.get(key, "")) for key in ("units", "long_name"))
        first = VariableSummary(name, array.dims, array.shape, Packing.of(array).dtype.name, units, long_name)
        summary = summaries.setdefault(name, replace(first, part_of=array.attrs.get(PART_OF)))
        if layout is None:
            continue
        sizes = dict(zip(array.dims or layout.dims, array.shape, strict=True))
        count = (summary.n_snapshots or 0) + sizes.get(layout.time, 1)
        projections = named_by(array, "grid_mapping")
        summaries[name] = replace(
            summary,
            shape=tuple(count if dim == layout.time else size for dim, size in sizes.items()),
            time_dim=layout.time,
            n_snapshots=count,
            coordinates=tuple(key for key in layout.positions if key not in projections),
        )
        if layout.times is not None and (known := layout.times[layout.times.notnull()]).size:
            decoded = decode_times(known).values
            ends.setdefault(name, []).extend((decoded.min(), decoded.max()))
    for name, extremes in ends.items():
        # Dates of different calendars cannot be compared, but their texts can.
        ordered = sorted(extremes, key=lambda t: (0, t, "") if isinstance(t, np.number) else (1, 0, time_text(t)))
        summaries[name] = replace(summaries[name], time_range=(time_text(ordered[0]), time_text(ordered[-1])))
    others = {name: shape for name, shape in others.items() if name not in summaries}
    return Description(tuple(map(str, sources)), tuple(summaries.values()), others)


_Field = tuple[str, Stored, StoredLayout | None]


def _of_files(sources: list[Source], time_axis: int | str | None, others: dict[str, Any]) -> Iterator[_Field]:
    alike = Counter(source.pattern for source in sources)
    for source in sources:
        with contents_of(source, alike[source.pattern]) as contents:
            others |= {name: array.shape for name, array in contents.arrays.items() if name not in others}
            for name in contents.candidates():
                try:
                    layout = stored_layout(contents, name, time_axis)
                except ValueError:
                    if time_axis is not None:
                        raise
                    layout = None
                yield name, contents.arrays[name], layout


def _of_series(sources: list[Source], others: dict[str, Any]) -> Iterator[_Field]:
    """Only the first step of each is read. Patches and the like are listed among the others."""
    for steps in steps_of(sources, None):
        frame = steps[0].frame()
        quantities = frame.quantities()
        grids = {
            key: frame.grid(key) for key in {quantity.grid for quantity in quantities.values() if quantity.is_main}
        }
        is_timed = steps[0].time is not None and (steps[0].is_listed or frame.time is None)
        times = xarray.Variable("time", np.array([step.time for step in steps])) if is_timed else None
        for name, quantity in quantities.items():
            if not quantity.is_main:
                others[name] = np.shape(frame.values(name, quantity.grid))  # type: ignore[arg-type]
                continue
            grid = grids[quantity.grid]
            sizes = {"time": len(steps), **grid.sizes}
            sizes |= {"component": quantity.n_components} if quantity.n_components > 1 else {}
            array = Stored(tuple(sizes.values()), quantity.dtype, None, tuple(sizes), quantity.attrs)
            positions = {key: label for key, label in grid.positions.items() if label.ndim}
            yield name, array, StoredLayout(tuple(sizes), "time", times, positions)
