"""`fill_gaps`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..backend import Array, HostArray, Matrix, Runner, Table, one_blas_thread
from ..backend.cluster import chunked, holds_dask
from ..fields.clock import Clock, clock_of
from ..fields.geometry import geometry_of
from ..fields.netcdf_output import error_attributes
from ..fields.pace import Pace, steps_between
from ..fields.per_point import per_row
from ..fields.results import wrap
from ..fields.snapshots import Snapshots, restored
from ..gaps.adjacent import FAR
from ..messages import message
from ..model.results import Filled
from ..training.completion import Completed, Gappy, affordable_rows
from ..training.coverage import GapSample, coverage_of
from ..training.domain import domains_of
from ..training.prepare import opened
from ..training.survey import survey
from ..training.value_range import value_ranges
from .options import Options

_OPTIONS = (
    "coords",
    "mask",
    "bounds",
    "transform",
    "seed",
    "xp",
    "time_axis",
    "run_axis",
    "axes",
    "memory",
    "progress",
)


def fill_gaps(data: Any, n_modes: int | None = None, *, mask: Any = None, **options: Any) -> Filled:
    """Fill gaps that move, such as clouds, from the field's modes and from the values around them in space and time.

    Parameters
    ----------
    data
        As for `fit`, with NaN or masked values in the gaps.
    n_modes
        The rank; by default chosen by seeded cross-validation.
    mask
        The points to fill, such as the sea: an array on the grid, or a dict by variable, that is neither 0 nor NaN
        there. By default those that have any value. The rest are not used, and stay as they are.
    **options
        `coords`, `bounds`, `transform`, `seed`, `xp`, `time_axis`, `run_axis`, `axes`, `memory` and `progress`, as for
        `fit`. Neighbours in space come from the grid's shape, or from `coords`.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.outer(np.arange(1.0, 41), np.sin(np.arange(20)))
    >>> gappy = np.where(np.random.default_rng(0).random(X.shape) < 0.1, np.nan, X)
    >>> bool(np.allclose(fill_gaps(gappy).field, X, atol=1e-4))
    True
    """
    given = Options.of("fill_gaps", options, _OPTIONS, n_modes=n_modes)
    with opened(data, given, given.demand) as (snapshots, runner):
        # Four large arrays are held at once, beside the temporaries of the pass by snapshots.
        runner = replace(runner, budget=runner.budget and runner.budget * 2 // 5 + 1)
        variables, known = _read(snapshots, runner, given, mask)
        if not any(variable.has_gaps for variable in variables):
            return _result(snapshots, [variable.untouched(runner) for variable in variables], None, given.seed)
        rng, times = np.random.default_rng(given.seed), _times_in_steps(snapshots)
        domains, most_rows = [variable.domain for variable in variables], affordable_rows(known, runner.budget)
        patches = [variable.patches(most_rows, rng) for variable in variables]
        sample = GapSample.of(known, runner, given.n_modes, given.seed, domains, patches, most_rows)
        has_values = np.any([variable.counts for variable in variables], axis=0)
        results = []
        for number, variable in enumerate(variables):
            if not variable.has_gaps:
                results.append(variable.untouched(runner))
                continue
            with one_blas_thread():
                tuning = variable.tuning(sample, number, patches[number], times, given.seed)
            results.append(variable.completed(sample.regression(number), tuning, times, has_values, runner))
        return _result(snapshots, results, sample, given.seed)


def _read(snapshots: Snapshots, runner: Runner, given: Options, mask: Any) -> tuple[list[Gappy], Matrix]:
    """Each variable, and the rows to learn from: those inside the mask that have any value."""
    layout, matrix = snapshots.layout, snapshots.matrix
    is_sea = None if mask is None else np.nan_to_num(per_row(mask, layout, "mask")) != 0
    geometry = geometry_of(layout, given.coords)
    surveys = [survey(matrix.variable(n), runner, None, center=True, gram=False) for n in range(len(matrix.tables))]
    has_data = coverage_of(matrix, layout, surveys).rows.is_kept
    domains = domains_of(layout, value_ranges(matrix, layout, runner, surveys), given.bounds, given.transform)
    is_sea, variables = has_data if is_sea is None else is_sea, []
    positions = None if geometry is None else geometry.positions()
    for number, (variable, part) in enumerate(zip(layout.variables, matrix.rows.parts, strict=True)):
        if not (is_sea & has_data)[part].any():
            raise ValueError(message("`mask` is 0 or missing wherever {} has a value", variable.title))
        where = variable.grid, None if positions is None or np.isnan(positions[:, part]).all() else positions[:, part]
        variables.append(
            Gappy.of(matrix.variable(number), domains[number], *where, is_sea[part], has_data[part], runner)
        )
    return variables, matrix.at(matrix.rows.keep(np.flatnonzero(is_sea & has_data)))


def _times_in_steps(snapshots: Snapshots) -> HostArray:
    """Each snapshot's time, in usual steps. Runs, and snapshots whose date is missing, are far apart."""
    clock, runs = clock_of(snapshots.times), snapshots.run_numbers
    if clock is None or np.isnan(clock.times).all():
        clock = Clock(np.arange(float(len(runs))))
    order, steps = steps_between(clock, runs)
    times = np.zeros(len(runs))
    times[order[1:]] = np.cumsum(np.fmin(steps / (Pace.of(clock, runs).step or 1.0), 2 * FAR))
    return times


def _result(snapshots: Snapshots, results: list[Completed], sample: GapSample | None, seed: int) -> Filled:
    layout = snapshots.layout

    def laid_out(arrays: Sequence[Array], describe: Callable[[dict[str, Any], str], dict[str, Any]] | None) -> Any:
        tables, variables = [Table(array, 0) for array in arrays], list(layout.variables)
        for number, variable in enumerate(variables):
            if holds_dask(snapshots.matrix):
                tables[number] = chunked(arrays[number].T, variable.grid)
            if describe and (labels := variable.labels):
                attrs = describe(labels.attrs, variable.name or "the field")
                variables[number] = replace(variable, labels=replace(labels, attrs=attrs))
        wrapped = wrap(replace(layout, variables=tuple(variables)), tables, snapshots.times, is_single=False)
        return restored(wrapped, snapshots.run_axis, layout)

    field, std, was_filled, counts, rmses = zip(*results, strict=True)
    n_modes, rank_errors = 0, {}
    if sample is not None and sum(counts):
        n_modes = sample.model.n_modes
        for rank, errors in sample.model.rank_errors.items():
            rank_errors[rank] = layout.by_variable((errors / sample.factors).tolist())
    return Filled(
        field=laid_out(field, None),
        n_modes=n_modes,
        expected_rmse=layout.by_variable(rmses),
        n_filled=sum(counts),
        std=laid_out(std, error_attributes),
        was_filled=laid_out(was_filled, lambda _, name: {"long_name": f"whether {name} was filled"}),
        rank_errors=rank_errors,
        seed=seed,
    )
