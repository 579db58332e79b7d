"""What can be checked of the GPU's code without a GPU."""

import re
import threading
from contextlib import nullcontext
from operator import attrgetter
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import gpurecon as gr
from gpurecon.backend import Backend, cuda
from gpurecon.placers import PLACERS

SOURCE = "\n".join(path.read_text() for path in Path(gr.__file__).parent.rglob("*.py"))


@pytest.mark.filterwarnings("ignore:.*CUDA path could not be detected")
def test_the_names_that_are_used_exist():
    cupy, xp = pytest.importorskip("cupy"), pytest.importorskip("array_api_compat.cupy")
    own = set(re.findall(r"_cupy\(\)\.([\w.]+)", SOURCE))
    standard = set(re.findall(r"(?:\bxp|namespace\(\w+\))\.((?:linalg\.)?[a-z]\w+)", SOURCE))
    assert len(own) > 5 < len(standard)
    for module, names in ((cupy, own), (xp, standard), (pytest.importorskip("cupyx"), ["empty_pinned"])):
        assert all(attrgetter(name)(module) is not None or name == "newaxis" for name in names)
    assert all(hasattr(cupy.ndarray, name) for name in ("get", "set", "mT", "strides", "device"))
    assert all(hasattr(cupy.cuda.Device, name) for name in ("mem_info", "id", "__enter__"))


class OnDevice(np.ndarray):
    """Host memory with CuPy's two ways of copying, and their rules."""

    device = SimpleNamespace(id=0)

    def set(self, source, stream):
        assert self.flags.c_contiguous
        assert (self.shape, self.dtype) == (source.shape, source.dtype)
        stream.pending.append(lambda: np.copyto(self, source))

    def get(self, out, stream):
        stream.pending.append(lambda: np.copyto(out, self))


class Stream:
    """Copies happen only when waited for, so a buffer that is reused too early spoils the result."""

    def __init__(self):
        self.pending = []

    def synchronize(self):
        while self.pending:
            self.pending.pop(0)()


@pytest.mark.parametrize("view", [np.s_[:, :], np.s_[::-1, ::2]])
@pytest.mark.parametrize("order", "CF")
def test_staged_copies(monkeypatch, rng, order, view):
    stand_in = SimpleNamespace(
        empty=lambda shape, dtype: np.zeros(shape, dtype).view(OnDevice),
        ascontiguousarray=lambda array: np.ascontiguousarray(array).view(OnDevice),
        cuda=SimpleNamespace(Device=lambda index: nullcontext(), get_current_stream=Stream),
    )
    monkeypatch.setattr(cuda, "_cupy", lambda: stand_in)
    monkeypatch.setattr(cuda, "_STAGED_FROM_BYTES", 0)
    monkeypatch.setattr(cuda, "_BUFFER_BYTES", 1000)
    monkeypatch.setattr(cuda, "_lanes", lambda index: [(np.empty(1000, np.uint8), Stream()) for _ in range(3)])
    values = np.asarray(rng.random((301, 47)), order=order)[view]
    uploaded = cuda.upload(values, OnDevice.device)
    np.testing.assert_array_equal(uploaded, values)
    np.testing.assert_array_equal(cuda.download(uploaded[view]), values[view])
    assert uploaded.flags[order]


@pytest.fixture
def as_gpu(monkeypatch):
    """The strict backend, sent down the branches that a GPU takes: whole blocks, wide panels, no exact pool."""
    strict, threads = pytest.importorskip("array_api_strict"), set()
    monkeypatch.setattr(Backend, "is_gpu", property(lambda self: not self.is_host))
    stand_ins = {
        "current": lambda device: nullcontext(),
        "device_name": str,
        "free_bytes": lambda device: 80 * 2**30,
        "upload": lambda values, device: strict.asarray(values, device=device),
        "side_streams": lambda device: lambda: nullcontext(threads.add(threading.get_ident())),
    }
    for name, function in stand_ins.items():
        monkeypatch.setattr(cuda, name, function)
    return strict, threads


@pytest.mark.parametrize("placer", PLACERS)
def test_the_gpus_branches_give_the_same_result(as_gpu, placer):
    X, options = gr.datasets.synthetic_ocean(70_000, 70, dtype="f8"), {"placer": placer, "solver": "l2", "n_modes": 8}
    count = 12 if placer == "mcn" else 64
    result, expected = (gr.reconstruct(X, count, xp=xp, **options) for xp in (as_gpu[0], np))
    assert (result.sensors == expected.sensors).all()
    np.testing.assert_allclose(gr.to_numpy(result.field)[::97], expected.field[::97])


def test_streaming_copies_on_one_thread_while_another_computes(as_gpu):
    X = gr.datasets.synthetic_ocean(30_000, 60)
    assert "streamed" in repr(gr.pod(X, 5, xp=as_gpu[0], memory="8MB"))
    assert len(as_gpu[1]) >= 2
