"""What a fit did, in numbers and in words."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any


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

    def lines(self, n_sensors: int) -> list[str]:
        inside = "all modes" if self.n_modes is None else f"{self.n_modes} {self.basis} modes"
        taper = f", tapered {self.taper}" if self.taper else ""
        notes = [
            (self.n_land, "points without data left out"),
            (self.n_empty, "empty snapshots left out"),
            (self.n_filled, "gaps filled"),
            (self.n_ineligible, "points constant, unweighted or mostly missing"),
        ]
        data = f"{self.n_points:,} points x {self.n_snapshots:,} snapshots, {self.weighting}"
        return [
            f"{n_sensors} sensors by {self.placer}; solver {self.solver} in {inside}{taper}",
            "; ".join([f"Learnt from {data}", *(f"{count:,} {what}" for count, what in notes if count)]),
            f"Fitted on {self.device}",
        ]


def numbers(value: Any) -> str:
    """One number, or one for each variable."""
    if isinstance(value, dict):
        return ", ".join(f"{name} {number:.4g}" for name, number in value.items())
    return f"{value:.4g}"
