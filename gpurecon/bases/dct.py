"""The discrete cosine basis."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from ..backend import HostArray
from .separable import checked, longest_waves


def dct(shape: int | Sequence[int], n_modes: int | None = None, *, dtype: DTypeLike = np.float64) -> HostArray:
    """Cosines (DCT-II) on a grid, longest wavelength in grid cells first.

    They suit smooth fields that are not periodic.

    Parameters
    ----------
    shape : int or sequence of int
        The lengths of a grid of one to three axes. Its N points are in C order.
    n_modes : int, optional
        How many to build. By default all N, unless they would take more than 2 GiB.
    dtype : float64 or float32

    Returns
    -------
    numpy.ndarray
        (N, K), with orthonormal columns; the first is constant.

    Examples
    --------
    >>> dct((90, 180), 50).shape
    (16200, 50)
    >>> dct(4, 2).T.round(2)
    array([[ 0.5 ,  0.5 ,  0.5 ,  0.5 ],
           [ 0.65,  0.27, -0.27, -0.65]])
    """
    return longest_waves(*checked(shape, n_modes, dtype), dtype, _cosines, lambda orders: orders)


def _cosines(orders: HostArray, length: int) -> HostArray:
    # Whole turns are removed in integers, so that high orders lose no digits.
    phases = np.outer(orders, 2 * np.arange(length) + 1) % (4 * length)
    table = np.cos(np.pi / (2 * length) * np.arange(4 * length))
    return table[phases] * np.sqrt(np.where(orders == 0, 1, 2) / length)[:, None]
