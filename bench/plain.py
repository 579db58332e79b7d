"""The methods in plain NumPy and SciPy, with no checks of their input or their accuracy."""

import numpy as np
import scipy.linalg

from bench import peers


def gram_pod(X, count):
    """The method of snapshots on the shorter side."""
    mean = X.mean(axis=1, keepdims=True)
    anomalies, size = X - mean, min(X.shape)
    gram = anomalies.T @ anomalies if len(X) > size else anomalies @ anomalies.T
    values, vectors = scipy.linalg.eigh(gram, subset_by_index=[size - count, size - 1], check_finite=False)
    return mean, (anomalies @ (vectors / np.sqrt(np.abs(values))) if len(X) > size else vectors)[:, ::-1]


def rebuilt(modes, mean, sensors, readings):
    field = modes @ np.linalg.lstsq(modes[sensors], readings - mean[sensors])[0]
    field += mean
    return field


def job(X, count):
    mean, modes = gram_pod(X, count)
    sensors = peers.lapack_deim(modes)
    return rebuilt(np.ascontiguousarray(modes[:, : count // 3]), mean, sensors, X[sensors])


def filled(gappy):
    """Ten modes, from the mean, for twenty rounds: fewer than it needs to converge."""
    is_gap = np.isnan(gappy)
    values = np.where(is_gap, np.nanmean(gappy, axis=1, keepdims=True), gappy)
    for _ in range(20):
        mean, modes = gram_pod(values, 10)
        np.copyto(values, mean + modes @ (modes.T @ (values - mean)), where=is_gap)
    return values


def sweep(X, ranks, counts):
    mean, modes = gram_pod(X, max(counts))
    sensors = peers.lapack_deim(modes)
    cells = [(modes[:, :rank].copy(), sensors[:count]) for count in counts for rank in ranks]
    return [np.linalg.norm(rebuilt(own, mean, rows, X[rows]) - X) for own, rows in cells]


def spaced_qr(modes, count, x, spacing):
    """Pivoted QR by downdated norms, keeping sensors apart."""
    norms, directions = np.einsum("ij,ij->i", modes, modes), np.empty((0, modes.shape[1]), modes.dtype)
    for _ in range(count):
        best = norms.argmax()
        direction = modes[best] - (directions @ modes[best]) @ directions
        directions = np.vstack([directions, direction / np.linalg.norm(direction)])
        norms -= (modes @ directions[-1]) ** 2
        norms[np.abs(x - x[best]) < spacing] = -np.inf


def variance(modes, values, count):
    """`modes` are (K, N)."""
    covariance = np.diag(values**2)
    shared = covariance @ modes
    removed, own = np.einsum("ij,ij->j", shared, shared), np.einsum("ij,ij->j", shared, modes)
    for _ in range(count):
        noise = 0.1 * np.trace(covariance) / len(removed)
        best = np.argmax(removed / (np.abs(own) + noise))
        gain = covariance @ modes[:, best] / np.sqrt(abs(own[best]) + noise)
        along, across = np.stack([gain, 2 * covariance @ gain - (gain @ gain) * gain]) @ modes
        removed, own, covariance = removed - along * across, own - along**2, covariance - np.outer(gain, gain)
        removed[best] = -np.inf


def cosamp(design, readings, sparsity):
    """One snapshot, until the residual stops falling."""
    support, residual, misfit = np.empty(0, int), readings, np.inf
    while misfit > (misfit := residual @ residual):
        joined = np.union1d(support, np.argsort(-np.abs(residual @ design))[: 2 * sparsity])
        support = joined[np.argsort(-np.abs(np.linalg.lstsq(design[:, joined], readings)[0]))[:sparsity]]
        residual = readings - design[:, support] @ np.linalg.lstsq(design[:, support], readings)[0]


def stlsq(design, readings, sparsity):
    """One snapshot, dropping a fifth of the columns in each round."""
    while design.shape[1] > sparsity:
        sizes = np.abs(np.linalg.lstsq(design, readings)[0])
        design = design[:, np.argsort(-sizes)[: max(sparsity, int(0.8 * len(sizes)))]]
    return np.linalg.lstsq(design, readings)[0]


def pruned(X, sites, count):
    """Backward elimination for the whole field's variance, and the regression on the sites that are left."""
    anomalies = X - X.mean(axis=1, keepdims=True)
    across = (anomalies @ anomalies[sites].T).astype(float)
    among, gram, kept = (
        across[sites] + 0.01 * np.diag(across[sites].diagonal()),
        across.T @ across,
        np.arange(len(sites)),
    )
    while len(kept) > count:
        precision = np.linalg.inv(among[np.ix_(kept, kept)])
        kept = np.delete(
            kept, np.argmin(np.diag(precision @ gram[np.ix_(kept, kept)] @ precision) / precision.diagonal())
        )
    return across[:, kept] @ np.linalg.inv(among[np.ix_(kept, kept)])


def kriged(roots, mean, x, at, values, error):
    """From the `values` at the points `at`, with a taper of a tenth of the line: the field and its variance."""
    across = (roots[at] @ roots.T) * np.exp(-10 * np.abs(x[at, None] - x))
    factor = np.linalg.cholesky(across[:, at] + error**2 * np.eye(len(at))).astype(roots.dtype)
    across = scipy.linalg.solve_triangular(factor, across, lower=True, check_finite=False)
    field = mean + scipy.linalg.solve_triangular(factor, values - mean[at], lower=True).astype(roots.dtype) @ across
    return field, np.einsum("ij,ij->i", roots, roots) - np.einsum("ij,ij->j", across, across)
