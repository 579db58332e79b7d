"""`pod`."""

from __future__ import annotations

import sys
from typing import Any

from ..model.basis import Basis
from ..training.options import Demand
from ..training.prepare import opened, prepare
from .counts import modes_asked
from .options import DATA_OPTIONS, Options
from .problem import decompose


def pod(data: Any, n_modes: int | None = None, **options: Any) -> Basis:
    """The proper orthogonal decomposition of `data`.

    Parameters
    ----------
    data
        As for `fit`.
    n_modes
        How many modes to keep. Without it or `energy`, all that stand above rounding.
    **options
        As for `fit`: energy, method, xp, time_axis, run_axis, axes, center, weights, scale, seed, memory, progress.

    Examples
    --------
    >>> import numpy as np
    >>> x, t = np.linspace(0, 6, 200)[:, None], np.linspace(0, 20, 50)
    >>> pod(np.sin(x - t)).modes.shape
    (200, 2)
    """
    given = Options.of("pod", options, ("energy", "method", *DATA_OPTIONS), n_modes=n_modes)
    # Without n_modes or energy, all modes are wanted.
    demand = Demand(given.n_modes or (given.demand.likely_modes if given.energy else sys.maxsize), given.n_modes or 1)
    with opened(data, given, demand) as (snapshots, runner):
        training = prepare(snapshots, runner, given, demand)
        found = decompose(training, lambda spectrum: modes_asked(given, spectrum) or sys.maxsize, given.n_modes)
        return Basis.of(training, found.oriented(found.modes.shape[0]))
