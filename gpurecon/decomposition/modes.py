"""From a spectrum to its modes: what both POD methods share."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np

from ..backend import Array, HostArray, Runner, namespace, take, to_host
from ..linalg.basics import cast, conj, double, or_one
from .anomalies import Anomalies


@dataclass(frozen=True, eq=False)
class Spectrum:
    """Falling singular `values`, of which the first `resolved` can be trusted, and the data's sum of squares."""

    values: HostArray
    total: float
    resolved: int

    def modes_for(self, energy: float) -> int:
        """The fewest modes that hold this share of the variance; one more than there are values if none do."""
        return 1 + (len(self.values) if energy >= 1 else int(self.shares.searchsorted(energy * (1 - 1e-9))))

    def found_for(self, energy: float) -> int:
        """The same, but no more than there are values."""
        return min(self.modes_for(energy), len(self.values))

    def std(self, count: int, degrees: int) -> HostArray:
        """The standard deviations of the first `count` modes' coefficients."""
        return self.values[:count] / degrees**0.5

    @cached_property
    def shares(self) -> HostArray:
        """Cumulative, of the variance."""
        return np.minimum(np.cumsum(self.values**2) / self.total, 1.0)


Wanted: TypeAlias = Callable[[Spectrum], int]
"""How many modes the caller needs, given a spectrum. More than the rank gives the rank."""


@dataclass(frozen=True, eq=False)
class Decomposition:
    """`modes` (K, n) in the caller's units, and `coefficients` (K, M) in double precision."""

    modes: Array
    coefficients: Array
    spectrum: Spectrum
    method: str
    excess_error: float = 0.0
    """By what share the projection error is estimated to exceed the least possible."""
    weights: Array | None = None
    """(M, r), if known: the sums of the snapshots that give all resolved modes, formed or not."""

    def oriented(self, count: int) -> Decomposition:
        """The first `count` modes, each turned in place until it has a positive product with one fixed vector.

        That vector is positive, so a mode of one sign comes out positive, and irregular, so a symmetric field
        gives no ties.
        """
        modes, xp, runner = self.modes[:count, :], namespace(self.modes), Runner.beside(self.modes)
        reference = double(runner.home.arange(modes.shape[1])) ** 2 * 0.6180339887498949
        reference -= xp.floor(reference) - 0.1
        (products,) = runner.run(_product_block, None, points=[modes, cast(reference, modes.dtype)], combine=["sum"])
        sizes = xp.abs(products)
        phases = xp.where(sizes > 0, products, 1) / or_one(sizes)
        runner.run(_turn_block, None, points=[modes], shared=[cast(conj(phases), modes.dtype)], combine=[])
        coefficients = self.coefficients[:count, :]
        coefficients *= phases[:, None]
        return replace(self, modes=modes, coefficients=coefficients)


def left_vectors(anomalies: Anomalies, weights: Array, *, precise: bool, transposed: bool) -> tuple[Array, float]:
    """(D @ weights)' as (K, n), and how far it is from orthonormal. With `transposed`, the same for (scale D)'."""
    weights = weights if precise else cast(weights, anomalies.mean.dtype)
    # Rounding spoils the last modes first, and after a deflation some early ones. Those are checked against the rest.
    count = weights.shape[1]
    checked = np.unique(np.maximum([count // 9, count // 3, count - 3, count - 2, count - 1], 0))
    vectors, products = anomalies.run(
        _project_block,
        points=[None if transposed else anomalies.scale],
        shared=[weights.mT, anomalies.matrix.dtype, checked],
        combine=["join", "sum"],
        precise=precise,
        weighted=transposed,
        transposed=transposed,
        least=2 * weights.shape[1],
        step="forming the modes",
    )
    return vectors, float(np.abs(to_host(products) - np.eye(count)[checked]).max())


def is_orthonormal(defect: float, anomalies: Anomalies) -> bool:
    """A margin inside the promise of 1e-3 in float32 and 1e-9 in float64."""
    return defect < (3e-4 if anomalies.is_single else 1e-10)


def orthonormalized(vectors: Array, scale: Array | None, runner: Runner) -> Array:
    """Cholesky QR of nearly orthonormal rows. Each is corrected by the earlier ones only."""
    xp = namespace(vectors)
    (products,) = runner.run(_products_block, None, points=[vectors, scale], combine=["sum"])
    correction = cast(xp.linalg.inv(xp.linalg.cholesky(products)), vectors.dtype)
    return runner.run(_correct_block, None, points=[vectors], shared=[correction], combine=["join"])[0]


def unweighted(modes: Array, weights: Callable[[], Array], anomalies: Anomalies) -> Array:
    """Weighted `modes` (K, n) in the caller's units. Where the weight is zero they are D @ `weights()`."""
    xp, scale = namespace(modes), anomalies.scale
    if scale is not None:
        modes = modes / or_one(scale)
        is_unweighted = to_host(scale) == 0
        if is_unweighted.any():
            direct = (anomalies.rows(np.flatnonzero(is_unweighted), weighted=False) @ weights()).mT
            modes = xp.where(scale > 0, modes, take(direct, np.maximum(np.cumsum(is_unweighted) - 1, 0), axis=1))
    return anomalies.runner.contiguous(cast(modes, anomalies.mean.dtype))


def _product_block(modes: Array, reference: Array) -> tuple[Array]:
    return (modes @ reference,)


def _turn_block(modes: Array, phases: Array) -> tuple[()]:
    modes *= phases[:, None]
    return ()


def _project_block(
    block: Array, scale: Array | None, weights: Array, dtype: object, checked: Array
) -> tuple[Array, Array]:
    vectors = weights @ block.mT
    some = conj(take(vectors, checked))
    return cast(vectors, dtype), (some if scale is None else some * scale * scale) @ vectors.mT


def _products_block(vectors: Array, scale: Array | None) -> tuple[Array]:
    vectors = double(vectors if scale is None else vectors * scale)
    return (vectors @ conj(vectors).mT,)


def _correct_block(vectors: Array, correction: Array) -> tuple[Array]:
    return (correction @ vectors,)
