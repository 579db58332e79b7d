"""Installed sensors on their levels, pandas' labels, and the files that must never be replaced."""

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib.figure import Figure

import gpurecon as gr


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def sea(rng):
    """Four depths, with a shelf on which the deepest two have no data."""
    values = (rng.normal(size=(20, 5)) @ rng.normal(size=(5, 120))).reshape(20, 4, 5, 6)
    values[:, 2:, :, 0] = np.nan
    coords = {"time": pd.date_range("2020", periods=20), "depth": [5.0, 50, 100, 200]}
    return xr.DataArray(values, coords | {"lat": np.arange(5.0), "lon": np.arange(6.0)}, name="t")


def test_installed_sensors_stay_on_their_level_and_keep_their_positions(sea):
    stations = {"name": ["deep", "top", "shelf"], "lat": [2.1, 2.1, 3], "lon": [3.2, 3.2, 0], "depth": [190, 5, 100]}
    gr.fit(sea, 5, existing=stations).save("m.npz")
    model = gr.load("m.npz")
    table = model.sensor_table()
    assert table.loc[:2, list(stations)].to_dict("list") == stations
    assert table.filter(like="nearest_").values[:3].tolist() == [[2, 3, 200], [2, 3, 5], [3, 1, 100]]
    assert table["installed"].tolist() == [True] * 3 + [False] * 2
    assert "10 in depth" in repr(model)
    model.export_sensors("s.csv")
    for again in ("s.csv", table):
        np.testing.assert_array_equal(gr.fit(sea, 6, existing=again).sensors[:5], model.sensors)


def test_a_station_needs_its_level(sea):
    with pytest.raises(ValueError, match="must also give 'depth' for the sensor number 1"):
        gr.fit(sea, 3, existing={"lat": [2], "lon": [3]})


@pytest.mark.parametrize("form", ["unlabelled levels", "terrain", "two grids"])
def test_the_table_of_sensors_round_trips(sea, rng, form):
    layers = sea.drop_vars("depth").rename(depth="s_rho")
    data = {
        "unlabelled levels": layers,
        "terrain": layers.assign_coords(z_rho=(layers.dims[1:], -rng.random((4, 5, 6)).cumsum(axis=0))),
        "two grids": xr.Dataset({"t": sea, "ssh": 9 * sea.isel(depth=0, drop=True).shift(time=1, fill_value=0)}),
    }[form]
    model = gr.fit(data, 8)
    model.export_sensors("s.csv")
    np.testing.assert_array_equal(gr.fit(data, 9, existing="s.csv").sensors[:8], model.sensors)


def test_tables_show_no_round_off(rng):
    x = np.cos(np.pi / 2 + np.arange(6) * np.pi / 2) * np.arange(1, 7) * 300
    data = xr.DataArray(
        rng.normal(size=(12, 6)), {"x": ("point", x), "y": ("point", np.arange(6, dtype="f4") / 10)}, ("time", "point")
    )
    table = gr.fit(data, 6, existing={"x": [x[1] + 1e-12], "y": [0.1]}).sensor_table().sort_values("index")
    assert table["nearest_x"].tolist() == [0, -600, 0, 1200, 0, -1800]
    assert (table["y"].tolist(), table["moved"].max()) == ([0, 0.1, 0.2, 0.3, 0.4, 0.5], 0)


@pytest.fixture
def frame(rng):
    dates = pd.date_range("2020-03-20", periods=30, tz="Europe/Oslo")
    return pd.DataFrame(rng.normal(size=(30, 3)) @ rng.normal(size=(3, 8)), dates, list("abcdefgh"))


@pytest.mark.parametrize(
    "form", [pd.DataFrame.copy, pd.DataFrame.transpose, pd.DataFrame.convert_dtypes, pd.DataFrame.reset_index]
)
def test_a_frame_is_labelled_data(frame, form):
    model = gr.fit(form(frame), 3, allowed=pd.Series([False] * 4 + [True] * 4, list("hgfedcba")))
    assert set(model.sensor_names) < set("abcd")
    shuffled = frame[list("hcgbfaed")]
    assert model.score(shuffled).rmse < 1e-6
    for readings in (shuffled, shuffled.T, model.measure(shuffled)):
        field = model.predict(readings).transpose(..., "point").to_pandas()
        pd.testing.assert_frame_equal(field, frame, check_names=False, check_freq=False, atol=1e-6)
    model.predict(shuffled, out="a.nc")
    np.testing.assert_array_equal(xr.load_dataset("a.nc")[field.index.name], frame.index.tz_convert(None))


def test_readings_count_by_name(frame):
    model = gr.fit({"u": frame.values.T, "v": frame.values.T**2}, 3, time_axis=1)
    readings = {"u": frame.values.T[model.sensors, :3], "v": frame.values.T[model.sensors, :3] ** 2}
    expected = model.predict(readings, check=False)["v"]
    tables = {
        name: pd.DataFrame(values.T, columns=model.sensor_names).iloc[:, ::-1] for name, values in readings.items()
    }
    joined = pd.concat([table.add_suffix(f"_{name}") for name, table in tables.items()], axis=1)
    for given in (tables, {name: table.T for name, table in tables.items()}, joined, joined.astype("Float64")):
        np.testing.assert_allclose(model.predict(given, check=False)["v"], expected)
    np.testing.assert_allclose(model.predict(joined.iloc[1], check=False)["v"], expected[:, 1])
    with pytest.raises(ValueError, match=r"\['S9'\], which the model lacks"):
        model.predict({name: table.rename(columns={"S01": "S9"}) for name, table in tables.items()})


def test_labelled_readings_name_each_sensor_once(sea):
    model = gr.fit(sea, 3)
    with pytest.raises(ValueError, match="name the sensor 'S01' twice"):
        model.predict(model.measure(sea).isel(sensor=[0, 0, 1]))


def test_projection_keeps_the_dates(sea):
    basis = gr.pod(sea[:10], 5)
    xr.testing.assert_allclose(basis.expand(basis.project(sea[10:])), sea[10:])
    xr.testing.assert_allclose(basis.expand(basis.project(sea[12])), sea[12])


@pytest.mark.parametrize("route", ["path", "lazy", "loaded", "sliced", "h5py", "mapped"])
def test_no_output_replaces_an_input(sea, route):
    path = "a.npy" if route == "mapped" else "a.nc"
    np.save("a.npy", sea.values)
    sea.to_netcdf("a.nc")
    with xr.open_dataset("a.nc") as file, h5py.File("a.nc") as bare:
        routes = {"path": path, "lazy": file, "sliced": file["t"][2:], "h5py": bare["t"]}
        data = (routes | {"loaded": file.compute(), "mapped": np.load("a.npy", "r")[2:]})[route]
        with pytest.raises(ValueError, match="would overwrite the input"):
            gr.reconstruct(data, 5, time_axis=0, out=path, overwrite=True)
        model = gr.fit(data, 5, time_axis=0)
        with pytest.raises(ValueError, match="would overwrite the input"):
            model.predict(model.measure(data), out=path, overwrite=True)
    with pytest.raises(FileExistsError, match="not a gpurecon model"):
        model.save(path)
    for _ in range(2):
        model.save("m.npz")


def test_a_long_table_is_a_field(sea):
    rows = sea[:, 0].drop_vars("depth").to_dataframe()
    expected = gr.fit(sea[:, 0], 4)
    for table in (rows, rows["t"], rows.reset_index()):
        np.testing.assert_array_equal(gr.fit(table, 4).sensors, expected.sensors)
        assert expected.score(table).rmse == pytest.approx(expected.score(sea[:, 0]).rmse)


def test_a_path_works_wherever_data_do(sea):
    sea.to_netcdf("a.nc")
    (sea[0].drop_vars("time") > 0).astype("i1").to_netcdf("mask.nc")
    model = gr.fit(["a.nc"], 5, n_modes=3, allowed="mask.nc")
    np.testing.assert_array_equal(model.sensors, gr.fit(sea, 5, n_modes=3, allowed=sea[0] > 0).sensors)
    assert gr.metrics.eps2(model, "a.nc") == pytest.approx(gr.metrics.eps2(model, sea))
    xr.testing.assert_allclose(gr.fill_gaps("a.nc").field, sea)
    assert gr.fit([["a.nc"], ["a.nc"]], 2).summary.n_snapshots == 40
    pictures = [gr.plot.comparison(model, data, snapshot=3, ax=Figure().subplots(3))[0] for data in ("a.nc", sea)]
    pictures.append(gr.plot.field("a.nc", snapshot=3, ax=Figure().add_subplot()))
    for ax in pictures:
        np.testing.assert_array_equal(ax.images[0].get_array(), sea[3, 0])


def test_files_for_other_programs_from_any_backend(sea, put):
    model = gr.fit(put(np.nan_to_num(sea.values[:, 0]).reshape(20, -1).T), 4, coords=np.argwhere(np.ones((5, 6))))
    model.basis.export("modes.nc")
    np.testing.assert_array_equal(xr.load_dataset("modes.nc")["field"].T, gr.to_numpy(model.basis.modes))
    assert "spread" in gr.plot.sensors(model, ax=Figure().add_subplot()).get_title()
