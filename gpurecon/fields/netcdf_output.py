"""A NetCDF file with the labels of a field, and room for its values."""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..backend import Table
from ..files.meshes.carried import is_mesh
from ..files.signals import uninterrupted
from . import labelled
from .layout import Labels, Layout, Variable


def created(
    path: Path,
    stack: ExitStack,
    layout: Layout,
    kinds: list[tuple[str, np.dtype[Any]]],
    n_times: int,
    times: labelled.Times | None,
) -> list[list[Table]]:
    """An empty table for each of `kinds`, an ending of the name and a dtype, and each variable."""
    import netCDF4
    import xarray

    times = {name: label.set_dims(label.dims or name).copy(deep=False) for name, label in (times or {}).items()}
    # NetCDF has no time zones, so such dates are written in UTC.
    for label in times.values():
        label.encoding.pop("zone", None)
    shells, variables = {}, with_labels(layout)
    for variable in variables:
        assert variable.labels is not None
        values = np.broadcast_to(0, variable.shape(n_times))
        shells[variable.name] = labelled.to_dataarray(values, variable, variable.labels.time_dim, times)
    shell = without_mesh(xarray.Dataset(shells, attrs=_storable(layout.attrs)))
    coordinates = shell.drop_vars(list(shells)).reset_coords()
    for label in coordinates.variables.values():
        label.attrs = _storable(label.attrs)
    # xarray writes the coordinates and dates; the fields are then added empty.
    write_labelled(coordinates, path)

    file = stack.enter_context(netCDF4.Dataset(path, "a", auto_complex=True))
    file.set_fill_off()
    for dim, size in shell.sizes.items():
        if dim not in file.dimensions:
            file.createDimension(str(dim), size)
    tables: list[list[Table]] = [[] for _ in kinds]
    for (ending, dtype), of_kind in zip(kinds, tables, strict=True):
        for variable in variables:
            array = shell[variable.name]
            attrs = error_attributes(array.attrs, variable.name) if ending else array.attrs
            if others := [str(name) for name in array.coords if name not in array.dims]:
                attrs = attrs | {"coordinates": " ".join(others)}
            stored = file.createVariable(variable.name + ending, dtype, array.dims, fill_value=False)
            stored.setncatts(_storable(attrs))
            of_kind.append(Table(stored, variable.time_axis))
    return tables


def write_labelled(data: Any, path: Path, mode: str = "w") -> None:
    """Write a DataArray or a Dataset, or with mode "a" add it to the file."""
    with uninterrupted():
        without_mesh(data).to_netcdf(path, mode, engine="netcdf4", auto_complex=True)


def without_mesh(data: Any) -> Any:
    """NetCDF gets the positions and sizes of the cells, but not the VTK file that they came with."""
    return data.drop_vars([name for name, label in data.coords.variables.items() if is_mesh(label)])


def with_labels(layout: Layout) -> list[Variable]:
    """The variables, with names and dimensions made up where they have none."""
    variables = []
    for number, variable in enumerate(layout.variables):
        grid = layout.grid_of(number)
        stems = ["point"] if len(variable.grid) == 1 else [f"axis{axis}" for axis in range(len(variable.grid))]
        labels = variable.labels or Labels(tuple(stem + f"_{grid}" * (grid > 0) for stem in stems), "time", {}, {})
        variables.append(
            replace(variable, name="field" if variable.name is None else str(variable.name), labels=labels)
        )
    return variables


def error_attributes(attrs: dict[str, Any], name: str) -> dict[str, Any]:
    described = {"long_name": f"standard error of {attrs.get('long_name', name)}"}
    if "standard_name" in attrs:
        described["standard_name"] = f"{attrs['standard_name']} standard_error"
    return described | {key: attrs[key] for key in ("units", "grid_mapping", "cell_measures") if key in attrs}


def _storable(attrs: dict[str, Any]) -> dict[str, Any]:
    """NetCDF holds text and numbers; any other attribute becomes text. Packing no longer applies."""
    return {
        str(key): value if np.asarray(value, object).ndim < 2 and np.asarray(value).dtype.kind in "iuf" else str(value)
        for key, value in attrs.items()
        if key not in ("scale_factor", "add_offset", "_FillValue")
    }
