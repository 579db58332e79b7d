"""Small singular value problems, solved through Gram matrices."""

from __future__ import annotations

import numpy as np

from ..backend import Array, backend_of, namespace, small_algebra, to_host
from .basics import adjoint, cast, double, real
from .batched import factor_each
from .rank import TINY, rank, tolerance

_ITERATED_FROM, _ITERATIONS = 300, 5


def subspace_size(count: int) -> int:
    """How many vectors to iterate on, to find `count`."""
    return count + max(10, count // 8)


def gram_svd(gram: Array) -> tuple[Array, Array]:
    """The falling singular values and the right vectors of a matrix with this Gram matrix."""
    xp = namespace(gram)
    with small_algebra(gram):
        values, vectors = factor_each("eigh", gram)
    return xp.sqrt(xp.maximum(values[..., ::-1], 0.0)), vectors[..., ::-1]


def graded_gram_svd(gram: Array, lengths: Array) -> tuple[Array, Array]:
    """As `gram_svd`, but right for tiny values too if the columns are near orthogonal and of about these `lengths`."""
    xp = namespace(gram)
    values, vectors = gram_svd(gram / (lengths[:, None] * lengths))
    _, values, right = xp.linalg.svd(values[:, None] * adjoint(vectors) * lengths, full_matrices=False)
    return values, adjoint(right)


def leading_svd(array: Array, most: int) -> tuple[Array, Array]:
    """Up to `most` singular values of `array`, as far as its Gram matrix tells, and their right vectors as columns.

    A few of many come from a fixed number of subspace iterations, so they are approximate where the spectrum is flat.
    """
    is_wide = array.shape[0] < array.shape[1]
    gram, size = array @ adjoint(array) if is_wide else adjoint(array) @ array, subspace_size(most)
    if gram.shape[0] > max(3 * size, _ITERATED_FROM):
        span = backend_of(gram).asarray(np.random.default_rng(0).normal(size=(gram.shape[0], size)), gram.dtype)
        for _ in range(_ITERATIONS):
            span = orthonormal(gram @ span)
        values, vectors = gram_svd(adjoint(span) @ gram @ span)
        vectors = span @ vectors
    else:
        values, vectors = gram_svd(gram)
    count = min(most, rank(values, tolerance(from_gram=True, digits=1)))
    values, vectors = values[:count], vectors[:, :count]
    return values, (adjoint(array) @ vectors / cast(values, vectors.dtype) if is_wide else vectors)


def svd(array: Array, penalty: float = 0.0) -> tuple[Array, Array, Array]:
    """U, s and V' of a small matrix. Several times faster by its Gram matrix, where that loses under six digits.

    With a `penalty`, only s^2 + penalty need be accurate, and the vectors of values far below it are not.
    """
    xp = namespace(array)
    if array.shape[0] < array.shape[1]:
        left, values, right = svd(adjoint(array), penalty)
        return adjoint(right), values, adjoint(left)
    values, right = gram_svd(adjoint(array) @ array)
    sizes = to_host(values)
    if sizes[-1] ** 2 + penalty <= (tolerance(from_gram=True, digits=4) * sizes[0]) ** 2 or not sizes[0]:
        return tuple(xp.linalg.svd(array, full_matrices=False))
    return (
        array @ right / xp.maximum(values, tolerance(from_gram=True, digits=-1) * float(sizes[0])),
        values,
        adjoint(right),
    )


def orthonormal(array: Array) -> Array:
    """The Q of a tall matrix's QR factorisation; by Cholesky, which is far faster, if its columns are well apart."""
    xp, gram = namespace(array), adjoint(array) @ array
    lengths = xp.sqrt(xp.maximum(real(xp.linalg.diagonal(gram)), TINY))
    gram = gram / lengths[:, None] / lengths
    if float(xp.linalg.eigvalsh(gram)[0]) > 1e-4:
        return array @ (adjoint(xp.linalg.inv(xp.linalg.cholesky(gram))) / lengths[:, None])
    return xp.linalg.qr(array)[0]


def regression(values: Array, courses: Array) -> Array:
    """(K, n): the least-squares coefficients of each row of `values` (n, M) on `courses` (K, M)."""
    inverse = namespace(courses).linalg.pinv(double(courses), rtol=tolerance(from_gram=True))
    return (values @ cast(inverse, values.dtype)).mT
