"""Bringing several variables to one size, without making signal of round-off."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..backend import HostArray
from ..fields.alignment import unit_key
from ..fields.layout import Layout
from ..linalg.basics import or_one
from ..linalg.rank import TINY, tolerance
from ..roles import COMPONENT, PART_OF
from .space import Space
from .value_range import ValueRange


def units_differ(layout: Layout) -> bool:
    units = _units(layout)
    return not layout.is_components and (not all(units) or len(set(units)) > 1)


def scaled(space: Space, squares: HostArray, ranges: list[ValueRange]) -> Space:
    """Each variable over its standard deviation, or if that is round-off, over the size that it is the round-off of.

    `squares` is each variable's weighted sum of squared anomalies in one snapshot.
    """
    deviations, units = np.sqrt(squares / (space.weight_sums + TINY)), _units(space.layout)
    sizes = np.array([max(-known.low, known.high) for known in ranges])
    for number, (known, unit) in enumerate(zip(ranges, units, strict=True)):
        largest = max(size for size, other in zip(sizes, units, strict=True) if not unit or other in ("", unit))
        if known.high - known.low <= tolerance(float(np.finfo(space.dtype).eps)) * sizes[number]:
            deviations[number] = sizes[number]
        elif _is_rounded_zero(known, sizes[number] / (largest or 1.0)):
            deviations[number] = largest
    factors = 1 / or_one(deviations)
    by_row = space.runner.home.asarray(np.repeat(factors, space.rows.sizes), np.finfo(space.dtype).dtype)
    scale = by_row if space.scale is None else space.scale * by_row
    return replace(space, scale=scale, factors=tuple(factors.tolist()))


def _is_rounded_zero(known: ValueRange, share: float) -> bool:
    """For a variable that is this `share` of the largest in its units. A trace gas is as small, but has one sign.

    At the level of single precision it could still be real, so there it must also have no pattern.
    """
    if not known.low < 0 < known.high or share > tolerance(float(np.finfo("f4").eps)):
        return False
    values = known.typical[np.isfinite(known.typical).all(axis=1)]
    if share <= tolerance() or not values.size:
        return share <= tolerance()
    values = values / known.high
    values = (values - values.mean(axis=1, keepdims=True)) / values.std(axis=1, keepdims=True)
    # The norm of white noise is the sum of the roots of its sides.
    return bool(min(values.shape) > 8 and np.linalg.norm(values, 2) < 1.3 * np.sqrt(values.shape).sum())


def _units(layout: Layout) -> list[str]:
    """The components of a vector share their unit, even where it is not stated."""
    described = [variable.labels.attrs if variable.labels else {} for variable in layout.variables]
    return [unit_key(one.get("units", "")) or f"of {one.get(PART_OF)}" * (COMPONENT in one) for one in described]
