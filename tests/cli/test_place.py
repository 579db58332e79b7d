import json
import os
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import gpurecon as gr
from gpurecon.files.lazy import Piece

pytestmark = pytest.mark.usefixtures("no_report")


def test_place_writes_what_the_library_finds(gpurecon, sea):
    facts = gpurecon.json("place sea.nc --sensors 5 --placer qr --out plan")
    model = gr.fit(sea, 5, placer="qr", xp="auto")
    table = pd.read_csv("plan/sensors.csv")
    assert table["index"].tolist() == model.sensors.tolist() == gr.load("plan/model.npz").sensors.tolist()
    assert facts["expected_rmse"] == {"sst": pytest.approx(model.expected_rmse)}
    assert facts["device"] == model.summary.device
    assert sorted(facts["written"]) == sorted(map(str, Path("plan").iterdir()))
    assert Path("plan/readings_template.csv").read_text() == "time,S01,S02,S03,S04,S05\n"
    points = [f["geometry"]["coordinates"] for f in json.loads(Path("plan/sensors.geojson").read_text())["features"]]
    assert table["lon"].max() > 180
    assert points == [[lon - 360 * (lon >= 180), lat] for lon, lat in zip(table["lon"], table["lat"], strict=True)]


@pytest.mark.parametrize("memory", ["", "--memory 100kB"])
def test_each_file_is_read_once(gpurecon, sea, monkeypatch, memory):
    os.mkdir("days")
    for day in range(6):
        sea[[day]].to_netcdf(f"days/{day}.nc")
    sizes, reader = [], Piece.reader

    @contextmanager
    def counting(piece):
        with reader(piece) as fetch:
            yield lambda box: (sizes.append(np.size(values := fetch(box))), values)[1]

    monkeypatch.setattr(Piece, "reader", counting)
    monkeypatch.setattr("gpurecon.plot.report", lambda model, data, **_: str(model.score(data)))
    gpurecon.json(f"place days --sensors 3 --out plan {memory}")
    assert sum(sizes) == sea[:6].size


def test_constraints_from_files_follow_the_region(gpurecon, sea):
    Path("buoys.csv").write_text("Station;Latitude;Longitude\n=Papa[/b];11,5;-170,0\nNorth;29,0;151,0\n")
    mask = (sea.lon >= 180) & (sea.lat < 40)
    # The same grid under other names, in another order.
    mask = mask.assign_coords(lon=(mask.lon + 180) % 360 - 180).sortby(["lon", "lat"]).astype("i1")
    mask.rename(lat="latitude", lon="longitude").to_dataset(name="open").to_netcdf("mask.nc")
    np.save("price.npy", np.where(sea.lat < 0, np.inf, 1.0)[:, None] * np.ones(sea.lon.size))
    run = gpurecon(
        "place sea.nc --sensors 6 --region lat=-30:50,lon=150:-120 --allowed mask.nc:open --cost price.npy "
        "--existing buoys.csv --min-distance 1500 --noise 0.1 --out plan"
    )
    table = gr.load("plan/model.npz").sensor_table()
    assert table[["name", "lat", "lon"]][:2].values.tolist() == [["=Papa[/b]", 11.5, 190], ["North", 29, 151]]
    assert table["lon"][2:].between(180, 240).all()
    assert table["lat"][2:].between(0, 30).all()
    assert "=Papa[/b]" in run.out
    assert "'=Papa[/b]" in Path("plan/sensors.csv").read_text()
    message = gpurecon.refusal("place sea.nc --region lon=160:-120 --existing buoys.csv --out other")
    assert "outside --region lon=160:-120: 'North'" in message


def test_the_sensor_list_serves_as_existing_stations(gpurecon, sea):
    first = gpurecon.json("place sea.nc --sensors 3 --placer random --out old")["sensors"]
    second = gpurecon.json("place sea.nc --sensors 5 --existing old/sensors.csv --out new")["sensors"]
    assert [row["index"] for row in second[:3]] == [row["index"] for row in first]
    assert [row["moved_km"] for row in second] == [0, 0, 0, None, None]


def test_target_and_weights(gpurecon, sea):
    facts = gpurecon.json("place sea.nc --target-rmse sst=0.001 --weights none --out plan")
    assert facts["n_sensors"] == 3
    assert gr.load("plan/model.npz").baseline_rmse == pytest.approx(gr.fit(sea, 3, weights=1).baseline_rmse)


def test_earlier_results_and_inputs_are_kept(gpurecon, sea):
    gpurecon.json("place sea.nc --sensors 3 --out plan")
    Path("plan/notes.txt").write_text("mine")
    assert "--force" in gpurecon.refusal("place sea.nc --out plan")
    assert "overwrite the input" in gpurecon.refusal("place sea.nc --existing plan/sensors.csv --out plan --force")
    np.save("bare.npy", sea.values.reshape(24, -1).T)
    gpurecon.json("place bare.npy --sensors 4 --out plan --force")
    assert gr.load("plan/model.npz").observation.size == 4
    assert Path("plan/notes.txt").read_text() == "mine"
    assert not Path("plan/sensors.geojson").exists()
    Path("plan/readings_template.csv").write_text("time,S01\n1,20.5\n")
    assert "has been filled in" in gpurecon.refusal("place sea.nc --out plan --force")


@pytest.mark.parametrize(("fault", "status"), [(KeyboardInterrupt, 130), (OSError(28, "No space left on device"), 1)])
def test_a_failure_leaves_all_as_it_was(gpurecon, sea, monkeypatch, fault, status):
    def fail(*_):
        raise fault

    def files():
        return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}

    gpurecon.json("place sea.nc --sensors 3 --out old")
    before = files()
    monkeypatch.setattr("gpurecon.cli.plan.write_table", fail)
    assert gpurecon("place sea.nc --sensors 4 --out new").status == status
    assert gpurecon("place sea.nc --sensors 4 --out old --force").status == status
    assert files() == before


def test_variables_on_two_grids(gpurecon, sea):
    coarse = (3 * sea[:, ::2, ::2]).rename(lat="lat_air", lon="lon_air").assign_attrs(units="K")
    coarse["lat_air"].attrs["units"], coarse["lon_air"].attrs["units"] = "degrees_north", "degrees_east"
    data = xr.Dataset({"sst": sea, "air": coarse})
    data.to_netcdf("both.nc")
    gpurecon.json("place both.nc --var sst,air --region lat=-10:50 --sensors 8 --placer random --out plan")
    table, inside = pd.read_csv("plan/readings_template.csv"), data.sel(lat=slice(50, -10), lat_air=slice(50, -10))
    for name, readings in gr.load("plan/model.npz").measure(inside).items():
        for sensor in readings[readings.dims[0]].values:
            table[f"{sensor}_{name}"] = readings.loc[sensor].values
    assert table.shape == (24, 9)
    table.assign(time=sea.time.values).to_csv("readings.csv", index=False)
    assert gpurecon.json("predict plan readings.csv --out field.nc")["n_missing_readings"] == 0
    xr.testing.assert_allclose(xr.load_dataset("field.nc")[["sst", "air"]], inside, atol=1e-3)


@pytest.mark.parametrize("given", ["a.nc b.nc --runs", "cases.nc --run-axis case", "members.nc"])
def test_several_runs(gpurecon, sea, rng, given):
    runs = [sea, sea + rng.normal(size=sea.shape[1:])]
    for name, run in zip(("a.nc", "b.nc"), runs, strict=True):
        run.to_netcdf(name)
    xr.concat(runs, "case").to_netcdf("cases.nc")
    xr.concat(runs, "member").to_netcdf("members.nc")
    facts, model = gpurecon.json(f"place {given} --sensors 5 --out plan"), gr.fit(runs, 5)
    assert facts["expected_rmse"]["sst"] == pytest.approx(model.expected_rmse)
    assert facts["within_runs_rmse"]["sst"] < 0.2 * model.expected_rmse
    assert gpurecon.json("score plan a.nc")["score"]["rmse"]["sst"] < 1e-2 + model.score(sea).rmse


def test_season_bounds_and_transform(gpurecon, sea, rng):
    noisy = (sea + 0.1 * rng.normal(size=sea.shape) + np.cos(np.arange(24) * np.pi / 3)[:, None, None]).rename("sst")
    noisy.assign_attrs(valid_min=np.int16(-100)).to_netcdf(
        "packed.nc", encoding={"sst": {"dtype": "i2", "scale_factor": 0.01, "_FillValue": -999}}
    )
    assert gpurecon.json("reconstruct packed.nc --sensors 3")["domain"] == "at least -1"
    facts = gpurecon.json("place packed.nc --sensors 3 --season 6 --bounds sst=15: --transform log --out plan")
    assert (facts["season"], facts["domain"], facts["baseline"]) == (
        "6-day",
        "by its log, at least 15",
        "the climatology",
    )
    assert "--bounds is '0-1'" in gpurecon.refusal("reconstruct packed.nc --bounds 0-1")
    assert "--season is 'yes'" in gpurecon.refusal("reconstruct packed.nc --season yes")
