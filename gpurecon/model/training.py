"""From the caller's data to complete anomalies: land and empty snapshots left out, gaps filled, variables scaled."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..backend import Array, HostArray, Matrix, Runner, namespace, reporting, take, to_host
from ..bases.anomalies import Anomalies
from ..bases.modes import Decomposition, Wanted
from ..bases.pod import decompose, is_randomized
from ..bases.survey import Survey, survey
from ..fields.alignment import unit_key
from ..fields.geometry import area_weights
from ..fields.layout import Layout
from ..fields.per_point import per_row, require
from ..fields.snapshots import Snapshots, training_snapshots
from ..linalg.basics import real
from .gaps import Coverage, coverage_of, filled
from .limits import check_fits
from .settings import Settings
from .space import Space

# Below this many operations, products in double precision cost no more than finding out that they were needed.
_PRECISE_UP_TO = 2e8
# Mean squares that single precision holds with room for sums and for small modes.
_SINGLE_RANGE = (1e-16, 1e16)


@dataclass(frozen=True, eq=False)
class Training:
    """`observed` is the caller's data at the kept rows; `anomalies` are complete. `extremes` is (variables, 2)."""

    snapshots: Snapshots
    observed: Matrix
    coverage: Coverage
    space: Space
    anomalies: Anomalies
    varies: Array
    """(n,): whether a point varies and has weight."""
    extremes: HostArray
    totals: HostArray
    """Each variable's share of `anomalies.total`."""
    weighting: str
    _surveys: list[Survey]
    _gram: Array | None
    _precise: bool

    def is_eligible(self) -> HostArray:
        """(n,): whether a point may have a sensor."""
        varies, missing = to_host(self.varies), self.coverage.missing
        return varies if missing is None else varies & (2 * missing <= self.coverage.columns.size)

    def decompose(self, wanted: Wanted, settings: Settings, guess: int) -> Decomposition:
        options = {"method": settings.method, "guess": guess, "seed": settings.seed}
        return decompose(self.anomalies, wanted, gram=self._gram, precise=self._precise, **options)  # type: ignore[arg-type]

    def check_unchanged(self) -> None:
        """What was put off until first use must not read data that have changed since."""
        matrix, runner = self.anomalies.matrix, self.space.runner
        for number, before in enumerate(self._surveys):
            now = survey(matrix.variable(number), runner, None, center=True, gram=False).moments
            xp = namespace(now)
            is_same = xp.abs(now - before.moments) <= 1e-5 * (before.high - before.low) / matrix.shape[1] ** 0.5
            if not bool(xp.all(is_same | (xp.isnan(now) & xp.isnan(before.moments)))):
                raise RuntimeError(
                    "the training data have been changed since the call, and this result is computed from them on "
                    "first use; ask for it before changing them, or pass a copy"
                )


@contextmanager
def opened(data: Any, settings: Settings, guess: int | None = None) -> Iterator[tuple[Snapshots, Runner]]:
    """The caller's data on the device that computes, which is current inside the block."""
    snapshots = training_snapshots(data, settings.time_axis)
    runner = Runner.choose(settings.xp, settings.budget, snapshots.array, snapshots.matrix.nbytes)
    check_fits(snapshots.matrix, runner, settings, guess or settings.guess)
    with runner.active(), reporting(settings.progress):
        yield replace(snapshots, matrix=runner.hold(snapshots.matrix)), runner


def prepare(snapshots: Snapshots, runner: Runner, settings: Settings, guess: int) -> Training:
    """`guess` is about how many modes will be wanted, which decides whether the first pass takes a Gram matrix."""
    layout, matrix = snapshots.layout, snapshots.matrix
    n_points, n_times = matrix.shape
    weights = area_weights(layout) if settings.weights is None else per_row(settings.weights, layout, "weights")
    roots = None
    if weights is not None:
        with np.errstate(invalid="ignore"):
            roots = runner.home.asarray(np.sqrt(weights), np.finfo(matrix.dtype).dtype)
    with_gram = n_times <= n_points and not is_randomized(settings.method, matrix.shape, guess)
    precise = n_points * n_times**2 < _PRECISE_UP_TO

    def surveyed(matrix: Matrix, precise: bool) -> list[Survey]:
        parts = enumerate(matrix.rows.parts)
        options = {"center": bool(settings.center), "gram": with_gram, "precise": precise}
        return [
            survey(matrix.variable(n), runner, None if roots is None else roots[part], **options) for n, part in parts
        ]

    surveys = surveyed(matrix, precise)
    coverage = coverage_of(matrix, layout, surveys)
    rows = coverage.rows
    if weights is not None:
        weights = weights[rows.original(np.arange(rows.size))]
        require(weights, np.isfinite(weights) & (weights >= 0), "weights", "finite and at least 0")
    complete = replace(matrix, columns=coverage.columns)
    if coverage.n_gaps:
        complete, _ = filled(complete, coverage, runner, None, settings.seed)
    if coverage.n_gaps or coverage.columns.kept is not None:
        surveys = surveyed(complete, precise)
    sizes = [own.total / (part.stop - part.start) / n_times for own, part in zip(surveys, rows.parts, strict=True)]
    needs_double = any(
        own.high > own.low and not _SINGLE_RANGE[0] < size < _SINGLE_RANGE[1]
        for own, size in zip(surveys, sizes, strict=True)
    )
    if needs_double and not precise:
        surveys = surveyed(complete, precise := True)

    xp = runner.home.xp
    moments = surveys[0].moments if len(surveys) == 1 else xp.concat([own.moments for own in surveys], axis=1)
    if rows.kept is not None:
        moments, roots = take(moments, rows.kept, axis=1), None if roots is None else take(roots, rows.kept)
    first, offset, checksum = (moments[row, :] for row in range(3))
    varies = (checksum != 0) | (offset != 0)
    if not settings.center:
        varies, first, offset = varies | (first != 0), xp.zeros_like(first), xp.zeros_like(first)
    mean = first + offset
    varies = varies if roots is None else varies & (roots > 0)
    totals = np.array([own.total for own in surveys])
    if not bool(xp.any(varies)) or not totals.sum() > 0:
        raise ValueError("nothing varies: every point that has data and weight is the same in all snapshots")

    space = Space(layout, rows, runner, mean, roots, (1.0,) * len(surveys))
    if len(surveys) > 1 and (_units_differ(layout) if settings.scale is None else settings.scale):
        spreads = np.sqrt(totals / np.maximum(space.weight_sums, 1e-300) / complete.shape[1])
        factors = 1 / np.where(spreads > 0, spreads, 1.0)
        by_row = runner.home.asarray(
            np.repeat(factors, [part.stop - part.start for part in rows.parts]), real(mean).dtype
        )
        space = replace(space, scale=by_row if roots is None else roots * by_row, factors=tuple(factors.tolist()))
    totals = totals * np.square(space.factors)
    grams = [own.gram * factor**2 for own, factor in zip(surveys, space.factors, strict=True) if own.gram is not None]
    anomalies = Anomalies(
        replace(complete, rows=rows),
        runner,
        mean,
        (first - mean) + offset,
        space.scale,
        float(totals.sum()),
        bool(settings.center),
        needs_double,
    )
    extremes = np.array([(own.low, own.high) for own in surveys])
    surveys = [replace(own, gram=None) for own in surveys]
    gram = sum(grams[1:], grams[0]) if grams else None
    observed = replace(matrix, rows=rows)
    weighting = "unweighted" if weights is None else "weighted by area" if settings.weights is None else "weighted"
    weighting += ", each variable scaled" * (space.factors != (1.0,) * len(surveys))
    return Training(
        snapshots, observed, coverage, space, anomalies, varies, extremes, totals, weighting, surveys, gram, precise
    )


def _units_differ(layout: Layout) -> bool:
    units = [variable.labels and variable.labels.attrs.get("units") for variable in layout.variables]
    return not layout.is_components and (not all(units) or len(set(map(unit_key, units))) > 1)
