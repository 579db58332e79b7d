"""What a fit did, in numbers and in words."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..estimators.history import History
from ..linalg.rank import TINY
from ..selection.design import Design
from ..selection.modes import WeightedModes
from ..selection.seasons import Seasons


@dataclass(frozen=True)
class Summary:
    """How a model was made, and what was left out or filled on the way."""

    placer: str
    solver: str
    basis: str
    n_modes: int | None
    """The modes that the estimate stays inside; None if it uses all that the data hold."""
    taper: str | None
    weighting: str
    n_points: int
    n_snapshots: int
    n_land: int
    """Points with no value in any snapshot."""
    n_empty: int
    """Snapshots with no value at any point."""
    n_filled: int
    n_ineligible: int
    """Points that can have no sensor: constant, of weight zero, or missing most of the time."""
    device: str
    season: str | None = None
    """The cycles that the estimate uses."""
    domain: str | None = None
    """Any transform and bounds."""
    is_capped: bool = False
    """Whether the default number of sensors was cut to its cap."""
    spreads: tuple[float, ...] | None = None
    """If no `noise` was stated: each variable's root mean square anomaly."""
    history: str | None = None
    """What became of the option `history`."""
    measured: str | None = None
    """The variables that sensors read, if not all."""
    focus: str | None = None
    n_listed: int = 0
    """The sites that the sensors were chosen among, if the caller listed them."""
    n_variables: int = 1
    """`n_points` counts a point once for each."""

    @classmethod
    def of(
        cls,
        design: Design,
        modes: WeightedModes,
        seasons: Seasons,
        placer: str,
        solver: str,
        is_capped: bool,
        asks_history: bool,
    ) -> Summary:
        training = design.validation.sample.training
        space, spreads = training.space, None
        if design.sensors.noise_variance is None and design.observation.indices.size:
            spreads = tuple(np.sqrt(training.totals / (space.weight_sums + TINY) / training.n_times).tolist())
        named = zip(space.layout.names, space.domains, strict=True)
        domains = [f"{name} " * (len(space.domains) > 1) + str(domain) for name, domain in named if not domain.is_plain]
        rows, columns, taper = training.space.rows, training.coverage.columns, design.estimator.taper
        history = "not used, as it did not lower the error" if asks_history else None
        if isinstance(design.estimator, History):
            settings, taper = design.estimator.settings, None
            kernels = "a linear and a nonlinear kernel" if settings.share else "a linear kernel"
            history = f"{settings.n_past} past step{'s' * (settings.n_past != 1)}, through {kernels}"
            history += "; the first steps of a series err more" * bool(settings.n_past)
        tapering = taper and f"by correlation ({taper.weight:g})"
        if taper and taper.length and (geometry := training.space.geometry):
            tapering = f"over {float(f'{taper.length:.3g}'):g}{' km' * geometry.on_sphere}"
        return cls(
            placer=placer,
            solver=solver,
            basis="POD" if modes.given is None else modes.given.name,
            n_modes=design.estimator.n_modes,
            taper=tapering,
            weighting=training.weighting,
            n_points=rows.size,
            n_snapshots=columns.size,
            n_land=rows.offsets[-1] - rows.size,
            n_empty=columns.offsets[-1] - columns.size,
            n_filled=training.coverage.n_gaps,
            n_ineligible=rows.size - int(training.is_eligible.sum()),
            device=training.space.runner.label,
            season=None if design.validation.harmonics is None else str(seasons.climatology),
            domain="; ".join(domains) or None,
            is_capped=is_capped,
            spreads=spreads,
            history=history,
            n_variables=len(space.domains),
            measured=space.measured and ", ".join(map(str, space.of_readings.layout.names)),  # type: ignore[arg-type]
            focus=design.validation.sample.question.focus,
            n_listed=len(listed.sites) if (listed := design.validation.sample.candidates.listed) else 0,
        )

    def lines(self, n_sensors: int, caveats: Sequence[str]) -> list[str]:
        inside = "all modes" if self.n_modes is None else f"{self.n_modes} {self.basis} modes"
        taper = f", tapered {self.taper}" if self.taper else ""
        season = f", with the {self.season} cycle" if self.season else ""
        cap = ", the most that are placed unasked," * self.is_capped
        sensors = f"{n_sensors} sensor{'s' * (n_sensors != 1)}" + f" of {self.measured}" * bool(self.measured)
        sensors += f" among {self.n_listed} listed sites" * bool(self.n_listed)
        notes = [
            (self.n_land, "points without data left out"),
            (self.n_empty, "empty snapshots left out"),
            (self.n_filled, "gaps filled"),
            (self.n_ineligible, "points constant, unweighted or mostly missing"),
        ]
        points = "points" if self.n_variables == 1 else f"values of {self.n_variables} variables"
        data = f"{self.n_points:,} {points} x {self.n_snapshots:,} snapshots, {self.weighting}"
        return [
            f"{sensors}{cap} by {self.placer}; solver {self.solver} in {inside}{taper}{season}",
            "; ".join([f"Learnt from {data}", *(f"{count:,} {what}" for count, what in notes if count)]),
            *([f"Focus: {self.focus}"] if self.focus else []),
            *([f"History: {self.history}"] if self.history else []),
            *([f"Estimate: {self.domain}"] if self.domain else []),
            *caveats,
            f"Fitted on {self.device}",
        ]


def numbers(value: Any) -> str:
    """One number, or one for each variable."""
    if isinstance(value, dict):
        return ", ".join(f"{name} {number:.4g}" for name, number in value.items())
    return f"{value:.4g}"
