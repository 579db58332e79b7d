"""Placers. Each is `place(candidates, constraints, count)`, and returns fewer places if no more fit."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from ..backend import HostArray
from .deim import deim
from .kmeans import kmeans
from .mcn import mcn
from .problem import Candidates, Constraints
from .qr import qr
from .random import random
from .variance import variance


@dataclass(frozen=True)
class Placer:
    """A method, and what `fit` shows it: all modes, one for each sensor, those of the estimate, or none."""

    place: Callable[[Candidates, Constraints, int], HostArray]
    sees: Literal["all", "sensors", "estimate", "none"]
    has_gain: bool = True
    """Whether it ranks places by a gain that `cost` can divide."""
    is_nested: bool = True
    """Whether, on the same modes, fewer sensors are the first of more."""


PLACERS = {
    "variance": Placer(variance, "all"),
    "deim": Placer(deim, "sensors"),
    "qr": Placer(qr, "estimate"),
    "mcn": Placer(mcn, "estimate", has_gain=False),
    "random": Placer(random, "none", has_gain=False),
    "kmeans": Placer(kmeans, "estimate", has_gain=False, is_nested=False),
}
