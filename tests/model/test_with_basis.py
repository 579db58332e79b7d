"""`place` and `solve`, and bases and measurements that the caller gives."""

import numpy as np
import pytest
import scipy.linalg

import gpurecon as gr
from gpurecon import to_numpy
from gpurecon.solvers import SOLVERS
from tests.fields_for_tests import low_rank, rms, smooth


def test_place_on_arrays_and_batches(put, rng):
    bases = rng.normal(size=(3, 80, 6))
    bases[:, :9] = np.nan
    expected = [9 + scipy.linalg.qr(basis[9:].T, pivoting=True)[2][:6] for basis in bases]
    np.testing.assert_array_equal(gr.place(put(bases), 6, placer="qr"), expected)
    np.testing.assert_array_equal(gr.place(put(bases), 9), [gr.place(put(basis), 9) for basis in bases])
    bases[0, 20, 1] = np.inf
    with pytest.raises(ValueError, match="inf"):
        gr.place(put(bases[0]))


def test_solve_takes_raw_readings(put, rng):
    X = low_rank(rng, (90, 30), 4, 290)
    basis = gr.pod(put(X), weights=rng.uniform(1, 2, 90))
    sensors = gr.place(basis, 7)
    for solver in ("l2", "bayes", "auto"):
        np.testing.assert_allclose(
            to_numpy(gr.solve(basis, sensors, put(X[sensors]), solver=solver)), to_numpy(basis.coefficients), atol=1e-9
        )
    assert gr.solve(basis, sensors, X[sensors, 0]).shape == (4,)


def test_auto_follows_the_papers_rule(put, rng):
    basis, coefficients = gr.bases.dct((8, 16)), np.zeros(128)
    coefficients[[3, 40, 77]] = 2, -1, 0.5
    sensors = rng.choice(128, 40, replace=False)
    readings = basis[sensors] @ coefficients
    np.testing.assert_allclose(
        to_numpy(gr.solve(put(basis), sensors, readings, solver="auto", sparsity=3)), coefficients, atol=1e-9
    )
    least_norm = np.linalg.pinv(basis[sensors]) @ readings
    for options in ({}, {"sparsity": 128}):
        np.testing.assert_allclose(
            to_numpy(gr.solve(put(basis), sensors, readings, solver="auto", **options)), least_norm, atol=1e-9
        )
    matrix = gr.bases.random_projection(40, 128)
    found = gr.solve(put(basis), None, matrix @ basis @ coefficients, measurement=matrix, solver="basis_pursuit")
    np.testing.assert_allclose(to_numpy(found), coefficients, atol=1e-6)
    with pytest.raises(ValueError, match="needs sparsity"):
        gr.solve(basis, sensors, readings, solver="omp")


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("basis", [None, "dct"])
def test_every_solver_fits(put, rng, solver, basis):
    X = smooth(rng, 100, 90, length=0.2, noise=0.01)[0]
    model = gr.fit(put(X[:, :60]), 24, solver=solver, basis=basis, n_modes=20)
    readings = X[model.sensors, 60:]
    readings[2, ::3] = np.nan
    error = rms(to_numpy(model.predict(put(readings))) - X[:, 60:])
    assert error < 0.2
    assert model.expected_rmse == pytest.approx(error, rel=0.6)


@pytest.mark.parametrize("placer", ["variance", "deim", "qr"])
@pytest.mark.parametrize("solver", ["bayes", "l2"])
def test_a_basis_of_ones_own_need_not_be_orthonormal(put, rng, placer, solver):
    basis = rng.normal(size=(80, 4)) * [1, 10, 0.1, 3] + 1
    X = basis @ rng.normal(size=(4, 30)) + 5
    options = {"placer": placer, "solver": solver, "weights": rng.uniform(1, 2, 80)}
    for given in (put(basis), gr.pod(X)):
        np.testing.assert_allclose(to_numpy(gr.reconstruct(put(X), 6, basis=given, **options).field), X, atol=1e-8)


def test_a_library_of_regimes(rng):
    regimes = [low_rank(rng, (150, 30), 3) for _ in range(3)]
    library = gr.bases.library([gr.pod(regime) for regime in regimes])
    sensors = gr.place(library, 20, placer="qr")
    coefficients = gr.solve(library, sensors, regimes[1][sensors], solver="l2")
    np.testing.assert_allclose(library @ coefficients, regimes[1], atol=1e-8)


@pytest.mark.parametrize("options", [{}, {"solver": "l2", "n_modes": 4}, {"noise": 1e-9}])
def test_measurement_by_a_matrix(put, rng, options):
    X, matrix = low_rank(rng, (100, 50), 4, 3), gr.bases.random_projection(8, 100)
    model = gr.fit(put(X[:, :40]), measurement=matrix, **options)
    np.testing.assert_allclose(to_numpy(model.measure(put(X))), matrix @ X)
    np.testing.assert_allclose(to_numpy(model.predict(matrix @ X[:, 40:])), X[:, 40:], atol=1e-7)
    assert model.expected_rmse < 1e-6


def test_callables(rng):
    X = smooth(rng, 100, 40)[0]

    def evenly(modes, count):
        return np.linspace(0, len(modes) - 1, count).astype(int)

    def least_squares(design, readings):
        return np.linalg.lstsq(design, readings)[0]

    result = gr.reconstruct(X, 12, placer=evenly, solver=least_squares, n_modes=6)
    expected = gr.reconstruct(X, 12, existing=evenly(X, 12), solver="l2", n_modes=6)
    np.testing.assert_allclose(result.field, expected.field)
    assert "by evenly; solver least_squares" in repr(result)
    readings = result.model.measure(X)
    readings[3, 5:9] = np.nan
    np.testing.assert_allclose(result.model.predict(readings), expected.model.predict(readings))
