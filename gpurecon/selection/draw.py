"""Drawing the sites on which errors are measured."""

from __future__ import annotations

import numpy as np

from ..backend import HostArray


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
