"""Gap filling under real clouds, against two simple rules: `python -m bench.gaps`.

Reads alboran_clouds.nc, ten days of sea-surface temperature, from the folder GPURECON_DATA. Each seed
hides further cloud-shaped patches, and the errors are RMSEs on those, in degrees C.
"""

from __future__ import annotations

import os
import sys
from pathlib import Path

import numpy as np
import xarray as xr
from scipy.ndimage import gaussian_filter

import gpurecon as gr
from gpurecon.backend import HostArray

SEEDS = range(5)
CLOUD_SHARE = 0.15
CLOUD_WIDTH = 10  # grid cells


def clouds(shape: tuple[int, ...], seed: int) -> HostArray:
    """Random patches for frames of `shape` (M, y, x), as a (points, snapshots) mask."""
    noise = np.random.default_rng(seed).standard_normal(shape)
    haze = gaussian_filter(noise, (0, CLOUD_WIDTH, CLOUD_WIDTH), mode="wrap")
    return (haze > np.quantile(haze, 1 - CLOUD_SHARE)).reshape(shape[0], -1).T


def compare(frames: HostArray, seed: int) -> str:
    """One row of the table."""
    truth = frames.reshape(len(frames), -1).T
    given = np.where(clouds(frames.shape, seed), np.nan, truth)
    result = gr.fill_gaps(given)

    # No method can say anything of a point that it never saw.
    sea = ~np.isnan(given).all(axis=1)
    truth, given = truth[sea], given[sea]
    hidden = np.isnan(given) & ~np.isnan(truth)
    point_means = np.nanmean(given, axis=1, keepdims=True)
    estimates = [point_means, point_means + np.nanmean(given - point_means, axis=0), result.field[sea]]
    errors = [np.sqrt(np.mean((estimate - truth)[hidden] ** 2)) for estimate in estimates]
    figures = " | ".join(f"{error:.3f}" for error in [*errors, result.expected_rmse])
    return f"| {seed} | {hidden.sum():,} | {figures} | {result.n_modes} |"


def main() -> None:
    path = Path(os.environ.get("GPURECON_DATA", "")) / "alboran_clouds.nc"
    if not path.is_file():
        sys.exit(f"{path} does not exist; set GPURECON_DATA to the folder that holds it")
    with xr.open_dataset(path, decode_times=False) as data:
        frames = data["SST"].values
    print("| seed | hidden values | point's mean | + frame's mean | `fill_gaps` | its `expected_rmse` | modes |")
    print("| --- " * 7 + "|")
    for seed in SEEDS:
        print(compare(frames, seed))


if __name__ == "__main__":
    main()
