"""GRIB files, through cfgrib."""

from __future__ import annotations

from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from ..checks import require_extra
from .formats import Stored, plain_attributes


def grib(path: Path, stack: ExitStack) -> dict[str, Stored]:
    require_extra("cfgrib", "Reading GRIB", "grib")
    import cfgrib
    import xarray

    # By default cfgrib writes an index beside the file, and skips what it cannot read.
    options: dict[str, Any] = {
        "backend_kwargs": {"indexpath": "", "errors": "raise"},
        "decode_cf": False,
        "cache": False,
    }
    try:
        datasets = [xarray.open_dataset(path, engine="cfgrib", **options)]
    except cfgrib.DatasetBuildError:
        # Its variables are on unlike levels or times.
        with xarray.set_options(use_new_combine_kwarg_defaults=True):
            datasets = cfgrib.open_datasets(str(path), **options)
    known: dict[str, Any] = {}
    arrays = {}
    for number, dataset in enumerate(datasets, start=1):
        names = {
            name: f"{name}_{dataset[name].attrs.get('GRIB_typeOfLevel', number)}"
            for name, variable in dataset.variables.items()
            if name in known and ("GRIB_paramId" in variable.attrs or not variable.equals(known[str(name)]))
        }
        for name, variable in dataset.rename(names).variables.items():
            known[str(name)] = variable
            attrs = {key: value for key, value in plain_attributes(variable.attrs).items() if str(value) != "unknown"}
            attrs.pop("dtype", None)
            if "coordinates" in attrs:
                attrs["coordinates"] = " ".join(names.get(word, word) for word in attrs["coordinates"].split())
            # A message is decoded whole.
            chunks = tuple(size if dim in _PLANE else 1 for dim, size in variable.sizes.items())
            fetch, dims = partial(_values, variable), tuple(map(str, variable.dims))
            arrays[str(name)] = Stored(variable.shape, variable.dtype, fetch, dims, attrs, chunks, stays_open=True)
    return arrays


_PLANE = ("latitude", "longitude", "y", "x", "values")


def _values(variable: Any, key: tuple[slice, ...]) -> Any:
    return variable[key].values.copy() if variable._in_memory else variable[key].values
