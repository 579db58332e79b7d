"""Kriging the field, and any outputs, from the reports of one time."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..backend import Array, HostArray, moved, take, to_host
from ..estimators.fold import evenly
from ..linalg.basics import double, squared_norms
from ..linalg.decompose import gram_svd
from ..linalg.rank import TINY
from ..linalg.taper import Taper
from ..selection.conditional import NUGGETS
from ..selection.draw import systematic
from ..selection.fitted_outputs import FittedOutputs
from ..selection.screen import Screen
from .conditioning import Conditioning
from .prior import Factored, Kriged, PriorParts, Rows, rows


class Sources(NamedTuple):
    """m distinct reports: each is the `weights` (j, m) times the field at the `nodes`, at one of the `positions`.

    Their anomalies `values` and the variances `errors` are in the prior's units.
    """

    nodes: HostArray
    weights: HostArray
    positions: HostArray
    values: HostArray
    errors: HostArray

    def at(self, index: HostArray) -> Sources:
        return Sources(*(array[..., index] for array in self))


def interpolated(array: Array, nodes: HostArray, weights: Array) -> Array:
    """From (..., n) at the kept rows to (..., m), in double precision."""
    return sum(double(take(array, own, axis=-1)) * weights[number, :] for number, own in enumerate(nodes))


@dataclass(frozen=True, eq=False)
class ReportKriging:
    """A report is rejected if its z is beyond `z_limit`; None takes all as they are."""

    conditioning: Conditioning
    sources: Sources
    is_dated: bool
    z_limit: float | None
    most_in_a_box: int = 512
    most_for_taper: int = 400
    taper_price: float = 6.0
    """By how much another taper than the tuned one must lower -2 log likelihood."""

    @cached_property
    def is_rejected(self) -> HostArray:
        """(m,), set as screening goes."""
        return np.zeros(len(self.sources.values), bool)

    @cached_property
    def taper(self) -> Taper | None:
        """The model's, or a shorter one if that is far likelier. Many noisy reports need one more than sensors do."""
        prior, index = self.conditioning.prior, evenly(len(self.is_rejected), self.most_for_taper)
        best, extent = prior.taper, float(np.sqrt(2 * self.sources.positions.var(axis=1).sum()))
        lengths = [share * extent for share in (2, 1, 0.5, 0.25, 0.125)]
        last = least = self._kriged(index, best).cost - self.taper_price
        for number, length in enumerate([one for one in lengths if 0 < one < 0.7 * ((best and best.length) or np.inf)]):
            cost = self._kriged(index, Taper(length)).cost
            if cost > last + self.taper_price * (not number):
                break
            best, least, last = Taper(length) if cost < least else best, min(cost, least), cost
        return best

    def of_field(self) -> tuple[Array, Any]:
        """The mean (n,) and its variance. Many reports are taken tile by tile, or with no taper, condensed."""
        conditioning, prior, index = self.conditioning, self.conditioning.prior, np.arange(len(self.is_rejected))
        if len(index) <= conditioning.most_values or self.taper is None:
            return conditioning.everywhere(self._at_once(index), is_dated=self.is_dated)
        tiles = conditioning.tiles(np.arange(prior.space.rows.size), index, self.sources.positions, len(index))
        found = conditioning.in_tiles(
            ((targets, self._screened(near)) for targets, near in tiles), is_dated=self.is_dated
        )
        assert found is not None
        return found

    def of_outputs(self, outputs: FittedOutputs, anomalies: Array, harmonics: HostArray | None) -> HostArray:
        """(2, O): their anomalies and variances, after the field's `anomalies` (n,) have been found."""
        index, found = np.flatnonzero(~self.is_rejected), np.zeros((2, len(outputs.names)))
        if None in outputs.boxes:
            found = self._of_series(outputs, index, harmonics)
        for number, box in enumerate(outputs.boxes):
            if box is not None:
                found[:, number] = to_host(take(anomalies, box[0])) @ box[1], self._variance_of_box(box, index)
        return found

    def _of_series(self, outputs: FittedOutputs, index: HostArray, harmonics: HostArray | None) -> HostArray:
        """A series has no position, and so no taper."""
        prior = self.conditioning.prior
        seasonal = None if prior.points.season is None else outputs.patterns[: prior.points.season.shape[0]]
        points = moved([outputs.on_modes, seasonal, None, np.ones(len(outputs.names))], prior.home)
        targets = rows(PriorParts(*points), prior.mixers(is_dated=self.is_dated))
        kriged = self._at_once(index) if self.taper is None else self._kriged(self._some(index), None)
        mean, variance = map(to_host, kriged._replace(scale=1.0).at(targets, with_variance=True))
        # A regression on d numbers flatters the M snapshots that it learnt from by (M - d) / (M + d).
        ratio = (outputs.degrees + kriged.degrees) / max(outputs.degrees - kriged.degrees, 1.0)
        ceiling = np.maximum(to_host(squared_norms(targets.roots)), variance)
        variance = np.minimum(variance * ratio, ceiling) + outputs.unresolved
        return np.stack([mean if harmonics is None else mean + harmonics @ seasonal, variance])

    def _variance_of_box(self, box: tuple[HostArray, HostArray], index: HostArray) -> float:
        prior, (some, weights) = self.conditioning.prior, systematic(*box, self.most_in_a_box)
        if len(index) > len(self._some(index)):
            near = self.conditioning.around(prior.neighbourhood[:, some], index, self.sources.positions)
            index = index if self.taper is None else self._some(near)
        kriged = self._at_once(index) if self.taper is None else self._kriged(index, self.taper)
        targets = prior.at(some, is_dated=self.is_dated)
        variance = kriged.variance_of_sum(targets, prior.home.asarray(weights))
        factor = float(take(prior.points.factors, some[:1])[0])
        return float(variance + kriged.unresolved * (weights @ weights)) / factor**2

    def _some(self, index: HostArray) -> HostArray:
        """As many as are worth their time for one number."""
        return index[evenly(len(index), self.conditioning.most_values)]

    def _at_once(self, index: HostArray) -> Kriged:
        """Many are screened in groups. With no taper, as many sums of them as there are modes then tell as much."""
        home, most = self.conditioning.prior.home, self.conditioning.most_values
        if len(index) <= most:
            return self._screened(index)
        count = -(-len(index) // self.conditioning.tile_values)
        groups = [self._screened(index[start::count]) for start in range(count if self.z_limit else 1)]
        typical = sorted(groups, key=lambda group: group.unresolved)[len(groups) // 2]
        sources = self.sources.at(index[~self.is_rejected[index]])
        known, per_error = self._rows(sources), home.asarray((sources.errors + typical.unresolved) ** -0.5)
        roots = known.stacked() * per_error
        sizes, vectors = gram_svd(roots @ roots.mT)
        sums, inverse = vectors.mT @ (roots @ (home.asarray(sources.values) * per_error)), 1 / (sizes**2 + 1)
        # Along each vector, the reports are worth one of unit error with the root `sizes`.
        condensed = known.unstacked(vectors)
        whitening = home.eye(sizes.shape[0]) * (sizes * inverse**0.5)
        return typical._replace(
            sources=condensed, weights=sums * inverse, whitening=whitening, degrees=float(home.xp.sum(1 - inverse))
        )

    def _screened(self, index: HostArray) -> Kriged:
        """Without the reports that the others among `index` contradict."""
        prior, index = self.conditioning.prior, index[~self.is_rejected[index]]
        factored = self._factored(index, self.taper)
        if self.z_limit and (is_wrong := self._contradicted(factored, self.sources.values[index])).any():
            self.is_rejected[index[is_wrong]] = True
            return self._kriged(index[~is_wrong], self.taper)
        return prior.kriged(factored, prior.home.asarray(self.sources.values[index]))

    def _contradicted(self, factored: Factored, values: HostArray) -> HostArray:
        variances = factored.variances + factored.stated + self.conditioning.prior.errors[1]
        unit, count = float(variances.mean()) + TINY, len(values)
        units = (np.ones(count) if factored.units is None else factored.units) * unit**0.5
        limits, vectors = np.full(count, self.z_limit), to_host(factored.vectors)
        screen = Screen(variances / unit, vectors, units, float(NUGGETS[0]), limits, 0.0, 1.0, Screen.surprise)
        return screen.screened(values[:, None]).rejected[:, 0]

    def _kriged(self, index: HostArray, taper: Taper | None) -> Kriged:
        prior = self.conditioning.prior
        return prior.kriged(self._factored(index, taper), prior.home.asarray(self.sources.values[index]))

    def _factored(self, index: HostArray, taper: Taper | None) -> Factored:
        sources = self.sources.at(index)
        return self.conditioning.prior.factored(self._rows(sources), taper, sources.errors)

    def _rows(self, sources: Sources) -> Rows:
        prior = self.conditioning.prior
        home, (modes, season, _, factors) = prior.home, prior.points
        weights = home.asarray(sources.weights)
        points = [None if one is None else interpolated(one, sources.nodes, weights) for one in (modes, season)]
        points += [home.asarray(sources.positions), take(factors, sources.nodes[0])]
        return rows(PriorParts(*points), prior.mixers(is_dated=self.is_dated))
