"""Products with a sparse matrix, which the array API lacks."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .namespace import Array, Backend, namespace


class PaddedRows(NamedTuple):
    """A sparse matrix as the `columns` (n, W) and `entries` (n, W, 1) of each row, padded with zeros."""

    columns: Array
    entries: Array

    def __matmul__(self, values: Array) -> Array:
        xp = namespace(values)
        picked = xp.take(values, xp.reshape(self.columns, (-1,)), axis=0)
        return xp.sum(xp.reshape(picked, (*self.columns.shape, -1)) * self.entries, axis=1)


def sparse_on(backend: Backend, matrix: Any, dtype: Any) -> Any:
    """SciPy's CSR `matrix` as something that multiplies matrices on `backend` from the left."""
    if backend.is_host:
        return matrix.astype(dtype)
    lengths = np.diff(matrix.indptr)
    is_entry = np.arange(max(lengths.max(), 1)) < lengths[:, None]
    columns, entries = np.zeros(is_entry.shape, np.int64), np.zeros(is_entry.shape, dtype)
    columns[is_entry], entries[is_entry] = matrix.indices, matrix.data
    return PaddedRows(backend.asarray(columns), backend.asarray(entries[..., None]))
