"""From the caller's data to complete anomalies: land and empty snapshots left out, gaps filled, variables scaled."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..backend import HostArray, Matrix, Runner, Table, compress, reporting, to_host
from ..decomposition.anomalies import Anomalies
from ..decomposition.method import decompose
from ..decomposition.modes import Decomposition, Wanted
from ..fields.areas import area_weights, measure_name
from ..fields.geometry import geometry_of
from ..fields.per_point import at_least_zero, per_row
from ..fields.snapshots import Snapshots, training_snapshots
from ..linalg.basics import cast
from .coverage import Coverage, coverage_of
from .domain import domains_of, encoded, transforms_of
from .inspection import Inspection, inspect
from .limits import check_fits
from .options import DataOptions, Demand
from .scaling import scaled, units_differ
from .space import Space
from .survey import survey
from .value_range import ValueRange, value_ranges


@dataclass(frozen=True, eq=False)
class Training:
    """The data that a basis or a model learns from."""

    snapshots: Snapshots
    """As the caller gave them, with no transform."""
    inspection: Inspection
    ranges: list[ValueRange]
    space: Space
    anomalies: Anomalies
    varies: HostArray
    """(n,): whether a point varies and has weight."""
    totals: HostArray
    """Each variable's share of `anomalies.total`."""
    weighting: str
    options: DataOptions
    demand: Demand

    @property
    def n_times(self) -> int:
        return self.coverage.columns.size

    @property
    def degrees(self) -> int:
        """The divisor of a covariance."""
        return self.n_times - self.anomalies.centered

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
        return np.array([(known.low, known.high) for known in self.ranges])

    @cached_property
    def is_eligible(self) -> HostArray:
        """(n,): whether a point may have a sensor: it is seen half of the time, or as often as the median point."""
        if (missing := self.coverage.missing) is None:
            return self.varies
        return self.varies & (missing <= max(self.n_times / 2, np.median(missing[self.varies])))

    def decompose(self, wanted: Wanted) -> Decomposition:
        pairs = zip(self.inspection.surveys, self.space.factors, strict=True)
        grams = [found.gram * factor**2 for found, factor in pairs if found.gram is not None]
        return decompose(
            self.anomalies,
            wanted,
            method=self.options.method,
            guess=self.demand.likely_modes,
            seed=self.options.seed,
            gram=sum(grams[1:], grams[0]) if grams else None,
            precise=self.inspection.is_precise,
            rounded=float(np.square(self.space.factors) @ [found.rounded for found in self.inspection.surveys]),
        )

    def check_unchanged(self) -> None:
        self.inspection.check_unchanged(self.space.runner)


@contextmanager
def opened(data: Any, options: DataOptions, demand: Demand) -> Iterator[tuple[Snapshots, Runner]]:
    """The caller's data, or their Snapshots, on the device that computes, which is current inside the block."""
    snapshots = (
        data
        if isinstance(data, Snapshots)
        else training_snapshots(data, options.time_axis, options.run_axis, options.axes)
    )
    runner = Runner.choose(options.xp, options.budget, snapshots.array, snapshots.matrix.nbytes)
    check_fits(snapshots.matrix, runner, options, demand)
    with runner.active(), reporting(options.progress):
        yield replace(snapshots, matrix=runner.hold(snapshots.matrix)), runner


def prepare(snapshots: Snapshots, runner: Runner, options: DataOptions, demand: Demand) -> Training:
    layout, xp = snapshots.layout, runner.home.xp
    weights = area_weights(layout) if options.weights is None else per_row(options.weights, layout, "weights")
    with np.errstate(invalid="ignore"):
        roots = None if weights is None else xp.sqrt(runner.home.asarray(weights))
    roots = None if roots is None else cast(roots, np.finfo(snapshots.matrix.dtype).dtype)
    if any(transforms_of(options.transform, layout)):
        variables = map(snapshots.matrix.variable, range(len(layout.variables)))
        surveys = [survey(variable, runner, None, center=True, gram=False) for variable in variables]
        coverage_of(snapshots.matrix, layout, surveys)
        ranges = value_ranges(snapshots.matrix, layout, runner, surveys)
        domains = domains_of(layout, ranges, options.bounds, options.transform)
        seen = inspect(
            replace(snapshots, matrix=encoded(snapshots.matrix, runner, domains)), runner, roots, options, demand
        )
    else:
        seen = inspect(snapshots, runner, roots, options, demand)
        ranges, domains = seen.ranges, domains_of(layout, seen.ranges, options.bounds)
    rows, surveys = seen.coverage.rows, seen.surveys
    moments = surveys[0].moments if len(surveys) == 1 else xp.concat([found.moments for found in surveys], axis=1)
    if rows.kept is not None:
        moments, roots = compress(moments, rows.is_kept, 1), None if roots is None else compress(roots, rows.is_kept)
    if weights is not None and not bool(xp.all(xp.isfinite(roots))):
        at_least_zero(weights[rows.is_kept], "weights")

    first, offset, checksum = (moments[row, :] for row in range(3))
    varies = (checksum != 0) | (offset != 0)
    if not options.center:
        varies, first, offset = varies | (first != 0), xp.zeros_like(first), xp.zeros_like(first)
    varies = to_host(varies if roots is None else varies & (roots > 0))
    totals = np.array([found.total for found in surveys])
    if not varies.any() or not totals.sum() > 0:
        raise ValueError("nothing varies: every point that has data and weight is the same in all snapshots")

    coords = None if options.coords is None else geometry_of(layout, options.coords)
    space = Space(layout, rows, runner, first + offset, roots, (1.0,) * len(surveys), coords, domains)
    measure = (measure_name(layout.variables[0]) or "area").partition("_")[0]
    weighting = "unweighted" if weights is None else "weighted" + f" by {measure}" * (options.weights is None)
    if len(surveys) > 1 and (units_differ(layout) if options.scale is None else options.scale):
        space = scaled(space, totals / seen.complete.shape[1], seen.ranges)
        weighting += ", each variable scaled"
    totals = totals * np.square(space.factors)
    anomalies = Anomalies(
        # What is kept holds no masked value, so passes need not look at a mask again.
        seen.complete.at(rows).map_tables(Table.without_mask),
        runner,
        space.mean,
        remainder=(first - space.mean) + offset,
        scale=space.scale,
        total=float(totals.sum()),
        centered=options.center,
        needs_double=seen.needs_double,
        varies=varies,
    )
    return Training(snapshots, seen, ranges, space, anomalies, varies, totals, weighting, options, demand)
