"""Reading each format, beside a plain loop over its library: `python -m bench.reading`.

The OpenFOAM, PIV and GRIB rows need the folder GPURECON_DATA. The other files are made up, in a temporary folder.
"""

import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyvista as pv
import xarray as xr

from gpurecon.files import open_field

FORMATS = Path(os.environ.get("GPURECON_DATA", "."), "formats").resolve()


def race(title, ours, peer_name, peer, repeats=5):
    """The least of several times, taken in turn."""
    times = np.empty((repeats, 2))
    for row in times:
        for column, call in enumerate((ours, peer)):
            start = time.perf_counter()
            call()
            row[column] = time.perf_counter() - start
    own, other = times.min(axis=0)
    print(f"| {title} | {own:.3g} s | {peer_name} | {other:.3g} s | {own / other:.2f} |", flush=True)


def pyvista_loop(path, names):
    reader, steps = pv.get_reader(path), []
    for value in reader.time_values:
        reader.set_active_time_value(value)
        steps.append([np.array(reader.read()[0].cell_data[name]) for name in names])
    return [np.stack(values) for values in zip(*steps, strict=True)]


def write_collection(name, shape, n_steps, *, unstructured=True):
    rng, mesh = np.random.default_rng(0), pv.ImageData(dimensions=np.add(shape, 1))
    mesh = mesh.cast_to_structured_grid().cast_to_unstructured_grid() if unstructured else mesh
    modes, lines, suffix = rng.normal(size=(mesh.n_cells, 4, 8)).astype("f4"), [], "vtu" if unstructured else "vti"
    Path(name).mkdir()
    for step in range(n_steps):
        values = modes @ rng.normal(size=8).astype("f4")
        mesh.cell_data["U"], mesh.cell_data["p"] = values[:, :3].copy(), values[:, 3].copy()
        mesh.save(f"{name}/{step}.{suffix}", compression="zlib" if unstructured else None)
        lines.append(f'<DataSet timestep="{step}" file="{name}/{step}.{suffix}"/>')
    Path(f"{name}.pvd").write_text(f'<VTKFile type="Collection"><Collection>{"".join(lines)}</Collection></VTKFile>')
    return f"{name}.pvd"


def meshes():
    for shape, n_steps in (((20, 20, 10), 100), ((100, 50, 40), 40)):
        path, title = (
            write_collection(f"m{n_steps}", shape, n_steps),
            f".pvd, {np.prod(shape):,} cells x {n_steps} steps",
        )
        race(
            title,
            lambda p=path: open_field(p, variables=["U", "p"]).load(),
            "PyVista",
            lambda p=path: pyvista_loop(p, "Up"),
            3,
        )


def real_files():
    for name in ("openfoam_cylinder", "jet_piv_text"):
        with tarfile.open(FORMATS / f"{name}.tar.xz") as archive:
            archive.extractall(filter="data")
    race(
        "OpenFOAM, 3,936 cells x 25 steps",
        lambda: open_field("cylinder", variables=["U", "p"], span=(0, None)).load(),
        "PyVista",
        lambda: pyvista_loop("cylinder/case.foam", "Up"),
    )
    for number in range(12, 240):
        shutil.copy(f"jet/Res{number % 12 + 1:05}.dat", f"jet/Res{number + 1:05}.dat")
    files = sorted(Path("jet").iterdir())
    for name, read in (
        ("pandas", lambda file: pd.read_csv(file, sep="\t", usecols=range(4)).to_numpy()),
        ("np.loadtxt", lambda file: np.loadtxt(file, skiprows=1)),
    ):
        race(
            "PIV text, 6,840 rows x 240 files",
            lambda: open_field("jet").load(),
            name,
            lambda r=read: np.stack([r(f) for f in files]),
        )
    grib = FORMATS / "era5-2mt-2019-03-uk.grib"
    race(
        "GRIB, 744 messages",
        lambda: open_field(grib).load(),
        "cfgrib",
        lambda: xr.load_dataset(grib, engine="cfgrib", indexpath=""),
        3,
    )


def netcdf():
    """Our unpacking and joining, against xarray's."""
    rng = np.random.default_rng(0)
    for n_files, n_times, shape in ((365, 1, (90, 180)), (60, 1, (720, 1440)), (1, 60, (720, 1440))):
        Path(folder := f"nc{n_files}").mkdir()
        values = rng.uniform(0, 30, (n_times, *shape)).astype("f4")
        values[..., : shape[1] // 3] = np.nan
        packing = {"sst": {"dtype": "i2", "scale_factor": np.float32(0.01), "_FillValue": -999}}
        for number in range(n_files):
            dates = np.datetime64("2020-01-01") + number + np.arange(n_times)
            coords = {"time": dates, "lat": np.linspace(-89, 89, shape[0]), "lon": np.linspace(0, 359, shape[1])}
            xr.DataArray(values, coords, name="sst").to_netcdf(f"{folder}/{number:03}.nc", encoding=packing)
        files = sorted(Path(folder).iterdir())
        title = f"packed NetCDF, {n_files} x {n_times} x {shape[0]} x {shape[1]}"
        peers = {"xarray, concat": lambda f=files: xr.concat(map(xr.load_dataset, f), "time")}
        peers["xarray, open_mfdataset"] = lambda f=files: xr.open_mfdataset(f).load()
        for name, peer in (peers if n_files > 1 else {"xarray": lambda f=files: xr.load_dataset(f[0])}).items():
            race(title, lambda f=folder: open_field(f).load(), name, peer, 3)


WATCHED = """
import sys, threading, time, psutil, pyvista, gpurecon as gr
from gpurecon.files import open_field
def used():
    memory = psutil.Process().memory_info()
    return memory.rss - memory.shared
before, peak = used(), [0]
def watch():
    while True:
        peak[0] = max(peak[0], used())
        time.sleep(0.005)
threading.Thread(target=watch, daemon=True).start()
field, start = open_field(sys.argv[1], variables=["U", "p"]), time.perf_counter()
gr.fit(field, 10, memory="200MB")
print(f"| {field.nbytes / 1e6:,.0f} MB | {time.perf_counter() - start:.1f} s | {(peak[0] - before) / 1e6:.0f} MB |")
"""


def memory():
    print(
        '\n| steps | values | `fit(memory="200MB")` | peak memory, less libraries and file cache |\n'
        + "| --- " * 4
        + "|"
    )
    for n_steps in (60, 600):
        path = write_collection(f"long{n_steps}", (50, 50, 40), n_steps, unstructured=False)
        print(f"| {n_steps}", subprocess.check_output([sys.executable, "-c", WATCHED, path], text=True), end="")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as work:
        os.chdir(work)
        print("| files | `open_field(...).load()` | peer | its time | ours over its |\n" + "| --- " * 5 + "|")
        for part in sys.argv[1:] or [*["real_files"] * FORMATS.is_dir(), "meshes", "netcdf", "memory"]:
            globals()[part]()
