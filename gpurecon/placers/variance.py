"""Greedy A-optimal placement: each sensor is the one that removes the most variance from the field."""

from __future__ import annotations

from typing import Any

from ..backend import Array, HostArray, Runner, backend_of, column, matmul_few, namespace, sum_of_products
from ..linalg.basics import (
    adjoint,
    cast,
    conj,
    double,
    double_dtype,
    epsilon,
    or_one,
    real,
    real_dtype,
    squared,
    squared_norms,
)
from .candidates import Candidates, Constraints
from .greedy import select


def variance(candidates: Candidates, constraints: Constraints, count: int) -> HostArray:
    """Place on orthonormal modes, whose coefficients have the standard deviations `candidates.std`."""
    return select(lambda candidates: _OnModes(candidates, count), candidates, constraints, count)


def variance_on_covariance(candidates: Candidates, constraints: Constraints, count: int) -> HostArray:
    """Place on a covariance between the candidates, given in place of their modes."""
    return select(lambda candidates: _OnCovariance(candidates, count), candidates, constraints, count)


class _Posterior:
    """S = prior - G'G is the covariance left, and a sensor on row b removes |S b|^2 / (b'S b + v) of its trace.

    The state is that numerator and b'S b for each row. The prior is scaled to a trace of one.
    """

    only_falls = False

    def __init__(self, candidates: Candidates, count: int, trace: Array) -> None:
        modes, backend = candidates.modes, backend_of(candidates.modes)
        self._xp = xp = backend.xp
        self._unit, self._weights = 1 / or_one(trace), candidates.weights
        shape = (*candidates.batch, count * candidates.probes, modes.shape[-2])
        self._gains, self._added = backend.zeros(shape, double_dtype(modes)), 0
        self._share, self._floor = candidates.noise_share / modes.shape[-1], 100 * epsilon(modes) / modes.shape[-1]
        self._assumed_variance = xp.full_like(trace, self._share + self._floor)

    def scores(self, state: tuple[Array, Array], candidates: Candidates) -> Array:
        removed, posterior = state
        return removed / (
            self._xp.abs(posterior) + cast(self._error_variance(candidates.noise_variance), posterior.dtype)
        )

    def add(self, candidates: Candidates, row: Any) -> Array:
        xp, gains = self._xp, self._gains[..., : self._added, :]
        shared, posterior = self._covariance_with(candidates, row, gains)
        stated = None if candidates.noise_variance is None else _at(candidates.noise_variance, row)
        gain = shared / xp.sqrt(xp.abs(posterior) + self._error_variance(stated)[..., None])
        weighted = gain if self._weights is None else gain * self._weights
        removed = real(weighted @ adjoint(gain))
        # The numerator of a row b falls by (g b)* (2 g S - |g|^2 g) b.
        product = self._times_prior(weighted) - (weighted @ adjoint(gains)) @ gains
        self._gains[..., self._added : self._added + 1, :] = gain
        self._added += 1
        self._assumed_variance = xp.maximum(self._assumed_variance - self._share * removed[..., 0], self._floor)
        return xp.concat([gain, 2 * product - removed * gain], axis=-2)

    def downdate(self, state: tuple[Array, Array], directions: Array, candidates: Candidates) -> tuple[Array, Array]:
        along = self._project(cast(directions, candidates.modes.dtype), candidates)
        losses = real(conj(along[..., :1, :]) * along)
        return state[0] - losses[..., 1, :], state[1] - losses[..., 0, :]

    def _error_variance(self, stated: Array | None) -> Array:
        return self._assumed_variance if stated is None else stated * self._unit + self._floor

    def _covariance_with(self, candidates: Candidates, row: Any, gains: Array) -> tuple[Array, Array]:
        """b'S as (..., 1, K), and b'S b as (..., 1, 1)."""
        raise NotImplementedError

    def _times_prior(self, gain: Array) -> Array:
        raise NotImplementedError

    def _project(self, directions: Array, candidates: Candidates) -> Array:
        raise NotImplementedError


class _OnModes(_Posterior):
    def __init__(self, candidates: Candidates, count: int) -> None:
        std, backend = candidates.std, backend_of(candidates.modes)
        prior = backend.ones(candidates.modes.shape[:-1]) if std is None else std**2
        super().__init__(candidates, count, backend.xp.sum(prior, axis=-1, keepdims=True))
        self._prior = (prior * self._unit)[..., None, :]

    def measure(self, candidates: Candidates) -> tuple[Array, ...]:
        dtype, gains = candidates.modes.dtype, self._gains[..., : self._added, :]
        shared = [cast(self._prior.mT, real_dtype(candidates.modes)), cast(gains, dtype)]
        runner = Runner.beside(candidates.modes)
        return runner.run(_block_state, None, points=[candidates.modes], shared=shared, combine=["join", "join"])

    def _covariance_with(self, candidates: Candidates, row: Any, gains: Array) -> tuple[Array, Array]:
        sampled = double(column(candidates.modes, row))
        shared = adjoint(sampled) * self._prior - adjoint(gains @ sampled) @ gains
        return shared, shared @ sampled

    def _times_prior(self, gain: Array) -> Array:
        return gain * self._prior

    def _project(self, directions: Array, candidates: Candidates) -> Array:
        return matmul_few(directions, candidates.modes)


class _OnCovariance(_Posterior):
    """The same with the points themselves as modes, so that each b is a unit vector."""

    def __init__(self, candidates: Candidates, count: int) -> None:
        self._prior = candidates.modes
        xp = namespace(self._prior)
        variances = double(real(xp.linalg.diagonal(self._prior)))
        variances = variances if candidates.weights is None else variances * candidates.weights
        super().__init__(candidates, count, xp.sum(variances, axis=-1, keepdims=True))

    def measure(self, candidates: Candidates) -> tuple[Array, Array]:
        gains = cast(self._gains[..., : self._added, :], self._prior.dtype)
        unit = cast(self._unit, real_dtype(gains))
        left = self._prior
        if self._added:
            left = adjoint(gains) @ (gains / -unit[..., None])
            left += self._prior
        norms = squared_norms(left) if self._weights is None else cast(self._weights, unit.dtype) @ squared(left)
        return norms * unit**2, real(self._xp.linalg.diagonal(left)) * unit

    def _covariance_with(self, candidates: Candidates, row: Any, gains: Array) -> tuple[Array, Array]:
        prior = double(column(self._prior.mT, row)).mT * self._unit[..., None]
        shared = prior - adjoint(column(gains, row)) @ gains
        return shared, column(shared, row)

    def _times_prior(self, gain: Array) -> Array:
        return double(cast(gain, self._prior.dtype) @ self._prior) * self._unit[..., None]

    def _project(self, directions: Array, candidates: Candidates) -> Array:
        return directions


def _block_state(modes: Array, prior: Array, gains: Array) -> tuple[Array, Array]:
    if not gains.shape[-2]:
        sums = matmul_few(namespace(prior).concat([prior.mT**2, prior.mT], axis=-2), squared(modes))
        return sums[..., 0, :], sums[..., 1, :]
    left = prior * modes
    left -= adjoint(gains) @ (gains @ modes)
    return squared_norms(left), real(sum_of_products(conj(modes), left, axis=-2))


def _at(values: Array, row: Any) -> Array:
    """The 1-D `values` at one row, or at one for each basis of a batch, as (..., 1)."""
    return values[row : row + 1] if isinstance(row, int) else namespace(values).take(values, row)[:, None]
