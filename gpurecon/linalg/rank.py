"""The one rule for telling a singular value from rounding."""

from __future__ import annotations

import numpy as np

from ..backend import Array, to_host

DOUBLE = float(np.finfo(float).eps)

TINY = 1e-300
"""Added to a divisor that may be zero, in double precision."""


def tolerance(epsilon: float = DOUBLE, *, from_gram: bool = False, digits: int = 0) -> float:
    """The share of the largest singular value below which another is rounding.

    That is 16 `epsilon` of the data, but no less than a factorisation in double precision leaves: 1e-13, or 1e-7 for
    the root of a Gram matrix's eigenvalue. A value that will be divided by needs some correct `digits` beyond that.
    """
    return max(16 * epsilon, 1e-7 if from_gram else 1e-13) * 10**digits


def rank(values: Array, share: float, floor: float = 0.0) -> int:
    """How many of the falling singular `values` exceed `floor` plus this `share` of the largest."""
    sizes = to_host(values)
    return int((sizes > floor + share * sizes[0]).sum())


def unexplained(total: float, explained: float, epsilon: float) -> float:
    """The difference of two sums of squares, or zero where it is within their rounding."""
    return total - explained if total - explained > tolerance(epsilon, digits=1) * total else 0.0
