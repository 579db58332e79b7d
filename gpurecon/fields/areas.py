"""The areas or volumes of cells: those that a mesh brings, or those of a grid on the sphere."""

from __future__ import annotations

import numpy as np

from ..backend import HostArray
from ..roles import named_by
from .geometry import coordinate, geographic_names, is_junk, unit_vectors
from .layout import Layout, Variable

# On a grid, most steps are within this factor of the next; between scattered stations they are not.
_SMOOTH = 1.3
# A step this many times its neighbour leads to a false position, or across a seam.
_JUMP = 4


def area_weights(layout: Layout) -> HostArray | None:
    """Each row's relative cell size, if labels tell: cos(latitude) on an even grid."""
    parts = [_measures(variable) for variable in layout.variables]
    if len(layout.grids) > 1:
        # The areas of a wall and the volumes of cells are not in one unit.
        parts = [None if part is None else part / np.nanmean(part) for part in parts]
    parts = [_areas(variable) if part is None else part for part, variable in zip(parts, layout.variables, strict=True)]
    if all(part is None for part in parts):
        return None
    pairs = zip(parts, layout.variables, strict=True)
    return np.concatenate([np.ones(variable.size) if part is None else part for part, variable in pairs])


def measure_name(variable: Variable) -> str | None:
    """The coordinate that holds the cells' sizes, by CF's `cell_measures`."""
    if (labels := variable.labels) is None:
        return None
    return next((name for name in named_by(labels, "cell_measures") if name in labels.coords), None)


def _measures(variable: Variable) -> HostArray | None:
    name = measure_name(variable)
    return None if name is None else np.broadcast_to(coordinate(variable, name), variable.grid).ravel()


def _areas(variable: Variable) -> HostArray | None:
    if (names := geographic_names(variable)) is None:
        return None
    latitude, longitude = (coordinate(variable, name) for name in names)
    shape = np.broadcast_shapes(latitude.shape, longitude.shape)
    axes = [axis for axis, size in enumerate(shape) if size > 1]
    if latitude.shape == longitude.shape and len(axes) == 2:
        areas = _curvilinear(latitude.squeeze(), longitude.squeeze()).reshape(shape)
    elif _is_lattice(latitude, longitude):
        cosine = np.where(np.abs(latitude) < 90, np.cos(np.radians(latitude)), 0.0)
        areas = cosine * _widths(latitude, wraps=False) * _widths(longitude, wraps=True)
    else:
        return None  # Scattered points do not tell the areas of their cells.
    return np.broadcast_to(areas, variable.grid).ravel()


def _is_lattice(latitude: HostArray, longitude: HostArray) -> bool:
    """Whether these are a grid of parallels and meridians, whole or as a list of its points."""
    lines = [np.unique(values) for values in (latitude, longitude)]
    size, (fewer, more) = np.broadcast(latitude, longitude).size, sorted(map(len, lines))
    if latitude.shape == longitude.shape and (fewer * more > 20 * size or (fewer > 1 and size < 2 * more)):
        return False
    changes = [np.abs(np.diff(np.log(np.diff(values)))) for values in lines if len(values) > 3]
    return not changes or any(np.median(change) < np.log(_SMOOTH) for change in changes)


def _curvilinear(latitude: HostArray, longitude: HostArray) -> HostArray:
    """From the steps to a cell's neighbours. One that has no true neighbour takes the area of the nearest that has."""
    junk = is_junk(latitude, longitude)
    centres = unit_vectors(np.where(junk, np.nan, latitude), np.where(junk, np.nan, longitude))
    areas = np.linalg.norm(np.cross(_steps(centres, 1), _steps(centres, 2), axis=0), axis=0)
    if (is_unknown := np.isnan(areas)).all():
        return np.ones(areas.shape)
    if is_unknown.any():
        from scipy.ndimage import distance_transform_edt

        areas = areas[*distance_transform_edt(is_unknown, return_distances=False, return_indices=True)]
    return areas / areas.max()


def _steps(centres: HostArray, axis: int) -> HostArray:
    """The mean of the steps before and after each centre, or the one of them that is sound."""
    steps = np.moveaxis(np.diff(centres, axis=axis, prepend=np.nan, append=np.nan), axis, 1)
    lengths = np.nan_to_num(np.linalg.norm(steps, axis=0), nan=np.inf)
    lengths[lengths == 0] = np.inf
    before, after = steps[:, :-1], steps[:, 1:]
    chosen = np.where(lengths[:-1] > _JUMP * lengths[1:], after, (before + after) / 2)
    return np.moveaxis(np.where(lengths[1:] > _JUMP * lengths[:-1], before, chosen), 1, axis)


def _widths(values: HostArray, *, wraps: bool) -> HostArray:
    """Each value's spacing over the usual spacing. A gap of more than two steps is an edge, not a wide cell."""
    levels, which = np.unique(values % 360 if wraps else values, return_inverse=True)
    steps = np.diff(levels, append=levels[0] + 360 if wraps else np.inf)
    if len(levels) < 3:
        return np.ones_like(values)
    before = np.roll(steps, 1)
    smaller = np.minimum(before, steps)
    widths = np.where(np.maximum(before, steps) > 1.9 * smaller, smaller, (before + steps) / 2)
    widths /= np.median(widths)
    return np.where(np.abs(widths - 1) < 1e-3, 1.0, widths)[which].reshape(values.shape)
