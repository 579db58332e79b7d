"""Matrices that the caller gives in place of POD modes or of point sensors."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..backend import Array, HostArray, namespace, spread_out, take, to_host
from ..bases import NAMED_BASES
from ..bases.modes import Decomposition, Spectrum
from ..checks import check_name
from ..fields.snapshots import as_array, variables_of
from ..linalg.basics import adjoint, cast, conj, is_complex
from ..linalg.decompose import gram_svd
from .basis import Basis
from .space import Space
from .training import Training


@dataclass(frozen=True, eq=False)
class GivenBasis:
    """`patterns` (K, n), the snapshots' least-squares `coefficients` (K, M), and the POD of that projection."""

    name: str
    patterns: Array
    coefficients: Array
    decomposition: Decomposition


def given_basis(basis: Any, training: Training, n_modes: int | None, default_size: int) -> GivenBasis:
    """`basis` is a name, a Basis, an (N, K) array or a dict of those. A named one has `default_size` functions."""
    space, name = training.space, basis if isinstance(basis, str) else "given"
    if isinstance(basis, str):
        check_name(basis, "basis", NAMED_BASES)
        basis = _named(basis, space, n_modes or default_size)
    elif isinstance(basis, Basis):
        basis = spread_out(basis.patterns, basis.space.rows.is_kept).mT
    elif isinstance(basis, Mapping):
        basis = np.concatenate([to_host(part) for part in variables_of(basis, space.layout, "basis")])
    basis = as_array(basis, "basis")
    if basis.ndim != 2 or basis.shape[0] != space.rows.offsets[-1] or not basis.shape[1]:
        raise ValueError(f"basis must have shape ({space.rows.offsets[-1]}, K); got {tuple(basis.shape)}")
    if n_modes is not None and n_modes > basis.shape[1]:
        raise ValueError(f"n_modes={n_modes}, but the basis has only {basis.shape[1]} columns")
    patterns = on_kept_rows(basis[:, :n_modes].mT, space, "basis")

    anomalies = training.anomalies
    gram, products = anomalies.run(_project_block, points=[patterns, space.scale], combine=["sum", "sum"], precise=True)
    xp = namespace(gram)
    lengths, turn = gram_svd(gram)
    if not (rank := int(xp.count_nonzero(lengths > 1e-6 * lengths[0]))):
        raise ValueError("basis is zero at every point that has data")
    whitening = turn[:, :rank] / lengths[:rank]
    inside = adjoint(whitening) @ products
    left, values, right = xp.linalg.svd(inside, full_matrices=False)
    sizes: HostArray = to_host(values)
    count = max(1, int((sizes > anomalies.noise_floor(sizes[0])).sum()))
    modes = cast((whitening @ left[:, :count]).mT, patterns.dtype) @ patterns
    spectrum = Spectrum(sizes[:count], anomalies.total, count)
    found = Decomposition(modes, values[:count, None] * right[:count, :], spectrum, f"within the {name} basis")
    return GivenBasis(name, patterns, whitening @ inside, found)


def measurement_matrix(matrix: Any, space: Space) -> Array:
    """(P, n). The columns of points without data are ignored."""
    matrix = as_array(matrix, "measurement")
    if space.layout.container != "array":
        raise ValueError("measurement needs the field as one array; stack the variables' points")
    if matrix.ndim != 2 or matrix.shape[1] != space.rows.offsets[-1] or not matrix.shape[0]:
        raise ValueError(f"measurement must have shape (P, {space.rows.offsets[-1]}); got {tuple(matrix.shape)}")
    return on_kept_rows(matrix, space, "measurement")


def on_kept_rows(values: Array, space: Space, name: str) -> Array:
    """A copy of `values` (K, N) at the kept rows, in the space's dtype and on its device."""
    home = space.runner.home
    values = take(home.asarray(values), space.rows.original(np.arange(space.rows.size)), axis=1)
    if is_complex(values) and space.dtype.kind != "c":
        raise ValueError(f"{name} is complex, but the data are real; use real functions, or complex data")
    if not bool(home.xp.all(home.xp.isfinite(values))):
        raise ValueError(f"{name} has NaN or inf at points that have data")
    return space.runner.contiguous(home.asarray(values, space.dtype))


def _named(name: str, space: Space, size: int) -> HostArray:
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


def _project_block(block: Array, patterns: Array, scale: Array | None) -> tuple[Array, Array]:
    patterns = cast(patterns, block.dtype)
    patterns = patterns if scale is None else patterns * scale
    return conj(patterns) @ patterns.mT, conj(patterns) @ block
