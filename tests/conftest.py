"""Fixtures for every test: the backends, and the real data."""

import os
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from gpurecon.backend import cuda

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


def _read_only(values):
    array = np.array(values)
    array.flags.writeable = False
    return array


@pytest.fixture(params=["numpy", "readonly", "strict", "cupy"])
def put(request):
    """A function that copies a NumPy array to the backend under test."""
    if request.param == "strict":
        strict = pytest.importorskip("array_api_strict")
        return lambda values: strict.asarray(np.array(values), device=strict.Device("device1"))
    if request.param == "cupy":
        if fault := cuda.fault():
            pytest.skip(fault)
        return pytest.importorskip("cupy").asarray
    return np.array if request.param == "numpy" else _read_only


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
