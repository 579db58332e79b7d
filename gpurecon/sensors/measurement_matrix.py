"""Instruments that each read a weighted sum of the whole field."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..backend import Array, HostArray, Matrix, namespace
from ..decomposition.anomalies import Anomalies
from ..fields.layout import Variable
from ..fields.per_point import at_least_zero, on_grid
from ..fields.snapshots import as_array
from ..linalg.basics import double
from ..training.space import Space
from .observation import Observation


@dataclass(frozen=True, eq=False)
class MeasurementMatrix(Observation):
    """Each row of `matrix` (P, n) weighs the points that have data."""

    matrix: Array

    @classmethod
    def of(cls, space: Space, option: Any) -> MeasurementMatrix:
        """From the option `measurement`, (P, N). The columns of points without data are ignored."""
        matrix = as_array(option, "measurement")
        if space.layout.container != "array":
            raise ValueError("measurement needs the field as one array; stack the variables' points")
        if space.is_encoded:
            raise ValueError(
                "a measurement is a sum of values, and so says nothing simple of their transform; leave one out"
            )
        if matrix.ndim != 2 or matrix.shape[1] != space.rows.offsets[-1] or not matrix.shape[0]:
            raise ValueError(f"measurement must have shape (P, {space.rows.offsets[-1]}); got {tuple(matrix.shape)}")
        return cls(space, space.patterns_from(matrix, "measurement"))

    @property
    def size(self) -> int:
        return int(self.matrix.shape[0])

    @property
    def sensors_of(self) -> list[HostArray]:
        return [np.arange(self.size)]

    def apply(self, values: Array) -> Array:
        return double(values @ self.matrix.mT)

    def training_anomalies(self, anomalies: Anomalies) -> Array:
        return anomalies.run(_measure_block, points=[self.matrix], combine=["sum"], weighted=False)[0]

    def noise(self, option: Any) -> HostArray:
        """It is given by row."""
        return np.array(at_least_zero(on_grid(option, Variable(None, (self.size,), 1), "noise"), "noise"))

    def _read(self, matrix: Matrix) -> Array:
        runner = self.space.runner
        (readings,) = runner.run(_measure_block, matrix, points=[self.matrix], combine=["sum"], step="measuring")
        return runner.home.asarray(readings, self.space.dtype)


def _measure_block(block: Array, matrix: Array) -> tuple[Array]:
    """A measurement is NaN if it weighs a missing value, and only then."""
    xp = namespace(block)
    readings = matrix @ block
    if bool(xp.any(xp.isnan(readings))):
        is_missing = xp.isnan(block)
        is_hit = xp.astype(matrix != 0, xp.float32) @ xp.astype(is_missing, xp.float32) > 0
        readings = xp.where(is_hit, xp.nan, matrix @ xp.where(is_missing, 0, block))
    return (readings,)
