"""Running the command in this process, on small files whose right answers are known."""

import json
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from gpurecon.cli import main


@dataclass
class Run:
    status: int
    out: str
    err: str


class Command:
    """Takes a command line as one string, split at spaces."""

    def __init__(self, capture):
        self.capture = capture

    def __call__(self, line):
        self.capture.readouterr()
        with pytest.raises(SystemExit) as stop:
            main(line.split())
        return Run(stop.value.code, *self.capture.readouterr())

    def json(self, line):
        run = self(f"{line} --json")
        assert run.status == 0, run.err
        return json.loads(run.out, parse_constant=pytest.fail)

    def refusal(self, line):
        run = self(line)
        assert (run.status, run.out) == (1, "")
        (message,) = [line for line in run.err.splitlines() if not line.endswith(" ...")]
        return message


@pytest.fixture
def gpurecon(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Command(capsys)


@pytest.fixture
def no_report(monkeypatch):
    """Drawing the report takes most of the time of a small `place`."""
    monkeypatch.setattr("gpurecon.plot.report", lambda *_, **__: "")


@pytest.fixture
def sea(gpurecon, rng):
    """Rank 3 on a globe with descending latitudes and an island; also saved as sea.nc."""
    lat, lon = np.arange(50.0, -51, -10), np.arange(0.0, 360, 15)
    values = 20 + (rng.normal(size=(24, 3)) @ rng.normal(size=(3, lat.size * lon.size))).reshape(24, lat.size, -1)
    values[:, 2:4, 3:5] = np.nan
    coords = {"time": pd.date_range("2020-01-01", periods=24), "lat": lat, "lon": lon}
    field = xr.DataArray(values, coords, name="sst", attrs={"units": "degC"})
    field.to_netcdf("sea.nc")
    return field
