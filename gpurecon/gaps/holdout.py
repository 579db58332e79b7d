"""Which observed values to hide, so that filling them is as hard as filling the real gaps."""

from __future__ import annotations

import math

import numpy as np

from ..backend import HostArray

# Hiding more would leave too little to learn from, and so overstate the error.
_HIDDEN_SHARE = 0.1
_FEWEST_HIDDEN = 1000
# The error differs from cloud to cloud, so a short record is used several times over.
_SNAPSHOTS_WANTED = 128
_MOST_FOLDS = 8
_SHORT_RECORD = 4


def hide_values(seen: HostArray, rng: np.random.Generator) -> HostArray:
    """The values that each of F folds hides, (F, n, M), out of those `seen` (n, M).

    Some snapshots take on the gaps of others. Every point keeps a value.
    """
    n_times = seen.shape[1]
    n_folds = min(math.ceil(_SNAPSHOTS_WANTED / n_times), _MOST_FOLDS)
    return np.stack([_one_fold(seen, rng) for _ in range(n_folds)])


def _one_fold(seen: HostArray, rng: np.random.Generator) -> HostArray:
    hidden = np.zeros_like(seen)
    wanted = _HIDDEN_SHARE * np.count_nonzero(seen)
    targets, clouds = _borrow_gaps(seen, wanted, rng)
    hidden[:, targets] = clouds
    # Too few gaps to tell one rank from the next: add scattered ones.
    lacking = math.ceil(min(wanted / 2, _FEWEST_HIDDEN)) - np.count_nonzero(clouds)
    if lacking > 0:
        hidden.flat[rng.choice(np.flatnonzero(seen), lacking, replace=False)] = True
    hidden[~np.any(seen & ~hidden, axis=1)] = False
    return hidden


def _borrow_gaps(seen: HostArray, wanted: float, rng: np.random.Generator) -> tuple[HostArray, HostArray]:
    """T snapshots, and the values (n, T) that the gaps of others cover in them: about `wanted` in all."""
    n_points, n_times = seen.shape
    counts = np.count_nonzero(seen, axis=0)
    gaps = np.where(counts > 0, n_points - counts, 0)
    if not gaps.any():
        return np.arange(0), seen[:, :0]
    # Clear snapshots come first, more often than not: with borrowed gaps they look like the cloudy ones.
    targets = np.argsort(rng.exponential(size=n_times) / (counts + 0.5) ** 2)[: (n_times + 1) // 2]
    donors = rng.choice(n_times, targets.size, p=gaps / gaps.sum())
    # A point that borrows its own gap has one value fewer than at the real gap. In a very short record
    # that outweighs where the gaps lie, so there each point borrows from another.
    borrowed = rng.permuted(seen[:, donors], axis=0) if n_times <= _SHORT_RECORD else seen[:, donors]
    clouds = seen[:, targets] & ~borrowed
    clouds[:, np.count_nonzero(clouds, axis=0) == counts[targets]] = False
    enough = np.searchsorted(np.cumsum(np.count_nonzero(clouds, axis=0)), wanted) + 1
    return targets[:enough], clouds[:, :enough]
