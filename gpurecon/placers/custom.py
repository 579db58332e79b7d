"""The caller's own placer."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..backend import Array, HostArray, namespace, to_host
from .candidates import Candidates, Constraints
from .picker import Picker, each_basis, in_order


def custom(
    choose: Callable[[Array, int], Any], candidates: Candidates, constraints: Constraints, count: int
) -> HostArray:
    """`choose(modes, n_sensors)` sees the (sites, K) modes of the open sites, and returns rows of those.

    Where spacing rules out some of its picks, it is asked again for the rest, among the sites still open.
    """
    if candidates.batch:
        return each_basis(partial(custom, choose), candidates, constraints, count)
    constraints = replace(constraints, cost=None)
    while True:
        sites = Picker(Candidates(np.empty((0, candidates.n_sites))), constraints).open_sites()
        if (wanted := min(count - len(constraints.existing), len(sites))) <= 0:
            return constraints.existing
        picks = _asked(choose, candidates if len(sites) == candidates.n_sites else candidates.subset(sites), wanted)
        constraints = replace(constraints, existing=in_order(sites[picks], constraints, count))


def _asked(choose: Callable[[Array, int], Any], candidates: Candidates, wanted: int) -> HostArray:
    modes, n_sites = candidates.modes, candidates.n_sites
    picks = to_host(choose(namespace(modes).reshape(modes, (-1, n_sites)).mT, wanted))
    if picks.dtype.kind not in "iu" or picks.shape != (wanted,) or len(np.unique(picks)) < wanted:
        raise ValueError(f"the placer must return {wanted} distinct integers; it returned {picks!r}")
    if picks.min() < 0 or picks.max() >= n_sites:
        raise ValueError(f"the placer must return rows from 0 to {n_sites - 1}; it returned {picks!r}")
    return picks
