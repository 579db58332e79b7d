"""The modes of a basis, with their mean and spectrum, as NetCDF or VTK."""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..backend import HostArray, to_host
from ..fields.layout import Layout
from ..fields.netcdf_output import created, with_labels, write_labelled
from ..files.atomic import atomic

if TYPE_CHECKING:
    from .basis import Basis

SUFFIXES = (".nc", ".pvd", ".vtu")


def write_modes(basis: Basis, path: Path, overwrite: bool) -> None:
    if path.suffix not in SUFFIXES:
        raise ValueError(f"the modes go to a file that ends in {', '.join(SUFFIXES)}; got {path}")
    space, spectrum = basis.space, basis.spectrum
    numbers = {"singular_value": spectrum.values, "energy": spectrum.values**2 / spectrum.total}
    numbers["cumulative_energy"] = spectrum.shares
    if path.suffix == ".nc":
        with atomic(path, overwrite=overwrite, inputs=space.layout.inputs) as temporary:
            _write_netcdf(basis, temporary, numbers)
        return
    from ..fields.mesh_output import MeshWriter, save

    writer, mean = MeshWriter(space.layout, space.geometry), space.on_grids(to_host(space.mean))
    modes = (space.on_grids(to_host(basis.patterns[number, :])) for number in range(basis.n_modes))
    if path.suffix == ".pvd":
        steps: Any = ({"": mode, "_mean": mean} for mode in modes)
        writer.write_series(path, steps, np.arange(1.0, basis.n_modes + 1), numbers, overwrite)
        return
    width = len(str(basis.n_modes))
    mesh, *others = writer.filled({"_mean": mean} | {f"_mode_{n:0{width}}": m for n, m in enumerate(modes, 1)}).values()
    if others:
        raise ValueError(f"{path} can hold one mesh, but the variables lie on {1 + len(others)}; use .pvd")
    mesh = mesh.cast_to_unstructured_grid()
    mesh.field_data.update(numbers)
    with atomic(path, overwrite=overwrite, inputs=space.layout.inputs) as temporary:
        save(mesh, temporary)


def _write_netcdf(basis: Basis, path: Path, numbers: dict[str, HostArray]) -> None:
    import xarray

    space, count = basis.space, basis.n_modes
    variables = [
        replace(v, time_axis=0, labels=replace(v.labels, time_dim="mode"))
        for v in with_labels(space.layout)
        if v.labels
    ]
    layout = Layout(tuple(variables), attrs=space.layout.attrs)
    with ExitStack() as stack:
        along = {"mode": xarray.Variable("mode", np.arange(1, count + 1))}
        (tables,) = created(path, stack, layout, [("", space.dtype)], count, along)
        for number in range(count):
            for table, values in zip(tables, space.on_grids(to_host(basis.patterns[number, :])), strict=True):
                table.array[number] = values.reshape(table.grid)
        file = tables[0].array.group()
        for table, values in zip(tables, space.on_grids(to_host(space.mean)), strict=True):
            modes = table.array
            mean = file.createVariable(f"{modes.name}_mean", space.dtype, modes.dimensions[1:], fill_value=False)
            mean.setncatts(modes.__dict__)
            mean[...] = values.reshape(table.grid)
            modes.long_name = f"POD modes of {getattr(modes, 'long_name', modes.name)}"
            for name in {"standard_name"} & set(modes.ncattrs()):
                modes.delncattr(name)
    coefficients = xarray.Variable(("mode", "snapshot"), to_host(basis.coefficients))
    labels = {str(name): ("snapshot", label.values) for name, label in (basis.times or {}).items() if label.ndim}
    rest = {name: ("rank", values) for name, values in numbers.items()} | {"coefficient": coefficients}
    ranks = {"rank": np.arange(1, len(numbers["energy"]) + 1)}
    write_labelled(xarray.Dataset(rest, labels | ranks), path, "a")
