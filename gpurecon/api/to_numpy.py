"""`to_numpy`."""

from __future__ import annotations

from typing import Any

from ..backend import to_host
from ..fields import labelled


def to_numpy(result: Any) -> Any:
    """An array of any backend as a NumPy array; likewise each entry of a dict, Dataset or tuple.

    Examples
    --------
    >>> to_numpy({"u": [1.0, 2.0]})
    {'u': array([1., 2.])}
    """
    if isinstance(result, dict) or labelled.is_dataset(result):
        return {name: to_numpy(value) for name, value in result.items()}
    if isinstance(result, tuple):
        return tuple(map(to_numpy, result))
    return to_host(result.data if labelled.is_dataarray(result) else result)
