"""The paper's study: the l2 estimate for each number of modes, number of sensors and placer."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..api.options import DATA_OPTIONS, SITE_OPTIONS, Options, name_of
from ..backend import HostArray, to_host
from ..checks import check_count
from ..fields.snapshots import new_snapshots
from ..messages import keyword, message
from ..training.prepare import opened, prepare
from .sweep_cells import measured
from .sweep_plan import Asked, planned
from .sweep_result import Sweep


def sweep(
    data: Any,
    n_modes: Sequence[int] | HostArray | int | None = None,
    n_sensors: Sequence[int] | HostArray | int | None = None,
    placers: Sequence[str | Callable[..., Any]] | None = None,
    *,
    test: Any = None,
    n_seeds: int = 10,
    **options: Any,
) -> Sweep:
    """The error of the l2 estimate with K modes from P sensors, for each K, P and placer.

    A cell is what `reconstruct(data, P, n_modes=K, placer=placer, solver="l2", test=test)` gives. All cells
    share one POD, and their errors come from coefficients, so no field is built.

    Parameters
    ----------
    data
        As for `fit`.
    n_modes
        The values of K. By default 1 to 6 times K95, below the rank.
    n_sensors
        The values of P. By default 1 to 12 times K95, as far as they fit.
    placers
        Names or callables, as for `placer`. By default "deim", "qr" and, without `cost`, "random".
    test
        Snapshots to rebuild in place of `data`. They have no part in the mean, the modes or the sensors.
    n_seeds
        How often "random" places, with the seeds from `seed` upwards.
    **options
        `method`, `alpha`, and those of `fit` from `xp` on.

    Examples
    --------
    >>> import gpurecon as gr
    >>> result = sweep(gr.datasets.synthetic_ocean(500, 60), [4, 8], [8, 16, 32], ["deim", "random"])
    >>> result.eps2.shape, bool(result.eps2[0, 1, 2] < result.eps2[1, 1, 2])
    ((2, 2, 3), True)
    """
    given = Options.of("sweep", options, ("method", "alpha", *DATA_OPTIONS, *SITE_OPTIONS), solver="l2")
    n_seeds = check_count(n_seeds, "n_seeds")
    asked = Asked(_counts(n_modes, "n_modes"), _counts(n_sensors, "n_sensors"))
    if placers is None:
        placers = ["deim", "qr", "random"] if given.cost is None else ["deim", "qr"]
    cases = for_each_placer(given, placers)
    with opened(data, given, asked.demand) as (snapshots, runner):
        # A mistake in the test data should not wait for the POD.
        unseen = None if test is None else new_snapshots(test, snapshots.layout, snapshots.matrix.dtype).matrix
        training = prepare(snapshots, runner, given, asked.demand)
        plan = planned(training, cases, asked, n_seeds)
        measures = measured(training, plan, unseen and runner.hold(unseen.at(training.space.rows)))

    def over_seeds(reduce: Callable[..., HostArray]) -> dict[str, Any]:
        reduced = {}
        for name, values in measures.items():
            means = np.stack([reduce(runs, axis=0) for runs in np.split(values, np.cumsum(plan.n_runs)[:-1])])
            reduced[name] = means if means.ndim == 3 else snapshots.layout.by_variable(list(np.moveaxis(means, -1, 0)))
        return reduced

    names = tuple(name_of(case.placer) for case in cases)
    k99 = plan.basis.spectrum.found_for(0.99)
    results = {**over_seeds(np.mean), "least": over_seeds(np.min), "most": over_seeds(np.max)}
    return Sweep(names, plan.n_modes, plan.n_sensors, plan.k95, k99, test is not None, **results)


def _counts(values: Any, name: str) -> tuple[int, ...]:
    """Empty for the default."""
    if values is None:
        return ()
    counts = np.atleast_1d(to_host(values)).tolist()
    for count in counts:
        check_count(count, message("each of {}", keyword(name)))
    if not counts or len(set(counts)) < len(counts):
        raise ValueError(f"{name} must list one or more counts, each once; got {values!r}")
    return tuple(counts)


def for_each_placer(given: Options, placers: Sequence[str | Callable[..., Any]]) -> list[Options]:
    if isinstance(placers, str) or callable(placers):
        placers = [placers]
    cases = [replace(given, placer=placer) for placer in placers]
    names = [name_of(case.placer) for case in cases]
    if not names or len(set(names)) < len(names):
        raise ValueError(message("`placers` must list one or more, each with a name of its own; got {}", names))
    return cases
