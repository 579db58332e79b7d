"""How many sensors and modes a fit uses where the caller does not say."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..backend import Array
from ..bases.modes import Spectrum
from ..solvers import SOLVERS
from .basis import modes_asked
from .constraints import Ground
from .settings import Settings

# The paper's error curves flatten at about this many sensors for each mode of K95.
_SENSORS_PER_MODE = 10
_MOST_FOR_A_TARGET = 500
# Modes beyond these change neither where the variance placer goes nor what `Model.fill` gives.
_MOST_SEEN, _KEPT_TO_FILL = 512, (50, 200)


@dataclass(frozen=True, eq=False)
class Counts:
    """`asked` sensors, or None for the default, which lies between `least` and `most`."""

    settings: Settings
    solver: str | Callable[..., Any]
    asked: int | None
    least: int
    most: int

    @classmethod
    def of(cls, settings: Settings, ground: Ground, measurement: Array | None, must_fit: bool) -> Counts:
        solver = settings.solver_for("bayes")
        if settings.basis is not None and settings.energy is not None:
            raise ValueError("energy counts POD modes; with basis, give n_modes instead")
        if measurement is None:
            asked = (
                settings.n_sensors if must_fit or settings.n_sensors is None else min(settings.n_sensors, ground.n_open)
            )
            ground.check_count(asked or max(1, len(ground.constraints.existing)))
            return cls(settings, solver, asked, len(ground.constraints.existing), ground.n_open)
        size = int(measurement.shape[0])
        placing = ("target_rmse", "allowed", "existing", "min_distance", "cost")
        if unused := [name for name in placing if getattr(settings, name) is not None]:
            raise ValueError(f"with measurement no sensor is placed, so {', '.join(unused)} cannot apply; leave it out")
        if settings.n_sensors not in (None, size):
            raise ValueError(f"n_sensors={settings.n_sensors}, but measurement has {size} rows; leave n_sensors out")
        return cls(settings, solver, size, size, size)

    def sensors(self, spectrum: Spectrum) -> int:
        default = _SENSORS_PER_MODE * spectrum.found_for(0.95)
        default = default if self.settings.target_rmse is None else _MOST_FOR_A_TARGET
        return self.asked or min(max(default, self.least), self.most)

    def estimate(self, spectrum: Spectrum, n_sensors: int) -> int | None:
        """The modes that the estimate stays inside; None for all."""
        if (asked := modes_asked(self.settings, spectrum)) or self.solver == "bayes":
            return asked
        if self._is_sparse:
            return max(n_sensors, self.settings.sparsity or 0)
        # Never K = P, which gets worse on unseen data as sensors are added.
        return max(1, min(spectrum.modes_for(0.99), n_sensors // 2))

    def sparsity(self, spectrum: Spectrum, n_sensors: int, n_modes: int | None) -> int | None:
        if not isinstance(self.solver, str) or "sparsity" not in SOLVERS[self.solver].options or n_modes is None:
            return None
        if (asked := self.settings.sparsity) is None:
            return max(1, min(spectrum.modes_for(0.99), n_sensors // 3, n_modes))
        check_sparsity(asked, n_modes)
        return asked

    def named_basis(self, n_sensors: int) -> int:
        """How many of a generic basis's functions to take."""
        return 4 * n_sensors if self._is_sparse or self.solver == "bayes" else max(1, n_sensors // 2)

    def seen(self, spectrum: Spectrum, n_sensors: int) -> int:
        """The modes that the placer works on."""
        return {
            "all": max(min(spectrum.resolved, _MOST_SEEN), min(n_sensors, _MOST_SEEN)),
            "sensors": n_sensors,
            "estimate": self.estimate(spectrum, n_sensors) or n_sensors,
            "none": 1,
        }[self.settings.placing.sees]

    def kept(self, spectrum: Spectrum) -> int:
        """The modes of the model's basis."""
        least, most = _KEPT_TO_FILL
        for_filling = max(1, min(spectrum.resolved, max(least, min(spectrum.modes_for(0.99), most))))
        if self.settings.basis is not None:
            return len(spectrum.values)
        estimate = self.estimate(spectrum, self.sensors(spectrum))
        return estimate if estimate and modes_asked(self.settings, spectrum) else max(estimate or 0, for_filling)

    def wanted(self, spectrum: Spectrum) -> int:
        n_sensors = self.sensors(spectrum)
        return max(self.kept(spectrum), self.seen(spectrum, n_sensors) if n_sensors > self.least else 0)

    @property
    def _is_sparse(self) -> bool:
        return isinstance(self.solver, str) and not SOLVERS[self.solver].is_linear


def check_sparsity(sparsity: int, n_modes: int) -> None:
    if sparsity > n_modes:
        raise ValueError(f"sparsity={sparsity}, but there are only {n_modes} candidate modes; use 1 to {n_modes}")
