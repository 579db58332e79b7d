"""The caller's own solver."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..backend import Array, backend_of, namespace, take, to_host
from ..linalg.masked import unique_columns


def custom(solve: Callable[[Array, Array], Array], sensing: Array, readings: Array) -> Array:
    """`solve(sensing, readings)` never sees NaN: it is called once for each set of working sensors."""
    backend, n_modes = backend_of(sensing), sensing.shape[1]
    masks, which = unique_columns(to_host(namespace(readings).isnan(readings)))
    parts = []
    for number, is_down in enumerate(masks):
        up, times = np.flatnonzero(~is_down), np.flatnonzero(which == number)
        part = backend.zeros((n_modes, len(times)), sensing.dtype)
        if len(up):
            part = backend.asarray(solve(take(sensing, up), take(take(readings, up), times, axis=1)), sensing.dtype)
        if part.shape != (n_modes, len(times)):
            raise ValueError(f"the solver must return shape {(n_modes, len(times))}; it returned {part.shape}")
        parts.append(part)
    return take(backend.xp.concat(parts, axis=1), np.argsort(np.argsort(which, kind="stable")), axis=1)
