"""What a solver or an estimator declares in its table entry: its options, and its rule for the number of modes."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from ..backend import Array
from ..checks import check_count, check_number
from ..messages import either, flag, message


class Sizes(NamedTuple):
    """What a default may depend on. `k99` modes hold 99% of the variance."""

    k99: int
    n_sensors: int
    n_modes: int


@dataclass(frozen=True)
class Option:
    """A number that users may set: a keyword of `fit` and `solve`, and a flag of the command.

    `default` may be a rule, which only `fit` can apply. With None the solver's own default holds.
    """

    kind: type[int] | type[float]
    help: str
    default: float | Callable[[Sizes], float] | None = None
    least: float = 0
    counts_modes: bool = False
    """Whether there must be at least this many modes."""

    def checked(self, value: Any, name: str) -> float:
        if self.kind is int:
            return check_count(value, name, int(self.least))
        return check_number(value, name, f"a number of at least {self.least:g}", lambda x: self.least <= x < math.inf)

    def check_fits(self, value: float, name: str, n_modes: int) -> None:
        if self.counts_modes and value > n_modes:
            text = "{0}{1}, but there are only {2} candidate modes; use 1 to {2}"
            raise ValueError(message(text, either(f"{name}=", f"{flag(name)} "), value, n_modes))


@dataclass(frozen=True)
class ModeRule:
    """How many patterns an estimate uses where the caller does not say."""

    of_pod: Callable[[int, int], int | None]
    """From K99 and the number of sensors; None for all that the data hold."""
    per_sensor: float
    """The functions of a generic basis, such as "dct", for each sensor."""


# Never K = P, which gets worse on unseen data as sensors are added.
OVERDETERMINED = ModeRule(lambda k99, n_sensors: max(1, min(k99, n_sensors // 2)), 0.5)
SPARSE = ModeRule(lambda k99, n_sensors: n_sensors, 4)
ALL_MODES = ModeRule(lambda k99, n_sensors: None, 4)


@dataclass(frozen=True)
class Solver:
    """`prepare(sensing (P, K), **options)` gives a function from centred readings (P, T) to coefficients (K, T).

    Both are in double precision, and NaN marks a sensor that was down.
    """

    prepare: Callable[..., Callable[[Array], Array]]
    options: Mapping[str, Option] = field(default_factory=dict)
    mode_rule: ModeRule = OVERDETERMINED
    needs: tuple[str, ...] = ()
    """Further keywords that the library fills in: "noise", the (P,) standard errors, and the data's "epsilon"."""
    is_linear: bool = False


def direct(solve: Callable[..., Array]) -> Callable[..., Callable[[Array], Array]]:
    """As `Solver.prepare`, a `solve(sensing, readings, **options)` that has nothing to prepare."""
    return partial(partial, solve)
