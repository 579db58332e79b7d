"""Positions between a variable's points: which points stand for each, and with what weights."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from ..backend import HostArray
from ..fields.geometry import Geometry
from ..fields.levels import levels_of
from ..training.space import Space

# Points form a lattice if they fill this share of all combinations of their coordinates.
_LEAST_FILL = 0.2
# On the circle of longitudes, a step this many times as wide as those beside it is not part of the grid.
_WIDEST_STEP = 2.5
# What a weight costs beside a slope that is left over. It keeps the weights small at an edge.
_DAMPING = 1e-3


class Stencil(NamedTuple):
    """For m positions: `nodes` (j, m) and their `weights`, which sum to 1; and whether each `is_outside`."""

    nodes: HostArray
    weights: HostArray
    is_outside: HostArray


class _Factor(NamedTuple):
    """Some of the coordinates: each point's node among `size`, and how to find the stencils of other values."""

    names: tuple[str, ...]
    nodes: HostArray
    size: int
    stencil: Callable[[HostArray], Stencil]


@dataclass(frozen=True, eq=False)
class Interpolation:
    """Linear along each coordinate of a lattice and between levels; by a local plane on any other mesh."""

    space: Space
    number: int

    @property
    def names(self) -> list[str]:
        """The coordinates that a position needs."""
        return [name for factor in self._factors for name in factor.names]

    def at(self, positions: Mapping[str, HostArray]) -> tuple[Stencil, HostArray]:
        """With kept rows for nodes; and which positions are on land. Points without data get no weight."""
        count = len(positions[self.names[0]])
        nodes, weights, is_outside = np.zeros((1, count), np.int64), np.ones((1, count)), np.zeros(count, bool)
        for factor in self._factors:
            values = np.stack([positions[name] for name in factor.names])
            own = factor.stencil(np.nan_to_num(values, posinf=0, neginf=0))
            nodes = (nodes[:, None] * factor.size + own.nodes).reshape(-1, count)
            weights = (weights[:, None] * own.weights).reshape(-1, count)
            is_outside |= own.is_outside | ~np.isfinite(values).all(axis=0)
        rows = self._rows[nodes]
        weights = np.where(rows < 0, 0.0, weights)
        # The nearest node has at least this weight.
        is_dry = (sums := weights.sum(axis=0)) < 0.5 ** len(self.names)
        rows = np.where(rows < 0, np.maximum(rows.max(axis=0), 0), rows)
        return Stencil(rows, weights / np.where(is_dry, 1.0, sums), is_outside), is_dry & ~is_outside

    @cached_property
    def _points(self) -> HostArray:
        return np.arange(*self.space.rows.offsets[self.number : self.number + 2])

    @cached_property
    def _rows(self) -> HostArray:
        """The kept row at each combination of the factors' nodes, or -1."""
        sizes, has_data = [factor.size for factor in self._factors], self.space.rows.is_kept[self._points]
        slots = np.ravel_multi_index([factor.nodes[has_data] for factor in self._factors], sizes)
        rows, part = np.full(math.prod(sizes), -1), self.space.rows.parts[self.number]
        rows[slots] = np.arange(part.start, part.stop)
        return rows

    @cached_property
    def _factors(self) -> list[_Factor]:
        space, layout = self.space, self.space.layout
        assert space.geometry is not None
        geometry, has_data = space.geometry.at(self._points), space.rows.is_kept[self._points]
        constant = [] if geometry.on_sphere else geometry.at(np.flatnonzero(has_data)).constant_names
        factors = [
            _axis(name, values, wraps=geometry.on_sphere and name == geometry.names[1])
            for name, values in zip(geometry.names, geometry.values, strict=True)
            if name not in constant
        ]
        grid, variable = layout.grid_of(self.number), layout.variables[self.number]
        levels = {
            name: one for name, one in levels_of(layout, space.geometry).items() if any(grid == g for g, _ in one.axes)
        }
        flat = {min(one.axes): name for name, one in reversed(levels.items()) if one.is_flat}
        if levels and not flat:
            raise ValueError(
                f"the levels of {variable.title} differ from place to place, so reports cannot be put on them"
            )
        points = layout.point_offsets[grid] + np.arange(variable.size)
        heights = [_axis(name, levels[name].at(layout, points)) for name in flat.values()]
        size = math.prod(factor.size for factor in (*factors, *heights))
        if len(self._points) < _LEAST_FILL * size or not np.isfinite(geometry.values).all():
            factors = [_mesh(geometry, constant, has_data)]
        return [*factors, *heights]


def _axis(name: str, values: HostArray, *, wraps: bool = False) -> _Factor:
    ticks, nodes = np.unique(values % 360 if wraps else values, return_inverse=True)
    return _Factor((name,), nodes, len(ticks), partial(_between, ticks, wraps))


def _between(ticks: HostArray, wraps: bool, values: HostArray) -> Stencil:
    """Up to half a step beyond an end, that end stands for a value."""
    size, values = len(ticks), values[0] % 360 if wraps else values[0]
    turns = [ticks - 720, ticks - 360, ticks, ticks + 360, ticks + 720]
    ends = np.concatenate(turns if wraps else [[-np.inf], ticks, [np.inf]])
    steps, at = np.diff(ends), np.searchsorted(ends, values, side="right") - 1
    is_hole = np.isinf(steps) | (size == 1)
    if wraps:
        is_hole |= steps > _WIDEST_STEP * np.maximum(np.roll(steps, 1), np.roll(steps, -1))
    below, above = values - ends[at], ends[at + 1] - values
    beside = np.where(is_hole, 0, steps)[np.where(below < above, at - 1, at + 1)]
    is_outside = is_hole[at] & (np.minimum(below, above) > beside / 2 + 1e-6 * np.abs(ticks).max())
    with np.errstate(invalid="ignore"):
        share = np.where(is_hole[at], below >= above, below / steps[at])
    return Stencil((np.stack([at, at + 1]) - (not wraps)) % size, np.stack([1 - share, share]), is_outside)


def _mesh(geometry: Geometry, constant: list[str], has_data: HostArray) -> _Factor:
    from scipy.spatial import KDTree

    varying = [number for number, name in enumerate(geometry.names) if name not in constant]
    geometry = Geometry(tuple(geometry.names[n] for n in varying), geometry.values[varying], geometry.on_sphere)
    is_known = np.isfinite(geometry.values).all(axis=0)
    # Levels share their positions.
    places, inverse = np.unique(geometry.positions().T[is_known], axis=0, return_inverse=True)
    nodes = np.zeros(len(has_data), np.int64)
    nodes[is_known] = inverse.ravel()
    is_wet, tree = np.bincount(nodes, has_data, len(places)) > 0, KDTree(places, balanced_tree=False)
    ranks = np.arange(1, min(3 ** len(varying), len(places)) + 1)

    def stencil(values: HostArray) -> Stencil:
        """The weights that reproduce a plane, and among those the smallest, with far points counting far more."""
        targets = Geometry(geometry.names, values, geometry.on_sphere).positions().T
        gaps, near = tree.query(targets, ranks)
        unit = gaps[:, -1:] + np.finfo(float).tiny
        offsets = (places[near] - targets[:, None]) / unit[..., None]
        costs = np.where(is_wet[near] | (ranks == 1), _DAMPING * (gaps / unit) ** 4 + 1e-14, 1e14)
        weights = np.linalg.solve(offsets @ offsets.mT + costs[..., None] * np.eye(len(ranks)), np.ones(len(ranks)))
        weights = np.where(is_wet[near[:, :1]], weights / weights.sum(axis=1, keepdims=True), ranks == 1)
        spacing = tree.query(places[near[:, 0]], ranks[-1:])[0][:, 0]
        return Stencil(near.T, weights.T, gaps[:, 0] > 0.75 * spacing)

    return _Factor(geometry.names, nodes, len(places), stencil)
