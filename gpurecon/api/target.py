"""The fewest sensors that are expected to reach `target_rmse`."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from itertools import compress
from typing import Any

import numpy as np

from ..backend import HostArray, plain_number
from ..messages import message
from ..model.model import Model
from ..model.summary import numbers
from ..selection.design import Design
from ..training.question import Question


def targets_of(target: Any, question: Question) -> HostArray:
    """The option as one number for each variable and output. One that is not named may have any error."""
    names = question.names
    if isinstance(target, Mapping) and (unknown := [name for name in target if name not in names]):
        text = "`target_rmse` names {}, which are not among the variables{} {}"
        raise ValueError(message(text, unknown, " and outputs" * bool(question.outputs), names))
    given = target if isinstance(target, Mapping) else dict.fromkeys(compress(names, question.shares), target)
    values = [plain_number(given.get(name, math.inf)) for name in names]
    if not all(isinstance(value, int | float) and value > 0 for value in values):
        text = "`target_rmse` must be a number above 0, or a dict of those by variable; got {!r}"
        raise ValueError(message(text, target))
    return np.array(values, float)


def smallest_model(
    model_with: Callable[[int], tuple[Model, Design]], least: int, most: int, target: Any, limits: HostArray
) -> tuple[Model, Design]:
    """Double the count until the `limits` are met, then bisect. The error falls with the count, if not strictly."""
    failed, count = max(least, 1) - 1, max(least, 1)
    best: tuple[Model, Design] | None = None
    closest = (math.inf, "")
    while count > failed:
        model, design = model_with(count)
        excess, size = float((model.expected / limits).max()), model.observation.size
        closest = min(closest, (excess, f"{numbers(model.expected_rmse)}, with {size} sensors"))
        if excess <= 1:
            best = model, design
        else:
            failed = count if size == count else most
        count = min(2 * count, most) if best is None else (failed + best[0].observation.size) // 2
    if best is None:
        text = (
            "`target_rmse`={} is out of reach with up to {} sensors: the least expected RMSE is {}. Raise the target, "
            "or `n_sensors` if more can be placed"
        )
        raise ValueError(message(text, target, size, closest[1]))
    return best
