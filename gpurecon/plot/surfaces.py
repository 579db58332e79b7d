"""Ways to colour a plane from values at points: cells of a grid, triangles, or dots."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from ..backend import HostArray

Surface: TypeAlias = Callable[..., Any]
"""`(ax, values, **colours) -> artist`, which leaves NaN blank."""

_MOST_DOTS, _MOST_VERTICES = 300, 40_000
# A triangle this many times longer than the smallest one at each of its corners spans a hole.
_HOLE = 5


def surface_of(x: HostArray, y: HostArray, *, wraps: bool) -> Surface:
    """`x` and `y` have the shape of the grid, or one axis for a list of points. With `wraps`, x is a longitude."""
    if cells := cells_of(x, y, wraps=wraps):
        return cells
    is_located = np.isfinite(x) & np.isfinite(y)
    x, y, points = x.ravel(), y.ravel(), np.flatnonzero(is_located)
    if len(points) <= _MOST_DOTS or np.linalg.matrix_rank(np.corrcoef(x[points], y[points]), tol=1e-9) < 2:
        return partial(_dots, np.where(is_located.ravel(), x, np.nan), y)
    if len(points) > _MOST_VERTICES:
        points = points[_well_apart(x[points], y[points])]
    return partial(_triangles, x[points], y[points], _triangulated(x[points], y[points]), points)


def cells_of(x: HostArray, y: HostArray, *, wraps: bool) -> Surface | None:
    """Where the points are the centres of a grid's cells."""
    if not (np.isfinite(x) & np.isfinite(y)).all():
        return None
    if lattice := _lattice(x.ravel(), y.ravel(), is_list=x.ndim == 1):
        return lattice
    # Cells that a grid's seam cuts would be smeared across the map.
    if x.ndim == 2 and not (wraps and any(np.abs(np.diff(x, axis=axis)).max() > 180 for axis in (0, 1))):
        return partial(_quadrilaterals, _corners(x), _corners(y))
    return None


def _lattice(x: HostArray, y: HostArray, *, is_list: bool) -> Surface | None:
    """For points on the crossings of lines along x and y, in any order and with any left out."""
    columns, rows = (_with_empty_lines(np.unique(along)) if is_list else np.unique(along) for along in (x, y))
    if len(columns) * len(rows) > 20 * len(x):
        return None
    index = np.full((len(rows), len(columns)), -1)
    index[np.searchsorted(rows, y), np.searchsorted(columns, x)] = np.arange(len(x))
    is_held = index >= 0
    # Staggered or rotated points lie on such lines too, but have no neighbours along them.
    if min((lines[1:] & lines[:-1]).sum() for lines in (is_held, is_held.T)) < 0.5 * is_held.sum():
        return None
    return partial(_cells, _corners(columns), _corners(rows), index)


def _with_empty_lines(lines: HostArray) -> HostArray:
    """With a line on each side of a wide gap, so that the cells beside it do not stretch over it."""
    steps = np.pad(np.diff(lines), 1, mode="reflect")
    near = np.maximum(steps[:-2], steps[2:])
    gaps = np.flatnonzero(steps[1:-1] > 1.9 * near)
    return np.unique(np.concatenate([lines, lines[gaps] + near[gaps], lines[gaps + 1] - near[gaps]]))


def _corners(centres: HostArray) -> HostArray:
    corners = np.pad(centres, 1, mode="reflect", reflect_type="odd")
    corners = (corners[1:] + corners[:-1]) / 2
    return corners if corners.ndim == 1 else (corners[:, 1:] + corners[:, :-1]) / 2


def _well_apart(x: HostArray, y: HostArray) -> HostArray:
    """One point in each box of a grid that is finer where the points are denser."""
    side = int(_MOST_VERTICES**0.5)
    column, row = (np.searchsorted(_box_edges(along, side), along) for along in (x, y))
    return np.unique(row * (side + 1) + column, return_index=True)[1]


def _box_edges(values: HostArray, count: int) -> HostArray:
    return (np.quantile(values, np.linspace(0, 1, count)) + np.linspace(values.min(), values.max(), count)) / 2


def _triangulated(x: HostArray, y: HostArray) -> HostArray:
    """(T, 3): Delaunay's triangles, without those in holes and bays."""
    from matplotlib.tri import Triangulation

    triangles = Triangulation(x, y).triangles
    corners = (x + 1j * y)[triangles]
    lengths = np.abs(corners - np.roll(corners, 1, axis=1)).max(axis=1)
    smallest = np.full(len(x), np.inf)
    np.minimum.at(smallest, triangles.ravel(), np.repeat(lengths, 3))
    return triangles[lengths <= _HOLE * smallest[triangles].max(axis=1)]


def _cells(x: HostArray, y: HostArray, index: HostArray, ax: Any, values: HostArray, **colours: Any) -> Any:
    values = np.where(index < 0, np.nan, values[index])
    if "transform" not in colours:
        return ax.pcolorfast(x, y, values, **colours)
    # Cartopy cannot project an image, nor a corner beyond a pole.
    return ax.pcolormesh(x, np.clip(y, -90, 90), values, rasterized=True, **colours)


def _quadrilaterals(x: HostArray, y: HostArray, ax: Any, values: HostArray, **colours: Any) -> Any:
    return ax.pcolormesh(x, y, values.reshape(len(x) - 1, -1), rasterized=True, **colours)


def _triangles(
    x: HostArray, y: HostArray, triangles: HostArray, points: HostArray, ax: Any, values: HostArray, **colours: Any
) -> Any:
    values = values[points]
    mask = np.isnan(values)[triangles].any(axis=1)
    ax.margins(0)
    return ax.tripcolor(x, y, values, triangles=triangles, mask=mask, shading="gouraud", rasterized=True, **colours)


def _dots(x: HostArray, y: HostArray, ax: Any, values: HostArray, **colours: Any) -> Any:
    return ax.scatter(x, y, c=values, s=110, linewidths=0, **colours)
