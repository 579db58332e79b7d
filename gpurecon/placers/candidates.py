"""What a placer is given: the candidates, and the constraints on choosing among them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from ..backend import Array, HostArray, take
from ..linalg.taper import Localise


@dataclass(frozen=True)
class Shortlists:
    """How placers save work on many candidates, from this many values of the modes on."""

    from_values: int = 2**22
    pool: int = 4096
    """The sites among which a greedy placer takes several steps."""
    panel: int = 24
    """The modes that DEIM eliminates at once, so that most of its arithmetic is matrix products."""
    first_round: int = 48
    """The sites that MCN judges exactly at first, at any size. With several probes each takes an SVD, so a sixth."""


class Targets(NamedTuple):
    """Other rows: their `modes` (..., K, n), the taper between them and the candidates, and what sums them up."""

    modes: Array
    localise: Localise
    summed: Callable[[Array], Array]


@dataclass(frozen=True, eq=False)
class Candidates:
    """The S sites where a sensor could go, each of which reads `probes` variables.

    `modes` is (K, probes * S), or (B, K, probes * S) for a batch: all sites of the first variable, then all
    of the next. `std` (..., K) is the standard deviation of each mode's coefficient, and `noise_variance`
    (probes * S,) the variance of each reading, both in double precision.
    """

    modes: Array
    probes: int = 1
    std: Array | None = None
    noise_variance: Array | None = None
    seed: int = 0
    localise: Localise | None = None
    """The taper between all rows, for a placer that uses one."""
    targets: Targets | None = None
    """For a placer that uses a taper, where the error that counts is not that of the candidates' own rows."""
    weights: Array | None = None
    """(probes * S,): how much each row's error counts, for a placer on a covariance between them."""
    noise_share: float = 0.1
    """Without a stated noise, a reading is taken to carry this share of the mean variance that remains."""
    shortlists: Shortlists = Shortlists()
    n_rows: int | None = None
    """Of the field that the modes are orthonormal over, if it has more than the candidates read."""
    focus: Array | None = None
    """(..., t, K): the targets whose error counts, as conjugated sums of the modes; None for the whole field."""
    is_short_list: bool = False
    """Whether the sites are few enough, and the question particular enough, for more than a greedy search."""

    @property
    def n_sites(self) -> int:
        return int(self.modes.shape[-1]) // self.probes

    @property
    def batch(self) -> tuple[int, ...]:
        return tuple(self.modes.shape[:-2])

    @property
    def has_focus(self) -> bool:
        return self.focus is not None or self.targets is not None

    def rows(self, sites: HostArray) -> HostArray:
        """The columns of `modes` that `sites` read, variable by variable."""
        return (np.arange(self.probes)[:, None] * self.n_sites + sites).ravel()

    def subset(self, sites: HostArray) -> Candidates:
        rows = self.rows(sites)
        noise_variance = None if self.noise_variance is None else take(self.noise_variance, rows)
        return replace(self, modes=take(self.modes, rows, axis=-1), noise_variance=noise_variance)

    def leading(self, count: int) -> Candidates:
        """With at most the first `count` modes."""
        if count >= self.modes.shape[-2]:
            return self
        std = None if self.std is None else self.std[..., :count]
        focus = None if self.focus is None else self.focus[..., :count]
        return replace(self, modes=self.modes[..., :count, :], std=std, focus=focus)

    def item(self, number: int) -> Candidates:
        """One basis of a batch."""
        std, focus = (None if array is None else array[number, ...] for array in (self.std, self.focus))
        return replace(self, modes=self.modes[number, ...], std=std, focus=focus)


@dataclass(frozen=True, eq=False)
class Constraints:
    """Host arrays over the S sites: `allowed` (S,), `positions` (d, S), `cost` (S,), and `existing` indices."""

    allowed: HostArray | None = None
    existing: HostArray = field(default_factory=lambda: np.empty(0, np.int64))
    positions: HostArray | None = None
    min_distance: float = 0.0
    cost: HostArray | None = None

    @property
    def limit_choice(self) -> bool:
        """Whether the best score is not simply the next sensor."""
        return self.allowed is not None or self.cost is not None or self.min_distance > 0

    def subset(self, sites: HostArray) -> Constraints:
        """These constraints on the rising `sites`, with those of `existing` that are among them."""

        def cut(values: HostArray | None) -> HostArray | None:
            return None if values is None else values[..., sites]

        existing = np.searchsorted(sites, self.existing[np.isin(self.existing, sites)])
        return Constraints(cut(self.allowed), existing, cut(self.positions), self.min_distance, cut(self.cost))
