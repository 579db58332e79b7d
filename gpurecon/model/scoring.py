"""The error of an estimate against the truth, block by block, without building the field."""

from __future__ import annotations

from dataclasses import dataclass
from operator import iadd, imul, isub, sub
from typing import Any

import numpy as np

from ..backend import Array, HostArray, Matrix, along_memory, backend_of, matmul_like, namespace, to_host
from ..linalg.basics import cast, double, squared_norms
from ..training.domain import Domain
from ..training.space import Space, refuse_infinity
from .summary import numbers


@dataclass(frozen=True, eq=False, repr=False)
class Score:
    """Weighted root-mean-square errors over the observed values; dicts for several variables."""

    rmse: Any
    baseline_rmse: Any
    """That of the `baseline`."""
    rmse_by_snapshot: Any
    """(T,), on the host; NaN for a snapshot with no reading, which is left out of `rmse`."""
    baseline: str = "the mean"
    """The training mean, or where there are a cycle and dates, "the climatology"."""

    @property
    def mse(self) -> Any:
        """The mean squared error."""
        return {name: value**2 for name, value in self.rmse.items()} if isinstance(self.rmse, dict) else self.rmse**2

    def __repr__(self) -> str:
        return f"RMSE {numbers(self.rmse)} ({self.baseline} alone: {numbers(self.baseline_rmse)})"


def score(
    space: Space,
    patterns: Array,
    coefficients: Array,
    matrix: Matrix,
    spans: HostArray,
    season: tuple[Array, HostArray] | None,
) -> Score:
    """`matrix` holds the truth at the kept rows. `spans` is each variable's range of values.

    `season` is the patterns of the climatology and their harmonics.
    """
    xp, seasonal, harmonics = namespace(coefficients), None, None
    if season is not None and not np.isnan(season[1]).all():
        seasonal, harmonics = season[0], space.runner.home.asarray(np.nan_to_num(season[1]), space.dtype)
    is_rebuilt = to_host(~xp.isnan(coefficients[0, :]))
    coefficients = cast(xp.where(xp.isnan(coefficients), 0, coefficients), patterns.dtype)
    errors, baselines, series = [], [], []
    for number, points in enumerate(space.per_variable(patterns, space.mean, space.scale, seasonal)):
        variable = matrix.kept_of(number)
        # Squares of very large or small values would leave single precision.
        shared = [coefficients, harmonics, space.domains[number], not 1e-8 < spans[number] < 1e8]
        (sums,) = space.runner.run(
            _score_block, variable, points=points, shared=shared, combine=["sum"], step="scoring"
        )
        squares, baseline, weights = to_host(sums) * is_rebuilt
        if not np.isfinite(baseline).all():
            raise refuse_infinity(space.layout)
        with np.errstate(invalid="ignore"):
            errors.append(float(np.sqrt(squares.sum() / weights.sum())))
            baselines.append(float(np.sqrt(baseline.sum() / weights.sum())))
            series.append(np.sqrt(squares / weights))
    if np.isnan(errors).all():
        raise ValueError("there is nothing to score: no snapshot has a value at any sensor")
    rmse, baseline_rmse, by_snapshot = map(space.layout.by_variable, (errors, baselines, series))
    return Score(rmse, baseline_rmse, by_snapshot, "the mean" if seasonal is None else "the climatology")


def _score_block(
    block: Array,
    patterns: Array,
    mean: Array,
    scale: Array | None,
    seasonal: Array | None,
    coefficients: Array,
    harmonics: Array | None,
    domain: Domain,
    precise: bool,
) -> tuple[Array]:
    """By snapshot: the weighted squares of the estimate's residuals and of the baseline's, and the weights."""
    xp, weights = namespace(block), backend_of(block).ones(block.shape[0])
    residuals = matmul_like(block, patterns.mT, coefficients)
    season = None if seasonal is None else matmul_like(block, seasonal.mT, harmonics)
    if domain.is_plain:
        anomalies = along_memory(sub, block, mean[:, None])
        residuals = along_memory(isub, residuals, anomalies)
        anomalies = anomalies if season is None else along_memory(isub, anomalies, season)
    else:
        estimates = along_memory(iadd, residuals, mean[:, None]), mean[:, None] + (0 if season is None else season)
        residuals, anomalies = (along_memory(sub, block, domain.finished(values, mean)) for values in estimates)
    if scale is not None:
        residuals, anomalies = (along_memory(imul, values, scale[:, None]) for values in (residuals, anomalies))
        weights = double(scale) ** 2
    parts = [double(values) if precise else values for values in (residuals, anomalies)]
    sums = [squared_norms(values) for values in parts]
    counts = xp.broadcast_to(xp.sum(weights), sums[0].shape)
    if bool(xp.any(xp.isnan(sums[1]))):
        is_seen = ~xp.isnan(block)
        sums = [squared_norms(xp.where(is_seen, values, 0)) for values in parts]
        counts = weights @ cast(is_seen, weights.dtype)
    return (xp.stack([*map(double, sums), counts]),)
