"""The passes of `fill_gaps` over one variable: a copy, a fit of each point, and the estimate of each snapshot."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..backend import Array, Axis, HostArray, Matrix, Runner, backend_of, namespace, take, to_host
from ..gaps.adjacent import UNRELATED, Adjacent, Autocorrelation, remoteness
from ..gaps.blend import MODES_ALONE, Blend, Evidence
from ..gaps.neighbours import Neighbours, neighbours_of
from ..gaps.pyramid import Pyramid
from ..gaps.regression import GapRegression, PointFits
from ..gaps.unseen import extend_fits
from ..gaps.validation import best_blend, error_model, trials_of
from ..gaps.variance import ErrorModel, Surroundings, point_terms
from ..linalg.basics import cast, real_dtype
from .coverage import GapSample
from .domain import Domain

# A point with so many values, all equal, is constant. Fewer may be equal by chance.
_CONSTANT_FROM = 4
# The points on which the blend is chosen: about so many values, within these bounds.
_PATCH_VALUES, _PATCH_POINTS = 2**23, (1000, 2**15)
# The work on a sample holds about so many arrays of its size. No budget makes it smaller than so many values.
_SAMPLE_COPIES, _FEWEST_SAMPLED = 16, 2**18
_CORRELATED_POINTS = 2000
# Without neighbours, the columns need not be times. An empty one is filled if those beside it explain this share.
_EXPLAINED = 0.25
# The estimate of a block of snapshots holds this many times the usual temporaries, and a matrix of its length squared.
_TEMPORARIES, _LONGEST_BLOCK = 3, 256
# Each tile reads the snapshots on both sides too.
_SHORTEST_TILE = 32


class Completed(NamedTuple):
    """The arrays are (M, N)."""

    field: Array
    std: Array
    was_filled: Array
    n_filled: int
    expected_rmse: float


class Tuning(NamedTuple):
    """What validation found. `calibration` is the hidden values' mean squared error over their mean variance."""

    correlation: Autocorrelation
    blend: Blend
    errors: ErrorModel
    calibration: float
    share: float
    """Of a point's values, those that a fold saw."""


@dataclass(frozen=True, eq=False)
class Gappy:
    """One variable of N points, and the copy of it that gets filled."""

    matrix: Matrix
    domain: Domain
    field: Array
    is_missing: Array
    """(M, N), like `field`."""
    counts: HostArray
    """(M,): each snapshot's values at sea."""
    constants: Array
    """(N,): the value of each constant point, and NaN at the others."""
    points: HostArray
    """(n,): those that are estimated."""
    is_unseen: HostArray
    """(n,)"""
    neighbours: Neighbours | None

    @classmethod
    def of(
        cls,
        matrix: Matrix,
        domain: Domain,
        grid: tuple[int, ...],
        positions: HostArray | None,
        is_sea: HostArray,
        has_data: HostArray,
        runner: Runner,
    ) -> Gappy:
        field, is_missing, counts, constants = runner.run(
            _copy_block,
            matrix,
            points=[runner.home.asarray(is_sea)],
            combine=["join", "join", "sum", "join"],
            step="copying the data",
        )
        if not np.isnan(to_host(constants)[is_sea & has_data]).any():
            constants = namespace(constants).full_like(constants, np.nan)
        points = np.flatnonzero(is_sea & np.isnan(to_host(constants)))
        neighbours = neighbours_of(grid, positions, points) if np.count_nonzero(has_data[points]) > 1 else None
        points = points[has_data[points]] if neighbours is None else points
        return cls(matrix, domain, field, is_missing, to_host(counts), constants, points, ~has_data[points], neighbours)

    @property
    def has_gaps(self) -> bool:
        return bool(self.counts.min() < len(self.points) + np.count_nonzero(~np.isnan(to_host(self.constants))))

    def untouched(self, runner: Runner) -> Completed:
        (std,) = Runner.on(runner.home).run(_no_error, None, points=[self.field], combine=["join"])
        self.is_missing[...] = False
        return Completed(self.field, std, self.is_missing, 0, 0.0)

    def patches(self, most: float, rng: np.random.Generator) -> HostArray:
        """The points with data on which to choose the blend, `most` at most."""
        known = np.flatnonzero(~self.is_unseen)
        count = int(min(np.clip(_PATCH_VALUES // len(self.counts), *_PATCH_POINTS), most))
        if self.neighbours is None:
            return np.sort(rng.permutation(self.points)[: count // 4])
        return self.points[known[self.neighbours.at(known).patches(count, rng)]]

    def tuning(self, sample: GapSample, number: int, patches: HostArray, times: HostArray, seed: int) -> Tuning:
        """For variable `number` of `sample`, which holds the `patches`."""
        model, rng, scale = sample.model, np.random.default_rng(seed), sample.regression(number).scale
        rows, times = sample.rows_of(number, patches), times[model.times]
        seen = ~to_host(namespace(sample.values).isnan(sample.values))[rows][:, model.times]
        kept = np.flatnonzero(seen.any(axis=1))
        if not (hidden := model.hidden[:, rows[kept]]).any():
            return Tuning(UNRELATED, MODES_ALONE, ErrorModel.untried(), 1.0, 1.0)
        values = take(take(sample.values, rows[kept]), model.times, axis=1)
        values /= sample.factors[number]
        some = to_host(values[:: len(kept) // _CORRELATED_POINTS + 1, :])
        correlation = Autocorrelation.of((some - np.nanmean(some, axis=1, keepdims=True)) / scale, times)
        folds = [replace(fold, scale=scale) for fold in model.folds]
        pyramid = self._pyramid(np.searchsorted(self.points, patches[kept]))
        trials = trials_of(values, hidden, folds, times, correlation, pyramid, rng)
        blend = MODES_ALONE if model.is_exact else best_blend(trials)
        errors, misses, variances = error_model(trials, blend)

        means = np.concatenate([trial.means for trial in trials])
        truth = (means + scale * np.concatenate([trial.truth for trial in trials]))[:, None]
        estimate, std = self._decoded(truth + scale * misses, scale * variances**0.5, means)
        squares = [np.sum(np.abs(array, dtype=float) ** 2) for array in (estimate - self.domain.decoded(truth), std)]
        share = len(times) / len(self.counts) * (1 - hidden.sum() / len(folds) / seen.sum())
        return Tuning(correlation, blend, errors, squares[0] / squares[1] if squares[1] else 1.0, float(share))

    def completed(
        self, regression: GapRegression, tuning: Tuning, times: HostArray, has_values: HostArray, runner: Runner
    ) -> Completed:
        """`has_values` (M,) says in which snapshots any variable has one."""
        xp, home = runner.home.xp, runner.home
        adjacent = Adjacent.of(times, self.counts, tuning.correlation)
        is_predictable = (self.neighbours is not None) | (adjacent.explained.sum(axis=0) > _EXPLAINED)
        is_fillable = home.asarray((has_values | (adjacent.exists.all(axis=0) & is_predictable))[:, None])
        fits = PointFits(
            *runner.run(
                _fit_block,
                self.matrix.at(self.matrix.rows.keep(self.points)),
                shared=[self.domain, regression],
                combine=["join"] * len(PointFits._fields),
                step="fitting the modes",
            )
        )
        pyramid = self._pyramid(np.arange(len(self.points)))
        unseen = 0.0
        if self.neighbours and pyramid and self.is_unseen.any():
            unseen = extend_fits(fits, self.is_unseen, self.neighbours.is_cut_off(~self.is_unseen), regression, pyramid)
        terms, n_points = point_terms(fits, pyramid, tuning.share), self.matrix.shape[0]
        points, is_estimated = home.asarray(self.points), home.asarray(np.isin(np.arange(n_points), self.points))
        places = xp.cumulative_sum(cast(is_estimated, xp.int64)) - 1
        # The tables are at home, so a device that they are streamed through has no part in these passes.
        runner = replace(runner, compute=home)
        # Until a tile is filled, the table of errors holds how remote its gaps are.
        all_std = runner.empty(self.field.shape, real_dtype(self.field))
        runner.run(_remoteness_block, None, points=[self.is_missing, is_estimated, all_std], shared=[times], combine=[])

        def estimated(span: slice, part: slice, rows: slice) -> tuple[Array, Array]:
            """The values and their errors (T, points), of which those at `self.points[rows]` mean something."""
            index, own = points[rows] - part.start, PointFits(*(array[..., rows] for array in fits))

            def read(columns: HostArray) -> Array:
                # Other tiles may have been filled already, so the gaps are opened again.
                values, is_missing = (take(table[:, part], columns) for table in (self.field, self.is_missing))
                return self.domain.encoded(take(xp.where(is_missing, xp.nan, values), index, axis=1)).mT

            evidence = Evidence.of(read, np.arange(span.start, span.stop), regression, own, adjacent, pyramid)
            anomalies = evidence.estimate(tuning.blend)
            gaps = Surroundings.of(evidence, tuning.blend, anomalies, take(all_std[span, part], index, axis=1).mT)
            std = regression.scale * xp.sqrt(tuning.errors.variance(terms[rows, :], gaps) + unseen)
            estimate, std = self._decoded(own.mean[:, None] + regression.scale * anomalies, std, own.mean)
            back = xp.maximum(places[part] - rows.start, 0)
            return take(estimate.mT, back, axis=1), take(std.mT, back, axis=1)

        def fill(tile: tuple[slice, slice]) -> tuple[Array, Array]:
            span, part = tile
            rows = slice(*np.searchsorted(self.points, [part.start, part.stop]).tolist())
            estimate, std = estimated(span, part, rows) if rows.stop > rows.start else (0.0, all_std[tile])
            estimate = xp.where(is_estimated[part], estimate, self.constants[part])
            is_filled = self.is_missing[tile] & is_fillable[span, :] & ~xp.isnan(estimate)
            field = self.field[tile] = xp.where(is_filled, estimate, self.field[tile])
            std = xp.where(is_filled & is_estimated[part], std, 0.0)
            all_std[tile] = xp.where(xp.isnan(field), xp.nan, std)
            return xp.count_nonzero(is_filled), xp.sum((std / regression.scale) ** 2, dtype=xp.float64)

        spans, parts = self._tiles(runner)
        results = runner.each(fill, [(span, part) for span in spans for part in parts], "filling gaps")
        n_filled, squares = (sum(sums) for sums in zip(*results, strict=True))
        for span in spans:
            self.is_missing[span, :] = self.is_missing[span, :] & ~xp.isnan(self.field[span, :])
        rmse = regression.scale * (tuning.calibration * float(squares) / max(int(n_filled), 1)) ** 0.5
        return Completed(self.field, all_std, self.is_missing, int(n_filled), float(rmse))

    def _tiles(self, runner: Runner) -> tuple[list[slice], list[slice]]:
        """Spans of snapshots and of points. Only points that have no neighbours can be cut, to fit the cache."""
        times, points = (Axis.of([size]) for size in self.field.shape)
        value_bytes = _TEMPORARIES * self.matrix.dtype.itemsize
        length = min(runner.spans(times, points.size * value_bytes)[0].stop, _LONGEST_BLOCK)
        if self.neighbours is not None:
            return times.spans(length), points.spans(points.size)
        length = max(length, min(_SHORTEST_TILE, times.size))
        return times.spans(length), runner.spans(points, length * value_bytes)

    def _pyramid(self, index: HostArray) -> Pyramid | None:
        dtype = np.finfo(self.matrix.dtype).dtype
        return Pyramid.of(self.neighbours.at(index), backend_of(self.field), dtype) if self.neighbours else None

    def _decoded(self, estimate: Array, std: Array, mean: Array) -> tuple[Array, Array]:
        std = std if self.domain.transform is None else self.domain.decoded_std(estimate, std)
        return self.domain.finished(estimate, mean), std


def affordable_rows(matrix: Matrix, budget: int | None) -> float:
    """How many rows of `matrix` a sample may have, for the work on it to fit in `budget` bytes."""
    if budget is None:
        return math.inf
    values = max(budget // (_SAMPLE_COPIES * matrix.dtype.itemsize), _FEWEST_SAMPLED)
    return max(values // matrix.shape[1], _PATCH_POINTS[0])


def _copy_block(block: Array, is_sea: Array) -> tuple[Array, ...]:
    xp, is_missing = namespace(block), namespace(block).isnan(block)
    seen = cast(~is_missing, xp.float32)
    first = xp.take_along_axis(block, xp.argmax(seen, axis=1, keepdims=True), axis=1)
    is_constant = xp.all(is_missing | (block == first), axis=1) & (xp.sum(seen, axis=1) >= _CONSTANT_FROM)
    constants = xp.where(is_constant & is_sea, first[:, 0], xp.nan)
    return xp.asarray(block.mT, copy=True), is_missing.mT, cast(is_sea, xp.float32) @ seen, constants


def _remoteness_block(is_missing: Array, is_estimated: Array, out: Array, times: HostArray) -> tuple[()]:
    out[...] = cast(remoteness(is_missing & is_estimated, times), out.dtype)
    return ()


def _no_error(field: Array) -> tuple[Array]:
    return (0 * namespace(field).abs(field),)


def _fit_block(block: Array, domain: Domain, regression: GapRegression) -> PointFits:
    xp = namespace(block)
    # A point that is never seen gets its fit later, from its neighbours.
    return regression.fit(xp.where(xp.all(xp.isnan(block), axis=1, keepdims=True), 0.0, domain.encoded(block)))
