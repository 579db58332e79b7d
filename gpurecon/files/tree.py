"""Nested dicts, tuples and arrays as JSON plus plain arrays, so that saving them needs no pickle."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np


def flatten(value: Any, arrays: dict[str, Any], path: str = "") -> Any:
    """`value` as JSON data, in which {"array": name} stands for an entry that is added to `arrays`."""
    if isinstance(value, Mapping):
        return {"dict": [[flatten(key, arrays), flatten(item, arrays, f"{key}")] for key, item in value.items()]}
    if isinstance(value, tuple | list):
        return {"tuple" if isinstance(value, tuple) else "list": [flatten(item, arrays, path) for item in value]}
    if isinstance(value, np.ndarray) and value.dtype.kind in "OT":
        return {"objects": [flatten(item, arrays, path) for item in value.ravel().tolist()], "shape": value.shape}
    if isinstance(value, np.generic | bytes) or hasattr(value, "ndim"):
        # Variables share their mesh.
        is_large = getattr(value, "nbytes", 0) > 2**12
        known = (name for name, array in arrays.items() if array is value) if is_large else iter(())
        name = next(known, f"{len(arrays)}_{path if path.isidentifier() else ''}")
        arrays[name] = value
        return {"scalar" if isinstance(value, np.generic | bytes) else "array": name}
    # Any other object, as an attribute may be, is kept as its text.
    return value if value is None or isinstance(value, str | int | float) else str(value)


def unflatten(tree: Any, arrays: Mapping[str, Any]) -> Any:
    match tree:
        case {"dict": pairs}:
            return {unflatten(key, arrays): unflatten(item, arrays) for key, item in pairs}
        case {"tuple": items}:
            return tuple(unflatten(item, arrays) for item in items)
        case {"list": items}:
            return [unflatten(item, arrays) for item in items]
        case {"objects": items, "shape": shape}:
            return np.fromiter((unflatten(item, arrays) for item in items), object).reshape(shape)
        case {"array": name}:
            return arrays[name]
        case {"scalar": name}:
            return arrays[name][()]
    return tree
