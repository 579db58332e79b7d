"""`Model.analyse`: kriging from reports at any positions."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import gpurecon as gr
from gpurecon import to_numpy
from gpurecon.model.prior import Kriged, Rows
from tests.fields_for_tests import rms, smooth


def reports_of(rng, truth, x, count, errors):
    """Between the points of a line, whose snapshots are the columns of `truth`."""
    tables = []
    for time, snapshot in enumerate(truth.T):
        where, error = rng.random(count), rng.choice(errors, count)
        value = np.interp(where, x[:, 0], snapshot) + error * rng.normal(size=count)
        tables.append(pd.DataFrame({"time": time, "x": where, "value": value, "error": error}))
    return pd.concat(tables, ignore_index=True)


@pytest.fixture
def line(rng):
    field, x = smooth(rng, 1500, 66, length=0.01, noise=0.05)
    return field[:, :60], field[:, 60:], x


def test_reports_at_the_sensors_give_predict(put, rng):
    field, x = smooth(rng, 200, 49, length=0.03, noise=0.2)
    model = gr.fit(put(field[:, :48]), 10, noise=0.2, coords=x)
    readings = field[model.sensors, 48]
    found = model.analyse({"x": x[model.sensors, 0], "value": readings}, check=False)
    np.testing.assert_allclose(to_numpy(found), to_numpy(model.predict(put(readings), check=False)), atol=1e-7)


@pytest.mark.parametrize("options", [{}, {"solver": "l2"}])
def test_more_reports_give_less_error_and_the_bars_hold(line, rng, options):
    train, test, x = line
    left, series = x[:, 0] < 0.3, train[700:800].mean(axis=0)
    model, errors = gr.fit(train, 20, coords=x, outputs={"left": left, "middle": series}, **options), [1.05]
    for count in (20, 300, 1200):
        found = model.analyse(reports_of(rng, test, x, count, [0.1, 1.0]), full_output=True)
        errors.append(rms(found.field - test))
        assert errors[-1] < errors[-2]
        assert np.mean(np.abs(found.field - test) < 1.96 * found.std) > 0.85
        assert rms(found.std) < 3 * errors[-1]
        np.testing.assert_allclose(found.outputs["left"], found.field[left].mean(axis=0))
        for name, truth in (("left", test[left]), ("middle", test[700:800])):
            assert 0.15 < rms((found.outputs[name] - truth.mean(axis=0)) / found.outputs_std[name]) < 2
    assert errors[-1] < 0.12


def test_each_report_counts_by_its_error(line, rng):
    train, test, x = line
    model, table = gr.fit(train, 20, coords=x), reports_of(rng, test, x, 300, [0.05, 2.0])
    assert rms(model.analyse(table) - test) < 0.6 * rms(model.analyse(table.drop(columns="error"), check=False) - test)


def test_many_reports_of_a_field_of_low_rank_average_out(put, rng):
    x = np.linspace(0, 1, 300)[:, None]
    field = np.sin(9 * x - np.arange(41))
    model, table = gr.fit(put(field[:, :40]), 2, coords=x), reports_of(rng, field[:, 40:], x, 3000, [0.3])
    found, std = to_numpy(model.analyse(table, return_std=True))
    assert rms(found - field[:, 40:]) < 3 * 0.3 * (2 / 3000) ** 0.5
    assert rms(std) == pytest.approx(0.3 * (2 / 3000) ** 0.5, rel=0.3)


@pytest.mark.parametrize("kind", [float, complex])
@pytest.mark.parametrize("n_harmonics", [0, 2])
def test_condensing_the_sources_changes_nothing(put, rng, kind, n_harmonics):
    def drawn(*shape):
        return put(rng.normal(size=shape) + (1j * rng.normal(size=shape) if kind is complex else 0))

    def prior_at(count):
        return Rows(3 * drawn(4, count), drawn(n_harmonics, count) if n_harmonics else None, None)

    kriged, targets = Kriged(prior_at(30), None, drawn(30), drawn(30, 30) / 300, *[1.0] * 6), prior_at(50)
    assert kriged.condensed().weights.shape == (4 + n_harmonics,)
    found, expected = (to_numpy(one.at(targets, with_variance=True)) for one in (kriged.condensed(), kriged))
    assert (expected[1] > 0).all()
    np.testing.assert_allclose(found, expected, rtol=1e-10)


@pytest.mark.parametrize("error", [0.3, 1e-4])
def test_single_precision_data_give_the_same_analysis(line, rng, error):
    train, test, x = line
    table = reports_of(rng, test[:, :1], x, 300, [error])
    single, double = (
        gr.fit(train.astype(dtype), 20, coords=x, placer="deim", solver="l2").analyse(table, return_std=True)
        for dtype in ("f4", "f8")
    )
    np.testing.assert_allclose(single[0], double[0], atol=1e-3)
    np.testing.assert_allclose(single[1], double[1], rtol=0.01)


def test_duplicates_are_combined_and_copies_count_once(line):
    model = gr.fit(line[0], 20, coords=line[2])
    twice = {"x": [0.5, 0.5, 0.2], "value": [10.0, 11.0, 9.0], "error": [0.3, 0.6, 0.3]}
    once = {"x": [0.5, 0.2], "value": [10.2, 9.0], "error": [0.072**0.5, 0.3]}
    expected = model.analyse(once, return_std=True)
    for table in (twice, pd.concat([pd.DataFrame(twice)] * 3)):
        np.testing.assert_allclose(model.analyse(table, return_std=True), expected, atol=1e-8)


@pytest.mark.parametrize("count", [300, 900])
def test_wrong_reports_are_left_out_and_named(line, rng, count):
    train, test, x = line
    model, table = gr.fit(train, 20, coords=x), reports_of(rng, test[:, :1], x, count, [0.1])
    clean = model.analyse(table.drop([3, 4, 5, 6]))
    table.loc[3, "value"] += 4
    table.loc[[4, 5], "value"], table.loc[6, "x"], table["ship"] = [-999, np.nan], 1.5, "Ada"
    with pytest.warns(UserWarning, match=r"1 impossible: row 4 \(Ada\); 1 off the grid: row 6.*1 rejected: row 3"):
        found = model.analyse(table, full_output=True)
    assert found.reports["status"][2:7].tolist() == ["used", "rejected", "impossible", "empty", "off the grid"]
    assert rms(found.field - clean) < 0.2 * rms(clean - test[:, :1])


def planes(*coordinates):
    """Twelve snapshots, each linear in the coordinates, so that interpolation is exact."""
    slopes = np.random.default_rng(1).normal(size=(len(coordinates) + 1, 12))
    return (
        sum(np.multiply.outer(values, slope) for values, slope in zip(coordinates, slopes, strict=False)) + slopes[-1]
    )


@pytest.mark.parametrize("grid", ["lattice", "flattened", "curvilinear", "scattered", "levels"])
def test_positions_between_points(rng, grid):
    x, y = np.meshgrid(np.geomspace(1, 5, 20), np.linspace(4, 0, 15))
    if grid == "curvilinear":
        x, y = x + 0.1 * np.sin(y), y + 0.05 * x
    elif grid == "scattered":
        x, y = (values + 0.02 * rng.normal(size=x.shape) for values in (x, y))
    where = {"x": rng.uniform(1.5, 4.5, 9), "y": rng.uniform(0.5, 3.5, 9)}
    if grid == "levels":
        depth, where["depth"] = np.array([0, 1, 5.0]), rng.uniform(0, 5, 9)
        field = planes(*np.broadcast_arrays(x, y, depth[:, None, None]))
        model = gr.fit(xr.DataArray(field, {"depth": depth, "y": y[:, 0], "x": x[0], "time": np.arange(12)}), 4)
    else:
        field = planes(x, y).reshape((-1, 12) if grid == "flattened" else (15, 20, 12))
        model = gr.fit(field, 3, time_axis=-1, coords=np.stack([x.ravel(), y.ravel()], axis=1))
    table = pd.DataFrame(where).assign(value=planes(*where.values())[:, 5])
    table.loc[9] = [9.0, *table.iloc[0, 1:]]
    with pytest.warns(UserWarning, match="1 off the grid: row 9"):
        found = model.analyse(table)
    np.testing.assert_allclose(found, field[..., 5], atol=2e-3 if grid in ("curvilinear", "scattered") else 1e-7)


@pytest.fixture
def sea(rng):
    """A yearly cycle and two waves around the globe, stamped in the middle of each month."""
    dates = pd.date_range("2001-01-01", periods=60, freq="MS") + pd.Timedelta(days=15)
    lat, lon = xr.DataArray(np.arange(60.0, -61, -10), dims="lat"), xr.DataArray(np.arange(0.0, 360, 5), dims="lon")
    time = xr.DataArray(dates, dims="time")
    waves = xr.DataArray(rng.normal(size=(2, 60)), dims=("k", "time"))
    sea = 15 + np.cos(time.dt.dayofyear * 2 * np.pi / 365.25) * lat / 6
    sea = sea + waves[0] * np.sin(np.deg2rad(lon)) + waves[1] * np.cos(np.deg2rad(lon))
    sea = sea.assign_coords(time=dates, lat=lat, lon=lon).rename("sst")
    return sea.where((abs(sea.lat) > 15) | (abs(sea.lon - 100) > 20))


def test_months_the_date_line_and_land(sea, tmp_path):
    gr.fit(sea[:48], 3, season=12).save(tmp_path / "model.npz")
    model, lon = gr.load(tmp_path / "model.npz"), np.array([-2.5, 181, 45, 100])
    truth = sea[[50, 52]].sel(lat=0).pad(lon=1, mode="wrap").assign_coords(lon=np.arange(-5, 365, 5)).interp(lon=lon)
    days = pd.to_datetime(["2005-03-02 06:00", "2005-05-30 23:00"], utc=True).repeat(4) + pd.to_timedelta(
        [*range(4)] * 2, "h"
    )
    table = pd.DataFrame(
        {"Date": days, "Latitude": 0.0, "Longitude": [*lon, *lon], "SST": truth.fillna(15).values.ravel()}
    )
    with pytest.warns(UserWarning, match="2 on land: row 3, row 7"):
        field = model.analyse(table, period="month", out=tmp_path / "field.nc")
    assert field["time"].dt.strftime("%F").values.tolist() == ["2005-03-01", "2005-05-01"]
    np.testing.assert_allclose(field, sea[[50, 52]], atol=0.3)


@pytest.mark.parametrize(
    ("period", "expected"),
    [(None, 4), ("hour", 3), ("6h", 2), ("day", 2), ("week", 1), ("MS", 2), ("year", 1), (0.5, 2)],
)
def test_periods(sea, period, expected):
    times = ["2005-03-31T19:00", "2005-03-31T19:30", "2005-03-31T23:00", "2005-04-01T01:00"]
    table = {"time": times, "lat": 30.0, "lon": [0, 50, 100, 150], "value": 16.0}
    assert gr.fit(sea, 3).analyse(table, period=period, check=False).sizes["time"] == expected


def test_another_calendar(sea):
    pytest.importorskip("cftime")
    sea = sea.assign_coords(time=xr.date_range("2001-01-16", periods=60, freq="30D", calendar="360_day"))
    table = sea[50, ::3, ::15].to_dataframe().dropna().reset_index()
    field = gr.fit(sea[:48], 3).analyse(table.set_index(["time", "lat", "lon"]), period="month")
    assert str(field["time"].item()).startswith("2005-03-01")
    np.testing.assert_allclose(field[0], sea[50], atol=0.05)


def test_several_variables_and_a_transform(rng):
    x = np.linspace(0, 1, 200)
    phases = 7 * x[:, None] - np.arange(41)
    data = {"rain": np.exp(np.sin(phases)), "u": 100 * np.cos(phases)}
    model = gr.fit({name: one[:, :40] for name, one in data.items()}, 2, coords=x, transform={"rain": "log"})
    wide = pd.DataFrame({"x": x[::40], **{name: one[::40, 40] for name, one in data.items()}})
    long = wide.melt("x")
    for table in (wide, long, long[long["variable"] == "rain"].assign(error=1e-6)):
        for name, field in model.analyse(table).items():
            np.testing.assert_allclose(field, data[name][:, 40], rtol=1e-3, atol=1e-3)
    with pytest.raises(ValueError, match="need a column 'variable'"):
        model.analyse(long.drop(columns="variable"))
    with pytest.raises(ValueError, match="the variable 'w'"):
        model.analyse(long.assign(variable="w"))


@pytest.mark.parametrize(
    ("change", "options", "words"),
    [
        ({"lon": None}, {}, "have no 'lon'"),
        ({"value": None}, {}, "a column called 'value'"),
        ({"value": [288.0, 289.0]}, {}, "other units"),
        ({"error": [0.1, -1]}, {}, "row 1 has the error -1"),
        ({"lat": [80.0, 85.0]}, {}, "none of the reports can be used: 2 off the grid"),
        ({"time": pd.to_datetime(["2005-01-01", None])}, {}, "have no time"),
        ({"latitude": [1, 2]}, {}, "mean the same"),
        ({}, {"period": "fortnight"}, "period must be"),
        ({"time": None}, {"period": "month"}, "needs a column of times"),
    ],
)
def test_mistakes_get_clear_errors(sea, change, options, words):
    table = {"time": ["2005-01-01"] * 2, "lat": [30, 40], "lon": [0, 9], "value": [15.0, 16.0]} | change
    with pytest.raises(ValueError, match=words):
        gr.fit(sea, 3).analyse({name: column for name, column in table.items() if column is not None}, **options)


def test_a_model_without_positions_says_so(rng):
    with pytest.raises(ValueError, match="fit it with coords"):
        gr.fit(rng.normal(size=(50, 20)), 3).analyse({"x": [1], "value": [1]})
