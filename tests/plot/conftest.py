import numpy as np
import pytest
import xarray as xr
from matplotlib.figure import Figure


@pytest.fixture
def ax():
    return Figure().add_subplot()


@pytest.fixture
def ocean(rng):
    """Four years of months across the date line, with falling latitude, one level and an island."""
    lat, lon = np.linspace(40, -40, 18), (np.arange(150, 222, 3) + 180) % 360 - 180.0
    time = xr.date_range("2001-01-01", periods=48, freq="MS", calendar="360_day", use_cftime=True)
    season = np.cos(np.arange(48) * np.pi / 6)[:, None, None] * lat[:, None] / 20
    values = 290 + season + np.tensordot(rng.normal(size=(48, 3)), rng.normal(size=(3, 18, 24)), 1)
    values[:, 3:6, 4:8] = np.nan
    sst = (("time", "depth", "lat", "lon"), values[:, None], {"units": "K"})
    return xr.Dataset({"sst": sst}, {"time": time, "depth": [0.0], "lat": lat, "lon": lon})
