"""Preselecting sites on a large field, so that its faint modes are formed at those sites only.

The variance placer sees every mode, and forming them all at every point would take a third of a fit. But neighbours on
a large grid are much alike. So one pass ranks the sites by the modes that the model keeps anyway, and the placer then
chooses among the best of each short stretch.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from ..backend import Array, HostArray, backend_of, namespace, take, to_host
from ..decomposition.method import is_randomized
from ..decomposition.modes import Spectrum
from ..fields.indices import SiteIndex
from ..linalg.basics import cast, real_dtype, row_squares, squared
from ..placers import Candidates
from ..placers.greedy import best_of_each_stretch
from ..sensors.candidates import CandidateSet
from ..training.prepare import Training
from ..training.question import Question
from .modes import WeightedModes, whitening
from .placement import Placement


@dataclass(frozen=True, eq=False)
class Preselection:
    """For up to `n_sensors`. The leading `modes` are formed everywhere, and `weights` (M, K) give all that count."""

    training: Training
    candidates: CandidateSet
    modes: WeightedModes
    weights: Array
    n_sensors: int

    fewest_rows: ClassVar[int] = 150_000
    n_stretches: ClassVar[int] = 6144

    @classmethod
    def suits(cls, question: Question, candidates: CandidateSet) -> bool:
        """Whether the field is large, and any good site will do as well as its neighbours."""
        training, options = question.training, candidates.options
        return (
            training.space.rows.size >= cls.fewest_rows
            and question.focus is None
            and candidates.is_whole_field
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

    def place(self, placement: Placement) -> SiteIndex:
        constraints = self.candidates.constraints.subset(self._sites)
        return self._sites[placement.run(self._seen.leading(placement.n_modes), constraints)]

    def leverage(self) -> HostArray:
        """As `WeightedModes.leverage`, with the faint modes taken together."""
        (leading, _, faint), values = self._by_row, self.modes.spectrum.values
        shares = whitening(values, self.n_sensors)[self.modes.rank :]
        return leading + faint * float(shares.sum() / np.sum(values[self.modes.rank :] ** 2))

    @cached_property
    def _by_row(self) -> HostArray:
        """(3, n): the leading modes' leverage; and the sums of squares beyond one for each sensor, and beyond all."""
        values, (modes, _) = self.modes.spectrum.values, self.modes.leading(self.modes.rank)
        # Relative to the first mode, these stay inside the range of single precision.
        squares, is_read = (values / values[0]) ** 2, np.arange(len(values)) < self.n_sensors
        factors = np.stack([whitening(values, self.n_sensors), squares * is_read, squares])[:, : self.modes.rank]
        shared = [backend_of(modes).asarray(factors, real_dtype(modes)), float(values[0])]
        (sums,) = self.training.anomalies.run(
            _sums_block, points=[modes], shared=shared, combine=["join"], step="ranking the sites"
        )
        return to_host(sums) * np.array([1, values[0] ** 2, values[0] ** 2])[:, None]

    @cached_property
    def _sites(self) -> SiteIndex:
        """Rising. What the leading modes miss at a site may be noise or fine structure, so some are chosen for each."""
        candidates, (leading, unread, _) = self.candidates, self._by_row
        constraints, noise = candidates.constraints, candidates.noise_variance
        unread = unread / self.training.degrees
        clarity = leading / (unread + (0.1 * unread.mean() if noise is None else noise + 1e-3 * unread.mean()))
        allowed = np.arange(candidates.space.sites.size) if constraints.allowed is None else constraints.allowed
        among, chosen = np.arange(candidates.space.sites.size)[allowed], [constraints.existing]
        for scores in (clarity, self.leverage()):
            scores = candidates.space.sites.largest(scores)[among]
            chosen.append(among[best_of_each_stretch(scores, self.n_stretches)])
        return np.unique(np.concatenate(chosen))

    @cached_property
    def _seen(self) -> Candidates:
        training, home = self.training, self.training.space.runner.home
        rows = self.candidates.field_rows(self._sites)
        rising, order = np.unique(np.maximum(rows, 0), return_inverse=True)
        (modes,) = training.anomalies.at(rising).run(
            _modes_block, shared=[self.weights.mT, training.space.dtype], combine=["join"], precise=True
        )
        modes = take(modes, order, axis=1) * home.asarray(rows >= 0, modes.dtype)
        std = home.asarray(self.modes.spectrum.std(modes.shape[0], training.degrees))
        first = self.candidates.on_modes(self.modes.leading(1)[0]).subset(self._sites)
        return replace(first, modes=modes, std=std, n_rows=training.space.rows.size)


def _sums_block(block: Array, modes: Array, factors: Array, unit: float) -> tuple[Array]:
    xp, sums = namespace(block), factors @ squared(modes)
    block *= 1 / unit
    sums[1:, :] = xp.maximum(row_squares(block) - sums[1:, :], 0.0)
    return (sums,)


def _modes_block(block: Array, weights: Array, dtype: object) -> tuple[Array]:
    return (cast(weights @ block.mT, dtype),)
