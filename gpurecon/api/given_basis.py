"""A basis that the caller gives: a Basis, an array of modes, or the name of a generic one."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ..backend import Array, Axis, HostArray, Runner, expand_masked, resolve, to_host
from ..bases import NAMED_BASES
from ..checks import check_name
from ..fields.geometry import geometry_of
from ..fields.layout import Layout, Variable
from ..fields.snapshots import as_array, variables_of, working_dtype
from ..messages import message
from ..model.basis import Basis
from ..training.domain import PLAIN
from ..training.space import Space
from .options import Options


def runner_for(basis: Any, options: Options) -> Runner:
    return Runner.on(resolve(options.xp, basis.patterns if isinstance(basis, Basis) else basis))


def opened_basis(basis: Any, runner: Runner, coords: Any = None, *, may_be_batch: bool = False) -> tuple[Space, Array]:
    """For `place` and `solve`, which have no training data: the basis's space, and its modes as (..., K, n)."""
    home = runner.home
    if isinstance(basis, Basis):
        space, modes = basis.space.on(runner), home.asarray(basis.patterns)
    else:
        basis = as_array(basis, "basis")
        if basis.ndim not in (2, 2 + may_be_batch) or 0 in basis.shape:
            shapes = "(N, K)" + " or (B, N, K)" * may_be_batch
            raise ValueError(f"basis must be a Basis or have shape {shapes}; got {basis.shape}")
        dtype, size = working_dtype(basis), basis.shape[-2]
        layout = Layout((Variable(None, (size,), 1),))
        space = Space(layout, Axis.of([size]), runner, home.zeros(size, dtype), None, (1.0,), None, (PLAIN,))
        modes = home.asarray(basis, dtype).mT
    return space if coords is None else replace(space, coords=geometry_of(space.layout, coords)), modes


def patterns_of(basis: Any, space: Space, n_modes: int | None, generic_size: int) -> Array:
    """(K, n) from the option `basis` of `fit`: a name, a Basis, an (N, K) array or a dict of those."""
    if isinstance(basis, str):
        check_name(basis, "basis", NAMED_BASES)
        basis = _generic(basis, space, generic_size)
    elif isinstance(basis, Basis):
        with basis.space.runner.active():
            basis = expand_masked(basis.patterns, basis.space.rows.is_kept).mT
    elif isinstance(basis, Mapping):
        basis = np.concatenate([to_host(part) for part in variables_of(basis, space.layout, "basis")])
    basis = as_array(basis, "basis")
    if basis.ndim != 2 or basis.shape[0] != space.rows.offsets[-1] or not basis.shape[1]:
        raise ValueError(f"basis must have shape ({space.rows.offsets[-1]}, K); got {tuple(basis.shape)}")
    if n_modes is not None and n_modes > basis.shape[1]:
        raise ValueError(message("`n_modes`={}, but the basis has only {} columns", n_modes, basis.shape[1]))
    return space.patterns_from(basis[:, :n_modes].mT, "basis")


def _generic(name: str, space: Space, size: int) -> HostArray:
    """Each variable's own functions, taken in turn so that the coarsest of all come first."""
    variables, parts = space.layout.variables, []
    for variable, start in zip(variables, space.rows.offsets, strict=False):
        grid = tuple(side for side in variable.grid if side > 1) or (1,)
        parts.append((start, NAMED_BASES[name](grid, min(-(-size // len(variables)), variable.size))))
    if len(parts) == 1:
        return parts[0][1]
    order = np.argsort(np.concatenate([np.arange(part.shape[1]) for _, part in parts]), kind="stable")
    matrix, column = np.zeros((space.rows.offsets[-1], len(order))), 0
    for start, part in parts:
        matrix[start : start + len(part), column : column + part.shape[1]] = part
        column += part.shape[1]
    return matrix[:, order[:size]]
