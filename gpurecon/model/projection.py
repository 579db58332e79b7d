"""The coefficients of whole snapshots in orthonormal modes, with a mask for each snapshot that has gaps."""

from __future__ import annotations

from operator import sub

import numpy as np

from ..backend import Array, Matrix, along_memory, backend_of, namespace, take, to_host
from ..decomposition.modes import Spectrum
from ..linalg.basics import conj, double, is_single, real, squared_norms
from ..linalg.batched import solve_each
from ..linalg.masked import in_groups, masked_grams
from ..linalg.rank import unexplained
from ..training.space import Space, refuse_infinity


def project(space: Space, modes: Array, spectrum: Spectrum, degrees: int, matrix: Matrix) -> Array:
    """(K, T) in double precision, for `matrix` at the kept rows."""
    xp = space.runner.home.xp
    points = [modes, space.mean, space.scale]
    matrix = space.runner.hold(matrix)
    (products,) = space.runner.run(_product_block, matrix, points=points, combine=["sum"], step="projecting")
    is_gappy = to_host(~xp.isfinite(products[0, :]))
    if not is_gappy.any():
        return products
    parts = []
    for times in in_groups(np.flatnonzero(is_gappy), modes.shape[0]):
        some = matrix.at(columns=matrix.columns.keep(times))
        grams, sums, energies = space.runner.run(
            _masked_block, some, points=points, combine=["sum"] * 3, step="projecting around gaps"
        )
        if not bool(xp.all(xp.isfinite(energies))):
            raise refuse_infinity(space.layout)
        parts.append(_posterior(grams, sums, energies, spectrum, degrees, float(np.finfo(space.dtype).eps)))
    fitted = take(xp.concat(parts, axis=1), np.maximum(np.cumsum(is_gappy) - 1, 0), axis=1)
    return xp.where(space.runner.home.asarray(is_gappy), fitted, products)


def _posterior(grams: Array, products: Array, energies: Array, spectrum: Spectrum, degrees: int, eps: float) -> Array:
    """Least squares, drawn to the training variances as far as the snapshot's own misfit calls for.

    Plain least squares blows up for a mode that lies mostly in a gap.
    """
    backend, n_modes = backend_of(grams), grams.shape[-1]
    xp, squares = backend.xp, spectrum.values**2
    std = backend.asarray(spectrum.std(n_modes, degrees))
    grams, products = grams * (std[:, None] * std), products.mT[:, :, None] * std[:, None]
    identity, floor = backend.eye(n_modes, grams.dtype), eps * 1e-2 * float(squares[n_modes - 1] / degrees)
    floor = floor + 1e-15 * xp.linalg.diagonal(real(grams))[:, :, None]
    plain = solve_each(grams + floor * identity, products)
    misfit = xp.maximum(energies * (1 - 8 * eps) - xp.sum(real(conj(plain) * products), axis=(1, 2)), 0.0)
    # What the modes miss is not white noise: this share of it lies along its strongest pattern.
    left = unexplained(spectrum.total, squares[:n_modes].sum(), eps)
    share = min(1.0, squares[n_modes] / left) if len(squares) > n_modes and left else 1 / max(n_modes, 10)
    solution = solve_each(grams + (floor + float(share) * misfit[:, None, None]) * identity, products)
    is_empty = xp.sum(xp.linalg.diagonal(real(grams)), axis=-1) == 0
    return xp.where(is_empty, xp.nan, (solution[:, :, 0] * std).mT)


def _product_block(block: Array, modes: Array, mean: Array, scale: Array | None) -> tuple[Array]:
    return (conj(modes if scale is None else modes * scale * scale) @ along_memory(sub, block, mean[:, None]),)


def _masked_block(block: Array, modes: Array, mean: Array, scale: Array | None) -> tuple[Array, ...]:
    xp = namespace(block)
    is_seen = ~xp.isnan(block)
    anomalies = xp.where(is_seen, block - mean[:, None], 0)
    if scale is not None:
        modes, anomalies = modes * scale, anomalies * scale[:, None]
    # Gaps make these systems ill-conditioned, so they are formed in double precision.
    modes, anomalies = double(modes), double(anomalies)
    grams = masked_grams(modes, is_seen, may_subtract=is_single(block))
    return grams, conj(modes) @ anomalies, squared_norms(anomalies)
