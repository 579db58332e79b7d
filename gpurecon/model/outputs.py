"""The values of a model's outputs, and their standard errors."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ..backend import HOST, HostArray, moved
from ..fields import labelled
from ..fields.layout import Layout
from ..messages import message
from ..selection.fitted_outputs import FittedOutputs
from ..sensors.readings import Readings
from .estimate import Estimate
from .outages import Outages
from .standard_errors import standard_errors


def required(outputs: FittedOutputs | None) -> FittedOutputs:
    if outputs is None:
        raise ValueError(message("this model has no outputs; fit it with `outputs`"))
    return outputs


def output_values(outputs: FittedOutputs, estimate: Estimate, outages: Outages | None) -> list[HostArray]:
    """(O, T); and with the outputs' `outages`, their standard errors."""
    estimate = moved(estimate, HOST)
    values = [outputs.at(estimate.coefficients)]
    if outages is None:
        return values
    if (screened := estimate.screened) is not None:
        # Calm readings narrow the field's bars, but do not rule out a drift in what the sensors miss of an output.
        estimate = replace(estimate, screened=screened._replace(widening=np.maximum(screened.widening, 1)))
    tables = outputs.space.tables(standard_errors(outages, estimate))
    return [*values, np.concatenate([table.array for table in tables])]


def as_series(outputs: FittedOutputs, values: HostArray, given: Readings, layout: Layout) -> dict[Any, Any]:
    """`values` (O, T) by name, with the labels and the runs that the readings had."""
    labels, series = layout.variables[0].labels, dict[Any, Any]()
    if given.is_single:
        return dict(zip(outputs.names, values[:, 0].tolist(), strict=True))
    if labels is None or not (given.times or given.run_axis):
        return dict(zip(outputs.names, values, strict=True))
    import xarray

    for name, units, row in zip(outputs.names, outputs.units, values, strict=True):
        attrs = {"units": units} if units else {}
        series[name] = xarray.DataArray(row, labelled.in_own_zones(given.times), labels.time_dim, name, attrs)
    return series if given.run_axis is None else replace(given.run_axis, position=0).restored(series, labels.time_dim)
