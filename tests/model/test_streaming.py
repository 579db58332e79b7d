"""Data and results larger than the memory budget."""

import os
import shutil
import tempfile
import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest

import gpurecon as gr
from gpurecon.backend import Expansion, backend_of
from tests.fields_for_tests import smooth

PAPER = {"placer": "deim", "solver": "l2", "n_modes": 6}
SMALL = "300kB"


@pytest.fixture
def grid(rng):
    """(40, 50, 30), time last, with land."""
    values = smooth(rng, 2000, 30)[0].reshape(40, 50, 30)
    values[5:9, 10:30] = np.nan
    return values


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    (folder := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    yield folder
    assert not list(folder.iterdir())


class Counted:
    """A file-like array that counts the values it decodes, whole chunks at a time."""

    def __init__(self, values, chunks, fails_after=np.inf):
        self._values, self._fails_after = values, fails_after
        self.shape, self.dtype, self.chunks, self.decoded = values.shape, values.dtype, chunks, 0

    def __getitem__(self, index):
        ends = [part.indices(size)[:2] for part, size in zip(index, self.shape, strict=True)]
        self.decoded += np.prod(
            [(-(-b // side) - a // side) * side for (a, b), side in zip(ends, self.chunks, strict=True)]
        )
        if self.decoded > self._fails_after:
            raise KeyboardInterrupt
        return self._values[index]


def stored(kind, values, path):
    if kind == "memmap":
        np.save(path / "x.npy", values)
        return np.load(path / "x.npy", mmap_mode="r")
    if kind == "hdf5":
        return pytest.importorskip("h5py").File(path / "x.h5", "w").create_dataset("x", data=values)
    if kind == "zarr":
        return pytest.importorskip("zarr").create_array(path / "x.zarr", data=values, chunks=(7, 20, 30))
    pytest.importorskip("netCDF4")
    xarray = pytest.importorskip("xarray")
    xarray.DataArray(values, name="x").to_netcdf(path / "x.nc")
    return xarray.open_dataarray(path / "x.nc")


@pytest.mark.parametrize("budget", [SMALL, None])
@pytest.mark.parametrize("time_axis", [0, 2])
@pytest.mark.parametrize("kind", ["memmap", "hdf5", "zarr", "netcdf"])
def test_files_give_the_result_in_memory(grid, tmp_path, kind, time_axis, budget):
    values = np.ascontiguousarray(np.moveaxis(grid, 2, time_axis))
    expected = gr.reconstruct(values, 10, time_axis=time_axis, **PAPER)
    data = stored(kind, values, tmp_path)
    result = gr.reconstruct(data, 10, time_axis=time_axis, memory=budget, **PAPER)
    assert (result.sensors == expected.sensors).all()
    np.testing.assert_allclose(result.field, expected.field)
    np.testing.assert_array_equal(result.model.measure(data), expected.model.measure(values))
    assert result.rmse == pytest.approx(expected.rmse) == result.model.score(data).rmse
    assert result.model.expected_rmse == pytest.approx(expected.model.expected_rmse)


@pytest.mark.parametrize(("time_axis", "chunks", "most"), [(0, (1, 40, 50), 1), (2, (1, 50, 30), 6)])
def test_a_file_is_not_read_again_for_each_block(grid, time_axis, chunks, most):
    data = Counted(np.moveaxis(grid, 2, time_axis), chunks)
    _ = gr.reconstruct(data, 10, time_axis=time_axis, memory=SMALL, **PAPER).field
    assert data.decoded <= most * grid.size


def test_memory_stays_far_below_the_data(tmp_path):
    data = stored("memmap", gr.datasets.synthetic_ocean(60_000, 200), tmp_path)
    gr.reconstruct(data[:20_000], 8, **PAPER)
    tracemalloc.start()
    result = gr.reconstruct(data, 60, memory="6MB", out=tmp_path / "field.npy", **PAPER)
    rmse, peak = result.rmse, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 7e6 < data.nbytes / 6
    assert rmse == pytest.approx(np.sqrt(np.mean((np.load(tmp_path / "field.npy") - data) ** 2, dtype=float)), rel=1e-4)


@pytest.mark.parametrize(
    "options", [PAPER, {}, {"coords": np.linspace(0, 1, 2000)}, {"method": "randomized", "n_modes": 6}]
)
def test_a_device_smaller_than_the_data(put, grid, options):
    backend = backend_of(put(grid[0]))
    if backend.is_host:
        pytest.skip("needs a device")
    expected = gr.reconstruct(grid, 20, time_axis=2, **options)
    result = gr.reconstruct(grid, 20, time_axis=2, xp=backend.xp, memory=SMALL, **options)
    assert "streamed" in repr(result)
    assert (result.sensors == expected.sensors).all()
    assert isinstance(result.field, np.ndarray)
    np.testing.assert_allclose(result.field, expected.field)
    assert result.model.expected_rmse == pytest.approx(expected.model.expected_rmse)
    gappy = np.where(np.arange(50)[:, None] % 7 == np.arange(30) % 7, np.nan, grid)
    np.testing.assert_allclose(result.model.fill(gappy), expected.model.fill(gappy))
    filled = gr.fill_gaps(gappy, 3, time_axis=2, xp=backend.xp, memory=SMALL).field
    np.testing.assert_allclose(filled, gr.fill_gaps(gappy, 3, time_axis=2).field)


@pytest.mark.parametrize("time_axis", [0, 1, 2])
@pytest.mark.parametrize("name", ["field.npy", "field.nc", "array", "hdf5"])
def test_predict_writes_to_out(put, grid, tmp_path, name, time_axis):
    if name == "field.nc":
        pytest.importorskip("netCDF4")
    values = np.moveaxis(grid, 2, time_axis)
    model = gr.fit(put(values), 8, time_axis=time_axis, memory=SMALL, **PAPER)
    readings = model.measure(put(values))
    out = tmp_path / name
    if name == "array":
        out = (np.empty(values.shape), np.empty(values.shape))
    elif name == "hdf5":
        file = pytest.importorskip("h5py").File(out, "w")
        out = tuple(file.create_dataset(name, values.shape, float) for name in "ab")
    written = model.predict(readings, return_std=True, out=out)
    np.testing.assert_allclose(np.array(written), gr.to_numpy(model.predict(readings, return_std=True)))


def test_out_is_checked_first_and_never_replaced_unasked(grid, tmp_path):
    data = Counted(grid, (1, 50, 30))
    (path := tmp_path / "field.npy").write_text("earlier")
    with pytest.raises(FileExistsError, match=r"field\.npy"):
        gr.reconstruct(data, time_axis=2, out=path)
    with pytest.raises(ValueError, match=r"\.nc, \.npy or \.pvd"):
        gr.reconstruct(data, time_axis=2, out=tmp_path / "field.txt")
    with pytest.raises(ValueError, match=r"shape \(40, 50, 30\)"):
        gr.reconstruct(data, time_axis=2, out=np.empty((3, 4)))
    assert (data.decoded, path.read_text()) == (0, "earlier")
    assert gr.reconstruct(data, 5, time_axis=2, out=path, overwrite=True).field.shape == grid.shape


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_a_failure_while_writing_leaves_nothing(grid, tmp_path, monkeypatch, failure):
    model = gr.fit(grid, 5, time_axis=2, memory=SMALL)

    def fail(*arguments):
        raise failure

    monkeypatch.setattr(Expansion, "write", fail)
    with pytest.raises(type(failure), match=r"field\.npy" if isinstance(failure, OSError) else None):
        model.predict(model.measure(grid), return_std=True, out=tmp_path / "field.npy")
    assert os.listdir(tmp_path) == ["scratch"]


def test_ctrl_c_while_reading_leaves_nothing(grid, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        gr.reconstruct(Counted(grid, (1, 50, 30), grid.size / 2), time_axis=2, memory=SMALL, out=tmp_path / "field.npy")
    assert os.listdir(tmp_path) == ["scratch"]


def test_jobs_that_cannot_fit_are_refused_before_any_reading(grid, monkeypatch, scratch):
    data = Counted(np.moveaxis(grid, 2, 0), (1, 40, 50))
    with pytest.raises(MemoryError, match=r"need at least 189 KB.*allows 10 KB; raise that"):
        gr.fit(data, time_axis=0, memory="10 kB")
    with pytest.raises(MemoryError, match="fewer sensors"):
        gr.fit(data, 1900, time_axis=0, memory="200 MB")
    with pytest.raises(ValueError, match="3GB"):
        gr.fit(data, time_axis=0, memory="plenty")
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=1000))
    with pytest.raises(OSError, match=f"scratch file needs .* KB, but {scratch} has 1 KB free.*TMPDIR"):
        gr.fit(data, time_axis=0, memory=SMALL)
    assert not data.decoded


def test_long_records_build_no_square_matrix(rng):
    X = (rng.normal(size=(9000, 6)) @ rng.normal(size=(6, 9000)) + 0.1 * rng.normal(size=(9000, 9000))).astype("f4")
    shapes = []
    with pytest.MonkeyPatch.context() as patch:
        eigh = np.linalg.eigh
        patch.setattr(np.linalg, "eigh", lambda matrix: shapes.append(matrix.shape[-1]) or eigh(matrix))
        model = gr.fit(X, 12)
    assert model.basis.method == "randomized"
    assert max(shapes) <= 1000
    assert model.expected_rmse == pytest.approx(model.score(X).rmse, rel=0.1)


def test_a_long_record_keeps_its_coefficients_and_sample_in_scratch_files(rng):
    field = rng.standard_normal((400, 30_000), "f4")
    tracemalloc.start()
    try:
        model = gr.fit(field, 10, time_axis=1, memory="60MB")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    # In memory, each of the two would take twice the data's size.
    assert peak < 2.5 * field.nbytes
    assert model.expected_rmse == pytest.approx(gr.fit(field, 10, time_axis=1).expected_rmse, rel=1e-4)
