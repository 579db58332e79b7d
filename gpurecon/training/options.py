"""The options that say how data are read and weighted."""

from __future__ import annotations

from dataclasses import dataclass
from types import ModuleType
from typing import Any

from ..backend import Reporter, parse_bytes


@dataclass(frozen=True, eq=False, kw_only=True)
class DataOptions:
    """The docstring of `fit` says what each means."""

    method: str = "auto"
    xp: ModuleType | str | None = None
    time_axis: int | str | None = None
    run_axis: int | str | bool | None = None
    axes: Any = None
    bounds: Any = None
    transform: Any = None
    center: bool = True
    weights: Any = None
    scale: bool | None = None
    coords: Any = None
    seed: int = 0
    memory: int | str | None = None
    progress: bool | Reporter = False

    @property
    def budget(self) -> int | None:
        return None if self.memory is None else parse_bytes(self.memory)


@dataclass(frozen=True)
class Demand:
    """What a call will ask of the data, as far as that is known before they are read."""

    likely_modes: int
    fewest_modes: int = 1
    n_sensors: int = 0
    is_tuned: bool = False
