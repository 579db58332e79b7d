"""`place`, which uses only the basis that it is given."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ..backend import Array, HostArray, backend_of, take, to_host
from ..model.basis import Basis
from ..sensors.candidates import CandidateSet
from ..training.space import Space
from .given_basis import opened_basis, runner_for
from .options import SITE_OPTIONS, Options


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
    known = ("placer", *SITE_OPTIONS, "xp", "seed")
    given = Options.of("place", {"placer": "deim", **options}, known, n_sensors=n_sensors)
    runner, placer = runner_for(basis, given), given.placer_entry
    with runner.active():
        (space, modes), std, is_eligible = opened_basis(basis, runner, given.coords, may_be_batch=True), None, None
        if isinstance(basis, Basis):
            modes = modes if space.scale is None else modes * space.scale
            std, is_eligible = runner.home.asarray(basis.spectrum.std(basis.n_modes, basis.degrees)), _varies(modes)
        else:
            space, modes = _without_land(space, modes)
        candidates = CandidateSet(space, given, is_eligible)
        count = given.n_sensors or max(1, candidates.n_existing, min(modes.shape[-2], candidates.n_open))
        candidates.check_count(count)
        sites = placer.place(candidates.on_modes(modes, std), candidates.constraints_for(placer), count)
        candidates.check_placed(sites, count)
        return candidates.space.sites.points.original(sites)


def _varies(modes: Array) -> HostArray:
    """Whether any of `modes` (K, n) is nonzero at each point. With irrational weights no modes cancel."""
    weights = backend_of(modes).asarray(np.sqrt(np.arange(2, modes.shape[0] + 2)), modes.dtype)
    return to_host(weights @ modes != 0)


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
