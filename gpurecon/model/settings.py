"""The options of the public calls, checked once."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from types import ModuleType
from typing import Any

from ..backend import Reporter, parse_bytes, plain_number
from ..bases.pod import METHODS
from ..checks import check_count, check_name, check_number, checked_flag, suggestion
from ..placers import PLACERS, Placer
from ..placers.custom import custom
from ..solvers import SOLVERS

DATA_OPTIONS = ("xp", "time_axis", "center", "weights", "scale", "seed", "memory", "progress")
CONSTRAINTS = ("coords", "allowed", "existing", "min_distance", "cost", "noise")


@dataclass(frozen=True, eq=False)
class Settings:
    """Every option, with the defaults of `fit`, whose docstring says what they mean."""

    n_sensors: int | None = None
    target_rmse: Any = None
    placer: str | Callable[..., Any] = "variance"
    solver: str | Callable[..., Any] = "auto"
    n_modes: int | None = None
    energy: float | None = None
    method: str = "auto"
    basis: Any = None
    measurement: Any = None
    alpha: float | None = None
    sparsity: int | None = None
    xp: ModuleType | str | None = None
    time_axis: int | str | None = None
    center: bool = True
    weights: Any = None
    scale: bool | None = None
    coords: Any = None
    allowed: Any = None
    existing: Any = None
    min_distance: float | None = None
    cost: Any = None
    noise: Any = None
    seed: int = 0
    memory: int | str | None = None
    progress: bool | Reporter = False

    @classmethod
    def of(cls, call: str, options: dict[str, Any], known: Collection[str] | None = None, **fixed: Any) -> Settings:
        """The `options` that `call` was given, of those `known` to it (by default all that are not `fixed`)."""
        known = known or [name for name in cls.__dataclass_fields__ if name not in fixed]
        for name in options:
            if name not in known:
                raise TypeError(f"{call} has no option {name!r}{suggestion(name, known)}; it takes {', '.join(known)}")
        return cls(**fixed, **options)

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if hasattr(value, "ndim"):
                object.__setattr__(self, name, plain_number(value))
        for name in ("n_sensors", "n_modes", "sparsity"):
            if (value := getattr(self, name)) is not None:
                check_count(value, name)
        check_count(self.seed, "seed", least=0)
        check_number(self.energy, "energy", "a share above 0 and at most 1, such as 0.99", lambda x: 0 < x <= 1)
        for name in ("alpha", "min_distance"):
            check_number(getattr(self, name), name, "a number of at least 0", lambda x: 0 <= x < math.inf)
        object.__setattr__(self, "center", checked_flag(self.center, "center"))
        if self.scale is not None:
            checked_flag(self.scale, "scale")
        if self.n_modes is not None and self.energy is not None:
            raise ValueError(f"got n_modes={self.n_modes} and energy={self.energy}; give one of the two")
        check_name(self.method, "method", METHODS)
        if not callable(self.placer):
            check_name(self.placer, "placer", PLACERS)
        if not callable(self.solver):
            check_name(self.solver, "solver", ("auto", *SOLVERS))
        if self.cost is not None and not self.placing.has_gain:
            takers = [name for name, placer in PLACERS.items() if placer.has_gain]
            raise ValueError(f"placer {name_of(self.placer)!r} has no gain for cost to divide; use one of {takers}")

    @property
    def guess(self) -> int:
        """About how many modes a fit will want, before any is known."""
        return max(self.n_modes or 64, self.n_sensors or 0)

    @property
    def fewest_modes(self) -> int:
        """How many it will want whatever the data are."""
        return max(self.n_modes or 1, (self.n_sensors or 1) if self.placing.sees in ("all", "sensors") else 1)

    @property
    def budget(self) -> int | None:
        return None if self.memory is None else parse_bytes(self.memory)

    @property
    def placing(self) -> Placer:
        if isinstance(self.placer, str):
            return PLACERS[self.placer]
        return Placer(partial(custom, self.placer), "estimate", has_gain=False, is_nested=False)

    def solver_for(self, auto: str) -> str | Callable[..., Any]:
        """The solver, with `auto` for "auto". An option that it would ignore is refused."""
        solver = auto if self.solver == "auto" else self.solver
        for option in ("alpha", "sparsity"):
            if getattr(self, option) is None:
                continue
            if solver not in (takers := [name for name, known in SOLVERS.items() if option in known.options]):
                raise ValueError(f"solver {name_of(solver)!r} takes no {option}; choose a solver from {takers}")
        return solver


def name_of(method: str | Callable[..., Any]) -> str:
    return method if isinstance(method, str) else getattr(method, "__name__", "custom")
