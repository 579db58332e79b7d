"""Which points are next to which: on a grid, along its axes; on a mesh, by distance. Land links nothing."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..backend import HostArray

# A link counts for one over its length, but for no more than this many usual links, nor less than one in so many.
_MOST_STRETCH = 5
# An axis closes on itself if its ends are at most this many steps apart.
_WRAP = 1.5
_CANDIDATES = 10
# A link on a mesh is shorter than this times the distance to the third nearest point. One cell of land makes it 2.
_REACH = 1.9
_QUERIED_AT_ONCE = 2**15
_PATCHES = 6


@dataclass(frozen=True, eq=False)
class Neighbours:
    """A graph of n points. `links` is sparse and symmetric, (n, n), and says how strongly each pair is tied.

    `cells` (d, n) are whole numbers. Dropping their last `bits` bits, again and again, groups ever more nearby points.
    """

    links: Any
    cells: HostArray
    bits: int

    def at(self, index: HostArray) -> Neighbours:
        """Those among the rising `index`."""
        if len(index) == self.cells.shape[1]:
            return self
        return replace(self, links=self.links[index][:, index], cells=self.cells[:, index])

    def is_cut_off(self, is_known: HostArray) -> HostArray:
        """(n,): whether no chain of links leads to a known point."""
        from scipy.sparse.csgraph import connected_components

        parts = connected_components(self.links, directed=False)[1]
        return np.bincount(parts, is_known)[parts] == 0

    def patches(self, count: int, rng: np.random.Generator) -> HostArray:
        """The rising indices of `count` points, in a few random patches of the field."""
        n_axes = int(np.count_nonzero(np.ptp(self.cells, axis=1))) or 1
        cells = self.cells >> round(math.log2(count / _PATCHES + 1) / n_axes)
        patch = np.ravel_multi_index(tuple(cells), cells.max(axis=1) + 1)
        return np.sort(np.argsort(rng.permutation(patch.max() + 1)[patch], kind="stable")[:count])


def neighbours_of(grid: tuple[int, ...], positions: HostArray | None, points: HostArray) -> Neighbours | None:
    """Among the flat `points` of `grid`, whose Cartesian `positions` (d, N) may be known. None if nothing tells."""
    axes = [axis for axis, size in enumerate(grid) if size > 1]
    if positions is not None:
        on_grid = positions.reshape(-1, *grid)
        # Positions that stay the same along an axis, as latitude does with depth, make it one of separate layers.
        axes = [axis for axis in axes if (_steps(on_grid, axis) > 0).any()]
    cells = np.array(np.unravel_index(points, grid), np.int32)
    if len(axes) > 1:
        return Neighbours(_grid_links(grid, axes, positions, points), cells, 1)
    if positions is None or not axes or len(points) < 2 or not np.isfinite(positions[:, points]).all():
        return None
    positions = positions[:, points]
    layers = np.delete(cells, axes, axis=0) * 10 * np.ptp(positions, axis=1).max()
    return _on_mesh(np.concatenate([positions, layers]).T, min(len(positions), 2))


def _steps(positions: HostArray, axis: int) -> HostArray:
    """The distance from each point of a grid to the next along `axis`; from the last, to the first."""
    return np.sqrt(sum((np.roll(along, -1, axis) - along) ** 2 for along in positions)).astype(np.float32)


def _grid_links(grid: tuple[int, ...], axes: list[int], positions: HostArray | None, points: HostArray) -> Any:
    numbers = np.full(grid, -1, np.int32)
    numbers.flat[points] = np.arange(len(points))
    pairs = []
    for axis in axes:
        steps = np.ones(grid, np.float32) if positions is None else _steps(positions.reshape(-1, *grid), axis)
        following = np.roll(numbers, -1, axis)
        wraps = positions is not None and np.mean(steps.take(-1, axis) <= _WRAP * steps.take(-2, axis)) > 0.5
        if not wraps:
            np.moveaxis(following, axis, 0)[-1] = -1
        is_link = (numbers >= 0) & (following >= 0)
        pairs.append((numbers[is_link], following[is_link], steps[is_link]))
    first, second, lengths = map(np.concatenate, zip(*pairs, strict=True))
    usual = np.median(lengths[lengths > 0]) if (lengths > 0).any() else 1.0
    return _symmetric(first, second, np.nan_to_num(lengths / usual, nan=1), len(points))


def _on_mesh(positions: HostArray, bits: int) -> Neighbours:
    """The short links of the Gabriel graph: those that have no other point in the ball that they span."""
    from scipy.spatial import KDTree

    tree, count = KDTree(positions), len(positions)
    pairs, spacings = [], []
    for start in range(0, count, _QUERIED_AT_ONCE):
        own = positions[start : start + _QUERIED_AT_ONCE]
        lengths, nearest = tree.query(own, min(_CANDIDATES + 1, count))
        offsets = positions[nearest] - own[:, None, :]
        # A point at b is in the ball from 0 to a if a.b >= b.b. Each candidate is in its own.
        is_inside = (offsets @ offsets.mT >= 0.999 * lengths[:, None, :] ** 2) & (lengths[:, None, :] > 0)
        is_nearer = lengths[:, None, :] < lengths[:, :, None]
        row, rank = np.nonzero(~(is_inside & is_nearer).any(axis=2))
        pairs.append((start + row, nearest[row, rank], lengths[row, rank]))
        spacings.append(lengths[:, :4].max(axis=1))
    first, second, lengths = map(np.concatenate, zip(*pairs, strict=True))
    spacing = np.concatenate(spacings)
    spacing = np.maximum(spacing[first], spacing[second])
    is_link = (first != second) & (lengths < _REACH * spacing)
    links = _symmetric(first[is_link], second[is_link], lengths[is_link] / spacing[is_link], count)
    # The tree lists nearby points together.
    return Neighbours(links, np.argsort(tree.indices)[None, :].astype(np.int32), bits)


def _symmetric(first: HostArray, second: HostArray, lengths: HostArray, count: int) -> Any:
    from scipy.sparse import csr_array

    strengths = 1 / np.clip(lengths, 1 / _MOST_STRETCH, _MOST_STRETCH).astype(np.float32)
    links = csr_array((strengths, (first.astype(np.int32), second.astype(np.int32))), (count, count))
    return links.maximum(links.T)
