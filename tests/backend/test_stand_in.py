"""The stand-in for CuPy refuses what it is there to catch, and offers nothing that CuPy lacks."""

import inspect
import json
import subprocess
import sys
from operator import attrgetter

import numpy as np
import pytest

ASK_THE_REAL_ONE = """
import inspect, json, operator, sys, cupy, cupyx
def parameters(name):
    item = operator.attrgetter(name)(sys.modules[__name__])
    return list(inspect.signature(item).parameters) if inspect.isfunction(item) else None
print(json.dumps({name: parameters(name) for name in json.load(sys.stdin)}))
"""


def test_a_host_operand_is_refused(simulator, cupy):
    device, host = cupy.ones((2, 2)), np.ones((2, 2))
    for mixed in (
        np.add,
        np.matmul,
        lambda a, b: b * a,
        lambda a, b: cupy.where(a > 0, a, b),
        lambda a, _: np.array(a),
    ):
        with pytest.raises(TypeError):
            mixed(device, host)
    with pytest.raises(ValueError, match="cannot be used for fill"):
        device[:] = host


def test_a_write_that_is_lost_in_a_copy_is_refused(simulator, cupy):
    array = cupy.zeros((4, 6))
    array.reshape(-1)[:3] = 1
    assert float(array.sum()) == 3
    flat = array[:, :3].reshape(-1)
    with pytest.raises(simulator.LostWrite):
        flat[2:][:3] = 1
    with pytest.raises(simulator.LostWrite):
        flat += 1


def test_the_wrong_current_device_is_refused(simulator, cupy):
    with cupy.cuda.Device(1):
        array = cupy.ones(3)
        assert (array + 1).device.id == 1
    with pytest.raises(ValueError, match="different from the current device"):
        array + 1


@pytest.mark.parametrize(
    ("name", "fast", "slow"), [("solve", 256, 257), ("svd", 32, 33), ("pinv", 32, 33), ("eigh", 66, 67)]
)
def test_a_batch_that_would_loop_is_refused(simulator, cupy, name, fast, slow):
    def call(size):
        batch = cupy.eye(size) + cupy.zeros((9, 1, 1))
        return getattr(cupy.linalg, name)(*[batch] * (1 + (name == "solve")))

    assert len(call(fast)) > 1
    with pytest.raises(simulator.SlowOnAGpu):
        call(slow)


def test_a_large_reduction_on_one_thread_block_is_refused(simulator, cupy):
    array = cupy.ones((20_000, 20))
    assert float(array.max()) == float(array[:, :10].max(axis=1).max()) == 1
    for slow in (array[:, :10].max, lambda: array.sum(axis=0), lambda: array.reshape(1, -1).sum(axis=1)):
        with pytest.raises(simulator.SlowOnAGpu):
            slow()


def test_errors_pass_silently_as_on_a_card(simulator, cupy):
    assert np.isnan(cupy.linalg.inv(cupy.zeros((2, 2))).get()).all()
    assert cupy.arange(3)[cupy.asarray([4])].tolist() == cupy.take(cupy.arange(3), [4]).tolist() == [1]


def test_its_names_and_parameters_are_cupys(simulator, cupy):
    import cupyx

    owners = {"cupy": cupy, "cupyx": cupyx}
    for path in ("linalg", "ndarray", "cuda", "cuda.Device", "cuda.Stream", "cuda.runtime"):
        owners[f"cupy.{path}"] = attrgetter(path)(cupy)
    own = {
        f"{path}.{name}": item
        for path, owner in owners.items()
        for name, item in vars(owner).items()
        if not name.startswith("_") and not inspect.ismodule(item) and name not in ("new", "values_of")
    }
    real = subprocess.run(
        [sys.executable, "-c", ASK_THE_REAL_ONE], input=json.dumps(list(own)), capture_output=True, text=True
    )
    if "No module named 'cupy'" in real.stderr:
        pytest.skip("CuPy is not installed")
    assert real.returncode == 0, real.stderr
    for name, parameters in json.loads(real.stdout).items():
        if parameters is not None and "options" not in (named := inspect.signature(own[name]).parameters):
            assert set(named) <= set(parameters), name
