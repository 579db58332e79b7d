"""Taps for a force, moorings for an index, and maps from ships: `python -m bench.question [TABLE...]`."""

import os
import sys
import time
import warnings
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

import gpurecon as gr
from bench import fields
from bench.fields import cover, rms
from bench.robustness import table

LATITUDES, LONGITUDES = [-8, -5, -2, 0, 2, 5, 8], [156, 165, 180, 190, 205, 220, 235, 250]


def seconds(call, repeats=3):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def taps():
    """Four taps, learnt on the first 150 snapshots of each run. Errors are shares of the drag's spread."""
    runs, rng = np.load(Path(os.environ["GPURECON_DATA"], "cylinder_runs.npz")), np.random.default_rng(0)
    for reynolds in (60, 100, 150, 200):
        data = {name: runs[f"{name}_{reynolds}"][:, :150] for name in ("u", "v", "pw")}
        wall, drag, row = runs[f"pw_{reynolds}"][:, 150:], runs[f"cd_{reynolds}"], []
        for focus, noise in ((None, 0), ("cd", 0), ("cd", 0.001)):
            options = {"measured": "pw", "outputs": {"cd": drag[:150]}, "focus": focus, "noise": noise or None}
            model = gr.fit(data, 4, time_axis=1, **options)
            readings = np.tile(wall[model.sensors], 20) + noise * rng.normal(size=(4, 1000))
            values, std = model.predict_outputs(readings, return_std=True)
            truth = np.tile(drag[150:], 20)
            row += [rms(values["cd"] - truth) / float(truth.std()), cover(values["cd"], std["cd"], truth)]
        yield reynolds, *row


def array():
    """ERSST, 55 sites like those of the Pacific's moored array, and the Nino 3.4 box."""
    sst = fields.dated("ERSST")
    sites = pd.MultiIndex.from_product([LATITUDES, LONGITUDES], names=["lat", "lon"]).to_frame(index=False)[:55]
    return sst, sites, (abs(sst.lat) <= 5) & (sst.lon >= 190) & (sst.lon <= 240)


def by_quarters(field, box, count, **options):
    """The RMSE of the mean over `box`, the expected one, and the cover. Each quarter is estimated from the others."""
    time, latitude, longitude = field.dims
    areas = np.cos(np.deg2rad(field[latitude].astype(float)))
    truth, found = field.where(box).weighted(areas).mean([latitude, longitude]).values, np.zeros((3, len(field)))
    for unseen in np.array_split(np.arange(len(field)), 4):
        model = gr.fit(field.drop_isel({time: unseen}), count, outputs={"index": box}, **options)
        values, std = model.predict_outputs(model.measure(field[unseen]), return_std=True)
        found[:, unseen] = np.broadcast_arrays(values["index"], std["index"], model.expected_rmse["index"])
    return rms(found[0] - truth), rms(found[2]), cover(found[0], found[1], truth)


def moorings():
    """The error of the index. Each quarter of ERSST's 128 months in turn is estimated from the other three."""
    sst, sites, box = array()
    for count in (1, 3, 6, 15, 40):
        plain, focused = (by_quarters(sst, box, count, candidates=sites, focus=focus) for focus in (None, "index"))
        yield count, *plain, *focused


def anywhere():
    """The same with a focus, and sensors that may go anywhere."""
    sst, _, box = array()
    for count in (3, 6, 10, 20, 40, 80):
        yield count, *by_quarters(sst, box, count, focus="index")


def pruning():
    """Seconds, on 96 months: the slower of pruning with and without a focus, and a fit that may choose any point."""
    sst, sites, box = array()
    for count in (1, 3, 6, 15, 40):
        fit = partial(gr.fit, sst[:96], count)
        pruned = (partial(fit, candidates=sites, outputs={"nino34": box}, focus=focus) for focus in (None, "nino34"))
        yield count, max(map(seconds, pruned)), seconds(fit)


def subsets():
    """The posterior variance of ERSST with 5 of 15 random sites, over the least of all 3,003 subsets."""
    values = fields.dated("ERSST").values[:96].reshape(96, -1).T.astype(float)
    values, rng, ratios = values[np.ptp(values, axis=1) > 0], np.random.default_rng(0), []
    anomalies = (values - values.mean(axis=1, keepdims=True)) / 95**0.5
    for _ in range(20):
        sites = np.sort(rng.choice(len(values), 15, replace=False))
        across, fives = anomalies @ anomalies[sites].T, np.array(list(combinations(range(15), 5)))
        pairs = fives[:, :, None], fives[:, None, :]
        explained = np.linalg.solve(across[sites][pairs] + 0.01 * np.eye(5), (across.T @ across)[pairs])
        left = np.sum(anomalies**2) - explained.trace(axis1=1, axis2=2)
        chosen = np.searchsorted(sites, np.sort(gr.fit(values, 5, candidates=sites, noise=0.1).sensors))
        ratios.append(left[(fives == chosen).all(axis=1)][0] / left.min())
    yield float(np.median(ratios)), float(max(ratios))


def ships():
    """ERSST anomalies. 70% of the reports are good to 1 K, the rest to 0.2 K."""
    sst = fields.dated("ERSST")
    anomalies = (sst.groupby("time.month") - sst[:96].groupby("time.month").mean()).drop_vars("month")
    model, rng = gr.fit(anomalies[:96]), np.random.default_rng(0)
    points = anomalies.stack(point=["lat", "lon"]).dropna("point")
    train, test = points.values[:96].astype(float), points.values[96:]
    _, sizes, modes = np.linalg.svd(train - train.mean(axis=0), full_matrices=False)
    variances = sizes**2 / 95
    for count in (10, 30, 100, 400, 2000):
        tables, reduced = [], []
        for date, snapshot in zip(points.time.values[96:], test, strict=True):
            at, error = rng.choice(test.shape[1], count, replace=False), np.where(rng.random(count) < 0.7, 1, 0.2)
            value = snapshot[at] + error * rng.normal(size=count)
            tables.append(
                pd.DataFrame(
                    {"time": date, "lat": points.lat[at], "lon": points.lon[at], "value": value, "error": error}
                )
            )
            weighted = modes[:30, at] / (error**2 + variances[30:] @ modes[30:, at] ** 2)
            system = weighted @ modes[:30, at].T + np.diag(1 / variances[:30])
            reduced.append(
                train.mean(axis=0)
                + np.linalg.solve(system, weighted @ (value - train[:, at].mean(axis=0))) @ modes[:30]
            )
        start = time.perf_counter()
        found = model.analyse(pd.concat(tables), return_std=True)
        each = (time.perf_counter() - start) / len(test)
        field, std = (one.stack(point=["lat", "lon"]).dropna("point").values for one in found)
        yield count, rms(field - test), rms(np.array(reduced) - test), cover(field, std + 1e-6, test), each


def scale():
    """One time on the synthetic ocean's 691,150 points, laid out on a plane, with error maps."""
    ocean, rng = gr.datasets.synthetic_ocean(n_snapshots=101), np.random.default_rng(0)
    coords = np.transpose(np.divmod(np.arange(len(ocean)), 1176)).astype(float)
    model = gr.fit(ocean[:, :100], 20, coords=coords)
    for count in (400, 2500, 5000, 10_000, 20_000, 40_000):
        at = rng.choice(len(ocean), count, replace=False)
        where = coords[at] + rng.uniform(-0.01, 0.01, (count, 2))
        reports = {
            "x": where[:, 0],
            "y": where[:, 1],
            "value": ocean[at, 100] + 0.3 * rng.normal(size=count),
            "error": 0.3,
        }
        start = time.perf_counter()
        field, std = model.analyse(reports, return_std=True)
        yield count, time.perf_counter() - start, rms(field - ocean[:, 100]), cover(field, std, ocean[:, 100])


TABLES = {
    taps: ["Reynolds number", "no focus", "cover", "focus", "cover", "focus, noise 0.001", "cover"],
    moorings: ["kept", "no focus", "expected", "cover", "focus", "expected", "cover"],
    anywhere: ["sensors", "RMSE", "expected", "cover"],
    pruning: ["kept", "pruning", "fit"],
    subsets: ["median", "worst of 20"],
    ships: ["reports", "analyse", "30 modes", "cover", "seconds a month"],
    scale: ["reports", "seconds", "RMSE", "cover"],
}

if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    for rows, columns in TABLES.items():
        if rows.__name__ in sys.argv[1:] or not sys.argv[1:]:
            table(rows.__doc__, columns, rows())
