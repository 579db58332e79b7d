"""Gap filling under clouds: `python -m bench.gaps [PART ...]`, by default `alboran` and `fields`.

`alboran` hides further patches in ten days of sea-surface temperature under real clouds, with pyDINEOF beside
`fill_gaps` if it is installed. `fields` hides patches in complete fields. `outages` hides some for long, and
`unseen` for the whole record. All four read the folder GPURECON_DATA. `large` times a synthetic field of 691,150 points
by 365 snapshots. Errors are RMSEs on the hidden values.
"""

from __future__ import annotations

import contextlib
import io
import sys
import time
from importlib.util import find_spec

import numpy as np
import xarray as xr
from scipy.ndimage import binary_dilation, gaussian_filter

import gpurecon as gr

from .fields import FIELDS, dated, find, rms

SEEDS = range(5)
CLOUD_SHARE = 0.15
CLOUD_WIDTH = 10  # grid cells
# Each field's hidden share, and the width of its patches.
PATCHES = {"ERSST": (0.4, 3), "storm": (0.4, 2), "ostia": (0.3, 6), "IPSL": (0.3, 5), "air": (0.5, 4)}


def clouds(shape, seed, share=CLOUD_SHARE, width=CLOUD_WIDTH):
    """Random patches for frames of `shape` (M, y, x)."""
    noise = np.random.default_rng(seed).standard_normal(shape)
    haze = gaussian_filter(noise, (0, width, width), mode="wrap")
    return haze > np.quantile(haze, 1 - share)


def timed(call, *arguments, **options):
    start = time.perf_counter()
    return call(*arguments, **options), time.perf_counter() - start


def judged(result, truth):
    """The RMSE, the expected RMSE over all gaps, and the percentage of the hidden values inside their 95% bars."""
    errors = np.abs(np.asarray(result.field) - np.asarray(truth))
    is_hidden = np.asarray(result.was_filled) & np.isfinite(errors)
    covered = errors[is_hidden] <= 1.96 * np.asarray(result.std)[is_hidden]
    return [rms(errors[is_hidden]), result.expected_rmse, 100 * covered.mean()]


def pydineof(given):
    """With its defaults but for 3 modes, as it allows no more for ten snapshots."""
    import pydineof

    with contextlib.redirect_stdout(io.StringIO()):
        return pydineof.run_2D(given, given.notnull().any("time"), nev=3, ncv=9, seed=0).transpose(*given.dims)


def print_table(titles, rows):
    print("| " + " | ".join(titles) + " |\n" + "| --- " * len(titles) + "|")
    for name, *figures in rows:
        print(f"| {name} | " + " | ".join(f"{figure:.3g}" for figure in figures) + " |")
    print()


def alboran():
    if (path := find("alboran_clouds.nc")) is None:
        sys.exit("alboran_clouds.nc is absent; set GPURECON_DATA to the folder that holds it")
    truth, has_peer, rows = xr.load_dataset(path)["SST"], find_spec("pydineof"), []
    gr.fill_gaps(truth)
    for seed in SEEDS:
        given = truth.where(~clouds(truth.shape, seed))
        result, seconds = timed(gr.fill_gaps, given)
        means = given.mean("time")
        means = means + (given - means).mean(["lat", "lon"])
        rows.append([rms((means - truth).where(result.was_filled).values), *judged(result, truth), seconds])
        if has_peer:
            field, seconds = timed(pydineof, given)
            rows[-1] += [rms((field - truth).where(result.was_filled).values), seconds]
    titles = ["seed", "point's and day's mean", "`fill_gaps`", "`expected_rmse`", "% in bars", "seconds"]
    rows = [[name, *row] for name, row in zip([*SEEDS, "mean"], [*rows, np.mean(rows, axis=0)], strict=True)]
    print_table(titles + ["pyDINEOF", "its seconds"] * bool(has_peer), rows)


def fields():
    rows = []
    for name, (share, width) in PATCHES.items():
        if (truth := dated(name)) is not None:
            given = truth.where(~clouds(truth.shape, 0, share, width))
            bare = gr.fill_gaps(given.values.reshape(len(given), -1), time_axis=0)
            alone = judged(bare, truth.values.reshape(len(given), -1))[0]
            rows.append([name, 100 * share, alone, *judged(gr.fill_gaps(given), truth)])
    print_table(["field", "% hidden", "as a bare matrix", "on its grid", "`expected_rmse`", "% in bars"], rows)


def frames():
    """Each field's name and its last 100 snapshots at most, on every second cell if the grid is large."""
    for name in ("ERSST", "storm", "ostia", "IPSL", "air E1"):
        if (path := find(FIELDS[name][0])) is not None:
            values = xr.load_dataset(path, decode_times=False)[FIELDS[name][1]].values[-100:]
            step = 1 + (values[0].size > 5000)
            yield name, values[~np.isnan(values).all(axis=(1, 2)), ::step, ::step]


def cover(truth, is_judged, seed, *, is_bare=False, **options):
    """The percentage of the values `is_judged` that lie inside their bars, with clouds over a fifth of all."""
    given = np.where(is_judged | clouds(truth.shape, seed, 0.2, 2), np.nan, truth)
    result = gr.fill_gaps(given.reshape(len(given), -1) if is_bare else given, time_axis=0, **options)
    errors, std = np.abs(result.field.reshape(truth.shape) - truth), result.std.reshape(truth.shape)
    return 100 * np.mean((errors <= 1.96 * std)[is_judged & np.isfinite(errors)])


def outages():
    """A fifth of the points, in patches, are missing for a share of the record, at four different times."""
    rows = []
    for name, truth in frames():
        times, patches, row = np.arange(len(truth))[:, None, None], clouds((4, *truth.shape[1:]), 10, 0.05, 3), [name]
        for share in (0.3, 0.7):
            length = int(share * len(truth))
            starts = np.random.default_rng(11).integers(len(truth) - length + 1, size=4)
            is_out = sum(
                (times >= at) & (times < at + length) & patch for at, patch in zip(starts, patches, strict=True)
            )
            row += [cover(truth, is_out > 0, 12, is_bare=is_bare) for is_bare in (False, True)]
        rows.append(row)
    print_table(["% in bars", "out for 30%", "as a bare matrix", "out for 70%", "as a bare matrix"], rows)


def unseen():
    """The sea is given as `mask`. Where there is no land, the edge of the grid is the coast."""
    rows = []
    for name, truth in frames():
        is_sea = np.isfinite(truth).any(axis=0)
        is_coast = binary_dilation(~is_sea, border_value=int(is_sea.all()))
        is_lake = np.zeros_like(is_sea)
        is_lake[4::8, 4::8] = True
        is_shore = binary_dilation(is_lake, iterations=2) & ~is_lake
        cases = [(clouds((1, *is_sea.shape), 13, 0.1, 2)[0], is_sea), (is_coast, is_sea), (is_lake, is_sea & ~is_shore)]
        rows.append([name, *(cover(truth, is_unseen, 14, mask=mask) for is_unseen, mask in cases)])
    print_table(["% in bars", "patches", "coasts", "lakes"], rows)


def large():
    height, width, rows = 588, 1176, []
    truth = gr.datasets.synthetic_ocean()
    truth = np.pad(truth, [(0, height * width - len(truth)), (0, 0)], constant_values=np.nan).reshape(height, width, -1)
    is_cloud = np.moveaxis(clouds((365, height // 4, width // 4), 0, 0.2, 4), 0, -1).repeat(4, 0).repeat(4, 1)
    is_missing = np.random.default_rng(0).random(truth.shape, np.float32) < 0.2
    for name, is_gap, shape in [
        ("scattered, as a bare matrix", is_missing, (-1, 365)),
        ("clouds, on the grid", is_cloud, truth.shape),
    ]:
        result, seconds = timed(gr.fill_gaps, np.where(is_gap, np.nan, truth).reshape(shape), time_axis=-1)
        rows.append([name, *judged(result, truth.reshape(shape)), seconds])
    print_table(["a fifth missing", "RMSE", "`expected_rmse`", "% in bars", "seconds"], rows)


if __name__ == "__main__":
    for part in sys.argv[1:] or ["alboran", "fields"]:
        {"alboran": alboran, "fields": fields, "outages": outages, "unseen": unseen, "large": large}[part]()
