"""The range that a variable declares for its values, and the flags that it keeps outside that range."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..backend import HostArray


def valid_range(attrs: Mapping[Any, Any], packing: Mapping[Any, Any]) -> dict[str, float]:
    """`valid_min` and `valid_max` as unpacked values. Whole numbers on packed data are packed too."""
    names = ("valid_min", "valid_max")
    ends = dict(zip(names, np.ravel(attrs.get("valid_range", [])), strict=False))
    ends |= {name: np.ravel(attrs[name])[0] for name in names if name in attrs}
    if _scale(packing) <= 0:
        return {}
    return {name: float(unpacked(end, packing)) for name, end in ends.items() if end.dtype.kind in "iuf"}


def flags(attrs: Mapping[Any, Any], packing: Mapping[Any, Any]) -> HostArray:
    """Those of the `flag_values`, as declared, that lie outside the valid range and so stand for no value."""
    declared = np.ravel(attrs.get("flag_values", []))
    if not declared.size or declared.dtype.kind not in "iuf":
        return np.empty(0)
    ends, values = valid_range(attrs, packing), unpacked(declared, packing)
    slack = _scale(packing) / 4 * (declared.dtype.kind != "f")
    return declared[
        (values < ends.get("valid_min", -np.inf) - slack) | (values > ends.get("valid_max", np.inf) + slack)
    ]


def unpacked(numbers: Any, packing: Mapping[Any, Any]) -> Any:
    """The values that an attribute's `numbers` stand for."""
    if numbers.dtype.kind == "f":
        return numbers
    if str(packing.get("_Unsigned")).lower() == "true":
        numbers = numbers.astype(numbers.dtype.str.replace("i", "u"))
    return numbers * _scale(packing) + float(np.ravel(packing.get("add_offset", 0))[0])


def _scale(packing: Mapping[Any, Any]) -> float:
    return float(np.ravel(packing.get("scale_factor", 1))[0])
