"""Figures that describe a wake: u and v as one (2, N, M) array, NaN inside the cylinder."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import CubicSpline

from gpurecon.datasets.wake import SNAPSHOT_INTERVAL, cylinder_wake_coords

Velocity = NDArray[np.floating[Any]]


def strouhal_number(velocity: Velocity) -> float:
    """The shedding frequency, from the times at which v three diameters downstream passes its mean."""
    signal = velocity[1, np.linalg.norm(cylinder_wake_coords() - [3, 0], axis=1).argmin()]
    spline = CubicSpline(SNAPSHOT_INTERVAL * np.arange(signal.size), signal)
    # Every second crossing is in the same direction, a whole period on.
    crossings = spline.solve(signal.mean(), extrapolate=False)[::2]
    return float(1 / np.diff(crossings).mean())


def mode_energies(velocity: Velocity) -> NDArray[np.float64]:
    """Each mode's share of the variance, largest first, in the mean-removed POD of [u; v]."""
    fluid = velocity[np.isfinite(velocity[..., 0])].astype(np.float64)
    variances = np.linalg.svd(fluid - fluid.mean(axis=1, keepdims=True), compute_uv=False) ** 2
    return variances / variances.sum()


def modes_for(energies: NDArray[np.float64], share: float) -> int:
    """The fewest modes that hold this share of the variance."""
    return int(np.searchsorted(np.cumsum(energies), share)) + 1
