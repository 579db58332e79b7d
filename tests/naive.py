"""Cross-validation in plain NumPy, with everything fitted again in every fold: the oracle for the fast paths."""

from itertools import pairwise

import numpy as np

NUGGETS = np.concatenate([[0.0], 10 ** np.arange(-12, 1.1, 0.25)])


def folds(n_times, count):
    """(training, held-out) indices of contiguous stretches."""
    edges = np.linspace(0, n_times, count + 1).round().astype(int)
    held = [np.arange(start, stop) for start, stop in pairwise(edges)]
    return [(np.setdiff1d(np.arange(n_times), part), part) for part in held]


def covariance(train, x=None, length=0.0, weight=0.0):
    anomalies = train - train.mean(axis=1, keepdims=True)
    matrix = anomalies @ anomalies.conj().T / (train.shape[1] - 1)
    if length:
        return matrix * np.exp(-np.abs(x[:, None] - x) / length)
    return matrix * (1 - weight + weight * np.abs(np.corrcoef(train)) ** 2)


def kriging(nugget, **taper):
    def estimate(train, sensors, readings):
        matrix, mean = covariance(train, **taper), train.mean(axis=1, keepdims=True)
        inverse = np.linalg.pinv(matrix[np.ix_(sensors, sensors)] + nugget * np.eye(len(sensors)), hermitian=True)
        return mean + matrix[:, sensors] @ inverse @ (readings - mean[sensors])

    return estimate


def modes_of(train, count):
    return np.linalg.svd(train - train.mean(axis=1, keepdims=True), full_matrices=False)[0][:, :count]


def least_squares(n_modes):
    def estimate(train, sensors, readings):
        modes, mean = modes_of(train, n_modes), train.mean(axis=1, keepdims=True)
        return mean + modes @ np.linalg.lstsq(modes[sensors], readings - mean[sensors])[0]

    return estimate


def residuals(X, estimate, sensors, n_folds=3):
    """(N, M). `sensors` are indices, or a function that places them on a fold's training snapshots."""
    parts = []
    for train, held in folds(X.shape[1], n_folds):
        chosen = sensors(X[:, train]) if callable(sensors) else sensors
        parts.append(X[:, held] - estimate(X[:, train], chosen, X[chosen][:, held]))
    return np.hstack(parts)


def rmse(*arguments, **options):
    return float(np.sqrt(np.mean(np.abs(residuals(*arguments, **options)) ** 2)))
