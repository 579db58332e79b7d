import pickle
import tracemalloc

import netCDF4
import numpy as np
import psutil
import pytest
import xarray as xr

from gpurecon.files import describe, open_field, open_static
from gpurecon.roles import latitude_longitude, time_dim

DAYS = "days since 2020-01-01"


def save(path, values, times, *, clock=None, lat=None, fill=None, format="NETCDF4", zlib=False, **attrs):
    """Store `values` (time, lat, lon) exactly as given."""
    with netCDF4.Dataset(path, "w", format=format) as file:
        axes = {"time": times, "lat": lat or range(values.shape[1]), "lon": range(values.shape[2])}
        for name, axis in axes.items():
            file.createDimension(name, None if name == "time" else len(axis))
            file.createVariable(name, "f8", name)[:] = np.array(axis)
        file["time"].setncatts(clock or {"units": DAYS})
        variable = file.createVariable("sst", values.dtype, tuple(axes), fill_value=fill, zlib=zlib)
        variable.set_auto_maskandscale(False)
        variable.setncatts(attrs)
        variable[:] = values
    return path


@pytest.fixture
def values(rng):
    return rng.normal(size=(6, 3, 4)).astype("f4")


@pytest.mark.parametrize(
    ("marker", "options"),
    [
        (np.nan, {}),
        (-9999, {"fill": -9999}),
        (1e20, {"missing_value": 1e20}),
        (-9999, {"missing_value": "-9999", "fill": 1e20}),
        (netCDF4.default_fillvals["f4"], {}),
    ],
)
def test_every_marker_gives_the_same_holes(tmp_path, values, marker, options):
    holes = values > 1
    path = save(tmp_path / "a.nc", np.where(holes, np.float32(marker), values), range(6), **options)
    np.testing.assert_array_equal(open_field(path)["sst"], np.where(holes, np.nan, values), strict=True)


@pytest.mark.parametrize(
    ("stored", "scale", "offset", "dtype"),
    [("i2", 0.01, 273.15, "f4"), ("i2", 1e-4, 1e5, "f8"), ("i4", 0.01, 0.0, "f8")],
)
def test_packed_integers(tmp_path, stored, scale, offset, dtype):
    packed = np.array([[[-999, -32000, 1, 32000]]], stored)
    path = save(tmp_path / "a.nc", packed, [0], fill=-999, scale_factor=scale, add_offset=offset, units="K")
    field = open_field(path)["sst"]
    assert (field.dtype, field.values.dtype, field.attrs) == (dtype, dtype, {"units": "K"})
    np.testing.assert_allclose(field, np.where(packed == -999, np.nan, packed * scale + offset), atol=scale / 100)


def test_files_join_in_time_order_each_with_its_own_packing_and_origin(tmp_path):
    save(
        tmp_path / "a.nc",
        np.full((1, 1, 2), 4, "i2"),
        [24],
        clock={"units": "hours since 2020-01-02"},
        scale_factor=0.5,
    )
    save(tmp_path / "b.nc", np.array([[[1, 1]], [[0, 0]]], "f4"), [1, 0])
    field = open_field(tmp_path)["sst"]
    np.testing.assert_array_equal(field[:, 0, 0], [0, 1, 2])
    np.testing.assert_array_equal(field.time, np.arange("2020-01-01", "2020-01-04", dtype="M8[D]"))
    (summary,) = describe(tmp_path).variables
    assert (summary.shape, summary.time_range) == ((3, 1, 2), ("2020-01-01", "2020-01-03"))


@pytest.mark.parametrize(
    "key",
    [(), 2, (-1, 1, 2), slice(1, 5), slice(None, None, -2), slice(0, 0), ([4, 0, 4], ..., [3, 1]), (..., 1)],
)
def test_lazy_join_equals_memory(tmp_path, values, key):
    paths = [save(tmp_path / f"{start}.nc", values[start::2], range(start, 6, 2)) for start in (0, 1)]
    field = pickle.loads(pickle.dumps(open_field(paths)["sst"]))
    np.testing.assert_array_equal(field[key], xr.DataArray(values)[key], strict=True)


def test_a_slice_reads_only_itself_and_no_file_stays_open(tmp_path):
    paths = [save(tmp_path / f"{day}.nc", np.ones((1, 500, 500), "f4"), [day]) for day in range(4)]
    open_field(paths)
    tracemalloc.start()
    field = open_field(paths)["sst"]
    assert field[:, :5].values.sum() == 4 * 5 * 500
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 500 * 500 * 4
    assert field.encoding["preferred_chunks"] == {"time": 1, "lat": 500, "lon": 500}
    assert not [file for file in psutil.Process().open_files() if str(tmp_path) in file.path]
    save(paths[3], np.ones((2, 5, 5), "f4"), [0, 1])
    assert field[:3].values.all()
    with pytest.raises(OSError, match=r"3\.nc: it has changed"):
        field.load()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"times": [0], "values": np.ones((1, 3, 4))}, r"2020-01-01 occurs twice, in .*a\.nc and in .*b\.nc"),
        ({"lat": [0, 1, 2.5]}, r"b\.nc is on another grid .* lat"),
        ({"values": np.ones((1, 2, 2))}, r"grid .* in .*b\.nc"),
        ({"units": "degC"}, r"units degC in .*b\.nc, but K"),
        ({"clock": {"units": DAYS, "calendar": "noleap"}}, r"b\.nc counts time in the noleap calendar"),
        ({"times": [np.nan]}, r"b\.nc has a snapshot whose time is missing"),
    ],
)
def test_files_that_do_not_belong_together(tmp_path, values, change, message):
    save(tmp_path / "a.nc", values[:1], [0], units="K")
    save(tmp_path / "b.nc", **{"values": values[:1], "times": [1], "units": "K"} | change)
    with pytest.raises(ValueError, match=message):
        open_field(tmp_path)


@pytest.mark.parametrize(
    ("clock", "times", "last"),
    [
        ({"units": DAYS, "calendar": "360_day"}, [0, 59], "2020-02-30 00:00:00"),
        ({"units": "months since 1960-01-01"}, [0.5, 1.5], "1.5"),
        ({"units": "days since 2262-01-01"}, [0, 365], "2263-01-01 00:00:00"),
    ],
)
def test_any_calendar(tmp_path, values, clock, times, last):
    for time in times:
        save(tmp_path / f"{time}.nc", values[:1], [time], clock=clock)
    assert str(open_field(tmp_path).time.values[-1]) == last


@pytest.mark.parametrize("format", ["NETCDF4", "NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET"])
@pytest.mark.parametrize("kept", [0, 30, -4])
def test_cut_off_file_is_named(tmp_path, values, format, kept):
    path = save(tmp_path / "cut.nc", values, range(6), format=format, units="K", valid_range=[0.0, 1.0])
    np.testing.assert_array_equal(open_field(path)["sst"], values)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises((OSError, ValueError), match=r"cut\.nc"):
        open_field(path)


def test_damage_met_halfway_is_named(tmp_path, rng):
    path = save(tmp_path / "bad.nc", rng.normal(size=(4, 100, 100)), range(4), zlib=True)
    content = bytearray(path.read_bytes())
    content[200_000:201_000] = bytes(1000)
    path.write_bytes(content)
    field = open_field(path)["sst"]
    with pytest.raises(OSError, match=r"Cannot read .*bad\.nc"):
        field.load()


def test_bounds_and_masks_are_not_fields(tmp_path, values):
    dims = ("time", "level", "lat", "lon")
    dataset = xr.Dataset({"sst": (dims, values[:, None]), "sea": (dims[2:], (values[0] > 0).astype("i1"))})
    for dim in ("time", "lat", "lon"):
        dataset.coords[dim] = (dim, np.arange(dataset.sizes[dim]), {"bounds": f"{dim}_edges"})
        dataset[f"{dim}_edges"] = ((dim, "side"), np.zeros((dataset.sizes[dim], 2)))
    dataset.to_netcdf(path := tmp_path / "one.nc")
    assert dict(open_field(path).sizes) == {"time": 6, "level": 1, "lat": 3, "lon": 4}
    np.testing.assert_array_equal(open_static(path, "sea").sel(lat=1), values[0, 1] > 0)
    with pytest.raises(ValueError, match="has 6 times"):
        open_static(path, "sst")
    with pytest.raises(ValueError, match=r"no variable 'SST'; it holds sst, sea"):
        open_field(path, variables=["SST"])
    dataset.assign(ice=dataset.sst).to_netcdf(path)
    with pytest.raises(ValueError, match=r"several candidate variables: sst, ice\. .*with variables"):
        open_field(path)
    assert [variable.name for variable in describe(path).variables] == ["sst", "ice"]


def test_a_file_for_each_variable_each_on_its_own_grid(tmp_path, values):
    for name, shift in (("u", 0.5), ("v", 0.0)):
        labels = {"time": range(6), "x": np.arange(3) + shift}
        xr.Dataset({name: (("time", "x"), values[..., 0] + shift)}, labels).to_netcdf(tmp_path / f"{name}.nc")
    flow = open_field(tmp_path, variables=["u", "v"])
    assert (flow.u.x.values[0], flow.v.x_v.values[0]) == (0.5, 0)
    np.testing.assert_array_equal(flow.v, values[..., 0])
    xr.Dataset({"w": (("time", "x"), values[..., 0])}, {"time": range(1, 7)}).to_netcdf(tmp_path / "w.nc")
    with pytest.raises(ValueError, match="not given at the same times"):
        open_field(tmp_path, variables=["u", "v", "w"])


@pytest.mark.parametrize("time_axis", ["run", 1, "-1"])
def test_unusual_time_dimension_and_group(tmp_path, values, time_axis):
    dataset = xr.Dataset({"p": (("cell", "run"), values[0]), "east": ("cell", [1.0, 2, 3])})
    dataset.to_netcdf(path := tmp_path / "a.nc", group="flow")
    with pytest.raises(ValueError, match="time_axis"):
        open_field(path)
    field = open_field(path, variables=["flow/p"], time_axis=time_axis, coords=["east"])["p"]
    assert (time_dim(field), field.east.attrs["axis"]) == ("run", "X")


def test_scalar_times_and_a_grid_repeated_in_time(tmp_path, values):
    for day in (2, 1):
        one = xr.Dataset({"u": (("y", "x"), values[day])}, {"time": np.datetime64(f"2020-01-0{day}", "ns")})
        one.to_netcdf(tmp_path / f"{3 - day}.nc")
    np.testing.assert_array_equal(open_field(tmp_path)["u"][:, 1], values[1:3, 1])
    dims, grid = ("Time", "j", "i"), np.broadcast_to(values[0], values.shape)
    model = xr.Dataset({"T2": (dims, values)}, {"XLAT": (dims, grid), "XLONG": (dims, grid)})
    model.to_netcdf(tmp_path / "model.nc")
    np.testing.assert_array_equal(open_field(tmp_path / "model.nc").XLAT, values[0])


@pytest.mark.filterwarnings("ignore:variable .* has multiple fill values", "ignore:Ambiguous reference date")
def test_real_files_equal_xarray(data_dir):
    paths = [*data_dir.rglob("*.nc"), *data_dir.rglob("*.cdf")]
    assert paths
    for path in paths:
        name = describe(path).variables[0].name
        field = open_field(path, variables=[name])[name]
        with xr.open_dataset(path) as expected:
            xr.testing.assert_allclose(field, expected[name], rtol=1e-6)
        assert latitude_longitude(field)


def test_curvilinear_model_output():
    folder = pytest.importorskip("iris_sample_data").path + "/NEMO"
    field = open_field(folder)["tos"]
    assert [time.month for time in field[time_dim(field)].values] == [1, 2, 3]
    assert latitude_longitude(field) == ("nav_lat", "nav_lon")
