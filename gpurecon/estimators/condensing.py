"""A fold of a long record as one of a short record, for trying many subsets of the same sensors.

Kriging sees the training snapshots only through covariances with the sensors, and through variances.
P combinations of the snapshots keep the first, and one more column makes up the second.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..backend import Array, namespace
from ..linalg.basics import adjoint, cast, row_squares
from ..linalg.decompose import orthonormal
from .fold import Fold
from .points import Points
from .protocol import Split


def condensed(split: Split, targets: Points) -> tuple[Split, Points]:
    """The same two with fewer snapshots, if that is possible. Any of the sensors then leave the same residuals."""
    fold, sensors = split.fold, split.sensors
    xp, n_train, n_scored = namespace(sensors.values), sensors.values.shape[0] + 1, len(fold.scored)
    if 2 * (n_train + n_scored) > fold.n_times or n_train > fold.n_train:
        return split, targets
    training = fold.training(sensors.values)
    span, factor = orthonormal(adjoint(training)), (n_train / fold.degrees) ** 0.5

    def shortened(points: Points, inside: Array, outside: Array) -> Points:
        rest = cast(xp.sqrt(xp.maximum(outside, 0.0)), inside.dtype)[:, None]
        values = xp.concat([inside * factor, rest * factor, fold.held_out(points.values)], axis=1)
        return replace(points, values=values)

    inside = targets.values @ fold.training(span.mT).mT
    outside = fold.squares(targets.values, row_squares(targets.values)) - row_squares(inside)
    short = Fold(np.arange(n_train + n_scored) < n_train, n_train + np.arange(n_scored), False, seed=fold.seed)
    sensors = shortened(sensors, training @ span, xp.zeros_like(row_squares(training[:, :0])))
    return Split(short, sensors), shortened(targets, inside, outside)
