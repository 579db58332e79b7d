"""Measurement by random projections."""

from __future__ import annotations

import numpy as np

from ..backend import HostArray
from ..checks import check_count


def random_projection(n_measurements: int, n_points: int, *, seed: int = 0) -> HostArray:
    """A Gaussian measurement matrix, for the option `measurement`.

    Parameters
    ----------
    n_measurements : int
        P, the readings of each snapshot.
    n_points : int
        N, the points of the field.
    seed : int

    Returns
    -------
    numpy.ndarray
        (P, N) independent normal numbers of variance 1 / P, so that on average a snapshot's readings have
        the same sum of squares as the snapshot.

    Examples
    --------
    >>> random_projection(20, 1000).shape
    (20, 1000)
    """
    shape = check_count(n_measurements, "n_measurements"), check_count(n_points, "n_points")
    matrix = np.random.default_rng(seed).standard_normal(shape)
    matrix *= shape[0] ** -0.5
    return matrix
