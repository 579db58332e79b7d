"""How an estimate is made from training data, for the whole record and for each fold alike."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from ..backend import Array, Axis, HostArray, backend_of, namespace, take, to_host
from ..linalg.basics import adjoint, row_squares
from ..linalg.decompose import gram_svd, svd
from ..linalg.taper import Taper, distances
from .estimator import Estimator
from .folds import Fold


@dataclass(frozen=True, eq=False)
class Points:
    """A few points, weighted and in double precision.

    `values` (n, M) are their anomalies, each rounded by about `rounding`. `positions` (d, n), the `patterns`
    (K, n) of a basis that is given, and the instruments' `noise` (n,), a variance, may be absent.
    """

    values: Array
    positions: Array | None = None
    patterns: Array | None = None
    noise: Array | None = None
    rounding: float = 0.0

    def subset(self, index: HostArray) -> Points:
        per_point = (
            None if own is None else take(own, index, axis=-1) for own in (self.positions, self.patterns, self.noise)
        )
        positions, patterns, noise = per_point
        return Points(take(self.values, index), positions, patterns, noise, self.rounding)


class Frame(NamedTuple):
    """K patterns that an estimate must stay inside, and the training snapshots' `coefficients` (K, M) in them.

    The patterns are anomalies times `temporal` (M, K), or, without that, those that the points carry.
    """

    coefficients: Array
    temporal: Array | None = None

    def at(self, points: Points) -> Array:
        """The patterns at `points`, (n, K)."""
        if self.temporal is not None:
            return points.values @ self.temporal
        assert points.patterns is not None
        return points.patterns.mT


@dataclass(frozen=True, eq=False)
class Recipe:
    """`n_modes` of None leaves the Bayesian estimate all that the data hold; `ridge` is its v beyond stated noise."""

    solver: str | Callable[[Array, Array], Array]
    epsilon: float
    n_modes: int | None = None
    alpha: float | None = None
    sparsity: int | None = None
    ridge: float = 0.0
    taper: Taper | None = None

    def build(self, fold: Fold, sensors: Points, frame: Frame | None) -> tuple[Estimator, Array | None]:
        """The estimator, and the temporal weights (M, K) that make its patterns from anomalies.

        Without weights the patterns are those of the frame, or with a taper the tapered products with the sensors.
        """
        xp = namespace(sensors.values)
        if self.solver != "bayes":
            assert frame is not None
            noise = None if sensors.noise is None else xp.sqrt(sensors.noise)
            estimator = Estimator(self.solver, frame.at(sensors), None, noise, self.alpha, self.sparsity, self.epsilon)
            return estimator, frame.temporal

        own, root = loadings(fold, sensors, frame), fold.degrees**0.5
        noise = xp.sqrt(
            self.ridge + (xp.zeros_like(row_squares(own[:, :0])) if sensors.noise is None else sensors.noise)
        )
        if self.taper is not None:
            factors = self.taper.by_distance(distances(sensors.positions, sensors.positions, own))
            values, left = gram_svd(tapered_products(self.taper, own, factors))
            rank = _rank(values, 0.0, 1e-7)
            values, left = xp.maximum(values[:rank], 1e-150), left[:, :rank]
            return Estimator("bayes", left * (values / root), left / (values * root), noise), None
        left, values, right = svd(own, self.ridge * fold.degrees)
        floor = sensors.rounding * (own.shape[0] ** 0.5 + own.shape[1] ** 0.5)
        rank = _rank(values, floor, max(16 * self.epsilon, 1e-7 if self.ridge else 1e-13))
        design, temporal = left[:, :rank] * (values[:rank] / root), adjoint(right[:rank, :]) / root
        if frame is None:
            return Estimator("bayes", design, None, noise), temporal
        return Estimator("bayes", design, frame.coefficients @ temporal, noise), frame.temporal


def loadings(fold: Fold, sensors: Points, frame: Frame | None) -> Array:
    """The sensors' training anomalies (P, M), as far as the frame holds them."""
    return fold.training(sensors.values) if frame is None else frame.at(sensors) @ frame.coefficients


def tapered_products(taper: Taper, values: Array, factors: Array | None) -> Array:
    """The tapered `values @ values'`, a few rows at a time. `factors` are the taper's by distance, if it has any."""
    backend, size, squares = backend_of(values), values.shape[0], row_squares(values)
    products, step = backend.empty((size, size), values.dtype), backend.batch_length(2 * size)
    for rows in Axis.of([size]).spans(step):
        own = None if factors is None else factors[rows, :]
        products[rows, :] = taper.apply(values[rows, :] @ adjoint(values), own, squares[rows], squares)
    return products


def _rank(values: Array, floor: float, share: float) -> int:
    sizes = to_host(values)
    return max(1, int((sizes > floor + share * sizes[0]).sum()))
