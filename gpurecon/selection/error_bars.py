"""From each point's cross-validation residuals to the error bars that a model states."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..backend import Array, HostArray
from ..linalg.basics import cast, double, real
from ..training.space import Space


@dataclass(frozen=True, eq=False)
class ErrorBars:
    """What cross-validation says of a model, on snapshots that it has not seen."""

    bars: Array
    """(n,): each point's standard error with all sensors up."""
    expected: HostArray
    """Each variable's RMSE."""
    baseline: HostArray
    """Each variable's RMSE with the mean alone."""
    readings_root: Array
    """(C, C): a factor of the covariance of the weighted readings, which tells what an outage costs."""


@dataclass(frozen=True)
class Calibration:
    """The corrections that make bars from few residuals cover what they should."""

    borrowed: float = 3
    """A point with gaps counts as if its variable's typical error had been seen there this many times more."""
    snapshots_per_degree: float = 2
    """Neighbouring snapshots are alike, so this many make one degree of freedom."""
    quantile: float = 0.975

    def bars(
        self, space: Space, squares: Array, counts: Array, n_scored: int, n_times: int, ratios: HostArray
    ) -> tuple[Array, HostArray]:
        """Each point's standard error (n,), and each variable's expected RMSE.

        `squares` (n,) sums `counts` (n,) of `n_scored` residuals. Each variable's MSE is multiplied by its `ratios`.
        """
        xp, expected = space.runner.home.xp, []
        variances = double(squares) / xp.maximum(counts, 1.0)
        weights = counts if space.scale is None else counts * double(space.scale) ** 2
        for part, ratio in zip(space.rows.parts, ratios.tolist(), strict=True):
            variance, seen = variances[part] * ratio, counts[part]
            typical = float(xp.sum(variance * weights[part])) / (float(xp.sum(weights[part])) or 1.0)
            shrinkage = (1 - seen / n_scored) * self.borrowed / (self.borrowed + seen)
            variances[part] = variance + (typical - variance) * shrinkage
            expected.append(typical**0.5)
        return cast(xp.sqrt(variances) * self._widening(n_times), real(space.mean).dtype), np.array(expected)

    def _widening(self, n_times: int) -> float:
        """Student's quantile over the normal one."""
        from scipy.special import ndtri, stdtrit

        return float(stdtrit(max(n_times / self.snapshots_per_degree, 1.0), self.quantile) / ndtri(self.quantile))
