"""`pod` and the Basis that it returns."""

from __future__ import annotations

import sys
import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..backend import Array, Backend, HostArray, spread_out, to_host
from ..bases.modes import Decomposition, Spectrum, orient
from ..checks import check_count
from ..linalg.basics import cast
from .projection import project
from .settings import DATA_OPTIONS, Settings
from .space import Space
from .training import Training, opened, prepare


@dataclass(frozen=True, eq=False, repr=False)
class Basis:
    """K POD modes of a field of N points and M snapshots.

    Arrays are in the namespace that computed them. For several variables `modes` and `mean` are dicts, and
    for labelled data they are labelled.
    """

    space: Space
    patterns: Array
    """The modes as (K, n), at the points that have data."""
    coefficients: Array
    """(K, M): those of the training snapshots, with NaN for a snapshot that was empty."""
    spectrum: Spectrum
    """All the singular values that were found, on the host, with the total variance."""
    degrees: int
    """The snapshots used, less one if centred."""
    method: str
    excess_error: float = 0.0
    """By what share the projection error is estimated to exceed the least possible: 0 for the exact method."""

    @classmethod
    def of(cls, training: Training, found: Decomposition, count: int) -> Basis:
        """The first `count` modes of `found`, which are oriented in place and not copied."""
        modes, columns = found.modes[:count, :], training.coverage.columns
        coefficients = cast(orient(modes, found.coefficients[:count, :]), modes.dtype)
        if columns.kept is not None:
            coefficients = spread_out(coefficients, columns.is_kept)
        degrees = columns.size - training.anomalies.centered
        return cls(training.space, modes, coefficients, found.spectrum, degrees, found.method, found.excess_error)

    @property
    def n_modes(self) -> int:
        return int(self.patterns.shape[0])

    @cached_property
    def modes(self) -> Any:
        """(N, K), in the caller's units, orthonormal under the weights and scale; NaN where there are no data."""
        with self.space.runner.active():
            return self.space.maps(self.patterns)

    @cached_property
    def mean(self) -> Any:
        """(N,)."""
        with self.space.runner.active():
            return self.space.maps(self.space.mean)

    @property
    def singular_values(self) -> Array:
        """(K,), of the weighted and scaled anomalies."""
        return self._per_mode(self.spectrum.values)

    @property
    def energy(self) -> Array:
        """(K,), the cumulative share of the total variance."""
        return self._per_mode(self.spectrum.shares)

    @cached_property
    def varies(self) -> HostArray:
        """(n,): whether any mode is nonzero at each point that has data."""
        # With irrational weights no modes cancel.
        weights = self.space.runner.home.asarray(np.sqrt(np.arange(2, self.n_modes + 2)), self.space.dtype)
        with self.space.runner.active():
            return to_host(weights @ self.patterns) != 0

    def spread(self, backend: Backend) -> Array:
        """(K,): the standard deviation of each mode's coefficient, in double precision."""
        return backend.asarray(self.spectrum.values[: self.n_modes] / self.degrees**0.5)

    def modes_for(self, energy: float) -> int:
        """The fewest modes that hold the share `energy` of the variance: K95 is `modes_for(0.95)`."""
        energy = Settings(energy=energy).energy or 1.0
        count, values = self.spectrum.modes_for(energy), self.spectrum.values
        if count > len(values) and (values**2).sum() < self.spectrum.total * (1 - 1e-5):
            raise ValueError(
                f"the {len(values)} modes found hold less than {energy} of the variance; use pod(energy=...)"
            )
        return min(count, len(values))

    def truncated(self, n_modes: int) -> Basis:
        """The first `n_modes` modes, uncopied."""
        n_modes = min(check_count(n_modes, "n_modes"), self.n_modes)
        return replace(self, patterns=self.patterns[:n_modes, :], coefficients=self.coefficients[:n_modes, :])

    def project(self, data: Any) -> Array:
        """The coefficients (K, T) of snapshots laid out like the training data; (K,) for a single one.

        A snapshot with gaps is fitted to the values it has; one with none gives NaN.
        """
        with self.space.runner.active():
            snapshots = self.space.read(data)
            coefficients = project(self.space, self.patterns, self.spectrum, self.degrees, snapshots.matrix)
            return cast(coefficients[:, 0] if snapshots.is_single else coefficients, self.patterns.dtype)

    def expand(self, coefficients: Any) -> Any:
        """The field of `coefficients` (K, T) or (K,), laid out like the training data."""
        with self.space.runner.active():
            coefficients = self.space.runner.home.asarray(coefficients)
            if coefficients.ndim not in (1, 2) or coefficients.shape[0] != self.n_modes:
                raise ValueError(f"coefficients must have shape ({self.n_modes}, T); got {tuple(coefficients.shape)}")
            is_single = coefficients.ndim == 1
            coefficients = coefficients[:, None] if is_single else coefficients
            return self.space.field(self.space.expansion(self.patterns, coefficients), is_single=is_single)

    def _per_mode(self, values: HostArray) -> Array:
        return self.space.runner.home.asarray(values[: self.n_modes].copy(), np.finfo(self.space.dtype).dtype)

    def __repr__(self) -> str:
        accuracy = (
            f", projection error within {self.excess_error:.2%} of the best" if self.method == "randomized" else ""
        )
        return (
            f"Basis of {self.n_modes} modes holding {float(self.energy[-1]):.2%} of the variance of "
            f"{self.space.rows.size:,} points x {self.coefficients.shape[1]:,} snapshots "
            f"({self.method}{accuracy}; {self.space.dtype} on {self.space.runner.label})"
        )


def pod(data: Any, n_modes: int | None = None, **options: Any) -> Basis:
    """The proper orthogonal decomposition of `data`.

    Parameters
    ----------
    data
        As for `fit`.
    n_modes
        How many modes to keep. Without it or `energy`, all that stand above rounding.
    **options
        As for `fit`: energy, method, xp, time_axis, center, weights, scale, seed, memory and progress.

    Examples
    --------
    >>> import numpy as np
    >>> x, t = np.linspace(0, 6, 200)[:, None], np.linspace(0, 20, 50)
    >>> pod(np.sin(x - t)).modes.shape
    (200, 2)
    """
    settings = Settings.of("pod", options, ("energy", "method", *DATA_OPTIONS), n_modes=n_modes)
    # Without n_modes or energy, all modes are wanted.
    guess = settings.n_modes or (settings.guess if settings.energy else sys.maxsize)
    with opened(data, settings, guess) as (snapshots, runner):
        training = prepare(snapshots, runner, settings, guess)
        found = training.decompose(lambda spectrum: modes_asked(settings, spectrum) or guess, settings, guess)
        warn_of_rank(settings, found.modes.shape[0])
        return Basis.of(training, found, found.modes.shape[0])


def modes_asked(settings: Settings, spectrum: Spectrum) -> int | None:
    return settings.n_modes if settings.energy is None else spectrum.modes_for(settings.energy)


def warn_of_rank(settings: Settings, rank: int) -> None:
    if settings.n_modes is not None and settings.n_modes > rank:
        message = f"n_modes={settings.n_modes}, but the data have rank {rank}, so {rank} modes are used"
        warnings.warn(message, UserWarning, stacklevel=3)
