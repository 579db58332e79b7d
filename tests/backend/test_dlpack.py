"""Torch tensors and JAX arrays give NumPy's results. Both libraries are large, so these tests skip without them."""

import sys
from types import ModuleType, SimpleNamespace

import array_api_compat
import numpy as np
import pytest

import gpurecon as gr
from gpurecon.backend import adopted

X = gr.datasets.synthetic_ocean(600, 40)


@pytest.fixture(params=["torch", "jax", "torch on a GPU", "jax on a GPU"])
def foreign(request):
    """A function that copies a NumPy array into another library."""
    name, on_gpu = request.param.split()[0], "GPU" in request.param
    library = pytest.importorskip(name)
    if on_gpu and not (library.cuda.is_available() if name == "torch" else library.default_backend() == "gpu"):
        pytest.skip(f"{name} has no GPU")
    if name == "torch":
        return lambda values: library.tensor(values, device="cuda" if on_gpu else "cpu")
    return lambda values: library.device_put(np.asarray(values), library.devices("gpu" if on_gpu else "cpu")[0])


def assert_close(result, expected):
    assert type(result).__module__.startswith(("numpy", "cupy"))
    np.testing.assert_allclose(gr.to_numpy(result), expected, rtol=1e-3, atol=1e-4)


@pytest.mark.gpu
def test_as_data(foreign):
    assert_close(gr.pod(foreign(X), 5).modes, gr.pod(X, 5).modes)
    assert_close(gr.pod([{"u": foreign(X)}] * 2, 5).modes["u"], gr.pod([X] * 2, 5).modes)
    result, expected = gr.reconstruct(foreign(X), 8, test=foreign(X[:, :9])), gr.reconstruct(X, 8, test=X[:, :9])
    assert_close(result.field, expected.field)
    assert_close(result.model.predict(foreign(X[result.sensors, 0])), expected.field[:, 0])
    gappy = np.where(np.random.default_rng(0).random(X.shape) < 0.1, np.nan, X)
    assert_close(result.model.fill(foreign(gappy)), expected.model.fill(gappy))
    assert gr.fill_gaps(foreign(gappy), 3).expected_rmse == pytest.approx(
        gr.fill_gaps(gappy, 3).expected_rmse, rel=0.01
    )
    np.testing.assert_array_equal(gr.to_numpy(foreign(X)), X)


@pytest.mark.gpu
def test_as_bases_and_options(foreign):
    basis, line = gr.pod(X, 5), np.linspace(1, 2, 600, dtype="f4")
    sensors = gr.place(foreign(basis.modes), 8)
    assert (sensors == gr.place(basis.modes, 8)).all()
    found = gr.solve(foreign(basis.modes), foreign(sensors), foreign(X[sensors]))
    assert_close(found, gr.solve(basis.modes, sensors, X[sensors]))
    assert_close(basis.expand(foreign(basis.coefficients)), basis.expand(basis.coefficients))
    options = {"weights": line, "coords": line, "allowed": line > 1.2, "existing": [3], "noise": 0.125, "n_sensors": 6}
    model = gr.fit(X, **{name: foreign(value) for name, value in options.items()})
    assert (model.sensors == gr.fit(X, **options).sensors).all()


@pytest.mark.gpu
def test_memory_is_shared_and_left_as_it_was(foreign):
    data = foreign(X)
    array = adopted(data)
    address = array.ctypes.data if isinstance(array, np.ndarray) else array.data.ptr
    assert address == (data.data_ptr() if hasattr(data, "data_ptr") else data.unsafe_buffer_pointer())
    gr.fit(data, 5, weights=np.arange(600))
    np.testing.assert_array_equal(gr.to_numpy(data), X)


def test_tensors_that_dlpack_cannot_export_as_they_are():
    torch = pytest.importorskip("torch")
    tensor = torch.tensor(X)
    assert_close(gr.pod(torch.nn.Parameter(tensor) * 1, 3).modes, gr.pod(X, 3).modes)
    assert_close(gr.pod(tensor.bfloat16(), 3).modes, gr.pod(tensor.bfloat16().float().numpy(), 3).modes)
    assert_close(gr.pod((tensor + 1j * tensor.flip(0)).conj(), 3).modes, gr.pod(X - 1j * X[::-1], 3).modes)
    with pytest.raises(TypeError, match="to_dense"):
        gr.pod(tensor.to_sparse())


def test_out_may_be_a_tensor_that_can_be_written_to():
    torch, model = pytest.importorskip("torch"), gr.fit(X, 5)
    out = torch.zeros(40, 600).T
    assert model.predict(X[model.sensors], out=out) is out
    assert_close(out.numpy(), model.predict(X[model.sensors]))
    with pytest.raises(TypeError, match="out must be a plain tensor"):
        model.predict(X[model.sensors], out=out.bfloat16())


def test_jax_arrays_are_never_written_to_and_may_be_bfloat16_or_labelled():
    jnp, model = pytest.importorskip("jax.numpy"), gr.fit(X, 5)
    with pytest.raises(TypeError, match="JAX array"):
        model.predict(X[model.sensors], out=jnp.zeros(X.shape))
    short = jnp.asarray(X, "bfloat16")
    assert_close(gr.pod(short, 3).modes, gr.pod(np.asarray(short, "f4"), 3).modes)
    labelled = pytest.importorskip("xarray").DataArray(jnp.asarray(X), dims=("point", "time"))
    assert_close(gr.pod(labelled, 3).modes.data, gr.pod(X, 3).modes)


class Exporter:
    """What gpurecon uses of a JAX array, around an array of any library."""

    def __init__(self, array):
        self.array, self.dtype, self.ndim = array, array.dtype, array.ndim
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__

    def devices(self):
        return {0}

    def __array__(self, *arguments, **options):
        return gr.to_numpy(self.array)


@pytest.fixture
def exporter(monkeypatch):
    monkeypatch.setattr(array_api_compat, "is_jax_array", lambda values: isinstance(values, Exporter))
    return Exporter


def test_an_array_on_a_gpu_stays_there(cupy, exporter):
    for array in (cupy.asarray(X), X):
        field = gr.reconstruct(exporter(array), 8, placer="deim").field
        assert type(field) is type(array)
        assert_close(field, gr.reconstruct(X, 8, placer="deim").field)


def test_it_comes_to_the_host_where_cupy_cannot_compute(cupy, exporter, monkeypatch):
    data = exporter(cupy.asarray(X))
    monkeypatch.setitem(sys.modules, "cupy", None)
    monkeypatch.setattr(Exporter, "__array__", lambda *_, **__: X)
    assert gr.fit(data, 3).summary.device == "CPU (NumPy)"


def test_other_libraries_are_refused_by_name():
    stranger = SimpleNamespace(__array_namespace__=lambda: ModuleType("mlx.core"), shape=X.shape, ndim=2)
    for call in (gr.pod, gr.fit, gr.place, gr.to_numpy, gr.fit(X, 3).predict, lambda value: gr.fit(X, weights=value)):
        with pytest.raises(TypeError, match=r"'mlx\.core'.*NumPy or CuPy"):
            call(stranger)
    for xp in ("torch", ModuleType("jax.numpy")):
        with pytest.raises(ValueError, match=r"'(torch|jax\.numpy)'.*need no xp"):
            gr.pod(X, xp=xp)
