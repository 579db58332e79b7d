"""The data less their mean, formed one block at a time."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import imul, isub, sub
from typing import Any

import numpy as np

from ..backend import Array, HostArray, Matrix, Runner, along_memory, namespace, take
from ..linalg.basics import adjoint, double, epsilon, is_single, squared
from ..linalg.rank import rank, tolerance


@dataclass(frozen=True, eq=False)
class Anomalies:
    """D = matrix - mean, of complete points. POD decomposes `scale * D`, whose sum of squares is `total`.

    `mean`, `remainder` and `scale` are (n,). The remainder is what rounding took from the mean.
    """

    matrix: Matrix
    runner: Runner
    mean: Array
    remainder: Array
    scale: Array | None
    total: float
    centered: bool
    needs_double: bool = False
    """Whether squares of these values leave the range of their own dtype."""
    varies: HostArray | None = None
    """(n,): a point that is constant has no rounding in its anomalies, however large it is."""

    @property
    def max_rank(self) -> int:
        n_points, n_times = self.matrix.shape
        return min(n_points, n_times - self.centered)

    @property
    def epsilon(self) -> float:
        return epsilon(self.mean)

    @property
    def is_single(self) -> bool:
        return is_single(self.mean)

    def noise_floor(self, largest: float) -> float:
        """The singular value that rounding the data could give, beside a `largest` one."""
        return self._rounded_mean + tolerance(self.epsilon) * largest

    def rank(self, values: Array) -> int:
        """How many of the falling singular `values` stand above that."""
        return rank(values, tolerance(self.epsilon), self._rounded_mean)

    @cached_property
    def _rounded_mean(self) -> float:
        # A matrix of independent errors has the norm of its longest column plus its longest row.
        xp = namespace(self.mean)
        sizes = squared(double(self.mean if self.scale is None else self.mean * self.scale))
        if self.varies is not None and not self.varies.all():
            sizes = xp.where(self.runner.home.asarray(self.varies), sizes, 0.0)
        return float(
            self.epsilon * (float(xp.sum(sizes)) ** 0.5 + (float(xp.max(sizes)) * self.matrix.shape[1]) ** 0.5)
        )

    def run(
        self,
        kernel: Callable[..., tuple[Any, ...]],
        *,
        points: Sequence[Array | None] = (),
        precise: bool = False,
        weighted: bool = True,
        transposed: bool = False,
        **options: Any,
    ) -> tuple[Any, ...]:
        """As `Runner.run`, on blocks of D, which the kernel may overwrite. `transposed` gives blocks of D' instead."""
        # Products with temporal weights that sum to zero cancel the remainder; those over points do not.
        known = [self.mean, self.remainder if transposed or precise else None, self.scale if weighted else None]
        prepared = partial(_on_anomalies, kernel, precise, transposed)
        return self.runner.run(prepared, self.matrix, points=[*known, *points], over_time=transposed, **options)

    def at(self, rows: HostArray) -> Anomalies:
        """Those of the rising `rows` alone, for passes."""
        known = [self.mean, self.remainder, self.scale]
        mean, remainder, scale = (None if values is None else take(values, rows) for values in known)
        matrix = self.matrix.at(self.matrix.rows.keep(rows))
        return replace(self, matrix=matrix, mean=mean, remainder=remainder, scale=scale, varies=None)

    def rows(self, index: HostArray, *, weighted: bool = True) -> Array:
        """The rows `index` of D, in double precision."""
        known = [self.mean, self.remainder, self.scale if weighted else None]
        mean, remainder, scale = (None if values is None else take(values, np.asarray(index)) for values in known)
        block, shared = self.runner.gather(self.matrix, index), [double(mean), remainder, scale]
        if self.runner.fits(8 * block.shape[0] * block.shape[1]):
            return _anomalies(block, *shared)
        # A pass puts what does not fit in a scratch file.
        return Runner.beside(block).run(_anomalies_block, None, points=[block], shared=shared, combine=["join"])[0]


def _anomalies(block: Array, mean: Array, remainder: Array | None, scale: Array | None) -> Array:
    block = along_memory(sub, block, mean[:, None])
    if remainder is not None:
        along_memory(isub, block, remainder[:, None])
    if scale is not None:
        along_memory(imul, block, scale[:, None])
    return block


def _anomalies_block(block: Array, mean: Array, remainder: Array | None, scale: Array | None) -> tuple[Array]:
    return (_anomalies(block, mean, remainder, scale),)


def _on_anomalies(
    kernel: Callable[..., tuple[Any, ...]],
    precise: bool,
    transposed: bool,
    block: Array,
    mean: Array,
    remainder: Array | None,
    scale: Array | None,
    *rest: Any,
) -> tuple[Any, ...]:
    block = _anomalies(block, double(mean) if precise else mean, remainder, scale)
    return kernel(adjoint(block) if transposed else block, *rest)
