"""A run of flat indices as a few slices, so that an array can be read in C order without being flattened."""

from __future__ import annotations

import math
from collections.abc import Iterator


def boxes(shape: tuple[int, ...], start: int, stop: int) -> Iterator[tuple[slice, ...]]:
    """The few boxes of `shape` that hold just the flat indices from `start` to `stop`, in order."""
    layer = math.prod(shape[1:])
    while start < stop:
        first, offset = divmod(start, layer)
        whole = 0 if offset else (stop - start) // layer
        if whole:
            yield (slice(first, first + whole), *(slice(0, size) for size in shape[1:]))
            start += whole * layer
        else:
            end = min(layer, stop - first * layer)
            for box in boxes(shape[1:], offset, end):
                yield (slice(first, first + 1), *box)
            start = first * layer + end
