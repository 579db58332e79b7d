"""Two checks on snapshots that were held out: a model fitted without them, and a seasonal climatology."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..api.fit import fit
from ..backend import HostArray
from ..model.model import Model
from .thinning import Thinned

_HELD_SHARE = 0.25


@dataclass(frozen=True, eq=False)
class Hindcast:
    """The snapshots from `start` on, rebuilt by `model`, which was fitted on those before.

    `rmse` is over all of them; `truth` and `estimate` are the one numbered `shown`. Each list is by variable.
    """

    model: Model
    start: int
    shown: int
    truth: list[HostArray]
    estimate: list[HostArray]
    rmse: list[float]


def hindcast(sample: Thinned, n_sensors: int) -> Hindcast:
    """Fit without the last quarter of the record, and rebuild that from readings with the instruments' noise."""
    data, options = sample.data, sample.options
    observed = sum(np.isfinite(array.values).sum(axis=0) for array in data.values())
    times = np.flatnonzero(observed)
    start = int(times[-max(1, int(_HELD_SHARE * len(times)))])
    model = fit(data.isel(time=slice(start)), n_sensors, **options)
    later = data.isel(time=slice(start, None))

    readings, generator = {}, np.random.default_rng(options.get("seed", 0))
    for number, (name, array) in enumerate(later.items()):
        points = model.space.layout.points_of(model.sensors, number)[1]
        values = array.values[points]
        if options.get("noise") is not None:
            noise = generator.normal(size=values.shape)
            if values.dtype.kind == "c":
                noise = (noise + 1j * generator.normal(size=values.shape)) / 2**0.5
            values = values + options["noise"][name][points, None] * noise
        readings[name] = values
    rebuilt = model.predict(readings, check=False)
    truth, estimate = ([fields[name].values for name in data] for fields in (later, rebuilt))

    errors = [field - true for field, true in zip(estimate, truth, strict=True)]
    compared = np.sum([np.isfinite(error).sum(axis=0) for error in errors], axis=0)
    if not compared.any():
        raise ValueError("no sensor has a value in the last quarter of the record")
    # The latest is the farthest from all that the model saw; one that is mostly gaps would show little.
    shown = int(np.flatnonzero(compared >= 0.9 * compared.max())[-1])
    rmse = [_root_mean(_sums(*pair)) for pair in zip(errors, sample.weights, strict=True)]
    truth, estimate = ([field[:, shown] for field in fields] for fields in (truth, estimate))
    return Hindcast(model, start, start + shown, truth, estimate, rmse)


def climatology_rmse(sample: Thinned, dates: Any) -> list[float] | None:
    """Each variable's error when a snapshot is guessed by the mean of its calendar month in the other years.

    None unless `dates`, a DataArray, hold several months and each of them in more than one year.
    """
    try:
        years, months = dates.dt.year.values, dates.dt.month.values
    except AttributeError:
        return None
    groups = [np.flatnonzero(months == month) for month in np.unique(months)]
    if len(groups) < 2 or any(len(np.unique(years[group])) < 2 for group in groups):
        return None
    errors = []
    for array, weights in zip(sample.data.values(), sample.weights, strict=True):
        sums = np.zeros(2)
        for group in groups:
            values = array.values[:, group].astype(np.result_type(array.dtype, float))
            is_same_year = (years[group, None] == np.unique(years[group])).astype(float)
            totals, counts = (summed @ (1 - is_same_year) for summed in (np.nan_to_num(values), np.isfinite(values)))
            means = totals / np.maximum(counts, 1)
            means[counts == 0] = np.nan
            sums += _sums(values - means[:, is_same_year.argmax(axis=1)], weights)
        errors.append(_root_mean(sums))
    return errors


def _sums(errors: HostArray, weights: HostArray) -> HostArray:
    """The weighted squares of `errors` (points, times), and the weights, where they are known."""
    squares = np.abs(errors).astype(float) ** 2
    return np.array([weights @ np.nansum(squares, axis=1), weights @ np.isfinite(squares).sum(axis=1)])


def _root_mean(sums: HostArray) -> float:
    return float(np.sqrt(sums[0] / sums[1])) if sums[1] else np.nan
