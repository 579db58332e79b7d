"""Fields for the benchmarks, as (points, snapshots): real ones over their complete points that vary, and steep ones."""

import os
from pathlib import Path

import numpy as np

# Name: the file (in GPURECON_DATA, or in iris-sample-data), and its variable.
FIELDS = {
    "ERSST": ("ersst_v5_monthly.nc", "sst"),
    "ostia": ("ostia_monthly.nc", "surface_temperature"),
    "air": ("A1B_north_america.nc", "air_temperature"),
    "air E1": ("E1_north_america.nc", "air_temperature"),
    "Pacific winters": ("formats/sst_ndjfm_anom.nc", "sst"),
    "storm": ("formats/Tstorm.cdf", "t"),
    "IPSL": ("formats/tos_O1_2001-2002.nc", "tos"),
}


def find(file):
    """The path of a data file, or None if it is absent."""
    import iris_sample_data

    folders = [iris_sample_data.path, os.environ.get("GPURECON_DATA")]
    return next((path for folder in folders if folder and (path := Path(folder, file)).exists()), None)


def load(name):
    """The field and its coordinates, or None if its file is absent."""
    import xarray

    file, variable = FIELDS[name]
    if (path := find(file)) is None:
        return None
    with xarray.open_dataset(path, decode_times=False) as dataset:
        array = dataset[variable].load()
    latitude, longitude = np.meshgrid(*(array[dim].values for dim in array.dims[1:]), indexing="ij")
    values = array.values.reshape(len(array), -1).T
    values = values[:, ~np.isnan(values).all(axis=0)]
    kept = np.ptp(values, axis=1) > 0
    return np.ascontiguousarray(values[kept]), {"lat": latitude.ravel()[kept], "lon": longitude.ravel()[kept]}


def dated(name):
    """The field as a DataArray with its dates, or None if its file is absent."""
    import xarray

    file, variable = FIELDS[name]
    return None if (path := find(file)) is None else xarray.load_dataset(path)[variable]


def rms(values):
    return float(np.sqrt(np.nanmean(np.square(values, dtype=float))))


def cover(field, std, truth):
    """The share of the values inside their 95% bars, as text."""
    return f"{np.mean((np.abs(field - truth) <= 1.96 * std)[np.isfinite(truth)]):.1%}"


def split(values):
    """The first 75% of the snapshots to learn from, and the rest to test on."""
    return np.split(values, [int(0.75 * values.shape[1])], axis=1)


def steepened(ocean, fall, law="power"):
    """`ocean` with its own modes and mean, and singular values whose 200th is `fall` times the first.

    They follow a "power" of their rank, as in turbulence, or a "geometric" series, as in a smooth simulation.
    """
    blocks, ranks = np.array_split(ocean, len(ocean) // 4096 + 1), np.arange(1, ocean.shape[1])

    def anomalies(block):
        return block - block.mean(axis=1, keepdims=True, dtype=float)

    energies, vectors = np.linalg.eigh(sum(part.T @ part for part in map(anomalies, blocks)))
    values, vectors = np.sqrt(energies[:0:-1]), vectors[:, :0:-1]
    wanted = values[0] * fall ** (np.log(ranks) / np.log(200) if law == "power" else (ranks - 1) / 199)
    change = vectors * (wanted / values - 1) @ vectors.T
    return np.concatenate([(block + anomalies(block) @ change).astype(ocean.dtype) for block in blocks])
