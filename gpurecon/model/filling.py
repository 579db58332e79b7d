"""Filling the gaps of new snapshots from their other values, by kriging on the model's prior."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from operator import sub
from typing import Any

import numpy as np

from ..backend import Array, Expansion, HostArray, Matrix, along_memory, namespace, take, to_host
from ..estimators.fold import evenly
from ..linalg.basics import cast, double, real_dtype
from ..training.space import refuse_infinity
from .conditioning import Conditioning
from .prior import Factored, Kriged
from .projection import project


@dataclass(frozen=True, eq=False)
class Filler(Conditioning):
    """Up to `most_values` in a snapshot are kriged at once. More are first fitted by the modes, and with a taper what
    those miss is then kriged in up to `most_tiles` tiles, from about `tile_values` each."""

    most_tiles: int = 64
    least_gain: float = 0.02
    """The share of what the modes miss that the first tile must explain for the rest to be worth their time."""
    _factored: dict[tuple[bytes, bool], Factored] = field(default_factory=dict)
    """By sources and whether they are dated. Factoring takes most of the time, so it is kept while the gaps stay."""

    def __call__(self, matrix: Matrix, harmonics: HostArray | None) -> list[Expansion]:
        """The estimate, then any standard errors. `harmonics` (h, T) are those of the season, if the model uses one."""
        basis, space = self.prior.basis, self.prior.basis.space
        runner, home, matrix = space.runner, space.runner.home, space.encoded(matrix)
        table, counts, n_infinite = runner.run(
            _anomaly_block, matrix, points=[space.mean], combine=["join", "sum", "sum"]
        )
        if int(n_infinite):
            raise refuse_infinity(space.layout)
        counts, n_rows = to_host(counts), space.rows.size
        is_dense = counts > (self.most_values if self.prior.taper else min(self.most_values, 3 * basis.n_modes))
        coefficients = home.zeros((basis.n_modes, len(counts)), double(space.mean[:0]).dtype)
        if (is_fitted := is_dense & (counts < n_rows)).any():
            some = matrix.at(columns=matrix.columns.keep(np.flatnonzero(is_fitted)))
            fitted = project(space, basis.patterns, basis.spectrum, basis.degrees, some)
            coefficients = take(fitted, np.maximum(np.cumsum(is_fitted) - 1, 0), axis=1) * home.asarray(is_fitted * 1.0)
        errors = None if self.bars is None else runner.empty(table.shape, np.finfo(space.dtype).dtype)
        gaps = np.empty(0, bool)
        for time, count in enumerate(counts.tolist()):
            mean, variance = (np.nan, np.nan) if not count else (0.0, 0.0)
            if 0 < count < n_rows and (not is_dense[time] or self.prior.taper or self.bars is not None):
                last_gaps, gaps = gaps, to_host(home.xp.isnan(table[time, :]))
                if not np.array_equal(gaps, last_gaps):
                    self._factored.clear()
                known = None if harmonics is None or np.isnan(harmonics[0, time]) else harmonics[:, time]
                if is_dense[time]:
                    mean, variance = self._by_tiles(table[time, :], gaps, coefficients[:, time], known is not None)
                else:
                    mean, variance = self._at_once(table[time, :], np.flatnonzero(~gaps), known)
            if errors is not None:
                errors[time, :] = home.xp.where(home.xp.isnan(table[time, :]), self.std(variance), 0.0)
            table[time, :] = mean if isinstance(mean, float) else cast(mean, table.dtype)
        return self.expansions(coefficients, table, errors)

    def _at_once(self, anomalies: Array, sources: HostArray, harmonics: HostArray | None) -> tuple[Array, Any]:
        prior = self.prior
        season = 0.0 if harmonics is None else prior.home.asarray(harmonics, prior.space.dtype) @ prior.points.season
        kriged = self._kriged(sources, take(anomalies - season, sources), is_dated=harmonics is not None)
        mean, variance = self.everywhere(kriged, is_dated=harmonics is not None)
        return mean + season, variance

    def _by_tiles(self, anomalies: Array, is_gap: HostArray, coefficients: Array, is_dated: bool) -> tuple[Any, Any]:
        """The correction to the modes' fit, and its variance."""
        prior, observed = self.prior, np.flatnonzero(~is_gap)

        def kriged(sources: HostArray) -> Kriged:
            fit = coefficients @ double(take(prior.basis.patterns, sources, axis=1))
            return self._kriged(sources, double(take(anomalies, sources)) - fit, is_dated=is_dated)

        def tiles() -> Iterator[tuple[HostArray, Kriged]]:
            parts = self.tiles(np.flatnonzero(is_gap), observed, prior.neighbourhood, self.most_tiles)
            for number, (targets, sources) in enumerate(parts):
                if (found := kriged(sources)).gain < self.least_gain and not number:
                    return
                yield targets, found

        if prior.taper and (found := self.in_tiles(tiles(), is_dated=is_dated)):
            return found
        some = observed[evenly(len(observed), self.most_values)]
        return 0.0, 0.0 if self.bars is None else self.everywhere(kriged(some), is_dated=is_dated)[1]

    def _kriged(self, sources: HostArray, anomalies: Array, *, is_dated: bool) -> Kriged:
        prior, key = self.prior, (sources.tobytes(), is_dated)
        if key not in self._factored:
            self._factored[key] = prior.factored(prior.at(sources, is_dated=is_dated), prior.taper)
        return prior.kriged(self._factored[key], double(anomalies) * take(prior.points.factors, sources))


def _anomaly_block(block: Array, mean: Array) -> tuple[Array, Array, Array]:
    xp, anomalies = namespace(block), along_memory(sub, block, mean[:, None])
    is_seen = cast(~along_memory(xp.isnan, anomalies), real_dtype(block))
    return (
        anomalies.mT,
        double(xp.ones_like(is_seen[:, 0]) @ is_seen),
        cast(xp.any(along_memory(xp.isinf, anomalies)), "int64"),
    )
