"""The real Fourier basis."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from ..backend import HostArray
from .separable import checked, longest_waves


def fourier(shape: int | Sequence[int], n_modes: int | None = None, *, dtype: DTypeLike = np.float64) -> HostArray:
    """Products of a sine or cosine along each axis of a grid, longest wavelength in grid cells first.

    They suit periodic fields. A plane wave of any phase is a sum of at most 2, 4 or 8 of them, on a grid
    of 1, 2 or 3 axes.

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
    >>> modes = fourier(16, 5)
    >>> wave = np.sin(2 * np.pi * np.arange(16) / 8)
    >>> abs(modes.T @ wave).round(2)
    array([0.  , 0.  , 0.  , 0.  , 2.83])
    """
    return longest_waves(*checked(shape, n_modes, dtype), dtype, _waves, _cycles)


def _cycles(orders: HostArray) -> HostArray:
    """The orders run: constant, cosine and sine of one cycle, cosine and sine of two, and so on."""
    return (orders + 1) // 2


def _waves(orders: HostArray, length: int) -> HostArray:
    cycles, angles = _cycles(orders), 2 * np.pi / length * np.arange(length)
    is_sine = (orders > 0) & (orders % 2 == 0)
    table = np.stack([np.cos(angles), np.sin(angles)])
    waves = table[is_sine.astype(int)[:, None], np.outer(cycles, np.arange(length)) % length]
    has_no_sine = 2 * cycles % length == 0
    return waves * np.sqrt(np.where(has_no_sine, 1, 2) / length)[:, None]
