"""All the modes that a fit has found: the placers see many, and the model keeps a few."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

from ..backend import Array, Runner, namespace
from ..bases.modes import Decomposition
from .basis import Basis
from .training import Training


class Repertoire:
    """The modes can be most of the memory, so they are weighted in place, and the first `kept` are copied back."""

    def __init__(self, training: Training, found: Decomposition, kept: int) -> None:
        self.spectrum, self.rank = found.spectrum, int(found.modes.shape[0])
        self.kept = min(kept, self.rank)
        self._modes, self._shared = found.modes, Basis.of(training, found, self.kept)
        self._scale = scale = training.space.scale
        if scale is not None:
            xp = namespace(scale)
            # A point of no weight gets no sensor, but its modes must come back.
            self._scale = xp.where(scale > 0, scale, 1e-6 * xp.max(scale))
            Runner.beside(scale).run(_weigh_block, None, points=[self._modes, self._scale], combine=[])

    def weighted(self, count: int) -> tuple[Array, Array]:
        """The first `count` modes in the weighted space, and the standard deviations of their coefficients."""
        modes, home = self._modes[: min(count, self.rank), :], self._shared.space.runner.home
        return modes, home.asarray(self.spectrum.values[: modes.shape[0]] / self._shared.degrees**0.5)

    @cached_property
    def basis(self) -> Basis:
        """With its own copy of the modes, so that the rest can be freed."""
        if self._scale is None and self.kept == self.rank:
            return self._shared
        points = [self._shared.patterns, self._scale]
        (patterns,) = Runner.beside(self._modes).run(_unweigh_block, None, points=points, combine=["join"])
        return replace(self._shared, patterns=patterns)


def _weigh_block(modes: Array, scale: Array) -> tuple[()]:
    modes *= scale
    return ()


def _unweigh_block(modes: Array, scale: Array | None) -> tuple[Array]:
    return (namespace(modes).asarray(modes, copy=True) if scale is None else modes / scale,)
