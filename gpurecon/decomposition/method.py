"""Choosing the POD method."""

from __future__ import annotations

from ..backend import Array
from ..linalg.decompose import subspace_size
from .anomalies import Anomalies
from .modes import Decomposition, Wanted
from .randomized import TOLERANCE, randomized
from .snapshots import snapshots

METHODS = ("auto", "snapshots", "randomized")


def is_randomized(method: str, shape: tuple[int, int], n_modes: int) -> bool:
    """Whether to start with the randomized method. "auto" does so where that takes under half the operations."""
    if method != "auto":
        return method == "randomized"
    short, long = sorted(shape)
    # An eigenproblem of size m takes as long as about 25 m^3 operations in products; iteration about 5 passes.
    exact = long * short**2 + 25 * short**3
    size = subspace_size(n_modes)
    # Beyond 5,000 the square matrices of the exact method would take gigabytes.
    return (short > 500 and 2 * 5 * 4 * long * short * size < exact) or short > max(5000, 4 * size)


def decompose(
    anomalies: Anomalies,
    wanted: Wanted,
    *,
    method: str,
    guess: int,
    seed: int,
    gram: Array | None,
    precise: bool,
    rounded: float,
) -> Decomposition:
    """`guess` is about how many modes will be wanted; `gram`, `precise` and `rounded` are as for `snapshots`."""
    if is_randomized(method, anomalies.matrix.shape, guess):
        result = randomized(anomalies, wanted, guess, seed)
        if method == "randomized" or result.excess_error < TOLERANCE:
            return result
    return snapshots(anomalies, wanted, gram, precise, rounded)
