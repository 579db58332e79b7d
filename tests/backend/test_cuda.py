"""Finding a GPU that computes, staying on it and within its memory, and copying to it."""

import copy
import pickle
import sys
import tracemalloc

import numpy as np
import pytest

import gpurecon as gr
from gpurecon.backend import Table, cuda, resolve
from gpurecon.placers import PLACERS
from tests.public_calls import CALLS

X = gr.datasets.synthetic_ocean(600, 40)


def assert_falls_back(cause):
    with pytest.raises(RuntimeError, match=rf'{cause}.*xp="auto"'):
        gr.fit(X, 3, xp="cupy")
    assert gr.fit(X, 3, xp="auto").summary.device == "CPU (NumPy)"


def test_auto_takes_a_gpu_that_works(cupy):
    assert gr.fit(X, 3, xp="auto").summary.device.endswith("(CuPy)")


def test_without_cupy(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    assert_falls_back(r"not installed.*cuda12")


def test_with_a_cupy_that_cannot_be_imported(monkeypatch, tmp_path):
    (tmp_path / "cupy.py").write_text("raise OSError('libcuda.so.1 is\\n  damaged')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "cupy", raising=False)
    assert_falls_back(r"cannot be imported \(OSError: libcuda.so.1 is damaged\)")


def test_without_a_card(simulator):
    simulator.machine.n_cards = 0
    assert_falls_back("cudaErrorNoDevice")


@pytest.mark.parametrize("library", ["nvrtc", "cublas", "cusolver"])
def test_with_only_a_driver(simulator, library):
    simulator.machine.missing = (library,)
    cuda.try_out.cache_clear()
    assert_falls_back(rf"cannot compute.*lib{library}\.so.*cuda12")
    simulator.machine.missing = ()
    assert cuda.fault() is None


@pytest.mark.parametrize("name", CALLS)
def test_every_call_stays_on_the_datas_device(simulator, cupy, name, tmp_path):
    def on_the_second(values):
        with cupy.cuda.Device(1):
            return cupy.asarray(values)

    result = CALLS[name](on_the_second, tmp_path)()
    assert getattr(result, "device", cupy.cuda.Device(1)) in (cupy.cuda.Device(1), "cpu")


def test_copies_of_a_model_on_another_device(simulator, cupy):
    with cupy.cuda.Device(1):
        data = cupy.asarray(X)
    model = gr.fit(data, 4, xp="auto")
    expected = model.predict(X[model.sensors]).get()
    for twin, device in [(copy.deepcopy(model), 1), (pickle.loads(pickle.dumps(model)), 0)]:
        field = twin.predict(X[model.sensors])
        assert field.device.id == device
        np.testing.assert_array_equal(field.get(), expected)
    assert model.predict(model.measure(data)).device.id == 1
    out = cupy.empty(X.shape, X.dtype)
    np.testing.assert_array_equal(model.predict(X[model.sensors], out=out).get(), expected)


@pytest.mark.parametrize(("limit", "is_streamed"), [(400e6, True), (1000e6, False)])
def test_the_pools_limit_holds(simulator, cupy, limit, is_streamed):
    data = gr.datasets.synthetic_ocean(400_000, 100)
    simulator.machine.pool_limit = int(limit)
    result = gr.reconstruct(data, 20, placer="deim", solver="l2", xp=cupy)
    assert ("streamed" in result.model.summary.device) == is_streamed
    assert result.field.shape == data.shape
    assert result.rmse == pytest.approx(gr.reconstruct(data, 20, placer="deim", solver="l2").rmse, rel=1e-3)


def test_streaming_copies_on_one_thread_while_another_computes(simulator, cupy):
    with simulator.recording() as record:
        assert "streamed" in repr(gr.pod(gr.datasets.synthetic_ocean(30_000, 60), 5, xp=cupy, memory="8MB"))
    assert len(record.threads) >= 2


HOST_LAYOUTS = {
    "a slice of time": lambda grid: (grid[:, :, :90], 2),
    "a window": lambda grid: (grid[5:, ::-1, :], 2),
    "time in the middle": lambda grid: (np.ascontiguousarray(grid.swapaxes(1, 2)), 1),
    "Fortran order": lambda grid: (np.asfortranarray(grid), 2),
    "masked": lambda grid: (np.ma.masked_array(grid, np.broadcast_to(grid[..., :1] > grid.mean(), grid.shape)), 2),
    "masked integers": lambda grid: (
        np.ma.masked_equal((grid.T * 100 * (grid.T[:1] < grid.mean())).astype("i2"), 0),
        0,
    ),
    "big-endian": lambda grid: (grid.astype(">f4"), 2),
}


@pytest.mark.parametrize("layout", HOST_LAYOUTS)
def test_host_data_of_any_layout_go_straight_through_the_pinned_buffers(simulator, cupy, layout):
    data, axis = HOST_LAYOUTS[layout](gr.datasets.synthetic_ocean(80_000, 100).reshape(200, 400, 100))
    expected = gr.pod(data, 3, time_axis=axis)
    with simulator.recording() as record:
        basis = gr.pod(data, 3, time_axis=axis, xp=cupy)
    assert record.bytes["staged"] == 4 * data.size
    assert record.bytes["upload"] < data.size / 10
    np.testing.assert_allclose(gr.to_numpy(basis.modes), expected.modes, atol=1e-5)
    tracemalloc.start()
    uploaded = Table(data, axis).to(resolve(cupy), np.dtype("f4"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    # The stand-in's memory is the host's, so one copy of the data is the upload itself.
    assert peak < 1.1 * uploaded.array.nbytes


DEVICE_LAYOUTS = {
    "Fortran order": lambda empty, shape: empty(shape[::-1]).T,
    "a window": lambda empty, shape: empty(tuple(side + 3 for side in shape))[1:-2, 2:-1, 3:],
    "every second": lambda empty, shape: empty((shape[0], 2 * shape[1], shape[2]))[:, ::2, :],
    "C order": lambda empty, shape: empty(shape),
}


@pytest.mark.parametrize("time_axis", [0, 1, 2])
@pytest.mark.parametrize("layout", DEVICE_LAYOUTS)
def test_device_arrays_of_any_layout_are_read_and_written(cupy, layout, time_axis):
    values = np.moveaxis(X.reshape(20, 30, 40), 2, time_axis).copy()
    np.moveaxis(values, time_axis, -1)[3:6, 4:9] = np.nan
    data, field, std = (DEVICE_LAYOUTS[layout](lambda shape: cupy.zeros(shape, "f4"), values.shape) for _ in range(3))
    data[...] = cupy.asarray(values)
    model, expected = (gr.fit(own, 6, placer="deim", time_axis=time_axis) for own in (data, values))
    model.predict(model.measure(data), return_std=True, out=(field, std))
    wanted = expected.predict(expected.measure(values), return_std=True)
    np.testing.assert_allclose(gr.to_numpy((field, std)), wanted, rtol=1e-3, atol=1e-4)
    gr.reconstruct(values, 6, placer="deim", time_axis=time_axis, out=data)
    np.testing.assert_allclose(data.get(), wanted[0], rtol=1e-5)


def test_numbers_may_be_device_arrays(cupy):
    data, number = cupy.asarray(X), cupy.asarray
    loudest = cupy.argmax(data[:, 0])
    assert gr.fit(data, number(3), existing=[loudest, number(7)]).sensors[:2].tolist() == [int(loudest), 7]
    assert gr.fit(data, 3, existing=loudest).sensors[0] == int(loudest)
    options = {"target_rmse": 0.9, "seed": 1, "noise": 0.1, "energy": 0.99, "time_axis": 1, "center": True}
    expected = gr.fit(data, **options).sensors
    assert (gr.fit(data, **{name: number(value) for name, value in options.items()}).sensors == expected).all()
    assert gr.fit({"u": data}, target_rmse={"u": number(0.9)}).expected_rmse["u"] <= 0.9
    basis = gr.pod(data, number(4))
    assert basis.truncated(number(2)).n_modes == len(gr.place(basis, number(2))) == 2
    assert gr.solve(basis, [loudest, number(7)], [number(20.0), number(21.0)], alpha=number(0.1)).shape == (4,)


@pytest.mark.parametrize("placer", PLACERS)
def test_the_gpus_branches_give_the_same_result(cupy, placer):
    """Whole blocks, wide panels, and no exact pool."""
    data, options = gr.datasets.synthetic_ocean(70_000, 70, dtype="f8"), {"solver": "l2", "n_modes": 8}
    count = 12 if placer == "mcn" else 64
    result, expected = (gr.reconstruct(data, count, xp=xp, placer=placer, **options) for xp in (cupy, np))
    assert (result.sensors == expected.sensors).all()
    np.testing.assert_allclose(gr.to_numpy(result.field)[::97], expected.field[::97])
