"""From the caller's data to complete anomalies: land and empty snapshots left out, gaps filled, variables scaled."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..backend import Array, HostArray, Matrix, Runner, Table, compress, reporting, to_host
from ..bases.anomalies import Anomalies
from ..bases.modes import Decomposition, Wanted
from ..bases.pod import decompose
from ..fields.alignment import unit_key
from ..fields.areas import area_weights
from ..fields.layout import Layout
from ..fields.per_point import at_least_zero, per_row
from ..fields.snapshots import Snapshots, training_snapshots
from ..linalg.basics import cast, or_one
from .gaps import Coverage
from .inspection import Inspection, inspect
from .limits import check_fits
from .settings import Settings
from .space import Space


@dataclass(frozen=True, eq=False)
class Training:
    """The data that a basis or a model learns from."""

    snapshots: Snapshots
    inspection: Inspection
    space: Space
    anomalies: Anomalies
    varies: Array
    """(n,): whether a point varies and has weight."""
    totals: HostArray
    """Each variable's share of `anomalies.total`."""
    weighting: str

    @property
    def coverage(self) -> Coverage:
        return self.inspection.coverage

    @property
    def observed(self) -> Matrix:
        """The caller's data at the kept rows, gaps and all."""
        return self.snapshots.matrix.at(self.coverage.rows)

    @property
    def extremes(self) -> HostArray:
        """(variables, 2)."""
        return np.array([(own.low, own.high) for own in self.inspection.surveys])

    def is_eligible(self) -> HostArray:
        """(n,): whether a point may have a sensor."""
        varies, missing = to_host(self.varies), self.coverage.missing
        return varies if missing is None else varies & (2 * missing <= self.coverage.columns.size)

    def decompose(self, wanted: Wanted, settings: Settings, guess: int) -> Decomposition:
        pairs = zip(self.inspection.surveys, self.space.factors, strict=True)
        grams = [own.gram * factor**2 for own, factor in pairs if own.gram is not None]
        return decompose(
            self.anomalies,
            wanted,
            method=settings.method,
            guess=guess,
            seed=settings.seed,
            gram=sum(grams[1:], grams[0]) if grams else None,
            precise=self.inspection.is_precise,
        )

    def check_unchanged(self) -> None:
        self.inspection.check_unchanged(self.space.runner)


@contextmanager
def opened(data: Any, settings: Settings, guess: int | None = None) -> Iterator[tuple[Snapshots, Runner]]:
    """The caller's data, or their Snapshots, on the device that computes, which is current inside the block."""
    snapshots = data if isinstance(data, Snapshots) else training_snapshots(data, settings.time_axis)
    runner = Runner.choose(settings.xp, settings.budget, snapshots.array, snapshots.matrix.nbytes)
    check_fits(snapshots.matrix, runner, settings, guess or settings.guess)
    with runner.active(), reporting(settings.progress):
        yield replace(snapshots, matrix=runner.hold(snapshots.matrix)), runner


def prepare(snapshots: Snapshots, runner: Runner, settings: Settings, guess: int) -> Training:
    """`guess` is about how many modes will be wanted."""
    layout, xp = snapshots.layout, runner.home.xp
    weights = area_weights(layout) if settings.weights is None else per_row(settings.weights, layout, "weights")
    with np.errstate(invalid="ignore"):
        roots = None if weights is None else xp.sqrt(runner.home.asarray(weights))
    roots = None if roots is None else cast(roots, np.finfo(snapshots.matrix.dtype).dtype)
    seen = inspect(snapshots, runner, roots, settings, guess)
    rows, surveys = seen.coverage.rows, seen.surveys
    moments = surveys[0].moments if len(surveys) == 1 else xp.concat([own.moments for own in surveys], axis=1)
    if rows.kept is not None:
        moments, roots = compress(moments, rows.is_kept, 1), None if roots is None else compress(roots, rows.is_kept)
    if weights is not None and not bool(xp.all(xp.isfinite(roots))):
        at_least_zero(weights[rows.is_kept], "weights")

    first, offset, checksum = (moments[row, :] for row in range(3))
    varies = (checksum != 0) | (offset != 0)
    if not settings.center:
        varies, first, offset = varies | (first != 0), xp.zeros_like(first), xp.zeros_like(first)
    varies = varies if roots is None else varies & (roots > 0)
    totals = np.array([own.total for own in surveys])
    if not bool(xp.any(varies)) or not totals.sum() > 0:
        raise ValueError("nothing varies: every point that has data and weight is the same in all snapshots")

    space = Space(layout, rows, runner, first + offset, roots, (1.0,) * len(surveys))
    weighting = "unweighted" if weights is None else "weighted by area" if settings.weights is None else "weighted"
    if len(surveys) > 1 and (_units_differ(layout) if settings.scale is None else settings.scale):
        space, weighting = _scaled(space, totals / seen.complete.shape[1]), weighting + ", each variable scaled"
    totals = totals * np.square(space.factors)
    anomalies = Anomalies(
        # What is kept holds no masked value, so passes need not look at a mask again.
        seen.complete.at(rows).map_tables(Table.without_mask),
        runner,
        space.mean,
        remainder=(first - space.mean) + offset,
        scale=space.scale,
        total=float(totals.sum()),
        centered=settings.center,
        needs_double=seen.needs_double,
    )
    return Training(snapshots, seen, space, anomalies, varies, totals, weighting)


def _scaled(space: Space, squares: HostArray) -> Space:
    """Each variable over its spread; `squares` is its weighted sum of squared anomalies in one snapshot."""
    spreads = np.sqrt(squares / space.weight_sums.clip(1e-300))
    factors = 1 / or_one(spreads)
    by_row = space.runner.home.asarray(np.repeat(factors, space.rows.sizes), np.finfo(space.dtype).dtype)
    return replace(
        space, scale=by_row if space.scale is None else space.scale * by_row, factors=tuple(factors.tolist())
    )


def _units_differ(layout: Layout) -> bool:
    units = [variable.labels and variable.labels.attrs.get("units") for variable in layout.variables]
    return not layout.is_components and (not all(units) or len(set(map(unit_key, units))) > 1)
