"""The options of the public calls, checked once."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import partial
from typing import Any

import numpy as np

from ..backend import plain_number
from ..checks import check_count, check_energy, check_name, check_number, checked_flag, suggestion
from ..decomposition.method import METHODS
from ..estimators import estimator_for, solver_names, solver_options
from ..estimators.protocol import Estimator
from ..messages import keyword, message
from ..placers import PLACERS, Placer
from ..placers.custom import custom
from ..sensors.candidates import SiteOptions
from ..training.options import DataOptions, Demand
from ..training.question import QuestionOptions

DATA_OPTIONS = ("xp", "time_axis", "run_axis", "axes", "center", "weights", "scale", "seed", "memory", "progress")
SITE_OPTIONS = ("coords", "allowed", "existing", "min_distance", "cost", "noise")
# The modes that are made room for, before the spectrum says how many are wanted.
_USUAL_MODES = 64


@dataclass(frozen=True, eq=False, kw_only=True)
class Options(DataOptions, SiteOptions, QuestionOptions):
    """Every option, with the defaults of `fit`, whose docstring says what they mean."""

    n_sensors: int | None = None
    target_rmse: Any = None
    placer: str | Callable[..., Any] = "variance"
    solver: str | Callable[..., Any] = "auto"
    n_modes: int | None = None
    energy: float | None = None
    basis: Any = None
    measurement: Any = None
    season: str | bool | float = "auto"
    history: bool | int = False
    of_solver: Mapping[str, float] = field(default_factory=dict)
    """Those that the entries of the solvers' tables declare, such as `alpha`, where given."""

    @classmethod
    def of(cls, call: str, given: Mapping[str, Any], known: Collection[str] | None = None, **fixed: Any) -> Options:
        """The options that `call` was `given`, of those `known` to it (by default all that are not `fixed`)."""
        declared = solver_options()
        known = known or [name for name in (*option_names(), *declared) if name not in fixed]
        for name in given:
            if name not in known:
                raise TypeError(f"{call} has no option {name!r}{suggestion(name, known)}; it takes {', '.join(known)}")
        of_solver = {name: value for name, value in given.items() if name in declared and value is not None}
        return cls(
            **fixed, **{name: value for name, value in given.items() if name not in declared}, of_solver=of_solver
        )

    @classmethod
    def of_call(cls, call: str, arguments: Mapping[str, Any]) -> Options:
        """From the `locals()` of a call that shows the options in its signature."""
        shown = {name: arguments[name] for name in (*option_names(), *solver_options()) if name in arguments}
        options = cls.of(call, shown | arguments["solver_options"])
        # A mistake in a solver's options should not wait for the data.
        _ = options.estimator
        return options

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            object.__setattr__(self, name, plain_number(value))
        for name in ("n_sensors", "n_modes"):
            if (value := getattr(self, name)) is not None:
                check_count(value, name)
        check_count(self.seed, "seed", least=0)
        if self.energy is not None:
            check_energy(self.energy)
        if self.min_distance is not None:
            check_number(self.min_distance, "min_distance", "a number of at least 0", lambda x: 0 <= x < math.inf)
        object.__setattr__(self, "center", checked_flag(self.center, "center"))
        if self.scale is not None:
            checked_flag(self.scale, "scale")
        if self.n_modes is not None and self.energy is not None:
            raise ValueError(
                message("got `n_modes`={} and `energy`={}; give one of the two", self.n_modes, self.energy)
            )
        if self.basis is not None and self.energy is not None:
            raise ValueError(message("`energy` counts POD modes; with `basis`, give `n_modes` instead"))
        if self.season is not False and self.season != "auto":
            check_number(self.season, "season", '"auto", False, or a period in steps', lambda x: 1 < x < math.inf)
        if not isinstance(self.history, bool | np.bool_):
            check_count(self.history, "history", least=0)
        check_name(self.method, "method", METHODS)
        if not callable(self.placer):
            check_name(self.placer, "placer", PLACERS)
        if not callable(self.solver):
            check_name(self.solver, "solver", ("auto", *solver_names()))
        if self.cost is not None and not self.placer_entry.has_gain:
            takers = [name for name, placer in PLACERS.items() if placer.has_gain]
            text = "`placer` {!r} has no gain for `cost` to divide; use one of {}"
            raise ValueError(message(text, name_of(self.placer), takers))

    @property
    def placer_entry(self) -> Placer:
        if isinstance(self.placer, str):
            return PLACERS[self.placer]
        return Placer(partial(custom, self.placer), "estimate", has_gain=False, is_nested=False)

    @property
    def solver_name(self) -> str:
        return "bayes" if self.solver == "auto" else name_of(self.solver)

    @property
    def estimator(self) -> Estimator:
        """The table's entry, with the options that were given for it. One that it would ignore is refused."""
        entry = estimator_for(self.solver if callable(self.solver) else self.solver_name)
        for name in self.of_solver.keys() - entry.options.keys():
            takers = [solver for solver in solver_names() if name in estimator_for(solver).options]
            text = "`solver` {!r} takes no {}; choose a solver from {}"
            raise ValueError(message(text, self.solver_name, keyword(name), takers))
        return replace(
            entry, values={name: entry.options[name].checked(value, name) for name, value in self.of_solver.items()}
        )

    @property
    def demand(self) -> Demand:
        n_sensors = self.n_sensors or 0
        fewest = max(self.n_modes or 1, n_sensors if self.placer_entry.sees in ("all", "sensors") else 1)
        return Demand(max(self.n_modes or _USUAL_MODES, n_sensors), fewest, n_sensors, self.estimator.is_tuned)


def option_names() -> list[str]:
    return [entry.name for entry in fields(Options) if entry.name != "of_solver"]


def name_of(method: str | Callable[..., Any]) -> str:
    return method if isinstance(method, str) else getattr(method, "__name__", "custom")
