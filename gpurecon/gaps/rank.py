"""Raising the rank of a factorisation step by step. Starting at full rank stalls."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np

from ..backend import Array, HostArray, to_host
from ..linalg.basics import cast
from .factors import Factoriser, Factors

_RANKS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128)
# The share of the misfit that a sweep must remove for another to follow.
_SWEEP_GAIN = 0.15
# Filling costs the rank squared, so a rank K must lower the error by about (K / this)^2.
_DEAR_RANK = 512
# Up to this rank a step is cheap, and small enough to gain nothing by chance: try one more.
_CHEAP_RANK = 8
# Errors this close count as equal.
_TIE = 1.002


def factors_and_errors(
    search: Factoriser, hidden: Array, n_modes: int | None, rng: np.random.Generator
) -> tuple[Factors, dict[int, HostArray]]:
    """Factors of rank `n_modes`, or else of the one that best restores the `hidden` values (F, n, M).

    `search` does not see those. Also returns, for each rank tried, each row's summed absolute errors on them.
    """
    xp = search.xp
    weights = cast(hidden, search.mask.dtype)
    count, errors = max(float(xp.sum(weights)), 1.0), {}

    def scores(factors: Factors) -> HostArray:
        """On all hidden values, and on those that follow a seen one."""
        # Squares would let the few points that no rank can restore drown out the rest.
        misses = xp.abs(factors.product() - search.values) * weights
        sums = to_host(xp.stack([xp.sum(misses, axis=2), xp.vecdot(misses[..., 1:], search.mask[..., :-1])]))
        errors[factors.n_modes] = sums[0].sum(axis=0)
        return (sums.sum(axis=(1, 2)) / count + search.floor**0.5) * (1 + (factors.n_modes / _DEAR_RANK) ** 2)

    if n_modes:
        scores(best := at_rank(search, n_modes, rng))
        return best, errors

    least, failures = np.full(2, math.inf), 0
    for factors, exact in _climb(search, _RANKS, rng):
        if (present := scores(factors))[0] < least[0]:
            best, best_is_exact = factors, exact
        # Deep in a long gap the first modes may gain nothing, though more would. Its edge shows that they do.
        least, failures = np.minimum(present, least), 0 if (present < least).any() else failures + 1
        if exact or failures > (factors.n_modes <= _CHEAP_RANK):
            break

    # The right rank may lie between two steps.
    ranks = range(math.ceil(best.n_modes / 2), best.n_modes + 1)
    found = np.array([scores(best.leading(rank))[0] for rank in ranks])
    best = best.leading(ranks[int(np.argmax(found <= _TIE * found.min()))])
    # With no noise nothing shrinks a spare mode, and the others lean on it until they are fitted again.
    while best_is_exact and best.n_modes > 1:
        fewer, best_is_exact = search.settle(best.leading(best.n_modes - 1), _SWEEP_GAIN)
        scores(fewer)
        best = fewer if best_is_exact else best
    return best, errors


def at_rank(search: Factoriser, n_modes: int, rng: np.random.Generator) -> Factors:
    """With no rank to be scored on the way, each step can double it."""
    *_, (factors, _) = _climb(search, [*(2**power for power in range(n_modes.bit_length())), n_modes], rng)
    return factors


def _climb(search: Factoriser, ranks: Sequence[int], rng: np.random.Generator) -> Iterator[tuple[Factors, bool]]:
    """Factors of the rising `ranks`, each started from the last, and whether they fit exactly."""
    # The means take one dimension from each side.
    limit = max(min(ranks[-1], min(search.values.shape) - 1), 1)
    factors = search.start()
    for rank in [*(rank for rank in ranks if rank < limit), limit]:
        factors, exact = search.settle(search.grow(factors, rank, rng), _SWEEP_GAIN)
        yield factors, exact
