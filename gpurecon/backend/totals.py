"""Putting together the results of a pass as they come in."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeAlias

from .namespace import Array, host_dtype, namespace

Combine: TypeAlias = Literal["sum", "join", "list"]
"""How one result of a kernel is put together: added up in double precision, joined along its last axis, or listed."""


class Totals:
    """Any thread may `join` its own block. `add` is called in the order of the blocks, so that sums repeat."""

    def __init__(self, combine: Sequence[Combine], size: int, empty: Callable[[tuple[int, ...], Any], Array]) -> None:
        self._combine, self._size, self._empty = combine, size, empty
        self._lock = threading.Lock()
        self.values: list[Any] = [[] if how == "list" else None for how in combine]

    def join(self, span: slice, results: Sequence[Any]) -> list[Any]:
        """Store what is joined, and return the rest."""
        for slot, (how, result) in enumerate(zip(self._combine, results, strict=True)):
            if how != "join" or result is None:
                continue
            if span.stop - span.start == self._size:
                self.values[slot] = result
                continue
            with self._lock:
                if self.values[slot] is None:
                    self.values[slot] = self._empty((*result.shape[:-1], self._size), result.dtype)
            self.values[slot][..., span] = result
        return [None if how == "join" else result for how, result in zip(self._combine, results, strict=True)]

    def add(self, results: Sequence[Any]) -> None:
        """Take in sums, and lists of any length."""
        for slot, (how, result) in enumerate(zip(self._combine, results, strict=True)):
            if how == "list" or (result is not None and self.values[slot] is not None):
                self.values[slot] += result
            elif result is not None:
                xp = namespace(result)
                self.values[slot] = xp.astype(result, xp.complex128 if host_dtype(result).kind == "c" else xp.float64)
