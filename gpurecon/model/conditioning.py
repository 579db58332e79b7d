"""Kriging a model's field from any values: everywhere at once, or tile by tile. `fill` and `analyse` both use it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..backend import Array, Expansion, Formula, HostArray, Linear, namespace, take
from ..estimators.fold import evenly
from ..linalg.basics import cast, double
from ..training.domain import Domain
from .prior import Kriged, Prior, PriorParts, rows


@dataclass(frozen=True, eq=False)
class Conditioning:
    """Means are anomalies in the caller's units, and variances are in the prior's."""

    prior: Prior
    bars: Array | None
    """(n,): the model's error bars, if standard errors are wanted."""
    most_values: int = 500
    """That are kriged at once."""
    tile_values: int = 160
    """That a tile is kriged from, at the least."""

    def everywhere(self, kriged: Kriged, *, is_dated: bool) -> tuple[Any, ...]:
        """The mean (n,), and its variance."""
        return self._at(self.prior.points, self.bars, kriged, is_dated)

    def in_tiles(self, tiles: Iterator[tuple[HostArray, Kriged]], *, is_dated: bool) -> tuple[Any, Any] | None:
        """The same at each tile's rows, and anything at the others; None without a tile."""
        parts = []
        for targets, kriged in tiles:
            bars = None if self.bars is None else take(self.bars, targets)
            parts.append((targets, *self._at(self.prior.points_at(targets), bars, kriged, is_dated)))
        if not parts:
            return None
        (done, means, variances), xp = zip(*parts, strict=True), self.prior.home.xp
        index = np.zeros(self.prior.space.rows.size, np.int64)
        index[np.concatenate(done)] = np.arange(sum(map(len, done)))
        return take(xp.concat(means), index), 0.0 if self.bars is None else take(xp.concat(variances), index)

    def tiles(
        self, targets: HostArray, sources: HostArray, places: HostArray, count: int
    ) -> Iterator[tuple[HostArray, HostArray]]:
        """Up to `count` groups of the rows `targets` that lie together, each with the `sources` around it.

        Those are columns of `places`, in the coordinates of the prior's `neighbourhood`.
        """
        positions = np.take(self.prior.neighbourhood, targets, axis=1)
        sources, most = self.around(positions, sources, places), int(1.25 * self.tile_values)
        if count == 1 or len(targets) == 1 or len(sources) <= most:
            yield targets, sources[evenly(len(sources), most)]
            return
        order = np.argpartition(positions[np.ptp(positions, axis=1).argmax()], len(targets) // 2)
        for half in np.split(order, [len(targets) // 2]):
            yield from self.tiles(targets[np.sort(half)], sources, places, count // 2)

    def around(self, positions: HostArray, sources: HostArray, places: HostArray) -> HostArray:
        """The `sources` in a ball a little larger than `positions`, or the nearest `tile_values` if those are more."""
        if len(sources) <= self.tile_values:
            return sources
        centre = positions.mean(axis=1, keepdims=True)
        squares = ((np.take(places, sources, axis=1) - centre) ** 2).sum(axis=0)
        reach = 1.5 * ((positions - centre) ** 2).sum(axis=0).max()
        return sources[squares <= max(reach, np.partition(squares, self.tile_values)[self.tile_values])]

    def std(self, variance: Any) -> Array:
        """(n,), in the caller's units but for any transform."""
        space, home = self.prior.space, self.prior.home
        std = home.xp.sqrt(variance + home.zeros(space.rows.size)) / self.prior.points.factors
        return cast(std, np.finfo(space.dtype).dtype)

    def expansions(self, coefficients: Array, kriged: Array, errors: Array | None) -> list[Expansion]:
        """The field of the modes' `coefficients` (K, T) plus what was `kriged` (T, n); then any `errors` (T, n)."""
        basis, space = self.prior.basis, self.prior.space
        linear = Linear(cast(coefficients, kriged.dtype))
        points = [basis.patterns[: coefficients.shape[0], :], space.mean, kriged, errors]
        kinds = [(False, space.dtype), (True, np.finfo(space.dtype).dtype)][: 1 + (errors is not None)]
        return [
            Expansion(
                space.rows,
                points,
                [_Conditioned(linear, domain, is_std) for domain in space.domains],
                kriged.shape[0],
                dtype,
            )
            for is_std, dtype in kinds
        ]

    def _at(self, points: PriorParts, bars: Array | None, kriged: Kriged, is_dated: bool) -> tuple[Any, ...]:
        # A tuned taper comes with a nugget. Single precision will then do, where the squares of the data fit it.
        is_mild = self.prior.taper is not None or (kriged.taper is not None and kriged.is_well_conditioned)
        may_be_single = is_mild and 1e-16 < kriged.typical < 1e16
        if bars is not None and bars.shape[0] > 4 * kriged.weights.shape[0]:
            kriged = kriged.condensed()
        shared, size = [self.prior.mixers(is_dated=is_dated), kriged, may_be_single], 8 * kriged.weights.shape[0]
        return self.prior.space.runner.run(
            _krige_block, None, points=[*points, bars], shared=shared, combine=["join", "join"], point_bytes=size
        )


def _krige_block(
    modes: Any, season: Any, positions: Any, factors: Any, bars: Any, mixers: Any, kriged: Kriged, may_be_single: bool
) -> tuple[Array, Array | None]:
    """The estimate, in the caller's units, and its variance in the prior's."""
    targets = rows(PriorParts(modes if may_be_single else double(modes), season, positions, factors), mixers)
    mean, variance = kriged.at(targets, with_variance=bars is not None)
    if variance is not None:
        # What is unresolved in the values may be their noise. The field's part is no more than the sensors leave.
        variance = variance + namespace(bars).minimum((double(bars) * factors) ** 2, kriged.unresolved * kriged.scale)
    return mean / factors, variance


@dataclass(frozen=True, eq=False)
class _Conditioned(Formula):
    """The modes' fit plus the `kriged` part (T, n); or if it `is_std`, the standard error of that."""

    fit: Linear
    domain: Domain
    is_std: bool

    def at(self, modes: Array, mean: Array, kriged: Array, std: Array) -> Array:
        if self.is_std and not self.domain.transform:
            return std.mT
        estimate = self.fit.at(modes, mean) + kriged.mT
        return self.domain.decoded_std(estimate, std.mT) if self.is_std else self.domain.finished(estimate, mean)
