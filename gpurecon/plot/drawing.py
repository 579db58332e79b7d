"""Flat values on a canvas, as a map or a line, and sensors on top."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..backend import HostArray
from .canvas import Canvas
from .style import AS_TEXT, DIVERGING, GAP, LAND, LINES, SEQUENTIAL, colour_bar

_MOST_NUMBERED = 30


def draw(
    ax: Any,
    canvas: Canvas,
    values: HostArray,
    title: str,
    label: str,
    *,
    centred: bool = False,
    has_data: HostArray | None = None,
    **colours: Any,
) -> None:
    """`values` (N,) are real. NaN where `has_data` is a gap, and elsewhere land. `colours`: cmap, vmin and vmax."""
    points = canvas.shown.ravel()
    values = values[points]
    ax.set_title(", ".join(filter(None, [title, canvas.note])), **AS_TEXT)
    ax.set_xlabel(canvas.directions[0].label, **AS_TEXT)
    ax.set_ylabel(label if canvas.is_line else canvas.directions[1].label, **AS_TEXT)
    if canvas.is_line:
        (x,) = canvas.at(points)
        order = np.argsort(x)
        if centred:
            ax.axhline(0, color=LAND, linewidth=0.8)
        ax.plot(x[order], values[order], color=LINES[0])
        ax.set_ylim(colours.get("vmin"), colours.get("vmax"))
        return
    ax.set_facecolor(LAND)
    if has_data is not None and (is_gap := np.isnan(values) & has_data[points]).any():
        from matplotlib.colors import ListedColormap

        canvas.surface(ax, np.where(is_gap, 0, np.nan), cmap=ListedColormap([GAP]))
    colours = {"cmap": DIVERGING if centred else SEQUENTIAL, **limits(values, centred=centred), **colours}
    artist = canvas.surface(ax, values, **colours)
    is_below, is_above = (values < artist.norm.vmin).any(), (values > artist.norm.vmax).any()
    colour_bar(ax, artist, label, ("neither", "min", "max", "both")[int(is_below) + 2 * int(is_above)])
    ax.set_aspect(canvas.aspect or "auto")
    if canvas.on_sphere:
        _in_degrees(ax)
    elif str(canvas.directions[1].attrs.get("positive")).lower() == "down":
        ax.yaxis.set_inverted(True)


def limits(values: HostArray, *, centred: bool = False) -> dict[str, float]:
    """The range of the colours. About zero it leaves out the largest thousandth, which would wash out the rest."""
    known = values[np.isfinite(values)]
    if not known.size:
        return {"vmin": -1.0, "vmax": 1.0}
    if centred:
        reach = float(np.quantile(np.abs(known), 0.999, method="higher") or np.abs(known).max() or 1)
        return {"vmin": -reach, "vmax": reach}
    return {"vmin": float(known.min()), "vmax": float(known.max())}


def mark(ax: Any, canvas: Canvas, points: HostArray, values: HostArray, ranks: HostArray | None = None) -> None:
    """Sensors at the flat `points`; those on another level are hollow. A few are numbered by `ranks`."""
    from matplotlib.patheffects import withStroke

    x, *rest = canvas.at(points)
    y = rest[0] if rest else values[points]
    is_here = np.isin(points, canvas.shown) if canvas.note else np.ones(len(points), bool)
    size = np.clip(900 / max(len(points), 1), 12, 36)
    faces = np.where(is_here, LINES[1] if canvas.is_line else "white", "none")
    ax.scatter(x, y, size, facecolors=faces, edgecolors="black", linewidths=0.9, zorder=3, clip_on=False, gid="sensors")
    if ranks is not None and len(points) <= _MOST_NUMBERED:
        style = {
            "textcoords": "offset points",
            "fontsize": 8,
            "path_effects": [withStroke(linewidth=2, foreground="w")],
        }
        for rank, *place in zip(ranks, x, y, strict=True):
            ax.annotate(str(rank), place, (4, 4), in_layout=False, **style)


def compare(
    axes: Sequence[Any],
    canvas: Canvas,
    truth: HostArray,
    estimate: HostArray,
    points: HostArray,
    label: str,
    has_data: HostArray | None,
) -> None:
    """Truth and estimate on one scale, and their difference."""
    shared: dict[str, Any] = {} if canvas.is_line else limits(np.stack([truth[canvas.shown], estimate[canvas.shown]]))
    draw(axes[0], canvas, truth, "Truth", label, has_data=has_data, **shared)
    draw(axes[1], canvas, estimate, "Estimate", label, has_data=has_data, **shared)
    draw(axes[2], canvas, estimate - truth, "Error (estimate - truth)", label, centred=True, has_data=has_data)
    mark(axes[1], canvas, points, estimate)
    if canvas.is_line:
        ends = [*axes[0].get_ylim(), *axes[1].get_ylim()]
        for ax in axes[:2]:
            ax.set_ylim(min(ends), max(ends))


def _in_degrees(ax: Any) -> None:
    from matplotlib.ticker import MaxNLocator

    for axis, sides in ((ax.xaxis, "WE"), (ax.yaxis, "SN")):
        axis.set_major_locator(MaxNLocator(7, steps=[1, 2, 3, 6, 10]))
        axis.set_major_formatter(lambda value, _, sides=sides: _degrees(value, sides))
        axis.set_label_text("")


def _degrees(value: float, sides: str) -> str:
    value = round((value + 180) % 360 - 180, 6)
    return f"{abs(value):g}°{'' if value in (0, -180) else sides[int(value > 0)]}"
