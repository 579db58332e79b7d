import numpy as np
import pytest


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def waves(rng):
    """Makes float32 values of rank 4, time first."""

    def make(n_times, *grid):
        values = rng.normal(size=(n_times, 4)) @ rng.normal(size=(4, int(np.prod(grid))))
        return values.reshape(n_times, *grid).astype("f4")

    return make
