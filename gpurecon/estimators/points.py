"""The training anomalies at some points: the sensors, a sample, or a block of a pass."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..backend import Array, HostArray, backend_of, namespace, take, to_host
from ..linalg.basics import cast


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
    sums: Array | None = None
    """(m, k), for targets whose last k points count only through m weighted sums, such as the mean over a box."""
    was_filled: Array | None = None
    """(M, n): which values were gaps."""
    is_down: Array | None = None
    """(M, n), for sensors: the readings that a fold must do without."""

    @classmethod
    def joined(cls, parts: Sequence[Points]) -> Points:
        """As targets. Those that have `sums` go last. What any part lacks, all do."""
        parts = sorted(parts, key=lambda part: part.sums is not None)
        backend, boxes = backend_of(parts[0].values), [to_host(part.sums) for part in parts if part.sums is not None]
        positions, basis = (
            None if any(array is None for array in arrays) else backend.xp.concat(arrays, axis=1)
            for arrays in ([part.positions for part in parts], [part.basis for part in parts])
        )
        values = backend.xp.concat([part.values for part in parts])
        if not boxes:
            return cls(values, positions, basis)
        from scipy.linalg import block_diag

        return cls(values, positions, basis, sums=backend.asarray(block_diag(*boxes)))

    def scaled(self, factors: Array) -> Points:
        """With each point's values times its entry of `factors` (n,)."""
        basis = None if self.basis is None else self.basis * factors
        return replace(self, values=self.values * factors[:, None], basis=basis)

    def summed(self, rows: Array) -> Array:
        """From something (..., n, T) at the points to the same for the targets that they make up."""
        if self.sums is None:
            return rows
        start = rows.shape[-2] - self.sums.shape[1]
        sums = cast(self.sums, rows.dtype) @ rows[..., start:, :]
        return namespace(rows).concat([rows[..., :start, :], sums], axis=-2)

    def subset(self, index: HostArray) -> Points:
        positions, basis, noise_variance, was_filled = (
            None if array is None else take(array, index, axis=-1)
            for array in (self.positions, self.basis, self.noise_variance, self.was_filled)
        )
        return Points(take(self.values, index), positions, basis, noise_variance, self.rounding, was_filled=was_filled)
