"""Greedy A-optimal placement: each sensor is the one that removes the most variance from the field."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from ..backend import (
    Array,
    HostArray,
    Runner,
    backend_of,
    column,
    matmul_few,
    namespace,
    one_blas_thread,
    sum_of_products,
    take,
    to_host,
)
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
from .picker import each_basis
from .short_list import SHORT_LIST, ShortList

# With a focus, the short list has this many sites, and four for each sensor.
_LISTED = 60


def variance(candidates: Candidates, constraints: Constraints, count: int) -> HostArray:
    """Place on orthonormal modes, whose coefficients have the standard deviations `candidates.std`."""
    return _place(_OnModes, candidates, constraints, count)


def variance_on_covariance(candidates: Candidates, constraints: Constraints, count: int) -> HostArray:
    """Place on a covariance between the candidates, given in place of their modes.

    If it has further rows, those are the targets, and only their error counts.
    """
    return _place(_OnCovariance, candidates, constraints, count)


def _place(
    kind: type[_OnModes | _OnCovariance], candidates: Candidates, constraints: Constraints, count: int
) -> HostArray:
    """A greedy choice is short-sighted for a few targets. So for those, it only draws up a short list."""
    n_listed, is_short = _LISTED + 4 * count, candidates.is_short_list
    is_worth = is_short or (candidates.has_focus and n_listed * candidates.probes <= SHORT_LIST)
    if not is_worth or constraints.cost is not None:
        return select(lambda candidates: kind(candidates, count), candidates, constraints, count)
    if candidates.batch:
        return each_basis(partial(_place, kind), candidates, constraints, count)
    rule = kind(candidates, count if is_short else n_listed)
    greedy = select(lambda _: rule, candidates, constraints, count if is_short else n_listed)
    sites = np.arange(candidates.n_sites) if is_short else np.sort(greedy)
    among, across, noise = map(to_host, rule.covariances(candidates, sites))
    short_list = ShortList.of(among, across, noise, candidates.probes)
    with one_blas_thread():
        return sites[short_list.best(np.searchsorted(sites, greedy[:count]), constraints.subset(sites))]


class _Posterior:
    """S = prior - G'G is the covariance left. A sensor on row b lowers the error of the targets W by
    |W S b|^2 / (b'S b + v).

    The state is half that numerator, and b'S b, for each row. The prior is scaled to a trace of one.
    """

    only_falls = False

    def __init__(self, candidates: Candidates, count: int, trace: Array, n_rows: int) -> None:
        modes, backend = candidates.modes, backend_of(candidates.modes)
        self._xp = xp = backend.xp
        self._unit = 1 / or_one(trace)
        shape = (*candidates.batch, count * candidates.probes, modes.shape[-2])
        self._gains, self._added = backend.zeros(shape, double_dtype(modes)), 0
        self._share, self._floor = candidates.noise_share / n_rows, 100 * epsilon(modes) / n_rows
        self._assumed_variance = xp.full_like(trace, self._share + self._floor)

    def scores(self, state: tuple[Array, Array], candidates: Candidates) -> Array:
        removed, posterior = state
        return removed / (
            self._xp.abs(posterior) + cast(self._error_variance(candidates.noise_variance), posterior.dtype)
        )

    def add(self, candidates: Candidates, row: Any) -> Array:
        xp, new = self._xp, slice(self._added, self._added + 1)
        # The rows that are still to come are zero. A GPU would copy a slice of a batch before each product.
        is_whole = candidates.batch and backend_of(self._gains).is_gpu
        used = slice(None if is_whole else new.stop)
        shared, posterior = self._covariance_with(candidates, row, self._gains[..., used, :])
        stated = None if candidates.noise_variance is None else _at(candidates.noise_variance, row)
        gain = shared / xp.sqrt(xp.abs(posterior) + self._error_variance(stated)[..., None])
        self._gains[..., new, :], self._added = gain, new.stop
        gains, (weighted, of_field) = self._gains[..., used, :], self._weighted(gain)
        overlaps = weighted @ adjoint(gains)
        fall = real(overlaps[..., new] if of_field is None else of_field @ adjoint(gain))
        self._assumed_variance = xp.maximum(self._assumed_variance - self._share * fall[..., 0], self._floor)
        # The numerator of a row b falls by 2 (g b)* (g W'W S - |W g|^2 g / 2) b.
        overlaps[..., new] *= 0.5
        return xp.concat([self._own(gain), self._times_prior(weighted) - overlaps @ self._own(gains)], axis=-2)

    def measure(self, candidates: Candidates) -> tuple[Array, Array]:
        removed, posterior = self._measured(candidates, self._gains[..., : self._added, :])
        return removed / 2, posterior

    def downdate(self, state: tuple[Array, Array], directions: Array, candidates: Candidates) -> tuple[Array, Array]:
        along = self._project(cast(directions, candidates.modes.dtype), candidates)
        losses = real(conj(along[..., :1, :]) * along)
        return state[0] - losses[..., 1, :], state[1] - losses[..., 0, :]

    def covariances(self, candidates: Candidates, sites: HostArray) -> tuple[Array, Array, Array]:
        """The prior among the rows of `sites` (n, n) and between the targets and them (t, n), and their noise."""
        some = candidates.subset(sites)
        return *self._covariances(double(some.modes), candidates.rows(sites)), self._error_variance(some.noise_variance)

    def _measured(self, candidates: Candidates, gains: Array) -> tuple[Array, ...]:
        raise NotImplementedError

    def _covariances(self, columns: Array, rows: HostArray) -> tuple[Array, Array]:
        raise NotImplementedError

    def _weighted(self, gain: Array) -> tuple[Array, Array | None]:
        """g W'W for the targets; and for the whole field, if that is something else."""
        raise NotImplementedError

    def _own(self, gains: Array) -> Array:
        """As far as the candidates' rows see them."""
        return gains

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
        trace = backend.xp.sum(prior, axis=-1, keepdims=True)
        super().__init__(candidates, count, trace, candidates.n_rows or candidates.modes.shape[-1])
        self._prior, self._focus = (prior * self._unit)[..., None, :], candidates.focus

    def _measured(self, candidates: Candidates, gains: Array) -> tuple[Array, ...]:
        dtype = candidates.modes.dtype
        shared = [cast(self._prior.mT, real_dtype(candidates.modes)), cast(gains, dtype)]
        shared.append(None if self._focus is None else cast(self._focus, dtype))
        runner = Runner.beside(candidates.modes)
        return runner.run(_block_state, None, points=[candidates.modes], shared=shared, combine=["join", "join"])

    def _covariance_with(self, candidates: Candidates, row: Any, gains: Array) -> tuple[Array, Array]:
        sampled = double(column(candidates.modes, row))
        shared = adjoint(sampled) * self._prior - adjoint(gains @ sampled) @ gains
        return shared, shared @ sampled

    def _covariances(self, columns: Array, rows: HostArray) -> tuple[Array, Array]:
        across = self._prior.mT * columns
        return adjoint(columns) @ across, across if self._focus is None else self._focus @ across

    def _weighted(self, gain: Array) -> tuple[Array, Array | None]:
        return (gain, None) if self._focus is None else ((gain @ adjoint(self._focus)) @ self._focus, gain)

    def _times_prior(self, gain: Array) -> Array:
        return gain * self._prior

    def _project(self, directions: Array, candidates: Candidates) -> Array:
        return matmul_few(directions, candidates.modes)


class _OnCovariance(_Posterior):
    """The same with the points themselves as modes, so that each b is a unit vector."""

    def __init__(self, candidates: Candidates, count: int) -> None:
        self._prior, self._weights, backend = candidates.modes, candidates.weights, backend_of(candidates.modes)
        (n_rows, self._size), self._of_field = self._prior.shape[-2:], None
        variances = double(real(backend.xp.linalg.diagonal(self._prior)))
        variances = variances if candidates.weights is None else variances * candidates.weights
        super().__init__(candidates, count, backend.xp.sum(variances, axis=-1, keepdims=True), self._size)
        if n_rows > self._size:
            self._weights = backend.asarray(np.arange(n_rows) >= self._size, "float64")
            self._of_field = 1 - self._weights

    def _measured(self, candidates: Candidates, gains: Array) -> tuple[Array, ...]:
        gains = cast(gains, self._prior.dtype)
        unit = cast(self._unit, real_dtype(gains))
        left = self._prior
        if self._added:
            left = adjoint(gains) @ (self._own(gains) / -unit[..., None])
            left += self._prior
        norms = squared_norms(left) if self._weights is None else cast(self._weights, unit.dtype) @ squared(left)
        return norms * unit**2, real(self._xp.linalg.diagonal(left)) * unit

    def _covariance_with(self, candidates: Candidates, row: Any, gains: Array) -> tuple[Array, Array]:
        # A row of a single square one lies together in memory.
        is_square = self._of_field is None and not candidates.batch
        prior = column(self._prior.mT, row).mT if is_square else adjoint(column(self._prior, row))
        shared = double(prior) * self._unit[..., None] - adjoint(column(gains, row)) @ gains
        return shared, column(shared, row)

    def _covariances(self, columns: Array, rows: HostArray) -> tuple[Array, Array]:
        prior = columns * self._unit
        return take(prior, rows), prior if self._weights is None else prior * self._weights[:, None] ** 0.5

    def _weighted(self, gain: Array) -> tuple[Array, Array | None]:
        weighted = gain if self._weights is None else gain * self._weights
        return weighted, None if self._of_field is None else gain * self._of_field

    def _own(self, gains: Array) -> Array:
        return gains if self._of_field is None else gains[..., : self._size]

    def _times_prior(self, gain: Array) -> Array:
        return double(cast(gain, self._prior.dtype) @ self._prior) * self._unit[..., None]

    def _project(self, directions: Array, candidates: Candidates) -> Array:
        return directions


def _block_state(modes: Array, prior: Array, gains: Array, focus: Array | None) -> tuple[Array, Array]:
    if not gains.shape[-2] and focus is None:
        sums = matmul_few(namespace(prior).concat([prior.mT**2, prior.mT], axis=-2), squared(modes))
        return sums[..., 0, :], sums[..., 1, :]
    left = prior * modes
    if gains.shape[-2]:
        left -= adjoint(gains) @ (gains @ modes)
    return squared_norms(left if focus is None else focus @ left), real(sum_of_products(conj(modes), left, axis=-2))


def _at(values: Array, row: Any) -> Array:
    """The 1-D `values` at one row, or at one for each basis of a batch, as (..., 1)."""
    return values[row : row + 1] if isinstance(row, int) else namespace(values).take(values, row)[:, None]
