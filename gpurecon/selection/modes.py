"""All the modes that a fit has found. Placers see many, in the weighted space, and the model keeps a few."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from ..backend import Array, HostArray, Runner, namespace, to_host
from ..decomposition.given import GivenBasis
from ..decomposition.modes import Decomposition
from ..linalg.basics import real_dtype, squared
from ..training.prepare import Training

# The weight of a point that has none. It gets no sensor, but its modes must come back.
_LEAST_SCALE = 1e-6


class WeightedModes:
    """The modes can be most of the memory, so they are weighted in place, and the first `n_kept` are copied back.

    With a `given` basis they are the POD of the data's projection on it.
    """

    def __init__(self, training: Training, found: Decomposition, n_kept: int, given: GivenBasis | None = None) -> None:
        self.spectrum, self.rank, self.given = found.spectrum, int(found.modes.shape[0]), given
        self.n_kept = min(n_kept, self.rank)
        self._modes, self._leading = found.modes, found.oriented(self.n_kept)
        self.coefficients = found.coefficients
        self._std = training.space.runner.home.asarray(self.spectrum.std(self.rank, training.degrees))
        self._scale = scale = training.space.scale
        if scale is not None:
            xp = namespace(scale)
            self._scale = xp.where(scale > 0, scale, _LEAST_SCALE * xp.max(scale))
            Runner.beside(scale).run(_weigh_block, None, points=[self._modes, self._scale], combine=[])

    def leading(self, count: int) -> tuple[Array, Array]:
        """The first `count` modes (K, n), and the standard deviations (K,) of their coefficients."""
        count = min(count, self.rank)
        return self._modes[:count, :], self._std[:count]

    def leverage(self, n_sensors: int, *, of_all: bool) -> Callable[[], HostArray]:
        """A function that gives each row's variance (n,), with no mode louder than the one after `n_sensors`.

        It is high where sensors go, and where they leave errors. Unless `of_all`, it holds only the kept modes.
        """
        modes, scale = (self._modes, None) if of_all else (self.kept.modes, self._scale)
        return partial(_leverage, modes, scale, self.spectrum.values[: modes.shape[0]], n_sensors)

    @cached_property
    def kept(self) -> Decomposition:
        """In the caller's units, and with its own copy of the modes, so that the rest can be freed."""
        if self._scale is None and self.n_kept == self.rank:
            return self._leading
        points = [self._leading.modes, self._scale]
        (modes,) = Runner.beside(self._modes).run(_unweigh_block, None, points=points, combine=["join"])
        return replace(self._leading, modes=modes)

    def subspace(self, count: int) -> tuple[Array, Array]:
        """The patterns (K, n) that an estimate in `count` modes stays inside, and their coefficients (K, M)."""
        if self.given is not None:
            return self.given.patterns, self.given.coefficients
        return self.kept.modes[:count, :], self.kept.coefficients[:count, :]


def whitening(values: HostArray, n_sensors: int) -> HostArray:
    """The squares of singular `values` over that of the one after `n_sensors`, but no more than 1."""
    return np.minimum(values / (values[min(n_sensors, len(values) - 1)] or values[values > 0][-1]), 1) ** 2


def _leverage(modes: Array, scale: Array | None, values: HostArray, n_sensors: int) -> HostArray:
    runner = Runner.beside(modes)
    shared = [runner.home.asarray(whitening(values, n_sensors), real_dtype(modes))]
    return to_host(runner.run(_leverage_block, None, points=[modes, scale], shared=shared, combine=["join"])[0])


def _leverage_block(modes: Array, scale: Array | None, weights: Array) -> tuple[Array]:
    return (weights @ squared(modes if scale is None else modes * scale),)


def _weigh_block(modes: Array, scale: Array) -> tuple[()]:
    modes *= scale
    return ()


def _unweigh_block(modes: Array, scale: Array | None) -> tuple[Array]:
    return (namespace(modes).asarray(modes, copy=True) if scale is None else modes / scale,)
