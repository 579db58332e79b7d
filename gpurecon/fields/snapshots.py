"""Whatever the caller passes as data, checked and seen as a matrix."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..backend import HostArray, Matrix, Table, adopted, host_dtype, is_device_array, to_host
from ..files.packing import Unpacked
from ..messages import message
from ..roles import checked_axes, run_coordinate
from . import frames, intake, labelled
from .layout import Components, Layout, Variable
from .runs import RunAxis, ndim


@dataclass(frozen=True, eq=False)
class Snapshots:
    """The caller's data, uncopied. `times` are their dates, if labelled; `is_single` marks data with no time axis."""

    layout: Layout
    matrix: Matrix
    times: labelled.Times | None = None
    is_single: bool = False
    run_axis: RunAxis | None = None
    """The axis that the runs came along, if they did."""

    @property
    def run_numbers(self) -> HostArray:
        """(T,): the run of each snapshot."""
        sizes, labels = np.diff(self.matrix.columns.offsets), (self.times or {}).get(str(self.layout.run_axis))
        if labels is None or not labels.ndim:
            return np.repeat(np.arange(len(sizes)), sizes)
        return np.unique(labels.values, return_inverse=True)[1]

    @property
    def array(self) -> Any:
        """One of the arrays, to tell where the data live."""
        return self.matrix.tables[0][0].array


def training_snapshots(
    data: Any, time_axis: int | str | None, run_axis: int | str | bool | None = None, axes: Any = None
) -> Snapshots:
    """Data whose layout is yet to be learnt: an array, a dict or Dataset of them, a path, or a list of such runs."""
    given = checked_axes(axes)
    run_axis = next((dim for dim, role in given.items() if role == "run"), None) if run_axis is None else run_axis
    known = given | ({run_axis: "run"} if isinstance(run_axis, str) else {})
    runs, (time_axis, *_) = zip(*(intake.first_taken(run, time_axis, known) for run in _runs(data)), strict=True)
    first = runs[0]
    if axis := RunAxis.of(first, run_axis):
        time_axis, first = _without(axis, time_axis, first), axis.split(first)[0]
    layout = _layout_of(first, time_axis)
    intake.require_space(first, layout, given, runs_too=run_axis is False)
    if axis:
        run_axis = axis.position if axis.name is None else axis.name
    elif run_axis is None and layout.is_labelled:
        run_axis = run_coordinate(variables_of(first, layout, "the data")[0])
    inputs = tuple(path for run in (*_runs(data), *runs) for path in intake.inputs_of(run))
    run_axis = None if isinstance(run_axis, bool) else run_axis
    snapshots = _read(runs, replace(layout, run_axis=run_axis, axes=given, inputs=inputs))
    _, n_times = snapshots.matrix.shape
    if n_times < 2:
        raise ValueError(f"the data hold {n_times} snapshot{'s' * (n_times != 1)}; at least 2 are needed to learn from")
    return snapshots


def new_snapshots(data: Any, layout: Layout, dtype: np.dtype[Any]) -> Snapshots:
    """Data that must fit `layout`, to be read as `dtype`."""
    runs = [intake.taken(run, layout) for run in _runs(data)]
    inputs = tuple(path for run in runs for path in intake.inputs_of(run))
    snapshots = _read(runs, replace(layout, inputs=(*layout.inputs, *inputs)) if inputs else layout)
    if snapshots.matrix.dtype.kind == "c" and dtype.kind != "c":
        raise ValueError("the data are complex, but the training data were real; pass their real part or fit again")
    if not snapshots.matrix.shape[1]:
        raise ValueError("the data hold no snapshot; at least 1 is needed")
    return replace(snapshots, matrix=Matrix.of(snapshots.matrix.tables, dtype))


def as_array(values: Any, title: str) -> Any:
    """`values` as an array of numbers. One in a file, in Dask or on a device stays there."""
    values = frames.numbers(values) if frames.is_pandas(values) else Unpacked.of(adopted(values))
    is_lazy = hasattr(values, "chunks") or hasattr(values, "chunking")
    if not (is_lazy or is_device_array(values) or np.ma.isMaskedArray(values) or isinstance(values, np.memmap)):
        values = to_host(values)
    if (dtype := host_dtype(values)).kind not in "biufc":
        raise TypeError(f"{title} must be an array of numbers; got values of type {dtype}")
    return values


def working_dtype(*arrays: Any) -> np.dtype[Any]:
    """Single precision if that holds all of `arrays` exactly, else double; complex if any is."""
    # netCDF4 unpacks such integers as it reads, to the type of their scale factor.
    types = [np.result_type(host_dtype(array), getattr(array, "scale_factor", np.float32(1))) for array in arrays]
    dtype = np.result_type(np.float32, *types)
    return np.dtype(dtype.char if dtype.char in "fdFD" else "D" if dtype.kind == "c" else "d")


def _runs(data: Any) -> list[Any]:
    if not isinstance(data, list | tuple):
        return [data]
    if not data:
        raise ValueError("the data are an empty list; pass an array of points by snapshots")
    are_runs = any(isinstance(run, list) and intake.is_path(run) for run in data)
    are_runs = are_runs or any(isinstance(run, Mapping) or getattr(run, "ndim", 0) > 1 for run in data)
    return list(data) if are_runs else [data]


def _layout_of(run: Any, time_axis: int | str | None) -> Layout:
    if labelled.is_dataset(run):
        return labelled.layout_of(run, time_axis)
    if not isinstance(run, Mapping):
        return Layout((_variable_of(None, run, time_axis),))
    if not run:
        raise ValueError("the data are an empty dict; give an array for each variable")
    if len({labelled.is_dataarray(array) for array in run.values()}) > 1:
        raise ValueError("the variables mix labelled and bare arrays; make them all one or the other")
    variables = tuple(_variable_of(name, array, time_axis) for name, array in run.items())
    return Layout(variables, "dict", is_components=isinstance(run, Components))


def _variable_of(name: Any, array: Any, time_axis: int | str | None) -> Variable:
    if labelled.is_dataarray(array):
        return labelled.variable_of(array.name if name is None else name, array, time_axis)
    title = Variable(name, (), 0).title
    shape = tuple(as_array(array, title).shape)
    if len(shape) < 2 or 0 in shape:
        raise ValueError(f"{title} must have points and snapshots, as (points, snapshots); got shape {shape}")
    if time_axis is None and len(shape) > 2:
        raise ValueError(f"got shape {shape} for {title}; with three or more axes, say which is time with time_axis")
    if time_axis is None and shape[1] > shape[0]:
        raise ValueError(
            f"got shape {shape} for {title}, with more columns than rows. Pass time_axis=0 if each row is a "
            "snapshot (as in scikit-learn and PySensors), or time_axis=1 if each column is"
        )
    axis = 1 if time_axis is None else time_axis
    if not isinstance(axis, int | np.integer) or not -len(shape) <= axis < len(shape):
        raise ValueError(f"time_axis must be from {-len(shape)} to {len(shape) - 1} for shape {shape}; got {axis!r}")
    axis = int(axis) % len(shape)
    return Variable(name, shape[:axis] + shape[axis + 1 :], axis)


def _without(axis: RunAxis, time_axis: int | str | None, data: Any) -> int | str | None:
    """`time_axis` as it is for one run."""
    count = max(map(ndim, data.values())) if isinstance(data, Mapping) else ndim(data)
    if not isinstance(time_axis, int | np.integer) or not -count <= time_axis < count:
        return time_axis
    time_axis = int(time_axis) % count
    if time_axis == axis.position:
        raise ValueError(message("`time_axis` and `run_axis` are both axis {}; they must differ", time_axis))
    return time_axis - (time_axis > axis.position)


def joined_times(
    runs: list[labelled.Times | None], axis: RunAxis | None, layout: Layout, count: int
) -> labelled.Times | None:
    """Of all runs, one after another. If they came along a dimension, its labels say which each snapshot is from."""
    times, labels = runs[0], layout.variables[0].labels
    if len(runs) > 1 and times:
        shared = [key for key in times if all(run and key in run and run[key].ndim for run in runs)]
        times = {key: times[key].concat([run[key] for run in runs if run], times[key].dims[0]) for key in shared}
    if axis is None or axis.name is None or labels is None:
        return times
    import xarray

    names = np.arange(axis.size) if axis.labels is None else axis.labels.values
    return (times or {}) | {axis.name: xarray.Variable(labels.time_dim, np.repeat(names, count // axis.size))}


def restored(result: Any, axis: RunAxis | None, layout: Layout) -> Any:
    """`result`, which has the runs one after another, with the `axis` that they came along, if any."""
    first = layout.variables[0]
    return result if axis is None else axis.restored(result, first.labels.time_dim if first.labels else first.time_axis)


def run_axis_of(data: Any, layout: Layout) -> RunAxis | None:
    """The axis along which new `data`, or labelled readings, hold several runs as the training data did."""
    if layout.run_axis is None:
        return None
    array = variables_of(data, layout, "the data")[0]
    if labelled.is_dataarray(array):
        return RunAxis.of(array, layout.run_axis) if layout.run_axis in array.dims else None
    is_stacked = isinstance(layout.run_axis, int) and ndim(array) == len(layout.variables[0].grid) + 2
    return RunAxis.of(array, layout.run_axis) if is_stacked else None


def _read(given: Sequence[Any], layout: Layout) -> Snapshots:
    axes = [run_axis_of(run, layout) for run in given]
    runs = [run for part, axis in zip(given, axes, strict=True) for run in (axis.split(part) if axis else [part])]
    tables, times, singles = [], [], []
    for number, run in enumerate(runs):
        where = f" in run {number}" if len(runs) > 1 else ""
        arrays = variables_of(run, layout, f"the data{where}")
        read = [_table(array, variable, where) for array, variable in zip(arrays, layout.variables, strict=True)]
        if len(counts := {table.shape[1] for table, _ in read}) > 1:
            raise ValueError(f"the variables{where} differ in their number of snapshots: {sorted(counts)}")
        tables.append([table for table, _ in read])
        singles += [is_single for _, is_single in read]
        times.append(labelled.times_of(arrays, layout))
    dtype = working_dtype(*(table.array for run in tables for table in run))
    matrix = Matrix.of(list(zip(*tables, strict=True)), dtype)
    is_single, axis = len(runs) == 1 and all(singles), axes[0] if len(axes) == 1 else None
    return Snapshots(layout, matrix, joined_times(times, axis, layout, matrix.shape[1]), is_single, axis)


def variables_of(data: Any, layout: Layout, title: str) -> list[Any]:
    """The entry of `data` for each variable of `layout`."""
    if not isinstance(data, Mapping):
        if len(layout.variables) > 1:
            raise ValueError(f"{title} must be a dict or Dataset of {layout.names}; got {type(data).__name__}")
        return [data]
    if missing := [name for name in layout.names if name not in data]:
        raise ValueError(f"{title} must hold the variables {layout.names}; {missing} not among {list(data)}")
    return [data[name] for name in layout.names]


def _table(array: Any, variable: Variable, where: str) -> tuple[Table, bool]:
    """`array` as points by times, and whether it had no time axis."""
    title = variable.title + where
    if labelled.is_dataarray(array):
        array = labelled.values_on_grid(array, variable, title)
    array = as_array(array, title)
    shape = tuple(array.shape)
    if shape == variable.grid:
        array = array if is_device_array(array) else np.asanyarray(array[...])
        return Table(array[..., None], len(shape)), True
    if len(shape) != len(variable.grid) + 1 or shape != variable.shape(shape[variable.time_axis]):
        expected = str(variable.shape(-1)).replace("-1", "T")
        raise ValueError(f"got shape {shape} for {title}; expected {expected} for T snapshots")
    return Table(array, variable.time_axis), False
