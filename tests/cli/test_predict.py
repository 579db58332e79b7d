from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import gpurecon as gr


@pytest.fixture
def table(gpurecon, sea, no_report):
    """Readings of the first three days, for a model across the prime meridian."""
    sensors = gpurecon.json("place sea.nc --region lon=-60:90 --sensors 5 --out plan")["sensors"]
    return pd.DataFrame({row["name"]: sea[:3].sel(lat=row["lat"], lon=row["lon"] % 360).to_series() for row in sensors})


def test_readings_become_the_field_with_its_errors(gpurecon, sea, table):
    table.iloc[1, 0] = np.nan
    table.drop(columns="S04").assign(battery=12).iloc[::-1, ::-1].to_csv("readings.csv")
    facts = gpurecon.json("predict plan/model.npz readings.csv --out field.nc")
    assert (facts["absent"], facts["ignored"], facts["n_missing_readings"]) == (["S04"], ["battery"], 4)
    field = xr.load_dataset("field.nc")
    truth = sea[:3].sel(lon=field.lon.values % 360)
    np.testing.assert_allclose(field["sst"], truth, atol=1e-3)
    np.testing.assert_array_equal(field.time, truth.time)
    np.testing.assert_array_equal(field["sst_std"].isnull(), truth.isnull())
    assert field["sst"].units == field["sst_std"].units == "degC"

    run = gpurecon("predict plan readings.csv --out field.npy")
    assert "Sensors with no reading: S04\nIgnored, as no sensor of the model: battery\n" in run.out
    np.testing.assert_array_equal(np.load("field_std.npy"), field["sst_std"])
    assert "--force" in gpurecon.refusal("predict plan readings.csv --out field.nc")


@pytest.mark.parametrize(
    ("times", "option", "cause"),
    [
        (["01/02/2020", "02/02/2020", "03/02/2020"], "--dayfirst", "--dayfirst or --monthfirst"),
        (["02/01/2020", "02/02/2020", "02/03/2020"], "--monthfirst", "--dayfirst or --monthfirst"),
        ([20200201, 20200202, 20200203], "", None),
        ([43862, 43863, 43864], None, "serial number"),
    ],
)
def test_dates_are_never_guessed(gpurecon, table, times, option, cause):
    table.set_axis(pd.Index(times, name="date")).to_csv("readings.csv")
    if cause:
        assert cause in gpurecon.refusal("predict plan readings.csv --out field.nc")
    if option is not None:
        facts = gpurecon.json(f"predict plan readings.csv --out field.nc {option}")
        assert facts["time_range"] == ["2020-02-01", "2020-02-03"]


def test_an_impossible_reading_names_the_way_on(gpurecon, table):
    table.iloc[2, 1] = -999
    table.to_csv("readings.csv")
    message = gpurecon.refusal("predict plan readings.csv --out field.nc")
    assert all(part in message for part in ("S02", "2020-01-03", "Leave missing values empty", "--no-check"))
    assert not Path("field.nc").exists()
    assert gpurecon.json("predict plan readings.csv --out field.nc --no-check")["n_snapshots"] == 3


def test_dates_are_read_in_the_calendar_of_the_training_data(gpurecon, sea, no_report):
    sea.assign_coords(time=xr.date_range("2001-01-01", periods=24, calendar="360_day")).to_netcdf("model_run.nc")
    gpurecon.json("place model_run.nc --sensors 1 --out plan")
    Path("readings.csv").write_text("time,S01\n2003-02-29,20\n")
    gpurecon.json("predict plan readings.csv --out field.nc")
    date = xr.load_dataset("field.nc").time.item()
    assert (date.calendar, date.month, date.day) == ("360_day", 2, 29)


def test_score_reads_as_the_model_was_placed(gpurecon, sea, rng, table):
    later = (sea + rng.normal(size=sea.shape)).isel(lat=slice(None, None, -1))
    later[1] = np.nan
    xr.Dataset({"sst": later, "ice": later}).to_netcdf("later.nc")
    score = gpurecon.json("score plan later.nc")["score"]
    with pytest.warns(UserWarning, match="readings"):
        expected = gr.load("plan/model.npz").score(later.sel(lon=np.arange(-60, 91, 15) % 360))
    assert score["rmse"] == {"sst": pytest.approx(expected.rmse)}
    assert score["rmse_by_snapshot"]["sst"][1] is None
    sea.assign_coords(lat=sea.lat + 1).to_netcdf("shifted.nc")
    assert "another grid" in gpurecon.refusal("score plan shifted.nc")


def test_bare_arrays_keep_their_time_axis_and_positions(gpurecon, rng, no_report):
    u, east = rng.normal(size=(20, 2)) @ rng.normal(size=(2, 50)), np.linspace(0, 1, 50)
    np.savez("flow.npz", u=u, v=2 * u, east=east)
    facts = gpurecon.json("place flow.npz --var u --time-axis 0 --coords east --region east=:0.5 --sensors 2 --out p")
    assert all(row["east"] == east[row["index"]] for row in facts["sensors"])
    assert gpurecon.json("score p flow.npz")["score"]["rmse"]["u"] < 1e-5


def test_a_model_saved_in_python(gpurecon, rng):
    X = rng.normal(size=(50, 2)) @ rng.normal(size=(2, 20))
    model = gr.fit(X.T, 2, time_axis=0)
    model.save("model.npz")
    np.save("later.npy", X.T)
    pd.DataFrame(X[model.sensors].T, columns=model.sensor_names).to_csv("readings.csv", index=False)
    gpurecon.json("predict model.npz readings.csv --out field.npy")
    np.testing.assert_allclose(np.load("field.npy"), X.T, atol=1e-5)
    assert gpurecon.json("score model.npz later.npy")["score"]["rmse"]["field"] < 1e-5
    assert gpurecon.json("info model.npz")["n_sensors"] == 2


def test_flags_go_beside_the_field(gpurecon, sea, no_report):
    gpurecon.json("place sea.nc --sensors 9 --out nine")
    model = gr.load("nine/model.npz")
    readings = model.measure(sea[:4]).T.to_pandas()
    readings.iloc[2, 5] += 4
    readings.to_csv("readings.csv")
    run = gpurecon("predict nine readings.csv --out a.nc")
    assert "left out: S06 in 1 of 4 snapshots" in run.err
    assert "--no-check keeps them" in run.err
    np.testing.assert_allclose(xr.load_dataset("a.nc").sst, sea[:4], atol=1e-6)
    flags = pd.read_csv("a.nc.flags.csv", keep_default_na=False)
    assert flags.rejected.tolist() == ["", "", "S06", ""]
    assert (flags.time[2], flags.z_S06[2] > 100) == ("2020-01-03", True)
    gpurecon.json("predict nine readings.csv --out a.nc --no-check --force")
    assert not Path("a.nc.flags.csv").exists()
    Path("b.nc.flags.csv").write_text("my notes")
    assert "exists already" in gpurecon.refusal("predict nine readings.csv --out b.nc")


@pytest.mark.parametrize("flag", ["--history", "--history 4"])
def test_history(gpurecon, flag):
    dates, x = pd.date_range("2020-01-01", periods=120), np.linspace(0, 6, 40)
    wave = xr.DataArray(np.sin(x - 0.31 * np.arange(120)[:, None]), {"time": dates, "x": x}, name="h")
    wave[:100].to_netcdf("wave.nc")
    facts = gpurecon.json(f"place {flag} wave.nc --sensors 1 --noise 0.01 --out plan")
    assert "past steps" in facts["history"]
    readings = wave[100:, facts["sensors"][0]["index"]].to_series().rename("S01")
    readings.to_csv("r.csv")
    gpurecon.json("predict plan r.csv --out field.nc")
    np.testing.assert_allclose(xr.load_dataset("field.nc")["h"][5:], wave[105:], atol=0.02)
    readings[::2].to_csv("r.csv")
    assert "2 days apart" in gpurecon.refusal("predict plan r.csv --out other.nc")
