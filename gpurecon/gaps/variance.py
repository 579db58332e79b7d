"""The error variance in a gap: a sum of products of what is known of the point and what is known of the gap."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..backend import Array, HostArray, backend_of, namespace
from .blend import Blend, Evidence
from .pyramid import Pyramid
from .regression import PointFits

_STEPS = 60
_TINY = 1e-30


def point_terms(fits: PointFits, pyramid: Pyramid | None) -> Array:
    """(n, G): what a point's error may be proportional to. The first is its variance."""
    xp = namespace(fits.moments)
    counts, variance, misfit = (fits.moments[row, :, None] for row in range(3))
    # The more factors there are for each value, the more the misfit understates the error.
    load = xp.clip(fits.amplitudes.shape[0] / counts, max=1.0)
    # A few values understate the variance too, which is 1 at a typical point.
    variance = variance + 1 / counts**3
    around = misfit if pyramid is None else pyramid.blurred(pyramid.widely_blurred(misfit))
    terms = [variance, variance * load**4, misfit, misfit * load, around, 1 / counts**2, xp.ones_like(counts)]
    return xp.concat(terms, axis=1)


def depth_of(evidence: Evidence, blend: Blend) -> Array:
    if evidence.pyramid is None or blend.damping is None:
        return namespace(evidence.seen).zeros_like(evidence.seen)
    return evidence.pyramid.depth(evidence.cover)


def _gap_terms(isolation: Array, depth: Array) -> list[Array]:
    """Each rises into a gap and levels off."""
    return [1.0, isolation, depth / (depth + 0.5), (depth / (depth + 3)) ** 2]


@dataclass(frozen=True, eq=False)
class ErrorModel:
    """`coefficients` (G, H), none negative, of each point term times each gap term. No gap counts as deeper than those
    that were tried."""

    coefficients: HostArray
    deepest: float

    @classmethod
    def of(
        cls, squares: HostArray, points: HostArray, isolation: HostArray, depth: HostArray, known: HostArray
    ) -> ErrorModel:
        """The most likely one for the squared errors of m hidden values, of whose variances a part is `known`."""
        gaps = np.stack(np.broadcast_arrays(*_gap_terms(isolation, depth)), axis=1)
        terms = (points[:, :, None] * gaps[:, None, :]).reshape(len(squares), -1).astype(float)
        squares = squares + 1e-6 * squares.mean() + _TINY
        coefficients = squares.mean() / terms.shape[1] / (terms.mean(axis=0) + _TINY) * terms.any(axis=0)
        # Multiplicative updates raise the Gaussian likelihood and keep the signs (Fevotte and Idier, 2011).
        for _ in range(_STEPS):
            inverse = 1 / (terms @ coefficients + known + _TINY)
            coefficients *= (squares * inverse**2) @ terms / (inverse @ terms + _TINY)
        return cls(coefficients.reshape(points.shape[1], -1), float(np.quantile(depth, 0.99)))

    @classmethod
    def untried(cls) -> ErrorModel:
        """Where no value could be hidden: each point's variance."""
        coefficients = np.zeros((7, 4))
        coefficients[0, 0] = 1
        return cls(coefficients, 0.0)

    def variance(self, points: Array, isolation: Array, depth: Array) -> Array:
        """(n, T), from the `points` terms (n, G)."""
        xp = namespace(points)
        weights = points @ backend_of(points).asarray(self.coefficients, points.dtype)
        terms = _gap_terms(isolation, xp.clip(depth, max=self.deepest))
        return sum(weights[:, number, None] * term for number, term in enumerate(terms))
