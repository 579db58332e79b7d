"""The calls for a particular question: one index, a list of sites, the sensors' past, reports and regimes."""

import numpy as np

import gpurecon as gr
from bench import peers, plain
from bench.survey.case import call


def _box(case):
    return np.arange(len(case.X)) < len(case.X) // 20


@call("fit, focus")
def _focus(case):
    from sklearn.linear_model import OrthogonalMatchingPursuit

    box, count = _box(case), min(case.count, 10)
    pursuit = OrthogonalMatchingPursuit(n_nonzero_coefs=count, precompute=False)
    rivals = {"scikit-learn OMP": lambda: pursuit.fit(case.X.T, case.X[box].mean(axis=0))}
    return lambda: gr.fit(case.X, count, time_axis=1, outputs={"box": box}, focus="box"), rivals


@call("fit, candidates")
def _prune(case):
    sites = np.linspace(0, len(case.X) - 1, 55).astype(int)
    rivals = {"NumPy elimination": lambda: plain.pruned(case.X, sites, 10)}
    return lambda: gr.fit(case.X, 10, time_axis=1, candidates=sites), rivals


@call("fit, history")
def _history(case):
    def delays():
        mean, modes = plain.gram_pod(case.X, 3)
        readings = (case.X - mean)[peers.lapack_deim(modes)]
        windows = np.concatenate([np.roll(readings, lag, axis=1) for lag in range(5)])
        return np.linalg.pinv(windows.T) @ (case.X - mean).T

    return lambda: gr.fit(case.X, 3, time_axis=1, history=4), {"NumPy regression on delays": delays}


@call("predict_outputs")
def _outputs(case):
    model, (modes, mean, sensors, readings) = gr.fit(case.X, **case.options, outputs={"box": _box(case)}), case.parts
    pattern = modes[_box(case)].mean(axis=0)
    rivals = {"lstsq": lambda: pattern @ np.linalg.lstsq(modes[sensors], readings - mean[sensors])[0]}
    return lambda: model.predict_outputs(readings), rivals


@call("analyse")
def _analyse(case):
    """400 reports of one time, with an error map."""
    x, generator = np.linspace(0, 1, len(case.X)), np.random.default_rng(0)
    model, at = gr.fit(case.X, min(case.count, 20), time_axis=1, coords=x), generator.choice(len(x), 400, replace=False)
    values = case.X[at, 0] + 0.3 * generator.normal(size=400)
    basis, reports = model.basis, {"x": x[at], "value": values, "error": 0.3}
    roots = (basis.modes * basis.singular_values / basis.degrees**0.5).astype("f4")
    rivals = {"NumPy kriging": lambda: plain.kriged(roots, basis.mean, x.astype("f4"), at, values, 0.3)}
    return lambda: model.analyse(reports, return_std=True, check=False), rivals


@call("SensorClassifier")
def _classifier(case):
    from pysensors import SSPOC
    from pysensors.basis import SVD

    from gpurecon.sklearn import SensorClassifier

    samples, labels = case.X.T, 3 * np.arange(case.X.shape[1]) // case.X.shape[1]
    rivals = {"PySensors SSPOC": lambda: SSPOC(SVD(20), n_sensors=3).fit(samples, labels, quiet=True)}
    return lambda: SensorClassifier(3).fit(samples, labels), rivals
