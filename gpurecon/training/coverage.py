"""Which values are missing, and filling those that move."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..backend import Array, Axis, HostArray, Matrix, Runner, namespace, to_host
from ..fields.layout import Layout
from ..gaps.filling import fill_block, learn_gaps, sample_size
from ..linalg.basics import real
from .domain import PLAIN, Domain
from .space import refuse_infinity
from .survey import Survey


@dataclass(frozen=True, eq=False)
class Coverage:
    """The points and snapshots that have any data, and the gaps among those: how many at each kept point."""

    rows: Axis
    columns: Axis
    missing: HostArray | None = None

    @property
    def n_gaps(self) -> int:
        return 0 if self.missing is None else int(self.missing.sum())


@dataclass(frozen=True)
class FillReport:
    """The rank used, and each variable's cross-validated RMSE at the gaps."""

    n_modes: int
    errors: list[float]


def coverage_of(matrix: Matrix, layout: Layout, surveys: list[Survey]) -> Coverage:
    n_times = matrix.shape[1]
    if all(found.observed is None for found in surveys):
        return Coverage(matrix.rows, matrix.columns)
    has_data, gappy, observed = [], [], np.zeros(n_times, np.int64)
    for found, variable, start in zip(surveys, layout.variables, matrix.rows.offsets, strict=False):
        if found.infinite is not None:
            raise refuse_infinity(matrix, layout, start + found.infinite)
        if found.observed is not None and not found.observed.any():
            raise ValueError(f"every value of {variable.title} is missing (NaN or masked)")
        has_data.append(to_host(~namespace(found.moments).isnan(found.moments[0, :])))
        has_data[-1][found.gappy] = True
        gappy.append(start + found.gappy)
        observed += variable.size if found.observed is None else found.observed
    rows, times = matrix.rows.keep(np.flatnonzero(np.concatenate(has_data))), np.flatnonzero(observed)
    if len(times) < 2:
        raise ValueError(f"only 1 snapshot of {n_times} holds any value; at least 2 are needed to learn from")
    # Every point lacks the empty snapshots, which are no gaps.
    counts = np.concatenate([found.missing for found in surveys]) - (n_times - len(times))
    missing = np.zeros(rows.size, np.int64) if counts.any() else None
    if missing is not None:
        missing[rows.find(np.concatenate(gappy))] = counts
    return Coverage(rows, matrix.columns.keep(times), missing)


def filled(
    matrix: Matrix, coverage: Coverage, runner: Runner, n_modes: int | None, seed: int, domains: Sequence[Domain] = ()
) -> tuple[Matrix, FillReport]:
    """A copy of `matrix`, which has all rows and the kept columns, with the gaps filled. Land stays NaN."""
    generator, rows = np.random.default_rng(seed), coverage.rows
    share = sample_size(matrix.shape[1]) / rows.size
    samples, factors = [], []
    for part in rows.parts:
        size = part.stop - part.start
        index = part.start + np.sort(generator.choice(size, min(size, max(200, int(share * size))), replace=False))
        samples.append(runner.gather(matrix.at(rows), index))
        # Variables shape the factors alike, whatever their units.
        factors.append(1 / (_deviation(to_host(samples[-1])) or 1.0) if len(rows.parts) > 1 else 1.0)
    sample = runner.home.xp.concat([values * factor for values, factor in zip(samples, factors, strict=True)])
    model = learn_gaps(sample, n_modes=n_modes, seed=seed)

    tables, errors = [], []
    squares, counts = model.residuals
    for number, part in enumerate(Axis.of([values.shape[0] for values in samples]).parts):
        shared = [domains[number] if domains else PLAIN, factors[number], *model.arrays]
        tables.append([runner.transform(_fill_block, matrix.variable(number), shared, "filling gaps")])
        part = part if counts[part].any() else slice(None)
        errors.append(float(np.sqrt(squares[part].sum() / max(counts[part].sum(), 1)) / factors[number]))
    return Matrix.of(tables, matrix.dtype), FillReport(model.n_modes, errors)


def _deviation(values: HostArray) -> float:
    return float(np.sqrt(real(np.nanvar(values, axis=1, dtype=np.result_type(values, float))).mean()))


def _fill_block(block: Array, domain: Domain, factor: float, *arrays: Array) -> tuple[Array]:
    if factor == 1 and domain.is_plain:
        return (fill_block(block, *arrays).mT,)
    xp, estimate = namespace(block), fill_block(block * factor, *arrays) / factor
    estimate = estimate if domain.is_plain else xp.clip(estimate, domain.low, domain.high)
    return (xp.where(xp.isnan(block), estimate, block).mT,)
