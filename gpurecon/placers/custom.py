"""The caller's own placer."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ..backend import Array, HostArray, namespace, take, to_host
from .picker import in_order, stacked
from .problem import Candidates, Constraints


def custom(
    choose: Callable[[Array, int], Any], candidates: Candidates, constraints: Constraints, count: int
) -> HostArray:
    """`choose(modes, n_sensors)` sees the (places, K) modes of the open places, and returns rows of those."""
    if candidates.batch:
        items = map(candidates.item, range(candidates.batch[0]))
        return stacked([custom(choose, item, constraints, count) for item in items])
    is_open = np.ones(candidates.n_sites, bool) if constraints.allowed is None else constraints.allowed.copy()
    is_open[constraints.existing] = False
    sites, wanted = np.flatnonzero(is_open), count - len(constraints.existing)
    if not (wanted := min(wanted, len(sites))):
        return constraints.existing
    modes = candidates.modes if is_open.all() else take(candidates.modes, candidates.rows(sites), axis=1)
    if candidates.probes > 1:
        modes = namespace(modes).reshape(modes, (-1, len(sites)))
    picks = to_host(choose(modes.mT, wanted))
    if picks.dtype.kind not in "iu" or picks.shape != (wanted,) or len(np.unique(picks)) < wanted:
        raise ValueError(f"the placer must return {wanted} distinct integers; it returned {picks!r}")
    if picks.min() < 0 or picks.max() >= len(sites):
        raise ValueError(f"the placer must return rows from 0 to {len(sites) - 1}; it returned {picks!r}")
    return in_order(sites[picks], replace(constraints, cost=None), count)
