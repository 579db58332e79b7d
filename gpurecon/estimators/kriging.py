"""Simple kriging, or optimal interpolation, with covariance localisation. The option `solver` calls it "bayes".

    field = mean + C (Css + noise^2 + nugget I)^-1 (readings - mean at the sensors)

C is the training covariance between the field and the sensors, times a taper, and Css its rows at the sensors.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from ..backend import Array, HostArray, backend_of, namespace
from ..linalg.basics import adjoint, squared
from ..linalg.decompose import gram_svd, svd
from ..linalg.rank import DOUBLE, TINY, rank, tolerance
from ..linalg.taper import Taper, distances, tapered_gram
from ..solvers.l2 import Ridge
from .condensing import condensed
from .kriging_tuning import KrigingSearch
from .patterns import Combinations, Patterns
from .points import Points
from .protocol import Estimator, Fitted, Split
from .tapered_patterns import TaperedPatterns


@dataclass(frozen=True, eq=False)
class FittedKriging(Fitted):
    """The prior at the sensors, Css = `root` `root`', and the tuned `nugget` and `taper`, in the weighted space.

    With readings = root z + noise for standard normal z, the coefficients are `mix` (K, r) times the mean of z given
    the readings. Working on the root keeps the digits that forming Css would lose.
    """

    root: Array
    mix: Array | None = None
    noise_variance: Array | None = None
    nugget: float = 0.0
    taper: Taper | None = None

    @property
    def error_variance(self) -> Array:
        """(P,): of what the prior does not explain in a reading."""
        nuggets = backend_of(self.root).ones(self.root.shape[0]) * self.nugget
        return nuggets if self.noise_variance is None else nuggets + self.noise_variance

    def solve(self, readings: Array) -> Array:
        mean = self._posterior(readings)
        return mean if self.mix is None else self.mix @ mean

    def quick(self, n_channels: int) -> Callable[[HostArray], HostArray | None]:
        gain = self.solve(np.eye(n_channels))
        return lambda readings: found if np.isfinite((found := gain.dot(readings))[0]) else None

    def readings_covariance(self, split: Split) -> Array:
        return self.root @ adjoint(self.root) + backend_of(self.root).eye(self.root.shape[0]) * self.error_variance

    @classmethod
    def restored(cls, saved: dict[str, Any]) -> Self:
        return replace(cls(**saved), taper=saved["taper"] and Taper(*saved["taper"]))

    @cached_property
    def _posterior(self) -> Ridge:
        return Ridge(self.root, namespace(self.root).sqrt(self.error_variance), 4 * DOUBLE, absolute=1.0)


@dataclass(frozen=True, eq=False, kw_only=True)
class Kriging(Estimator):
    fitted_type = FittedKriging

    search: KrigingSearch = field(default_factory=KrigingSearch)
    untapered_nugget: float = 0.0
    """The best nugget without a taper."""

    def tuned(self, splits: Sequence[Split], targets: Points) -> Self:
        nugget, taper, untapered = self.search.best(splits, targets)
        return replace(self, nugget=nugget, taper=taper, untapered_nugget=untapered)

    def variants(self, sensors: Points, targets: Points) -> Sequence[Self]:
        variance = float(namespace(sensors.values).mean(squared(sensors.values)))
        nuggets = [max(4 * self.nugget, 1e-3 * variance), *[self.nugget / 4] * (self.nugget > 1e-3 * variance)]
        tapers = [None, *(self.search.tapers(sensors, targets) if self.n_modes is None else ())]
        at, least = tapers.index(self.taper), self.search.least_tapered_nugget * variance
        return [
            *(replace(self, nugget=nugget, untapered_nugget=max(self.untapered_nugget, nugget)) for nugget in nuggets),
            *(
                replace(self, taper=tapers[n], nugget=max(self.nugget, least))
                for n in (at + 1, at - 1)
                if 0 <= n < len(tapers)
            ),
        ]

    def condensed(self, split: Split, targets: Points) -> tuple[Split, Points]:
        return condensed(split, targets) if self.n_modes is None else (split, targets)

    def fit(self, split: Split) -> tuple[Fitted, Patterns]:
        root, mix, patterns = self._untapered(split) if self.taper is None else self._tapered(split, self.taper)
        return FittedKriging(root, mix, split.sensors.noise_variance, self.nugget, self.taper), patterns

    def _untapered(self, split: Split) -> tuple[Array, Array | None, Patterns]:
        """With the sensors' anomalies S = U s V', the root is U s and the patterns are X V, both over sqrt(degrees)."""
        anomalies, degrees = split.anomalies(), split.fold.degrees
        left, values, right = svd(anomalies, self.nugget * degrees)
        floor = split.sensors.rounding * sum(math.sqrt(side) for side in anomalies.shape)
        count = max(1, rank(values, tolerance(self.epsilon, from_gram=bool(self.nugget)), floor))
        root, weights = left[:, :count] * (values[:count] / degrees**0.5), adjoint(right[:count, :]) / degrees**0.5
        if split.subspace is None:
            return root, None, Combinations(weights)
        return root, split.subspace.coefficients @ weights, split.subspace.patterns

    def _tapered(self, split: Split, taper: Taper) -> tuple[Array, Array, Patterns]:
        """With taper o (S S') = U s^2 U', the root is U s over sqrt(degrees), and the patterns are taper o (X S')."""
        sensors, anomalies, xp = split.sensors, split.anomalies(), namespace(split.sensors.values)
        localise = taper.over(distances(sensors.positions, sensors.positions, anomalies))
        values, left = gram_svd(tapered_gram(anomalies, localise))
        count = max(1, rank(values, tolerance(from_gram=True)))
        values, left = xp.maximum(values[:count], TINY**0.5), left[:, :count]
        # Patterns of the size of the data, not of its square, fit the data's own dtype. A power of two is exact.
        unit, norm = 2.0 ** math.frexp(float(xp.max(xp.abs(sensors.values))))[1], split.fold.degrees**0.5
        root = left * (values / norm)
        scaled = Points(sensors.values / unit, sensors.positions)
        patterns = TaperedPatterns(taper, split.fold, scaled, partial(self._untapering, split, root))
        return root, left * (unit / (values * norm)), patterns

    def _untapering(self, split: Split, root: Array) -> Array:
        """The untapered covariance of the readings, inverted, times the tapered one that the coefficients are over."""
        anomalies, backend = split.anomalies(), backend_of(root)
        noise = 0.0 if split.sensors.noise_variance is None else split.sensors.noise_variance
        eye, nugget = backend.eye(root.shape[0]), max(self.untapered_nugget, 1e-6 * self.nugget)
        plain = anomalies @ adjoint(anomalies) / split.fold.degrees + eye * (nugget + noise)
        return backend.xp.linalg.solve(plain, root @ adjoint(root) + eye * (self.nugget + noise))
