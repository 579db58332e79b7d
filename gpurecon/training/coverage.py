"""Which values are missing, and filling those that move."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..backend import Array, Axis, HostArray, Matrix, Runner, namespace, small_algebra, to_host
from ..fields.layout import Layout
from ..gaps.filling import GapModel, learn_gaps, sample_size
from ..gaps.regression import GapRegression, fill_block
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


def coverage_of(matrix: Matrix, layout: Layout, surveys: list[Survey]) -> Coverage:
    n_times = matrix.shape[1]
    if all(found.observed is None for found in surveys):
        return Coverage(matrix.rows, matrix.columns)
    has_data, gappy, observed = [], [], np.zeros(n_times, np.int64)
    for found, variable, start in zip(surveys, layout.variables, matrix.rows.offsets, strict=False):
        if found.infinite is not None:
            raise refuse_infinity(layout, start + found.infinite)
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


@dataclass(frozen=True, eq=False)
class GapSample:
    """The rows `index` of a matrix, and what was learnt from them. Each variable's `values` are times its `factors`."""

    rows: Axis
    index: HostArray
    values: Array
    factors: list[float]
    model: GapModel

    @classmethod
    def of(
        cls,
        matrix: Matrix,
        runner: Runner,
        n_modes: int | None,
        seed: int,
        domains: Sequence[Domain] = (),
        patches: Sequence[HostArray] = (),
        most_rows: float = math.inf,
    ) -> GapSample:
        """Up to `most_rows` random rows are learnt from. Each variable's `patches` of points have values hidden too."""
        generator, rows = np.random.default_rng(seed), matrix.rows
        share = min(sample_size(matrix.shape[1]), most_rows) / rows.size
        drawn = np.concatenate(
            [
                part.start + generator.choice(size, min(size, max(200, int(share * size))), replace=False)
                for part, size in zip(rows.parts, rows.sizes, strict=True)
            ]
        )
        index = np.unique(np.concatenate([drawn, *map(rows.find, map(np.add, rows.offsets, patches))]))
        places = rows.original(index)
        parts = Axis(rows.offsets, places).parts
        samples, factors = [], []
        for part, domain in zip(parts, domains or [PLAIN] * len(parts), strict=True):
            values = domain.encoded(runner.gather(matrix, index[part]))
            # Variables shape the factors alike, whatever their units.
            factors.append(1 / (_deviation(to_host(values)) or 1.0) if len(parts) > 1 else 1.0)
            samples.append(values * factors[-1])
        values = runner.home.xp.concat(samples)
        del samples
        with small_algebra(values):
            model = learn_gaps(
                values, n_modes=n_modes, seed=seed, parts=parts, rows=np.searchsorted(index, drawn), places=places
            )
        return cls(rows, index, values, factors, model)

    def rows_of(self, number: int, points: HostArray) -> HostArray:
        """Where the `points` of one variable are in the sample."""
        return np.searchsorted(self.rows.original(self.index), self.rows.offsets[number] + points)

    def regression(self, number: int) -> GapRegression:
        """In the units of one variable."""
        return replace(self.model.regression, scale=self.model.regression.scale / self.factors[number])


def filled(
    matrix: Matrix, coverage: Coverage, runner: Runner, n_modes: int | None, seed: int
) -> tuple[Matrix, GapModel]:
    """A copy of `matrix`, which has all rows and the kept columns, with gaps filled by the modes. Land stays NaN."""
    sample = GapSample.of(matrix.at(coverage.rows), runner, n_modes, seed)
    tables = [
        [runner.transform(_fill_block, matrix.variable(number), [sample.regression(number)], "filling gaps")]
        for number in range(len(matrix.tables))
    ]
    return Matrix.of(tables, matrix.dtype), sample.model


def _deviation(values: HostArray) -> float:
    return float(np.sqrt(real(np.nanvar(values, axis=1, dtype=np.result_type(values, float))).mean()))


def _fill_block(block: Array, regression: GapRegression) -> tuple[Array]:
    return (fill_block(block, regression).mT,)
