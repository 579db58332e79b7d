"""What files hold, for a user who has not chosen a variable yet."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from .atomic import PathLike
from .contents import Contents
from .layout import layout_of
from .packing import Packing
from .sources import find_sources
from .times import decode_times, time_text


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
    for source in sources:
        with source.opened() as arrays:
            contents = Contents(source, arrays)
            others = {name: array.shape for name, array in arrays.items()} | others
            for name in contents.candidates():
                array = arrays[name]
                units, long_name = (str(array.attrs.get(key, "")) for key in ("units", "long_name"))
                dtype = Packing.of(array).dtype.name
                summary = summaries.setdefault(
                    name, VariableSummary(name, array.dims, array.shape, dtype, units, long_name)
                )
                try:
                    layout = layout_of(contents, name, time_axis)
                except ValueError:
                    if time_axis is not None:
                        raise
                    continue
                sizes = dict(zip(layout.dims, array.shape, strict=True))
                count = (summary.n_snapshots or 0) + sizes.get(layout.time, 1)
                summaries[name] = replace(
                    summary,
                    shape=tuple(count if dim == layout.time else size for dim, size in sizes.items()),
                    time_dim=layout.time,
                    n_snapshots=count,
                    coordinates=tuple(layout.positions),
                )
                if layout.times is not None and (known := layout.times[layout.times.notnull()]).size:
                    times = decode_times(known).values
                    ends.setdefault(name, []).extend((times.min(), times.max()))
    for name, extremes in ends.items():
        # Dates of different calendars cannot be compared, but their texts can.
        ordered = sorted(extremes, key=lambda t: (0, t, "") if isinstance(t, np.number) else (1, 0, time_text(t)))
        summaries[name] = replace(summaries[name], time_range=(time_text(ordered[0]), time_text(ordered[-1])))
    others = {name: shape for name, shape in others.items() if name not in summaries}
    return Description(tuple(map(str, sources)), tuple(summaries.values()), others)
