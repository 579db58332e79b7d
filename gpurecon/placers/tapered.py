"""The variance placer on a tapered covariance, which a short record knows better than its far correlations."""

from __future__ import annotations

from dataclasses import replace

from ..backend import Array, HostArray, backend_of
from ..linalg.basics import adjoint, row_squares
from ..linalg.taper import tapered_gram
from .candidates import Candidates, Constraints
from .picker import stacked
from .variance import variance, variance_on_covariance


def tapered(candidates: Candidates, constraints: Constraints, count: int) -> HostArray:
    """Without `candidates.localise` there is no taper, and this is the variance placer."""
    localise, backend = candidates.localise, backend_of(candidates.modes)
    if localise is None:
        return variance(candidates, constraints, count)
    roots = candidates.modes if candidates.std is None else candidates.modes * candidates.std[..., None]

    def covariance_of(*item: int) -> Array:
        """The candidates' rows, and below them those of any other targets."""
        own = roots[(*item, ...)].mT
        if (targets := candidates.targets) is None:
            return tapered_gram(own, localise)
        other = targets.modes[(*item, ...)].mT
        across = targets.localise(other @ adjoint(own), row_squares(other), row_squares(own))
        return backend.xp.concat([tapered_gram(own, localise), targets.summed(across)])

    def place(covariance: Array) -> HostArray:
        return variance_on_covariance(replace(candidates, modes=covariance, std=None), constraints, count)

    if not candidates.batch:
        return place(covariance_of())
    # A CPU takes each covariance while it is in the cache, and a GPU all in one loop.
    placements, step = [], backend.batch_length(roots.shape[-1] ** 2)
    for start in range(0, roots.shape[0], step):
        grams = [covariance_of(item) for item in range(roots.shape[0])[start : start + step]]
        placements += [place(grams[0])] if len(grams) == 1 else list(place(backend.xp.stack(grams)))
    return stacked(placements)
