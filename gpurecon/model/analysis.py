"""An analysis: fields, their error maps and any outputs, from a table of reports."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ..backend import Expansion, HostArray, report, to_host
from ..fields import periods
from ..fields.clock import Clock, dated, numbered
from ..fields.geometry import Geometry
from ..fields.intake import is_path
from ..fields.labelled import Times
from ..fields.layout import Layout
from ..linalg.basics import cast
from ..messages import either, message
from ..selection.screen_calibration import LEAST_Z_LIMIT
from ..sensors.reports import COPY, REJECTED, USED, Reports, described
from .conditioning import Conditioning
from .report_kriging import ReportKriging, Sources, interpolated

if TYPE_CHECKING:
    from .model import Model

_NAMED = 5


@dataclass(frozen=True, eq=False, repr=False)
class Analysis:
    """All that `Model.analyse` finds."""

    field: Any
    std: Any
    """The standard error of each value."""
    times: HostArray | None
    """(T,): those of the reports, or the start of each period."""
    outputs: dict[Any, Any]
    outputs_std: dict[Any, Any]
    reports: Any
    """A DataFrame with a row for each value, whose `status` is "used", or says why it was left out."""

    def __repr__(self) -> str:
        counts = ", ".join(f"{count:,} {status}" for status, count in self.reports["status"].value_counts().items())
        count = 1 if self.times is None else len(self.times)
        return f"{count:,} snapshot{'s' * (count != 1)} from {len(self.reports):,} reports: {counts}"


def times_for(times: HostArray | None, layout: Layout, out: Any) -> Times | None:
    """As labels, if the field has any or goes to a NetCDF file."""
    labels = layout.variables[0].labels
    if times is None or (labels is None and not (is_path(out) and str(out).endswith(".nc"))):
        return None
    import xarray

    name = labels.time_dim if labels else "time"
    return {name: xarray.Variable(name, times)}


@dataclass(frozen=True, eq=False)
class Analyser:
    """`reports` get the status "rejected" as it finds that."""

    model: Model
    conditioning: Conditioning
    reports: Reports
    check: bool

    def grouped(self, period: Any) -> tuple[HostArray | None, HostArray, Clock | None]:
        """The snapshots' times, each report's snapshot, and the times at which to take the season."""
        table = self.reports.table
        if "time" not in table:
            if period is not None:
                raise ValueError(message("`period` needs a column of times, which the reports lack"))
            return None, np.zeros(len(table), np.int64), None
        own = table["time"].to_numpy()
        if dated(own[:1]) is None and own.dtype.kind not in "iuf":
            steps, labels = table["time"].factorize()
            return labels.to_numpy(), steps, None
        times, steps = np.unique(own if period is None else periods.starts(own, period), return_inverse=True)
        clock = dated(times) or numbered(times)
        if period is None or (season := self.model.climatology) is None:
            return times, steps, clock
        if clock.year and season.stamp is not None and abs(periods.days_in(period, clock.year) / season.step - 1) < 0.1:
            # Means over such periods were learnt under the date of their start, their middle or their end.
            start = dated(periods.starts(periods.later(times[:1], season.stamp - clock.times[:1]), period))
            assert start is not None
            return times, steps, clock._replace(times=clock.times + season.stamp - start.times)
        middles = np.bincount(steps, (dated(own) or numbered(own)).times) / np.bincount(steps)
        return times, steps, clock._replace(times=middles)

    def __call__(
        self, steps: HostArray, clock: Clock | None, *, with_outputs: bool
    ) -> tuple[list[Expansion], HostArray]:
        """The field and any errors; and (2, O, T), the outputs and theirs."""
        model, conditioning, space = self.model, self.conditioning, self.model.space
        runner, n_times, outputs = space.runner, int(steps.max()) + 1, model.outputs if with_outputs else None
        if not (usable := np.flatnonzero(self.reports.statuses == USED)).size:
            raise ValueError(f"none of the reports can be used: {self.left_out()}")
        harmonics, shape = model.plain_estimation.harmonics(clock, n_times), (n_times, space.rows.size)
        table = runner.empty(shape, space.dtype)
        errors = None if conditioning.bars is None else runner.empty(shape, space.dtype)
        scalars = np.full((2, len(outputs.names) if outputs else 0, n_times), np.nan)
        z_limit = LEAST_Z_LIMIT if model.screen is None else float(model.screen.z_limits.max())
        usable = usable[np.argsort(steps[usable], kind="stable")]
        for time, index in enumerate(np.split(usable, np.cumsum(np.bincount(steps[usable], minlength=n_times))[:-1])):
            report("analysing", time + 1, n_times)
            known = None if harmonics is None or np.isnan(harmonics[0, time]) else harmonics[:, time]
            season = (
                0.0 if known is None else runner.home.asarray(known, space.dtype) @ conditioning.prior.points.season
            )
            mean, variance = runner.home.zeros(space.rows.size) + np.nan, np.nan
            if len(index):
                sources, which = self._sources(index, space.mean + season)
                kriging = ReportKriging(conditioning, sources, known is not None, z_limit if self.check else None)
                mean, variance = kriging.of_field()
                self.reports.statuses[index[kriging.is_rejected[which]]] = REJECTED
                if outputs is not None:
                    scalars[:, :, time] = kriging.of_outputs(outputs, mean + season, known)
            table[time, :] = cast(mean + season, table.dtype)
            if errors is not None:
                errors[time, :] = conditioning.std(variance)
        if outputs is not None:
            scalars = np.stack([outputs.finished(scalars[0]), np.sqrt(scalars[1])])
        return conditioning.expansions(runner.home.zeros((1, n_times)), table, errors), scalars

    def left_out(self) -> str:
        """How many reports were, and which, for each reason."""
        statuses = self.reports.statuses
        masks = {status: statuses == status for status in sorted(set(statuses) - {USED, COPY, "empty"})}
        return "; ".join(
            f"{mask.sum():,} {status}: {described(self.reports.table, mask, _NAMED)}" for status, mask in masks.items()
        )

    def warn(self, n_times: int) -> None:
        if text := self.left_out():
            see = either("full_output=True", "The table of reports")
            warnings.warn(message("reports were left out. {}. {} lists them all", text, see), UserWarning, stacklevel=3)
        if n_times > max(50, len(self.reports.table) / 2):
            text = "most of the {:,} times have a single report; `period` groups them, by month for instance"
            warnings.warn(message(text, n_times), UserWarning, stacklevel=3)

    def _sources(self, index: HostArray, background: Any) -> tuple[Sources, HostArray]:
        """The reports `index`, with those at one position combined by their errors; and the source of each."""
        space, reports, prior = self.model.space, self.reports, self.conditioning.prior
        nodes, weights, numbers = reports.nodes[:, index], reports.weights[:, index], reports.numbers[index]
        values, errors = (reports.table[name].to_numpy()[index] for name in ("value", "error"))
        expected = to_host(interpolated(background, nodes, prior.home.asarray(weights)))
        factors = np.array(space.factors)[numbers]
        for number, domain in enumerate(space.domains):
            if domain.transform:
                own = numbers == number
                values[own], errors[own] = domain.encoded(values[own]), domain.encoded_error(expected[own], errors[own])
        variances = (errors * factors) ** 2
        is_stated = ~np.isnan(variances)
        variances = np.where(
            is_stated, variances, np.median(variances[is_stated]) if is_stated.any() else prior.errors[0]
        )
        _, first, which = np.unique(
            np.concatenate([nodes, weights.round(6)]), axis=1, return_index=True, return_inverse=True
        )
        precisions = 1 / (variances + 1e-12 * (variances.max() or 1.0))
        totals = np.bincount(which := which.ravel(), precisions)
        anomalies = np.bincount(which, (values - expected) * factors * precisions) / totals
        geometry: Geometry = space.geometry  # type: ignore[assignment]
        corners = (
            geometry.at(space.rows.original(nodes[:, first].ravel())).positions().reshape(-1, *nodes[:, first].shape)
        )
        positions = (corners * weights[:, first]).sum(axis=1)
        return Sources(nodes[:, first], weights[:, first], positions, anomalies, 1 / totals * variances.any()), which
