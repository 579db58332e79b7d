"""Pictures in space: a field, sensors, modes, and an estimate beside the truth."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from ..fields import intake
from ..fields.snapshots import variables_of
from ..roles import time_dim
from .drawing import Marks, compare, draw, mark
from .style import axes_for
from .subject import Subject, basis_of, model_of, one_snapshot

_WIDE, _NARROW = 7.5, 5.5


def field(
    values: Any,
    like: Any = None,
    *,
    variable: Any = None,
    snapshot: int = 0,
    level: int = 0,
    part: str = "real",
    coords: Any = None,
    title: str = "",
    centred: bool | None = None,
    ax: Any = None,
    **colours: Any,
) -> Any:
    """Draw a field as a map, or as a line if it has one dimension, and return the axes.

    Parameters
    ----------
    values
        One value for each point, flat or on the grid; snapshots laid out like the training data; or a dict or
        Dataset of those.
    like
        The Model, Reconstruction or Basis whose points these are. Without it every axis of `values` is one of space.
    variable
        Which of several variables; by default the first.
    snapshot, level
        Which snapshot, and which level of a field with more than two dimensions, by position.
    part
        Of complex values: "real", "imag" or "abs".
    coords
        Positions, as for `fit`. Needed to draw a bare array on them. Labelled data bring their own.
    title
        Above the picture.
    centred
        Whether to use a diverging colour map, centred on zero. By default yes, for a field of both signs.
    ax
        The matplotlib or Cartopy axes to draw on; by default those of a new figure.
    **colours
        `cmap`, `vmin` and `vmax`, as in matplotlib.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> field({"depth": np.ones((20, 30))}, ax=Figure().add_subplot()).get_xlabel()
    'axis 1'
    """
    if like is None and intake.is_path(values):
        values, _ = intake.first_taken(values, None, {})
        values, snapshot = values.isel({time_dim(values): snapshot}, drop=True), 0
    subject = (
        Subject.alone(values, variable, part) if like is None else Subject.of(basis_of(like).space, variable, part)
    )
    values = values if like is None else subject.taken(values)
    flat, canvas = subject.flat(values, snapshot), subject.canvas(coords, level)
    (ax,) = axes_for(ax, 1, canvas.size(_WIDE))
    draw(ax, canvas, flat, title, subject.label(values), centred=centred, has_data=subject.has_data, **colours)
    return ax


def sensors(
    model: Any,
    field: Any = None,
    *,
    variable: Any = None,
    snapshot: int = 0,
    level: int = 0,
    part: str = "real",
    coords: Any = None,
    centred: bool | None = None,
    ax: Any = None,
    **colours: Any,
) -> Any:
    """Draw the sensors on a field, and return the axes. Up to 30 are numbered by rank.

    Parameters
    ----------
    model
        A Model or a Reconstruction.
    field
        What to draw beneath, like the `values` of `gpurecon.plot.field`; by default the training mean, or for
        anomalies their spread.
    variable, snapshot, level, part, coords, centred, ax, **colours
        As for `gpurecon.plot.field`. Sensors on another level are hollow.

    Examples
    --------
    >>> import gpurecon as gr
    >>> from matplotlib.figure import Figure
    >>> model = gr.fit(gr.datasets.synthetic_ocean(200, 30), 4)
    >>> sensors(model, ax=Figure().add_subplot()).get_title()
    '4 sensors on the mean field'
    """
    model = model_of(model)
    if not len(model.sensors):
        raise ValueError("this model reads a measurement matrix, so it has no point sensors to draw")
    subject = Subject.of(model.space, variable, part)
    field = None if field is None else subject.taken(field)
    values, what = subject.backdrop(model.basis) if field is None else (subject.flat(field, snapshot), "")
    canvas = subject.canvas(coords, level)
    marks = Marks.of(model, subject.number)
    (ax,) = axes_for(ax, 1, canvas.size(_WIDE))
    count = int(np.count_nonzero(marks.kinds != "removed"))
    title = f"{count} sensor{'s' * (count != 1)}{f' on {what}' * bool(what)}"
    draw(ax, canvas, values, title, subject.label(field), centred=centred, has_data=subject.has_data, **colours)
    mark(ax, canvas, marks, values)
    return ax


def modes(
    basis: Any,
    which: int | Iterable[int] | None = None,
    *,
    variable: Any = None,
    level: int = 0,
    part: str = "real",
    coords: Any = None,
    ax: Any = None,
) -> list[Any]:
    """Draw POD modes, each with its share of the variance, and return a list of their axes.

    Parameters
    ----------
    basis
        A Basis, a Model or a Reconstruction.
    which
        How many of the first modes, or their indices from 0. By default as many as `ax` holds, or else up to 4.
    variable, level, part, coords, ax
        As for `field`, with axes for each mode.

    Examples
    --------
    >>> import gpurecon as gr
    >>> from matplotlib.figure import Figure
    >>> len(modes(gr.pod(gr.datasets.synthetic_ocean(200, 30)), ax=Figure().subplots(2)))
    2
    """
    basis = basis_of(basis)
    if which is None:
        which = min(4, basis.n_modes) if ax is None else int(np.size(ax))
    indices = list(which) if isinstance(which, Iterable) else list(range(which))
    if not indices or not all(0 <= index < basis.n_modes for index in indices):
        raise ValueError(f"the basis has {basis.n_modes} modes, 0 to {basis.n_modes - 1}; got which={which!r}")
    subject = Subject.of(basis.space, variable, part)
    canvas = subject.canvas(coords, level)
    axes = axes_for(ax, len(indices), canvas.size(_NARROW), columns=2)
    for panel, index in zip(axes, indices, strict=True):
        title = (
            f"Mode {index + 1}: {100 * basis.spectrum.values[index] ** 2 / basis.spectrum.total:.3g}% of the variance"
        )
        draw(panel, canvas, subject.on_grid(basis.patterns[index, :]), title, subject.label(), centred=part != "abs")
    return axes


def comparison(
    model: Any,
    truth: Any,
    estimate: Any = None,
    *,
    variable: Any = None,
    snapshot: int = 0,
    level: int = 0,
    part: str = "real",
    coords: Any = None,
    ax: Any = None,
) -> list[Any]:
    """Draw one snapshot, its estimate with the sensors, and the error, and return a list of the three axes.

    Parameters
    ----------
    model
        A Model or a Reconstruction.
    truth
        One snapshot or many, laid out like the training data, with every variable.
    estimate
        Like `truth`; by default what the model makes of the sensors' values in `truth`.
    variable, snapshot, level, part, coords, ax
        As for `field`, with three axes.

    Examples
    --------
    >>> import gpurecon as gr
    >>> from matplotlib.figure import Figure
    >>> X = gr.datasets.synthetic_ocean(200, 30)
    >>> [ax.get_title() for ax in comparison(gr.fit(X[:, :25], 4), X, snapshot=-1, ax=Figure().subplots(3))]
    ['Truth', 'Estimate', 'Error (estimate - truth)']
    """
    model = model_of(model)
    subject, layout = Subject.of(model.space, variable, part), model.space.layout
    truth, coefficients = subject.taken(truth), None
    if estimate is None and model.history:
        with model.space.runner.active():
            series = model.space.read(truth)
            coefficients = model.estimate(series.matrix, series)
    pairs = zip(variables_of(truth, layout, "truth"), layout.variables, strict=True)
    truth = layout.by_variable([one_snapshot(*pair, snapshot) for pair in pairs])
    if coefficients is not None:
        with model.space.runner.active():
            expansion = model.space.expansion(model.patterns, coefficients[:, snapshot, None])
            estimate, snapshot = model.space.field(expansion, is_single=True), 0
    elif estimate is None:
        estimate, snapshot = model.predict(model.measure(truth), check=False), 0
    values = subject.flat(truth, 0), subject.flat(subject.taken(estimate), snapshot)
    canvas = subject.canvas(coords, level)
    axes = axes_for(ax, 3, canvas.size(_NARROW + 1))
    compare(axes, canvas, *values, Marks.of(model, subject.number), subject.label(), subject.has_data)
    return axes
