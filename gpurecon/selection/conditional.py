"""The Gaussian likelihood of readings with some left out, at many nuggets at once."""

from __future__ import annotations

import numpy as np

from ..backend import HostArray
from ..linalg.basics import adjoint, conj, squared

NUGGETS = 10 ** np.arange(-10, 1.1, 0.5)
"""Those that are tried, as shares of the readings' mean variance."""


class Conditional:
    """For T snapshots of `readings` (T, C) without those at `out` (T, d), under L covariances each.

    The covariances are `vectors` diag(`variances`) `vectors`', with `variances` (T or 1, L, C). A reading that is left
    out is replaced by what the others predict for it, which takes a system of size d and changes nothing else.
    """

    def __init__(self, vectors: HostArray, variances: HostArray, readings: HostArray, out: HostArray) -> None:
        self._vectors, self._variances, self._out = vectors, variances, out
        rows, along = vectors[out][:, None], (readings @ conj(vectors))[:, None, :]
        self._rows = rows / variances[:, :, None, :]
        self._system = self._rows @ adjoint(rows)
        self._misses = np.linalg.solve(self._system, self._rows @ along[..., None])
        along = along - (adjoint(rows) @ self._misses)[..., 0]
        self.count = readings.shape[1] - out.shape[1]
        self.weights = along / variances
        """(T, L, C): the precision times the readings, along the vectors."""
        self.novelty = (squared(along) / variances).sum(axis=-1) / self.count
        self.log_determinant = np.log(variances).sum(axis=-1) + np.linalg.slogdet(self._system)[1]

    def residuals(self) -> tuple[HostArray, HostArray]:
        """(T, L, C): each reading less what the other kept ones predict, and the standard error of that."""
        size, inverse = len(self._vectors), np.linalg.inv(self._system)

        def turned(values: HostArray, matrix: HostArray) -> HostArray:
            return (values.reshape(-1, size) @ matrix).reshape(values.shape)

        squares, across = squared(self._vectors).T, turned(self._rows, adjoint(self._vectors))
        precisions = turned(1 / self._variances, squares) - (conj(across) * (inverse @ across)).real.sum(axis=-2)
        # No reading is less certain than it is on its own.
        variances = 1 / np.maximum(precisions, 1 / turned(self._variances, squares))
        misses = turned(self.weights, self._vectors.T) * variances
        out, variances = (
            np.broadcast_to(self._out[:, None, :], self._misses.shape[:-1]),
            variances + np.zeros(misses.shape),
        )
        np.put_along_axis(misses, out, self._misses[..., 0], axis=-1)
        np.put_along_axis(variances, out, np.abs(inverse.diagonal(axis1=-2, axis2=-1)), axis=-1)
        return misses, np.sqrt(variances)


def louder_cost(novelty: HostArray) -> HostArray:
    """Each reading's share of -2 log likelihood, determinant aside, if the covariance may be scaled up to fit."""
    louder = np.maximum(novelty, 1)
    return novelty / louder + np.log(louder)
