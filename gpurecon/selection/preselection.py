"""Preselecting sites on a large field, so that its faint modes are formed at those sites only.

The variance placer sees every mode, and forming them all at every point would take a third of a fit. But neighbours on
a large grid are much alike. So one pass ranks the sites by the modes that the model keeps anyway, and the placer then
chooses among the best of each short stretch.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from ..backend import Array, HostArray, backend_of, namespace, take, to_host
from ..decomposition.method import is_randomized
from ..decomposition.modes import Spectrum
from ..fields.indices import SiteIndex
from ..linalg.basics import adjoint, cast, real_dtype, row_squares, squared
from ..linalg.rank import TINY
from ..placers import Candidates
from ..placers.greedy import best_of_each_stretch
from ..placers.relevance import relevance
from ..sensors.candidates import CandidateSet, SiteOptions
from ..training.prepare import Training
from ..training.question import Question
from .modes import WeightedModes, whitening


@dataclass(frozen=True, eq=False)
class Preselection:
    """For up to `n_sensors`. The leading `modes` are formed everywhere, and `weights` (M, K) give all that count."""

    question: Question
    candidates: CandidateSet
    modes: WeightedModes
    weights: Array
    n_sensors: int
    _seen: dict[bytes, Candidates] = field(default_factory=dict, init=False)

    fewest_rows: ClassVar[int] = 150_000
    n_stretches: ClassVar[int] = 6144

    @classmethod
    def suits(cls, training: Training, options: SiteOptions) -> bool:
        """Whether the field is large, and any good site will do as well as its neighbours."""
        return (
            training.space.rows.size >= cls.fewest_rows
            and options.cost is None
            and not options.min_distance
            and not is_randomized(
                training.options.method, training.anomalies.matrix.shape, training.demand.likely_modes
            )
        )

    @classmethod
    def can_tell(cls, spectrum: Spectrum, n_kept: int, n_sensors: int) -> bool:
        """Whether enough modes are resolved, and what the first `n_kept` leave at a point is far above rounding."""
        has_room = n_sensors <= min(spectrum.resolved, cls.n_stretches // 8)
        return has_room and n_kept < min(spectrum.resolved, spectrum.modes_for(1 - 1e-4))

    @property
    def training(self) -> Training:
        return self.question.training

    @property
    def coefficients(self) -> Array:
        """(K, M), of the modes that a placer sees."""
        values = backend_of(self.weights).asarray(self.modes.spectrum.values[: self.weights.shape[1]])
        return values[:, None] ** 2 * adjoint(self.weights)

    def leverage(self) -> HostArray:
        """As `WeightedModes.leverage`, with the faint modes taken together."""
        (leading, faint, *_), values = self._by_row, self.modes.spectrum.values
        shares = whitening(values, self.n_sensors)[self.modes.rank :]
        return leading + faint * float(shares.sum() / np.sum(values[self.modes.rank :] ** 2))

    def sites(self, in_focus: Candidates | None) -> SiteIndex:
        """Rising. What the leading modes miss at a site may be noise or fine structure, so some are chosen for each.

        Others tell most of a focus, or lie inside it. `in_focus` has any focus, in the leading modes at all sites.
        """
        candidates, (leading, faint, unread, whole) = self.candidates, map(self.candidates.measured, self._by_row)
        constraints, sites, noise = candidates.constraints, candidates.space.sites, candidates.noise_variance
        noise = 0.1 * unread.mean() if noise is None else noise * self.training.degrees + 1e-3 * unread.mean()
        clarity, leverage = map(
            sites.largest, (leading / (unread + noise + TINY), candidates.measured(self.leverage()))
        )
        is_open = np.ones(sites.size, bool) if constraints.allowed is None else constraints.allowed
        rankings, chosen = [(clarity, is_open), (leverage, is_open)], [constraints.existing]
        if in_focus is not None:
            told = relevance(in_focus) * sites.largest((whole - faint) / (whole + noise + TINY))
            is_inside = is_open & sites.largest(candidates.measured(self._is_in_focus()))
            rankings += [(told, is_open), (told, is_inside), (leverage, is_inside)]
        for scores, is_among in rankings:
            among = np.flatnonzero(is_among)
            chosen.append(among[best_of_each_stretch(scores[among], 2 * self.n_stretches // len(rankings))])
        return np.unique(np.concatenate(chosen))

    def at(self, sites: SiteIndex) -> Candidates:
        """What a placer sees of all the modes at the rising `sites`."""
        if (key := sites.tobytes()) not in self._seen:
            training, home = self.training, self.training.space.runner.home
            rows = self.candidates.field_rows(sites)
            rising, order = np.unique(np.maximum(rows, 0), return_inverse=True)
            (modes,) = training.anomalies.at(rising).run(
                _modes_block, shared=[self.weights.mT, training.space.dtype], combine=["join"], precise=True
            )
            modes = take(modes, order, axis=1) * home.asarray(rows >= 0, modes.dtype)
            std = home.asarray(self.modes.spectrum.std(modes.shape[0], training.degrees))
            first = self.candidates.on_modes(self.modes.leading(1)[0]).subset(sites)
            self._seen[key] = replace(first, modes=modes, std=std, n_rows=training.space.rows.size)
        return self._seen[key]

    def _is_in_focus(self) -> HostArray:
        """(n,): whether a row lies in the region, or in the box of an output."""
        space = self.training.space
        is_inside = np.zeros(space.rows.size, bool) if space.region is None else to_host(space.region) > 0
        if space.region is not None:
            is_inside &= np.repeat([not is_inside[part].all() for part in space.rows.parts], space.rows.sizes)
        for output in self.question.outputs:
            if output.rows is not None:
                is_inside[output.rows] = True
        return is_inside

    @cached_property
    def _by_row(self) -> HostArray:
        """(4, n): the leading modes' leverage; and the sum of squares beyond them, beyond a mode for each sensor, and
        in all."""
        values, (modes, _) = self.modes.spectrum.values, self.modes.leading(self.modes.rank)
        # Relative to the first mode, these stay inside the range of single precision.
        squares, is_read = (values / values[0]) ** 2, np.arange(len(values)) < self.n_sensors
        factors = np.stack([whitening(values, self.n_sensors), squares, squares * is_read, 0 * squares])
        shared = [backend_of(modes).asarray(factors[:, : self.modes.rank], real_dtype(modes)), float(values[0])]
        (sums,) = self.training.anomalies.run(
            _sums_block, points=[modes], shared=shared, combine=["join"], step="ranking the sites"
        )
        return to_host(sums) * (values[0] ** np.array([0, 2, 2, 2]))[:, None]


def _sums_block(block: Array, modes: Array, factors: Array, unit: float) -> tuple[Array]:
    xp, sums = namespace(block), factors @ squared(modes)
    block *= 1 / unit
    sums[1:, :] = xp.maximum(row_squares(block) - sums[1:, :], 0.0)
    return (sums,)


def _modes_block(block: Array, weights: Array, dtype: object) -> tuple[Array]:
    return (cast(weights @ block.mT, dtype),)
