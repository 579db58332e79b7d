"""The estimate in a gap: a background from the modes and the adjacent snapshots, corrected by the values around it.

Everything here is an anomaly from the point's mean, in units of the regression's scale.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..backend import Array, HostArray, backend_of, namespace, take
from ..linalg.basics import cast
from .adjacent import Adjacent
from .pyramid import Pyramid
from .regression import GapRegression, PointFits


@dataclass(frozen=True, eq=False)
class Blend:
    """`weights` (3, 3) have a row each for the modes, the adjacent snapshots and the points' means.

    Their columns are for those as they are, blurred, and widely blurred. Without `damping`, neighbours in space have no
    part.
    """

    weights: HostArray
    damping: float | None = None


MODES_ALONE = Blend(np.diag([1.0, 0, 0]))


@dataclass(frozen=True, eq=False)
class Evidence:
    """What is known of T snapshots at n points. Arrays are (n, T)."""

    seen: Array
    """1 at an observed value, and 0 in a gap."""
    observed: Array
    """Zero in the gaps."""
    modes: Array
    adjacent: Array
    trust: Array
    """The share that goes by the blend. The rest, where the modes are in doubt, goes by the adjacent snapshots."""
    fallback_variance: Array
    """The error of that rest, as a share of the point's variance."""
    isolation: Array
    """The share of the adjacent values that are missing too."""
    mean: Array
    """(n, 1), from that of all points."""
    pyramid: Pyramid | None

    @classmethod
    def of(
        cls,
        read: Callable[[HostArray], Array],
        columns: HostArray,
        regression: GapRegression,
        fits: PointFits,
        adjacent: Adjacent,
        pyramid: Pyramid | None,
    ) -> Evidence:
        """For the snapshots `columns`. `read` gives the values (n, T) of any snapshots, with NaN in the gaps."""
        xp, backend, dtype = namespace(fits.mean), backend_of(fits.mean), fits.moments.dtype
        needed, places = np.unique([columns, *adjacent.columns[:, columns]], return_inverse=True)
        # A product with a small matrix picks and weights columns faster than indexing does.
        own, *sides = (np.arange(len(needed))[:, None] == place for place in places.reshape(3, -1))

        def combined(values: Array, matrix: Array) -> Array:
            right = backend.asarray(matrix, values.dtype)
            # A pyramid needs each point's values together in memory. Without one, they stay as the tables hold them.
            return values @ right if pyramid else (right.mT @ values.mT).mT

        def of_sides(weights: HostArray) -> HostArray:
            return sides[0] * weights[0, columns] + sides[1] * weights[1, columns]

        values = read(needed)
        is_seen = ~xp.isnan(values)
        seen, observed = cast(is_seen, dtype), xp.where(is_seen, (values - fits.mean[:, None]) / regression.scale, 0.0)
        modes = combined(fits.amplitudes.mT, take(regression.times, needed, axis=1))
        doubt = regression.doubt(fits, needed)
        guessed = (1 - seen) / (1 + doubt)
        unexplained = xp.maximum(1 - combined(seen + guessed, of_sides(adjacent.explained)), 1e-4)
        # Two estimates are weighted by the inverse of their error variances.
        trust = unexplained / (unexplained + combined(doubt, own))
        return cls(
            combined(seen, own),
            combined(observed, own),
            combined(modes, own),
            combined(observed + guessed * modes, of_sides(adjacent.weights)),
            trust,
            (1 - trust) * unexplained,
            xp.maximum(1 - combined(seen, of_sides(adjacent.exists / 2)), 0.0),
            (fits.mean - xp.mean(fits.mean))[:, None] / regression.scale,
            pyramid,
        )

    @cached_property
    def cover(self) -> list[tuple[Array, Array]]:
        assert self.pyramid is not None
        return self.pyramid.cover(self.seen)

    def estimate(self, blend: Blend) -> Array:
        sharp, blurred, wide = (self._mixed(weights) for weights in blend.weights.T.tolist())
        background = sharp + (1 - self.trust) * self.adjacent
        if self.pyramid is not None and blend.weights[:, 1:].any():
            background += self.pyramid.blurred(blurred + self.pyramid.widely_blurred(wide))
        return background + self._correction(self.observed - self.seen * background, blend.damping)

    def terms(self, damping: float | None) -> Iterator[tuple[HostArray, Array]]:
        """The estimate is linear in the weights. For each way of changing them, what it adds for a unit."""
        for source, array in enumerate([self.trust * self.modes, self.trust * self.adjacent, self.mean]):
            versions = [array]
            if self.pyramid is not None and damping is not None:
                versions += map(self.pyramid.blurred, (array, self.pyramid.widely_blurred(array)))
            for blur, version in enumerate(versions):
                change = np.zeros((3, 3))
                change[source, blur] = 1
                if array is self.mean:
                    # The weights of the means must add up to zero, or the level of the field would matter.
                    change[source, 0] -= 1
                    version = version - array
                if change.any():
                    yield change, version - self._correction(self.seen * version, damping)

    def _mixed(self, weights: list[float]) -> Array:
        if not any(weights):
            return namespace(self.modes).zeros_like(self.modes)
        return self.trust * (weights[0] * self.modes + weights[1] * self.adjacent) + weights[2] * self.mean

    def _correction(self, misfit: Array, damping: float | None) -> Array:
        if self.pyramid is None or damping is None:
            return 0.0
        return self.pyramid.interpolated(misfit, self.cover, damping)
