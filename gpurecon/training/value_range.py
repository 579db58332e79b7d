"""The range of each variable where it varies, and the values that cannot be learnt from."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..backend import Array, HostArray, Matrix, Runner, along_memory, namespace, to_host
from ..fields.layout import Layout, Variable
from ..fields.markers import is_marker
from .survey import Survey

# How far beyond all other values, as a multiple of their range, a usual marker must lie, and any other number.
_MARKER_GAP, _ANY_GAP = 0.1, 100


@dataclass(frozen=True, eq=False)
class ValueRange:
    """`low` and `high` leave out constant points, such as land of -999, where those would widen the range."""

    low: float
    high: float
    glimpse: HostArray
    """As in `Survey`."""
    whole: tuple[float, float]
    """The extremes of all points."""

    @cached_property
    def typical(self) -> HostArray:
        """The glimpsed points that vary."""
        return self.glimpse[np.fmax.reduce(self.glimpse, axis=1) != np.fmin.reduce(self.glimpse, axis=1)]

    def piles_up_at(self, end: float) -> bool:
        """Whether the values stop at this extreme rather than thin out towards it, as rain does at zero."""
        if np.count_nonzero(self.glimpse == end) < 5:
            return False
        distances = np.abs(self.typical[np.isfinite(self.typical)] - end)
        count, others = np.count_nonzero(distances == 0), distances[distances > 0]
        # Rounded values repeat too, but then so does the next one.
        return bool(count >= max(5, 0.002 * distances.size) and count > 3 * np.sum(others == others.min()))


def value_ranges(matrix: Matrix, layout: Layout, runner: Runner, surveys: list[Survey]) -> list[ValueRange]:
    """Refuses directions, and markers that stand for missing values but were not declared."""
    ranges = []
    for number, (variable, found) in enumerate(zip(layout.variables, surveys, strict=True)):
        _refuse_direction(variable)
        known = ValueRange(found.low, found.high, found.glimpse, (found.low, found.high))
        if len(found.gappy) or (matrix.dtype.kind != "c" and _is_doubtful(known, found)):
            known = _by_point(matrix.variable(number), runner, variable, known)
        ranges.append(known)
    return ranges


def _is_doubtful(known: ValueRange, found: Survey) -> bool:
    """Whether an extreme may be a marker or belong to a constant point. Finding out takes a pass."""
    if is_marker(np.array([known.low, known.high])).any():
        return True
    inside = known.typical[(known.typical > known.low) & (known.typical < known.high)]
    if not inside.size:
        return True
    low, high = float(inside.min()), float(inside.max())
    for end, gap in ((known.low, low - known.low), (known.high, known.high - high)):
        if gap > (high - low) / 2:
            xp, first, checksum = namespace(found.moments), found.moments[0, :], found.moments[2, :]
            if gap > _ANY_GAP * (high - low) or bool(xp.any((first == end) & (checksum == 0))):
                return True
    return False


def _by_point(matrix: Matrix, runner: Runner, variable: Variable, known: ValueRange) -> ValueRange:
    def ends(ignored: float = math.nan) -> HostArray:
        return to_host(runner.run(_ends_block, matrix, shared=[ignored], combine=["join"])[0]).astype(float)

    lows, highs = ends()
    varying = np.flatnonzero(lows < highs)
    if not len(varying):
        return known
    points = varying[lows[varying].argmin()], varying[highs[varying].argmax()]
    low, high = float(lows[points[0]]), float(highs[points[1]])
    if matrix.dtype.kind == "c":
        return replace(known, low=-high, high=high)
    for point, end in zip(points, (low, high), strict=True):
        gap = _MARKER_GAP if is_marker(np.array(end)) else _ANY_GAP
        others = known.typical[np.isfinite(known.typical) & (known.typical != end)].astype(float)
        if others.size and not _stands_apart(end, others.min(), others.max(), gap):
            continue
        rest = ends(end)[:, varying]
        if _stands_apart(end, rest[0].min(), rest[1].max(), gap):
            time = int(np.argmax(to_host(runner.gather(matrix, np.array([point])))[0] == end))
            raise _marker_error(variable, end, int(point), time, rest[0].min(), rest[1].max())
    return ValueRange(low, high, known.glimpse, (float(lows.min()), float(highs.max())))


def _stands_apart(value: float, low: float, high: float, gap: float) -> bool:
    return low < high and max(low - value, value - high) > gap * (high - low)


def _ends_block(block: Array, ignored: float) -> tuple[Array]:
    """Each point's least and greatest value, (2, n); of complex data, modulus."""
    xp = namespace(block)
    block = along_memory(xp.abs, block) if xp.isdtype(block.dtype, "complex floating") else block
    is_left_out = xp.isnan(block) | (block == ignored)
    low, high = (
        xp.min(xp.where(is_left_out, xp.inf, block), axis=1),
        xp.max(xp.where(is_left_out, -xp.inf, block), axis=1),
    )
    return (xp.stack([low, high]),)


def _marker_error(variable: Variable, value: float, point: int, time: int, low: float, high: float) -> ValueError:
    index = tuple(map(int, np.unravel_index(point, variable.grid)))
    where = (
        point if len(index) == 1 else dict(zip(variable.labels.dims, index, strict=True)) if variable.labels else index
    )
    return ValueError(
        f"there is a value of {value:g} in {variable.title}, at point {where} of snapshot {time}, while the other "
        f"values lie between {low:g} and {high:g}. It looks like a marker for a missing value: replace it with NaN, "
        "or declare it in the file as the variable's _FillValue or missing_value"
    )


def _refuse_direction(variable: Variable) -> None:
    attrs = {} if variable.labels is None else variable.labels.attrs
    standard, long, units = (str(attrs.get(key, "")).lower() for key in ("standard_name", "long_name", "units"))
    is_angle = bool(re.fullmatch(r"(deg(rees?)?|°|rad(ians?)?)([ _]?(true|t|from.*|clockwise.*))?", units.strip()))
    is_named = re.search(r"direction|heading|bearing", f"{standard} {long}") or re.search(
        "dir$", str(variable.name).lower()
    )
    if re.search(r"_(from|to)_direction|^direction_of_", standard) or (is_angle and is_named):
        raise ValueError(
            f"{variable.title} is a direction, and the mean of 359 and 1 degrees is not 180; use its two components "
            "instead, such as the eastward and northward wind, or its sine and cosine"
        )
