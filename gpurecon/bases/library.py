"""One basis from the modes of several regimes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ..backend import HostArray, to_host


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
    for index, basis in enumerate(bases):
        name, n_points = f"bases[{index}]", len(modes[0]) if modes else None
        modes.append(_numbers(getattr(basis, "modes", basis), name, 2, n_points))
        if hasattr(basis, "modes"):
            means += _mean_column(_numbers(basis.mean, f"{name}.mean", 1, len(modes[-1])), modes[-1])
    if not modes:
        raise ValueError("bases is empty; give one basis for each regime")
    columns = modes + means
    rows = np.empty((sum(part.shape[1] for part in columns), len(modes[0])), np.result_type(*modes))
    np.concatenate([part.T for part in columns], out=rows)
    land = np.isnan(rows).any(axis=0)
    if land.all():
        raise ValueError("no point has values in every regime: each is NaN in at least one of the bases")
    rows[:, land] = np.nan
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
    if np.ma.is_masked(values):
        array = np.where(values.mask, np.nan, array)
    if np.isinf(array).any():
        raise ValueError(f"{name} has infinite values; mark points without data by NaN")
    return array


def _mean_column(mean: HostArray, modes: HostArray) -> list[HostArray]:
    """The mean as an (N, 1) column as long as a mode, so that an l1 norm treats both alike; none if zero."""
    size, mode_size = (np.sqrt(np.nansum(np.square(np.abs(part), dtype=float))) for part in (mean, modes))
    return [mean[:, None] * (mode_size / np.sqrt(modes.shape[1]) / size)] if size else []
