"""The first look at training data, repeated until it sees them complete and in a precision that holds them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np

from ..backend import Array, Matrix, Runner, to_host
from ..decomposition.deflation import precision_for
from ..decomposition.method import is_randomized
from ..fields.snapshots import Snapshots
from ..gaps.filling import GapModel
from .coverage import Coverage, coverage_of, filled
from .options import DataOptions, Demand
from .survey import Survey, survey
from .value_range import ValueRange, value_ranges

# Below this many operations, products in double precision cost no more than finding out that they were needed.
_PRECISE_UP_TO = 2e8
# Above this many, on a CPU, it pays to look at a sample first, rather than take them twice.
_SAMPLED_FROM = 1e10
# Converting a value to double precision takes as long as this many operations.
_CONVERSION = 200
# Mean squares that single precision holds with room for sums and for small modes.
_SINGLE_RANGE = (1e-16, 1e16)


@dataclass(frozen=True, eq=False)
class Inspection:
    """`surveys`, one for each variable, are of the `complete` data: all rows, the kept columns, and gaps filled."""

    coverage: Coverage
    complete: Matrix
    surveys: list[Survey]
    ranges: list[ValueRange]
    is_precise: bool
    needs_double: bool
    gap_model: GapModel | None

    def check_unchanged(self, runner: Runner) -> None:
        """What was put off until first use must not read data that have changed since."""
        xp = runner.home.xp
        for number, before in enumerate(self.surveys):
            now = survey(self.complete.variable(number), runner, None, center=True, gram=False).moments
            tolerance = 1e-5 * (before.high - before.low) / self.complete.shape[1] ** 0.5
            if not bool(
                xp.all((xp.abs(now - before.moments) <= tolerance) | (xp.isnan(now) & xp.isnan(before.moments)))
            ):
                raise RuntimeError(
                    "the training data have been changed since the call, and this result is computed from them on "
                    "first use; ask for it before changing them, or pass a copy"
                )


def inspect(
    snapshots: Snapshots, runner: Runner, roots: Array | None, options: DataOptions, demand: Demand
) -> Inspection:
    """`roots` are those of the weights."""
    matrix = snapshots.matrix
    n_points, n_times = matrix.shape
    gram = n_times <= n_points and not is_randomized(options.method, matrix.shape, demand.likely_modes)
    operations = n_points * n_times * (n_times + _CONVERSION)
    precise = operations < _PRECISE_UP_TO
    is_dear = gram and np.finfo(matrix.dtype).bits == 32 and operations > _SAMPLED_FROM and runner.compute.is_host
    deflation = None
    if is_dear and matrix.is_resident and demand.fewest_modes > 1:
        rows = to_host(runner.gather(matrix, np.linspace(0, n_points - 1, 3 * n_times, dtype=int)))
        precise, deflation = precision_for(rows, demand.fewest_modes, options.center)

    def surveyed(matrix: Matrix, precise: bool) -> list[Survey]:
        scales = [None if roots is None else roots[part] for part in matrix.rows.parts]
        how = partial(
            survey, center=options.center, gram=gram, precise=precise, deflation=None if precise else deflation
        )
        return [how(matrix.variable(number), runner, scale) for number, scale in enumerate(scales)]

    surveys = surveyed(matrix, precise)
    coverage = coverage_of(matrix, snapshots.layout, surveys)
    ranges = value_ranges(matrix, snapshots.layout, runner, surveys)
    complete, gap_model = matrix.at(columns=coverage.columns), None
    if coverage.n_gaps:
        complete, gap_model = filled(complete, coverage, runner, None, options.seed)
    if coverage.n_gaps or coverage.columns.kept is not None:
        surveys = surveyed(complete, precise)
    needs_double = any(
        found.high > found.low and not _SINGLE_RANGE[0] < found.total / size / n_times < _SINGLE_RANGE[1]
        for found, size in zip(surveys, coverage.rows.sizes, strict=True)
    )
    if needs_double and not precise:
        surveys = surveyed(complete, precise=True)
    return Inspection(coverage, complete, surveys, ranges, precise or needs_double, needs_double, gap_model)
