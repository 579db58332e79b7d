"""`gpurecon analyse`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr


@pytest.fixture
def ships(gpurecon, sea, no_report):
    gpurecon.json("place sea.nc --sensors 4 --output north=lat=0:50 --out plan")
    table = sea[[3, 4], ::2, ::4].fillna(20).to_dataframe().reset_index()
    return table.assign(ship="=Ada", error=0.001, time=table["time"] + pd.Timedelta(hours=7))


@pytest.mark.parametrize("style", [{}, {"sep": ";", "decimal": ",", "date_format": "%d.%m.%Y %H:%M"}])
def test_reports_become_fields_outputs_and_a_table(gpurecon, sea, ships, style):
    ships.to_csv("ships.csv", index=False, **style)
    facts = gpurecon.json("analyse plan ships.csv --period day --dayfirst --out map.nc")
    assert facts["n_reports"] == {"used": len(ships) - 2, "on land": 2}
    written = xr.load_dataset("map.nc")
    xr.testing.assert_allclose(written["sst"], sea[[3, 4]], atol=0.01)
    assert 0 < written["sst_std"].max() < 0.01
    north = sea[[3, 4], :6].weighted(np.cos(np.deg2rad(sea.lat))).mean(["lat", "lon"])
    np.testing.assert_allclose(pd.read_csv("map.nc.outputs.csv")["north"], north, atol=0.01)
    fates = pd.read_csv("map.nc.reports.csv")
    assert fates.loc[fates["status"] == "on land", ["line", "name", "lat", "lon"]].values[0].tolist() == [
        9,
        "'=Ada",
        30,
        60,
    ]


def test_nothing_is_replaced_unasked(gpurecon, ships):
    ships.to_csv("ships.csv", index=False)
    Path("map.nc.reports.csv").write_text("mine")
    assert "map.nc.reports.csv" in gpurecon.refusal("analyse plan ships.csv --out map.nc")
    assert "ships.csv" in gpurecon.refusal("analyse plan ships.csv --out ships.csv --force")
    assert not Path("map.nc").exists()
