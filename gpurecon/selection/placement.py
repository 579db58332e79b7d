"""Running a placer: on all sites with the whole record's modes, or on the sample with each fold's own."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from ..backend import Array, HostArray, namespace, small_algebra
from ..estimators.fold import Fold
from ..estimators.points import Points
from ..fields.indices import SiteIndex
from ..linalg.basics import adjoint, cast, conj, is_complex, padded_stack, row_squares
from ..linalg.decompose import gram_svd, regression
from ..linalg.taper import Localise, Taper, distances
from ..placers import Candidates, Constraints, Placer
from ..placers.candidates import Targets
from ..placers.picker import stacked
from ..placers.relevance import steered
from ..sensors.candidates import CandidateSet
from .fold_modes import FoldModes
from .modes import WeightedModes
from .preselection import Preselection

_SEASON_KEPT = 0.5


@dataclass(frozen=True)
class Placement:
    """`count` sensors by `placer`, on the first `n_modes` modes, or with a `taper` on the tapered covariance."""

    placer: Placer
    count: int
    n_modes: int
    taper: Taper | None = None
    noise_share: float = Candidates.noise_share

    def on_all_sites(
        self,
        candidates: CandidateSet,
        modes: WeightedModes,
        focus: Points | None = None,
        seed: int | None = None,
        preselection: Preselection | None = None,
    ) -> SiteIndex:
        """Fewer than `count` if no more fit. `seed` replaces that of the options."""
        sites = None if candidates.listed is None else np.sort(candidates.listed.sites)

        def focused(seen: Candidates, courses: Array = modes.coefficients) -> Candidates:
            if focus is None or seen.std is None:
                return seen
            in_modes = regression(focus.summed(focus.values), courses[: seen.std.shape[0], :])
            return replace(seen, focus=_fewest_rows(in_modes.mT))

        def seen_on(patterns: Array, std: Array | None = None) -> Candidates:
            seen = focused(candidates.on_modes(patterns, std))
            return seen if sites is None else seen.subset(sites)

        if preselection is not None:
            in_focus = None if focus is None else focused(candidates.on_modes(*modes.leading(modes.rank)))
            sites = preselection.sites(in_focus)
            seen = focused(preselection.at(sites), preselection.coefficients).leading(self.n_modes)
        elif modes.given is None or self.placer.sees == "all":
            seen = seen_on(*modes.leading(self.n_modes))
        else:
            scale = candidates.field.scale
            seen = seen_on(modes.given.patterns * (1 if scale is None else scale))
        constraints = candidates.constraints_for(self.placer)
        constraints = constraints if sites is None else constraints.subset(sites)
        is_short = candidates.is_short_list(has_focus=focus is not None)
        seen = replace(seen, seed=seen.seed if seed is None else seed, is_short_list=is_short)
        with small_algebra(seen.modes):
            whole = None if focus is None else partial(seen_on, *modes.leading(modes.rank))
            placed = self.run(seen, constraints, whole)
        return placed if sites is None else sites[placed]

    def run(
        self, seen: Candidates, constraints: Constraints, in_all_modes: Callable[[], Candidates] | None = None
    ) -> HostArray:
        """A placer that does not know the focus is steered by what each site tells of that, `in_all_modes`."""
        placer, seen = self.placer, replace(seen, noise_share=self.noise_share)
        if placer.knows_focus or not placer.has_gain or in_all_modes is None:
            return placer.place(seen, constraints, self.count)
        whole = in_all_modes()
        if not seen.batch:
            return placer.place(seen, steered(whole, constraints), self.count)
        items = range(seen.batch[0])
        return stacked([placer.place(seen.item(n), steered(whole.item(n), constraints), self.count) for n in items])


@dataclass(frozen=True, eq=False)
class SamplePlacer:
    """Places on the sample of points, in several folds at once."""

    modes: FoldModes
    _localisers: dict[tuple[Taper, Points], Localise] = field(default_factory=dict)

    def place(self, placement: Placement, folds: Sequence[Fold], constraints: Constraints | None = None) -> HostArray:
        """(folds, P): members of the sample. `constraints` on all sites replace the caller's."""
        sample, taper = self.modes.sample, placement.taper
        constraints = (constraints or sample.candidates.constraints_for(placement.placer)).subset(sample.sites)
        if taper is not None:
            return placement.run(self._on_snapshots(folds, taper, placement.count), constraints)
        whole = None if sample.question.focus is None else partial(self._on_modes, folds, self.modes.most_modes)
        return placement.run(self._on_modes(folds, placement.n_modes), constraints, whole)

    def _on_modes(self, folds: Sequence[Fold], count: int) -> Candidates:
        sample, space = self.modes.sample, self.modes.sample.training.space
        modes = [cast(self.modes.at(sample.points, fold, count).mT, space.dtype) for fold in folds]
        stds = [(self.modes.svd(fold, count)[0] / self.modes.degrees(fold) ** 0.5)[:, None] for fold in folds]
        seen = self._candidates(padded_stack(modes), padded_stack(stds)[..., 0], sample.points.noise_variance)
        if not sample.is_own_target:
            seen = replace(seen, n_rows=sample.targets.values.shape[0])
        if sample.question.focus is None:
            return seen
        focus = [_fewest_rows(sample.focus.summed(self.modes.at(sample.focus, fold, count))) for fold in folds]
        return replace(seen, focus=padded_stack(focus))

    def _on_snapshots(self, folds: Sequence[Fold], taper: Taper, count: int) -> Candidates:
        """Snapshots over the root of their number have the covariance of modes. Single precision is plenty to rank."""
        sample, points = self.modes.sample, self.modes.sample.points
        home, dtype = sample.training.space.runner.home, "complex64" if is_complex(points.values) else "float32"
        unit = float(home.xp.mean(row_squares(points.values))) / points.values.shape[1]

        def tapered(rows: Points) -> tuple[Array, Localise]:
            roots = [self.modes.anomalies(rows, fold) / (unit * self.modes.degrees(fold)) ** 0.5 for fold in folds]
            if folds[0].harmonics is not None:
                seasons = [self.modes.season(fold) for fold in folds]
                # A little of the season stays in, so that a few sensors can still tell it where dates are missing.
                taken = 1 - _SEASON_KEPT / count
                roots = [root - (root @ terms) @ terms.mT * taken for root, terms in zip(roots, seasons, strict=True)]
            snapshots = padded_stack([cast(root, dtype).mT for root in roots])
            if (key := (taper, rows)) not in self._localisers:
                self._localisers[key] = taper.over(distances(rows.positions, points.positions, snapshots))
            return snapshots, self._localisers[key]

        (snapshots, localise), weights = tapered(points), sample.point_weights
        noise_variance = None if points.noise_variance is None else points.noise_variance / unit
        seen = replace(self._candidates(snapshots, None, noise_variance), localise=localise)
        if not sample.is_own_target:
            return replace(seen, targets=Targets(*tapered(sample.focus), sample.focus.summed))
        return seen if weights is None else replace(seen, weights=home.asarray(weights))

    def _candidates(self, modes: Array, std: Array | None, noise_variance: Array | None) -> Candidates:
        candidates = self.modes.sample.candidates
        probes, seed = candidates.space.sites.probes, candidates.options.seed
        return Candidates(modes, probes, std, noise_variance, seed, is_short_list=self.modes.sample.is_short_list)


def _fewest_rows(focus: Array) -> Array:
    """As `Candidates` takes it, and with no more rows than columns: only its Gram matrix counts, up to a factor."""
    focus = conj(focus)
    if focus.shape[0] > focus.shape[1]:
        sizes, vectors = gram_svd(adjoint(focus) @ focus)
        focus = adjoint(vectors * sizes)
    return focus / (float(namespace(focus).max(row_squares(focus))) ** 0.5 or 1.0)
