"""One self-contained page on a model: its error, its sensors, and checks on data that it has not seen."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..backend import HostArray
from ..model.model import Model
from ..model.sensor_files import rounding_floors
from ..plot.canvas import Canvas, canvas_of
from ..plot.charts import error_curve
from ..plot.drawing import Marks, compare, draw, mark
from ..plot.style import new_axes, require_matplotlib
from ..plot.subject import Subject
from ..selection.error_bars import ErrorBars
from ..studies.curve import SensorCurve, sensor_curve
from .checks import Hindcast, hindcast
from .page import heading, page, paragraph, picture, table
from .thinning import Thinned, thinned

_WIDTH = 8.4
_MOST_EXTRA_SENSORS, _CURVE_POINTS = 20, 14
_FEW_SNAPSHOTS = 30


def report(model: Model, data: Any, *, title: str, settings: Mapping[str, str], options: Mapping[str, Any]) -> str:
    """An HTML page that needs no network and runs no script.

    Parameters
    ----------
    model
        Fitted on all of `data`, with point sensors and POD modes.
    data
        An xarray Dataset. It is read once more, so load it first if it fits in memory.
    title, settings
        Text for the heading, and for the table of settings.
    options
        The keywords that `fit` was given.

    Examples
    --------
    >>> import gpurecon as gr
    >>> data = gr.datasets.cylinder_wake(labelled=True)[["v"]].thin(8)
    >>> report(gr.fit(data, 3), data, title="Wake", settings={}, options={})[:15]
    '<!DOCTYPE html>'
    """
    require_matplotlib()
    if unfit := [name for name in ("basis", "measurement") if options.get(name) is not None]:
        raise ValueError(f"the report is for point sensors and POD modes; fit the model without {' or '.join(unfit)}")
    options = {name: value for name, value in options.items() if name not in ("n_sensors", "target_rmse")}
    writer = _Writer(model, data, options)
    with warnings.catch_warnings():
        # Fewer snapshots or points may have a lower rank, which says nothing about the caller's model.
        warnings.filterwarnings("ignore", "n_modes=.* but the data have rank|.* too few to tell the error")
        parts = [*writer.errors(), *writer.sensors(), *writer.curve(), *writer.check(), *writer.error_bars()]
    described = [paragraph(f"{line}.") for line in model.describe()[1:]]
    return page(title, [*parts, heading("Settings"), table(["setting", "value"], settings.items()), *described])


@dataclass(frozen=True, eq=False)
class _Writer:
    """Each method yields the HTML of one section."""

    model: Model
    data: Any
    options: dict[str, Any]

    def errors(self) -> Iterator[str]:
        known, count, summary = self.model.errors, self.model.observation.size, self.model.summary
        if np.isnan(known.expected).all():
            yield paragraph("The record has too few different snapshots to tell what error to expect.", lead=True)
            return
        rows = self._error_rows
        claims = [
            f"{name} to be off by about {_amount(error, units)}, against {_amount(base, units)}"
            for name, _, units, error, base, *_ in rows
        ]
        sensors = "this sensor" if count == 1 else f"these {count} sensors"
        rival = "the mean alone" if self.model.climatology is None else "the seasonal climatology"
        unseen, hidden = ("data", "stretches of the record") if known.within_runs is None else ("a run", "whole runs")
        claim = f"With {sensors}, on {unseen} that the model has not seen, expect {claims[0]} for {rival}"
        yield paragraph("; ".join([claim, *claims[1:]]) + ".", lead=True)
        columns = [
            "with the sensors",
            rival,
            *["with the sensors, within the known runs"] * (known.within_runs is not None),
        ]
        yield table(
            ["error of", *columns],
            [[label, *(f"{x:.3g}" if x else "0 (rounding)" for x in figures)] for _, label, _, *figures in rows],
        )
        losers = [str(name) for name, _, _, error, base, *_ in rows if error > base]
        yield paragraph(
            f"For {', '.join(losers)}, the sensors do worse than {rival}, which needs none." * bool(losers),
            f"The sensors were chosen for {summary.focus}." * bool(summary.focus),
            f"These are root-mean-square errors (RMSE) over the {'field' if known.everywhere is None else 'focus'},",
            f"{summary.weighting.partition(',')[0]}.",
            f"They come from cross-validation: {hidden} were hidden in turn and rebuilt from the rest.",
            f"With only {summary.n_snapshots} snapshots they are rough." * (summary.n_snapshots < _FEW_SNAPSHOTS),
            f"The climatology is the mean plus harmonics of the {self.model.climatology} cycle, learnt the same way."
            * (self.model.climatology is not None),
        )

    def sensors(self) -> Iterator[str]:
        yield heading("Where the sensors go")
        for subject, canvas in zip(self._subjects, self._canvases, strict=True):
            values, what = subject.backdrop(self.model.basis)
            yield self._map(subject, canvas, values, f"Sensors on {what}", subject.label(), centred=None)
        yield paragraph(
            "Best first. Importance is how much the expected error would rise if that sensor were lost.",
            "The listed sites that were removed follow: the last row goes first, and rmse_after is the error once a "
            "site and those below it are gone." * (self.model.removals is not None),
        )
        frame = self.model.sensor_table()
        for column in frame.filter(regex="^rmse_after"):
            frame[column] = frame[column].map(lambda value: "" if np.isnan(value) else f"{value:.3g}")
        for column in frame.filter(regex="^importance"):
            frame[column] = frame[column].map(lambda value: "not known" if np.isnan(value) else f"{value:.3g}")
            frame.loc[self.model.observation.size :, column] = ""
        yield table(frame.columns, frame.itertuples(index=False))

    def curve(self) -> Iterator[str]:
        yield heading("Error against the number of sensors")
        if isinstance(curve := self._curve, ValueError):
            yield paragraph(f"The curve could not be traced{self._where}: {curve}.")
            return
        count = len(self._error_rows)
        axes = new_axes(count, (_WIDTH if count == 1 else 0.57 * _WIDTH, 3.6), columns=2)
        for ax, (name, _, units, error, *_) in zip(axes, self._error_rows, strict=True):
            error_curve(curve, variable=name, units=units, ax=ax)
            ax.plot(self.model.observation.size, error, "k*", markersize=11)
            ax.set_ylim(top=max(ax.get_ylim()[1], 1.1 * error))
        yield picture(axes[0], "Held-out error against the number of sensors")
        yield paragraph(
            f"By cross-validation{self._where}. The star is this model.",
            "The dashed line is what as many modes leave out when the whole field is known.",
        )

    def check(self) -> Iterator[str]:
        yield heading("A snapshot that was held out")
        try:
            trial = hindcast(self._sample, self._n_refitted)
        except ValueError as error:
            yield paragraph(f"No model could be fitted and tried without the end of the record: {error}.")
            return
        n_times = self._sample.data.sizes["time"]
        errors = [
            f"{subject.variable.name} {_amount(0 if x < floor else x, subject.units)}"
            for subject, x, floor in zip(self._subjects, trial.rmse, self._floors, strict=True)
        ]
        yield paragraph(
            f"A second model, with {trial.model.observation.size} sensors, was fitted on the first {trial.start} of",
            f"the {n_times} snapshots{self._where}. Its mean, modes and sensors never saw the rest.",
            "Random noise of the instruments' stated size was added to its readings."
            * (self.options.get("noise") is not None),
            f"Its RMSE on all that it did not see: {', '.join(errors)}. Below is {self._moment(trial.shown)}.",
        )
        for subject in self._subjects:
            yield self._comparison(subject, trial)

    def error_bars(self) -> Iterator[str]:
        if np.isnan(self.model.errors.expected).all():
            return
        yield heading("Error bars")
        yield paragraph(
            "The standard error to expect at each point, on unseen data and with all sensors working.",
            "Under a transform, it is that of the transformed values." * self.model.space.is_encoded,
        )
        bars = self.model.errors.bars
        for subject, canvas in zip(self._subjects, self._canvases, strict=True):
            yield self._map(
                subject, canvas, subject.on_grid(bars), "Standard error", subject.label(bars), cmap="magma", vmin=0
            )

    def _map(self, subject: Subject, canvas: Canvas, values: HostArray, title: str, label: str, **style: Any) -> str:
        (ax,) = new_axes(1, canvas.size(_WIDTH))
        draw(ax, canvas, values, title, label, **style)
        mark(ax, canvas, Marks.of(self.model, subject.number), values)
        return picture(ax, f"{title}: {label}")

    def _comparison(self, subject: Subject, trial: Hindcast) -> str:
        number, points = subject.number, self._sample.points[subject.number]
        canvas = self._canvases[number]
        if max(strides := self._sample.strides[number]) > 1:
            canvas = canvas_of(subject.layout, number, self.options.get("coords"), 0, strides)
        truth, estimate = fields = np.full((2, subject.variable.size), np.nan)
        fields[:, points] = trial.truth[number].real, trial.estimate[number].real
        marks = Marks.of(trial.model, number)
        sensors = marks._replace(points=points[marks.points])
        axes = new_axes(3, canvas.size(0.75 * _WIDTH))
        compare(axes, canvas, truth, estimate, sensors, subject.label(), subject.has_data)
        return picture(axes[0], f"Truth, estimate and error: {subject.label()}")

    @cached_property
    def _error_rows(self) -> list[tuple[Any, ...]]:
        """For each variable and each output: its name, its label, its units, and then its error figures."""

        def figures(errors: ErrorBars) -> HostArray:
            return np.transpose(
                [known for known in (errors.expected, errors.baseline, errors.within_runs) if known is not None]
            )

        rows = [
            (subject.variable.name, subject.label(), subject.units, *np.where(own < floor, 0, own))
            for subject, own, floor in zip(self._subjects, figures(self.model.errors), self._floors, strict=True)
        ]
        if outputs := self.model.outputs:
            named = zip(outputs.names, outputs.units, figures(outputs.errors), strict=True)
            rows += [(name, f"{name} ({units})" if units else name, units, *own) for name, units, own in named]
        return rows

    @cached_property
    def _floors(self) -> HostArray:
        return rounding_floors(self.model.space, self.model.errors.baseline)

    def _moment(self, index: int) -> str:
        name = f"snapshot {index + 1}"
        if self._dates is None:
            return name
        date = self._dates.values[index]
        text = f"{date:g}" if self._dates.dtype.kind == "f" else str(date).replace("T", " ").partition(".")[0]
        return f"{name} ({self._dates.name} {text.removesuffix(' 00:00:00')})"

    @cached_property
    def _subjects(self) -> list[Subject]:
        return [Subject.of(self.model.space, name) for name in self.model.space.layout.names]

    @cached_property
    def _canvases(self) -> list[Canvas]:
        return [canvas_of(subject.layout, subject.number, self.options.get("coords"), 0) for subject in self._subjects]

    @cached_property
    def _sample(self) -> Thinned:
        return thinned(self.model, self.data, self.options)

    @cached_property
    def _curve(self) -> SensorCurve | ValueError:
        count = self.model.observation.size
        try:
            most = count + min(count, _MOST_EXTRA_SENSORS)
            return sensor_curve(self._sample.data, most, n_counts=_CURVE_POINTS, **self._sample.options)
        except ValueError as error:
            return error

    @property
    def _n_refitted(self) -> int:
        """On fewer points, fewer sensors may keep their distance."""
        placed = [] if isinstance(self._curve, ValueError) else map(len, self._curve.sensors.values())
        return min([self.model.observation.size, *placed])

    @cached_property
    def _dates(self) -> Any:
        along = [coord for name, coord in self._sample.data.coords.items() if name != "_run"]
        return min(along, key=lambda coord: (coord.dtype.kind not in "MO", coord.name != "time"), default=None)

    @property
    def _where(self) -> str:
        taken, size = self._sample.n_points, self.model.space.sites.size
        return f", on a thinned grid of {taken:,} of the {size:,} points" * (taken < size)


def _amount(error: float, units: str) -> str:
    return f"{error:.3g} {units}".strip()
