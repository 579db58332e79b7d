"""Estimators: from the training anomalies at the sensors to a rule that turns readings into a field."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..solvers import SOLVERS
from ..solvers.entries import Option
from .history import History
from .kriging import Kriging
from .protocol import Estimator, Fitted
from .regression import Regression

ESTIMATORS: dict[str, Estimator] = {"bayes": Kriging()}
"""The option `solver` names one of these, or else one of `SOLVERS` for regression on modes."""


def solver_names() -> list[str]:
    return [*ESTIMATORS, *SOLVERS]


def estimator_for(solver: str | Callable[..., Any]) -> Estimator:
    return ESTIMATORS[solver] if isinstance(solver, str) and solver in ESTIMATORS else Regression(solver=solver)


def solver_options() -> dict[str, Option]:
    """The options of all table entries."""
    return {name: option for solver in solver_names() for name, option in estimator_for(solver).options.items()}


def fitted_types() -> dict[str, type[Fitted]]:
    """By the name that a saved model knows them by."""
    others: dict[str, type[Fitted]] = {"regression": Regression.fitted_type, "history": History.fitted_type}
    return {name: entry.fitted_type for name, entry in ESTIMATORS.items()} | others
