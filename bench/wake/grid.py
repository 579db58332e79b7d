"""A polar grid around the cylinder: Fourier modes in angle, finite differences in radius."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gpurecon.datasets.wake import CYLINDER_RADIUS

STENCIL = 5
# Radial spacing is proportional to the distance from the wall plus this length.
STRETCH = 1.5


@dataclass(frozen=True)
class Grid:
    """Rings (R,) from the wall outwards, angles (A,), and the (R, R) radial operators."""

    radii: NDArray[np.float64]
    angles: NDArray[np.float64]
    slope: sparse.csr_array
    """d/dr."""
    laplacian: sparse.csr_array
    """The radial part of the Laplacian, d2/dr2 + (1/r) d/dr."""


def polar_grid(refinement: float, far_radius: float) -> Grid:
    """Lay out the grid. At refinement 1 it has 320 angles, and rings 0.021 apart at the wall."""
    extent = np.log1p((far_radius - CYLINDER_RADIUS) / STRETCH)
    n_rings = round(72 * refinement * extent) + 1
    radii = CYLINDER_RADIUS + STRETCH * np.expm1(np.linspace(0, extent, n_rings))
    angles = np.linspace(0, 2 * np.pi, 2 * round(160 * refinement), endpoint=False)
    slope, curvature = _derivatives(radii)
    return Grid(radii, angles, slope, curvature + sparse.diags_array(1 / radii) @ slope)


def _derivatives(radii: NDArray[np.float64]) -> tuple[sparse.csr_array, sparse.csr_array]:
    """First and second derivative of the polynomial through each ring's nearest STENCIL rings."""
    rows = np.arange(radii.size)[:, None]
    columns = np.clip(rows - STENCIL // 2, 0, radii.size - STENCIL) + np.arange(STENCIL)
    taylor = np.linalg.inv((radii[columns] - radii[rows])[:, :, None] ** np.arange(STENCIL))
    places = np.repeat(rows, STENCIL), columns.ravel()
    return sparse.csr_array((taylor[:, 1].ravel(), places)), sparse.csr_array((2 * taylor[:, 2].ravel(), places))
