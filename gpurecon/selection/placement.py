"""Running a placer: on all sites with the whole record's modes, or on the sample with each fold's own."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ..backend import Array, HostArray, small_algebra
from ..estimators.fold import Fold
from ..fields.indices import SiteIndex
from ..linalg.basics import cast, is_complex, padded_stack, row_squares
from ..linalg.taper import Localise, Taper, distances
from ..placers import Candidates, Placer
from ..sensors.candidates import CandidateSet
from .fold_modes import FoldModes
from .modes import WeightedModes

_SEASON_KEPT = 0.5


@dataclass(frozen=True)
class Placement:
    """`count` sensors by `placer`, on the first `n_modes` modes, or with a `taper` on the tapered covariance."""

    placer: Placer
    count: int
    n_modes: int
    taper: Taper | None = None
    noise_share: float = Candidates.noise_share

    def on_all_sites(self, candidates: CandidateSet, modes: WeightedModes, seed: int | None = None) -> SiteIndex:
        """Fewer than `count` if no more fit. `seed` replaces that of the options."""
        if modes.given is None or self.placer.sees == "all":
            seen = candidates.on_modes(*modes.leading(self.n_modes))
        else:
            scale = candidates.space.scale
            seen = candidates.on_modes(modes.given.patterns * (1 if scale is None else scale))
        seen = replace(seen, seed=seen.seed if seed is None else seed, noise_share=self.noise_share)
        with small_algebra(seen.modes):
            return self.placer.place(seen, candidates.constraints_for(self.placer), self.count)


@dataclass(frozen=True, eq=False)
class SamplePlacer:
    """Places on the sample of points, in several folds at once."""

    modes: FoldModes
    _localisers: dict[Taper, Localise] = field(default_factory=dict)

    def place(self, placement: Placement, folds: Sequence[Fold]) -> HostArray:
        """(folds, P): members of the sample."""
        sample, placer, taper = self.modes.sample, placement.placer, placement.taper
        seen = (
            self._on_modes(folds, placement.n_modes)
            if taper is None
            else self._on_snapshots(folds, taper, placement.count)
        )
        seen = replace(seen, noise_share=placement.noise_share)
        return placer.place(seen, sample.candidates.constraints_for(placer).subset(sample.sites), placement.count)

    def _on_modes(self, folds: Sequence[Fold], count: int) -> Candidates:
        sample, space = self.modes.sample, self.modes.sample.training.space
        modes = [cast(self.modes.at(sample.points, fold, count).mT, space.dtype) for fold in folds]
        stds = [(self.modes.svd(fold, count)[0] / self.modes.degrees(fold) ** 0.5)[:, None] for fold in folds]
        return self._candidates(padded_stack(modes), padded_stack(stds)[..., 0], sample.points.noise_variance)

    def _on_snapshots(self, folds: Sequence[Fold], taper: Taper, count: int) -> Candidates:
        """Snapshots over the root of their number have the covariance of modes. Single precision is plenty to rank."""
        points, home = self.modes.sample.points, self.modes.sample.training.space.runner.home
        dtype = "complex64" if is_complex(points.values) else "float32"
        unit = float(home.xp.mean(row_squares(points.values))) / points.values.shape[1]
        roots = [self.modes.anomalies(points, fold) / (unit * self.modes.degrees(fold)) ** 0.5 for fold in folds]
        if folds[0].harmonics is not None:
            seasons = [self.modes.season(fold) for fold in folds]
            # A little of the season stays in, so that a few sensors can still tell it where dates are missing.
            taken = 1 - _SEASON_KEPT / count
            roots = [root - (root @ terms) @ terms.mT * taken for root, terms in zip(roots, seasons, strict=True)]
        snapshots = padded_stack([cast(root, dtype).mT for root in roots])
        if taper not in self._localisers:
            self._localisers[taper] = taper.over(distances(points.positions, points.positions, snapshots))
        noise_variance = None if points.noise_variance is None else points.noise_variance / unit
        seen, weights = (
            self._candidates(snapshots, None, noise_variance, self._localisers[taper]),
            self.modes.sample.point_weights,
        )
        return seen if weights is None else replace(seen, weights=home.asarray(weights))

    def _candidates(
        self, modes: Array, std: Array | None, noise_variance: Array | None, localise: Localise | None = None
    ) -> Candidates:
        candidates = self.modes.sample.candidates
        return Candidates(modes, candidates.space.sites.probes, std, noise_variance, candidates.options.seed, localise)
