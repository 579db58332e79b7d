"""The lines of a model's printed form that state its error."""

from __future__ import annotations

import numpy as np

from ..backend import HostArray
from .outages import Outages
from .summary import Summary, numbers

_NOISE_SHARE = 0.01


def error_lines(outages: Outages, summary: Summary) -> tuple[list[str], list[str]]:
    """The expected error, and what it would be with readings that are worse."""
    errors, estimation = outages.errors, outages.estimation

    def text(values: HostArray) -> str:
        return numbers(outages.space.layout.by_variable(values.tolist()))

    if np.isnan(errors.expected).all():
        return ["Expected RMSE on unseen data: not known, as the record has too few different snapshots"], []
    unseen = "data" if errors.within_runs is None else "runs"
    baseline = "the mean" if estimation.climatology is None else "the climatology"
    lines = [f"Expected RMSE on unseen {unseen}: {text(errors.expected)} ({baseline} alone: {text(errors.baseline)})"]
    if errors.within_runs is not None:
        lines.append(f"On unseen snapshots of the runs that it learnt from: {text(errors.within_runs)}")
    caveats = []
    if summary.season:
        caveats.append(f"Expected RMSE for readings without dates: {text(outages.without_dates())}")
    if summary.spreads and estimation.screen:
        noisy = outages.with_noise(_NOISE_SHARE * np.array(summary.spreads))
        caveats.append(
            f"It assumes exact readings; noise of {_NOISE_SHARE:.0%} of the spread would make the RMSE {text(noisy)}"
        )
    return lines, caveats
