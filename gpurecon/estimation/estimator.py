"""The small half of a model: from weighted anomalies at the sensors to the coefficients of its patterns."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from ..backend import Array, HostArray, backend_of, namespace, to_host
from ..linalg.basics import adjoint
from ..linalg.decompose import gram_svd
from ..solvers import SOLVERS
from ..solvers.custom import custom


@dataclass(frozen=True, eq=False)
class Estimator:
    """Solves `design` (P, r) a = readings, and returns `mix` (K, r) @ a. `noise` (P,) holds standard errors."""

    solver: str | Callable[[Array, Array], Array]
    design: Array
    mix: Array | None = None
    noise: Array | None = None
    alpha: float | None = None
    sparsity: int | None = None
    rounding: float = 2.3e-16

    def __call__(self, readings: Array) -> Array:
        """(P, T) to (K, T); NaN for a snapshot with no reading at all."""
        xp = namespace(readings)
        return xp.where(xp.all(xp.isnan(readings), axis=0), xp.nan, self._mixed(self._solve(readings)))

    def outage(self, is_down: HostArray, spread: HostArray) -> HostArray:
        """F (K, d): losing the d sensors `is_down` changes the coefficients by F times d standard normal numbers.

        `spread` (P, P) is a factor of the readings' covariance. For a solver that is not linear, this is
        the change in the l2 estimate. All is on the host, since each step is far smaller than a launch.
        """
        host = self._on_host
        change = host._linear(np.where(is_down[:, None], np.nan, spread)) - host._gain @ spread
        # Only what the lost readings feed can change.
        directions = np.linalg.qr(host._gain[:, is_down])[0]
        change = adjoint(directions) @ change
        sizes, turn = gram_svd(change @ adjoint(change))
        return host._mixed(directions @ (turn * sizes))

    @cached_property
    def _on_host(self) -> Estimator:
        design, mix, noise = (
            None if array is None else to_host(array) for array in (self.design, self.mix, self.noise)
        )
        return self if design is self.design else replace(self, design=design, mix=mix, noise=noise)

    def _mixed(self, coefficients: Array) -> Array:
        return coefficients if self.mix is None else self.mix @ coefficients

    def _prepare(self, name: str) -> Callable[[Array], Array]:
        solver = SOLVERS[name]
        return solver.prepare(self.design, **{option: getattr(self, option) for option in solver.options})

    @cached_property
    def _solve(self) -> Callable[[Array], Array]:
        return self._prepare(self.solver) if isinstance(self.solver, str) else partial(custom, self.solver, self.design)

    @cached_property
    def _linear(self) -> Callable[[Array], Array]:
        if isinstance(self.solver, str) and SOLVERS[self.solver].is_linear:
            return self._solve
        return Estimator("l2", self.design, noise=self.noise, rounding=self.rounding)._solve

    @cached_property
    def _gain(self) -> Array:
        return self._linear(backend_of(self.design).eye(self.design.shape[0], self.design.dtype))
