"""Tapers, which damp the false correlations that a short record shows between distant points."""

from __future__ import annotations

from typing import NamedTuple

from ..backend import Array, namespace
from .basics import cast, conj, real_dtype, squared_norms


class Taper(NamedTuple):
    """exp(-distance / length) if `length` is set, else 1 - weight + weight correlation^2."""

    length: float = 0.0
    weight: float = 0.0

    def by_distance(self, distances: Array | None) -> Array | None:
        """The factors, if they depend on distance alone and so serve every fold."""
        return None if distances is None else namespace(distances).exp(distances * (-1 / self.length))

    def apply(self, products: Array, factors: Array | None, left: Array | None, right: Array) -> Array:
        """Taper `products` (..., n, P) by `factors`, or else by correlation; `left` and `right` are sums of squares."""
        if factors is not None or left is None:
            return products * factors
        xp = namespace(products)
        # A point that is constant has correlation 0.
        inverse = [1 / xp.sqrt(xp.where(own > 0, own, xp.inf)) for own in (left, right)]
        correlations = products * (inverse[0] * self.weight**0.5)[..., :, None]
        correlations *= inverse[1][..., None, :]
        correlations *= conj(correlations)
        correlations += 1 - self.weight
        correlations *= products
        return correlations


def distances(left: Array | None, right: Array | None, like: Array) -> Array | None:
    """Between the columns of `left` (d, n) and `right` (d, P), in the real dtype of `like`; None without positions."""
    if left is None or right is None:
        return None
    xp = namespace(left)
    # |a - b|^2 in one product, in double precision because its terms cancel for neighbours.
    origin = right[:, :1]
    left, right = left - origin, right - origin
    left = xp.concat([left, squared_norms(left)[None, :], xp.ones_like(left[:1, :])])
    right = xp.concat([-2 * right, xp.ones_like(right[:1, :]), squared_norms(right)[None, :]])
    return xp.sqrt(xp.abs(cast(left.mT @ right, real_dtype(like))))
