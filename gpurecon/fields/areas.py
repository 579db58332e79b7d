"""The areas of grid cells on the sphere."""

from __future__ import annotations

import numpy as np

from ..backend import HostArray
from .geometry import coordinate, geographic_names, unit_vectors
from .layout import Layout, Variable


def area_weights(layout: Layout) -> HostArray | None:
    """Each row's relative cell area, if labels give latitude and longitude: cos(latitude) on an even grid."""
    parts = [_areas(variable) for variable in layout.variables]
    if all(part is None for part in parts):
        return None
    pairs = zip(parts, layout.variables, strict=True)
    return np.concatenate([np.ones(variable.size) if part is None else part for part, variable in pairs])


def _areas(variable: Variable) -> HostArray | None:
    if (names := geographic_names(variable)) is None:
        return None
    latitude, longitude = (coordinate(variable, name) for name in names)
    axes = [axis for axis, size in enumerate(np.broadcast_shapes(latitude.shape, longitude.shape)) if size > 1]
    if latitude.shape == longitude.shape and len(axes) == 2:
        corners = unit_vectors(latitude, longitude)
        along, across = np.gradient(corners, axis=[axis + 1 for axis in axes])
        areas = np.linalg.norm(np.cross(along, across, axis=0), axis=0)
        areas = np.nan_to_num(areas / np.nanmax(areas), nan=0.0)
    elif len(np.unique(latitude)) * len(np.unique(longitude)) <= 20 * variable.size:
        # A grid of parallels and meridians, whole or as a list of its points.
        cosine = np.where(np.abs(latitude) < 90, np.cos(np.radians(latitude)), 0.0)
        areas = cosine * _widths(latitude, wraps=False) * _widths(longitude, wraps=True)
    else:
        return None  # Scattered points do not tell the areas of their cells.
    return np.broadcast_to(areas, variable.grid).ravel()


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
