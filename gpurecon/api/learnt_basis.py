"""Telling whether a basis that the caller gives was learnt from the training snapshots themselves."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..backend import to_host
from ..decomposition.given import GivenBasis
from ..linalg.basics import squared
from ..model.basis import Basis
from ..selection.sample import Sample
from ..training.timeline import first_alike

# The share of a basis that may lie outside the snapshots' span, by rounding.
_OUTSIDE = 1e-4


def is_learnt(option: Any, given: GivenBasis, sample: Sample) -> bool:
    """If so it has seen every fold, and each fold's own modes must stand in for it."""
    if isinstance(option, str):
        return False
    if isinstance(option, Basis):
        # Steps from one snapshot to the next do not depend on the mean.
        count = min(given.coefficients.shape[0], option.n_modes)
        ours, theirs = (np.diff(np.nan_to_num(to_host(known.coefficients))[:count]) for known in (given, option))
        firsts = first_alike(np.concatenate([ours, theirs], axis=1), 1e-3)
        if count > 2 and np.isin(firsts[: ours.shape[1]], firsts[ours.shape[1] :]).mean() > 0.1:
            return True
    values, patterns = to_host(sample.targets.values), to_host(sample.targets.basis).T
    if len(values) < 1.2 * values.shape[1]:
        return False
    left = patterns - values @ np.linalg.lstsq(values, patterns)[0]
    return bool(squared(left).sum() < _OUTSIDE * squared(patterns).sum())
