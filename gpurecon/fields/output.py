"""Places on disk that a field can be written to block by block."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ..backend import Table, check_disk, host_dtype, written_through
from ..backend.memory import scratch
from ..files.atomic import atomic, check_target
from ..files.npy_writer import NpyWriter
from ..files.signals import uninterrupted
from . import labelled, mesh_output
from .geometry import Geometry, geometry_of
from .layout import Layout
from .netcdf_output import created, with_labels
from .results import wrap
from .snapshots import variables_of

SUFFIXES = (".nc", ".npy", ".pvd")


@dataclass(frozen=True, eq=False)
class Output:
    """`target` is a path ending in .nc, .npy or .pvd, or the caller's own arrays. `with_std` adds the errors."""

    target: Any
    overwrite: bool
    layout: Layout
    dtype: np.dtype[Any]
    n_times: int
    times: labelled.Times | None
    with_std: bool = False
    coords: Any = None
    """The option of that name, or the Geometry that it gave."""

    def check(self) -> None:
        """Refuse now what would fail after the work."""
        if self.is_array:
            self._target_tables()
            return
        path = Path(self.target)
        if path.suffix not in SUFFIXES:
            raise ValueError(f"out must end in .nc, .npy or .pvd, or be an array to write into; got {path}")
        if path.suffix == ".npy" and len(self.layout.variables) > 1:
            raise ValueError(f"{path} can hold one array, but there are the variables {self.layout.names}; use .nc")
        for target in self._paths:
            check_target(target, overwrite=self.overwrite, inputs=self.layout.inputs)
        if path.suffix == ".pvd":
            mesh_output.check_series(path, self.overwrite, self.layout.inputs)
            _ = self._mesh_writer
        size = sum(variable.size for variable in self.layout.variables) * self.n_times
        check_disk(size * self.dtype.itemsize * len(self._kinds), path.resolve().parent)

    @contextmanager
    def opened(self) -> Iterator[list[list[Table]]]:
        """A table for each variable of the field, then of its errors. A file takes its name only on success."""
        self.check()
        if self.is_array:
            yield self._target_tables()
            return
        if Path(self.target).suffix == ".pvd":
            # A field is computed by blocks of points, but VTK takes it by steps.
            yield self._scratch
            steps: Any = (
                {
                    ending: [table.array[step] for table in tables]
                    for (ending, _), tables in zip(self._kinds, self._scratch, strict=True)
                }
                for step in range(self.n_times)
            )
            times = mesh_output.step_times(self.times, self.n_times)
            self._mesh_writer.write_series(Path(self.target), steps, *times, self.overwrite)
            return
        with ExitStack() as stack:
            paths = [stack.enter_context(atomic(path, overwrite=self.overwrite)) for path in self._paths]
            if paths[0].suffix == ".npy":
                yield [[self._npy(path, dtype, stack)] for path, (_, dtype) in zip(paths, self._kinds, strict=True)]
            else:
                yield created(paths[0], stack, self.layout, self._kinds, self.n_times, self.times)

    def results(self) -> list[Any]:
        """What was written, without loading it: the field, then its errors."""
        if self.is_array:
            return list(self.target) if self.with_std else [self.target]
        if Path(self.target).suffix == ".npy":
            return [self.layout.by_variable([np.load(path, mmap_mode="r")]) for path in self._paths]
        if Path(self.target).suffix == ".pvd":
            return [wrap(self.layout, tables, self.times, is_single=False) for tables in self._scratch]
        import xarray

        # Closed, the file can be moved or replaced; xarray opens it again to read.
        with (
            uninterrupted(),
            xarray.open_dataset(self.target, engine="netcdf4", auto_complex=self.dtype.kind == "c") as dataset,
        ):
            variables = with_labels(self.layout)
            return [
                labelled.to_container([dataset[variable.name + ending] for variable in variables], self.layout)
                for ending, _ in self._kinds
            ]

    @property
    def is_array(self) -> bool:
        return not isinstance(self.target, str | os.PathLike)

    @property
    def _kinds(self) -> list[tuple[str, np.dtype[Any]]]:
        return [("", self.dtype), ("_std", np.finfo(self.dtype).dtype)][: 1 + self.with_std]

    @property
    def _paths(self) -> list[Path]:
        path = Path(self.target)
        return [path.with_stem(path.stem + ending) for ending, _ in self._kinds] if path.suffix == ".npy" else [path]

    @cached_property
    def _mesh_writer(self) -> mesh_output.MeshWriter:
        geometry = self.coords if isinstance(self.coords, Geometry) else geometry_of(self.layout, self.coords)
        return mesh_output.MeshWriter(self.layout, geometry)

    @cached_property
    def _scratch(self) -> list[list[Table]]:
        sizes = [variable.size for variable in self.layout.variables]
        return [[Table(scratch((self.n_times, size), dtype), 0) for size in sizes] for _, dtype in self._kinds]

    def _target_tables(self) -> list[list[Table]]:
        if self.with_std and not (isinstance(self.target, tuple) and len(self.target) == 2):
            raise ValueError("with return_std, out must be a path, or a tuple of two arrays: the field and its errors")
        tables: list[list[Table]] = []
        for target, (_, dtype) in zip(self.results(), self._kinds, strict=True):
            tables.append([])
            for array, variable in zip(variables_of(target, self.layout, "out"), self.layout.variables, strict=True):
                array, shape = written_through(array), variable.shape(self.n_times)
                found = (tuple(array.shape), host_dtype(array)) if hasattr(array, "dtype") else type(array).__name__
                if found != (shape, dtype):
                    raise ValueError(f"out must be a path, or an array of shape {shape} and {dtype}; got {found}")
                tables[-1].append(Table(array, variable.time_axis))
        return tables

    def _npy(self, path: Path, dtype: np.dtype[Any], stack: ExitStack) -> Table:
        variable = self.layout.variables[0]
        writer = NpyWriter(stack.enter_context(path.open("wb")), variable.shape(self.n_times), dtype)
        return Table(writer, variable.time_axis)
