"""What screening finds in readings, as the caller sees it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..backend import HostArray
from ..sensors.readings import Readings, to_caller
from .estimate import Estimation


@dataclass(frozen=True, eq=False, repr=False)
class Check:
    """On the host. `z` and `rejected` are laid out like the readings, (P, T); the others are (T,)."""

    z: Any
    """Each reading less what the other sensors predict for it, in standard errors. NaN where there is none."""
    rejected: Any
    """Whether `predict` leaves the reading out."""
    novelty: Any
    """The mean square of the kept readings, in terms of what the model expects: about 1 if they are familiar."""
    noise: Any
    """The standard error found in the readings beyond any that was stated, or 0; a dict for several variables."""
    n_rejected: dict[str, int]
    """For each sensor that has any, in how many snapshots."""

    @classmethod
    def of(cls, estimation: Estimation, given: Readings, anomalies: HostArray, harmonics: HostArray | None) -> Check:
        observation, screened = estimation.observation, estimation.screened(anomalies, harmonics, with_z=True)
        assert screened is not None
        pick = 0 if given.is_single else slice(None)
        z, rejected = (
            to_caller(replace(given, values=values), observation, are_values=False)
            for values in (screened.z, screened.rejected)
        )
        noise = [
            (np.sqrt(screened.noise) * estimation.noise_unit / factor)[pick] for factor in observation.space.factors
        ]
        return cls(
            z,
            rejected,
            screened.novelty[pick],
            observation.space.layout.by_variable(noise),
            estimation.rejections(screened),
        )

    def __repr__(self) -> str:
        novelty = np.atleast_1d(self.novelty)
        known = novelty[~np.isnan(novelty)] if not np.isnan(novelty).all() else novelty
        left_out = ", ".join(f"{name} in {count:,}" for name, count in self.n_rejected.items()) or "none"
        return (
            f"{len(novelty):,} snapshot{'s' * (len(novelty) != 1)}. Readings left out: {left_out}. "
            f"Novelty, about 1 if familiar: median {np.median(known):.3g}, largest {known.max():.3g}"
        )
