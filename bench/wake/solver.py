"""Incompressible flow past a cylinder, in streamfunction and vorticity.

The diameter and the free stream are 1. With u_r = (1/r) dpsi/dtheta and u_theta = -dpsi/dr,

    laplacian(psi) = -omega,        domega/dt + u . grad(omega) = laplacian(viscosity * omega).

Both fields are held as (rings, wavenumbers) arrays of Fourier coefficients in angle.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy import fft, sparse
from scipy.interpolate import RectBivariateSpline
from scipy.sparse.linalg import splu

from bench.wake.grid import STENCIL, Grid, polar_grid
from gpurecon.datasets.wake import SNAPSHOT_INTERVAL

Real = NDArray[np.float64]
Spectrum = NDArray[np.complex128]

REYNOLDS = 100
SPONGE_RADIUS = 25


class Flow:
    """The discrete equations on one grid."""

    def __init__(self, refinement: float, far_radius: float) -> None:
        self.grid = grid = polar_grid(refinement, far_radius)
        radii = grid.radii[:, None]
        # Wavenumbers per unit of arc length, so that (1/r) d/dtheta is a product with i times this.
        wavenumbers = np.arange(grid.angles.size // 2) / radii
        self.along_arc, self.arc_curvature = 1j * wavenumbers, wavenumbers**2
        # Small rings hold far shorter waves than the flow has, and these would set the time step.
        self.resolved = wavenumbers <= 80 * refinement
        # Extra viscosity smooths the vortices away before they reach rings too coarse to carry them.
        self.viscosity = (1 + (np.maximum(radii - SPONGE_RADIUS, 0) / 5) ** 2) / REYNOLDS
        self.poisson = splu(_poisson_matrix(grid), permc_spec="NATURAL")
        # Weights that give psi'' at the wall from the next rings, where psi = psi' = 0 on it.
        heights = radii[1:STENCIL] - radii[0]
        self.wall_curvature = 2 * np.linalg.inv(heights ** np.arange(2, STENCIL + 1))[0]
        self.wall_slope = grid.slope[[0]].toarray()[0, :STENCIL]
        # Explicit diffusion at the wall limits the step on fine grids, advection on coarse ones.
        self.steps_per_snapshot = int(np.ceil(max(16 * refinement**2, 10 * refinement)))

    def kick(self) -> Spectrum:
        """Vorticity to start from: a vortex behind the cylinder, which sets off the shedding early."""
        positions = self.grid.radii[:, None] * np.exp(1j * self.grid.angles)
        return self._to_spectrum(4 * np.exp(-((np.abs(positions - 1.5) / 0.4) ** 2)))

    def streamfunction(self, vorticity: Spectrum) -> Spectrum:
        """Solve the Poisson equation, with no flow through the wall and the free stream far away."""
        source = -vorticity.T
        source[:, [0, -1]] = 0
        # The free stream r sin(theta) has the coefficient -i r / 2, so psi' + psi / r = -i.
        source[1, -1] = -1j
        parts = self.poisson.solve(np.stack([source.real, source.imag]).reshape(2, -1).T)
        return np.ascontiguousarray((parts[:, 0] + 1j * parts[:, 1]).reshape(source.shape).T)

    def tendency(self, vorticity: Spectrum) -> Spectrum:
        """The rate of change of the vorticity. Its first and last rings are boundary values."""
        stream = self.streamfunction(vorticity)
        vorticity = vorticity.copy()
        vorticity[0] = -self.wall_curvature @ stream[1:STENCIL]
        # The pressure is single-valued round the wall only if no net vorticity diffuses out of it.
        vorticity[0, 0] = -self.wall_slope[1:] @ vorticity[1:STENCIL, 0] / self.wall_slope[0]
        advection = self._to_grid(self.along_arc * stream) * self._to_grid(_apply(self.grid.slope, vorticity))
        advection -= self._to_grid(_apply(self.grid.slope, stream)) * self._to_grid(self.along_arc * vorticity)
        vorticity *= self.viscosity
        rate = _apply(self.grid.laplacian, vorticity) - self.arc_curvature * vorticity
        rate -= self._to_spectrum(advection)
        rate[[0, -1]] = 0
        return rate * self.resolved

    def advance(self, vorticity: Spectrum) -> Spectrum:
        """Go on to the next snapshot, by the classical Runge-Kutta method."""
        step = SNAPSHOT_INTERVAL / self.steps_per_snapshot
        for _ in range(self.steps_per_snapshot):
            first = self.tendency(vorticity)
            second = self.tendency(vorticity + step / 2 * first)
            third = self.tendency(vorticity + step / 2 * second)
            fourth = self.tendency(vorticity + step * third)
            vorticity = vorticity + step / 6 * (first + 2 * (second + third) + fourth)
        return vorticity

    def velocity(self, vorticity: Spectrum, points: Real) -> Real:
        """u and v, (2, N), at (N, 2) points: the curl of a quintic spline through the streamfunction."""
        stream = self._to_grid(self.streamfunction(vorticity))
        # A quarter of a turn more on either side of the angles in use makes the spline periodic.
        half_turn = self.grid.angles.size // 2
        stream = np.pad(stream, [(0, 0), (half_turn, 0)], mode="wrap")
        angles = self.grid.angles[1] * np.arange(stream.shape[1]) - np.pi
        spline = RectBivariateSpline(self.grid.radii, angles, stream, kx=5, ky=5)
        positions = points[:, 0] + 1j * points[:, 1]
        radius, angle = np.abs(positions), (np.angle(positions) + np.pi / 2) % (2 * np.pi) - np.pi / 2
        polar = spline.ev(radius, angle, dy=1) / radius - 1j * spline.ev(radius, angle, dx=1)
        cartesian = polar * positions / radius
        return np.stack([cartesian.real, cartesian.imag])

    def _to_grid(self, spectrum: Spectrum) -> Real:
        return fft.irfft(spectrum, n=self.grid.angles.size, norm="forward")

    def _to_spectrum(self, values: Real) -> Spectrum:
        # The Nyquist mode has no derivative, and is dropped.
        return fft.rfft(values, norm="forward")[:, :-1]


def simulate(flow: Flow, points: Real, spin_up: float) -> Iterator[Real]:
    """Yield u and v, (2, N), at the (N, 2) points for one snapshot after another, from time `spin_up`."""
    vorticity = flow.kick()
    for _ in range(round(spin_up / SNAPSHOT_INTERVAL)):
        vorticity = flow.advance(vorticity)
    while True:
        yield flow.velocity(vorticity, points)
        vorticity = flow.advance(vorticity)


def _poisson_matrix(grid: Grid) -> sparse.csc_array:
    """The Laplacian, one banded block for each wavenumber, with boundary conditions in the end rows."""
    laplacian, slope = grid.laplacian.toarray(), grid.slope.toarray()
    identity = np.eye(grid.radii.size)
    blocks = []
    for wavenumber in range(grid.angles.size // 2):
        block = laplacian - np.diag((wavenumber / grid.radii) ** 2)
        block[0] = identity[0]
        # Outside the grid each mode decays as r^-m, as in unbounded potential flow. The mean mode
        # has no such condition, and takes no slip at the wall in its place.
        block[-1] = slope[-1] + wavenumber / grid.radii[-1] * identity[-1] if wavenumber else slope[0]
        blocks.append(sparse.csc_array(block))
    return sparse.block_diag(blocks, format="csc")


def _apply(operator: sparse.csr_array, spectrum: Spectrum) -> Spectrum:
    """A real radial operator times a spectrum, without promoting the operator to complex."""
    return (operator @ spectrum.view(np.float64)).view(np.complex128)
