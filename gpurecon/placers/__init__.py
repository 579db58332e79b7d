"""Placers. Each is `place(candidates, constraints, count)`, and returns fewer sites if no more fit."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from ..backend import HostArray
from .candidates import Candidates, Constraints
from .deim import deim
from .kmeans import kmeans
from .mcn import mcn
from .qr import qr
from .random import random
from .tapered import tapered
from .variance import variance


@dataclass(frozen=True)
class Rival:
    """A placement that `fit` tries after tuning, and keeps if it lowers the cross-validated RMSE by this `margin`.

    It is tried on the tapered covariance if tuning found a taper, or with a `noise_share`, if tuning found none.
    """

    placer: str
    margin: float
    noise_share: float | None = None


@dataclass(frozen=True)
class Placer:
    """A method, and the modes that `fit` shows it: all, one for each sensor, those of the estimate, or none."""

    place: Callable[[Candidates, Constraints, int], HostArray]
    sees: Literal["all", "sensors", "estimate", "none"]
    has_gain: bool = True
    """Whether it ranks sites by a gain that `cost` can divide."""
    is_nested: bool = True
    """Whether, on the same modes, fewer sensors are the first of more."""
    uses_positions: bool = False
    knows_focus: bool = False
    """Whether it reads `Candidates.focus`. If not, a focus steers its gain, through `cost`."""
    rivals: tuple[Rival, ...] = ()


PLACERS = {
    "variance": Placer(
        variance, "all", knows_focus=True, rivals=(Rival("tapered", 0.02), Rival("variance", 0.1, noise_share=1e-4))
    ),
    "tapered": Placer(tapered, "all", knows_focus=True, rivals=(Rival("tapered", -math.inf),)),
    "deim": Placer(deim, "sensors"),
    "qr": Placer(qr, "estimate"),
    "mcn": Placer(mcn, "estimate", has_gain=False),
    "random": Placer(random, "none", has_gain=False),
    "kmeans": Placer(kmeans, "estimate", has_gain=False, is_nested=False, uses_positions=True),
}
