"""Orthonormal wavelet bases, through PyWavelets."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..backend import HostArray
from ..checks import needs_extra
from .separable import checked, products


def wavelet(
    shape: int | Sequence[int],
    n_modes: int | None = None,
    *,
    wavelet: str = "db2",
    dtype: DTypeLike = np.float64,
) -> HostArray:
    """Periodic wavelets on a grid of any size, coarsest level first.

    They suit fields with fronts or local features. Each level halves every axis that is still longer than
    one point; an odd length gets one more wavelet at its end. Where all lengths are the same power of two,
    the modes are those of ``pywt.wavedecn`` with ``mode="periodization"``. The finest cover only a few
    points, which point sensors can miss altogether.

    Parameters
    ----------
    shape : int or sequence of int
        The lengths of a grid of one to three axes. Its N points are in C order.
    n_modes : int, optional
        How many to build. By default all N, unless they would take more than 2 GiB.
        A count that ends within a level takes modes spread over the grid.
    wavelet : str
        An orthogonal wavelet of PyWavelets: "haar", "db2", "sym4", "coif1" and the like.
    dtype : float64 or float32

    Returns
    -------
    numpy.ndarray
        (N, K), with orthonormal columns. The first is constant, and the others have mean zero.

    Examples
    --------
    >>> wavelet(4, 2, wavelet="haar").T.round(2)
    array([[ 0.5,  0.5,  0.5,  0.5],
           [ 0.5,  0.5, -0.5, -0.5]])
    """
    grid, count = checked(shape, n_modes, dtype)
    filters = _filters(wavelet)
    factors: list[list[HostArray]] = [[] for _ in grid]
    for depth, orders in _levels(grid, count):
        for factor, length, order in zip(factors, grid, orders, strict=True):
            distinct, which = np.unique(order, return_inverse=True)
            factor.append(_synthesise(distinct, length, depth, filters)[which])
    return products([np.concatenate(factor) for factor in factors], dtype)


def _filters(name: str) -> Any:
    try:
        import pywt
    except ImportError:
        raise ImportError(needs_extra("A wavelet basis", "wavelets")) from None
    # PyWavelets also calls "dmey" orthogonal, but its filter is only an approximation.
    if name not in [known for family in ("haar", "db", "sym", "coif") for known in pywt.wavelist(family)]:
        raise ValueError(
            f"wavelet must name an orthogonal wavelet, such as 'haar', 'db2', 'sym4' or 'coif1'; got {name!r}"
        )
    return pywt.Wavelet(name)


def _levels(grid: tuple[int, ...], count: int) -> Iterator[tuple[int, tuple[HostArray, ...]]]:
    """For each level that the first `count` modes reach, its depth and their order along each axis.

    After `depth` halvings the coarse functions have the lowest orders, and the details follow. A level's
    modes are the products in which at least one factor is a detail.
    """
    deepest = max(grid).bit_length() - 1
    yield deepest, tuple(np.zeros(1, int) for _ in grid)
    for depth in range(deepest, 0, -1):
        coarse, fine = ([max(1, length >> halvings) for length in grid] for halvings in (depth, depth - 1))
        wanted = count - math.prod(coarse)
        if wanted <= 0:
            return
        is_detail = np.ones(fine, bool)
        is_detail[tuple(map(slice, coarse))] = False
        details = np.flatnonzero(is_detail)
        if wanted < len(details):
            details = details[np.arange(wanted) * len(details) // wanted]
        yield depth, np.unravel_index(details, fine)


def _synthesise(orders: HostArray, length: int, depth: int, filters: Any) -> HostArray:
    """(len(orders), length): those functions of one axis after `depth` halvings."""
    import pywt

    # Past an odd length a constant has details near the axis's end. A rotation in the plane of these and
    # the last coarse function moves them into it, and keeps all functions orthonormal.
    constant = np.ones(length)
    rotations: list[tuple[int, HostArray, float]] = []
    while len(rotations) < depth and len(constant) > 1:
        paired = len(constant) // 2 * 2
        coarse, details = pywt.dwt(constant[:paired], filters, "periodization")
        details = np.concatenate([details, constant[paired:]])
        size = float(np.linalg.norm(details))
        rotations.append((len(coarse), details / (size or 1.0), math.atan2(size, coarse[-1])))
        constant = np.append(coarse[:-1], math.hypot(size, coarse[-1]))
    rows = np.zeros((len(orders), length))
    rows[np.arange(len(orders)), orders] = 1.0
    for half, direction, angle in reversed(rotations):
        coarse, details = rows[:, :half], rows[:, half : half + len(direction)]
        last, along = coarse[:, -1].copy(), details @ direction
        coarse[:, -1] = math.cos(angle) * last - math.sin(angle) * along
        details += np.outer(math.sin(angle) * last + (math.cos(angle) - 1) * along, direction)
        rows[:, : 2 * half] = pywt.idwt(coarse, details[:, :half], filters, "periodization")
    return rows
