"""`fill_gaps`."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..backend import Array, expand_masked, transposed_copy
from ..fields.results import wrap
from ..fields.snapshots import restored
from ..model.results import Filled
from ..training.coverage import FillReport, coverage_of, filled
from ..training.domain import domains_of
from ..training.prepare import opened
from ..training.survey import survey
from ..training.value_range import value_ranges
from .options import Options


def fill_gaps(data: Any, n_modes: int | None = None, **options: Any) -> Filled:
    """Fill gaps that move, such as clouds, by iterative gappy POD.

    Parameters
    ----------
    data
        As for `fit`, with NaN or masked values in the gaps.
    n_modes
        The rank; by default chosen by seeded cross-validation.
    **options
        `xp`, `time_axis`, `run_axis`, `axes`, `bounds`, `seed`, `memory` and `progress`, as for `fit`.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.outer(np.arange(1.0, 41), np.sin(np.arange(20)))
    >>> gappy = np.where(np.random.default_rng(0).random(X.shape) < 0.1, np.nan, X)
    >>> bool(np.allclose(fill_gaps(gappy).field, X, atol=1e-4))
    True
    """
    given = Options.of(
        "fill_gaps",
        options,
        ("xp", "time_axis", "run_axis", "axes", "bounds", "seed", "memory", "progress"),
        n_modes=n_modes,
    )
    with opened(data, given, given.demand) as (snapshots, runner):
        layout, matrix = snapshots.layout, snapshots.matrix
        variables = [matrix.variable(number) for number in range(len(layout.variables))]
        surveys = [survey(variable, runner, None, center=True, gram=False) for variable in variables]
        coverage = coverage_of(matrix, layout, surveys)
        domains = domains_of(layout, value_ranges(matrix, layout, runner, surveys), given.bounds)
        if coverage.n_gaps:
            kept = matrix.at(columns=coverage.columns)
            complete, report = filled(kept, coverage, runner, given.n_modes, given.seed, domains)
            tables = [runs[0] for runs in complete.tables]
            if coverage.columns.kept is not None:
                shared = [coverage.columns.is_kept.tolist()]
                tables = [
                    runner.transform(_with_empty, complete.variable(n), shared, n_times=matrix.shape[1])
                    for n in range(len(tables))
                ]
        else:
            tables = [runner.transform(transposed_copy, variable, []) for variable in variables]
            report = FillReport(0, [0.0] * len(tables))
        field = restored(wrap(layout, tables, snapshots.times, is_single=False), snapshots.run_axis, layout)
    return Filled(field, report.n_modes, layout.by_variable(report.errors), coverage.n_gaps)


def _with_empty(block: Array, is_kept: list[bool]) -> tuple[Array]:
    return (expand_masked(block, np.array(is_kept)).mT,)
