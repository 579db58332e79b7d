"""Interpolation in space by successive corrections (Barnes, 1964), on ever coarser copies of a graph."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..backend import Array, Backend, HostArray, namespace, take
from ..backend.sparse import sparse_on
from ..linalg.basics import squared
from .neighbours import Neighbours

# The share of its value that a point trades with its neighbours in one step of blurring.
_TRADED = 0.7


class PyramidLevel(NamedTuple):
    """n cells. `step` blurs them, `gather` sums them into their `parents`, and `sizes` (n, 1) count their points."""

    step: Any
    gather: Any
    parents: Array
    sizes: Array

    def blurred(self, values: Array, steps: int = 2) -> Array:
        for _ in range(steps):
            values = self.step @ values
        return values


@dataclass(frozen=True, eq=False)
class Pyramid:
    """The finest level has a cell for each point. The parent of the coarsest is the whole field."""

    levels: list[PyramidLevel]

    @classmethod
    def of(cls, neighbours: Neighbours, backend: Backend, dtype: Any) -> Pyramid:
        from scipy import sparse

        links, cells = neighbours.links, neighbours.cells
        levels: list[PyramidLevel] = []
        sizes = np.ones(links.shape[0], np.float32)
        while len(levels) < 2 or len(sizes) > 1:
            cells = cells >> neighbours.bits
            parents = _merged(links, np.ravel_multi_index(tuple(cells), cells.max(axis=1) + 1), sizes)
            gather = sparse.csr_array((np.ones_like(sizes), (parents, np.arange(len(sizes), dtype=np.int32))))
            totals = links.sum(axis=1, dtype=float)
            traded = _TRADED * (totals > 0)
            step = sparse.diags_array(traded / np.maximum(totals, 1e-30)) @ links + sparse.diags_array(1 - traded)
            blur, summing = (sparse_on(backend, matrix.tocsr(), dtype) for matrix in (step, gather))
            levels.append(PyramidLevel(blur, summing, backend.asarray(parents), backend.asarray(sizes[:, None], dtype)))

            links = gather @ links @ gather.T
            links = links - sparse.diags_array(links.diagonal())
            cells, sizes = cells[:, gather.indices[gather.indptr[:-1]]], gather @ sizes
        return cls(levels)

    def blurred(self, values: Array) -> Array:
        """`values` (n, T) smoothed over about one cell."""
        return self.levels[0].blurred(values, 3)

    def widely_blurred(self, values: Array) -> Array:
        """Smoothed over about three cells, in steps that `blurred` then takes out."""
        fine, coarse = self.levels[:2]
        return take(coarse.blurred(fine.gather @ values / coarse.sizes, 4), fine.parents)

    def cover(self, seen: Array) -> list[tuple[Array, Array]]:
        """For each level: the count of points `seen` (n, T) in each cell, and the share that is seen around it."""
        found = []
        for level in self.levels:
            found.append((seen, level.blurred(seen) / level.blurred(level.sizes)))
            seen = level.gather @ seen
        return found

    def interpolated(
        self, values: Array, cover: list[tuple[Array, Array]], damping: float, corrections: int = 2
    ) -> Array:
        """A smooth field near `values` (n, T), which are zero in the gaps.

        From coarse to fine, each level adds blur(misfit) / (blur(seen) + damping), `corrections` times.
        """
        sums = [values]
        for level in self.levels[:-1]:
            sums.append(level.gather @ sums[-1])
        field = namespace(values).zeros_like(values[:1, :])
        for level, (counts, share) in zip(reversed(self.levels), reversed(cover), strict=True):
            field, wanted = level.blurred(take(field, level.parents)), sums.pop()
            weights = (share + damping) * level.blurred(level.sizes)
            for _ in range(corrections):
                field += level.blurred(wanted - counts * field) / weights
        return field

    def depth(self, cover: list[tuple[Array, Array]]) -> Array:
        """How far each point is inside a gap: about the number of levels at which nothing is seen around it."""
        depth = namespace(cover[0][0]).zeros_like(cover[0][0][:1, :])
        for level, (_, share) in zip(reversed(self.levels), reversed(cover), strict=True):
            depth = (1 - share) ** 2 * (1 + level.blurred(take(depth, level.parents)))
        return depth

    def spread(self, values: Array, known: Array, fewest: int) -> Array:
        """(n, 1): the variance of `values` (n, T) in the smallest cell around each point that has `fewest` `known`."""
        xp, found = namespace(values), []
        sums, squares = known * values, known * xp.mean(squared(values), axis=1, keepdims=True)
        for level in self.levels:
            known, sums, squares = (level.gather @ array for array in (known, sums, squares))
            counts = xp.maximum(known, 1.0)
            found.append((known, xp.abs(squares / counts - xp.mean(squared(sums / counts), axis=1, keepdims=True))))
        spread = found[-1][1]
        for level, (known, variance) in zip(reversed(self.levels), reversed(found), strict=True):
            spread = take(xp.where(known >= fewest, variance, spread), level.parents)
        return spread


def _merged(links: Any, boxes: HostArray, sizes: HostArray) -> HostArray:
    """The parent of each cell. Cells of one box merge if they are linked, so two sides of an isthmus stay apart.

    A cell with no link at all, such as a whole lake, has nothing better to join than the largest of its box.
    """
    from scipy.sparse.csgraph import connected_components

    inner = links.tocoo(copy=True)
    inner.data *= boxes[inner.row] == boxes[inner.col]
    inner.eliminate_zeros()
    parents = connected_components(inner, directed=False)[1]
    order, lonely = np.lexsort((sizes, boxes)), np.flatnonzero(links.sum(axis=1) == 0)
    parents[lonely] = parents[order[np.searchsorted(boxes[order], boxes[lonely], "right") - 1]]
    return np.unique(parents, return_inverse=True)[1].astype(np.int32)
