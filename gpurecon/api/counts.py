"""How many sensors and modes a fit uses where the caller does not say."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

from ..decomposition.modes import Spectrum
from ..estimators.protocol import Estimator
from ..selection.preselection import Preselection
from ..solvers.entries import Sizes
from .options import Options


@dataclass(frozen=True, eq=False)
class Counts:
    """The number of sensors lies between `least` and `most`."""

    options: Options
    least: int
    most: int
    n_rows: int = 0
    may_preselect: bool = False
    sensors_per_mode: int = 10
    """The paper's error curves flatten at about this many sensors for each mode of K95."""
    most_unasked: int = 500
    """The cap on the default count, and on the search for a target."""
    most_seen: int = 512
    """Modes beyond these do not change where the variance placer goes."""
    kept_to_fill: tuple[int, int] = (50, 200)
    """The model's basis has K99 modes, within these limits."""
    small_basis: int = 2**22
    """Kriging keeps more of them for its prior, up to this many values."""

    @property
    def asked(self) -> int | None:
        """The number of sensors, if that does not depend on the spectrum."""
        if self.options.n_sensors is None:
            return self.most if self.least == self.most else None
        return min(self.options.n_sensors, self.most)

    def sensors(self, spectrum: Spectrum) -> int:
        default = self.sensors_per_mode * spectrum.found_for(0.95)
        default = min(default, self.most_unasked) if self.options.target_rmse is None else self.most_unasked
        return self.asked or min(max(default, self.least), self.most)

    def is_capped(self, spectrum: Spectrum) -> bool:
        is_default = self.asked is None and self.options.target_rmse is None
        return is_default and self.sensors(spectrum) == self.most_unasked

    def estimator(self, spectrum: Spectrum, n_sensors: int, n_modes: int | None) -> Estimator:
        """Untuned, inside `n_modes` patterns, and with a value for each option that has a default."""
        sizes = Sizes(spectrum.modes_for(0.99), n_sensors, n_modes or spectrum.resolved)
        values = dict(self.entry.values)
        for name, option in self.entry.options.items():
            if name in values:
                option.check_fits(values[name], name, sizes.n_modes)
            elif option.default is not None:
                values[name] = option.default(sizes) if callable(option.default) else option.default
        return replace(self.entry, n_modes=n_modes, values=values)

    def in_estimate(self, spectrum: Spectrum, n_sensors: int) -> int | None:
        """The modes that the estimate stays inside; None for all."""
        if asked := modes_asked(self.options, spectrum):
            return asked
        count = self.entry.mode_rule.of_pod(spectrum.modes_for(0.99), n_sensors)
        entry = self.entry
        return count and max([count, *(int(n) for name, n in entry.values.items() if entry.options[name].counts_modes)])

    def in_generic_basis(self, n_sensors: int) -> int:
        return self.options.n_modes or max(1, int(self.entry.mode_rule.per_sensor * n_sensors))

    def seen_by_placer(self, spectrum: Spectrum, n_sensors: int) -> int:
        return {
            "all": min(max(spectrum.resolved, n_sensors), self.most_seen),
            "sensors": n_sensors,
            "estimate": self.in_estimate(spectrum, n_sensors) or n_sensors,
            "none": 1,
        }[self.options.placer_entry.sees]

    def kept(self, spectrum: Spectrum) -> int:
        """The modes of the model's basis."""
        if self.options.basis is not None:
            return len(spectrum.values)
        least, most = self.kept_to_fill
        if self.entry.is_tuned and self.n_rows:
            least = min(max(least, self.small_basis // self.n_rows), most)
        for_filling = max(1, min(spectrum.resolved, max(least, min(spectrum.modes_for(0.99), most))))
        estimate = self.in_estimate(spectrum, self.sensors(spectrum))
        return estimate if estimate and modes_asked(self.options, spectrum) else max(estimate or 0, for_filling)

    def wanted(self, spectrum: Spectrum) -> int:
        """The modes that the POD must form at every point."""
        n_sensors, kept = self.sensors(spectrum), self.kept(spectrum)
        if n_sensors <= self.least or (self.may_preselect and Preselection.can_tell(spectrum, kept, n_sensors)):
            return kept
        return max(kept, self.seen_by_placer(spectrum, n_sensors))

    @cached_property
    def entry(self) -> Estimator:
        return self.options.estimator


def modes_asked(options: Options, spectrum: Spectrum) -> int | None:
    return options.n_modes if options.energy is None else spectrum.modes_for(options.energy)
