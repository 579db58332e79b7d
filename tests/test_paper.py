"""The command that repeats the paper, on a small field of a user's."""

import numpy as np
import pytest

import gpurecon as gr
from tests.fields_for_tests import with_spectrum

xarray = pytest.importorskip("xarray")
pytest.importorskip("matplotlib")
command = pytest.importorskip("bench.paper.__main__")


def daily_files(folder, values):
    """A file for each snapshot, with a level of length 1 and a second variable, as NOAA writes them."""
    times = np.datetime64("2018-01-01", "ns") + np.arange(values.shape[1]) * np.timedelta64(1, "D")
    coords = {"time": times, "zlev": [0.0], "lat": np.linspace(-70, 70, 8), "lon": np.arange(10) * 36.0}
    sst = xarray.DataArray(values.T.reshape(-1, 1, 8, 10), coords, list(coords))
    folder.mkdir()
    for day in range(len(times)):
        xarray.Dataset({"sst": sst[[day]], "err": 0 * sst[[day]]}).to_netcdf(folder / f"day{day:02}.nc")
    return [str(folder), "--variable", "sst", "--no-wake", "--xp", "numpy", "--output", str(folder.parent / "out")]


def test_daily_files_give_the_tables_and_pictures(rng, tmp_path):
    values = 15 + with_spectrum(rng, (80, 16), [10, *(0.9 ** np.arange(12))])
    values[:7] = np.nan
    command.main(daily_files(tmp_path / "days", values))
    tables = (tmp_path / "out" / "tables.md").read_text()
    assert "| field | 73 | 16 | 1 |" in tables
    rmse = gr.reconstruct(values[:, :12], 10, n_modes=3, placer="deim", solver="l2", test=values[:, 12:]).rmse
    assert (
        next(line for line in tables.splitlines() if line.startswith("| 3 | 10 |"))
        .split(" | ")[4]
        .endswith(f"{rmse:#.3g}")
    )
    assert len(list((tmp_path / "out").glob("*.png"))) == 8


def test_too_few_snapshots_are_refused(rng, tmp_path, capsys):
    with pytest.raises(SystemExit):
        command.main(daily_files(tmp_path / "days", rng.normal(size=(80, 3))))
    assert "at least 8 snapshots; got 3" in capsys.readouterr().err
