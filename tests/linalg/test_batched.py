"""Batches too large for one call of cuSOLVER give what LAPACK gives."""

import numpy as np
import pytest

import gpurecon as gr
from gpurecon.linalg.batched import factor_each, solve_each


@pytest.mark.parametrize("kind", ["positive definite", "ill-conditioned", "triangular", "complex"])
@pytest.mark.parametrize("size", [257, 600])
def test_large_systems_leave_a_residual_of_rounding(cupy, rng, kind, size):
    roots = rng.normal(size=(9, size, size)) + (1j * rng.normal(size=(9, size, size)) if kind == "complex" else 0)
    roots *= np.geomspace(1, 1e-6 if kind == "ill-conditioned" else 1, size)
    matrices = np.linalg.qr(roots, mode="r") if kind == "triangular" else roots @ roots.conj().mT
    right = matrices @ rng.normal(size=(9, size, 2))
    found = solve_each(cupy.asarray(matrices), cupy.asarray(right)).get()
    assert np.abs(matrices @ found - right).max() < 1e-10 * np.abs(right).max()


@pytest.mark.parametrize("size", [20, 70])
def test_factors(cupy, rng, size):
    matrices = rng.normal(size=(70, size, size))
    left, values, right = gr.to_numpy(tuple(factor_each("svd", cupy.asarray(matrices), full_matrices=False)))
    np.testing.assert_allclose(left * values[:, None] @ right, matrices, atol=1e-10)
    found = factor_each("eigvalsh", cupy.asarray(matrices @ matrices.mT)).get()
    np.testing.assert_allclose(found, values[:, ::-1] ** 2, atol=1e-9)


@pytest.mark.parametrize(
    ("solver", "options"),
    [("basis_pursuit", {}), ("basis_pursuit", {"noise": 0.01}), ("stlsq", {"sparsity": 20}), ("l2", {})],
)
def test_solvers_with_hundreds_of_sensors_and_modes(cupy, rng, solver, options):
    design = rng.normal(size=(270, 300)) * np.geomspace(1, 0.01, 300)
    readings = design @ (rng.normal(size=(300, 10)) * (rng.random((300, 10)) < 0.05))
    readings[np.arange(10), np.arange(10)] = np.nan
    readings[10:, 0] = np.nan
    found, expected = (gr.solve(design, range(270), readings, solver=solver, xp=xp, **options) for xp in (cupy, np))
    np.testing.assert_allclose(found.get()[:, 1:], expected[:, 1:], atol=1e-5)


def test_gaps_in_hundreds_of_modes(cupy, rng):
    X = rng.normal(size=(900, 280))
    gappy = np.where(rng.random((900, 10)) < 0.1, np.nan, X[:, :10])
    found, expected = (gr.pod(X, 270, xp=xp).project(gappy) for xp in (cupy, np))
    np.testing.assert_allclose(found.get(), expected, atol=1e-6)
