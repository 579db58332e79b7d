"""Parts of the field, given as masks or weights on the grid."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..backend import HostArray
from ..fields.per_point import on_grid
from .space import Space


def weights_by_variable(value: Any, space: Space, title: str) -> dict[int, HostArray]:
    """At the kept rows of each variable that `value` is for: those that a dict names, or those whose grid it fits."""
    layout, found, faults = space.layout, {}, []
    if isinstance(value, Mapping) and (unknown := [name for name in value if name not in layout.names]):
        raise ValueError(f"{title} names {unknown}, which are not among the variables {layout.names}")
    for number, variable in enumerate(layout.variables):
        if isinstance(value, Mapping) and variable.name not in value:
            continue
        try:
            weights = on_grid(value[variable.name] if isinstance(value, Mapping) else value, variable, title)
        except ValueError as fault:
            faults.append(fault)
            continue
        found[number] = weights = np.nan_to_num(
            weights[space.rows.is_kept[slice(*space.rows.offsets[number : number + 2])]], posinf=-1
        )
        if (weights < 0).any():
            raise ValueError(f"{title} must be a mask, or weights that are finite and at least 0")
    if faults and (isinstance(value, Mapping) or not found):
        raise faults[0]
    return found
