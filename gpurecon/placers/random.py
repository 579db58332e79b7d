"""Random placement, the baseline."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..backend import HostArray
from .candidates import Candidates, Constraints
from .picker import in_order


def random(candidates: Candidates, constraints: Constraints, count: int) -> HostArray:
    """The first sites that fit, in a seeded random order; the same ones for each basis of a batch."""
    order = np.random.default_rng(candidates.seed).permutation(candidates.n_sites)
    sensors = in_order(order, replace(constraints, cost=None), count)
    return np.tile(sensors, (*candidates.batch, 1))
