"""Drawing the sites on which errors are measured."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..backend import HostArray, to_host
from ..fields.indices import RowIndex, SiteIndex
from ..training.prepare import Training

_FEWEST_ON_A_GRID = 200
# A uniform draw is used while it is worth this share of its size.
_LEAST_EFFECTIVE = 0.25


class Drawn(NamedTuple):
    """Rising `sites`, the probability that each had unless the draw `is_uniform`, and the mean of that over all."""

    sites: SiteIndex
    chances: HostArray
    is_uniform: bool
    share: float


def targets(
    training: Training, leverage: Callable[[], HostArray], n_rows: int, generator: np.random.Generator
) -> Drawn:
    """A uniform draw, unless the `leverage`, or the focus, lies in a small part of the field. Then half go by that."""
    space = training.space
    varying, size = np.flatnonzero(space.sites.largest(training.varies)), n_rows // space.sites.probes
    ends = np.searchsorted(varying, space.sites.points.count_before(space.layout.point_offsets[1:-1]))
    pairs = [(grid, max(_FEWEST_ON_A_GRID, size * len(grid) // len(varying))) for grid in np.split(varying, ends)]
    by_site = _by_site(training, leverage()) if any(len(grid) > count for grid, count in pairs) else None
    is_even = space.region is None and all(
        by_site is None or len(grid) <= count or effective_share(by_site[grid]) >= _LEAST_EFFECTIVE
        for grid, count in pairs
    )
    if by_site is None or is_even:
        sites = np.sort(np.concatenate([uniform(grid, count, generator) for grid, count in pairs]))
        return Drawn(sites, np.ones(len(sites)), True, len(sites) / len(varying))
    drawn = [mixed(by_site[grid], count, generator) for grid, count in pairs]
    sites = np.concatenate([grid[index] for (grid, _), (index, _) in zip(pairs, drawn, strict=True)])
    return Drawn(sites, np.concatenate([chances for _, chances in drawn]), False, len(sites) / len(varying))


def systematic(rows: RowIndex, weights: HostArray, count: int) -> tuple[RowIndex, HostArray]:
    """Up to `count` of `rows`, one from each equal part of their `weights`, and weights for those that sum to 1."""
    if len(rows) <= count:
        return rows, weights
    steps = (np.arange(count) + np.random.default_rng(0).random(count)) / count
    picks, counts = np.unique(np.searchsorted(np.cumsum(weights[:-1]), steps), return_counts=True)
    return rows[picks], counts / count


def _by_site(training: Training, leverage: HostArray) -> HostArray:
    """Each variable has an error figure of its own, so they count alike; one with a region counts far more."""
    space = training.space
    region = np.ones(len(leverage)) if space.region is None else to_host(space.region)
    leverage = leverage.astype(float) * region
    for part in space.rows.parts:
        leverage[part] *= (1 if region[part].min() == 1 else 100) / (leverage[part].sum() or 1.0)
    return space.sites.largest(leverage)


def uniform(among: HostArray, count: int, generator: np.random.Generator) -> HostArray:
    if len(among) <= count:
        return among
    return among[generator.choice(len(among), count, replace=False, shuffle=False)]


def effective_share(leverage: HostArray) -> float:
    """What a uniform draw is worth for summing `leverage`, as a share of its size: 1 if that is the same everywhere."""
    leverage = leverage / (leverage.max() or 1.0)
    return float(leverage.sum() ** 2 / (len(leverage) * (leverage @ leverage))) if leverage.any() else 1.0


def mixed(leverage: HostArray, count: int, generator: np.random.Generator) -> tuple[HostArray, HostArray]:
    """About `count` positions, half by `leverage` and half uniformly, and the probability that each had."""
    if len(leverage) <= count:
        return np.arange(len(leverage)), np.ones(len(leverage))
    half, is_certain = count / 2, np.zeros(len(leverage), bool)
    # What a certain position does not need goes to the rest, so that a loud patch does not hide a fainter one.
    while True:
        rest = np.where(is_certain, 0.0, leverage)
        chances = rest * ((half - is_certain.sum()) / (rest.sum() or 1.0))
        if not (chances > 1).any():
            break
        is_certain |= chances > 1
    chances = np.minimum(chances + is_certain + half / len(leverage), 1.0)
    drawn = np.flatnonzero(generator.random(len(chances)) < chances)
    return drawn, chances[drawn]
