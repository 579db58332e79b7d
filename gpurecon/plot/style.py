"""Colours, axes and labels that all pictures share."""

from __future__ import annotations

import math
import warnings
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
LABEL_ROOM = (1.5, 0.9)
"""The inches of a panel's width and height that go to its labels and colour bar."""
_DOTS_PER_INCH = 110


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

    return _panels(pyplot.figure(layout="compressed"), count, size, columns)


def new_axes(count: int, size: tuple[float, float], columns: int = 1) -> list[Any]:
    """For `save_png`, on a figure that pyplot knows nothing of, so that no window opens and nothing is left to close.

    The room for labels is fixed, since a layout engine would double the time that a picture takes.
    """
    from matplotlib.figure import Figure

    across, up = (room / (side - room) for room, side in zip(LABEL_ROOM, size, strict=True))
    axes = _panels(figure := Figure(), count, size, columns)
    right, top = 1 - LABEL_ROOM / figure.get_size_inches()
    figure.subplots_adjust(0, 0, right, top, wspace=across, hspace=up)
    return axes


def _panels(figure: Any, count: int, size: tuple[float, float], columns: int) -> list[Any]:
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    figure.set_size_inches(size[0] * columns, size[1] * rows)
    return [figure.add_subplot(rows, columns, number + 1) for number in range(count)]


def save_png(figure: Any, file: Any) -> None:
    """With all its labels, wherever those reach."""
    with warnings.catch_warnings():
        # A name in a script that the font lacks spoils only that label.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        # Left to savefig, the tight box would cost a drawing of its own.
        figure.savefig(file, format="png", dpi=_DOTS_PER_INCH, bbox_inches=figure.get_tightbbox().padded(0.1))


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
