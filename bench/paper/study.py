"""The paper's experiments on one field. Each is run when a picture or a table first asks for it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import xarray

import gpurecon as gr
from gpurecon.backend import HostArray

PLACERS = ("random", "qr", "deim", "mcn")
# (K*, P*) at which the paper looks at single snapshots: oversampled, marginal, and where its MCN fails.
DESIGN_POINTS = ((3, 10), (5, 6), (6, 10))
MARGINAL = DESIGN_POINTS[1]
_MANY_SENSORS = 200
_TRAINING_SHARE = 0.75
_FEWEST_SNAPSHOTS = 8


@dataclass(frozen=True)
class Study:
    """`name` begins the names of its pictures."""

    name: str
    data: xarray.Dataset
    xp: str

    @property
    def options(self) -> dict[str, Any]:
        """The paper neither weights its points nor scales its variables."""
        return {"weights": 1, "scale": False, "xp": self.xp}

    @cached_property
    def basis(self) -> gr.Basis:
        basis = gr.pod(self.data, **self.options)
        if (count := basis.degrees + 1) < _FEWEST_SNAPSHOTS:
            raise ValueError(f"the study needs at least {_FEWEST_SNAPSHOTS} snapshots; got {count}")
        return basis

    @cached_property
    def coefficients(self) -> HostArray:
        return gr.to_numpy(self.basis.coefficients)

    @property
    def k95(self) -> int:
        return gr.metrics.k95(self.basis)

    @property
    def time_dim(self) -> Any:
        labels = self.basis.space.layout.variables[0].labels
        assert labels is not None
        return labels.time_dim

    @cached_property
    def snapshot(self) -> int:
        """The one that is shown: the second, as in the paper."""
        return int(np.flatnonzero(~np.isnan(self.coefficients[0]))[1])

    def n_modes(self, k_star: float) -> int:
        """K* times K95, but below the rank of the whole record and of its training part."""
        rank = min(self.basis.n_modes, int(_TRAINING_SHARE * self.basis.degrees))
        return max(1, min(round(k_star * self.k95), rank - 1))

    @property
    def many_sensors(self) -> int:
        return min(_MANY_SENSORS, self.basis.space.sites.size // 2)

    @cached_property
    def training(self) -> gr.Sweep:
        return self._sweep(self.data)

    @cached_property
    def held_out(self) -> gr.Sweep:
        """The same cells, learnt from the first three quarters of the record and scored on the rest."""
        split = int(_TRAINING_SHARE * self.coefficients.shape[1])
        return self._sweep(*(self.data.isel({self.time_dim: part}) for part in (slice(split), slice(split, None))))

    @cached_property
    def oversampled(self) -> gr.Sweep:
        """K* = 6, with ever more sensors."""
        n_modes = self.n_modes(6)
        counts = np.unique(np.geomspace(min(n_modes, self.many_sensors), self.many_sensors, 16).round().astype(int))
        return gr.sweep(self.data, n_modes, counts, PLACERS, **self.options)

    @cached_property
    def crowded(self) -> dict[str, gr.Reconstruction]:
        """The last of those, by placer."""
        return self._rebuilt(self.n_modes(6), self.many_sensors)

    @cached_property
    def examples(self) -> dict[tuple[int, int], dict[str, gr.Reconstruction]]:
        return {point: self._rebuilt(self.n_modes(point[0]), point[1] * self.k95) for point in DESIGN_POINTS}

    @cached_property
    def l2_and_l1(self) -> dict[str, gr.Reconstruction]:
        """The paper's Table 2: the same 40 random sensors, and 10 modes, the first or else the best of 20."""
        options = {"n_sensors": 40, "placer": "random", "seed": 101, **self.options}
        return {
            "l2": gr.reconstruct(self.data, n_modes=10, solver="l2", **options),
            "l1": gr.reconstruct(self.data, n_modes=20, sparsity=10, solver="cosamp", **options),
        }

    def cell(self, placer: str, k_star: int, p_star: int) -> tuple[int, int, int]:
        """Its index in `training` and `held_out`."""
        return PLACERS.index(placer), self.training.n_modes.tolist().index(self.n_modes(k_star)), p_star - 1

    def _sweep(self, data: xarray.Dataset, test: xarray.Dataset | None = None) -> gr.Sweep:
        n_modes = np.unique([self.n_modes(k_star) for k_star in range(1, 7)])
        return gr.sweep(data, n_modes, self.k95 * np.arange(1, 13), PLACERS, test=test, **self.options)

    def _rebuilt(self, n_modes: int, n_sensors: int) -> dict[str, gr.Reconstruction]:
        options = {"n_modes": n_modes, "solver": "l2", **self.options}
        return {placer: gr.reconstruct(self.data, n_sensors, placer=placer, **options) for placer in PLACERS}
