"""A POD basis."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ..backend import Array, HostArray, expand_masked, to_host
from ..checks import check_count, check_energy
from ..decomposition.modes import Decomposition, Spectrum
from ..fields import labelled
from ..linalg.basics import cast
from ..linalg.rank import unexplained
from ..training.prepare import Training
from ..training.space import Space
from .mode_files import write_modes
from .projection import project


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
    times: labelled.Times | None = None
    """Those of the training snapshots, if labelled. They are not saved with a model."""

    @classmethod
    def of(cls, training: Training, found: Decomposition) -> Basis:
        """The modes are not copied."""
        columns, coefficients = training.coverage.columns, cast(found.coefficients, found.modes.dtype)
        if columns.kept is not None:
            coefficients = expand_masked(coefficients, columns.is_kept)
        return cls(
            training.space,
            found.modes,
            coefficients,
            found.spectrum,
            training.degrees,
            found.method,
            found.excess_error,
            training.snapshots.times,
        )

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

    def modes_for(self, energy: float) -> int:
        """The fewest modes that hold the share `energy` of the variance: K95 is `modes_for(0.95)`."""
        energy, values = check_energy(energy), self.spectrum.values
        is_short = self.spectrum.modes_for(energy) > len(values)
        if is_short and unexplained(self.spectrum.total, float((values**2).sum()), float(np.finfo("f4").eps)):
            raise ValueError(
                f"the {len(values)} modes found hold less than {energy} of the variance; use pod(energy=...)"
            )
        return self.spectrum.found_for(energy)

    def truncated(self, n_modes: int) -> Basis:
        """The first `n_modes` modes, uncopied."""
        n_modes = min(check_count(n_modes, "n_modes"), self.n_modes)
        return replace(self, patterns=self.patterns[:n_modes, :], coefficients=self.coefficients[:n_modes, :])

    def project(self, data: Any) -> Array:
        """The coefficients (K, T) of snapshots laid out like the training data; (K,) for a single one.

        A snapshot with gaps is fitted to the values it has; one with none gives NaN. Snapshots that have
        dates or other labels along time give a DataArray with those.
        """
        with self.space.runner.active():
            snapshots = self.space.read(data)
            coefficients = project(
                self.space, self.patterns, self.spectrum, self.degrees, self.space.encoded(snapshots.matrix)
            )
            coefficients = cast(coefficients[:, 0] if snapshots.is_single else coefficients, self.patterns.dtype)
            if not snapshots.times or (labels := self.space.layout.variables[0].labels) is None:
                return coefficients
            import xarray

            return xarray.DataArray(
                to_host(coefficients),
                labelled.in_own_zones(snapshots.times),
                ("mode", labels.time_dim)[: coefficients.ndim],
            )

    def expand(self, coefficients: Any) -> Any:
        """The field of `coefficients` (K, T) or (K,), laid out like the training data."""
        with self.space.runner.active():
            times, labels = None, self.space.layout.variables[0].labels
            if labelled.is_dataarray(coefficients):
                coefficients = coefficients.transpose("mode", ...) if "mode" in coefficients.dims else coefficients
                along = coefficients.dims[1] if coefficients.ndim > 1 else None
                times = labelled.times_along(coefficients, along, labels.time_dim) if labels else None
                coefficients = coefficients.data
            coefficients = self.space.runner.home.asarray(coefficients)
            if coefficients.ndim not in (1, 2) or coefficients.shape[0] != self.n_modes:
                raise ValueError(f"coefficients must have shape ({self.n_modes}, T); got {tuple(coefficients.shape)}")
            is_single = coefficients.ndim == 1
            coefficients = coefficients[:, None] if is_single else coefficients
            return self.space.field(self.space.expansion(self.patterns, coefficients, bounded=False), times, is_single)

    def export(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the modes, the mean and the spectrum: as .nc, as .vtu, or as .pvd with a step for each mode."""
        with self.space.runner.active():
            write_modes(self, Path(path), overwrite)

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
