"""`fill_gaps`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..backend import Array, spread_out, transposed_copy
from ..bases.survey import survey
from ..fields.results import wrap
from .gaps import FillReport, coverage_of, filled
from .settings import Settings
from .summary import numbers
from .training import opened


@dataclass(frozen=True, eq=False, repr=False)
class Filled:
    """Data with their gaps filled."""

    field: Any
    """Like the input. Observed values are untouched; points and snapshots with no value at all stay NaN."""
    n_modes: int
    """The rank used; 0 if there was no gap."""
    expected_rmse: Any
    """Of the filled values, unweighted, by hiding observed ones in the shapes of the gaps."""
    n_filled: int

    def __repr__(self) -> str:
        return f"Filled {self.n_filled:,} values with {self.n_modes} modes; expected RMSE {numbers(self.expected_rmse)}"


def fill_gaps(data: Any, n_modes: int | None = None, **options: Any) -> Filled:
    """Fill gaps that move, such as clouds, by iterative gappy POD.

    Parameters
    ----------
    data
        As for `fit`, with NaN or masked values in the gaps.
    n_modes
        The rank; by default chosen by seeded cross-validation.
    **options
        `xp`, `time_axis`, `seed`, `memory` and `progress`, as for `fit`.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.outer(np.arange(1.0, 41), np.sin(np.arange(20)))
    >>> gappy = np.where(np.random.default_rng(0).random(X.shape) < 0.1, np.nan, X)
    >>> bool(np.allclose(fill_gaps(gappy).field, X, atol=1e-4))
    True
    """
    settings = Settings.of("fill_gaps", options, ("xp", "time_axis", "seed", "memory", "progress"), n_modes=n_modes)
    with opened(data, settings) as (snapshots, runner):
        layout, matrix = snapshots.layout, snapshots.matrix
        variables = [matrix.variable(number) for number in range(len(layout.variables))]
        coverage = coverage_of(
            matrix, layout, [survey(own, runner, None, center=True, gram=False) for own in variables]
        )
        if coverage.n_gaps:
            complete, report = filled(
                matrix.at(columns=coverage.columns), coverage, runner, settings.n_modes, settings.seed
            )
            tables = [runs[0] for runs in complete.tables]
            if coverage.columns.kept is not None:
                shared = [coverage.columns.is_kept.tolist()]
                tables = [
                    runner.transform(_with_empty, complete.variable(n), shared, n_times=matrix.shape[1])
                    for n in range(len(tables))
                ]
        else:
            tables = [runner.transform(transposed_copy, own, []) for own in variables]
            report = FillReport(0, [0.0] * len(tables))
        field = wrap(layout, tables, snapshots.times, is_single=False)
    return Filled(field, report.n_modes, layout.by_variable(report.errors), coverage.n_gaps)


def _with_empty(block: Array, is_kept: list[bool]) -> tuple[Array]:
    return (spread_out(block, np.array(is_kept)).mT,)
