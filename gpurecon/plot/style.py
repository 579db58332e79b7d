"""Colours, axes and labels that all pictures share."""

from __future__ import annotations

import math
from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any

import numpy as np

from ..checks import needs_extra

SEQUENTIAL, DIVERGING = "viridis", "RdBu_r"
LAND, GAP = "#9a9a9a", "#d6d6d6"
# Okabe and Ito's palette, whose colours stay apart under the common kinds of colour blindness.
LINES = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
"""For any label that holds a user's words."""


def require_matplotlib() -> None:
    if find_spec("matplotlib") is None:
        raise ImportError(needs_extra("Plotting with matplotlib", "cli"))


def axes_for(ax: Any, count: int, size: tuple[float, float], columns: int = 1) -> list[Any]:
    """The caller's `count` axes, or those of a new figure with panels of `size` inches."""
    require_matplotlib()
    if ax is not None:
        axes = list(np.ravel(ax))
        if len(axes) != count:
            raise ValueError(f"this picture has {count} panel{'s' * (count != 1)}, but ax holds {len(axes)} axes")
        return axes
    from matplotlib import pyplot

    return new_axes(count, size, columns, pyplot.figure)


def new_axes(count: int, size: tuple[float, float], columns: int = 1, new_figure: Any = None) -> list[Any]:
    """By default on a figure that pyplot knows nothing of, so that no window opens and nothing is left to close."""
    from matplotlib.figure import Figure

    columns = min(columns, count)
    rows = math.ceil(count / columns)
    figure = (new_figure or Figure)(figsize=(size[0] * columns, size[1] * rows), layout="compressed")
    return [figure.add_subplot(rows, columns, number + 1) for number in range(count)]


def units_of(attrs: Mapping[str, Any]) -> str:
    """Empty for a pure number, whose units CF writes as 1."""
    units = str(attrs.get("units", "")).strip()
    return "" if units == "1" else units


def caption(name: Any, attrs: Mapping[str, Any]) -> str:
    """A name with its units."""
    units = units_of(attrs)
    return f"{'' if name is None else name}{f' ({units})' * bool(units)}".strip()


def colour_bar(ax: Any, artist: Any, label: str, extend: str = "neither") -> None:
    """In an inset, so that it is as tall as the picture whatever the aspect."""
    bar = ax.figure.colorbar(artist, cax=ax.inset_axes((1.02, 0, 0.025, 1)), extend=extend)
    bar.set_label(label, **AS_TEXT)


def chosen(names: list[Any], variable: Any) -> int:
    """The number of `variable` among `names`; by default the first."""
    if variable is not None and variable not in names:
        raise ValueError(f"there is no variable {variable!r}; use one of {names}")
    return 0 if variable is None else names.index(variable)
