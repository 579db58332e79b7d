"""Flat values on a canvas, as a map or a line, and sensors on top."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..backend import HostArray
from .canvas import Canvas
from .globe import is_map
from .style import AS_TEXT, DIVERGING, GAP, LAND, LINES, SEQUENTIAL, colour_bar

_MOST_NUMBERED = 30
_SIGNED = 0.25


def draw(
    ax: Any,
    canvas: Canvas,
    values: HostArray,
    title: str,
    label: str,
    *,
    centred: bool | None = False,
    has_data: HostArray | None = None,
    **colours: Any,
) -> None:
    """`values` (N,) are real. NaN where `has_data` is a gap, and elsewhere land. `colours`: cmap, vmin and vmax.

    With `centred` None, a field of both signs gets a diverging scale, unless colours are given.
    """
    points = canvas.shown.ravel()
    values = values[points]
    centred = not colours and is_signed(values) if centred is None else centred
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
    from matplotlib.colors import ListedColormap

    surface, is_missing = canvas.surface_on(ax), np.isnan(values)
    if not is_map(ax):
        ax.set_facecolor(LAND)
    elif is_missing.any():
        # A map may reach beyond the field, and that is not land.
        surface(ax, np.where(is_missing, 0, np.nan), cmap=ListedColormap([LAND]))
    if has_data is not None and (is_gap := is_missing & has_data[points]).any():
        surface(ax, np.where(is_gap, 0, np.nan), cmap=ListedColormap([GAP]))
    colours = {"cmap": DIVERGING if centred else SEQUENTIAL, **limits(values, centred=centred), **colours}
    artist = surface(ax, values, **colours)
    is_below, is_above = (values < artist.norm.vmin).any(), (values > artist.norm.vmax).any()
    colour_bar(ax, artist, label, ("neither", "min", "max", "both")[int(is_below) + 2 * int(is_above)])
    if is_map(ax):
        return
    ax.set_aspect(canvas.aspect or "auto")
    if canvas.on_sphere:
        _in_degrees(ax)
    elif str(canvas.directions[1].attrs.get("positive")).lower() == "down":
        ax.yaxis.set_inverted(True)


def is_signed(values: HostArray) -> bool:
    """Whether both signs matter, as for a velocity across a stream. A sea a little below 0 °C is not signed."""
    known = values[np.isfinite(values)]
    low, high = np.quantile(known, [0.001, 0.999]) if known.size else (0, 0)
    return bool(min(-low, high) > _SIGNED * max(-low, high))


def limits(values: HostArray, *, centred: bool = False) -> dict[str, float]:
    """The range of the colours. About zero it leaves out the largest thousandth, which would wash out the rest."""
    known = values[np.isfinite(values)]
    if not known.size:
        return {"vmin": -1.0, "vmax": 1.0}
    if centred:
        reach = float(np.quantile(np.abs(known), 0.999, method="higher") or np.abs(known).max() or 1)
        return {"vmin": -reach, "vmax": reach}
    return {"vmin": float(known.min()), "vmax": float(known.max())}


class Marks(NamedTuple):
    """Sensors at the flat `points`, of the `kinds` "new", "installed", "kept" or "removed".

    `true` has the coordinates of listed ones by name, and NaN for the others.
    """

    points: HostArray
    ranks: HostArray
    kinds: HostArray
    true: dict[str, HostArray]

    @classmethod
    def of(cls, model: Any, number: int) -> Marks:
        """Those on the grid of variable `number`. If that has none, all, as far as their coordinates tell."""
        sensors, layout = model.sites, model.space.layout
        read, true = sensors.space.layout, getattr(sensors, "true_positions", None) or {}
        true = {
            name: np.pad(values, (0, sensors.size - len(values)), constant_values=np.nan)
            for name, values in true.items()
        }
        kinds = np.where(np.arange(sensors.size) < getattr(sensors, "n_installed", 0), "installed", "new")
        kinds = np.array(getattr(sensors, "statuses", ()) or kinds)
        beside = [
            layout.names[other] for other in layout.grids[layout.grid_of(number)] if layout.names[other] in read.names
        ]
        if beside:
            which, points = read.points_of(sensors.indices, read.names.index(beside[0]))
        elif (known := sensors.geometry) and (geometry := model.space.geometry):
            grid, which = (
                geometry.at(np.arange(*model.space.rows.offsets[number : number + 2])),
                np.arange(sensors.size),
            )
            positions = grid.positions()
            points = np.array(
                [np.nanargmin(((positions - one[:, None]) ** 2).sum(axis=0)) for one in known.positions().T]
            )
            true = dict(zip(grid.names, known.values, strict=True))
        else:
            which = points = np.empty(0, np.int64)
        return cls(points, which + 1, kinds[which], {name: values[which] for name, values in true.items()})


def mark(ax: Any, canvas: Canvas, marks: Marks, values: HostArray, *, numbered: bool = True) -> None:
    """New sensors are circles, others squares, and removed sites crosses; those on another level are hollow."""
    from matplotlib.patheffects import withStroke

    points, positions = marks.points, canvas.at(marks.points)
    for axis, direction in enumerate(canvas.directions):
        shift = np.nan_to_num(marks.true.get(direction.name, np.nan) - positions[axis])
        positions[axis] = positions[axis] + ((shift + 180) % 360 - 180 if canvas.on_sphere and not axis else shift)
    x, y = (positions[0], values[points]) if canvas.is_line else canvas.placed(ax, positions)
    is_here = np.isin(points, canvas.shown) if canvas.note else np.ones(len(points), bool)
    is_seen, size = np.isfinite(x) & np.isfinite(y), np.clip(900 / max(len(points), 1), 12, 36)
    style: dict[str, Any] = {"edgecolors": "black", "linewidths": 0.9, "zorder": 3, "clip_on": is_map(ax)}
    kinds = [
        ("o", LINES[1] if canvas.is_line else "white", "new", "sensors"),
        *(("s", LINES[4], kind, kind) for kind in ("installed", "kept")),
        ("X", "0.6", "removed", "removed"),
    ]
    handles = []
    for marker, colour, label, gid in kinds:
        if (own := (marks.kinds == label) & is_seen).any():
            faces = np.where(is_here[own], colour, "none")
            handles.append(
                ax.scatter(x[own], y[own], size, marker=marker, facecolors=faces, label=label, gid=gid, **style)
            )
    if (marks.kinds != "new").any() and handles:
        below = {"loc": "upper right", "bbox_to_anchor": (1, 0), "borderaxespad": 0.2 if is_map(ax) else 2}
        ax.legend(handles=handles, **below, ncols=3, fontsize=8, handletextpad=0, columnspacing=0.5, frameon=False)
    if numbered and np.count_nonzero(marks.kinds != "removed") <= _MOST_NUMBERED:
        is_seen &= marks.kinds != "removed"
        style = {
            "textcoords": "offset points",
            "fontsize": 8,
            "path_effects": [withStroke(linewidth=2, foreground="w")],
        }
        for rank, *place in zip(marks.ranks[is_seen], x[is_seen], y[is_seen], strict=True):
            ax.annotate(str(rank), place, (4, 4), in_layout=False, **style)


def compare(
    axes: Sequence[Any],
    canvas: Canvas,
    truth: HostArray,
    estimate: HostArray,
    marks: Marks,
    label: str,
    has_data: HostArray | None,
) -> None:
    """Truth and estimate on one scale, and their difference."""
    centred = is_signed(truth[canvas.shown])
    both = np.stack([truth[canvas.shown], estimate[canvas.shown]])
    shared: dict[str, Any] = {} if canvas.is_line else limits(both, centred=centred)
    draw(axes[0], canvas, truth, "Truth", label, centred=centred, has_data=has_data, **shared)
    draw(axes[1], canvas, estimate, "Estimate", label, centred=centred, has_data=has_data, **shared)
    draw(axes[2], canvas, estimate - truth, "Error (estimate - truth)", label, centred=True, has_data=has_data)
    mark(axes[1], canvas, marks, estimate, numbered=False)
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
