"""The error of any estimate inside K modes, from its coefficients alone.

With reference coefficients a, their residual r = x - modes a, and d = a - c, an estimate c has the squared error
|r|^2 + 2 Re(d' modes' r) + d' (modes' modes) d. One pass over the data gives the three sums. That holds for
each variable and under any gaps, and as a is near the best fit, no large terms cancel.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..backend import Array, HostArray, Matrix, backend_of, matmul_like, namespace, take, to_host
from ..linalg.basics import cast, conj, double, real, squared, squared_norms
from ..linalg.batched import factor_each
from ..linalg.masked import in_groups, masked_grams
from ..linalg.rank import tolerance
from ..model.basis import Basis
from ..model.projection import project


@dataclass(frozen=True, eq=False)
class Misfit:
    """Those sums for the T snapshots `times`, in the weighted space, with the V variables on the first axis.

    `reference` is (K, T), `residuals` and `weights` are (V, T), `overlaps` (V, K, T), and `grams` (V, K, K), or
    (V, T, K, K) for snapshots with gaps.
    """

    times: HostArray
    reference: Array
    residuals: Array
    overlaps: Array
    grams: Array
    weights: Array

    def sums(self, estimates: Array) -> HostArray:
        """(2, B, V): the squared errors of B `estimates` (B, K, T), and their weights. A NaN snapshot is left out."""
        xp = namespace(estimates)
        gaps = self.reference - estimates
        is_rebuilt = ~xp.isnan(estimates[:, 0, :])
        squares = []
        for number in range(self.grams.shape[0]):
            gram = self.grams[number, ...]
            pulls = gram @ gaps if gram.ndim == 2 else _reversed(gram @ _reversed(gaps))
            added = xp.sum(real(conj(gaps) * (pulls + 2 * self.overlaps[number, ...])), axis=1)
            squares.append(xp.sum(xp.where(is_rebuilt, added + self.residuals[number, :], 0.0), axis=1))
        weights = cast(is_rebuilt, self.weights.dtype) @ self.weights.mT
        return np.maximum(to_host(xp.stack([xp.stack(squares, axis=1), weights])), 0)

    def projections(self, counts: Sequence[int]) -> Array:
        """(B, K, T): the best fit to the observed values in each of B `counts` of leading modes."""
        backend = backend_of(self.reference)
        xp, is_used = backend.xp, np.arange(self.reference.shape[0]) < np.array(counts)[:, None]
        used, overlaps = backend.asarray(is_used[:, :, None], self.reference.dtype), xp.sum(self.overlaps, axis=0)
        if self.grams.ndim == 3:
            return used * (self.reference + overlaps)
        gram = xp.sum(self.grams, axis=0)
        products = gram @ self.reference.mT[:, :, None] + overlaps.mT[:, :, None]
        fits = xp.zeros_like(used * self.reference)
        for row, count in enumerate(counts):
            if count:
                inverses = factor_each("pinv", gram[:, :count, :count], rtol=tolerance())
                fits[row, :count, :] = (inverses @ products[:, :count, :])[:, :, 0].mT
        return fits


def misfits(basis: Basis, matrix: Matrix, reference: Array | None = None) -> Iterator[Misfit]:
    """For `matrix` at the kept rows: its complete snapshots, then those with gaps, a few at a time.

    `reference` (K, T) saves a pass where the snapshots' coefficients are known.
    """
    if reference is None:
        reference = project(basis.space, basis.patterns, basis.spectrum, basis.degrees, matrix)
    xp = namespace(reference)
    reference = cast(xp.where(xp.isnan(reference), 0, reference), basis.patterns.dtype)
    residuals, overlaps, grams, weights = _summed(basis, matrix, reference, masked=False)
    is_gappy = to_host(xp.isnan(residuals)).any(axis=0)
    if len(times := np.flatnonzero(~is_gappy)):
        at_times = [take(values, times, axis=-1) for values in (double(reference), residuals, overlaps, weights)]
        yield Misfit(times, at_times[0], at_times[1], at_times[2], grams, at_times[3])
    for times in in_groups(np.flatnonzero(is_gappy), basis.n_modes):
        some, known = matrix.at(columns=matrix.columns.keep(times)), take(reference, times, axis=1)
        yield Misfit(times, double(known), *_summed(basis, some, known, masked=True))


def _summed(basis: Basis, matrix: Matrix, reference: Array, *, masked: bool) -> list[Array]:
    space, sums = basis.space, []
    for number, points in enumerate(space.per_variable(basis.patterns, space.mean, space.scale)):
        variable, shared = matrix.kept_of(number), [reference, masked]
        sums.append(
            space.runner.run(_block, variable, points=points, shared=shared, combine=["sum"] * 4, step="scoring")
        )
    return [space.runner.home.xp.stack(list(values)) for values in zip(*sums, strict=True)]


def _block(
    block: Array, modes: Array, mean: Array, scale: Array | None, reference: Array, masked: bool
) -> tuple[Array, ...]:
    xp, weights = namespace(block), backend_of(block).ones(block.shape[0])
    residuals = block - mean[:, None]
    residuals -= matmul_like(residuals, modes.mT, reference)
    if scale is not None:
        residuals *= scale[:, None]
        modes, weights = modes * scale, double(scale) ** 2
    precise = double(modes)
    if masked:
        is_seen = ~xp.isnan(block)
        residuals, modes = double(xp.where(is_seen, residuals, 0)), precise
        grams, weights = masked_grams(precise, is_seen), weights @ cast(is_seen, weights.dtype)
    else:
        grams, weights = conj(precise) @ precise.mT, xp.broadcast_to(xp.sum(weights), (block.shape[1],))
    return squared_norms(double(residuals)), conj(modes) @ residuals, grams, weights


def _reversed(array: Array) -> Array:
    return namespace(array).permute_dims(array, (2, 1, 0))


@dataclass(frozen=True, eq=False)
class ProjectionError:
    """What the paper measures errors against: `mse` (B, V) of full projections, and each variable's `weights`."""

    mse: HostArray
    weights: HostArray
    floor: float
    """The sum of squares that rounding alone could leave."""

    @classmethod
    def of(cls, basis: Basis, sums: HostArray) -> ProjectionError:
        """From the `Misfit.sums` of projections, of which the first is on no modes and is not kept."""
        space, weights = basis.space, sums[1, 0]
        epsilon, xp = float(np.finfo(space.dtype).eps), space.runner.home.xp
        level = float(xp.sum(squared(double(space.mean if space.scale is None else space.mean * space.scale))))
        floor = tolerance(epsilon) ** 2 * sums[0, 0].sum()
        floor += epsilon**2 * level * weights.sum() / space.weight_sums.sum()
        return cls(mean_squares(sums)[1:], weights, float(floor))

    def ratio(self, mse: HostArray, row: HostArray | int) -> HostArray:
        """`mse` (..., V) over that of the projection `row`, all variables pooled; NaN if that is only rounding."""
        error, least = (np.where(self.weights > 0, values, 0) @ self.weights for values in (mse, self.mse[row]))
        return np.asarray(error / np.where(least > self.floor, least, np.nan))


def mean_squares(sums: HostArray) -> HostArray:
    """From `Misfit.sums`; NaN where nothing was observed."""
    return np.asarray(sums[0] / np.where(sums[1] > 0, sums[1], np.nan))
