import numpy as np
import pytest
import xarray as xr

from gpurecon.cli.region import Region
from gpurecon.files import open_field


def cut(text, array):
    return Region.of(text).cut_fields(array.to_dataset(name="sst"))["sst"]


@pytest.mark.parametrize("start", [0, -180])
@pytest.mark.parametrize(
    ("text", "longitudes"),
    [
        ("lon=150:-150", [150, 165, 180, 195, 210]),
        ("lon=150:210", [150, 165, 180, 195, 210]),
        ("Longitude=-20:20", [345, 0, 15]),
        ("lon=340:20", [345, 0, 15]),
        ("lon=45", [45]),
    ],
)
def test_longitude_runs_eastwards_in_one_piece(sea, start, text, longitudes):
    turned = sea.assign_coords(lon=(sea.lon - start) % 360 + start).sortby("lon")
    part = cut(text, turned)
    assert (part.lon.values % 360).tolist() == longitudes
    assert (np.diff(part.lon) == 15).all()
    np.testing.assert_array_equal(part, sea.sel(lon=longitudes))
    xr.testing.assert_identical(cut(text, part), part)


@pytest.mark.parametrize(
    ("text", "latitudes"), [("lat=-10:10", [10, 0, -10]), ("lat=10:-10", [10, 0, -10]), ("lat=35:", [50, 40])]
)
def test_descending_latitudes(sea, text, latitudes):
    xr.testing.assert_identical(cut(f"{text},lon=-180:180", sea), sea.sel(lat=latitudes))


def test_a_bound_includes_its_point_in_single_precision():
    x = np.arange(5, dtype="f4") / 10
    assert cut("x=0.1:0.3", xr.DataArray(np.ones((2, 5)), {"x": x}, ("time", "x"))).sizes["x"] == 3


@pytest.mark.parametrize("shape", [(12, 10), (120,)], ids=["curvilinear", "unstructured"])
def test_a_grid_that_does_not_follow_the_parallels(gpurecon, rng, shape):
    row, column = (index.reshape(shape) for index in np.indices((12, 10)))
    lat, lon, dims = 2.0 * row + column, (160.0 + 4 * column - row + 180) % 360 - 180, ("j", "i")[: len(shape)]
    coords = {"nav_lat": (dims, lat), "nav_lon": (dims, lon), "time": np.arange(4.0)}
    whole = xr.DataArray(rng.normal(size=(4, *shape)), coords, ("time", *dims), "sst")
    whole.to_netcdf("grid.nc")
    part = cut("lat=8:20,lon=170:-175", open_field("grid.nc")["sst"])
    is_inside = (lat >= 8) & (lat <= 20) & ((lon >= 170) | (lon <= -175))
    assert not part.variable._in_memory
    has_data = part[1].notnull().values
    np.testing.assert_array_equal(part.values[:, has_data], whole.values[:, is_inside])
    np.testing.assert_array_equal(part.nav_lat.values[has_data], lat[is_inside])

    np.save("mask.npy", lon < 0)
    facts = gpurecon.json("reconstruct grid.nc --region lat=8:20,lon=170:-175 --allowed mask.npy --sensors 3")
    assert facts["n_points"] == is_inside.sum()
    assert all(row["nav_lon"] <= -175 for row in facts["sensors"])
