"""Small expressions that serve real and complex arrays alike."""

from __future__ import annotations

from typing import Any

from ..backend import Array, backend_of, namespace, sum_of_products


def is_complex(array: Array) -> bool:
    xp = namespace(array)
    return bool(array.dtype == xp.complex128 or array.dtype == xp.complex64)


def conj(array: Array) -> Array:
    """The conjugate; a real array is not copied, so that `a.mT @ a` stays a symmetric product."""
    return namespace(array).conj(array) if is_complex(array) else array


def adjoint(array: Array) -> Array:
    return conj(array).mT


def real(array: Array) -> Array:
    return namespace(array).real(array) if is_complex(array) else array


def squared(array: Array) -> Array:
    """|array|^2, element by element."""
    return real(conj(array) * array)


def double(array: Array) -> Array:
    """`array` in float64, or complex128."""
    xp = namespace(array)
    return xp.astype(array, xp.complex128 if is_complex(array) else xp.float64, copy=False)


def cast(array: Array, dtype: Any) -> Array:
    """`dtype` may be NumPy's for any array."""
    return array if array.dtype is dtype else namespace(array).astype(array, backend_of(array).dtype(dtype), copy=False)


def epsilon(array: Array) -> float:
    return float(namespace(array).finfo(array.dtype).eps)


def squared_norms(array: Array) -> Array:
    """The squared length of each column, (..., n)."""
    return real(sum_of_products(conj(array), array, axis=-2))


def row_squares(array: Array) -> Array:
    """The squared length of each row, (..., n)."""
    return real(sum_of_products(conj(array), array, axis=-1))
