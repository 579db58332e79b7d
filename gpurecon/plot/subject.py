"""One variable of a model or basis, and the caller's arrays as flat real values on its grid."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..backend import Array, HostArray, namespace, to_host
from ..fields import intake, labelled
from ..fields.layout import Layout, Variable
from ..fields.per_point import on_grid
from ..fields.snapshots import as_array
from ..model.basis import Basis
from ..model.model import Model
from ..model.results import Reconstruction
from ..training.space import Space
from .canvas import Canvas, canvas_of
from .style import caption, chosen, units_of

_FAINT_MEAN = 0.25
_PARTS: dict[str, tuple[Any, str]] = {
    "real": (np.real, "real part"),
    "imag": (np.imag, "imaginary part"),
    "abs": (np.abs, "magnitude"),
}


def model_of(result: Any) -> Model:
    model = result.model if isinstance(result, Reconstruction) else result
    if not isinstance(model, Model):
        raise TypeError(f"expected a Model or a Reconstruction; got {type(result).__name__}")
    return model


def basis_of(result: Any) -> Basis:
    if not isinstance(result, Basis | Model | Reconstruction):
        raise TypeError(f"expected a Basis, a Model or a Reconstruction; got {type(result).__name__}")
    return result if isinstance(result, Basis) else model_of(result).basis


@dataclass(frozen=True, eq=False)
class Subject:
    """Variable `number` of `layout`, of whose complex values `part` is shown."""

    layout: Layout
    number: int
    part: str = "real"
    space: Space | None = None

    def __post_init__(self) -> None:
        if self.part not in _PARTS:
            raise ValueError(f"unknown part {self.part!r}; use one of {', '.join(_PARTS)}")

    @classmethod
    def of(cls, space: Space, variable: Any, part: str = "real") -> Subject:
        return cls(space.layout, chosen(space.layout.names, variable), part, space)

    @classmethod
    def alone(cls, values: Any, variable: Any, part: str) -> Subject:
        """For values that belong to no model: every axis is one of the grid."""
        name = getattr(values, "name", None)
        if isinstance(values, Mapping):
            name = list(values)[chosen(list(values), variable)]
            values = values[name]
        if labelled.is_dataarray(values):
            return cls(Layout((labelled.variable_of(name, values.expand_dims("_snapshot"), 0),)), 0, part)
        return cls(Layout((Variable(name, tuple(as_array(values, "values").shape) or (1,), 0),)), 0, part)

    @property
    def variable(self) -> Variable:
        return self.layout.variables[self.number]

    @property
    def units(self) -> str:
        return units_of(self.variable.labels.attrs) if self.variable.labels else ""

    @property
    def has_data(self) -> HostArray | None:
        if self.space is None:
            return None
        return self.space.rows.is_kept[slice(*self.space.rows.offsets[self.number : self.number + 2])]

    def label(self, values: Any = None) -> str:
        """The name and units: of `values` if they bring their own, else of the variable."""
        name, attrs = self.variable.name, self.variable.labels.attrs if self.variable.labels else {}
        values = None if values is None else self.of_variable(values)
        if labelled.is_dataarray(values) and values.name is not None:
            name, attrs = values.name, values.attrs
        is_complex = "complex" in str(getattr(values, "dtype", self.space.dtype if self.space else ""))
        note = _PARTS[self.part][1] if is_complex or self.part != "real" else ""
        return ", ".join(filter(None, [caption(name, attrs), note]))

    def taken(self, values: Any) -> Any:
        """Paths, tables and vectors, as the model reads them."""
        return intake.taken(values, self.layout)

    def of_variable(self, values: Any) -> Any:
        """This variable's entry, if `values` hold several."""
        if not isinstance(values, Mapping):
            return values
        if self.variable.name not in values:
            raise ValueError(f"the values must hold the variable {self.variable.name!r}; got {list(values)}")
        return values[self.variable.name]

    def flat(self, values: Any, snapshot: int) -> HostArray:
        """(N,) from the caller's `values`."""
        values, take_part = one_snapshot(self.of_variable(values), self.variable, snapshot), _PARTS[self.part][0]
        if labelled.is_dataarray(values):
            values = values.copy(data=take_part(to_host(values.data)))
        else:
            values = take_part(values if np.ma.isMaskedArray(values) else to_host(values))
        return on_grid(values, self.variable, "the values")

    def canvas(self, coords: Any, level: int) -> Canvas:
        """At `coords`, or else at any that the model was fitted with."""
        if coords is None and self.space is not None and self.space.coords is not None:
            known = self.space.coords.at(np.arange(*self.space.rows.offsets[self.number : self.number + 2]))
            coords = None if np.isnan(known.values).all() else dict(zip(known.names, known.values, strict=True))
        return canvas_of(self.layout, self.number, coords, level)

    def on_grid(self, kept: Array) -> HostArray:
        """(N,) from values (n,) at the space's kept rows."""
        assert self.space is not None
        values = np.full(self.variable.size, np.nan)
        values[self.has_data] = _PARTS[self.part][0](to_host(kept[self.space.rows.parts[self.number]]))
        return values

    def backdrop(self, basis: Basis) -> tuple[HostArray, str]:
        """What sensors are drawn on, and its name: the mean, unless that is next to nothing beside the spread."""
        space, xp = basis.space, namespace(basis.patterns)
        shares = (basis.spectrum.values[: basis.n_modes] ** 2 / basis.degrees).tolist()
        variances = sum(xp.abs(basis.patterns[number, :]) ** 2 * share for number, share in enumerate(shares))
        mean, spread = self.on_grid(space.mean), replace(self, part="real").on_grid(xp.sqrt(variances))
        domain = space.domains[self.number]
        if domain.transform:
            return domain.decoded(mean), "the mean field"
        if np.nanmean(mean**2) < _FAINT_MEAN**2 * np.nanmean(spread**2):
            return spread, "the spread (standard deviation)"
        return mean, "the mean field"


def one_snapshot(values: Any, variable: Variable, snapshot: int) -> Any:
    """Only that snapshot of `values` is read. Values without a time axis are returned as they are."""
    if labelled.is_dataarray(values) and variable.labels:
        extra = [dim for dim in values.dims if dim not in variable.labels.dims and values.sizes[dim] > 1]
        axis = values.dims.index(extra[0]) if len(extra) == 1 else None
    else:
        values = as_array(values.data if labelled.is_dataarray(values) else values, "the values")
        shape, axis = tuple(values.shape), variable.time_axis
        if len(shape) != len(variable.grid) + 1:
            axis = 1 if len(shape) == 2 and shape[0] == variable.size and shape != variable.grid else None
    count = 1 if axis is None else values.shape[axis]
    if not -count <= snapshot < count:
        raise ValueError(f"snapshot must be from 0 to {count - 1}; got {snapshot}")
    return values if axis is None else values[(*[slice(None)] * axis, snapshot, ...)]
