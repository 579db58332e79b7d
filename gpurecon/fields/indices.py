"""The three ways in which positions are numbered."""

from typing import TypeAlias

from ..backend import HostArray

PointIndex: TypeAlias = HostArray
"""Flat indices into the caller's grid, land included. They count on from one grid to the next. Users see only these."""

SiteIndex: TypeAlias = HostArray
"""Indices among the points that have data for any variable. Placers choose among these."""

RowIndex: TypeAlias = HostArray
"""Rows of the data matrix: one for each variable at each point where it has data, variable after variable."""
