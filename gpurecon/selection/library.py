"""Readings that keep to a thin set, as those of a periodic flow do. A covariance cannot tell when they leave it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..backend import HostArray
from ..estimators.fold import Fold, evenly
from ..linalg.basics import squared
from .conditional import NUGGETS

_BATCH_VALUES = 2**21


def library_of(
    readings: HostArray, folds: Sequence[Fold], noise: float, most: int = 1000, thin: float = 0.1
) -> tuple[HostArray | None, float]:
    """Up to `most` training `readings` (C, M), and the reach: the mean square distance within which a familiar reading,
    with this variance of `noise`, lies from the nearest of them.

    That is twice the distance of any held-out one. There is no library if it exceeds the share `thin` of the variance.
    """
    kept, farthest = evenly(readings.shape[1], most), 0.0
    for fold in folds:
        held_out = readings[:, fold.scored[evenly(len(fold.scored), 50)]]
        farthest = max(farthest, float(nearest(held_out, readings[:, kept[fold.is_train[kept]]]).max()))
    reach = max(4 * farthest + 16 * noise, float(NUGGETS[0]))
    return (readings[:, kept], reach) if reach < thin * squared(readings).mean() else (None, 0.0)


def nearest(readings: HostArray, library: HostArray) -> HostArray:
    """(T,): the least mean square difference of `readings` (C, T), where they have values, from `library` (C, M)."""
    is_up, least = ~np.isnan(readings), np.empty(readings.shape[1])
    known, step = np.where(is_up, readings, 0), max(1, _BATCH_VALUES // library.shape[1])
    terms = np.concatenate([squared(library), -2 * library.conj()])
    for part in (slice(start, start + step) for start in range(0, len(least), step)):
        least[part] = (np.concatenate([is_up[:, part], known[:, part]]).T @ terms).real.min(axis=1)
    return (least + squared(known).sum(axis=0)) / np.maximum(is_up.sum(axis=0), 1)
