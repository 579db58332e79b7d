"""What `sweep` returns."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..backend import HostArray

MEASURES = ("mse", "rmse", "eps1", "eps2", "condition", "coherence")
_AXES = ("placer", "n_modes", "n_sensors")
_MOST_SHOWN = 8


@dataclass(frozen=True, eq=False, repr=False)
class Sweep:
    """The measures of `gpurecon.metrics`, as host arrays (placers, n_modes, n_sensors).

    For several variables `mse`, `rmse` and `coherence` are dicts of such arrays. For random placement each
    measure is its mean over the seeds.
    """

    placers: tuple[str, ...]
    n_modes: HostArray
    n_sensors: HostArray
    k95: int
    k99: int
    is_held_out: bool
    """Whether the errors are those of snapshots unseen in training."""
    mse: Any
    rmse: Any
    eps1: HostArray
    eps2: HostArray
    condition: HostArray
    coherence: Any
    least: dict[str, Any]
    """Each measure by name: its least over the seeds, cell by cell. For other placers, the measure itself."""
    most: dict[str, Any]
    """Likewise its greatest."""

    def to_xarray(self) -> Any:
        """A Dataset over (placer, n_modes, n_sensors), with K* and P* as the coordinates `k_star` and `p_star`.

        Its variables are named like `eps2`, `eps2_least` and `eps2_most`, or by variable like `mse_u_least`.
        """
        import xarray

        arrays: dict[str, Any] = {}
        for suffix, measures in (("", vars(self)), ("_least", self.least), ("_most", self.most)):
            for measure in MEASURES:
                values = measures[measure]
                named = (
                    {f"_{name}": cells for name, cells in values.items()} if isinstance(values, dict) else {"": values}
                )
                arrays |= {f"{measure}{name}{suffix}": (_AXES, cells) for name, cells in named.items()}
        coords = {
            "placer": list(self.placers),
            "n_modes": self.n_modes,
            "n_sensors": self.n_sensors,
            "k_star": ("n_modes", self.n_modes / self.k95),
            "p_star": ("n_sensors", self.n_sensors / self.k95),
        }
        return xarray.Dataset(arrays, coords, {"k95": self.k95, "k99": self.k99, "snapshots": self._snapshots})

    def to_pandas(self) -> Any:
        """The same as a DataFrame, with a row for each cell."""
        dataset = self.to_xarray()
        return dataset.to_dataframe(_AXES).reset_index()[[*_AXES, "k_star", "p_star", *dataset.data_vars]]

    @property
    def _snapshots(self) -> str:
        return "held-out" if self.is_held_out else "training"

    def __repr__(self) -> str:
        rows, columns = (
            np.unique(np.linspace(0, len(counts) - 1, _MOST_SHOWN).round().astype(int))
            for counts in (self.n_modes, self.n_sensors)
        )
        lines = [
            f"Sweep of {len(self.n_modes)} mode counts K and {len(self.n_sensors)} sensor counts P on the "
            f"{self._snapshots} snapshots; K95 = {self.k95}, K99 = {self.k99}",
            "eps1, the squared error over that of a projection on K95 modes:",
        ]
        width = max(8, *map(len, self.placers))
        for placer, values in zip(self.placers, self.eps1, strict=True):
            lines.append(f"{placer:<{width}}" + "".join(f"{f'P={count}':>10}" for count in self.n_sensors[columns]))
            for row in rows:
                cells = "".join(f"{value:>10.3g}" for value in values[row, columns])
                lines.append(f"{f'  K={self.n_modes[row]}':<{width}}{cells}")
        return "\n".join(lines)
