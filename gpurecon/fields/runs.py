"""An axis that counts runs, such as the members of an ensemble: taken apart on the way in, restored on the way out."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from operator import methodcaller
from typing import Any

import numpy as np

from ..backend import adopted, namespace
from ..messages import message
from ..roles import run_coordinate
from . import labelled


@dataclass(frozen=True, eq=False)
class RunAxis:
    """Axis `position` of the caller's arrays, of length `size`. If labelled, it has a `name` and perhaps `labels`."""

    position: int
    size: int
    name: str | None = None
    labels: Any = None

    @classmethod
    def of(cls, data: Any, option: int | str | bool | None) -> RunAxis | None:
        """The axis of `data` that the option `run_axis` means, or one whose labels say that it counts runs."""
        if option is False:
            return None
        array: Any = max(data.values(), key=ndim, default=None) if isinstance(data, Mapping) else data
        if option is None and not labelled.is_dataarray(array):
            return None
        shape = tuple(getattr(array, "shape", None) or np.shape(array))
        dims = array.dims if labelled.is_dataarray(array) else ()
        key = run_coordinate(array) if option is None else option
        if isinstance(key, int | np.integer) and not isinstance(key, bool) and -len(shape) <= key < len(shape):
            if not dims:
                return cls(int(key) % len(shape), shape[key])
            key = dims[key]
        if key in dims:
            labels = array[key].variable if key in array.coords else None
            return cls(dims.index(key), array.sizes[key], str(key), labels)
        # A coordinate along time needs no taking apart.
        if option is None or (dims and key in array.coords and array[key].ndim == 1):
            return None
        choices = list(dims) or f"0 to {len(shape) - 1}"
        raise ValueError(message("`run_axis`={!r}, but the data have no such axis; use one of {}", option, choices))

    def split(self, data: Any) -> list[Any]:
        """The runs, uncopied."""
        if self.name is None:
            before = (slice(None),) * self.position
            return [_each(data, lambda array, run=run: adopted(array)[(*before, run, ...)]) for run in range(self.size)]
        picked = (methodcaller("isel", {self.name: run}, drop=True, missing_dims="ignore") for run in range(self.size))
        return [pick(data) if labelled.is_dataset(data) else _each(data, pick) for pick in picked]

    def restored(self, result: Any, time_axis: int | str) -> Any:
        """`result`, whose runs follow each other along `time_axis`, with this axis again."""
        return _each(result, lambda array: self._unjoined(array, time_axis))

    def _unjoined(self, array: Any, time_axis: Any) -> Any:
        if self.name is None:
            xp, shape = namespace(array), array.shape
            array = xp.reshape(array, (*shape[:time_axis], self.size, -1, *shape[time_axis + 1 :]))
            return xp.moveaxis(array, time_axis, self.position)
        import xarray

        array = array.drop_vars(self.name, errors="ignore")
        length, dims = array.sizes[time_axis] // self.size, list(array.dims)
        runs = [array.isel({time_axis: slice(run * length, (run + 1) * length)}) for run in range(self.size)]
        joined = xarray.concat(runs, self.name, coords="minimal", compat="override", join="override")
        dims.insert(self.position, self.name)
        if self.labels is not None:
            joined = joined.assign_coords({self.name: (self.name, self.labels.values, self.labels.attrs)})
        return joined.transpose(*dims)


def ndim(array: Any) -> int:
    return int(array.ndim if hasattr(array, "ndim") else np.ndim(array))


def _each(data: Any, change: Callable[..., Any]) -> Any:
    if labelled.is_dataset(data):
        return type(data)({name: change(array) for name, array in data.items()}, attrs=data.attrs)
    return type(data)({name: change(array) for name, array in data.items()}) if isinstance(data, dict) else change(data)
