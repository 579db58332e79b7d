"""Which arrays of one file are fields, and which are their coordinates."""

import math
import re
from collections.abc import Sequence

import numpy as np
import xarray

from .. import roles
from .formats import Stored
from .packing import small_values, value_attributes
from .sources import Source, leaf

CARTESIAN = ("x", "y", "z")
POSITION_TABLES = ("xy", "xyz", "coords", "coordinates", "positions", "points", "nodes")


class Contents:
    """The arrays of one open file. They are labelled if the file names their axes, and else bare."""

    def __init__(self, source: Source, arrays: dict[str, Stored], coords: Sequence[str] = (), n_files: int = 1) -> None:
        self.source, self.arrays, self.n_files = source, arrays, n_files
        self.coords = [self.require(name) for name in coords]
        # Values of no size stand in for the data, so that finding the roles reads nothing.
        hollow = {
            name: xarray.Variable(a.dims, np.broadcast_to(np.zeros((), a.dtype), a.shape), a.attrs)
            for name, a in arrays.items()
            if a.dims is not None and len(set(a.dims)) == len(a.dims)
        }
        labels = {name: hollow[name] for name in (*roles.label_names(hollow), *self.coords) if name in hollow}
        rest = {name: variable for name, variable in hollow.items() if name not in labels}
        try:
            self.labelled = xarray.Dataset(rest, xarray.Coordinates(labels, indexes={}))
        except ValueError as error:
            raise ValueError(f"The variables of {source} do not fit together: {error}") from error

    def find(self, name: str) -> str | None:
        """The key of the array that a user calls `name` or `group/name`."""
        return next((n for n in (name, name.strip("/").replace("/", "_"), leaf(name)) if n in self.arrays), None)

    def require(self, name: str) -> str:
        if found := self.find(name):
            return found
        raise ValueError(f"{self.source} has no variable {name!r}; it holds {', '.join(self.arrays)}.")

    def sole(self) -> str:
        """The one numeric array that is no coordinate."""
        bare = [n for n, a in self.arrays.items() if a.dims is None and not self.is_position(n)]
        flags = [str(n) for n, variable in self.labelled.data_vars.items() if variable.dtype.kind == "b"]
        if len(names := [*roles.numeric_names(self.labelled), *flags, *bare]) != 1:
            held = ", ".join(names or self.arrays)
            raise ValueError(f"Say which array of {self.source} is meant, as {self.source}:NAME; it holds {held}.")
        return names[0]

    def candidates(self) -> list[str]:
        """The arrays that could be the field: those over time, or failing that any with several axes."""
        if over_time := roles.field_names(self.labelled):
            # What is written beside an estimate is no field of its own.
            beside = {name + ending for name in over_time for ending in ("_std", "_was_filled")}
            return [name for name in over_time if name not in beside]
        numeric = roles.numeric_names(self.labelled)
        numeric += [n for n, a in self.arrays.items() if a.dims is None and a.dtype.kind in "iufc"]
        has_time = any(roles.is_time(n, c.variable) for n, c in self.labelled.coords.items())
        most = max((len(self.arrays[name].shape) for name in numeric if not self.is_table(name)), default=0)
        fewest = 1 if has_time or (self.n_files > 1 and most == 1) else 2
        shapes = {name: self.arrays[name].shape for name in numeric if name not in self.coords}
        shapes = {name: shape for name, shape in shapes.items() if len(shape) >= fewest and all(shape)}
        if fewest == 1:
            shapes = {n: shape for n, shape in shapes.items() if math.prod(shape) > 1 and not self.is_table(n)}

        def serves(name: str, field: tuple[int, ...]) -> bool:
            shape = shapes[name]
            table = name.lower() in POSITION_TABLES and shape[-1] <= 3 and shape[0] in field
            # Shape alone cannot tell a static array from a field that has fewer components than another.
            named = self.is_position(name) or re.search("mask|area|weight", name.lower())
            static = named and len(shape) < len(field) and runs_like(shape, field)
            return shape != field and bool(table or static)

        return [name for name in shapes if not any(serves(name, field) for field in shapes.values())]

    def is_table(self, name: str) -> bool:
        """Whether an array has a usual name for positions."""
        return self.is_position(name) or name.lower() in POSITION_TABLES

    def is_position(self, name: str) -> bool:
        return roles.is_position(name, self.arrays[name])

    def read(self, name: str, dims: tuple[str, ...], shape: tuple[int, ...] | None = None) -> xarray.Variable:
        array = self.arrays[name]
        return xarray.Variable(dims, small_values(array).reshape(shape or array.shape), value_attributes(array))


def runs_like(part: tuple[int, ...], whole: tuple[int, ...]) -> list[int]:
    """The axes of `whole` at which a run of axes shaped like `part` starts."""
    return [start for start in range(len(whole)) if part and whole[start : start + len(part)] == part]
