"""The commands, each in a new process on a NetCDF file, beside the plain scripts of `bench.scripts`."""

import compileall
import subprocess
import sys
import time
from dataclasses import dataclass
from subprocess import DEVNULL

import numpy as np
import pandas
import psutil

import gpurecon as gr
from bench.survey.case import call


@dataclass
class Process:
    arguments: list

    def __call__(self):
        subprocess.run(self._command, stdout=DEVNULL, stderr=DEVNULL, check=True)

    def peak_bytes(self):
        process, peak = psutil.Popen(self._command, stdout=DEVNULL, stderr=DEVNULL), 0
        while process.poll() is None:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.01)
        return peak

    @property
    def _command(self):
        return [sys.executable, "-m", *map(str, self.arguments)]


def _pair(name, ours, theirs):
    # As an installer does. In a checkout where Python may not cache its bytecode, each command would compile gpurecon.
    compileall.compile_dir(gr.__path__[0], quiet=1)
    return Process(["gpurecon", name, *ours]), {"a plain script": Process(["bench.scripts", name, *theirs])}


def _data(case, gaps=0.0):
    if not (path := case.path(f"data_{gaps}.nc")).exists():
        case.on_grid(case.hidden(gaps) if gaps else case.X).to_netcdf(path)
    return path


def _out(case, name="out.nc"):
    return ["--out", case.path(name), "--force"]


def _models(case):
    """The files of one model: gpurecon's, the script's, and 50 snapshots' readings."""
    ours, theirs, table = map(case.path, ["fitted.npz", "plain.npz", "readings.csv"])
    if not ours.exists():
        model = gr.fit(data := case.on_grid(case.X), **case.options | {"time_axis": "time"})
        model.save(ours)
        readings = model.measure(data[:50])
        bars = model.predict(readings[:, 0], return_std=True)[1].values
        modes = model.basis.modes.values.reshape(-1, bars.size).T
        np.savez(theirs, modes=modes, mean=model.basis.mean.values.reshape(-1, 1), sensors=model.sensors, bars=bars)
        readings.T.to_pandas().to_csv(table)
    return ours, theirs, table


@call("gpurecon info")
def _info(case):
    return _pair("info", [_data(case)], [_data(case)])


@call("gpurecon place")
def _place(case):
    ours = [_data(case), "--sensors", case.count, *_out(case, "plan")]
    return _pair("place", ours, [_data(case), case.count, case.path("script")])


@call("gpurecon predict")
def _predict(case):
    ours, theirs, table = _models(case)
    return _pair("predict", [ours, table, *_out(case)], [theirs, table, case.path("script.nc")])


def _sites(case, count):
    """A table of positions on the grid, with the first snapshot's values there."""
    points = np.linspace(0, np.prod(case.grid) - 1, count).astype(int)
    y, x = np.unravel_index(points, case.grid)
    return pandas.DataFrame({"x": x, "y": y, "value": case.X[points, 0], "error": 0.3})


@call("gpurecon prune")
def _prune(case):
    _sites(case, 55)[["x", "y"]].to_csv(table := case.path("network.csv"), index=False)
    ours = [_data(case), "--candidates", table, "--sensors", 10, *_out(case, "pruned")]
    return _pair("prune", ours, [_data(case), table, case.path("script.npz")])


@call("gpurecon analyse")
def _analyse(case):
    ours, theirs, _ = _models(case)
    _sites(case, 400).to_csv(table := case.path("reports.csv"), index=False)
    return _pair("analyse", [ours, table, *_out(case)], [theirs, table, case.path("script.nc")])


@call("gpurecon score")
def _score(case):
    ours, theirs, _ = _models(case)
    return _pair("score", [ours, _data(case)], [theirs, _data(case)])


@call("gpurecon reconstruct")
def _reconstruct(case):
    method = ["--sensors", case.count, "--modes", case.count // 3, "--placer", "deim", "--solver", "l2"]
    return _pair("reconstruct", [_data(case), *method, *_out(case)], [_data(case), case.count, case.path("script.nc")])


@call("gpurecon fill")
def _fill(case):
    data = _data(case, 0.2)
    return _pair("fill", [data, "--modes", 10, *_out(case)], [data, case.path("script.nc")])


@call("gpurecon sweep")
def _sweep(case):
    counts = ",".join(map(str, np.linspace(case.count // 2, case.count, 3).astype(int)))
    return _pair(
        "sweep", [_data(case), "--modes", "2,4", "--sensors", counts, "--placer", "deim"], [_data(case), counts]
    )
