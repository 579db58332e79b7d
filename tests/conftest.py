"""Fixtures for every test: the backends, and the real data."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

STAND_IN = Path(__file__).parent / "cupy_stand_in"

# Tests that import optional packages are left out where those are absent, as on a bare GPU node.
_NEEDS = {
    "cli": "xarray netCDF4 matplotlib typer",
    "files": "xarray netCDF4 h5py zarr",
    "plot": "xarray matplotlib",
    "bases/test_generic.py": "pywt",
    "solvers/test_sparse.py": "sklearn",
}
collect_ignore = [path for path, names in _NEEDS.items() if not all(map(find_spec, names.split()))]

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=20,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def _has_gpu():
    """Asked in another process, since this one can import only one module named cupy."""
    ask = "import sys; from gpurecon.backend import cuda; sys.exit(cuda.fault() is not None)"
    return subprocess.run([sys.executable, "-c", ask], cwd=STAND_IN.parents[1], capture_output=True).returncode == 0


if "GPURECON_CUPY" not in os.environ:
    os.environ["GPURECON_CUPY"] = "real" if _has_gpu() else "stand-in"
USES_STAND_IN = os.environ["GPURECON_CUPY"] != "real"
if USES_STAND_IN:
    sys.path.insert(0, str(STAND_IN))


def pytest_report_header():
    return f"CuPy: {os.environ['GPURECON_CUPY']}"


@pytest.fixture
def simulator(monkeypatch):
    """The stand-in's machine, given two cards. Without this fixture it has none, so "auto" means the CPU."""
    if not USES_STAND_IN:
        pytest.skip("needs the stand-in for CuPy")
    import simulator

    monkeypatch.setattr(simulator, "machine", simulator.Machine(n_cards=2))
    return simulator


@pytest.fixture
def cupy(request):
    """CuPy on a GPU where one works, and else its stand-in."""
    if USES_STAND_IN:
        request.getfixturevalue("simulator")
    import cupy

    return cupy


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        names = getattr(item, "fixturenames", ())
        if "cupy" in names or ("put" in names and item.callspec.params["put"] == "cupy"):
            item.add_marker("gpu")


def _read_only(values):
    array = np.array(values)
    array.flags.writeable = False
    return array


@pytest.fixture(params=["readonly", "strict", "cupy"])
def put(request):
    """A function that copies a NumPy array to the backend under test."""
    if request.param == "strict":
        strict = pytest.importorskip("array_api_strict")
        return lambda values: strict.asarray(np.array(values), device=strict.Device("device1"))
    if request.param == "cupy":
        return request.getfixturevalue("cupy").asarray
    return _read_only


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def data_dir():
    """The folder of real data named by GPURECON_DATA; tests that need it skip without it."""
    folder = os.environ.get("GPURECON_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("GPURECON_DATA names no folder")
    return Path(folder)
