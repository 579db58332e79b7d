"""The survey's calls. Each gives gpurecon's way, and the same by peers or in plain NumPy and SciPy."""

import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import scipy.linalg

import gpurecon as gr
from bench import peers

CALLS = {}


def call(name):
    return lambda function: CALLS.setdefault(name, function)


@dataclass
class Case:
    X: np.ndarray
    count: int

    @property
    def options(self):
        return {"n_sensors": self.count, "n_modes": self.count // 3, "placer": "deim", "solver": "l2", "time_axis": 1}

    @cached_property
    def basis(self):
        return gr.pod(self.X, self.count, time_axis=1)

    @cached_property
    def model(self):
        return gr.fit(self.X, **self.options)

    @cached_property
    def parts(self):
        """The model's modes, mean and sensors, and its readings, as plain arrays."""
        modes = np.ascontiguousarray(self.model.basis.modes)
        return modes, self.model.basis.mean[:, None], self.model.sensors, self.model.measure(self.X)

    def hidden(self, share):
        return np.where(np.random.default_rng(0).random(self.X.shape, "f4") < share, np.nan, self.X)


def gram_pod(X, count):
    """The method of snapshots on the shorter side, with no regard to its accuracy."""
    mean = X.mean(axis=1, keepdims=True)
    anomalies, size = X - mean, min(X.shape)
    gram = anomalies.T @ anomalies if len(X) > size else anomalies @ anomalies.T
    values, vectors = scipy.linalg.eigh(gram, subset_by_index=[size - count, size - 1], check_finite=False)
    return mean, (anomalies @ (vectors / np.sqrt(np.abs(values))) if len(X) > size else vectors)[:, ::-1]


def rebuilt(modes, mean, sensors, readings):
    field = modes @ np.linalg.lstsq(modes[sensors], readings - mean[sensors])[0]
    field += mean
    return field


def plain_job(X, count):
    mean, modes = gram_pod(X, count)
    sensors = peers.lapack_deim(modes)
    return rebuilt(np.ascontiguousarray(modes[:, : count // 3]), mean, sensors, X[sensors])


def job_peers(X, count, wrap=lambda job: job):
    return {
        "NumPy Gram + LU": wrap(lambda X=X: plain_job(X, count)),
        "scikit-learn + LU": wrap(lambda X=X: peers.sklearn_job(X, count, count // 3)),
    }


@call("job")
def _job(case):
    return lambda: gr.reconstruct(case.X, **case.options).field, job_peers(case.X, case.count)


def _around_land(X):
    def wrap(job):
        def run():
            is_sea, field = ~np.isnan(X[:, 0]), np.full(X.shape, np.nan, X.dtype)
            field[is_sea] = job(X[is_sea])

        return run

    return wrap


def _with_land(case):
    return np.where(np.arange(len(case.X))[:, None] % 100 < 30, np.nan, case.X)


@call("job, masked")
def _masked(case):
    X = _with_land(case)
    masked = np.ma.masked_invalid(X)
    return lambda: gr.reconstruct(masked, **case.options).field, job_peers(X, case.count, _around_land(X))


@call("job, xarray")
def _labelled(case):
    import xarray

    X = _with_land(case)
    data = xarray.DataArray(X, dims=("point", "time"))
    return lambda: gr.reconstruct(data, **case.options).field, job_peers(X, case.count, _around_land(X))


@call("pod")
def _pod(case):
    rivals = {
        "NumPy Gram": lambda: gram_pod(case.X, case.count),
        "scikit-learn": lambda: peers.sklearn_pod(case.X, case.count),
    }
    return lambda: gr.pod(case.X, case.count, time_axis=1), rivals


@call("fit, default")
def _fit(case):
    rivals = {"PySensors (no validation)": lambda: peers.pysensors_fit(case.X, case.count)}
    return lambda: gr.fit(case.X, case.count, time_axis=1), rivals


@call("place deim")
def _deim(case):
    return lambda: gr.place(case.basis, case.count), {"getrf": lambda: peers.lapack_deim(case.basis.modes)}


@call("place qr")
def _qr(case):
    return lambda: gr.place(case.basis, case.count, placer="qr"), {"geqp3": lambda: peers.lapack_qr(case.basis.modes)}


def greedy(modes, count, x, spacing):
    """Pivoted QR by downdated norms, keeping sensors apart."""
    norms, directions = np.einsum("ij,ij->i", modes, modes), np.empty((0, modes.shape[1]), modes.dtype)
    for _ in range(count):
        best = norms.argmax()
        direction = modes[best] - (directions @ modes[best]) @ directions
        directions = np.vstack([directions, direction / np.linalg.norm(direction)])
        norms -= (modes @ directions[-1]) ** 2
        norms[np.abs(x - x[best]) < spacing] = -np.inf


@call("place qr, constrained")
def _constrained(case):
    x, modes = np.linspace(0, 1, len(case.X)), case.basis.modes
    options = {"placer": "qr", "coords": x, "min_distance": 0.2 / case.count, "allowed": x > 0.2}
    rivals = {"NumPy loop": lambda: greedy(modes[x > 0.2], case.count, x[x > 0.2], 0.2 / case.count)}
    return lambda: gr.place(case.basis, case.count, **options), rivals


@call("place variance")
def _variance(case):
    def loop():
        modes, covariance = case.basis.modes.T, np.diag(case.basis.singular_values**2)
        shared = covariance @ modes
        removed, own = np.einsum("ij,ij->j", shared, shared), np.einsum("ij,ij->j", shared, modes)
        for _ in range(case.count):
            noise = 0.1 * np.trace(covariance) / len(removed)
            best = np.argmax(removed / (np.abs(own) + noise))
            gain = covariance @ modes[:, best] / np.sqrt(abs(own[best]) + noise)
            along, across = np.stack([gain, 2 * covariance @ gain - (gain @ gain) * gain]) @ modes
            removed, own, covariance = removed - along * across, own - along**2, covariance - np.outer(gain, gain)
            removed[best] = -np.inf

    return lambda: gr.place(case.basis, case.count, placer="variance"), {"NumPy loop": loop}


@call("place kmeans")
def _kmeans(case):
    from sklearn.cluster import MiniBatchKMeans

    modes = np.ascontiguousarray(case.basis.modes)
    rivals = {
        "MiniBatchKMeans": lambda: MiniBatchKMeans(case.count, random_state=0).fit_transform(modes).argmin(axis=0)
    }
    return lambda: gr.place(case.basis, case.count, placer="kmeans"), rivals


@call("solve")
def _solve(case):
    modes, mean, sensors, readings = case.parts
    rivals = {"lstsq": lambda: np.linalg.lstsq(modes[sensors], readings - mean[sensors])}
    return lambda: gr.solve(case.model.basis, sensors, readings), rivals


@call("measure")
def _measure(case):
    return lambda: case.model.measure(case.X), {"indexing": lambda: case.X[case.parts[2]]}


@call("predict")
def _predict(case):
    readings = case.parts[3]
    return lambda: case.model.predict(readings), {"lstsq + product": lambda: rebuilt(*case.parts)}


@call("score")
def _score(case):
    return lambda: case.model.score(case.X), {"NumPy": lambda: np.linalg.norm(rebuilt(*case.parts) - case.X)}


@call("project")
def _project(case):
    modes, mean = case.parts[:2]
    return lambda: case.model.basis.project(case.X), {"NumPy": lambda: modes.T @ (case.X - mean)}


@call("fill")
def _fill(case):
    (modes, mean), gappy = case.parts[:2], case.hidden(0.2)[:, :50].copy()

    def loop():
        for values in (gappy - mean).T:
            seen = modes[is_seen := ~np.isnan(values)]
            np.where(is_seen, values, modes @ np.linalg.solve(seen.T @ seen, seen.T @ values[is_seen]))

    return lambda: case.model.fill(gappy), {"NumPy loop": loop}


@call("fill_gaps")
def _fill_gaps(case):
    gappy = case.hidden(0.2)

    def iterate():
        """Ten modes, from the mean, for twenty rounds: far fewer than it needs to converge."""
        is_gap = np.isnan(gappy)
        values = np.where(is_gap, np.nanmean(gappy, axis=1, keepdims=True), gappy)
        for _ in range(20):
            mean, modes = gram_pod(values, 10)
            np.copyto(values, mean + modes @ (modes.T @ (values - mean)), where=is_gap)

    return lambda: gr.fill_gaps(gappy, 10, time_axis=1), {"20 rounds of gappy POD": iterate}


@call("sweep")
def _sweep(case):
    counts = np.linspace(case.count // 2, case.count, 3).astype(int).tolist()

    def loop():
        mean, modes = gram_pod(case.X, case.count)
        sensors = peers.lapack_deim(modes)
        for count in counts:
            for rank in (2, 4):
                np.linalg.norm(rebuilt(modes[:, :rank].copy(), mean, sensors[:count], case.X[sensors[:count]]) - case.X)

    return lambda: gr.sweep(case.X, [2, 4], counts, ["deim"], time_axis=1), {"NumPy loop": loop}


@call("sensor_curve")
def _curve(case):
    def errors():
        train, test = np.split(case.X, [3 * case.X.shape[1] // 4], axis=1)
        return peers.pysensors_fit(train, case.count).reconstruction_error(test.T)

    if case.X.size > 2e8:
        case = Case(case.X[::10], case.count)
    return lambda: gr.sensor_curve(case.X, case.count, time_axis=1), {"PySensors": errors}


@call("save and load")
def _storage(case):
    assert case.model.expected_rmse > 0  # The error bars are computed on first use, which is not saving.

    def ours():
        with tempfile.TemporaryDirectory() as folder:
            case.model.save(path := Path(folder, "model.npz"))
            gr.load(path)

    def bare():
        with tempfile.TemporaryDirectory() as folder:
            np.savez(path := Path(folder, "model.npz"), *case.parts)
            with np.load(path) as arrays:
                dict(arrays)

    return ours, {"np.savez": bare}
