"""The calls that learn from data."""

import numpy as np

import gpurecon as gr
from bench import peers, plain
from bench.survey.case import VARIANTS, call


def job_peers(count, prepare):
    """`prepare(job)` runs `job` on a complete matrix."""
    return {
        "NumPy Gram + LU": lambda: prepare(lambda X: plain.job(X, count)),
        "scikit-learn + LU": lambda: prepare(lambda X: peers.sklearn_job(X, count, count // 3)),
    }


@call("job", VARIANTS)
def _job(case):
    return lambda: gr.reconstruct(case.X, **case.options).field, job_peers(case.count, lambda job: job(case.X))


def _with_land(case, wrap):
    X = np.where(np.arange(len(case.X))[:, None] % 100 < 30, np.nan, case.X)
    data = wrap(X)

    def around_land(job):
        is_sea, field = ~np.isnan(X[:, 0]), np.full(X.shape, np.nan, X.dtype)
        field[is_sea] = job(X[is_sea])

    return lambda: gr.reconstruct(data, **case.options).field, job_peers(case.count, around_land)


@call("job, masked")
def _masked(case):
    return _with_land(case, np.ma.masked_invalid)


@call("job, xarray")
def _labelled(case):
    import xarray

    return _with_land(case, lambda X: xarray.DataArray(X, dims=("point", "time")))


@call("job, gaps")
def _gaps(case):
    X = case.hidden(0.2)
    rivals = {"NumPy gappy POD + LU": lambda: plain.job(plain.filled(X), case.count)}
    return lambda: gr.reconstruct(X, **case.options).field, rivals


@call("pod", VARIANTS)
def _pod(case):
    rivals = {
        "NumPy Gram": lambda: plain.gram_pod(case.X, case.count),
        "scikit-learn": lambda: peers.sklearn_pod(case.X, case.count),
    }
    return lambda: gr.pod(case.X, case.count, time_axis=1), rivals


@call("fit", ["flat spectrum"])
def _fit(case):
    rivals = {"PySensors": lambda: peers.pysensors_fit(case.X, case.count)}
    return lambda: gr.fit(case.X, case.count, time_axis=1), rivals


@call("fit, constrained")
def _constrained(case):
    x = np.linspace(0, 1, len(case.X))
    options = {"coords": x, "min_distance": 0.2 / case.count, "allowed": x > 0.2}
    rivals = {"PySensors": lambda: peers.pysensors_fit(case.X, case.count, sensor_costs=(x <= 0.2) * 1e3)}
    return lambda: gr.fit(case.X, case.count, time_axis=1, **options), rivals


@call("fill_gaps")
def _fill_gaps(case):
    X = case.hidden(0.2)
    return lambda: gr.fill_gaps(X, 10, time_axis=1), {"NumPy gappy POD": lambda: plain.filled(X)}


@call("sweep")
def _sweep(case):
    counts = np.linspace(case.count // 2, case.count, 3).astype(int).tolist()
    rivals = {"NumPy loop": lambda: plain.sweep(case.X, [2, 4], counts)}
    return lambda: gr.sweep(case.X, [2, 4], counts, ["deim"], time_axis=1), rivals


@call("sensor_curve")
def _curve(case):
    def errors():
        train, test = np.split(case.X, [3 * case.X.shape[1] // 4], axis=1)
        return peers.pysensors_fit(train, case.count).reconstruction_error(test.T)

    return lambda: gr.sensor_curve(case.X, case.count, time_axis=1), {"PySensors": errors}
