"""`place`, and the generic bases."""

import numpy as np
import scipy.fft

import gpurecon as gr
from bench import peers, plain
from bench.survey.case import call

FLAT = ["flat spectrum"]


def _placing(case, placer, **options):
    basis = case.basis
    return lambda: gr.place(basis, case.count, placer=placer, **options)


@call("place deim", FLAT)
def _deim(case):
    return _placing(case, "deim"), {"getrf": lambda: peers.lapack_deim(case.basis.modes)}


@call("place qr", FLAT)
def _qr(case):
    return _placing(case, "qr"), {"geqp3": lambda: peers.lapack_qr(case.basis.modes)}


@call("place qr, constrained")
def _constrained(case):
    x, spacing = np.linspace(0, 1, len(case.X)), 0.2 / case.count
    rivals = {"NumPy loop": lambda: plain.spaced_qr(case.basis.modes[x > 0.2], case.count, x[x > 0.2], spacing)}
    return _placing(case, "qr", coords=x, min_distance=spacing, allowed=x > 0.2), rivals


@call("place variance", FLAT)
def _variance(case):
    rivals = {"NumPy loop": lambda: plain.variance(case.basis.modes.T, case.basis.singular_values, case.count)}
    return _placing(case, "variance"), rivals


@call("place kmeans")
def _kmeans(case):
    from sklearn.cluster import MiniBatchKMeans

    modes, clusters = np.ascontiguousarray(case.basis.modes), MiniBatchKMeans(case.count, random_state=0)
    return _placing(case, "kmeans"), {"scikit-learn": lambda: clusters.fit_transform(modes).argmin(axis=0)}


@call("place mcn")
def _mcn(case):
    """The brute force is timed on a share of the points, and its time scaled up."""
    basis = case.basis.truncated(case.count // 3)
    modes = basis.modes.astype(float)
    points = modes[:: max(1, len(modes) // 2000)]

    def search():
        chosen = points[:1]
        for _ in range(case.count - 1):
            trials = np.concatenate([np.broadcast_to(chosen, (len(points), *chosen.shape)), points[:, None]], axis=1)
            values = np.linalg.eigvalsh(trials @ trials.mT if len(chosen) < basis.n_modes else trials.mT @ trials)
            chosen = trials[np.argmax(values[:, 0] / values[:, -1])]

    search.share = len(points) / len(modes)
    return lambda: gr.place(basis, case.count, placer="mcn"), {"brute force": search}


@call("place random")
def _random(case):
    rivals = {"NumPy": lambda: np.random.default_rng(0).choice(len(case.X), case.count, replace=False)}
    return _placing(case, "random"), rivals


def _units(case):
    units = np.zeros((case.count, *case.grid))
    units[:, 0, : case.count] = np.eye(case.count)
    return units


@call("bases.dct")
def _dct(case):
    rivals = {"SciPy": lambda: scipy.fft.idctn(_units(case), axes=(1, 2), norm="ortho")}
    return lambda: gr.bases.dct(case.grid, case.count), rivals


@call("bases.fourier")
def _fourier(case):
    rivals = {"SciPy": lambda: scipy.fft.irfftn(_units(case), case.grid, (1, 2), norm="ortho")}
    return lambda: gr.bases.fourier(case.grid, case.count), rivals


@call("bases.wavelet")
def _wavelet(case):
    import pywt

    def transformed():
        levels = pywt.wavedec2(np.zeros((case.count, *case.grid)), "db2", "periodization")
        return pywt.waverec2(levels, "db2", "periodization")

    return lambda: gr.bases.wavelet(case.grid, case.count), {"PyWavelets": transformed}


@call("bases.library")
def _library(case):
    regimes = [case.basis, case.model.basis]
    rivals = {"NumPy": lambda: np.vstack([part for own in regimes for part in (own.modes.T, own.mean)]).T}
    return lambda: gr.bases.library(regimes), rivals


@call("bases.random_projection")
def _projection(case):
    rivals = {"NumPy": lambda: np.random.default_rng(0).standard_normal((case.count, len(case.X))) / case.count**0.5}
    return lambda: gr.bases.random_projection(case.count, len(case.X)), rivals
