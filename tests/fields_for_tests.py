"""Fields whose right answers are known."""

import numpy as np
import scipy.linalg


def with_spectrum(rng, shape, values, dtype=float):
    """A matrix whose rows have zero mean and whose singular values are `values`."""
    n_points, n_times = shape

    def normal(*size):
        return rng.normal(size=size) + (1j * rng.normal(size=size) if np.dtype(dtype).kind == "c" else 0)

    left = np.linalg.qr(normal(n_points, len(values)))[0]
    right = normal(n_times, len(values))
    right = np.linalg.qr(right - right.mean(axis=0))[0]
    return ((left * values) @ right.conj().T).astype(dtype)


def low_rank(rng, shape, rank, offset=0.0):
    return rng.normal(size=(shape[0], rank)) @ rng.normal(size=(rank, shape[1])) + offset


def smooth(rng, n_points=300, n_times=80, length=0.08, noise=0.02):
    """A random field on a line with correlations of about `length`, and its coordinates."""
    x = np.linspace(0, 1, n_points)
    kernel = np.exp(-(((x[:, None] - x) / length) ** 2))
    field = kernel @ rng.normal(size=(n_points, n_times))
    return field / field.std() + noise * rng.normal(size=field.shape) + 10, x[:, None]


def rms(values):
    return float(np.sqrt(np.nanmean(np.abs(values) ** 2)))


def by_hand(X, n_sensors, n_modes, Z=None):
    """The paper's job in plain NumPy and SciPy."""
    mean = X.mean(axis=1, keepdims=True)
    modes = np.linalg.svd(X - mean, full_matrices=False)[0]
    sensors = np.argsort(scipy.linalg.lu(modes[:, :n_sensors], p_indices=True)[0])[:n_sensors]
    readings = ((X if Z is None else Z) - mean)[sensors]
    return sensors, mean + modes[:, :n_modes] @ np.linalg.lstsq(modes[sensors, :n_modes], readings)[0]
