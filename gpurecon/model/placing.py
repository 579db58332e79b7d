"""`place`, which uses only the basis that it is given."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ..backend import Array, HostArray, take, to_host
from .basis import Basis
from .constraints import Ground
from .settings import CONSTRAINTS, Settings
from .space import Space
from .with_basis import opened_basis, runner_for


def place(basis: Any, n_sensors: int | None = None, **options: Any) -> HostArray:
    """Choose sensors for a basis.

    Parameters
    ----------
    basis
        A `Basis`, an (N, K) array, or a batch (B, N, K). Rows of NaN get no sensor.
    n_sensors
        Any number, above K too; K by default.
    **options
        `placer` ("deim" by default), `coords`, `allowed`, `existing`, `min_distance`, `cost`, `noise`, `xp` and
        `seed`, as for `fit`.

    Returns
    -------
    ndarray
        Rows of the basis, best first: (P,), or (B, P) for a batch.

    Examples
    --------
    >>> place([[1.0, 0.0], [3.0, 1.0], [0.0, 2.0]], 2)
    array([1, 2])
    """
    known = ("placer", *CONSTRAINTS, "xp", "seed")
    settings = Settings.of("place", {"placer": "deim", **options}, known, n_sensors=n_sensors)
    runner = runner_for(basis, settings)
    with runner.active():
        (space, modes), spread, is_eligible = opened_basis(basis, runner, may_be_batch=True), None, None
        if not isinstance(basis, Basis):
            space, modes = _without_land(space, modes)
        elif space.scale is None:
            spread, is_eligible = basis.spread(runner.home), basis.varies
        else:
            spread, is_eligible = basis.spread(runner.home), basis.varies & (to_host(space.scale) > 0)
            modes = modes * space.scale
        ground = Ground(space, settings, is_eligible)
        count = settings.n_sensors or max(1, len(ground.constraints.existing), min(modes.shape[-2], ground.n_open))
        ground.check_count(count)
        sites = settings.placing.place(ground.candidates(modes, spread), ground.constraints, count)
        ground.check_placed(sites, count)
        return space.sites.places.original(sites)


def _without_land(space: Space, modes: Array) -> tuple[Space, Array]:
    """The caller's own `modes` (..., K, N) less their rows of NaN, laid out for a placer."""
    home = space.runner.home
    with np.errstate(all="ignore"):
        sums = to_host(home.ones((1, modes.shape[-2]), modes.dtype) @ modes).reshape(-1, modes.shape[-1])
    if not (is_whole := np.isfinite(sums).all(axis=0)).all():
        if not bool(home.xp.all(home.xp.isnan(take(modes, np.flatnonzero(~is_whole), axis=-1)))):
            raise ValueError(
                "basis has inf, or NaN in part of a row; only whole rows of NaN (points without data) will do"
            )
        modes = take(modes, np.flatnonzero(is_whole), axis=-1)
        space = replace(space, rows=space.rows.keep(np.flatnonzero(is_whole)))
    return space, space.runner.contiguous(modes)
