"""Simulate the cylinder wake, pack it, and print its figures and what the packing loses."""

import argparse
from pathlib import Path

import numpy as np

from bench.wake.measures import Velocity, mode_energies, modes_for, strouhal_number
from bench.wake.pack import N_MODES, pack
from bench.wake.solver import Flow, Real, simulate
from gpurecon.datasets import wake


def record(flow: Flow, spin_up: float, n_snapshots: int = wake.N_SNAPSHOTS) -> Real:
    """u and v, (2, N, M), at the points of the data set, and NaN inside the cylinder."""
    points = wake.cylinder_wake_coords()
    fluid = np.hypot(*points.T) > wake.CYLINDER_RADIUS
    velocity = np.full((2, len(points), n_snapshots), np.nan)
    for index, snapshot in zip(range(n_snapshots), simulate(flow, points[fluid], spin_up), strict=False):
        velocity[:, fluid, index] = snapshot
    return velocity


def report(velocity: Velocity, stored: Velocity) -> None:
    """Print the figures of the simulated wake, and how far the stored one is from it."""
    energies = mode_energies(velocity)
    spread = np.sqrt(np.nanmean(velocity.var(axis=-1)))
    error = stored - velocity
    print(f"Strouhal number: {strouhal_number(velocity):.5f}")
    print(f"K95: {modes_for(energies, 0.95)}, K99: {modes_for(energies, 0.99)}")
    print("Share of the variance in the first 1 to 8 modes:", np.cumsum(energies[:8]).round(5))
    print(f"RMS fluctuation: {spread:.5f}")
    print(f"RMS error of truncation to {N_MODES} modes: {spread * np.sqrt(energies[N_MODES:].sum()):.2e}")
    print(f"RMS error as stored: {np.sqrt(np.nanmean(error**2)):.2e}, largest: {np.nanmax(np.abs(error)):.2e}")


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m bench.wake",
        description=__doc__,
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    parser.add_argument("output", type=Path, help="the .npz file to write")
    parser.add_argument("--refinement", type=float, default=1, help="scales the number of rings and angles")
    parser.add_argument("--far-radius", type=float, default=160, help="the outer ring, in diameters")
    parser.add_argument("--spin-up", type=float, default=200, help="the time of the first snapshot")
    options = parser.parse_args()
    if not options.output.parent.is_dir():
        parser.error(f"there is no folder {options.output.parent} to write to")
    velocity = record(Flow(options.refinement, options.far_radius), options.spin_up)
    archive = pack(velocity)
    np.savez_compressed(options.output, allow_pickle=False, **archive)
    report(velocity, wake.unpack(archive))


if __name__ == "__main__":
    main()
