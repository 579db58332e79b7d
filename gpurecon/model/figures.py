"""The lines of a model's printed form that state its error."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ..training.question import by_target
from .outages import Outages
from .summary import Summary, numbers

_NOISE_SHARE = 0.01


def error_lines(outages: list[Outages], summary: Summary) -> tuple[list[str], list[str]]:
    """The expected error, and what it would be with readings that are worse: for the field, then any outputs."""
    space, errors, estimation = outages[0].space, outages[0].errors, outages[0].estimation
    outputs = [name for part in outages[1:] for name in part.space.layout.names]

    def text(figure: Callable[[Outages], Any]) -> str:
        return numbers(by_target(space, outputs, [value for part in outages for value in figure(part).tolist()]))

    if np.isnan(errors.expected).all():
        return ["Expected RMSE on unseen data: not known, as the record has too few different snapshots"], []
    unseen = ("data" if errors.within_runs is None else "runs") + ", inside the focus" * (space.region is not None)
    baseline = "the mean" if estimation.climatology is None else "the climatology"
    expected, alone = text(lambda part: part.errors.expected), text(lambda part: part.errors.baseline)
    lines = [f"Expected RMSE on unseen {unseen}: {expected} ({baseline} alone: {alone})"]
    if errors.everywhere is not None:
        lines.append(f"Over the whole field: {numbers(space.layout.by_variable(errors.everywhere.tolist()))}")
    if errors.within_runs is not None:
        lines.append(
            f"On unseen snapshots of the runs that it learnt from: {text(lambda part: part.errors.within_runs)}"
        )
    caveats = []
    if summary.season:
        caveats.append(f"Expected RMSE for readings without dates: {text(Outages.without_dates)}")
    if summary.spreads and estimation.screen:
        noisy = text(lambda part: part.with_noise(_NOISE_SHARE * space.of_measured(np.array(summary.spreads))))
        caveats.append(
            f"It assumes exact readings; noise of {_NOISE_SHARE:.0%} of the spread would make the RMSE {noisy}"
        )
    return lines, caveats
