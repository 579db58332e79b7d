"""Low-rank factors of a matrix with gaps, by alternating ridge regressions.

The matrix is `points.mT @ times`: each point's mean, plus K modes, plus each snapshot's mean. Every
array has a leading axis of F folds, which are the same values under different masks.

Each mode is shrunk as in probabilistic PCA, by the noise over its own variance. So a mode that is no
stronger than noise dies away, and there is no penalty to tune.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..backend import Array, backend_of, namespace, to_host
from ..linalg.basics import adjoint, cast, conj, double, epsilon, real, row_squares, squared
from ..linalg.batched import factor_each

# A regression starts from its last solution and the other factor is about to move, so two steps do.
_GRADIENT_STEPS = 2
TOLERANCE = 1e-3
"""Any other stops once the squared error of its solution is about this share of the noise variance."""
_POWER_STEPS = 2
_MOST_SWEEPS = 200
_TINY = 1e-30


@dataclass(frozen=True)
class Factors:
    """A factorisation in the making, with its strongest mode first."""

    points: Array
    """(F, K + 2, n): each point's mean, its K amplitudes, and ones."""
    times: Array
    """(F, K + 2, M): ones, the K temporal factors, and each snapshot's mean."""
    penalties: Array
    """(F, K, 1): the ridge penalty of each mode, for a typical count of values."""
    noise_variance: Array
    """(F, 1, 1): the variance that is left."""

    @property
    def n_modes(self) -> int:
        return int(self.points.shape[1]) - 2

    def product(self) -> Array:
        return self.points.mT @ self.times

    def leading(self, n_modes: int) -> Factors:
        """These factors without their weaker modes."""
        xp = namespace(self.points)
        points, times = (
            xp.concat([side[:, : n_modes + 1, :], side[:, -1:, :]], axis=1) for side in (self.points, self.times)
        )
        return Factors(points, times, self.penalties[:, :n_modes, :], self.noise_variance)


class Factoriser:
    """Fits factors to `values` (n, M), of about unit variance, where `seen` (F, n, M) is true."""

    def __init__(self, values: Array, seen: Array) -> None:
        xp = self.xp = namespace(values)
        n_points, n_times = values.shape
        self.values = values
        self.mask = cast(seen, real(values).dtype)
        self.floor = max(8 * epsilon(values), 1e-7) ** 2
        """The variance below which a fit counts as exact."""
        self.point_counts = xp.sum(self.mask, axis=2)[:, None, :]
        self.time_counts = xp.sum(self.mask, axis=1, keepdims=True)
        self.count = xp.maximum(xp.sum(self.time_counts, axis=2, keepdims=True), 1.0)
        # Pure noise of unit variance has squared singular values up to this (Marchenko-Pastur).
        self.edge = (n_points**0.5 + n_times**0.5) ** 2
        # A penalty is part prior, the same for all, and part doubt about the other factor, which each
        # value adds to. The longer side has the fewer values for each unknown, so it is the doubtful one.
        share = n_points / (n_points + n_times)
        self.point_load = (share, (1 - share) * n_points / self.count)
        """The share of a penalty that every point bears, and the share that each of its values adds."""
        self.point_loads = share + self.point_load[1] * self.point_counts
        self.time_loads = 1 - share + share * n_times / self.count * self.time_counts

    def start(self) -> Factors:
        """The points' and the snapshots' means, with no mode."""
        xp = self.xp
        means = xp.sum(self.values * self.mask, axis=2)[:, None, :] / xp.maximum(self.point_counts, 1.0)
        anomalies = xp.sum((self.values - means.mT) * self.mask, axis=1, keepdims=True)
        points = xp.concat([means, xp.ones_like(means)], axis=1)
        times = xp.concat([xp.ones_like(anomalies), anomalies / (self.time_counts + 1)], axis=1)
        return Factors(points, times, self.count[:, :0, :], xp.ones_like(self.count))

    def extended(self, factors: Factors) -> Factors:
        """The first fold of `factors`, which were fitted to the first of these points at some of these snapshots."""
        xp, backend, (n_points, n_times) = self.xp, backend_of(self.values), self.values.shape
        parts = factors.points, factors.times, factors.penalties, factors.noise_variance
        first, n_fitted = Factors(*(part[:1, ...] for part in parts)), factors.points.shape[2]

        def blank(size: int, ones_at: int) -> Array:
            side = backend.zeros((1, first.n_modes + 2, size), self.values.dtype)
            side[:, ones_at, :] = 1
            return side

        # Each step gains a fixed factor, and an error above the noise would be taken for another mode.
        steps = 2 * _GRADIENT_STEPS + min(first.n_modes, -round(math.log(min(float(xp.max(first.noise_variance)), 1))))
        if first.times.shape[2] < n_times:
            known = self if n_fitted == n_points else Factoriser(self.values[:n_fitted, :], self.mask[:, :n_fitted, :])
            first = known._fit_times(replace(first, times=blank(n_times, 0)), steps)
        if n_fitted < n_points:
            first = replace(first, points=blank(n_points, -1))
            first = self._fit_points(first, self._residual(first), steps)
        return first

    def grow(self, factors: Factors, n_modes: int, rng: np.random.Generator) -> Factors:
        """`factors` with further modes, `n_modes` in all: the leading ones of what is left."""
        xp, residual = self.xp, self._residual(factors)
        draw = rng.standard_normal((self.values.shape[1], n_modes - factors.n_modes))
        directions = backend_of(residual).asarray(draw, residual.dtype)
        for _ in range(_POWER_STEPS):
            directions = xp.linalg.qr(adjoint(adjoint(residual @ directions) @ residual))[0]
        points, times = (
            xp.concat([side[:, :-1, :], new, side[:, -1:, :]], axis=1)
            for side, new in [
                (factors.points, (residual @ directions).mT),
                (factors.times, adjoint(directions)),
            ]
        )
        return replace(factors, points=points, times=times)

    def settle(self, factors: Factors, gain: float) -> tuple[Factors, bool]:
        """Sweep until a sweep removes less than the share `gain` of the misfit; and whether none is left."""
        for _ in range(_MOST_SWEEPS // 2):
            factors, earlier = self._sweep(factors)
            factors, later = self._sweep(factors)
            before, after = np.mean(to_host(self.xp.stack([earlier, later])), axis=(1, 2, 3))
            if after >= (1 - gain) * before or after < gain**4 * self.floor:
                break
        return factors, bool(after < self.floor)

    def time_ridges(self, factors: Factors) -> Array:
        """(F, K + 1, M): the penalties on each snapshot's factors and on its mean."""
        xp = self.xp
        variance = xp.mean(squared(factors.times[:, -1:, :]), axis=2, keepdims=True) + factors.noise_variance
        of_means = xp.broadcast_to(factors.noise_variance / variance, self.time_loads.shape)
        return xp.concat([factors.penalties * self.time_loads, of_means], axis=1)

    def _residual(self, factors: Factors) -> Array:
        residual = factors.product()
        residual -= self.values
        residual *= self.mask
        return residual

    def _sweep(self, factors: Factors) -> tuple[Factors, Array]:
        """Fit the points, then the times. Also returns the mean squared misfit from before."""
        xp = self.xp
        n_points, n_times = self.values.shape
        factors, strengths = _balance(factors)
        residual = self._residual(factors)
        misfit = xp.sum(row_squares(residual), axis=1)[:, None, None]

        def unshrunk(noise_variance: Array) -> Array:
            # The root s of: strength = s - edge noise / (s share of values seen).
            term = 4 * self.edge * n_points * n_times / self.count * noise_variance
            return (strengths + xp.sqrt(strengths**2 + term)) / 2

        modes = xp.sum(strengths / unshrunk(factors.noise_variance), axis=1, keepdims=True)
        spare = self.count - (n_points + n_times) - modes * (n_points + n_times - factors.n_modes)
        noise_variance = xp.maximum(misfit / xp.maximum(spare, self.count / 20), self.floor)
        factors = replace(
            factors, penalties=self.edge * noise_variance / unshrunk(noise_variance), noise_variance=noise_variance
        )
        return self._fit_times(self._fit_points(factors, residual, _GRADIENT_STEPS)), misfit / self.count

    def _fit_points(self, factors: Factors, residual: Array, steps: int) -> Factors:
        xp, points = self.xp, factors.points
        ridge = xp.concat([xp.zeros_like(factors.noise_variance), factors.penalties], axis=1) * self.point_loads
        descending = descent(points[:, :-1, :], factors.times[:, :-1, :], residual, self.mask, ridge, True)
        fitted = _solution(descending, steps, factors.noise_variance * (self.point_counts + 1))
        return replace(factors, points=xp.concat([fitted, points[:, -1:, :]], axis=1))

    def _fit_times(self, factors: Factors, steps: int = _GRADIENT_STEPS) -> Factors:
        xp, times, ridge = self.xp, factors.times, self.time_ridges(factors)
        descending = descent(
            times[:, 1:, :], factors.points[:, 1:, :], self._residual(factors), self.mask, ridge, False
        )
        fitted = _solution(descending, steps, factors.noise_variance * (self.time_counts + 1))
        return replace(factors, times=xp.concat([times[:, :1, :], fitted], axis=1))


def _solution(descending: Iterator[tuple[Array, Array]], steps: int, noise: Array) -> Array:
    """After `steps`, or once each regression is as good as its summed `noise` variance allows."""
    for step, (solution, error) in enumerate(descending, start=1):  # noqa: B007
        # Looking makes a GPU wait, so the few steps of a sweep are taken blindly.
        if step == steps or (step >= _GRADIENT_STEPS and bool(namespace(error).all(error < TOLERANCE * noise))):
            break
    return solution


def descent(
    unknown: Array, known: Array, residual: Array, mask: Array, ridge: Array, by_row: bool
) -> Iterator[tuple[Array, Array]]:
    """Ever better ridge regressions of all rows, or all columns, by preconditioned conjugate gradients.

    A step costs two matrix products, where a direct solve would cost about K of them. With each solution comes the
    squared size of its gradient, which is about the sum of squares that further steps would remove.
    """
    xp = namespace(unknown)

    def gather(weights: Array, matrix: Array) -> Array:
        return weights @ (matrix.mT if by_row else matrix)

    def inner(left: Array, right: Array) -> Array:
        return xp.sum(real(conj(left) * right), axis=-2, keepdims=True) + _TINY

    diagonal = gather(squared(known), mask) + ridge + _TINY
    gradient = gather(conj(known), residual) + ridge * unknown
    direction = gradient / diagonal
    size = inner(direction, gradient)
    while True:
        change = direction.mT @ known if by_row else known.mT @ direction
        change *= mask
        curvature = gather(conj(known), change) + ridge * direction
        length = size / inner(direction, curvature)
        unknown = unknown - length * direction
        gradient -= length * curvature
        scaled = gradient / diagonal
        last_size, size = size, inner(scaled, gradient)
        yield unknown, size
        direction = scaled + size / last_size * direction


def _balance(factors: Factors) -> tuple[Factors, Array]:
    """The same product, with modes that are centred, orthogonal and of equal norm on both sides.

    Also returns the modes' singular values, (F, K, 1).
    """
    xp = namespace(factors.points)
    points, times = factors.points, factors.times
    drifts = xp.mean(times[:, 1:, :], axis=2, keepdims=True)
    point_means = points[:, :1, :] + drifts.mT @ points[:, 1:, :]
    series = times[:, 1:, :] - drifts
    offsets = xp.mean(points[:, 1:-1, :], axis=2, keepdims=True)
    time_means = series[:, -1:, :] + offsets.mT @ series[:, :-1, :]

    orthonormal, triangle = xp.linalg.qr(series[:, :-1, :].mT)
    amplitudes = triangle @ (points[:, 1:-1, :] - offsets)
    precise = double(amplitudes)
    rotation = cast(factor_each("eigh", -(precise @ adjoint(precise)))[1], points.dtype)
    amplitudes = adjoint(rotation) @ amplitudes
    strengths = xp.sqrt(xp.sum(squared(amplitudes), axis=2, keepdims=True)) + epsilon(points)
    roots = xp.sqrt(strengths)
    points = xp.concat([point_means, amplitudes / roots, points[:, -1:, :]], axis=1)
    times = xp.concat([times[:, :1, :], (orthonormal @ rotation).mT * roots, time_means], axis=1)
    return replace(factors, points=points, times=times), strengths
