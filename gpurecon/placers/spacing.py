"""Which sites lie too near a sensor."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..backend import Array, Backend, take
from .candidates import Constraints

_RUN, _RUNS_FROM = 256, 8192


class Spacing:
    """Sites that follow each other are mostly near each other, so a box around each run of them rules out most."""

    def __init__(self, constraints: Constraints, backend: Backend) -> None:
        positions, distance = constraints.positions, constraints.min_distance
        assert positions is not None
        self._on_host, self._positions, self._boxes = positions, backend.asarray(positions), None
        # Sites exactly min_distance apart are far enough, whatever the rounding.
        self._reach = (distance * (1 - 1e-12)) ** 2
        if positions.shape[1] > _RUNS_FROM:
            starts = np.arange(0, positions.shape[1], _RUN)
            low, high = (extreme.reduceat(positions, starts, axis=1) for extreme in (np.minimum, np.maximum))
            self._boxes = low - distance, high + distance

    def too_near(self, index: Any) -> tuple[slice, Array]:
        """A span of sites and a mask (..., span) on it. `index` is an int, or an array for a batch."""
        span, positions = slice(None), self._positions
        if not isinstance(index, int):
            here = take(positions, index, axis=1)[..., None]
        else:
            here = positions[:, index]
            if self._boxes is not None:
                (low, high), point = self._boxes, self._on_host[:, index, None]
                runs = np.flatnonzero(((low <= point) & (point <= high)).all(axis=0))
                span = slice(int(runs[0]) * _RUN, min(int(runs[-1] + 1) * _RUN, positions.shape[1]))
        squares = (positions[0, span] - here[0, ...]) ** 2
        for axis in range(1, positions.shape[0]):
            squares += (positions[axis, span] - here[axis, ...]) ** 2
        return span, squares < self._reach
