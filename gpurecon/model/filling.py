"""Filling the gaps of new snapshots from their other values, by kriging on the model's prior."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from operator import sub
from typing import Any

import numpy as np

from ..backend import Array, Expansion, Formula, HostArray, Linear, Matrix, along_memory, namespace, take, to_host
from ..estimators.fold import evenly
from ..linalg.basics import cast, double, real_dtype
from ..training.domain import Domain
from ..training.space import refuse_infinity
from .prior import Kriged, Prior, rows
from .projection import project


@dataclass(frozen=True, eq=False)
class Filler:
    """Up to `most_values` in a snapshot are kriged at once. More are first fitted by the modes, and with a taper what
    those miss is then kriged in up to `most_tiles` tiles, from about `tile_values` each."""

    prior: Prior
    bars: Array | None
    """(n,): the model's error bars, if standard errors are wanted."""
    most_values: int = 500
    most_tiles: int = 64
    tile_values: int = 160
    least_gain: float = 0.02
    """The share of what the modes miss that the first tile must explain for the rest to be worth their time."""

    def __call__(self, matrix: Matrix, harmonics: HostArray | None) -> list[Expansion]:
        """The estimate, then any standard errors. `harmonics` (h, T) are those of the season, if the model uses one."""
        basis, space = self.prior.basis, self.prior.basis.space
        runner, home, matrix = space.runner, space.runner.home, space.encoded(matrix)
        table, counts, n_infinite = runner.run(
            _anomaly_block, matrix, points=[space.mean], combine=["join", "sum", "sum"]
        )
        if int(n_infinite):
            raise refuse_infinity(matrix, space.layout)
        counts, n_rows = to_host(counts), space.rows.size
        is_dense = counts > (self.most_values if self.prior.taper else min(self.most_values, 3 * basis.n_modes))
        coefficients = home.zeros((basis.n_modes, len(counts)), double(space.mean[:0]).dtype)
        if (is_fitted := is_dense & (counts < n_rows)).any():
            some = matrix.at(columns=matrix.columns.keep(np.flatnonzero(is_fitted)))
            fitted = project(space, basis.patterns, basis.spectrum, basis.degrees, some)
            coefficients = take(fitted, np.maximum(np.cumsum(is_fitted) - 1, 0), axis=1) * home.asarray(is_fitted * 1.0)
        errors = None if self.bars is None else runner.empty(table.shape, np.finfo(space.dtype).dtype)
        for time, count in enumerate(counts.tolist()):
            known = (
                None
                if harmonics is None or np.isnan(harmonics[0, time])
                else home.asarray(harmonics[:, time], space.dtype)
            )
            mean, variance = (np.nan, np.nan) if not count else (0.0, 0.0)
            if 0 < count < n_rows and is_dense[time]:
                mean, variance = self._by_tiles(table[time, :], coefficients[:, time], is_dated=known is not None)
            elif 0 < count < n_rows:
                mean, variance = self._at_once(table[time, :], known)
            if errors is not None:
                std = home.xp.sqrt(variance + home.zeros(n_rows)) / self.prior.points[-1]
                errors[time, :] = cast(home.xp.where(home.xp.isnan(table[time, :]), std, 0.0), errors.dtype)
            table[time, :] = mean if isinstance(mean, float) else cast(mean, table.dtype)
        linear, points = Linear(cast(coefficients, table.dtype)), [basis.patterns, space.mean, table, errors]
        kinds = [(False, space.dtype), (True, np.finfo(space.dtype).dtype)][: 1 + (errors is not None)]
        return [
            Expansion(
                space.rows, points, [_Filled(linear, domain, is_std) for domain in space.domains], len(counts), dtype
            )
            for is_std, dtype in kinds
        ]

    def _at_once(self, anomalies: Array, harmonics: Array | None) -> tuple[Array, Any]:
        season = 0.0 if harmonics is None else harmonics @ self.prior.points[1]
        sources = np.flatnonzero(to_host(~namespace(anomalies).isnan(anomalies)))
        kriged = self._kriged(sources, take(anomalies - season, sources), is_dated=harmonics is not None)
        mean, variance = self._everywhere(kriged, is_dated=harmonics is not None)
        return mean + season, variance

    def _by_tiles(self, anomalies: Array, coefficients: Array, *, is_dated: bool) -> tuple[Any, Any]:
        """The correction to the modes' fit, and its variance."""
        prior, xp = self.prior, namespace(anomalies)
        if not prior.taper and self.bars is None:
            return 0.0, 0.0
        is_gap = to_host(xp.isnan(anomalies))

        def kriged(sources: HostArray) -> Kriged:
            fit = coefficients @ double(take(prior.basis.patterns, sources, axis=1))
            return self._kriged(sources, double(take(anomalies, sources)) - fit, is_dated=is_dated)

        observed, parts = np.flatnonzero(~is_gap), list[tuple[Any, ...]]()
        for targets, sources in self._tiles(np.flatnonzero(is_gap), observed, self.most_tiles) if prior.taper else ():
            found = kriged(sources)
            if not parts and found.gain < self.least_gain:
                break
            bars = None if self.bars is None else take(self.bars, targets)
            arguments: list[Any] = [*prior.points_at(targets), bars, self._solution(found, is_dated)]
            parts.append((targets, *_krige_block(*arguments)))
        if not parts:
            some = observed[evenly(len(observed), self.most_values)]
            return 0.0, 0.0 if self.bars is None else self._everywhere(kriged(some), is_dated=is_dated)[1]
        tiles, means, variances = zip(*parts, strict=True)
        index = np.zeros(len(is_gap), np.int64)
        index[np.concatenate(tiles)] = np.arange(is_gap.sum())
        return take(xp.concat(means), index), 0.0 if self.bars is None else take(xp.concat(variances), index)

    def _tiles(self, targets: HostArray, sources: HostArray, count: int) -> Iterator[tuple[HostArray, HostArray]]:
        """Up to `count` groups of `targets` that lie together, each with the `sources` around it."""
        positions = np.take(self.prior.neighbourhood, targets, axis=1)
        centre = positions.mean(axis=1, keepdims=True)
        if len(sources) > self.tile_values:
            squares = ((np.take(self.prior.neighbourhood, sources, axis=1) - centre) ** 2).sum(axis=0)
            reach = 1.5 * ((positions - centre) ** 2).sum(axis=0).max()
            sources = sources[squares <= max(reach, np.partition(squares, self.tile_values)[self.tile_values])]
        if count == 1 or len(targets) == 1 or len(sources) <= 1.25 * self.tile_values:
            yield targets, sources[evenly(len(sources), int(1.25 * self.tile_values))]
            return
        order = np.argpartition(positions[np.ptp(positions, axis=1).argmax()], len(targets) // 2)
        for half in np.split(order, [len(targets) // 2]):
            yield from self._tiles(targets[np.sort(half)], sources, count // 2)

    def _kriged(self, sources: HostArray, anomalies: Array, *, is_dated: bool) -> Kriged:
        values = double(anomalies) * take(self.prior.points[-1], sources)
        return self.prior.kriged(self.prior.at(sources, is_dated=is_dated), values)

    def _everywhere(self, kriged: Kriged, *, is_dated: bool) -> tuple[Any, ...]:
        shared = [self._solution(kriged, is_dated)]
        points, size = [*self.prior.points, self.bars], 8 * kriged.weights.shape[0]
        runner = self.prior.basis.space.runner
        return runner.run(_krige_block, None, points=points, shared=shared, combine=["join", "join"], point_bytes=size)

    def _solution(self, kriged: Kriged, is_dated: bool) -> tuple[Any, ...]:
        """A taper comes with a nugget, so single precision will do, where the squares of the data fit it."""
        is_single = self.prior.taper is not None and 1e-16 < kriged.typical < 1e16
        return self.prior.mixers(is_dated=is_dated), kriged, is_single


def _krige_block(
    modes: Any, season: Any, positions: Any, factors: Any, bars: Any, solution: tuple[Any, ...]
) -> tuple[Array, Array | None]:
    """The estimate, in the caller's units, and its variance in the prior's."""
    mixers, kriged, may_be_single = solution
    targets = rows([modes if may_be_single else double(modes), season, positions, factors], mixers)
    mean, variance = kriged.at(targets, with_variance=bars is not None)
    if variance is not None:
        # What is unresolved in the values may be their noise. The field's part is no more than the sensors leave.
        variance = variance + namespace(bars).minimum((double(bars) * factors) ** 2, kriged.unresolved * kriged.scale)
    return mean / factors, variance


def _anomaly_block(block: Array, mean: Array) -> tuple[Array, Array, Array]:
    xp, anomalies = namespace(block), along_memory(sub, block, mean[:, None])
    is_seen = cast(~along_memory(xp.isnan, anomalies), real_dtype(block))
    return (
        anomalies.mT,
        double(xp.ones_like(is_seen[:, 0]) @ is_seen),
        cast(xp.any(along_memory(xp.isinf, anomalies)), "int64"),
    )


@dataclass(frozen=True, eq=False)
class _Filled(Formula):
    """The modes' fit plus the `kriged` part (T, n); or if it `is_std`, the standard error of that."""

    fit: Linear
    domain: Domain
    is_std: bool

    def at(self, modes: Array, mean: Array, kriged: Array, std: Array) -> Array:
        if self.is_std and not self.domain.transform:
            return std.mT
        estimate = self.fit.at(modes, mean) + kriged.mT
        return self.domain.decoded_std(estimate, std.mT) if self.is_std else self.domain.finished(estimate, mean)
