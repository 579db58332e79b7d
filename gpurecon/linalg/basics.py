"""Small expressions that serve real and complex arrays alike."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..backend import Array, along_memory, backend_of, host_dtype, namespace, sum_of_products

_REAL, _COMPLEX = np.dtype(np.float64), np.dtype(np.complex128)


def is_complex(array: Array) -> bool:
    return host_dtype(array).kind == "c"


def conj(array: Array) -> Array:
    """The conjugate; a real array is not copied, so that `a.mT @ a` stays a symmetric product."""
    return along_memory(namespace(array).conj, array) if is_complex(array) else array


def adjoint(array: Array) -> Array:
    return conj(array).mT


def real(array: Array) -> Array:
    return namespace(array).real(array) if is_complex(array) else array


def squared(array: Array) -> Array:
    """|array|^2, element by element."""
    return real(array) ** 2 + namespace(array).imag(array) ** 2 if is_complex(array) else array * array


def double(array: Array) -> Array:
    """`array` in float64, or complex128."""
    return cast(array, _COMPLEX if is_complex(array) else _REAL)


def cast(array: Array, dtype: Any) -> Array:
    """`dtype` may be NumPy's for any array."""
    if type(array) is np.ndarray:
        return array.astype(dtype, copy=False)
    return namespace(array).astype(array, backend_of(array).dtype(dtype), copy=False)


def real_dtype(array: Array) -> Any:
    return real(array[..., :0]).dtype if is_complex(array) else array.dtype


def double_dtype(array: Array) -> Any:
    return backend_of(array).dtype(_COMPLEX if is_complex(array) else _REAL)


def or_one(sizes: Array) -> Array:
    """`sizes` made safe to divide by."""
    return namespace(sizes).where(sizes > 0, sizes, 1.0)


def epsilon(array: Array) -> float:
    return float(namespace(array).finfo(array.dtype).eps)


def is_single(array: Array) -> bool:
    return epsilon(array) > 1e-10


def squared_norms(array: Array) -> Array:
    """The squared length of each column, (..., n)."""
    return _summed_squares(array, -2)


def row_squares(array: Array) -> Array:
    """The squared length of each row, (..., n)."""
    return _summed_squares(array, -1)


def _summed_squares(array: Array, axis: int) -> Array:
    sums = sum_of_products(conj(array), array, axis)
    # The real part would be a strided view, which CuPy reduces on one thread block.
    return namespace(sums).abs(sums) if is_complex(sums) else sums


def padded_stack(matrices: list[Array]) -> Array:
    """`matrices` as one batch, with zeros where one has fewer rows or columns than another."""
    shape = (len(matrices), *(max(sides) for sides in zip(*(matrix.shape for matrix in matrices), strict=True)))
    stack = backend_of(matrices[0]).zeros(shape, matrices[0].dtype)
    for number, matrix in enumerate(matrices):
        stack[number, : matrix.shape[0], : matrix.shape[1]] = matrix
    return stack
