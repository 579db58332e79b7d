"""The l2 estimates of many cells at once, and their measures. A cell's cost does not grow with the points."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..backend import Array, HostArray, Matrix, backend_of, host_dtype, report, take, to_host
from ..estimators.regression import FittedRegression
from ..linalg.basics import adjoint, cast
from ..linalg.decompose import gram_svd
from ..metrics.misfit import Misfit, ProjectionError, mean_squares, misfits
from ..metrics.sensing import coherences
from ..sensors.impossible import refuse_impossible
from ..sensors.readings import Readings
from ..training.prepare import Training
from .sweep_plan import Plan

_BATCH_VALUES = 2**23
# Up to this condition number a Gram matrix keeps ten digits, and l2 discards no singular value.
_WELL_POSED = 1e3


class Cell(NamedTuple):
    """An estimate in the first `n_modes` modes from the channels `rows`."""

    n_modes: int
    rows: HostArray


def measured(training: Training, plan: Plan, test: Matrix | None) -> dict[str, HostArray]:
    """Each measure as (runs, K, P), with the variables on a fourth axis where it has one value for each."""
    basis, candidates, space = plan.basis, plan.candidates, training.space
    everywhere = np.unique(np.concatenate(plan.sites))
    sensors, matrix = candidates.sensors_at(everywhere), training.observed if test is None else test
    readings, variance = sensors.read(matrix), sensors.noise_variance(candidates.options.noise)
    if test is not None:
        refuse_impossible(Readings(readings, None, False), sensors, training.extremes, markers_only=True)
    variance = None if variance is None else to_host(variance)
    sensing = sensors.sensing_matrix(basis.patterns)
    panel = Panel(sensing, sensors.anomalies(readings), variance, plan.alpha, training.anomalies.epsilon)

    used = np.minimum([plan.k95, *plan.n_modes], basis.n_modes)
    shape = (sum(plan.n_runs), len(plan.n_modes), len(plan.n_sensors))
    numbers, n_variables = sensors.channel_variables, len(space.layout.names)
    channels = np.full((n_variables, len(everywhere)), -1)
    channels[numbers, sensors.channel_sensors] = np.arange(len(numbers))
    cells = []
    for count, sites in zip(np.broadcast_to(used[1:, None], shape).flat, plan.sites, strict=True):
        rows = channels[:, np.searchsorted(everywhere, sites)]
        cells.append(Cell(int(count), rows[rows >= 0]))

    sums, projected = [], []
    for misfit in misfits(basis, matrix, basis.coefficients if test is None else None):
        totals, conditions = panel.evaluate(cells, misfit)
        sums.append(totals)
        projected.append(misfit.sums(misfit.projections([0, *used.tolist()])))
    mse = mean_squares(np.sum(sums, axis=0)).reshape(*shape, n_variables)
    if np.isnan(mse).all():
        raise ValueError("there is nothing to score: no snapshot has a value at any sensor")
    projection = ProjectionError.of(basis, np.sum(projected, axis=0))
    coherence = [
        coherences(panel.host_sensing[rows, :count], numbers[rows], n_variables, space.rows.size)
        for count, rows in cells
    ]
    return {
        "mse": mse,
        "rmse": np.sqrt(mse),
        "eps1": projection.ratio(mse, 0),
        "eps2": projection.ratio(mse, np.arange(1, len(used))[:, None]),
        "condition": conditions.reshape(shape),
        "coherence": np.reshape(coherence, mse.shape),
    }


@dataclass(frozen=True, eq=False)
class Panel:
    """The R channels that any cell reads, weighted: the modes there (R, K), the anomalies (R, T) and the noise (R,)."""

    sensing: Array
    readings: Array
    noise_variance: HostArray | None
    alpha: float | None
    epsilon: float

    @cached_property
    def host_sensing(self) -> HostArray:
        return to_host(self.sensing)

    def evaluate(self, cells: Sequence[Cell], misfit: Misfit) -> tuple[HostArray, HostArray]:
        """The cells' `Misfit.sums` and their condition numbers."""
        readings = take(self.readings, misfit.times, axis=1)
        n_rows, n_modes = max(len(cell.rows) for cell in cells), self.sensing.shape[1]
        step = max(1, _BATCH_VALUES // (max(n_rows, n_modes) * max(n_modes, len(misfit.times))))
        sums, conditions = [], []
        for start in range(0, len(cells), step):
            estimates, numbers = self._estimates(cells[start : start + step], readings)
            sums.append(misfit.sums(estimates))
            conditions.append(numbers)
            report("solving the cells", min(start + step, len(cells)), len(cells))
        return np.concatenate(sums, axis=1), np.concatenate(conditions)

    def _estimates(self, cells: Sequence[Cell], readings: Array) -> tuple[Array, HostArray]:
        """(B, K, T). Plain least squares is one batch, padded with zeros; the l2 solver takes the other cells."""
        backend = backend_of(readings)
        xp, n_modes = backend.xp, self.sensing.shape[1]
        sizes, counts = np.array([(len(cell.rows), cell.n_modes) for cell in cells]).T
        is_read = np.arange(sizes.max()) < sizes[:, None]
        index = np.zeros(is_read.shape, np.int64)
        index[is_read] = np.concatenate([cell.rows for cell in cells])
        masks = (is_read[:, :, None], (np.arange(n_modes) < counts[:, None])[:, None, :])
        by_row, by_mode = (backend.asarray(mask, self.sensing.dtype) for mask in masks)
        matrices = xp.reshape(take(self.sensing, index.ravel()), (*index.shape, n_modes)) * by_row * by_mode

        values, right = gram_svd(adjoint(matrices) @ matrices)
        values, ranks = to_host(values), np.minimum(sizes, counts)
        least = values[np.arange(len(cells)), ranks - 1]
        is_sound = _WELL_POSED * least > values[:, 0]
        is_kept = is_sound[:, None] & (np.arange(n_modes) < ranks[:, None])
        inverses = backend.asarray(np.where(is_kept, values, np.inf)[:, None, :] ** -2.0, right.dtype)
        gains = (right * inverses) @ adjoint(matrices @ right) * by_mode.mT
        is_down = xp.isnan(readings)
        known = take(xp.where(is_down, 0, readings), index.ravel())
        estimates = gains @ xp.reshape(known, (*index.shape, readings.shape[1]))

        conditions = values[:, 0] / np.where(is_sound, least, np.inf)
        for number in np.flatnonzero(~is_sound).tolist():
            conditions[number] = np.linalg.cond(self.host_sensing[cells[number].rows, : counts[number]])
        is_plain = is_sound & ~(to_host(xp.any(is_down, axis=1))[index] & is_read).any(axis=1)
        if len(others := np.flatnonzero(~is_plain | (self.noise_variance is not None or bool(self.alpha)))):
            solved, on_host = np.zeros((len(others), *estimates.shape[1:]), host_dtype(estimates)), to_host(readings)
            for estimate, number in zip(solved, others.tolist(), strict=True):
                estimate[: counts[number]] = self._solve(cells[number], on_host)
            order = np.arange(len(cells))
            order[others] = len(cells) + np.arange(len(others))
            estimates = take(xp.concat([estimates, cast(backend.asarray(solved), estimates.dtype)]), order)
        return estimates, conditions

    def _solve(self, cell: Cell, readings: HostArray) -> HostArray:
        sensing = self.host_sensing[cell.rows, : cell.n_modes]
        variance = None if self.noise_variance is None else self.noise_variance[cell.rows]
        return FittedRegression("l2", sensing, variance, {"alpha": self.alpha or 0.0}, self.epsilon).coefficients(
            readings[cell.rows]
        )
