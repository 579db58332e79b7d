"""The inputs of the survey, and the table of its calls."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import gpurecon as gr

# Points, snapshots and sensors.
SHAPES = {
    "tiny": (500, 50, 10),
    "wake": (48_000, 300, 20),
    "wide": (2_000, 20_000, 60),
    "SST": (691_150, 365, 200),
    "small": (5_000, 120, 20),
    "short": (300_000, 24, 12),
    "square": (7_700, 1_234, 45),
}
VARIANTS = {
    "": {},
    "float64": {"dtype": "f8"},
    "Fortran order": {"order": "F"},
    "flat spectrum": {"spectrum": "flat"},
    "steep spectrum": {"spectrum": "steep"},
}

CALLS = {}
"""By name: a function from a Case to gpurecon's job and its peers' by name; and the variants that bear on it."""


def call(name, variants=()):
    def register(function):
        CALLS[name] = function, ("", *variants)
        return function

    return register


def field(n_points, n_times, spectrum="ocean", dtype="f4", order="C"):
    generator = np.random.default_rng(1)
    if spectrum == "ocean":
        values = gr.datasets.synthetic_ocean(n_points, n_times, seed=1, dtype=dtype)
    elif spectrum == "flat":
        values = generator.standard_normal((n_points, n_times), dtype)
    else:
        rank = min(n_times - 1, 250)
        left = generator.standard_normal((n_points, rank), dtype) * np.geomspace(1, 1e-4, rank, dtype=dtype)
        values = left @ generator.standard_normal((rank, n_times), dtype)
    return np.asarray(values, order=order)


@dataclass
class Case:
    X: np.ndarray
    count: int

    @property
    def options(self):
        return {"n_sensors": self.count, "n_modes": self.count // 3, "placer": "deim", "solver": "l2", "time_axis": 1}

    @cached_property
    def basis(self):
        return gr.pod(self.X, self.count, time_axis=1)

    @cached_property
    def model(self):
        return gr.fit(self.X, **self.options)

    @cached_property
    def parts(self):
        """The model's modes, mean and sensors, and its readings, as plain arrays."""
        modes = np.ascontiguousarray(self.model.basis.modes)
        return modes, self.model.basis.mean[:, None], self.model.sensors, self.model.measure(self.X)

    @cached_property
    def grid(self):
        """The largest grid, about twice as wide as tall, that the points fill."""
        width = int(np.ceil((2 * len(self.X)) ** 0.5))
        return len(self.X) // width, width

    def on_grid(self, values):
        """`values` (points, times) as a DataArray (time, y, x)."""
        import xarray

        frames = values[: np.prod(self.grid)].T.reshape(-1, *self.grid)
        axes = {name: np.arange(float(size)) for name, size in zip(("time", "y", "x"), frames.shape, strict=True)}
        return xarray.DataArray(frames, axes, name="sst")

    def hidden(self, share):
        return np.where(np.random.default_rng(0).random(self.X.shape, "f4") < share, np.nan, self.X)

    def path(self, name):
        """In a folder that goes with the case."""
        return Path(self._folder.name, name)

    @cached_property
    def _folder(self):
        return TemporaryDirectory()
