"""The same jobs by other tools, each as fast as its documentation allows."""

import numpy as np
import scipy.linalg


def first_pivots(swaps, count):
    """LAPACK's row swaps as the first `count` rows of the permutation."""
    rows = {}
    for row, other in enumerate(swaps[:count]):
        rows[row], rows[other] = rows.get(other, other), rows.get(row, row)
    return np.array([rows[row] for row in range(count)])


def lapack_deim(modes):
    return first_pivots(scipy.linalg.lu_factor(modes, check_finite=False)[1], modes.shape[1])


def lapack_qr(modes):
    return scipy.linalg.qr(modes.T, mode="r", pivoting=True, check_finite=False)[1][: modes.shape[1]]


def sklearn_pod(X, n_modes):
    """The mean, and modes of length sigma. PCA takes points as samples, so it removes a mean of its own too."""
    from sklearn.decomposition import PCA

    mean = X.mean(axis=1, keepdims=True)
    solver = "covariance_eigh" if X.shape[0] > 4 * X.shape[1] else "auto"
    return mean, PCA(n_modes, svd_solver=solver, copy=False, random_state=0).fit_transform(X - mean)


def sklearn_job(X, n_sensors, n_modes):
    mean, modes = sklearn_pod(X, n_sensors)
    sensors, modes = lapack_deim(modes), modes[:, :n_modes]
    field = modes @ np.linalg.lstsq(modes[sensors], X[sensors] - mean[sensors])[0]
    field += mean
    return field


def pysensors_fit(X, n_sensors, sensor_costs=None):
    """PySensors holds the transpose. It needs as many modes as sensors."""
    import pysensors

    basis = pysensors.basis.SVD(n_basis_modes=n_sensors, random_state=0)
    optimizer = None if sensor_costs is None else pysensors.optimizers.CCQR(sensor_costs)
    return pysensors.SSPOR(basis, optimizer, n_sensors).fit(X.T, quiet=True, seed=0)


def pysensors_job(X, n_sensors):
    model = pysensors_fit(X, n_sensors)
    return model.predict(X[model.get_selected_sensors()].T, method="unregularized").T


def torch_pod(X):
    import torch

    mean = X.mean(dim=1, keepdim=True)
    return mean, torch.linalg.svd(X - mean, full_matrices=False, driver="gesvda")[0]


def torch_deim(modes):
    import torch

    return first_pivots((torch.linalg.lu_factor(modes)[1] - 1).tolist(), modes.shape[1])


def torch_job(X, n_sensors, n_modes):
    import torch

    mean, modes = torch_pod(X)
    sensors, modes = torch.as_tensor(torch_deim(modes[:, :n_sensors]), device=X.device), modes[:, :n_modes]
    return torch.addmm(mean, modes, torch.linalg.lstsq(modes[sensors], X[sensors] - mean[sensors]).solution)
