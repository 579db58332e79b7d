"""A Basis, or the caller's own modes, as `place` and `solve` see it."""

from __future__ import annotations

from typing import Any

from ..backend import Array, Axis, Runner, is_device_array, resolve, unmasked
from ..fields.layout import Layout, Variable
from ..fields.snapshots import as_array, working_dtype
from .basis import Basis
from .settings import Settings
from .space import Space


def runner_for(basis: Any, settings: Settings) -> Runner:
    return Runner.on(resolve(settings.xp, basis.patterns if isinstance(basis, Basis) else basis))


def opened_basis(basis: Any, runner: Runner, *, may_be_batch: bool) -> tuple[Space, Array]:
    """The basis's space, and its modes as (..., K, n)."""
    home = runner.home
    if isinstance(basis, Basis):
        return basis.space.on(runner), home.asarray(basis.patterns)
    basis = as_array(basis, "basis")
    if basis.ndim not in (2, 2 + may_be_batch) or 0 in basis.shape:
        shapes = "(N, K)" + " or (B, N, K)" * may_be_batch
        raise ValueError(f"basis must be a Basis or have shape {shapes}; got {basis.shape}")
    dtype, size = working_dtype(basis), basis.shape[-2]
    space = Space(Layout((Variable(None, (size,), 1),)), Axis.of([size]), runner, home.zeros(size, dtype), None, (1.0,))
    return space, home.asarray(basis if is_device_array(basis) else unmasked(basis), dtype).mT
