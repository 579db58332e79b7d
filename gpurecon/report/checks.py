"""A check on snapshots that were held out, by a model fitted without them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..api.fit import fit_model
from ..api.options import Options
from ..backend import HostArray
from ..fields.clock import dated
from ..model.model import Model
from ..training.prepare import opened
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
    outputs = {
        name: one if isinstance(one, dict) else one[:start] for name, one in (options.get("outputs") or {}).items()
    }
    given = Options.of("fit", options | {"outputs": outputs or None}, n_sensors=n_sensors)
    with opened(data.isel(time=slice(start)), given, given.demand) as (snapshots, runner):
        model = fit_model(snapshots, runner, given, with_removals=False)[0]
    later = data.assign_coords(time=data["time"].values).isel(time=slice(start, None))

    readings, generator = {}, np.random.default_rng(options.get("seed", 0))
    for number, name in enumerate((read := model.observation.space.layout).names):
        points = read.points_of(model.sensors, number)[1]
        values = later[name].values[points]
        if options.get("noise") is not None:
            noise = generator.normal(size=values.shape)
            if values.dtype.kind == "c":
                noise = (noise + 1j * generator.normal(size=values.shape)) / 2**0.5
            values = values + options["noise"][name][points, None] * noise
        readings[name] = values
    rebuilt = model.predict(readings, check=False, times=_times(later))
    truth, estimate = ([fields[name].values for name in data] for fields in (later, rebuilt))

    errors = [field - true for field, true in zip(estimate, truth, strict=True)]
    compared = np.sum([np.isfinite(error).sum(axis=0) for error in errors], axis=0)
    if not compared.any():
        raise ValueError("no sensor has a value in the last quarter of the record")
    # The latest is the farthest from all that the model saw; one that is mostly gaps would show little.
    shown = int(np.flatnonzero(compared >= 0.9 * compared.max())[-1])
    rmse = [_rmse(error, options["weights"][name]) for name, error in zip(data, errors, strict=True)]
    truth, estimate = ([field[:, shown] for field in fields] for fields in (truth, estimate))
    return Hindcast(model, start, start + shown, truth, estimate, rmse)


def _times(data: Any) -> Any:
    """The dates if there are any, else the numbers along time."""
    return next((label.values for label in data.coords.values() if dated(label.values)), data["time"].values)


def _rmse(errors: HostArray, weights: HostArray) -> float:
    """Of `errors` (points, times), where they are known."""
    squares = np.abs(errors).astype(float) ** 2
    total = weights @ np.isfinite(squares).sum(axis=1)
    return float(np.sqrt(weights @ np.nansum(squares, axis=1) / total)) if total else np.nan
