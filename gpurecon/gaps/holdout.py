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
# Long gaps make up at least this share of the hidden values, however few they are, in up to so many copies.
_LEAST_LONG, _MOST_COPIES = 0.15, 32
_SHORTEST_LONG, _SHUFFLES = 4, 8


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


def hide_values(
    seen: HostArray, rng: np.random.Generator, parts: Sequence[slice] = (slice(None),), places: HostArray | None = None
) -> HostArray:
    """The values that each of F folds hides, (F, n, M), out of those `seen` (n, M).

    Some snapshots take on the gaps of others, for as long as real gaps last, and some points take on the long gaps of
    others. Every point keeps a value. `parts` are the rows of each variable, and `places` (n,) their rising flat
    positions on the grid, land included.
    """
    duration, is_long = _duration(seen[:: len(seen) // _POINTS + 1]), _long_gaps(seen)
    n_folds = min(
        math.ceil(_SNAPSHOTS_WANTED * (3 if is_long.any() else min(duration, 3)) / seen.shape[1]), _MOST_FOLDS
    )
    hidden, places = np.zeros((n_folds, *seen.shape), bool), np.arange(len(seen)) if places is None else places
    for fold in hidden:
        for part in parts:
            _borrow_long_gaps(fold[part], seen[part], is_long[part], places[part], rng)
        _hide_more(fold, seen, duration, rng, parts)
    return hidden


def _long_gaps(seen: HostArray) -> HostArray:
    """(n, M): the values in gaps that last longer than chance would have any, or for a quarter of a short record."""
    has_values = seen.any(axis=0)
    gaps, is_long = ~seen[:, has_values], np.zeros_like(seen)
    by_chance = math.log(10 * gaps.size) / -math.log(np.count_nonzero(gaps) / (gaps.size + 1) + 1e-30)
    length = max(min(math.ceil(by_chance), gaps.shape[1] // 4), _SHORTEST_LONG)
    found = _lasting(gaps, length)
    # Gaps that chance could give count only if there are far more of them than with the snapshots shuffled.
    rng = np.random.default_rng(0)
    shuffled = (np.count_nonzero(_lasting(rng.permutation(gaps, 1), length)) for _ in range(_SHUFFLES))
    if length >= by_chance or (found.any() and np.count_nonzero(found) > 2 * sum(shuffled) / _SHUFFLES):
        is_long[:, has_values] = found
    return is_long


def _lasting(gaps: HostArray, length: int) -> HostArray:
    """Those of `gaps` (n, M) that are among `length` in a row: a morphological opening."""
    if length >= gaps.shape[1]:
        return np.zeros_like(gaps)
    shifts = [min(2**power, length - 2**power) for power in range((length - 1).bit_length())]
    for shift in shifts:
        gaps = gaps[:, shift:] & gaps[:, :-shift]
    for shift in shifts:
        gaps = np.pad(gaps, ((0, 0), (shift, 0))) | np.pad(gaps, ((0, 0), (0, shift)))
    return gaps


def _duration(seen: HostArray) -> int:
    """About how many snapshots the gap around a missing value lasts, beyond what chance gives."""
    seen = seen[:, seen.any(axis=0)]
    gaps = (seen.mean(axis=1, keepdims=True) - seen).astype(np.float32)
    persistence = np.vdot(gaps[:, 1:], gaps[:, :-1]) / max(np.vdot(gaps, gaps), 1)
    return max(1, min(round(float((1 + persistence) / (1 - persistence))), seen.shape[1] // 4))


def _hide_more(
    hidden: HostArray, seen: HostArray, duration: int, rng: np.random.Generator, parts: Sequence[slice]
) -> None:
    """Add to `hidden` (n, M) until it has its share."""
    targets, clouds = _borrow_gaps(
        seen, duration, _HIDDEN_SHARE * np.count_nonzero(seen) - np.count_nonzero(hidden), rng
    )
    hidden[:, targets] |= clouds
    # Too few gaps to tell one rank from the next: add scattered ones.
    for part in parts:
        fewest = _FEWEST_HIDDEN * max(len(seen[part]) / _POINTS, 1 / len(parts))
        wanted = math.ceil(min(_HIDDEN_SHARE / 2 * np.count_nonzero(seen[part]), fewest))
        if (lacking := wanted - np.count_nonzero(hidden[part])) > 0:
            hidden[part].flat[rng.choice(np.flatnonzero(seen[part]), lacking, replace=False)] = True
    hidden[~np.any(seen & ~hidden, axis=1)] = False


def _borrow_long_gaps(
    hidden: HostArray, seen: HostArray, is_long: HostArray, places: HostArray, rng: np.random.Generator
) -> None:
    """Mark in `hidden` (n, M) what long gaps cover when moved to other points. Their own have no values to spare."""
    if not len(donors := np.flatnonzero(is_long.any(axis=1))):
        return
    counts = np.count_nonzero(seen, axis=1)
    share = np.count_nonzero(is_long) / np.count_nonzero(~seen & seen.any(axis=0))
    wanted, is_free = _HIDDEN_SHARE * counts.sum() * np.clip(share, _LEAST_LONG, 1 - _LEAST_LONG), counts > 0
    places = places - places[0]
    for first in rng.choice(places, _MOST_COPIES):
        # All move by one shift on the grid, which keeps a gap's shape.
        donors = np.roll(donors, rng.integers(len(donors)))
        targets = np.searchsorted(places, (places[donors] - places[donors[0]] + first) % (places[-1] + 1))
        covered = is_long[donors] & seen[targets]
        sizes = np.count_nonzero(covered, axis=1)
        # A point that is left with far fewer values than the donor has would not resemble it.
        sizes *= (
            is_free[targets] & (np.diff(targets, append=-1) != 0) & (2 * (counts[targets] - sizes) >= counts[donors])
        )
        is_taken = (sizes > 0) & (np.cumsum(sizes) - sizes < wanted)
        hidden[targets[is_taken]], is_free[targets[is_taken]] = covered[is_taken], False
        if (wanted := wanted - sizes[is_taken].sum()) <= 0:
            break


def _borrow_gaps(
    seen: HostArray, duration: int, wanted: float, rng: np.random.Generator
) -> tuple[HostArray, HostArray]:
    """T snapshots, in runs of `duration`, and about `wanted` values (n, T) that other runs' gaps cover in them."""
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
    enough = duration * (np.searchsorted(so_far, wanted) + 1)
    return targets[:enough], clouds[:, :enough]
