"""Which observed values to hide, so that filling them is as hard as filling the real gaps."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ..backend import HostArray

# Hiding more would leave too little to learn from, and so overstate the error.
_HIDDEN_SHARE = 0.1
# Of so many points, at least so many values are hidden.
_POINTS, _FEWEST_HIDDEN = 3000, 1000
# The error differs from cloud to cloud, so a short record, or one whose gaps last, is used several times over.
_SNAPSHOTS_WANTED = 128
_MOST_FOLDS = 8
_SHORT_RECORD = 4
_WINDOWS, _WINDOW = 8, 256


def checked_times(counts: HostArray) -> HostArray:
    """The snapshots that validation looks at, from each one's `counts` of values.

    Of a long record those are windows: half of them spread over the values, and half over the gaps.
    """
    if len(counts) <= _WINDOWS * _WINDOW:
        return np.arange(len(counts))
    totals = np.cumsum([counts, (counts.max() - counts + 1e-9) * (counts > 0)], axis=1)
    shares = (np.arange(_WINDOWS).reshape(-1, 2).T + 0.5) / _WINDOWS
    centres = np.concatenate(
        [np.searchsorted(total, share * total[-1]) for total, share in zip(totals, shares, strict=True)]
    )
    return np.unique(np.clip(centres[:, None] + np.arange(_WINDOW) - _WINDOW // 2, 0, len(counts) - 1))


def hide_values(seen: HostArray, rng: np.random.Generator, parts: Sequence[slice] = (slice(None),)) -> HostArray:
    """The values that each of F folds hides, (F, n, M), out of those `seen` (n, M).

    Some snapshots take on the gaps of others, for as long as real gaps last. Every point keeps a value. `parts` are the
    rows of each variable.
    """
    duration = _duration(seen[:: len(seen) // _POINTS + 1])
    n_folds = min(math.ceil(_SNAPSHOTS_WANTED * min(duration, 3) / seen.shape[1]), _MOST_FOLDS)
    return np.stack([_one_fold(seen, duration, rng, parts) for _ in range(n_folds)])


def _duration(seen: HostArray) -> int:
    """About how many snapshots the gap around a missing value lasts, beyond what chance gives."""
    seen = seen[:, seen.any(axis=0)]
    gaps = (seen.mean(axis=1, keepdims=True) - seen).astype(np.float32)
    persistence = np.vdot(gaps[:, 1:], gaps[:, :-1]) / max(np.vdot(gaps, gaps), 1)
    return max(1, min(round(float((1 + persistence) / (1 - persistence))), seen.shape[1] // 4))


def _one_fold(seen: HostArray, duration: int, rng: np.random.Generator, parts: Sequence[slice]) -> HostArray:
    hidden = np.zeros_like(seen)
    targets, clouds = _borrow_gaps(seen, duration, rng)
    hidden[:, targets] = clouds
    # Too few gaps to tell one rank from the next: add scattered ones.
    for part in parts:
        fewest = _FEWEST_HIDDEN * max(len(seen[part]) / _POINTS, 1 / len(parts))
        wanted = math.ceil(min(_HIDDEN_SHARE / 2 * np.count_nonzero(seen[part]), fewest))
        if (lacking := wanted - np.count_nonzero(hidden[part])) > 0:
            hidden[part].flat[rng.choice(np.flatnonzero(seen[part]), lacking, replace=False)] = True
    hidden[~np.any(seen & ~hidden, axis=1)] = False
    return hidden


def _borrow_gaps(seen: HostArray, duration: int, rng: np.random.Generator) -> tuple[HostArray, HostArray]:
    """T snapshots, in runs of `duration`, and the values (n, T) that the gaps of other runs cover in them."""
    n_points, n_times = seen.shape
    runs = np.arange(n_times // duration * duration).reshape(-1, duration) + rng.integers(n_times % duration + 1)
    counts = np.count_nonzero(seen, axis=0)
    # An empty snapshot is filled from those beside it, whose errors need no hiding, so it lends no gap.
    gaps = np.where(counts > 0, n_points - counts, 0)[runs].sum(axis=1)
    if not gaps.any():
        return np.arange(0), seen[:, :0]
    # Clear runs come first, more often than not: with borrowed gaps they look like the cloudy ones.
    order = np.argsort(rng.exponential(size=len(runs)) / (counts[runs].sum(axis=1) + 0.5) ** 2)
    targets = runs[order[: (len(runs) + 1) // 2]].ravel()
    donors = runs[rng.choice(len(runs), len(targets) // duration, p=gaps / gaps.sum())].ravel()
    # A point that borrows its own gap has one value fewer than at the real gap. In a very short record
    # that outweighs where the gaps lie, so there they are moved to other points.
    borrowed = np.roll(seen[:, donors], rng.integers(n_points) if n_times <= _SHORT_RECORD else 0, axis=0)
    clouds = seen[:, targets] & ~borrowed & (counts[donors] > 0)
    # A point with long gaps of its own must keep enough values to resemble itself.
    clouds &= np.cumsum(clouds, axis=1, dtype=np.int16) <= (np.count_nonzero(seen, axis=1)[:, None] + 1) // 2
    so_far = np.cumsum(np.count_nonzero(clouds, axis=0))[duration - 1 :: duration]
    enough = duration * (np.searchsorted(so_far, _HIDDEN_SHARE * counts.sum()) + 1)
    return targets[:enough], clouds[:, :enough]
