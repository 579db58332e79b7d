"""Cutting a record into folds."""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from ..backend import HostArray
from ..estimators.fold import Fold, evenly

# A run is held out whole only if the others hold this share of the record.
_LEAST_LEFT = 0.2


def holds_out_runs(runs: list[HostArray]) -> bool:
    sizes = [len(run) for run in runs]
    return max(sizes) <= (1 - _LEAST_LEFT) * sum(sizes)


def whole_runs(runs: list[HostArray], count: int) -> list[HostArray]:
    """Up to `count` groups of neighbouring runs, of about one size."""
    sizes = np.array([len(run) for run in runs])
    groups = np.arange(len(runs)) if len(runs) <= count else (np.cumsum(sizes) - sizes / 2) * count // sizes.sum()
    return [np.concatenate([runs[run] for run in np.flatnonzero(groups == group)]) for group in np.unique(groups)]


def stretches(runs: list[HostArray], count: int) -> list[HostArray]:
    """Up to `count` groups, each with one stretch of every run. Neighbours are alike, so random ones would flatter."""
    count = min(count, max(map(len, runs)))
    cuts = [pairwise(np.linspace(0, len(run), count + 1).round().astype(int).tolist()) for run in runs]
    pieces = [[run[start:stop] for start, stop in cut] for run, cut in zip(runs, cuts, strict=True)]
    return [np.concatenate(group) for group in zip(*pieces, strict=True)]


def folds_of(groups: list[HostArray], whole: Fold, most_scored: int, n_past: int = 0) -> list[Fold]:
    """Each of `groups` held out in turn, and the others learnt from. A scored snapshot has `n_past` before it."""
    folds = []
    has_past = whole.chronology.has_past(n_past) if n_past else None
    for number, group in enumerate(groups):
        is_train = np.zeros(whole.n_times, bool)
        is_train[np.concatenate(groups[:number] + groups[number + 1 :])] = True
        scored = group if has_past is None or not has_past[group].any() else group[has_past[group]]
        scored = scored[evenly(len(scored), most_scored)]
        folds.append(Fold(is_train, scored, whole.centered, whole.harmonics, int(group[0]), whole.chronology))
    return folds
