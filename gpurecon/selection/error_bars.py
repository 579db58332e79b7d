"""From each point's cross-validation residuals to the error bars that a model states."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..backend import Array, HostArray, Runner, namespace
from ..estimators.season import Cycle
from ..fields.clock import Clock
from ..linalg.basics import cast, double, or_one, real
from ..training.space import Space

N_PHASES = 6


@dataclass(frozen=True, eq=False)
class ErrorBars:
    """What cross-validation says of a model, on snapshots that it has not seen. NaN if the record is too short."""

    bars: Array
    """(n,): each point's standard error with all sensors up, under any transform."""
    expected: HostArray
    """Each variable's RMSE, over any region."""
    baseline: HostArray
    """Each variable's RMSE with the mean alone, or the climatology."""
    readings_root: Array
    """A factor of the covariance of what the estimator is given, which tells what an outage costs."""
    within_runs: HostArray | None = None
    """If `expected` is for a run that was not seen: the same for more of those that were."""
    cycle: Cycle | None = None
    by_phase: Array | None = None
    """(N_PHASES, n): factors on the squared bars, at even steps through `cycle`."""
    everywhere: HostArray | None = None
    """If `expected` is for a region: the same for the whole field."""

    def unknown(self) -> ErrorBars:
        blank = self.expected * np.nan
        return replace(
            self, bars=self.bars * np.nan, expected=blank, baseline=blank, within_runs=None, by_phase=None, cycle=None
        )


def phase_weights(cycle: Cycle, clock: Clock | None, n_times: int) -> HostArray:
    """(N_PHASES, T): each time's shares in the two steps of `cycle` beside it; equal shares where it is not known."""
    steps = (np.full(n_times, np.nan) if clock is None else cycle.turns(*clock)) * N_PHASES
    apart = np.abs((steps - np.arange(N_PHASES)[:, None] + N_PHASES / 2) % N_PHASES - N_PHASES / 2)
    return np.nan_to_num(np.maximum(1 - apart, 0), nan=1 / N_PHASES)


def halves_by_phase(cycle: Cycle, clock: Clock) -> HostArray | None:
    """(2 x N_PHASES, T): weights for each phase's mean in the odd turns, then the even; None if one is empty."""
    weights, is_odd = phase_weights(cycle, clock, len(clock.times)), np.floor(cycle.turns(*clock)) % 2
    halves = np.concatenate([weights * is_odd, weights * (1 - is_odd)])
    return halves / halves.sum(axis=1, keepdims=True) if halves.sum(axis=1).min() > 0.5 else None


def effective_size(residuals: HostArray) -> float:
    """T over the integrated autocorrelation time of `residuals` (T,), summed up to the first lag that is not positive.

    They keep their mean, since a bias is the most lasting error of all.
    """
    products = np.correlate(residuals, residuals, "full")[len(residuals) - 1 :].real
    positive = products[: np.argmax(np.append(products, 0) <= 0)]
    return len(residuals) / (float(2 * positive.sum() / positive[0] - 1) if len(positive) else 1.0)


@dataclass(frozen=True)
class Calibration:
    """The corrections that make bars from few residuals cover what they should."""

    borrowed: float = 3
    """A point with gaps counts as if its variable's typical error had been seen there this many times more."""
    quantile: float = 0.975
    least_reliability: float = 0.25
    """The share of the seasonal swing in the errors that must be real for the bars to follow it."""

    def bars(
        self, space: Space, squares: Array, counts: Array, n_scored: int, degrees: float, ratios: HostArray
    ) -> Array:
        """Each point's standard error (n,).

        `squares` (n,) sums `counts` (n,) of `n_scored` residuals, which are worth `degrees` of freedom. Each
        variable's MSE is multiplied by its `ratios`.
        """
        xp, typical = space.runner.home.xp, self.mse(space, squares, counts).tolist()
        variances = double(squares) / xp.maximum(counts, 1.0)
        for part, ratio, mse in zip(space.rows.parts, ratios.tolist(), typical, strict=True):
            shrinkage = (1 - counts[part] / n_scored) * self.borrowed / (self.borrowed + counts[part])
            variances[part] = (variances[part] + (mse - variances[part]) * shrinkage) * ratio
        return cast(xp.sqrt(variances) * self.widening(degrees), real(space.mean).dtype)

    @staticmethod
    def mse(space: Space, squares: Array, counts: Array) -> HostArray:
        """Each variable's, weighted."""
        xp, weights = space.runner.home.xp, 1.0 if space.scale is None else double(space.scale) ** 2
        squares, counts = double(squares) * weights, counts * weights
        return np.array(
            [float(xp.sum(squares[part])) / (float(xp.sum(counts[part])) or 1.0) for part in space.rows.parts]
        )

    def by_phase(self, halves: Array) -> Array | None:
        """From each point's mean squares by `halves_by_phase`. The two halves tell how much of a swing is chance."""
        runner = Runner.beside(halves)
        swings, sums = runner.run(_swing_block, None, points=[halves], combine=["join", "sum"])
        shared, whole = (float(sums[index]) for index in range(2))
        if not whole or (reliability := min(shared / whole, 0.9)) < self.least_reliability:
            return None
        swings *= reliability
        swings += 1
        return swings

    def widening(self, degrees: float) -> float:
        """Student's quantile over the normal one."""
        from scipy.special import ndtri, stdtrit

        return float(stdtrit(max(degrees, 3.0), self.quantile) / ndtri(self.quantile))


def _swing_block(halves: Array) -> tuple[Array, Array]:
    """The relative swing of both halves together; and the sums of the halves' products, and of its squares."""
    xp, odd, even = namespace(halves), halves[:N_PHASES, :], halves[N_PHASES:, :]
    level = or_one(xp.mean(halves, axis=0))
    odd, even = ((half - xp.mean(half, axis=0)) / level for half in (odd, even))
    swings = (odd + even) / 2
    return swings, xp.stack([xp.sum(double(odd * even)), xp.sum(double(swings * swings))])
