"""The error of an estimate against the truth, block by block, without building the field."""

from __future__ import annotations

from dataclasses import dataclass
from operator import imul, isub, sub
from typing import Any

import numpy as np

from ..backend import Array, HostArray, Matrix, along_memory, backend_of, matmul_like, namespace, to_host
from ..linalg.basics import cast, double, squared_norms
from ..training.space import Space, refuse_infinity
from .summary import numbers


@dataclass(frozen=True, eq=False, repr=False)
class Score:
    """Weighted root-mean-square errors over the observed values; dicts for several variables."""

    rmse: Any
    baseline_rmse: Any
    """That of the training mean alone."""
    rmse_by_snapshot: Any
    """(T,), on the host; NaN for a snapshot with no reading, which is left out of `rmse`."""

    @property
    def mse(self) -> Any:
        """The mean squared error."""
        return {name: value**2 for name, value in self.rmse.items()} if isinstance(self.rmse, dict) else self.rmse**2

    def __repr__(self) -> str:
        return f"RMSE {numbers(self.rmse)} (the mean alone: {numbers(self.baseline_rmse)})"


def score(space: Space, patterns: Array, coefficients: Array, matrix: Matrix, spans: HostArray) -> Score:
    """`matrix` holds the truth at the kept rows. `spans` is each variable's range of values."""
    xp = namespace(coefficients)
    is_rebuilt = to_host(~xp.isnan(coefficients[0, :]))
    coefficients = cast(xp.where(xp.isnan(coefficients), 0, coefficients), patterns.dtype)
    errors, baselines, series = [], [], []
    for number, points in enumerate(space.per_variable(patterns, space.mean, space.scale)):
        variable = matrix.kept_of(number)
        # Squares of very large or small values would leave single precision.
        shared = [coefficients, not 1e-8 < spans[number] < 1e8]
        (sums,) = space.runner.run(
            _score_block, variable, points=points, shared=shared, combine=["sum"], step="scoring"
        )
        squares, baseline, weights = to_host(sums) * is_rebuilt
        if not np.isfinite(baseline).all():
            raise refuse_infinity(matrix, space.layout)
        with np.errstate(invalid="ignore"):
            errors.append(float(np.sqrt(squares.sum() / weights.sum())))
            baselines.append(float(np.sqrt(baseline.sum() / weights.sum())))
            series.append(np.sqrt(squares / weights))
    if np.isnan(errors).all():
        raise ValueError("there is nothing to score: no snapshot has a value at any sensor")
    return Score(*map(space.layout.by_variable, (errors, baselines, series)))


def _score_block(
    block: Array, patterns: Array, mean: Array, scale: Array | None, coefficients: Array, precise: bool
) -> tuple[Array]:
    """By snapshot: the weighted squares of residuals and of anomalies, and the weights."""
    xp = namespace(block)
    anomalies, weights = along_memory(sub, block, mean[:, None]), backend_of(block).ones(block.shape[0])
    if scale is not None:
        along_memory(imul, anomalies, scale[:, None])
        patterns, weights = patterns * scale, double(scale) ** 2
    residuals = matmul_like(anomalies, patterns.mT, coefficients)
    along_memory(isub, residuals, anomalies)
    parts = [double(values) if precise else values for values in (residuals, anomalies)]
    sums = [squared_norms(values) for values in parts]
    counts = xp.broadcast_to(xp.sum(weights), sums[0].shape)
    if bool(xp.any(xp.isnan(sums[1]))):
        is_seen = ~xp.isnan(block)
        sums = [squared_norms(xp.where(is_seen, values, 0)) for values in parts]
        counts = weights @ cast(is_seen, weights.dtype)
    return (xp.stack([*map(double, sums), counts]),)
