"""Operations that the standard can express, but that NumPy and CuPy do much faster in their own words."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .namespace import Array, backend_of, namespace

_LONG_COLUMN = 2**14


def _is_numpy_like(array: Array) -> bool:
    return hasattr(array, "strides")


def _is_by_columns(array: Array) -> bool:
    """Whether `array` is a matrix whose columns lie along memory, as a block of time-first data does."""
    return array.ndim == 2 and _is_numpy_like(array) and abs(array.strides[0]) < abs(array.strides[1])


def along_memory(operation: Callable[..., Array], matrix: Array, *others: Array) -> Array:
    """The element-wise `operation(matrix, *others)` on 2-D arrays, with its result in the memory order of `matrix`.

    NumPy does so unasked. CuPy's threads always follow C order, and would read any other matrix across its memory.
    """
    if type(matrix) is not np.ndarray and _is_by_columns(matrix):
        return operation(matrix.T, *(other.T for other in others)).T
    return operation(matrix, *others)


def assign(target: Array, values: Array) -> Array:
    target[...] = values
    return target


def concat_like(matrices: list[Array], axis: int) -> Array:
    """`matrices` joined along `axis`, in the memory order of the first."""
    xp = namespace(matrices[0])
    if _is_by_columns(matrices[0]):
        return xp.concat([matrix.T for matrix in matrices], axis=1 - axis).T
    return xp.concat(matrices, axis=axis)


def extremes(matrix: Array) -> tuple[float, float]:
    """The least and the greatest value of a real `matrix`; NaN if any is."""
    xp = namespace(matrix)
    if xp is np or not _is_numpy_like(matrix) or matrix.flags.c_contiguous or matrix.flags.f_contiguous:
        return float(xp.min(matrix)), float(xp.max(matrix))
    # CuPy gives each result of a strided reduction one thread block, so there must be many.
    axis = int(matrix.shape[1] < matrix.shape[0])
    return float(xp.min(xp.min(matrix, axis=axis))), float(xp.max(xp.max(matrix, axis=axis)))


def take(array: Array, index: Any, axis: int = 0) -> Array:
    """`array` at the 1-D integer `index` (host or device) along `axis`. CuPy does not check its range."""
    index = backend_of(array).asarray(index)
    if isinstance(array, np.ndarray) and len(index) >= 256 and (runs := _long_runs(array, index, axis)):
        return np.concatenate([array[(slice(None),) * (axis % 2) + (run,)] for run in runs], axis=axis)
    # np.take first copies a strided array whole; indexing does not.
    if _is_numpy_like(array) and not array.flags.c_contiguous:
        if array.ndim == 2 and array.flags.f_contiguous:
            return take(array.T, index, 1 - axis % 2).T
        return array[(slice(None),) * (axis % array.ndim) + (index,)]
    return namespace(array).take(array, index, axis=axis)


def compress(array: Array, mask: Any, axis: int = 0) -> Array:
    """`array` where the 1-D `mask` (host or device) holds along `axis`."""
    backend = backend_of(array)
    return take(array, backend.xp.nonzero(backend.asarray(mask))[0], axis)


def expand_masked(values: Array, mask: Any) -> Array:
    """The reverse of `compress` along the last axis, with NaN where `mask` does not hold."""
    backend = backend_of(values)
    xp, mask = backend.xp, backend.asarray(mask)
    blank = xp.full((*values.shape[:-1], 1), np.nan, dtype=values.dtype, device=backend.device)
    index = xp.where(mask, xp.cumulative_sum(xp.astype(mask, xp.int64)), 0)
    return take(xp.concat([blank, values], axis=-1), index, axis=-1)


def _long_runs(array: Array, index: Array, axis: int) -> list[slice]:
    """`index` as slices, if few and along a host matrix's memory. Sea comes in runs, which copy far faster."""
    if array.ndim != 2 or min(array.shape) < 16 or array.strides[axis] != array.itemsize:
        return []
    breaks = np.flatnonzero(np.diff(index) != 1) + 1
    if len(breaks) > len(index) // 32:
        return []
    return list(map(slice, index[np.append(0, breaks)], index[np.append(breaks - 1, -1)] + 1))


def matmul_into(target: Array, left: Array, right: Array) -> Array:
    """Write `left @ right` into `target`, with no temporary where the library allows."""
    if _is_numpy_like(target):
        # BLAS writes rows, so a target in Fortran order takes the transposed product.
        if _is_by_columns(target):
            return matmul_into(target.T, right.T, left.T).T
        if left.shape[1] == 1:
            return namespace(target).multiply(left, right, out=target)
        return namespace(target).matmul(left, right, out=target)
    return assign(target, left @ right)


def largest(values: Array, count: int) -> Array:
    """The indices of the `count` largest of the 1-D `values`, in rising order of index."""
    xp = namespace(values)
    rest = values.shape[0] - count
    order = xp.argpartition(values, rest) if _is_numpy_like(values) else xp.argsort(values)
    return xp.sort(order[rest:])


def column(array: Array, index: Any) -> Array:
    """`array[..., index]` with the last axis kept: one int, or one index for each matrix of a batch."""
    if isinstance(index, int):
        return array[..., index : index + 1]
    xp = namespace(array)
    index = xp.reshape(index, (-1,) + (1,) * (array.ndim - 1))
    if _is_numpy_like(array) and array.flags.c_contiguous:
        # CuPy's take_along_axis makes an index for every axis, in twice as many calls.
        starts = xp.arange(0, array.size, array.shape[-1]).reshape(*array.shape[:-1], 1)
        return xp.take(array.reshape(-1), starts + index)
    return xp.take_along_axis(array, xp.broadcast_to(index, (*array.shape[:-1], 1)), axis=array.ndim - 1)


def matmul_like(model: Array, left: Array, right: Array) -> Array:
    """`left @ right` in the memory order of `model`, so that combining the two runs along memory."""
    if _is_by_columns(model):
        return (right.T @ left.T).T
    return left @ right


def sum_of_products(left: Array, right: Array, axis: int) -> Array:
    """The sum of `left * right` along the last axis (-1) or the one before (-2)."""
    is_host, (length, width) = isinstance(left, np.ndarray), left.shape[-2:]
    if not is_host and _is_by_columns(left):
        return sum_of_products(left.T, right.T, -3 - axis)
    if axis == -2 and length > (_LONG_COLUMN if is_host else width):
        # Down long columns a product is faster than either library's sum, and loses fewer digits.
        return backend_of(left).ones(length, left.dtype) @ (left * right)
    if is_host:
        return np.einsum("...ij,...ij->..." + "ji"[axis], left, right)
    return namespace(left).sum(left * right, axis=axis)


def matmul_few(left: Array, right: Array) -> Array:
    """`left @ right` for two or three rows. On the host one at a time is faster, as BLAS then does not copy `right`."""
    if isinstance(left, np.ndarray):
        return (left[..., None, :] @ right[..., None, :, :])[..., 0, :]
    return left @ right


def limit(values: Array, low: Array | float | None, high: Array | float | None) -> Array:
    """The matrix `values` brought between `low` and `high`, in place where the library allows."""
    if low is None and high is None:
        return values
    if not _is_numpy_like(values):
        return namespace(values).clip(values, low, high)
    is_turned = type(values) is not np.ndarray and _is_by_columns(values)
    arrays: list[Any] = [values, low, high]
    view, *ends = (getattr(array, "T", array) if is_turned else array for array in arrays)
    view.clip(*ends, out=view)
    return values
