"""The points that have data, and the rows of the matrix that a sensor at each would read."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..backend import Array, Axis, HostArray, backend_of, take
from .layout import Layout


@dataclass(frozen=True, eq=False)
class Sites:
    """S sites among the layout's points. `members` (probes, S) gives their kept rows, -1 where a variable has none.

    `members` is None where it would simply count up: for one variable, or several with the same gaps on one grid.
    """

    points: Axis
    probes: int
    members: HostArray | None

    @classmethod
    def of(cls, layout: Layout, rows: Axis) -> Sites:
        points, probes = Axis((0, layout.point_offsets[-1])), max(map(len, layout.grids))
        if probes == 1 or (len(layout.grids) == 1 and rows.kept is None):
            return cls(Axis(points.offsets, rows.kept if probes == 1 else None), probes, None)
        members = np.full((probes, points.size), -1)
        for start, group in zip(layout.point_offsets, layout.grids, strict=False):
            for probe, number in enumerate(group):
                kept = np.arange(rows.parts[number].start, rows.parts[number].stop)
                members[probe, start + rows.original(kept) - rows.offsets[number]] = kept
        used = np.flatnonzero((members >= 0).any(axis=0))
        members = members[:, used]
        return cls(
            points.keep(used), probes, None if np.array_equal(members.ravel(), np.arange(rows.size)) else members
        )

    @property
    def size(self) -> int:
        return self.points.size

    def rows(self, sites: HostArray) -> HostArray:
        """(probes, len(sites))."""
        return np.arange(self.probes)[:, None] * self.size + sites if self.members is None else self.members[:, sites]

    def of_rows(self, rows: HostArray) -> HostArray:
        """The sites that have any of the kept `rows`, rising."""
        if self.members is None:
            return np.unique(rows % self.size)
        return np.flatnonzero(np.isin(self.members, rows).any(axis=0))

    def arrange(self, values: Array) -> Array:
        """(..., kept rows) to (..., probes * S), with zeros where a variable has no row."""
        if self.members is None:
            return values
        rows = self.members.ravel()
        return take(values, np.maximum(rows, 0), axis=-1) * backend_of(values).asarray(rows >= 0, values.dtype)

    def largest(self, values: HostArray) -> HostArray:
        """(..., kept rows) to (..., S): the largest value among each site's rows."""
        if self.members is not None:
            values = values[..., np.where(self.members < 0, self.members.max(axis=0), self.members).ravel()]
        return values if self.probes == 1 else values.reshape(*values.shape[:-1], self.probes, -1).max(axis=-2)
