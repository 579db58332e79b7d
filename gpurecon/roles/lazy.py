"""Steps on labelled values that read nothing yet, if the values are still in their files."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
import xarray
from xarray.backends import BackendArray
from xarray.core import indexing

from ..backend import HostArray, is_device_array


class _Derived(BackendArray):
    """`read` takes an index for each dimension, and gives a Variable."""

    def __init__(self, read: Callable[[dict[Any, Any]], Any], sizes: dict[Any, int], dtype: np.dtype[Any]) -> None:
        self.read, self.dims, self.shape, self.dtype = read, tuple(sizes), tuple(sizes.values()), dtype

    def __getitem__(self, key: indexing.ExplicitIndexer) -> HostArray:
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.OUTER, self._values)

    def _values(self, key: tuple[Any, ...]) -> HostArray:
        found = self.read(dict(zip(self.dims, key, strict=True)))
        return found.transpose(*self.dims, missing_dims="ignore").values.astype(self.dtype, copy=False)


def is_in_file(values: xarray.Variable) -> bool:
    # xarray has no public word for this.
    return not (values._in_memory or values.chunks or is_device_array(values._data))


def mapped(
    function: Callable[..., Any], values: xarray.Variable, *others: xarray.Variable, removes: Any = None
) -> xarray.Variable:
    """`function(values, *others)` as floats. It works value by value, but for the dimension that it `removes`."""
    sizes = {dim: size for dim, size in values.sizes.items() if dim != removes}
    return _derived(partial(_mapped_part, function, values, others), values, sizes)


def paired(values: xarray.Variable, outer: Any, inner: Any, pairs: HostArray) -> xarray.Variable:
    """The values at `pairs` (2, T) of indices along two dimensions. They run along `outer`."""
    sizes = {dim: size for dim, size in values.sizes.items() if dim != inner} | {outer: pairs.shape[1]}
    return _derived(partial(_paired_part, values, outer, inner, pairs), values, sizes)


def blanked(array: xarray.DataArray, is_blank: xarray.Variable) -> xarray.DataArray:
    """`array` with NaN where `is_blank`."""
    return xarray.DataArray(mapped(xarray.Variable.where, array.variable, ~is_blank), array.coords, name=array.name)


def _derived(read: Callable[[dict[Any, Any]], Any], like: xarray.Variable, sizes: dict[Any, int]) -> xarray.Variable:
    if is_in_file(like):
        data = indexing.LazilyIndexedArray(_Derived(read, sizes, np.result_type(like.dtype, np.float32)))
    else:
        data = read({}).transpose(*sizes).data
    return xarray.Variable(tuple(sizes), data, like.attrs, like.encoding)


def _mapped_part(function: Callable[..., Any], values: Any, others: tuple[Any, ...], index: dict[Any, Any]) -> Any:
    return function(_taken(values, index), *(other.isel(index, missing_dims="ignore") for other in others))


def _paired_part(values: Any, outer: Any, inner: Any, pairs: HostArray, index: dict[Any, Any]) -> Any:
    wanted = pairs[:, index.get(outer, slice(None))]
    if wanted.ndim == 1:
        return _taken(values, index | {outer: wanted[0], inner: wanted[1]})
    parts = [
        _taken(values, index | {outer: first, inner: [pair[1] for pair in group]})
        for first, group in groupby(wanted.T.tolist(), key=lambda pair: pair[0])
    ]
    joined = xarray.Variable.concat(parts or [_taken(values, index | {outer: 0, inner: slice(0)})], inner)
    return xarray.Variable([outer if dim == inner else dim for dim in joined.dims], joined.data)


def _taken(values: xarray.Variable, index: dict[Any, Any]) -> xarray.Variable:
    return values.isel(index).load() if is_in_file(values) else values.isel(index)
