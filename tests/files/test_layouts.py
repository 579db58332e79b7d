"""The layouts of models and satellites give the clean file's result, through a path and through xarray alike."""

import h5py
import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import gpurecon as gr
from gpurecon.files import describe, open_field

pytestmark = pytest.mark.usefixtures("here")
DATES = pd.date_range("2020-01-01", periods=24, freq="6h")
HOURS = {"units": "hours since 2020-01-01"}
LAT, LON = np.meshgrid(np.linspace(40, 60, 5), np.linspace(0, 30, 6), indexing="ij")


@pytest.fixture
def clean(waves):
    coords = {"time": DATES, "lat": LAT[:, 0], "lon": LON[0]}
    return xr.DataArray(waves(24, 5, 6), coords, name="t")


def write(path, **variables):
    """Each is (dimensions, values, attributes), stored as it is."""
    with netCDF4.Dataset(path, "w") as file:
        for name, (dims, values, attrs) in variables.items():
            values = np.asarray(values)
            for dim, size in zip(dims.split(), values.shape, strict=True):
                if dim not in file.dimensions:
                    file.createDimension(dim, size)
            variable = file.createVariable(name, values.dtype, dims.split())
            variable[...] = values
            variable.setncatts(attrs)
    return path


def characters(form):
    return np.array([list(text) for text in DATES.strftime(form)], "S1")


def wrf(values):
    dims = "Time south_north west_east"
    return {
        "Times": ("Time DateStrLen", characters("%Y-%m-%d_%H:%M:%S"), {}),
        "XTIME": ("Time", np.arange(24, dtype="f4") * 360, {"units": "minutes since 2020-01-01 00:00:00"}),
        "XLAT": (dims, np.tile(LAT, (24, 1, 1)), {"units": "degree_north", "coordinates": "XLONG XLAT"}),
        "XLONG": (dims, np.tile(LON, (24, 1, 1)), {"units": "degree_east", "coordinates": "XLONG XLAT"}),
        "t": (dims, values, {"coordinates": "XLONG XLAT XTIME"}),
    }


def roms(values):
    return {
        "ocean_time": ("ocean_time", np.arange(24.0) * 6, HOURS),
        "s_rho": ("s_rho", [-0.5], {"standard_name": "ocean_s_coordinate_g2"}),
        "lat_rho": ("eta_rho xi_rho", LAT, {"units": "degree_north"}),
        "lon_rho": ("eta_rho xi_rho", LON, {"units": "degree_east"}),
        "t": ("ocean_time s_rho eta_rho xi_rho", values[:, None], {"coordinates": "lon_rho lat_rho s_rho ocean_time"}),
    }


def nemo(values):
    return {
        "time_counter": ("time_counter", np.arange(24.0) * 6, HOURS | {"axis": "T"}),
        "time_centered": ("time_counter", np.arange(24.0) * 6, HOURS | {"standard_name": "time"}),
        "nav_lat": ("y x", LAT, {}),
        "nav_lon": ("y x", LON, {}),
        "t": ("time_counter y x", values, {"coordinates": "time_centered nav_lat nav_lon"}),
    }


def pop(values):
    """It has two latitudes on the same dimensions."""
    grids = {
        f"{point}{name}": ("nlat nlon", places + 9 * (point == "U"), {"units": units})
        for point in "UT"
        for name, places, units in (("LAT", LAT, "degrees_north"), ("LONG", LON, "degrees_east"))
    }
    return grids | {
        "time": ("time", np.arange(24.0) * 6, HOURS),
        "t": ("time nlat nlon", values, {"coordinates": "TLONG TLAT time"}),
    }


def fvcom(values):
    return {
        "time": ("time", 58849 + np.arange(24, dtype="f4") / 4, {"units": "days since 1858-11-17 00:00:00"}),
        "Times": ("time DateStrLen", characters("%Y-%m-%dT%H:%M:%S.000000"), {}),
        "lat": ("node", LAT.ravel(), {"units": "degrees_north"}),
        "lon": ("node", LON.ravel(), {"units": "degrees_east"}),
        "siglay": ("siglay node", np.full((1, 30), -0.5), {"standard_name": "ocean_sigma_coordinate"}),
        "t": ("time siglay node", values.reshape(24, 1, 30), {"coordinates": "time siglay lat lon"}),
    }


def icon(values):
    return {
        "time": ("time", DATES.strftime("%Y%m%d").astype(int) + DATES.hour / 24, {"units": "day as %Y%m%d.%f"}),
        "clat": ("ncells", np.radians(LAT.ravel()), {"units": "radian", "standard_name": "latitude"}),
        "clon": ("ncells", np.radians(LON.ravel()), {"units": "radian", "standard_name": "longitude"}),
        "t": ("time ncells", values.reshape(24, 30), {"coordinates": "clat clon"}),
    }


AXES = {"latitude": ("latitude", LAT[:, 0], {}), "longitude": ("longitude", LON[0], {})}


def old_era5(values):
    both = np.full((24, 2, 5, 6), np.nan, "f4")
    both[:20, 0], both[20:, 1] = values[:20], values[20:]
    return AXES | {
        "time": ("time", np.arange(24) * 6, HOURS),
        "expver": ("expver", [1, 5], {}),
        "t": ("time expver latitude longitude", both, {}),
    }


def new_era5(values):
    return AXES | {
        "valid_time": ("valid_time", np.arange(24) * 6, HOURS | {"standard_name": "time"}),
        "number": ("", 0, {"standard_name": "realization"}),
        "expver": ("valid_time", [1] * 20 + [5] * 4, {}),
        "t": ("valid_time latitude longitude", values, {"coordinates": "number expver"}),
    }


def forecasts(values, every=24):
    return AXES | {
        "time": ("time", np.arange(6) * every - 6, HOURS | {"standard_name": "forecast_reference_time"}),
        "step": ("step", [6.0, 12, 18, 24], {"units": "hours", "standard_name": "forecast_period"}),
        "t": ("time step latitude longitude", values.reshape(6, 4, 5, 6), {}),
    }


@pytest.mark.parametrize("route", ["path", "dataset", "loaded", "dask", "array"])
@pytest.mark.parametrize("layout", [wrf, roms, nemo, pop, fvcom, icon, old_era5, new_era5, forecasts])
def test_models_give_the_clean_result(clean, layout, route):
    path, options = write("a.nc", **layout(clean.values)), {"n_sensors": 3, "min_distance": 900, "weights": 1}
    with xr.open_dataset(path) as file:
        given = {"path": path, "dataset": file, "array": file["t"]}.get(route)
        given = file.load() if route == "loaded" else file.chunk() if route == "dask" else given
        model, expected = gr.fit(given, **options), gr.fit(clean, **options)
        field = model.predict(model.measure(given))
        field = field["t"] if isinstance(field, xr.Dataset) else field
    np.testing.assert_array_equal(model.sensors, expected.sensors)
    np.testing.assert_allclose(model.observation.geometry.values, expected.observation.geometry.values, atol=1e-9)
    np.testing.assert_allclose(field.values.reshape(clean.shape), expected.predict(expected.measure(clean)), atol=1e-3)
    assert any(np.array_equal(label.values, DATES.values) for label in field.coords.values())


def test_files_with_and_without_versions_join(clean):
    clean[:12].rename(lat="latitude", lon="longitude").to_netcdf("1.nc")
    xr.load_dataset(write("all.tmp", **old_era5(clean.values))).isel(time=slice(12, None)).to_netcdf("2.nc")
    np.testing.assert_array_equal(open_field(".")["t"], clean)


def test_forecasts_that_overlap_need_one_lead_time(clean):
    path = write("a.nc", **forecasts(clean.values, every=12))
    with pytest.raises(ValueError, match=r"overlap.*'step' is their lead time; choose one with \.sel"):
        gr.fit(path, 3)
    assert gr.pod(open_field(path).sel(step=[12.0])).times["time"].values[0] == np.datetime64("2020-01-01T06")


def test_a_grid_that_moves_is_refused(clean):
    layout = wrf(clean.values)
    layout["XLAT"][1][12:] += 1
    for data in (write("a.nc", **layout), xr.load_dataset("a.nc")):
        with pytest.raises(ValueError, match=r"XLAT .*changes along Time"):
            gr.fit(data, 3)


@pytest.mark.parametrize("name", ["number", "member", "realization"])
def test_members_are_runs(clean, name):
    xr.concat([clean, 2 * clean], name).to_netcdf("a.nc")
    assert gr.fit("a.nc", 3).summary.n_points == 30


def test_an_unknown_dimension_is_asked_about(clean):
    data = xr.concat([clean, 2 * clean], "scenario")
    with pytest.raises(ValueError, match=r"'scenario'.* axes=\{'scenario': 'space'\}.* run_axis='scenario'"):
        gr.fit(data, 3)
    assert gr.fit(data, 3, axes={"scenario": "space"}).summary.n_points == 60
    assert gr.fit(data, 3, axes={"scenario": "run"}).summary.n_snapshots == 48
    gr.fit(data, 3, axes={"scenario": "component"}).save("m.npz")
    assert list(gr.load("m.npz").score(data).rmse) == ["t_x", "t_y"]


def test_a_vector_is_variables_that_one_probe_reads(waves):
    data = xr.DataArray(waves(20, 40, 2) * [1, 0.01], {"comp": ["u", "v"]}, ("time", "cell", "comp"), "U")
    data.to_netcdf("a.nc")
    expected = gr.fit({name: data.sel(comp=name, drop=True) for name in "uv"}, 3, scale=False)
    for given in (data, "a.nc", {"U": data}):
        model = gr.fit(given, 3)
        np.testing.assert_array_equal(model.sensors, expected.sensors)
        assert list(model.score("a.nc").rmse) == ["U_u", "U_v"]
    np.testing.assert_array_equal(open_field("a.nc", variables=["U_v"])["U_v"], data.sel(comp="v"))
    with pytest.raises(ValueError, match="no variable 'U_w'"):
        open_field("a.nc", variables=["U_w"])


@pytest.mark.parametrize("dated_by", ["attribute", "%Y%m%d%H", "%Y-%m-%d_%H:%M"])
def test_daily_files_without_a_time_axis(clean, dated_by):
    for number, date in enumerate(DATES):
        day = clean[number].drop_vars("time").to_dataset()
        day.attrs = {"time_coverage_start": f"{date.isoformat()}.000Z"} if dated_by == "attribute" else {}
        day.to_netcdf(f"L3_{99 - number if day.attrs else date.strftime(dated_by)}_v2.nc")
    xr.testing.assert_equal(open_field(".")["t"], clean)
    assert describe(".").variables[0].n_snapshots == 24


@pytest.mark.parametrize("kind", ["npy", "scalar", "attribute"])
def test_a_file_for_each_step_of_a_vector(waves, kind):
    values, times = waves(8, 50, 3), np.arange(8) / 4
    for number, time in enumerate(times):
        if kind == "npy":
            np.save(f"U_{time:g}.npy", values[number])
            continue
        with h5py.File(f"{9 - number}.h5", "w") as file:
            file["U"] = values[number]
            (file if kind == "scalar" else file.attrs)["time"] = time
    field = open_field(".")
    np.testing.assert_array_equal(field.to_dataarray().transpose("time", "point", ...), values)
    np.testing.assert_array_equal(field.time, times)


def test_a_folder_of_pictures_is_asked_about(waves):
    for number, values in enumerate(pictures := waves(6, 9, 8)):
        np.save(f"u{number}.npy", values)
    with pytest.raises(ValueError, match="time_axis='file' if each file is one snapshot"):
        open_field(".")
    np.testing.assert_array_equal(open_field(".", time_axis="file")["u"], pictures)
    assert gr.pod(".", time_axis="file").project(["u0.npy"]).shape[1] == 1


def test_a_restart_repeats_a_snapshot(clean):
    clean[:13].to_netcdf("1.nc")
    clean[11:].to_netcdf("2.nc")
    xr.testing.assert_equal(open_field(".")["t"], clean)
    (clean[11:] + 1e-3).to_netcdf("2.nc")
    with pytest.raises(ValueError, match=r"twice, in .*1\.nc and in .*2\.nc, with different t"):
        open_field(".")


@pytest.mark.parametrize(
    ("span", "kept"),
    [(("2020-01-02", "2020-01-02"), slice(4, 8)), ((None, "2020-01-01T06"), slice(2)), ((2020, None), slice(24))],
)
def test_span(clean, span, kept):
    clean.to_netcdf("a.nc")
    xr.testing.assert_equal(open_field("a.nc", span=span)["t"], clean[kept])


@pytest.mark.parametrize(("span", "message"), [(("2021", None), "holds no snapshot"), ((1.5, None), "are dates")])
def test_span_that_does_not_fit(clean, span, message):
    clean.to_netcdf("a.nc")
    with pytest.raises(ValueError, match=message):
        open_field("a.nc", span=span)


@pytest.mark.parametrize(
    ("kind", "declared"),
    [
        ("u1", {"valid_range": np.array([0, 250], "u1"), "flag_values": np.array([251, 254], "u1")}),
        ("u1", {"valid_range": np.array([0.0, 1.0]), "flag_values": np.array([251, 254], "u1")}),
        ("u1", {"valid_max": 1.0, "flag_values": np.array([1.004, 1.016])}),
        ("i1", {"valid_range": np.array([0, -6], "i1"), "flag_values": np.array([-5, -2], "i1"), "_Unsigned": "true"}),
    ],
)
def test_flags_outside_the_valid_range_are_missing(kind, declared):
    stored = np.tile(np.array([0, 100, 250, 251, 254], "u1"), (3, 1))
    stored[1, :3] = 7
    write("a.nc", ice=("time x", stored.view(kind), declared | {"scale_factor": 0.004}))
    expected = np.where(stored > 250, np.nan, stored * 0.004)
    np.testing.assert_allclose(open_field("a.nc")["ice"], expected, rtol=1e-6)
    with xr.open_dataset("a.nc") as file, h5py.File("a.nc") as bare:
        for data in (file["ice"], bare["ice"]):
            np.testing.assert_allclose(gr.pod(data, time_axis=0).mean, expected.mean(axis=0), rtol=1e-6)


def test_the_projection_survives(waves):
    crs = {"grid_mapping_name": "polar_stereographic", "straight_vertical_longitude_from_pole": -45.0}
    write("a.nc", crs=("", 0, crs), ice=("time y x", waves(12, 5, 6), {"grid_mapping": "crs"}))
    assert not describe("a.nc").variables[0].coordinates
    assert "crs" in describe("a.nc").others
    for given in ("a.nc", xr.load_dataset("a.nc"), xr.load_dataset("a.nc", decode_coords="all")["ice"]):
        gr.fit(given, 4).save("m.npz")
        model = gr.load("m.npz")
        model.predict(model.measure(given), return_std=True, out="out.nc", overwrite=True)
        model.basis.export("modes.nc", overwrite=True)
        for path, names in (("out.nc", ["ice", "ice_std"]), ("modes.nc", ["ice", "ice_mean"])):
            with netCDF4.Dataset(path) as file:
                assert [file[file[name].grid_mapping].__dict__ for name in names] == [crs, crs]


@pytest.mark.parametrize("junk", [0, -1, np.nan, -999])
def test_junk_positions_of_land_leave_the_areas_alone(waves, junk):
    lat, lon = np.meshgrid(np.linspace(48, 54, 12), np.linspace(-20, -8, 14), indexing="ij")
    is_land, values = np.zeros(lat.shape, bool), waves(12, 12, 14)
    # A channel one cell wide runs between the islands.
    is_land[3:7, 3:6] = is_land[3:7, 7:9] = True
    values[:, is_land] = np.nan

    def scale(fill):
        places = {"nav_lat": lat, "nav_lon": lon}
        coords = {name: (("y", "x"), np.where(is_land, junk, at) if fill else at) for name, at in places.items()}
        return gr.pod(xr.DataArray(values, coords, ("time", "y", "x"))).space.scale

    np.testing.assert_allclose(scale(fill=True), scale(fill=False), rtol=0.02)


@pytest.mark.parametrize("count", [5, 12, 40])
def test_scattered_stations_are_unweighted(waves, rng, count):
    lat, lon = rng.uniform(28, 35, count).round(2), rng.uniform(115, 122, count).round(2)
    listed = xr.DataArray(waves(20, count), {"lat": ("site", lat), "lon": ("site", lon)}, ("time", "site"))
    for data in (listed, listed.set_index(site=["lat", "lon"]).unstack()):
        assert gr.pod(data).space.scale is None


def test_positions_tell_a_bare_vector(waves, rng):
    np.savez("a.npz", U=(values := waves(9, 40, 3)), x=rng.random(40), y=rng.random(40))
    np.testing.assert_array_equal(open_field("a.npz", time_axis=0)["U_y"], values[..., 1])
