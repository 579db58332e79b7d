"""Covariance localisation: a taper damps the false correlations that a short record shows between distant points."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeAlias

from ..backend import Array, Axis, backend_of, namespace
from .basics import adjoint, cast, conj, real_dtype, row_squares, squared_norms

Localise: TypeAlias = Callable[..., Array]
"""`localise(products (..., m, n), left (..., m), right (..., n), rows=)` tapers the products of two sets of points.

`left` and `right` are their sums of squares, which only a taper by correlation reads. `rows` is the slice of the
first set that `products` holds, by default all.
"""


class Taper(NamedTuple):
    """exp(-distance / length) if `length` is set, else 1 - weight + weight |correlation|^2."""

    length: float = 0.0
    weight: float = 0.0

    def over(self, distances: Array | None) -> Localise:
        """For two sets of points that are these `distances` apart. The factors then serve every fold."""
        if distances is None or not self.length:
            return partial(_by_correlation, self.weight)
        return partial(_by_factors, namespace(distances).exp(distances * (-1 / self.length)))


def _by_factors(factors: Array, products: Array, left: Array, right: Array, rows: slice = slice(None)) -> Array:
    return products * factors[rows, :]


def _by_correlation(weight: float, products: Array, left: Array, right: Array, rows: slice = slice(None)) -> Array:
    xp = namespace(products)
    # A point that is constant has correlation 0.
    inverse = [1 / xp.sqrt(xp.where(squares > 0, squares, xp.inf)) for squares in (left[..., rows], right)]
    correlations = products * (inverse[0] * weight**0.5)[..., :, None]
    correlations *= inverse[1][..., None, :]
    correlations *= conj(correlations)
    correlations += 1 - weight
    correlations *= products
    return correlations


def tapered_gram(values: Array, localise: Localise) -> Array:
    """The tapered `values @ values'`, a few rows at a time."""
    backend, size, squares = backend_of(values), values.shape[0], row_squares(values)
    products = backend.empty((size, size), values.dtype)
    for rows in Axis.of([size]).spans(backend.batch_length(2 * size)):
        products[rows, :] = localise(values[rows, :] @ adjoint(values), squares, squares, rows)
    return products


def distances(left: Array | None, right: Array | None, like: Array) -> Array | None:
    """Between the columns of `left` (d, m) and `right` (d, n), in the real dtype of `like`; None without positions."""
    if left is None or right is None:
        return None
    xp = namespace(left)
    # |a - b|^2 in one product, in double precision because its terms cancel for neighbours.
    origin = left[:, :1]
    left, right = left - origin, right - origin
    left = xp.concat([-2 * left, squared_norms(left)[None, :], xp.ones_like(left[:1, :])])
    right = xp.concat([right, xp.ones_like(right[:1, :]), squared_norms(right)[None, :]])
    return xp.sqrt(xp.abs(cast(left.mT @ right, real_dtype(like))))
