"""The sampled basis T, and the two numbers that say how well it is posed."""

from __future__ import annotations

import numpy as np

from ..backend import Array, HostArray
from ..model.network import Network


def sampled(network: Network, patterns: Array) -> Array:
    """T (channels, K): `patterns` (K, n) as the sensors read them, in the weighted space."""
    return (network.sample(patterns) * network.scale).mT


def variables(network: Network) -> HostArray:
    """The number of the variable that each row of T reads."""
    return np.repeat(np.arange(len(network.channels)), [len(which) for which, _ in network.channels])[network.is_live]


def coherences(design: HostArray, numbers: HostArray, n_variables: int, n_points: int) -> list[float]:
    """sqrt(N) max |T| over the rows of each variable; 0 for one that no sensor reads."""
    peaks = np.abs(design).max(axis=1)
    return [float(n_points**0.5 * peaks[numbers == number].max(initial=0)) for number in range(n_variables)]


def condition(design: HostArray) -> float:
    return float(np.linalg.cond(design))
