"""A model's prior at any rows, and kriging from any of them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..backend import Array, Backend, HostArray, backend_of, namespace, take, to_host
from ..estimators.protocol import Fitted
from ..estimators.season import FittedSeasonal, without_season
from ..linalg.basics import adjoint, cast, conj, double, or_one, real_dtype, row_squares, squared, squared_norms
from ..linalg.decompose import gram_svd
from ..linalg.rank import TINY, unexplained
from ..linalg.taper import Taper, distances
from ..selection.conditional import NUGGETS
from ..selection.seasons import Climatology
from ..sensors.observation import Observation
from ..training.space import Space
from .basis import Basis


class PriorParts(NamedTuple):
    """What the prior knows of n rows, each (..., n). `factors` are those of the rows' variables."""

    modes: Array
    season: Array | None
    positions: Array | None
    factors: Array


class Rows(NamedTuple):
    """The prior at n rows: the covariance is taper o (`roots`' `roots`) + `season`' `season`."""

    roots: Array
    season: Array | None
    positions: Array | None

    def stacked(self) -> Array:
        """The `roots` above any `season`. Without a taper, the two act alike."""
        return self.roots if self.season is None else namespace(self.roots).concat([self.roots, self.season])

    def unstacked(self, stacked: Array) -> Rows:
        """Other rows, with no positions, from a matrix that is laid out as `stacked()`."""
        count = self.roots.shape[0]
        return Rows(stacked[:count, :], None if self.season is None else stacked[count:, :], None)


class Factored(NamedTuple):
    """The covariance of m `sources`, each over its entry of any `units`, as `vectors` diag(`variances`) `vectors`'.

    In those units, all have an error of the `stated` variance.
    """

    sources: Rows
    taper: Taper | None
    variances: HostArray
    vectors: Array
    units: HostArray | None
    stated: float


class Kriged(NamedTuple):
    """What m values at `sources` imply. `whitening` (m, m) is a factor of the inverse of their covariance."""

    sources: Rows
    taper: Taper | None
    weights: Array
    whitening: Array
    scale: float
    """By how much their leave-one-out residuals exceed the variance that the prior expects of them."""
    typical: float
    """That variance. It tells nothing of targets that are further from the sources than those are from each other."""
    unresolved: float
    """The variance that neither the prior nor the stated noise explains."""
    gain: float
    """The share of their squares, stated noise aside, that the leave-one-out estimates explain."""
    degrees: float
    """How many independent numbers they are worth, given their errors."""
    cost: float
    """-2 log likelihood, but for what is the same under every taper."""

    def at(self, targets: Rows, *, with_variance: bool) -> tuple[Array, Array | None]:
        """The mean (n,) at `targets`, and the variance of that."""
        dtype = targets.roots.dtype
        sources = self.sources._replace(roots=cast(self.sources.roots, dtype))
        across = _covariance(sources, targets, self.taper)
        mean = conj(cast(conj(self.weights), across.dtype) @ across)
        if not with_variance:
            return mean, None
        prior = squared_norms(targets.roots) + (0 if targets.season is None else squared_norms(targets.season))
        return mean, self._left(prior, across)

    def condensed(self) -> Kriged:
        """The same from one source for each mode, where that is fewer. A taper rules it out."""
        if self.taper is not None:
            return self
        stacked, backend = self.sources.stacked(), backend_of(self.weights)
        if stacked.shape[0] >= stacked.shape[1]:
            return self
        _, whitening = backend.xp.linalg.qr(self.whitening @ stacked.mT)
        sources = self.sources.unstacked(backend.eye(stacked.shape[0]))
        return self._replace(sources=sources, weights=conj(stacked) @ self.weights, whitening=whitening)

    @property
    def is_well_conditioned(self) -> bool:
        """Whether no combination of the values has under a thousandth of their mean prior variance."""
        xp = namespace(self.weights)
        return float(xp.max(row_squares(self.whitening)) * xp.mean(squared_norms(self.sources.roots))) < 1e3

    def variance_of_sum(self, targets: Rows, weights: Array) -> float:
        prior = weights @ _covariance(targets, targets, self.taper) @ weights
        return float(self._left(prior, _covariance(self.sources, targets, self.taper) @ weights[:, None])[0])

    def _left(self, prior: Array, across: Array) -> Array:
        xp = namespace(across)
        left = double(xp.maximum(prior - squared_norms(cast(self.whitening, across.dtype) @ across), 0.0))
        return left + (self.scale - 1) * (left if self.scale > 1 else xp.minimum(left, self.typical))


@dataclass(frozen=True, eq=False)
class Prior:
    """The training covariance as far as the model's modes hold it, with the tuned taper and nugget.

    It is in the caller's units times each variable's factor, with no weights.
    """

    observation: Observation
    estimator: Fitted
    basis: Basis
    climatology: Climatology | None
    is_located: bool = False
    """Whether its rows have positions even if the tuned taper needs none."""
    trust: float = 10
    """The prior's own scale counts as this many values."""
    surprise: float = 2
    """By how much another nugget than the tuned one must lower -2 log likelihood."""

    @property
    def space(self) -> Space:
        return self.basis.space

    @property
    def home(self) -> Backend:
        return self.space.runner.home

    @cached_property
    def taper(self) -> Taper | None:
        taper = getattr(self._rest, "taper", None)
        return None if taper and taper.length and self.space.geometry is None else taper

    @cached_property
    def points(self) -> PriorParts:
        return PriorParts(
            self.basis.patterns,
            self.climatology.patterns if self.climatology and isinstance(self.estimator, FittedSeasonal) else None,
            self.space.positions() if self.is_located or (self.taper and self.taper.length) else None,
            self.home.asarray(np.repeat(self.space.factors, self.space.rows.sizes)),
        )

    def mixers(self, *, is_dated: bool) -> tuple[Array, Array | None]:
        """What `rows` takes besides: roots of the covariances of the modes' coefficients and of unknown harmonics."""
        return self._roots[0], None if is_dated else self._roots[1]

    def points_at(self, index: HostArray) -> PriorParts:
        return PriorParts._make(None if array is None else take(array, index, axis=-1) for array in self.points)

    def at(self, index: HostArray, *, is_dated: bool) -> Rows:
        modes, *rest = self.points_at(index)
        return rows(PriorParts(double(modes), *rest), self.mixers(is_dated=is_dated))

    def factored(self, sources: Rows, taper: Taper | None, errors: HostArray | None = None) -> Factored:
        """With the variances `errors` (m,) of their own, or else those of the sensors."""
        (stated, rest), units = self.errors, None
        covariance = _covariance(sources, sources, taper)
        if errors is not None and np.ptp(errors):
            # An exact value among noisy ones just counts far more.
            units = np.sqrt(np.maximum((errors + rest) / (np.median(errors) + rest or errors.mean()), 1e-4))
            covariance = covariance / self.home.asarray(np.outer(units, units))
        sizes, vectors = gram_svd(covariance)
        stated = stated if errors is None else float(np.median(errors) or errors.mean() * (not rest))
        return Factored(sources, taper, to_host(sizes) ** 2, vectors, units, stated)

    def kriged(self, factored: Factored, values: Array) -> Kriged:
        """For the anomalies `values` (m,). They choose the nugget again, as they may be noisier than the sensors."""
        sources, taper, variances, vectors, units, stated = factored
        home, rest = self.home, self.errors[1]
        per_unit = 1.0 if units is None else home.asarray(1 / units)
        along = adjoint(vectors) @ (values * per_unit)
        unit, count = float(variances.mean()) + stated + rest + TINY, len(variances)
        nuggets = np.append(rest + 1e-14 * unit, unit * np.append(1e-14, NUGGETS))
        energies = (to_host(squared(along)) / (variances + stated + nuggets[:, None])).sum(axis=1)
        costs = np.log(variances + stated + nuggets[:, None]).sum(axis=1) + (self.trust + count) * np.log(
            self.trust + energies
        )
        nugget = float(nuggets[np.argmin(costs + self.surprise * (np.arange(len(costs)) > 0))])
        inverse = home.asarray(1 / (variances + stated + nugget))
        weights, precisions = vectors @ (along * inverse), to_host(squared(vectors) @ inverse)
        squares = to_host(squared(weights)) / precisions
        energy = to_host(squared(along)).sum()
        gain = (energy - (squares / precisions).sum()) / (max(energy - stated * count, 0.1 * energy) + TINY)
        scale = (self.trust + squares.sum()) / (self.trust + count)
        return Kriged(
            sources,
            taper,
            weights * per_unit,
            adjoint(vectors * inverse**0.5) * per_unit,
            float(scale),
            float(np.median((1 if units is None else units**2) / precisions)),
            # The nugget was chosen as a factor on all errors. What the best values leave open is the field's.
            nugget if units is None else max((nugget - rest) * float(units.min()) ** 2 + rest, 1e-14 * unit),
            float(gain),
            float((variances / (variances + stated + nugget)).sum()),
            float(costs.min()),
        )

    @cached_property
    def neighbourhood(self) -> HostArray:
        """(d, n): positions; or with none, coordinates in which rows that are correlated lie together."""
        if (positions := self.points.positions) is not None:
            return to_host(positions)
        count, values = min(6, self.basis.n_modes), self.basis.spectrum.values
        roots = to_host(self.basis.patterns[:count, :]).real * (values[:count, None] / values[0])
        return roots / or_one(np.linalg.norm(roots, axis=0))

    @property
    def _rest(self) -> Fitted:
        return without_season(self.estimator).linearised()

    @cached_property
    def _roots(self) -> tuple[Array, Array | None]:
        space, modes, home = self.space, self.basis.patterns, self.home
        std = home.asarray(self.basis.spectrum.std(self.basis.n_modes, self.basis.degrees))
        if (season := self.points.season) is None or self.climatology is None:
            return home.eye(std.shape[0]) * std, None
        root = home.asarray(self.climatology.root.T)
        per_degree = (self.basis.degrees + 1) / self.basis.degrees
        explained = (
            double(conj(modes) @ (season if space.scale is None else season * space.scale**2).mT)
            @ cast(root, double(modes[:, :0]).dtype).mT
        )
        sizes, vectors = gram_svd(home.eye(std.shape[0]) * std**2 - explained @ adjoint(explained) * per_degree)
        degrees = max(self.basis.degrees - root.shape[0], 1)
        return (vectors * sizes).mT * (self.basis.degrees / degrees) ** 0.5, root

    @cached_property
    def errors(self) -> tuple[float, float]:
        """The variance of the stated noise; and that of the nugget and of the modes that the model did not keep."""
        space, basis, weights = self.space, self.basis, self.observation.weight_roots**2
        left = unexplained(
            basis.spectrum.total,
            float((basis.spectrum.values[: basis.n_modes] ** 2).sum()),
            float(np.finfo(space.dtype).eps),
        )
        rest = left / basis.degrees / (space.weight_sums / np.square(space.factors)).sum()
        if not self.observation.indices.size:
            return 0.0, rest
        stated = getattr(self._rest, "noise_variance", None)
        rest += float(np.median(getattr(self._rest, "nugget", 0.0) / weights))
        return 0.0 if stated is None else float(np.median(to_host(stated) / weights)), rest


def rows(points: PriorParts, mixers: tuple[Array, Array | None]) -> Rows:
    """In the dtype of the modes."""
    (modes, season, positions, factors), (root, of_season) = points, mixers
    factors = cast(factors, real_dtype(modes))
    unknown = None if season is None or of_season is None else cast(of_season, modes.dtype) @ season * factors
    return Rows(cast(root, modes.dtype) @ modes * factors, unknown, positions)


def _covariance(left: Rows, right: Rows, taper: Taper | None) -> Array:
    """(m, n)."""
    products = left.roots.mT @ conj(right.roots)
    if taper is not None:
        localise = taper.over(distances(left.positions, right.positions, products))
        products = localise(products, squared_norms(left.roots), squared_norms(right.roots))
    return products if left.season is None else products + left.season.mT @ conj(right.season)
