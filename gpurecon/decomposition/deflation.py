"""A Gram matrix in single precision that resolves a steep spectrum.

Each entry of a Gram matrix errs in proportion to the lengths of its two columns, so loud modes drown faint ones. A few
pivot snapshots hold the loud modes. From every other snapshot its regression on those is subtracted, which leaves it
short, and the Gram matrix of that is turned back in double precision.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..backend import Array, HostArray, backend_of, matmul_like, small_algebra, take, to_host
from ..linalg.basics import adjoint, double, real, squared
from .snapshots import FAINTEST, centered_gram

_EPSILON = float(np.finfo(np.float32).eps)
# The modes' estimated departure from orthonormality: what is aimed at, and the most that is worth a try.
_GOOD, _TOLERABLE = 3e-5, 3e-4


@dataclass(frozen=True, eq=False)
class Deflation:
    """`weights` (r, M) regress the snapshots on the r `pivots`, and are zero in the pivots' own columns."""

    pivots: HostArray
    weights: HostArray

    def applied(self, block: Array) -> Array:
        """`block` (n, M) less its regression on the pivots."""
        deflated = matmul_like(block, take(block, self.pivots, axis=1), -backend_of(block).asarray(self.weights))
        deflated += block
        return deflated

    def restored(self, gram: Array) -> tuple[Array, float]:
        """From the Gram matrix of deflated blocks, that of the blocks, and the sum of squares that deflation left."""
        backend = backend_of(gram)
        weights, squares = backend.asarray(self.weights, gram.dtype), to_host(real(backend.xp.linalg.diagonal(gram)))
        with small_algebra(gram):
            gram = gram + take(gram, self.pivots, axis=1) @ weights
            gram = gram + adjoint(weights) @ take(gram, self.pivots)
        # The pivots' rounding cancels only in the Hermitian part, and `eigh` reads one triangle.
        return (gram + adjoint(gram)) / 2, float(np.delete(squares, self.pivots).sum())


def precision_for(rows: HostArray, count: int, center: bool) -> tuple[bool, Deflation | None]:
    """By a sample of `rows`, the cheapest way to `count` modes: whether in double precision, or else any deflation."""
    dtype, size, rows = rows.dtype, rows.shape[1], double(rows[np.isfinite(rows).all(axis=1)])
    if (count := min(count, size - center)) >= len(rows):
        return False, None
    rows -= center * rows[:, :1]
    with small_algebra(rows):
        gram = adjoint(rows) @ rows
        energies = np.linalg.eigvalsh(centered_gram(gram) if center else gram)[::-1]
        if not energies[count - 1] > FAINTEST**2 * energies[0]:
            return True, None
        # With more pivots than a third of the snapshots, double precision would cost little more.
        pivots, totals = _pivoted_cholesky(gram, min(count, size // 3))
        # The faintest mode suffers the rounding of what is left, and the last pivot's mode that of the pivots.
        # The two factors are measured.
        errors = 0.3 * _EPSILON * totals / size / energies[count - 1]
        errors[1:] += 2 * _EPSILON * real(gram.diagonal()).max() / energies[: len(pivots)]
        if errors.min() > _TOLERABLE:
            return True, None
        pivots = pivots[: np.argmax(errors <= max(_GOOD, 1.2 * errors.min()))]
        weights = np.linalg.solve(gram[np.ix_(pivots, pivots)], gram[pivots])
    weights[:, pivots] = 0
    return False, Deflation(pivots, weights.astype(dtype)) if len(pivots) else None


def _pivoted_cholesky(gram: HostArray, count: int) -> tuple[HostArray, HostArray]:
    """The first `count` pivots, and the trace that is left after 0 to `count` of them."""
    factor, left = np.zeros((count, len(gram)), gram.dtype), real(gram.diagonal())
    pivots, totals = np.empty(count, np.int64), [left.sum()]
    for step in range(count):
        pivots[step] = pivot = left.argmax()
        factor[step] = (gram[pivot] - factor[:step, pivot].conj() @ factor[:step]) / np.sqrt(left[pivot])
        left = left - squared(factor[step])
        totals.append(left.sum())
    return pivots, np.array(totals)
