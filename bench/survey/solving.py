"""`solve`. The sparse solvers get at most 100 snapshots, on a design of unit columns."""

import numpy as np
from scipy.optimize import linprog

import gpurecon as gr
from bench import plain
from bench.survey.case import call


@call("solve l2")
def _l2(case):
    modes, mean, sensors, readings = case.parts
    rivals = {"lstsq": lambda: np.linalg.lstsq(modes[sensors], readings - mean[sensors])}
    return lambda: gr.solve(case.model.basis, sensors, readings), rivals


def _sampled(case):
    sensors = case.model.sensors
    design = case.basis.modes[sensors].astype(float)
    readings = (case.X[sensors, :100] - case.basis.mean[sensors, None]).astype(float)
    return design / np.linalg.norm(design, axis=0), readings, max(2, case.count // 10)


def _solving(design, readings, solver, **options):
    sensors = np.arange(len(design))
    return lambda: gr.solve(design, sensors, readings, solver=solver, **options)


@call("solve omp")
def _omp(case):
    from sklearn.linear_model import orthogonal_mp_gram

    design, readings, size = _sampled(case)
    rivals = {"scikit-learn": lambda: orthogonal_mp_gram(design.T @ design, design.T @ readings, n_nonzero_coefs=size)}
    return _solving(design, readings, "omp", sparsity=size), rivals


@call("solve cosamp")
def _cosamp(case):
    design, readings, size = _sampled(case)
    rivals = {"NumPy loop": lambda: [plain.cosamp(design, own, size) for own in readings.T]}
    return _solving(design, readings, "cosamp", sparsity=size), rivals


@call("solve stlsq")
def _stlsq(case):
    design, readings, size = _sampled(case)
    rivals = {"NumPy loop": lambda: [plain.stlsq(design, own, size) for own in readings.T]}
    return _solving(design, readings, "stlsq", sparsity=size), rivals


@call("solve lasso")
def _lasso(case):
    from sklearn.linear_model import Lasso

    design, readings, _ = _sampled(case)
    alpha = 0.03 * np.abs(design.T @ readings).max() / len(design)
    rivals = {"scikit-learn": lambda: Lasso(alpha, fit_intercept=False, precompute=True).fit(design, readings)}
    return _solving(design, readings, "lasso", alpha=alpha), rivals


@call("solve basis_pursuit")
def _basis_pursuit(case):
    design, readings = (part[: case.count // 2] for part in _sampled(case)[:2])
    both, ones = np.hstack([design, -design]), np.ones(2 * case.count)
    rivals = {"SciPy linprog": lambda: [linprog(ones, A_eq=both, b_eq=own) for own in readings.T]}
    return _solving(design, readings, "basis_pursuit"), rivals
