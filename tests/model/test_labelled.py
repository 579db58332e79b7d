"""xarray through the whole interface."""

import numpy as np
import pytest

import gpurecon as gr
from gpurecon.backend import backend_of
from tests.fields_for_tests import smooth

xr = pytest.importorskip("xarray")

LAT, LON = np.linspace(80, -30, 12), np.arange(0, 360, 24.0)


@pytest.fixture
def sst(rng):
    values = smooth(rng, 180, 40, length=0.05)[0].T.reshape(40, 1, 12, 15)
    values[:, :, 2:4, 5:9] = np.nan
    coords = {"time": xr.date_range("2001-01-01", periods=40), "zlev": [0.0], "lat": LAT, "lon": LON}
    return xr.DataArray(values, coords, name="sst", attrs={"units": "degC", "long_name": "temperature"})


def test_labels_give_weights_and_distances(put, sst):
    result = gr.reconstruct(sst, 10, xp=backend_of(put(LAT)).xp)
    options = {"weights": np.cos(np.radians(LAT))[:, None], "coords": {"lat": LAT, "lon": LON}}
    bare = gr.reconstruct(sst.values[:, 0], 10, time_axis=0, **options)
    assert (result.sensors == bare.sensors).all()
    assert result.rmse == pytest.approx(bare.rmse)
    xr.testing.assert_allclose(result.field, sst.copy(data=bare.field[:, None]))
    assert (result.field.name, result.field.attrs) == ("sst", sst.attrs)
    assert isinstance(result.field.data, np.ndarray)
    assert "weighted by area" in repr(result)
    assert "unweighted" not in repr(result)


def test_values_on_a_device(put, sst):
    result = gr.reconstruct(sst.copy(data=put(sst.values)), 8)
    xr.testing.assert_allclose(result.field, gr.reconstruct(sst, 8).field)
    assert backend_of(put(LAT)).label in repr(result)


def test_dimensions_in_any_order(sst):
    expected = gr.reconstruct(sst, 8)
    result = gr.reconstruct(sst.transpose("lon", "time", "lat", "zlev"), 8)
    assert result.field.dims == ("lon", "time", "lat", "zlev")
    xr.testing.assert_allclose(result.field.transpose(*sst.dims), expected.field)
    columns = ["lat", "lon", "importance"]
    np.testing.assert_allclose(result.model.sensor_table()[columns], expected.model.sensor_table()[columns])


def test_new_data_are_aligned_and_keep_their_own_dates(sst):
    model, later = gr.fit(sst[:30], 8), sst[30:]
    expected = model.predict(model.measure(later))
    assert expected.time.equals(later.time)
    shifted = later.assign_coords(lon=(later.lon + 180) % 360 - 180).sortby(["lon", "lat"]).squeeze(drop=True)
    shifted = shifted.assign_coords(lat=shifted.lat.astype("f4")).transpose("lon", "lat", "time")
    xr.testing.assert_allclose(model.predict(model.measure(shifted)), expected)
    xr.testing.assert_allclose(model.predict(model.measure(later)[::-1].T), expected)
    xr.testing.assert_allclose(model.predict(model.measure(later[3])), expected[3])
    xr.testing.assert_allclose(model.fill(later), later)
    assert model.score(shifted).rmse == pytest.approx(model.score(later.values).rmse)
    assert "time" not in model.predict(model.measure(later).values).coords


def test_another_grid_or_unit_is_refused(sst):
    model = gr.fit(sst, 5)
    with pytest.raises(ValueError, match=r"another grid.*lon is 1\.0 where the training data had 0\.0"):
        model.score(sst.assign_coords(lon=LON + 1))
    with pytest.raises(ValueError, match="another grid"):
        model.measure(sst[:, :, 1:])
    with pytest.raises(ValueError, match=r"units.*'K'.*'degC'"):
        model.score(sst.assign_attrs(units="K"))
    assert model.score(sst.assign_attrs(units="degrees_Celsius")).rmse > 0


def test_datasets_skip_bounds_and_scale_by_units(sst):
    bounds = {"time_bnds": (("time", "nv"), np.zeros((40, 2))), "lat_bnds": (("lat", "nv"), np.zeros((12, 2)))}
    result = gr.reconstruct(xr.Dataset({"sst": sst, **bounds}, attrs={"title": "t"}), 8)
    assert (list(result.field), result.field.attrs) == (["sst"], {"title": "t"})
    assert (result.sensors == gr.fit(sst, 8).sensors).all()

    other = (100 * sst[::-1].assign_coords(time=sst.time)).transpose("lon", "lat", "zlev", "time")
    same, different = (xr.Dataset({"sst": sst, "b": other.assign_attrs(units=units)}) for units in ("degC", "Pa"))
    assert "scaled" not in repr(gr.fit(same, 8))
    model = gr.fit(different, 8)
    assert "scaled" in repr(model)
    assert model.measure(different)["b"].shape == (8, 40)
    assert model.expected_rmse["b"] / model.expected_rmse["sst"] == pytest.approx(100, rel=0.3)


def test_variables_on_different_grids(sst):
    coarse = sst[:, 0, ::2, ::3].drop_vars("zlev").rename(lat="y", lon="x")
    coarse.y.attrs, coarse.x.attrs = {"units": "degrees_north"}, {"units": "degrees_east"}
    data = xr.Dataset({"sst": sst, "wind": (coarse**2).assign_attrs(units="m/s")})
    result = gr.reconstruct(data, 12)
    again = result.model.predict(result.model.measure(data))
    xr.testing.assert_allclose(again, result.field)
    assert (again.wind.dims, again.wind.units) == (("time", "y", "x"), "m/s")


def test_curvilinear_and_unstructured(sst):
    flat = sst.squeeze(drop=True)
    expected = gr.fit(flat, 6, min_distance=2000)
    latitude, longitude = np.meshgrid(LAT, LON, indexing="ij")
    curved = xr.DataArray(
        flat.values, {"nav_lat": (("j", "i"), latitude), "nav_lon": (("j", "i"), longitude)}, ("t", "j", "i")
    )
    assert gr.fit(curved, 6, min_distance=2000).baseline_rmse == pytest.approx(expected.baseline_rmse, rel=0.01)
    listed = gr.reconstruct(flat.stack(point=("lat", "lon")), 6, min_distance=2000)
    assert (listed.sensors == expected.sensors).all()
    assert listed.field.lat.dims == ("point",)


def test_other_calendars_and_runs(sst):
    sst["time"] = xr.date_range("2001-02-01", periods=40, calendar="360_day", use_cftime=True)
    result = gr.reconstruct([sst[:15], sst[15:]], 6, solver="l2")
    xr.testing.assert_allclose(result.field, gr.reconstruct(sst, 6, solver="l2").field)
    assert result.field.time.dt.calendar == "360_day"


def test_labelled_options_and_bases(sst):
    allowed = (sst.lat < 0).sortby("lat")
    assert (gr.fit(sst, 6, allowed=allowed).sensor_table()["lat"] < 0).all()
    basis = gr.pod(sst, 4)
    assert basis.modes.dims == ("mode", "zlev", "lat", "lon")
    xr.testing.assert_allclose(basis.mean, sst.mean("time", keep_attrs=True))
    assert np.isfinite(sst.values.reshape(40, -1)[:, gr.place(basis, 9, min_distance=500)]).all()


def test_netcdf_output_keeps_labels(sst, tmp_path):
    pytest.importorskip("netCDF4")
    sst["time"] = xr.date_range("2001-02-01", periods=40, calendar="360_day", use_cftime=True)
    model = gr.fit(sst.assign_coords(depth=("lat", LAT * 2)).assign_attrs(odd=None), 6)
    field, std = model.predict(model.measure(sst), return_std=True)
    model.predict(model.measure(sst), return_std=True, out=tmp_path / "out.nc")
    with xr.open_dataset(tmp_path / "out.nc") as written:
        xr.testing.assert_allclose(written.sst, field)
        xr.testing.assert_allclose(written.sst_std, std)
        assert (written.sst.units, written.sst_std.long_name) == ("degC", "standard error of temperature")


@pytest.mark.parametrize("marker", [-9999.0, 1e20])
def test_holes_however_they_are_written(sst, tmp_path, marker):
    netcdf = pytest.importorskip("netCDF4")
    sst.to_netcdf(tmp_path / "x.nc", encoding={"sst": {"_FillValue": marker}})
    expected = gr.reconstruct(sst.values, 6, time_axis=0).field
    with netcdf.Dataset(tmp_path / "x.nc") as file, xr.open_dataarray(tmp_path / "x.nc") as lazy:
        for data in (file["sst"], file["sst"][:], lazy.drop_vars(["lat", "lon"])):
            np.testing.assert_allclose(gr.reconstruct(data, 6, time_axis=0).field, expected)
