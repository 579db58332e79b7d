"""Charts of energy and error against the numbers of modes and sensors."""

from __future__ import annotations

from itertools import cycle
from typing import Any

import numpy as np

from .style import AS_TEXT, LAND, LINES, SEQUENTIAL, axes_for, chosen, colour_bar
from .subject import basis_of

_SIZE = (6.5, 4.0)
_METRICS = {
    "mse": "mean squared error",
    "eps1": "eps1: MSE over that of K95 modes",
    "eps2": "eps2: MSE over that of K modes",
}
_MOST_TICKS = 10


def spectrum(basis: Any, *, ax: Any = None) -> Any:
    """Draw each mode's share of the variance and the share left after it, and return the axes.

    Parameters
    ----------
    basis
        A Basis, a Model or a Reconstruction.
    ax
        The matplotlib axes to draw on; by default those of a new figure.

    Examples
    --------
    >>> import gpurecon as gr
    >>> from matplotlib.figure import Figure
    >>> spectrum(gr.pod(gr.datasets.synthetic_ocean(200, 30)), ax=Figure().add_subplot()).get_yscale()
    'log'
    """
    basis = basis_of(basis)
    shares = basis.spectrum.values[: basis.n_modes] ** 2 / basis.spectrum.total
    numbers, left = np.arange(1, len(shares) + 1), 1 - np.cumsum(shares)
    # A difference from 1 is rounding error where it is tiny.
    left[left < 100 * np.finfo(basis.space.dtype).eps] = np.nan
    (ax,) = axes_for(ax, 1, _SIZE)
    lines = ax.semilogy(numbers, shares, "o-", markersize=3, color=LINES[0], label="in this mode")
    lines += ax.semilogy(numbers, left, "--", color=LINES[1], label="left after this mode")
    for percent, dashes in ((95, ":"), (99, "-.")):
        if (count := basis.spectrum.modes_for(percent / 100)) <= len(shares):
            lines.append(ax.axvline(count, color=LAND, linestyle=dashes, label=f"K{percent} = {count}"))
    _finish(ax, lines, "mode", "share of the variance")
    return ax


def error_curve(curve: Any, *, variable: Any = None, units: str = "", ax: Any = None) -> Any:
    """Draw the held-out error against the number of sensors, with a line for each placer, and return the axes.

    Parameters
    ----------
    curve
        The result of `sensor_curve`.
    variable
        Which of several variables; by default the first.
    units
        Those of the variable, for the label.
    ax
        The matplotlib axes to draw on; by default those of a new figure.

    Examples
    --------
    >>> import gpurecon as gr
    >>> from matplotlib.figure import Figure
    >>> curve = gr.sensor_curve(gr.datasets.synthetic_ocean(200, 30), 5)
    >>> error_curve(curve, units="K", ax=Figure().add_subplot()).get_ylabel()
    'held-out RMSE (K)'
    """
    errors, projection, name = curve.rmse, curve.projection_rmse, None
    if isinstance(projection, dict):
        name = list(projection)[chosen(list(projection), variable)]
        errors, projection = {placer: curves[name] for placer, curves in errors.items()}, projection[name]
    (ax,) = axes_for(ax, 1, _SIZE)
    lines = []
    for (placer, values), colour, marker in zip(errors.items(), cycle(LINES), cycle("os^vD<>")):
        style = {"color": colour, "marker": marker, "markersize": 4, "markevery": max(1, len(values) // 30)}
        lines += ax.plot(curve.n_sensors, values, label=placer, **style)
    lines += ax.plot(curve.n_sensors, projection, "--", color=LAND, label="projection on as many modes")
    values = np.concatenate([*errors.values(), projection])
    if np.nanmax(values) > 20 * np.nanmin(values) > 0:
        ax.set_yscale("log")
    else:
        ax.set_ylim(bottom=0)
    _finish(ax, lines, "sensors", f"held-out RMSE{f' of {name}' * (name is not None)}{f' ({units})' * bool(units)}")
    return ax


def sweep_maps(sweep: Any, metric: str = "eps2", *, variable: Any = None, ax: Any = None) -> list[Any]:
    """Draw an error over the numbers of modes and sensors, for each placer on one scale, and return a list of axes.

    Parameters
    ----------
    sweep
        The result of `sweep`. Cells without a value are grey.
    metric
        "mse", "eps1" or "eps2".
    variable
        For "mse", which of several variables; by default the first.
    ax
        Matplotlib axes for each placer; by default those of a new figure.
    """
    if metric not in _METRICS:
        raise ValueError(f"unknown metric {metric!r}; use one of {', '.join(_METRICS)}")
    axes = axes_for(ax, len(sweep.placers), (4.8, 3.6), columns=2)
    from matplotlib.colors import LogNorm

    errors, label = getattr(sweep, metric), _METRICS[metric]
    if isinstance(errors, dict):
        name = list(errors)[chosen(list(errors), variable)]
        errors, label = errors[name], f"{label} of {name}"
    known = errors[np.isfinite(errors) & (errors > 0)]
    low, high = (known.min(), known.max()) if known.size else (1.0, 1.0)
    # With about as many modes as sensors the error can explode, which would leave all other cells one colour.
    top = max(min(high, 100 * low) if metric == "eps2" else high, 1.01 * low)
    norm = LogNorm(low, top, clip=True)
    for panel, placer, values in zip(axes, sweep.placers, errors, strict=True):
        image = panel.imshow(np.clip(values, low, high), SEQUENTIAL, norm, aspect="auto", origin="lower")
        image.set_interpolation("nearest")
        panel.set(facecolor=LAND, xlabel="sensors, P", ylabel=f"modes, K (K95 = {sweep.k95})")
        panel.set_title(str(placer), **AS_TEXT)
        for axis, counts in ((panel.xaxis, sweep.n_sensors), (panel.yaxis, sweep.n_modes)):
            ticks = range(0, len(counts), -(-len(counts) // _MOST_TICKS))
            axis.set_ticks(ticks, [str(counts[tick]) for tick in ticks])
        colour_bar(panel, image, label, "max" if high > top else "neither")
    return axes


def _finish(ax: Any, lines: list[Any], across: str, up: str) -> None:
    ax.set_xlabel(across)
    ax.set_ylabel(up, **AS_TEXT)
    ax.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)
    ax.grid(alpha=0.25)
    for text in ax.legend(lines, [line.get_label() for line in lines], frameon=False).get_texts():
        text.set(**AS_TEXT)
