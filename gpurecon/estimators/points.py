"""The training anomalies at some points: the sensors, a sample, or a block of a pass."""

from __future__ import annotations

from dataclasses import dataclass

from ..backend import Array, HostArray, take


@dataclass(frozen=True, eq=False)
class Points:
    """`values` (n, M) are the points' anomalies from the mean of the whole record, each rounded by about `rounding`.

    Their `positions` (d, n), their entries of a `basis` (K, n) that is not learnt in the folds, and the
    `noise_variance` (n,) of instruments there may be absent. Sensors and samples are weighted, in double precision.
    """

    values: Array
    positions: Array | None = None
    basis: Array | None = None
    noise_variance: Array | None = None
    rounding: float = 0.0

    def subset(self, index: HostArray) -> Points:
        positions, basis, noise_variance = (
            None if array is None else take(array, index, axis=-1)
            for array in (self.positions, self.basis, self.noise_variance)
        )
        return Points(take(self.values, index), positions, basis, noise_variance, self.rounding)
