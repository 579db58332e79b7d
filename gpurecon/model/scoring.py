"""The error of an estimate against the truth, block by block, without building the field."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..backend import Array, HostArray, Matrix, backend_of, matmul_like, namespace, to_host
from ..linalg.basics import cast, double, squared
from .space import Space, refuse_infinity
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
        own = matrix.kept_of(number)
        # Squares of very large or small values would leave single precision.
        shared = [coefficients, not 1e-8 < spans[number] < 1e8]
        (sums,) = space.runner.run(_score_block, own, points=points, shared=shared, combine=["sum"], step="scoring")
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
    anomalies = block - mean[:, None]
    residuals = matmul_like(anomalies, patterns.mT, coefficients)
    residuals -= anomalies
    errors, baseline = (squared(double(values) if precise else values) for values in (residuals, anomalies))
    weights = backend_of(block).ones(block.shape[0], errors.dtype) if scale is None else cast(scale, errors.dtype) ** 2
    total = weights @ baseline
    counts = xp.broadcast_to(xp.sum(weights), total.shape)
    if bool(xp.any(xp.isnan(total))):
        is_seen = ~xp.isnan(block)
        errors, total = xp.where(is_seen, errors, 0), weights @ xp.where(is_seen, baseline, 0)
        counts = weights @ cast(is_seen, weights.dtype)
    return (xp.stack([weights @ errors, total, counts]),)
