"""The sparse solvers against scikit-learn, SciPy, optimality conditions and exact recovery."""

import functools

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linprog
from sklearn.linear_model import Lasso, orthogonal_mp

from gpurecon.backend import Backend, backend_of, to_host
from gpurecon.solvers.basis_pursuit import basis_pursuit
from gpurecon.solvers.cosamp import cosamp
from gpurecon.solvers.lasso import lasso
from gpurecon.solvers.omp import omp
from gpurecon.solvers.stlsq import stlsq

GREEDY = {"omp": omp, "cosamp": cosamp, "stlsq": stlsq}
EXACT = {name: functools.partial(solver, sparsity=5) for name, solver in GREEDY.items()}
EXACT |= {"basis_pursuit": basis_pursuit}
ALL = EXACT | {"lasso": lasso}
SHAPES = [(20, 40), (24, 24), (40, 15), (10, 50)]

each_kind = pytest.mark.parametrize("kind", [float, complex])
each_shape = pytest.mark.parametrize("shape", SHAPES, ids=str)


def each(solvers):
    return pytest.mark.parametrize("solver", solvers.values(), ids=solvers)


def run(put, solver, sensing, readings, **options):
    sensing = put(sensing)
    result = solver(sensing, put(readings), **options)
    assert (backend_of(result), result.dtype) == (backend_of(sensing), sensing.dtype)
    return to_host(result)


def normal(rng, shape, kind=float):
    return rng.normal(size=shape) + (1j * rng.normal(size=shape) if kind is complex else 0)


def sparse_signals(rng, n_modes, counts, kind=float):
    signals = normal(rng, (n_modes, len(counts)), kind)
    return (signals + np.sign(signals)) * (rng.random(signals.shape).argsort(axis=0) < counts)


def with_outages(rng, readings):
    readings = np.where(rng.random(readings.shape) < 0.1, np.nan, readings)
    readings[0, 0] = np.nan
    return readings


def snapshots(sensing, readings, found):
    for reading, coefficients in zip(readings.T, found.T, strict=True):
        seen = ~np.isnan(reading)
        yield sensing[seen], reading[seen], coefficients


def least_l1_norm(sensing, reading):
    """By linear programming, among the least-squares solutions."""
    rows = scipy.linalg.orth(sensing.T).T
    target = rows @ np.linalg.lstsq(sensing, reading)[0]
    return linprog(np.ones(2 * sensing.shape[1]), A_eq=np.hstack([rows, -rows]), b_eq=target).fun


def assert_subgradient(pull, coefficients, tolerance):
    """`pull` is a subgradient of the l1 norm at `coefficients`, which proves them optimal."""
    assert np.abs(pull).max() < 1 + tolerance
    assert np.vdot(pull, coefficients).real == pytest.approx(np.abs(coefficients).sum(), rel=tolerance)


@each(EXACT)
@each_kind
@pytest.mark.parametrize("shape", [(50, 70), (45, 45), (60, 20)], ids=str)
def test_exact_recovery_with_sensors_down(put, rng, solver, kind, shape):
    sensing, signals = normal(rng, shape, kind), sparse_signals(rng, shape[1], [5, 5, 4, 2, 1, 0], kind)
    found = run(put, solver, sensing, with_outages(rng, sensing @ signals))
    assert_allclose(found, signals, atol=1e-7)
    assert_array_equal(found != 0, signals != 0)


@each_shape
def test_omp_is_scikit_learns(put, rng, shape):
    sensing, readings = normal(rng, shape) * np.logspace(-3, 3, shape[1]), normal(rng, (shape[0], 6))
    norms = np.linalg.norm(sensing, axis=0)
    expected = orthogonal_mp(sensing / norms, readings, n_nonzero_coefs=7) / norms[:, None]
    assert_allclose(run(put, omp, sensing, readings, sparsity=7), expected, rtol=1e-9)


@each(GREEDY)
@each_kind
@each_shape
def test_greedy_results_are_least_squares_on_their_support(rng, solver, kind, shape):
    sensing, readings = normal(rng, shape, kind), with_outages(rng, normal(rng, (shape[0], 8), kind))
    for rows, reading, found in snapshots(sensing, readings, solver(sensing, readings, sparsity=6)):
        assert np.count_nonzero(found) == min(6, len(reading))
        assert_allclose(found[found != 0], np.linalg.lstsq(rows[:, found != 0], reading)[0], atol=1e-9)


@each(GREEDY)
def test_greedy_choice_ignores_column_norms(rng, solver):
    sensing, readings, norms = normal(rng, (40, 60)), normal(rng, (40, 5)), np.logspace(-6, 6, 60)
    expected = solver(sensing, readings, sparsity=4)
    assert_allclose(solver(sensing * norms, readings, sparsity=4) * norms[:, None], expected, atol=1e-10)


@each(GREEDY)
def test_greedy_fit_does_not_square_the_condition_number(solver):
    sensing, signal = np.vander(np.linspace(0, 1, 40), 10), np.resize([1.0, -1.0], (10, 1))
    assert_allclose(solver(sensing, sensing @ signal, sparsity=10), signal, atol=1e-7)


@each(GREEDY)
def test_fewer_readings_than_sparsity(put, rng, solver):
    sensing, readings = normal(rng, (6, 20)), normal(rng, (6, 3))
    readings[2:, 1] = np.nan
    for rows, reading, found in snapshots(sensing, readings, run(put, solver, sensing, readings, sparsity=30)):
        assert np.count_nonzero(found) == len(reading)
        assert_allclose(rows @ found, reading, atol=1e-10)


@each(EXACT)
@each_kind
def test_zero_and_repeated_columns_and_rows(put, rng, solver, kind):
    sensing, signals = normal(rng, (50, 30), kind), sparse_signals(rng, 30, [5] * 4, kind)
    sensing[3], sensing[4] = 0, sensing[5]
    readings = sensing @ signals
    sensing = np.hstack([sensing, -sensing, np.zeros((50, 1)), 1e-17 * normal(rng, (50, 1))])
    found = run(put, solver, sensing, readings)
    assert_allclose(found[:30] - found[30:60], signals, atol=1e-7)
    assert_array_equal(found[60:], 0)


@each(ALL)
def test_nothing_to_explain(put, rng, solver):
    sensing, readings = normal(rng, (8, 12)), normal(rng, (8, 3))
    readings[:, 0], readings[:, 1] = 0, np.nan
    found = run(put, solver, sensing, readings)
    assert_array_equal(found[:, :2], 0)
    assert_allclose(found[:, 2:], solver(sensing, readings[:, 2:]), atol=2e-3)
    assert_array_equal(run(put, solver, 0 * sensing, readings), 0)
    assert run(put, solver, sensing, readings[:, :0]).shape == (12, 0)


@each(ALL)
@pytest.mark.parametrize("unit", [2.0**-600, 2.0**600], ids=["tiny", "huge"])
def test_units_do_not_matter(rng, solver, unit):
    sensing, readings = normal(rng, (12, 20)), normal(rng, (12, 2))
    expected = solver(sensing, readings)
    assert_array_equal(solver(sensing * unit, readings * unit), expected)
    assert_array_equal(solver(sensing, readings * [unit, 1 / unit]), expected * [unit, 1 / unit])


@each(ALL)
def test_chunks_do_not_matter(put, rng, solver, monkeypatch):
    sensing = normal(rng, (14, 16))
    readings = with_outages(rng, sensing @ sparse_signals(rng, 16, [1, 2, 3, 4, 5]))
    expected = solver(sensing, readings)
    monkeypatch.setattr(Backend, "batch_length", lambda self, entries: max(1, 40 // entries))
    assert_allclose(run(put, solver, sensing, readings), expected, atol=1e-3)


@each_shape
@pytest.mark.parametrize("alpha", [0.2, 0.01])
def test_lasso_is_scikit_learns(put, rng, shape, alpha):
    sensing, readings = normal(rng, shape), with_outages(rng, normal(rng, (shape[0], 4)))
    for rows, reading, found in snapshots(sensing, readings, run(put, lasso, sensing, readings, alpha=alpha)):
        expected = Lasso(alpha, fit_intercept=False, tol=1e-12, max_iter=10**6).fit(rows, reading).coef_
        ours, theirs = (np.mean((rows @ a - reading) ** 2) / 2 + alpha * np.abs(a).sum() for a in (found, expected))
        assert ours == pytest.approx(theirs, rel=1e-6)
        assert_allclose(found, expected, atol=2e-3)
        assert_array_equal(found != 0, expected != 0)


@each_kind
@each_shape
@pytest.mark.parametrize("max_rounds", [20, 0], ids=["splitting", "interior"])
def test_default_lasso_is_optimal(rng, kind, shape, max_rounds):
    sensing = normal(rng, shape, kind) * np.logspace(-2, 2, shape[1])
    readings = with_outages(rng, normal(rng, (shape[0], 5), kind))
    for rows, reading, found in snapshots(sensing, readings, lasso(sensing, readings, max_rounds=max_rounds)):
        penalty = 1e-3 * np.abs(rows.conj().T @ reading).max()
        assert_subgradient(rows.conj().T @ (reading - rows @ found) / penalty, found, 1e-2)


def test_complex_lasso_on_orthonormal_columns_shrinks(put, rng):
    sensing, signals = np.linalg.qr(normal(rng, (10, 6), complex))[0], normal(rng, (6, 4), complex)
    expected = np.sign(signals) * np.maximum(np.abs(signals) - 1, 0)
    assert_allclose(run(put, lasso, sensing, sensing @ signals, alpha=0.1), expected, atol=1e-5)


@pytest.mark.parametrize("alpha", [10.0, 1e308])
def test_large_alpha_leaves_nothing(rng, alpha):
    assert_array_equal(lasso(normal(rng, (8, 12)) * 1e-3, normal(rng, (8, 3)) * 1e-3, alpha=alpha), 0)


@each_shape
@pytest.mark.parametrize("rank", [None, 6])
@each({"basis_pursuit": basis_pursuit, "lasso": functools.partial(lasso, alpha=0.0)})
def test_least_l1_is_linprogs(put, rng, solver, shape, rank):
    sensing = normal(rng, shape) if rank is None else normal(rng, (shape[0], rank)) @ normal(rng, (rank, shape[1]))
    readings = with_outages(rng, normal(rng, (shape[0], 3)))
    for rows, reading, found in snapshots(sensing, readings, run(put, solver, sensing, readings)):
        assert np.abs(found).sum() == pytest.approx(least_l1_norm(rows, reading), rel=1e-7)
        assert_allclose(rows.T @ (reading - rows @ found), 0, atol=1e-5)


@each_kind
@pytest.mark.parametrize("shape", [(20, 40), (24, 24), (30, 26)], ids=str)
def test_denoising_is_optimal_at_the_expected_residual(put, rng, kind, shape):
    sensing, noise = normal(rng, shape, kind), rng.uniform(0.02, 0.2, shape[0])
    readings = sensing @ sparse_signals(rng, shape[1], [3, 4, 5], kind) + noise[:, None] * normal(rng, (shape[0], 3))
    readings = with_outages(rng, readings)
    found = run(put, basis_pursuit, sensing, readings, noise=put(noise))
    for rows, reading, coefficients in snapshots(sensing / noise[:, None], readings / noise[:, None], found):
        residual = reading - rows @ coefficients
        assert np.mean(np.abs(residual) ** 2) == pytest.approx(1, rel=1e-4)
        pull = rows.conj().T @ residual
        assert_subgradient(pull / np.abs(pull).max(), coefficients, 1e-3)


@pytest.mark.parametrize("factors", [np.logspace(-5, 5, 24), np.logspace(-4, 4, 20)[:, None]], ids=["columns", "rows"])
def test_basis_pursuit_meets_the_readings_of_a_graded_design(rng, factors):
    sensing, readings = normal(rng, (20, 24)) * factors, normal(rng, (20, 6))
    assert_allclose(sensing @ basis_pursuit(sensing, readings), readings, atol=1e-5)


def test_denoising_at_its_limits(rng):
    wide, tall, readings = normal(rng, (12, 20)), normal(rng, (12, 4)), normal(rng, (12, 3))
    assert_array_equal(basis_pursuit(wide, readings, noise=np.full(12, 1e200)), 0)
    assert_allclose(basis_pursuit(wide, readings, noise=np.zeros(12)), basis_pursuit(wide, readings))
    assert_allclose(basis_pursuit(tall, readings, noise=np.full(12, 1e-3)), np.linalg.lstsq(tall, readings)[0])
    residual = readings - wide @ basis_pursuit(wide, readings, noise=np.repeat([0.0, 0.1], 6))
    assert np.abs(residual[:6]).max() < 1e-6 < np.abs(residual[6:]).min()


@pytest.mark.parametrize(
    ("name", "limits"),
    [
        ("cosamp", {"max_rounds": 1}),
        ("lasso", {"max_rounds": 0, "max_iterations": 3}),
        ("basis_pursuit", {"max_iterations": 3}),
    ],
)
def test_failure_to_converge_is_counted(rng, name, limits):
    with pytest.warns(RuntimeWarning, match=f"{name} did not converge for 2 of 3 snapshots"):
        found = ALL[name](normal(rng, (20, 40)), normal(rng, (20, 3)) * [1, 0, 1], **limits)
    assert np.isfinite(found).all()


@pytest.mark.parametrize("n_sensors", [20, 60, 90])
def test_ocean_modes_converge(data_dir, rng, n_sensors):
    xarray = pytest.importorskip("xarray")
    field = xarray.load_dataset(data_dir / "ersst_v5_monthly.nc").sst.values.reshape(128, -1).T.astype(float)
    field = field[~np.isnan(field[:, 0])]
    field -= field[:, :96].mean(axis=1, keepdims=True)
    modes = np.linalg.svd(field[:, :96], full_matrices=False)[0][:, :60]
    sensors = rng.choice(len(field), n_sensors, replace=False)
    sensing, readings = modes[sensors], with_outages(rng, field[sensors, 96:])
    for solver in [*ALL.values(), functools.partial(basis_pursuit, noise=np.full(n_sensors, 0.3))]:
        assert np.nanstd(readings - sensing @ solver(sensing, readings)) < 0.5 * np.nanstd(readings)
    for rows, reading, found in snapshots(sensing, readings, basis_pursuit(sensing, readings)):
        assert np.abs(found).sum() == pytest.approx(least_l1_norm(rows, reading), rel=1e-6)
