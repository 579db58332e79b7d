"""One basis from the modes of several regimes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ..backend import HostArray, to_host
from ..linalg.basics import double, row_squares


def library(bases: Iterable[Any]) -> HostArray:
    """Join the modes of several regimes, so that a sparse solver can pick those a snapshot needs.

    A raw snapshot is its regime's mean plus that regime's modes, and the regime is not known beforehand.
    So the mean of each POD basis becomes a column too. A raw snapshot of any regime is then
    ``library @ coefficients`` with nothing added or subtracted: solve from raw readings, with a `sparsity`
    of one more than the modes a regime needs. An array brings only its own columns, so pass
    ``basis.modes`` to leave a mean out.

    Parameters
    ----------
    bases : sequence
        For each regime a POD basis, or an (N, K) array of any backend, all on the same N points.

    Returns
    -------
    numpy.ndarray
        N rows. The columns are all the modes in the order given, and after them the means that are not
        zero, each scaled to the norm of its regime's modes. Regimes overlap, so the columns are not
        orthogonal. A point that is NaN (land) in any regime is NaN in all columns.

    Examples
    --------
    >>> slow, fast = np.eye(6)[:, :2], np.eye(6)[:, 3:]
    >>> library([slow, fast]).shape
    (6, 5)
    """
    if isinstance(bases, Mapping) or hasattr(bases, "modes") or hasattr(bases, "shape"):
        raise TypeError(f"bases must be a list with one basis for each regime; got a {type(bases).__name__}")
    modes: list[HostArray] = []
    means: list[HostArray] = []
    land: Any = np.False_
    for index, basis in enumerate(bases):
        name, n_points = f"bases[{index}]", len(modes[0]) if modes else None
        modes.append(_numbers(getattr(basis, "modes", basis), name, 2, n_points))
        squares = _squares(modes[-1], name)
        land |= np.isnan(squares)
        if hasattr(basis, "modes"):
            mean = _numbers(basis.mean, f"{name}.mean", 1, len(squares))[:, None]
            # As long as a mode, so that an l1 norm treats both alike.
            if size := np.nansum(of_mean := _squares(mean, f"{name}.mean")):
                means.append(mean * (np.nansum(squares) / modes[-1].shape[1] / size) ** 0.5)
                land |= np.isnan(of_mean)
    if not modes:
        raise ValueError("bases is empty; give one basis for each regime")
    if land.all():
        raise ValueError("no point has values in every regime: each is NaN in at least one of the bases")
    rows = np.empty((sum(part.shape[1] for part in modes + means), len(modes[0])), np.result_type(*modes))
    np.concatenate([part.T for part in modes + means], out=rows)
    rows[:, np.flatnonzero(land)] = np.nan
    return rows.T


def _numbers(values: Any, name: str, ndim: int, n_points: int | None) -> HostArray:
    """`values` as floats on the host, NaN where masked."""
    array = to_host(values)
    if array.dtype.kind not in "biufc" or array.ndim != ndim or array.size == 0:
        wanted = "a POD basis or an (N, K) array" if ndim == 2 else "an (N,) array"
        raise ValueError(f"{name} must be {wanted} of numbers; got shape {array.shape} and dtype {array.dtype}")
    if n_points not in (None, len(array)):
        raise ValueError(f"{name} has {len(array)} points, but the modes before it have {n_points}")
    array = array.astype(np.result_type(array, np.float32), copy=False)
    return np.where(values.mask, np.nan, array) if np.ma.is_masked(values) else array


def _squares(columns: HostArray, name: str) -> HostArray:
    """The sum of squares at each point, NaN where any column is."""
    with np.errstate(all="ignore"):
        squares = row_squares(columns).astype(float)
    # In single precision a square can overflow or vanish.
    if len(doubtful := np.flatnonzero(~((squares > 1e-30) & (squares < np.inf)))):
        if np.isinf(precise := double(columns[doubtful])).any():
            raise ValueError(f"{name} has infinite values; mark points without data by NaN")
        squares[doubtful] = row_squares(precise)
    return squares
