import cftime
import numpy as np
import pytest
import xarray as xr

from gpurecon.roles import field_names, latitude_longitude, time_dim


@pytest.mark.parametrize(
    ("dims", "coords", "expected"),
    [
        (("x", "valid_time"), {}, "valid_time"),
        (("a", "b"), {"b": np.array(["2020-01-01", "2020-01-02"], "M8[s]")}, "b"),
        (("a", "b"), {"a": [cftime.Datetime360Day(2000, 2, day) for day in (29, 30)]}, "a"),
        (("a", "b"), {"b": ("b", [0, 1], {"units": "months since 1960-01"})}, "b"),
        (("step", "time"), {}, "time"),
        (("year", "month"), {}, None),
        (("x", "y"), {}, None),
    ],
)
def test_time_dim(dims, coords, expected):
    assert time_dim(xr.DataArray(np.zeros((2, 2)), coords, dims)) == expected


def test_only_numeric_fields_over_time_are_fields():
    grid = (("time", "x"), np.zeros((2, 2)))
    others = {"edges": grid, "x_bnds": grid, "mask": ("x", [0, 1]), "mean": ("time", [0, 1]), "crs": 0}
    dataset = xr.Dataset({"u": grid, "text": (grid[0], np.full((2, 2), "a")), **others})
    assert field_names(dataset.assign_coords(time=("time", [0, 1], {"bounds": "edges"}))) == ["u"]


def test_rotated_axes_are_not_geographic():
    rotated = {
        name: (name, [0.0], {"standard_name": f"grid_{kind}", "units": "degrees"})
        for name, kind in (("lat", "latitude"), ("lon", "longitude"))
    }
    array = xr.DataArray([[1.0]], rotated, ("lat", "lon"))
    assert latitude_longitude(array) is None
    true = {name: (array.dims, [[1.0]], {"units": f"degrees_{name}"}) for name in ("north", "east")}
    assert latitude_longitude(array.assign_coords(true)) == ("north", "east")
