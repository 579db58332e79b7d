"""Solvers: from a design (P, K) and centred readings (P, T), both in double precision, to coefficients (K, T)."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from ..backend import Array
from .basis_pursuit import basis_pursuit
from .cosamp import cosamp
from .l2 import bayes, l2
from .lasso import lasso
from .omp import omp
from .stlsq import stlsq


@dataclass(frozen=True)
class Solver:
    """`prepare(design, **options)` gives a function of the readings; `options` names the keywords it takes."""

    prepare: Callable[..., Callable[[Array], Array]]
    options: tuple[str, ...] = ()
    is_linear: bool = False


def direct(solve: Callable[..., Array], *options: str) -> Solver:
    """A solver `solve(design, readings, **options)` that has nothing to prepare."""

    def prepare(design: Array, **values: Any) -> Callable[[Array], Array]:
        return partial(solve, design, **values)

    return Solver(prepare, options)


SOLVERS = {
    "bayes": Solver(bayes, ("noise",), is_linear=True),
    "l2": Solver(l2, ("alpha", "noise", "rounding"), is_linear=True),
    "cosamp": direct(cosamp, "sparsity"),
    "omp": direct(omp, "sparsity"),
    "lasso": direct(lasso, "alpha"),
    "basis_pursuit": direct(basis_pursuit, "noise"),
    "stlsq": direct(stlsq, "sparsity"),
}
