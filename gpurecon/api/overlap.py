"""Telling whether test snapshots were among the training ones."""

from __future__ import annotations

import numpy as np

from ..backend import HostArray, Matrix, to_host
from ..estimators.fold import evenly
from ..fields.clock import clock_of
from ..fields.snapshots import Snapshots
from ..training.prepare import Training
from ..training.timeline import first_alike

_POINTS = 64


def n_seen(training: Training, test: Snapshots, matrix: Matrix, sensors: HostArray) -> int:
    """How many snapshots of `test` repeat a training one, or have its date and nearly its values.

    The date alone does not tell, as another run may share it. `matrix` holds them at the kept rows, and `sensors` are
    rows that are sure to show any difference.
    """
    space, eligible = training.space, np.flatnonzero(training.varies)
    rows = np.union1d(eligible[evenly(len(eligible), _POINTS)], sensors[:_POINTS])
    known, new = (to_host(space.runner.gather(data, rows)) for data in (training.observed, matrix))
    both = np.concatenate([known, new], axis=1).astype(np.result_type(known, float))
    both = np.nan_to_num(both - np.fmax.reduce(known.real, axis=1)[:, None]) * to_host(space.scale_at(rows))[:, None]
    size, firsts = known.shape[1], first_alike(both, 1e-5)
    # A state that recurs in training, such as a dry day, may well come again.
    is_seen = (firsts[size:] < size) & (np.bincount(firsts[:size], minlength=len(firsts))[firsts[size:]] < 3)
    clocks = clock_of(training.snapshots.times), clock_of(test.times)
    if clocks[0] and clocks[1] and clocks[0].year == clocks[1].year:
        _, ours, theirs = np.intersect1d(clocks[0].times, clocks[1].times, return_indices=True)
        step = np.median(np.linalg.norm(np.diff(both[:, :size]), axis=0))
        is_seen[theirs] |= np.linalg.norm(both[:, ours] - both[:, size + theirs], axis=0) < step / 4
    return int((is_seen & ~np.isnan(new).all(axis=0)).sum())
