"""Regression on modes: a solver finds the coefficients of K fixed patterns that explain the readings."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

from ..backend import Array, namespace
from ..linalg.rank import DOUBLE
from ..solvers import SOLVERS
from ..solvers.custom import custom
from ..solvers.entries import ModeRule, Option, Solver, direct
from .patterns import Patterns
from .protocol import Estimator, Fitted, Split


def _entry(solver: str | Callable[..., Any]) -> Solver:
    return SOLVERS[solver] if isinstance(solver, str) else Solver(direct(partial(custom, solver)))


@dataclass(frozen=True, eq=False)
class FittedRegression(Fitted):
    """`sensing` (P, K) is the patterns as the sensors read them, and `noise_variance` (P,) that of the instruments."""

    solver: str | Callable[..., Any]
    sensing: Array
    noise_variance: Array | None = None
    values: Mapping[str, float] = field(default_factory=dict)
    epsilon: float = DOUBLE

    def solve(self, readings: Array) -> Array:
        return self._prepared(readings)

    def linearised(self) -> Fitted:
        return self if _entry(self.solver).is_linear else replace(self, solver="l2", values={})

    def saved(self) -> dict[str, Any]:
        if not isinstance(self.solver, str):
            raise ValueError(
                "a model with a solver of your own cannot be saved, as the file holds no code; use a named one"
            )
        return super().saved()

    @cached_property
    def _prepared(self) -> Callable[[Array], Array]:
        entry, variance = _entry(self.solver), self.noise_variance
        known = {"noise": None if variance is None else namespace(variance).sqrt(variance), "epsilon": self.epsilon}
        return entry.prepare(self.sensing, **self.values, **{name: known[name] for name in entry.needs})


@dataclass(frozen=True, eq=False, kw_only=True)
class Regression(Estimator):
    """`solver` is a name in `SOLVERS`, or the caller's `f(sensing, readings)`."""

    fitted_type = FittedRegression

    solver: str | Callable[..., Any]

    @property
    def options(self) -> Mapping[str, Option]:
        return _entry(self.solver).options

    @property
    def mode_rule(self) -> ModeRule:
        return _entry(self.solver).mode_rule

    def fit(self, split: Split) -> tuple[Fitted, Patterns]:
        assert split.subspace is not None
        patterns, sensors = split.subspace.patterns, split.sensors
        sensing = patterns.at(sensors).mT
        return FittedRegression(self.solver, sensing, sensors.noise_variance, self.values, self.epsilon), patterns
