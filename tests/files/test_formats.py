import json

import h5py
import numpy as np
import pytest
import scipy.io
import xarray as xr
import zarr

from gpurecon.files import describe, open_field, open_static


def save_hdf5(path, arrays):
    with h5py.File(path, "w") as file:
        file.create_group("run").update(arrays)


def save_matlab_73(path, arrays):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, array in arrays.items():
            stored = np.atleast_2d(array).T
            file[name] = (
                np.rec.fromarrays([stored.real, stored.imag], names="real,imag") if array.dtype.kind == "c" else stored
            )
            file[name].attrs["MATLAB_class"] = np.bytes_("double")
        file["note"] = np.ones((4, 2), "u2")
        file["note"].attrs["MATLAB_class"] = np.bytes_("char")


def save_zarr(path, arrays):
    group = zarr.open_group(path, mode="w")
    for name, array in arrays.items():
        group.create_array(name, data=array)


WRITERS = {
    "plain.npz": lambda path, arrays: np.savez(path, **arrays),
    "packed.npz": lambda path, arrays: np.savez_compressed(path, **arrays),
    "a.h5": save_hdf5,
    "v5.mat": scipy.io.savemat,
    "struct.mat": lambda path, arrays: scipy.io.savemat(path, {"flow": arrays, "note": "text"}),
    "v73.mat": save_matlab_73,
    "a.zarr": save_zarr,
}


@pytest.mark.parametrize("dtype", ["f8", "c16"])
@pytest.mark.parametrize("name", WRITERS)
def test_bare_arrays_in_every_format(tmp_path, rng, name, dtype):
    u = (rng.normal(size=(3, 4, 10)).view(dtype))[..., :5]
    arrays = {"u": u, "lon": np.arange(4.0), "lat": np.arange(3.0), "t": np.arange(5) / 2, "mask": np.eye(3, 4)}
    WRITERS[name](path := tmp_path / name, arrays)
    with pytest.raises(ValueError, match=r"\(3, 4, 5\).*time_axis"):
        open_field(path)
    field = open_field(path, time_axis=-1)["u"]
    labels = {"lat": arrays["lat"], "lon": arrays["lon"], "time": arrays["t"]}
    xr.testing.assert_equal(field, xr.DataArray(u, labels))
    np.testing.assert_array_equal(field[1:, 2, ::2], u[1:, 2, ::2], strict=True)
    np.testing.assert_array_equal(open_static(path, "mask").sel(lat=1), [0, 1, 0, 0])
    assert [variable.shape for variable in describe(path).variables] == [(3, 4, 5)]


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("name", ["u.npy", "u.npz"])
def test_large_numpy_files_are_mapped(tmp_path, rng, name, order):
    u = np.asarray(rng.normal(size=(40_000, 30)), order=order)
    np.save(tmp_path / name, u) if name == "u.npy" else np.savez(tmp_path / name, x=u[:, 0], u=u)
    field = open_field(tmp_path / name)["u"]
    np.testing.assert_array_equal(field[100:200, 3:], u[100:200, 3:])
    assert np.prod(list(field.encoding["preferred_chunks"].values())) < u.size


@pytest.mark.parametrize("name", ["u.npy", "plain.npz", "a.h5", "v5.mat", "v73.mat"])
def test_cut_off_file_is_named(tmp_path, name):
    WRITERS.get(name, lambda path, arrays: np.save(path, arrays["u"]))(path := tmp_path / name, {"u": np.eye(30)})
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(OSError, match=f"Cannot read .*{name}"):
        open_field(path)


def test_wide_array_needs_the_time_axis(tmp_path):
    np.save(path := tmp_path / "u.npy", np.ones((3, 8), "i2"))
    with pytest.raises(ValueError, match="time_axis"):
        open_field(path)
    with pytest.raises(ValueError, match="time_axis=2 is no axis"):
        open_field(path, time_axis=2)
    assert dict(open_field(path, time_axis=0).sizes) == {"time": 3, "point": 8}


def test_numbered_files_join_but_named_ones_are_variables(tmp_path):
    for run in (1, 2, 10):
        np.save(tmp_path / f"u_{run}.npy", np.full((4, 1), run))
    np.testing.assert_array_equal(open_field(tmp_path)["u"][0], [1, 2, 10])
    np.save(tmp_path / "v.npy", np.ones((4, 3)))
    with pytest.raises(ValueError, match="several candidate variables: u, v"):
        open_field(tmp_path)
    assert open_field(tmp_path, variables=["u", "v"]).v.shape == (4, 3)


def test_positions(tmp_path):
    path, first, second = tmp_path / "a.npz", np.arange(4.0), np.arange(4.0) + 10
    np.savez(path, u=np.ones((4, 4, 2)), x=first, y=second, r=np.ones(7))
    assert not open_field(path, time_axis=2).coords
    assert open_field(path, time_axis=2, coords=["y", "x"]).u.dims == ("y", "x", "time")
    with pytest.raises(ValueError, match=r"--coords r .* \(7,\)"):
        open_field(path, time_axis=2, coords=["r"])
    np.savez(path, X=np.ones((4, 3)), coords=np.column_stack([first, second]))
    np.testing.assert_array_equal(open_field(path)["X"].y, second)


@pytest.mark.parametrize("name", ["2.zarr", "3.zarr", "a.h5"])
def test_labelled_zarr_and_hdf5(tmp_path, name):
    labels = {"time": np.array(["2020-01-01", "2020-01-02"], "M8[ns]"), "x": [0.0, 1.0]}
    dataset = xr.Dataset({"u": (("time", "x"), [[0.0, np.nan], [2, 3]], {"units": "m/s"})}, labels)
    dataset.u.encoding["_FillValue"] = -9999.0
    if name == "a.h5":
        dataset.to_netcdf(tmp_path / name)
    else:
        dataset.to_zarr(tmp_path / name, zarr_format=int(name[0]), consolidated=False)
    xr.testing.assert_identical(open_field(tmp_path / name), dataset)


def test_nothing_is_unpickled(tmp_path):
    objects = np.full((3, 2), None)
    np.save(tmp_path / "u.npy", objects)
    np.savez(tmp_path / "u.npz", u=objects)
    zarr.create_array(tmp_path / "u.zarr", data=np.ones((3, 2)), zarr_format=2)
    notes = tmp_path / "u.zarr/.zarray"
    notes.write_text(json.dumps(json.loads(notes.read_text()) | {"filters": [{"id": "pickle"}]}))
    for name in ("u.npy", "u.npz", "u.zarr"):
        with pytest.raises((OSError, ValueError), match=r"object|pickled"):
            open_field(tmp_path / name, variables=["u"])


def test_only_local_files_that_exist(tmp_path):
    with pytest.raises(ValueError, match="not a local path"):
        open_field(f"file://{tmp_path}/a.nc")
    with pytest.raises(FileNotFoundError, match="holds no file"):
        open_field(tmp_path)


def test_real_bare_files(data_dir):
    flow = open_field(data_dir / "cylinder_re100.npz", variables=["u", "v"])
    assert (flow.v.shape, list(flow.coords)) == ((13336, 150), ["x", "y"])
    with pytest.raises(ValueError, match="several candidate variables: P, T, TMAX, TMIN"):
        open_field(data_dir / "formats/ncep-ncar.mat")
    air = open_field(data_dir / "formats/ncep-ncar.mat", variables=["T"], time_axis=2)
    assert dict(air.sizes) == {"lat": 10, "lon": 12, "time": 4018}
