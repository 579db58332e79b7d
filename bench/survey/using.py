"""The methods of a fitted model and of its basis, and the metrics."""

import numpy as np

import gpurecon as gr
from bench import plain
from bench.survey.case import call

LAYOUTS = ["float64", "Fortran order"]


@call("measure")
def _measure(case):
    return lambda: case.model.measure(case.X), {"indexing": lambda: case.X[case.parts[2]]}


@call("predict")
def _predict(case):
    readings = case.parts[3]
    return lambda: case.model.predict(readings), {"lstsq + product": lambda: plain.rebuilt(*case.parts)}


@call("predict, with std")
def _with_std(case):
    readings, bars = case.parts[3], case.model.predict(case.parts[3][:, 0], return_std=True)[1]
    rivals = {"lstsq + product": lambda: (plain.rebuilt(*case.parts), np.repeat(bars[:, None], case.X.shape[1], 1))}
    return lambda: case.model.predict(readings, return_std=True), rivals


@call("score", LAYOUTS)
def _score(case):
    return lambda: case.model.score(case.X), {"NumPy": lambda: np.linalg.norm(plain.rebuilt(*case.parts) - case.X)}


@call("fill")
def _fill(case):
    (modes, mean), gappy = case.parts[:2], case.hidden(0.2)[:, :50].copy()

    def loop():
        for values in (gappy - mean).T:
            seen = modes[is_seen := ~np.isnan(values)]
            np.where(is_seen, values, modes @ np.linalg.solve(seen.T @ seen, seen.T @ values[is_seen]))

    return lambda: case.model.fill(gappy), {"NumPy loop": loop}


@call("save and load")
def _storage(case):
    assert case.model.expected_rmse > 0  # The error bars are computed on first use, which is not saving.
    path, plain_path = case.path("model.npz"), case.path("arrays.npz")

    def ours():
        case.model.save(path)
        gr.load(path)

    def bare():
        np.savez(plain_path, *case.parts)
        with np.load(plain_path) as arrays:
            dict(arrays)

    return ours, {"np.savez": bare}


@call("project")
def _project(case):
    modes, mean = case.parts[:2]
    return lambda: case.model.basis.project(case.X), {"NumPy": lambda: modes.T @ (case.X - mean)}


@call("expand")
def _expand(case):
    (modes, mean), basis = case.parts[:2], case.model.basis

    def product():
        field = modes @ basis.coefficients
        field += mean

    return lambda: basis.expand(basis.coefficients), {"NumPy": product}


@call("metrics.eps2")
def _eps2(case):
    modes, mean = case.parts[:2]

    def ratio():
        anomalies = case.X - mean
        best = np.linalg.norm(anomalies - modes @ (modes.T @ anomalies))
        return (np.linalg.norm(plain.rebuilt(*case.parts) - case.X) / best) ** 2

    return lambda: gr.metrics.eps2(case.model, case.X), {"NumPy": ratio}


@call("metrics.condition_number")
def _condition(case):
    modes, _, sensors, _ = case.parts
    return lambda: gr.metrics.condition_number(case.model), {"NumPy": lambda: np.linalg.cond(modes[sensors])}
