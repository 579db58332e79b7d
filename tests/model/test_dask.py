import os
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest

import gpurecon as gr
from tests.fields_for_tests import smooth

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("distributed")
xarray = pytest.importorskip("xarray")

PAPER = {"placer": "deim", "solver": "l2", "n_modes": 6}


@pytest.fixture
def grid(rng):
    """(30, 20, 50), time first, with land; small enough chunks that there are several."""
    values = smooth(rng, 1000, 30)[0].T.reshape(30, 20, 50)
    values[:, :6] = np.nan
    with dask.config.set({"array.chunk-size": 2**17}):
        yield values


@pytest.fixture(scope="module")
def workers():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(**options, silence_logs=50) as local:
        yield local


@pytest.fixture(params=["threads", "cluster"])
def scheduler(request):
    if request.param == "threads":
        yield None
        return
    with distributed.Client(request.getfixturevalue("workers")) as client:
        yield client


def assert_same(result, expected):
    assert (result.sensors == expected.sensors).all()
    np.testing.assert_allclose(np.asarray(result.field), expected.field)
    assert result.rmse == pytest.approx(expected.rmse)
    assert result.model.expected_rmse == pytest.approx(expected.model.expected_rmse)


@pytest.mark.parametrize(
    ("chunks", "options"),
    [((30, 5, 50), PAPER), ((4, 20, 50), {}), ((7, 7, 7), {"method": "randomized", "n_modes": 5})],
)
def test_dask_gives_the_result_in_memory(scheduler, grid, chunks, options):
    result = gr.reconstruct(da.from_array(grid, chunks), 12, time_axis=0, **options)
    assert isinstance(result.field, da.Array)
    assert "Dask" in repr(result)
    assert_same(result, gr.reconstruct(grid, 12, time_axis=0, **options))


def test_xarray_gaps_and_wide_data(scheduler, grid, rng):
    grid[rng.random(grid.shape) < 0.02], grid[3] = np.nan, np.nan
    labelled = xarray.DataArray(grid, dims=("time", "y", "x"))
    result, filled = gr.reconstruct(labelled.chunk(time=10), 8), gr.fill_gaps(labelled.chunk(y=5))
    assert result.field.chunks
    assert filled.field.chunks
    assert_same(result, gr.reconstruct(labelled, 8))
    np.testing.assert_allclose(filled.field, gr.fill_gaps(labelled).field)
    wide = rng.normal(size=(40, 900))
    np.testing.assert_allclose(
        gr.pod(da.from_array(wide, (10, 300)), 5, time_axis=1).modes, gr.pod(wide, 5, time_axis=1).modes
    )


def test_without_distributed_imported():
    script = (
        "import gpurecon as gr, dask.array as da; print(gr.pod(da.random.random((300, 20), chunks=100), 4).n_modes)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "4\n"


def test_workers_compute_with_xp(grid):
    pytest.importorskip("array_api_strict")
    result = gr.reconstruct(da.from_array(grid, (30, 5, 50)), 8, time_axis=0, xp="array_api_strict")
    assert "array_api_strict" in repr(result)
    assert_same(result, gr.reconstruct(grid, 8, time_axis=0))


def test_a_shuffle_beyond_the_budget_goes_through_a_scratch_file(grid):
    result = gr.reconstruct(da.from_array(grid, (1, 20, 50)), 8, time_axis=0, memory="200kB", **PAPER)
    assert isinstance(result.field, da.Array)
    assert_same(result, gr.reconstruct(grid, 8, time_axis=0, **PAPER))


def test_two_files_opened_as_one(grid, tmp_path):
    dates = xarray.date_range("2020-01-01", periods=30)
    whole = xarray.Dataset({"sst": (("time", "y", "x"), grid)}, {"time": dates})
    for number, part in enumerate((slice(12), slice(12, None))):
        whole.isel(time=part).to_netcdf(tmp_path / f"{number}.nc")
    with xarray.open_mfdataset(sorted(tmp_path.iterdir())) as lazy:
        xarray.testing.assert_allclose(gr.reconstruct(lazy, 8).field.compute(), gr.reconstruct(whole, 8).field)


def test_a_worker_is_lost_in_mid_run(workers, grid, tmp_path):
    marker = tmp_path / "stopped"

    def stop_once(block, block_id=None):
        if block_id == (0, 2, 0) and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
            threading.Event().wait()
        return block

    with distributed.Client(workers):
        data = da.from_array(grid, (30, 5, 50)).map_blocks(stop_once, dtype=float)
        assert_same(gr.reconstruct(data, 8, time_axis=0, **PAPER), gr.reconstruct(grid, 8, time_axis=0, **PAPER))
    assert marker.exists()
