"""A focus for placers that rank sites by their modes alone: each gain is multiplied by the site's relevance."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..backend import Array, HostArray, Runner, to_host
from ..linalg.basics import cast, or_one, squared_norms
from .candidates import Candidates, Constraints

# No site is barred for being of no use to the focus.
_LEAST = 1e-6


def steered(candidates: Candidates, constraints: Constraints) -> Constraints:
    """With each price divided by the site's relevance."""
    return replace(constraints, cost=(1.0 if constraints.cost is None else constraints.cost) / relevance(candidates))


def relevance(candidates: Candidates) -> HostArray:
    """(S,): the variance of the focus that each site explains on its own, over the most that any does."""
    modes, std = candidates.modes, candidates.std
    assert std is not None
    shared = [cast(array, modes.dtype) for array in (std[:, None] / std[0], candidates.focus * (std / std[0]))]
    (explained,) = Runner.beside(modes).run(_explained_block, None, points=[modes], shared=shared, combine=["join"])
    explained = to_host(explained).astype(float).reshape(candidates.probes, -1).sum(axis=0)
    return np.maximum(explained / (explained.max() or 1.0), _LEAST)


def _explained_block(modes: Array, std: Array, focus: Array) -> tuple[Array]:
    roots = modes * std
    return (squared_norms(focus @ roots) / or_one(squared_norms(roots)),)
