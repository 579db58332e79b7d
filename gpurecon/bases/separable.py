"""Bases on a grid whose modes are products of one function along each axis."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import DTypeLike

from ..backend import HostArray
from ..checks import check_count

_MOST_BYTES_UNASKED = 2**31


def checked(shape: int | Sequence[int], n_modes: int | None, dtype: DTypeLike) -> tuple[tuple[int, ...], int]:
    """The grid's lengths and the number of modes to build."""
    lengths = [shape] if np.ndim(shape) == 0 else shape
    if np.ndim(lengths) != 1 or not 1 <= np.size(lengths) <= 3:
        raise ValueError(f"shape must be the 1 to 3 lengths of a grid, such as (90, 180); got {shape!r}")
    grid = tuple(check_count(length, "each length in shape") for length in lengths)  # type: ignore[union-attr]
    if np.dtype(dtype) not in (np.float32, np.float64):
        raise ValueError(f"dtype must be float32 or float64; got {np.dtype(dtype)}")
    n_points = math.prod(grid)
    if n_modes is None:
        mode_bytes = n_points * np.dtype(dtype).itemsize
        if n_points * mode_bytes > _MOST_BYTES_UNASKED:
            raise ValueError(
                f"all {n_points:,} modes of a grid of shape {grid} would take {n_points * mode_bytes / 1e9:,.1f} GB "
                f"of memory; give n_modes (each mode takes {mode_bytes / 1e6:,.2f} MB)"
            )
        return grid, n_points
    if check_count(n_modes, "n_modes") > n_points:
        raise ValueError(f"n_modes is {n_modes}, but a grid of shape {grid} has only {n_points} modes")
    return grid, int(n_modes)


def products(factors: Sequence[HostArray], dtype: DTypeLike) -> HostArray:
    """(N, K): column k is the outer product of row k of each (K, length) factor, in C order."""
    count = len(factors[0])
    leading = np.ones((count, 1))
    for factor in factors[:-1]:
        leading = (leading[:, :, None] * factor[:, None, :]).reshape(count, -1)
    modes = np.empty((count, leading.shape[1], factors[-1].shape[1]), dtype)
    np.multiply(leading[:, :, None], factors[-1][:, None, :], out=modes)
    return modes.reshape(count, -1).T


def longest_waves(
    grid: tuple[int, ...],
    count: int,
    dtype: DTypeLike,
    waves: Callable[[HostArray, int], HostArray],
    frequency: Callable[[HostArray], HostArray],
) -> HostArray:
    """(N, `count`): the products of waves with the least wavenumber, taking grid cells as square.

    `waves(orders, length)` gives those functions of one axis as rows, and `frequency(orders)`, which
    never falls, is in proportion to how often they repeat along it.
    """
    # A mode comes after all those of lower order on an axis, so no order reaches `count`.
    squares = [(frequency(np.arange(min(length, count))) / length) ** 2 for length in grid]
    wavenumbers = sum(np.ix_(*squares), np.zeros(()))
    orders = np.unravel_index(np.argsort(wavenumbers, axis=None, kind="stable")[:count], wavenumbers.shape)
    return products([waves(order, length) for order, length in zip(orders, grid, strict=True)], dtype)
