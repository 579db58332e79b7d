"""The error variance in a gap: a sum of products of what is known of the point and what is known of the gap."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..backend import Array, HostArray, backend_of, namespace
from ..linalg.basics import squared
from .blend import Blend, Evidence
from .pyramid import Pyramid
from .regression import PointFits

_DAMPING = 0.3
_STEPS = 40
_TINY = 1e-30


def point_terms(fits: PointFits, pyramid: Pyramid | None, share: float = 1.0) -> Array:
    """(n, G): what a point's error may be proportional to. The first is its variance.

    Validation saw a `share` of the values, and the counts are brought to that.
    """
    xp = namespace(fits.moments)
    counts, variance, misfit = (fits.moments[row, :, None] for row in range(3))
    counts = xp.maximum(share * counts, 1.0)
    # The more factors there are for each value, the more the misfit understates the error.
    load = xp.minimum(fits.amplitudes.shape[0] / counts, 1.0)
    # A few values understate the variance too, which is 1 at a typical point, and leave the mean uncertain.
    variance = variance * (1 + 2 / counts) + 1 / counts**3
    around = misfit if pyramid is None else pyramid.blurred(pyramid.widely_blurred(misfit))
    terms = [variance, variance * load**4, misfit, misfit * load, around, 1 / counts**2, xp.ones_like(counts)]
    return xp.concat(terms, axis=1)


class Surroundings(NamedTuple):
    """What is known of each gap."""

    isolation: Array
    remoteness: Array
    """In time, as `adjacent.remoteness` gives it."""
    depth: Array
    roughness: Array
    """The mean squared misfit of the estimate at the observed values nearby."""
    trust: Array
    fallback_variance: Array

    @classmethod
    def of(cls, evidence: Evidence, blend: Blend, estimate: Array, remoteness: Array) -> Surroundings:
        xp = namespace(estimate)
        depth = roughness = xp.zeros_like(evidence.seen[:, :1])
        if evidence.pyramid is not None and blend.damping is not None:
            misfit = evidence.seen * squared(estimate - evidence.observed)
            roughness = xp.abs(evidence.pyramid.interpolated(misfit, evidence.cover, _DAMPING, corrections=1))
            depth = evidence.pyramid.depth(evidence.cover)
        return cls(evidence.isolation, remoteness, depth, roughness, evidence.trust, evidence.fallback_variance)

    def terms(self, deepest: float, remotest: float) -> list[Array]:
        """Each rises into a gap and levels off."""
        xp = namespace(self.depth)
        depth = xp.minimum(self.depth, deepest)
        deep = squared(depth / (depth + 3))
        terms = [1.0, self.isolation, depth / (depth + 0.5), deep]
        # The isolation already tells the first level.
        if remotest > 1:
            remote, deeper = xp.minimum(self.remoteness / remotest, 1.0), deep * deep * deep
            terms += [rise * other for rise in (remote, remote * remote * remote) for other in (1.0, deep, deeper)]
        return terms


@dataclass(frozen=True, eq=False)
class ErrorModel:
    """`coefficients` (G + 1, H), none negative, weigh each point term and the roughness, times each gap term."""

    coefficients: HostArray
    deepest: float
    remotest: float
    """No gap counts as deeper, or as more remote in time, than those that were tried."""

    @classmethod
    def of(cls, squares: HostArray, points: HostArray, gaps: Surroundings) -> ErrorModel:
        """The most likely one for the squared errors (m, 1) of hidden values, widened until its bars cover 95%."""
        limits = [float(np.quantile(values, 0.99, method="lower")) for values in (gaps.depth, gaps.remoteness)]
        known = points[:, :1] * gaps.fallback_variance
        left, right = np.hstack([points, gaps.roughness]), np.hstack(np.broadcast_arrays(*gaps.terms(*limits)))
        left, right = left.astype(float), right.astype(float) * gaps.trust**2
        squares = squares + 1e-6 * squares.mean(dtype=float) + _TINY
        sizes = left.T @ right
        coefficients = (sizes > 0) * squares.sum() / sizes.size / (sizes + _TINY)
        # Multiplicative updates raise the Gaussian likelihood and keep the signs (Fevotte and Idier, 2011).
        for _ in range(_STEPS):
            inverse = 1 / (np.einsum("ij,ij->i", left @ coefficients, right)[:, None] + known + _TINY)
            coefficients *= left.T @ (squares * inverse**2 * right) / (left.T @ (inverse * right) + _TINY)
        return cls(coefficients * max(1, np.quantile(squares * inverse, 0.95) / 1.96**2), *limits)

    @classmethod
    def untried(cls) -> ErrorModel:
        """Where no value could be hidden: each point's variance."""
        return cls(np.eye(8, 1) * [1, 0, 0, 0], 0.0, 0.0)

    def variance(self, points: Array, gaps: Surroundings) -> Array:
        """(n, T), from the `points` terms (n, G)."""
        weights = points @ backend_of(points).asarray(self.coefficients[:-1], points.dtype)
        variance = 0.0
        for number, term in enumerate(gaps.terms(self.deepest, self.remotest)):
            variance = variance + term * (
                weights[:, number, None] + float(self.coefficients[-1, number]) * gaps.roughness
            )
        # Doubt of the modes never makes a gap more certain than an ordinary one.
        return namespace(points).maximum(variance, gaps.trust**2 * variance + points[:, :1] * gaps.fallback_variance)
