"""The paper's job from files, beyond memory and on Dask: `python -m bench.scale [CASE ...]`.

It writes up to 26 GB under TMPDIR and removes it. Each case runs in a process of its own, whose peak memory is
sampled, file cache aside. `files` needs the folder GPURECON_DATA.
"""

import contextlib
import itertools
import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import psutil

import gpurecon as gr

OPTIONS = {"n_sensors": 200, "n_modes": 66, "placer": "deim", "solver": "l2"}
N_POINTS, N_TIMES = 691_150, 365


def measure(name, job, rounds=3):
    """Print the median time, and the peak of this process and those that it starts meanwhile."""
    process, peak, done, times = psutil.Process(), [0], threading.Event(), []
    earlier = set(process.children())

    def watch():
        # Looking for children is dear, and this thread shares two cores with what it measures.
        watched = [process]
        for tick in itertools.count():
            if tick % 20 == 5:
                watched = [process, *set(process.children()) - earlier]
            if done.wait(0.1):
                return
            with contextlib.suppress(psutil.NoSuchProcess):
                peak.append(sum(usage.rss - usage.shared for usage in map(psutil.Process.memory_info, watched)))

    threading.Thread(target=watch, daemon=True).start()
    for _ in range(rounds):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    done.set()
    print(f"| {name} | {statistics.median(times):.1f} s | {max(peak) / 1e9:.2f} GB |", flush=True)


def apart(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def write_ocean(path, n_points, n_times):
    with open(path, "wb") as file:
        np.save(file, gr.datasets.synthetic_ocean(n_points, n_times))
        os.fsync(file.fileno())


def streamed(name, path, memory, rounds):
    X, out = np.load(path, mmap_mode="r"), path.with_name("field.npy")

    def job():
        gr.reconstruct(X, **OPTIONS, memory=memory, out=out)
        out.unlink()

    measure(f"{name}, file to file, memory={memory}", job, rounds)


def large(folder):
    """The first case has a tenth of the budget too, so that it spills as the second does."""
    cases = [
        ("1 GB", 1, 1, "0.3GB", 3),
        ("ten times the points", 10, 1, "3GB", 1),
        ("ten times the snapshots", 1, 10, "3GB", 1),
    ]
    for name, points, times, memory, rounds in cases:
        apart(write_ocean, folder / "x.npy", points * N_POINTS, times * N_TIMES)
        apart(streamed, name, folder / "x.npy", memory, rounds)


def cached(folder):
    import h5py
    import xarray

    X = gr.datasets.synthetic_ocean()
    expected = gr.reconstruct(X, **OPTIONS)
    np.save(folder / "x.npy", X)
    xarray.DataArray(X.T, dims=("time", "point"), name="x").to_netcdf(folder / "x.nc")
    with h5py.File(folder / "x.h5", "w") as file:
        file["x"] = X
    os.sync()
    with h5py.File(folder / "x.h5") as file, xarray.open_dataarray(folder / "x.nc", cache=False) as labelled:
        sources = {
            "memory": X,
            "a cached .npy": np.load(folder / "x.npy", mmap_mode="r"),
            "a cached HDF5 file": file["x"],
        }
        for name, data in (sources | {"a cached NetCDF file, time first": labelled}).items():
            measure(f"from {name}", lambda data=data: gr.reconstruct(data, **OPTIONS).field, 5)
    result = gr.reconstruct(np.load(folder / "x.npy", mmap_mode="r"), **OPTIONS, memory="0.3GB")
    same = (result.sensors == expected.sensors).sum()
    print(f"| spilled and not: {same} of 200 sensors equal, RMSE {result.rmse:.6f} and {expected.rmse:.6f} | | |")


def cluster(folder):
    import dask.array
    import distributed

    X = gr.datasets.synthetic_ocean()
    measure("from memory", lambda: gr.reconstruct(X, **OPTIONS).field, 5)
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options, silence_logs=50) as local, distributed.Client(local) as client:
        chunks = client.scatter(np.array_split(X, 16))
        shapes = [part.shape for part in np.array_split(X, 16)]
        data = dask.array.concatenate(
            [dask.array.from_delayed(*pair, X.dtype) for pair in zip(chunks, shapes, strict=True)]
        )

        def dasks_own():
            modes = dask.array.linalg.svd(data - data.mean(axis=1, keepdims=True))[0][:, :200]
            distributed.wait(modes.persist())

        measure(
            "two Dask workers, the field left there",
            lambda: distributed.wait(gr.reconstruct(data, **OPTIONS).field.persist()),
            5,
        )
        measure("two Dask workers, POD of 200 modes", lambda: gr.pod(data, 200))
        measure("two Dask workers, dask.array.linalg.svd", dasks_own, 1)


def write_days(folder):
    """A year of files laid out like one of NOAA's, with its mask and synthetic values."""
    import shutil

    import netCDF4

    X = gr.datasets.synthetic_ocean() - 273.15
    for day in range(N_TIMES):
        path = shutil.copyfile(Path(os.environ["GPURECON_DATA"], "oisst_daily_19810901.nc"), folder / f"{day:03}.nc")
        with netCDF4.Dataset(path, "a") as file:
            values = file["sst"][:]
            values[~values.mask] = X[:, day]
            file["sst"][:], file["time"][:] = values, file["time"][:] + day


def read_and_fit(folder):
    from gpurecon.files import open_field

    loaded = []
    measure("reading 365 daily files", lambda: loaded.append(open_field([folder], variables=["sst"])["sst"].load()), 1)
    measure("the default fit of those, 200 sensors", lambda: gr.fit(loaded[0], 200), 1)


def files(folder):
    (days := folder / "days").mkdir()
    apart(write_days, days)
    apart(read_and_fit, days)
    command = [
        sys.executable,
        "-m",
        "gpurecon",
        "place",
        days,
        "--var",
        "sst",
        "--sensors",
        "200",
        "--out",
        folder / "plan",
    ]
    measure("gpurecon place on those", lambda: subprocess.run(command, check=True, capture_output=True), 1)


CASES = {case.__name__: case for case in (cached, cluster, files, large)}

if __name__ == "__main__":
    print("| case | time | peak memory |\n| --- | --- | --- |", flush=True)
    for name in sys.argv[1:] or CASES:
        with tempfile.TemporaryDirectory() as temporary:
            apart(CASES[name], Path(temporary))
