"""Outputs: named scalars, such as a force or the mean over a box, which are estimated along with the field."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..backend import Array, HostArray, to_host
from ..fields.indices import RowIndex
from ..fields.series import is_series, series_along
from ..linalg.basics import cast, double
from ..messages import message
from .domain import Domain
from .prepare import Training
from .regions import weights_by_variable
from .space import Space


@dataclass(frozen=True, eq=False)
class Scalar:
    """One output, whose training values are `mean` + `anomalies` (M,).

    If it is a mean of the field, and linear in it, it is the sum of `weights` times the values at `rows`.
    """

    name: Any
    mean: Any
    anomalies: HostArray
    units: str = ""
    domain: Domain = Domain()  # noqa: RUF009
    rows: RowIndex | None = None
    weights: HostArray | None = None

    @property
    def spread(self) -> float:
        return float(np.sqrt(np.mean(np.abs(self.anomalies) ** 2)))


def scalars_of(option: Any, training: Training) -> tuple[Scalar, ...]:
    """From the option `outputs`."""
    if option is None:
        return ()
    if not hasattr(option, "keys") or not len(option.keys()):
        text = "`outputs` must be a dict of series or masks by name, such as {{'drag': series}}; got {}"
        raise ValueError(message(text, "an empty one" if hasattr(option, "keys") else type(option).__name__))
    scalars, snapshots, space, anomalies = [], training.snapshots, training.space, training.anomalies
    for name, value in dict(option).items():
        if name in names_of(space):
            raise ValueError(message("`outputs` has {!r}, which is a variable's name; call it something else", name))
        title, linear = f"the output {name!r}", dict[str, Any]()
        if not isinstance(value, Mapping) and is_series(value, snapshots, title):
            values = series_along(value, snapshots, title)[training.coverage.columns.is_kept]
            units, domain = str(getattr(value, "attrs", {}).get("units", "")), Domain()
        else:
            number, rows, weights = _box(value, space, title)
            matrix, domain = anomalies.matrix.at(anomalies.matrix.rows.keep(rows)), space.domains[number]
            points = [space.runner.home.asarray(weights)]
            values = to_host(space.runner.run(_mean_block, matrix, points=points, shared=[domain], combine=["sum"])[0])
            labels = space.layout.variables[number].labels
            units = str(labels.attrs.get("units", "")) if labels else ""
            # Under a transform, the mean in the caller's units is not linear in what is estimated.
            linear = {} if domain.transform else {"rows": rows, "weights": weights}
            domain = Domain() if domain.has_outsiders else Domain(domain.low, domain.high)
        _check(values, space, title)
        mean = values.mean() * anomalies.centered
        scalars.append(Scalar(name, mean, values - mean, units, domain, **linear))
    return tuple(scalars)


def names_of(space: Space) -> list[Any]:
    """The variables' names beside those of outputs. An array without one is the "field"."""
    return ["field" if name is None else name for name in space.layout.names]


def _box(value: Any, space: Space, title: str) -> tuple[int, RowIndex, HostArray]:
    """The variable, and its rows with their weights, which include the cells' areas and sum to 1."""
    found = weights_by_variable(value, space, title)
    if len(found) != 1:
        example = f"{{{names_of(space)[next(iter(found), 0)]!r}: mask}}"
        raise ValueError(f"{title} is the mean of one variable; say which, as in {example}")
    ((number, weights),) = found.items()
    rows = np.flatnonzero(weights) + space.rows.parts[number].start
    weights = weights[weights > 0] * to_host(space.scale_at(rows)) ** 2
    if not weights.any():
        raise ValueError(f"{title} covers no point that has data")
    return number, rows, weights / weights.sum()


def _check(values: HostArray, space: Space, title: str) -> None:
    if not (is_known := np.isfinite(values)).all():
        raise ValueError(
            f"{title} has no value in {np.count_nonzero(~is_known)} of the {len(values)} snapshots; "
            "fill those in, or leave the snapshots out"
        )
    if values.dtype.kind == "c" and space.dtype.kind != "c":
        raise ValueError(f"{title} is complex, but the data are real; give its real and imaginary parts as two outputs")
    if (values == values[0]).all():
        raise ValueError(f"{title} is {values[0]:g} in every snapshot, so there is nothing to estimate")


def _mean_block(block: Array, weights: Array, domain: Domain) -> tuple[Array]:
    block = domain.decoded(double(block))
    return (cast(weights, block.dtype) @ block,)
