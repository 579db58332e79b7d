"""The caller's own question: which variables can be measured, which outputs are wanted, and what matters."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from ..backend import HostArray
from ..checks import suggestion
from ..fields.layout import Layout
from ..messages import keyword, message
from ..roles import PART_OF
from .outputs import Scalar, names_of, scalars_of
from .prepare import Training
from .regions import weights_by_variable
from .space import Space


@dataclass(frozen=True, eq=False, kw_only=True)
class QuestionOptions:
    """The docstring of `fit` says what each means."""

    measured: Any = None
    outputs: Any = None
    focus: Any = None


@dataclass(frozen=True, eq=False)
class Question:
    """Its targets are the variables, each over any `region` of the space, and then the `outputs`.

    An output times its entry of `factors` varies as much as a typical row does in the weighted space. The focus is the
    mean of the targets' MSE, in that space, weighted by `shares`.
    """

    training: Training
    outputs: tuple[Scalar, ...]
    factors: HostArray
    shares: HostArray
    sizes: HostArray
    """For each variable: how many of its rows vary, each counted by its weight in the region."""
    focus: str | None
    """In words; None for the whole field."""

    @classmethod
    def of(cls, training: Training, options: QuestionOptions) -> Question:
        space = replace(training.space, measured=measured_numbers(options.measured, training.space.layout))
        outputs = scalars_of(options.outputs, training)
        names = [*names_of(space), *(output.name for output in outputs)]
        parts, region, words = _focus(options.focus, space, names)
        if region is not None:
            space = replace(space, region=space.runner.home.asarray(region, np.finfo(space.dtype).dtype))
        weights = training.varies * (1.0 if region is None else region)
        sizes = np.array([weights[part].sum() for part in space.rows.parts])
        counts = space.rows.sizes if options.focus is None else sizes
        of_variables, of_outputs = parts[: len(sizes)] * counts, parts[len(sizes) :]
        if not of_variables.any() and not of_outputs.any():
            raise ValueError(message("`focus` is empty: it has no weight at any point that has data and varies"))
        is_named = of_variables > 0 if of_variables.any() else np.ones(len(sizes), bool)
        typical = (training.totals[is_named].sum() / np.dot(space.rows.sizes, is_named) / training.n_times) ** 0.5
        # In the focus, an output counts as much as a variable.
        shares = np.append(of_variables, of_outputs * np.mean(np.compress(is_named, counts)))
        factors = np.array([typical / output.spread for output in outputs])
        return cls(replace(training, space=space), outputs, factors, shares, sizes, words)

    @property
    def names(self) -> list[Any]:
        return [*names_of(self.training.space), *(output.name for output in self.outputs)]

    def rmse(self, mse: HostArray) -> HostArray:
        """From each target's MSE (..., targets) in the weighted space to its RMSE in its own units."""
        sums = self.training.space.in_region.weight_sums
        return np.sqrt(mse * np.append(self.sizes / np.where(sums > 0, sums, 1), self.factors**-2.0))

    def by_target(self, values: list[Any]) -> Any:
        return by_target(self.training.space, [output.name for output in self.outputs], values)


def by_target(space: Space, outputs: list[Any], values: list[Any]) -> Any:
    """One value for each variable and each of the named `outputs`: alone, or in a dict."""
    if not outputs:
        return space.layout.by_variable(values)
    return dict(zip([*names_of(space), *outputs], values, strict=True))


def measured_numbers(option: Any, layout: Layout) -> tuple[int, ...] | None:
    """The option `measured`, as in `Space`."""
    if option is None:
        return None
    names = list(option) if isinstance(option, list | tuple | set | np.ndarray) else [option]
    if not names:
        raise ValueError(message("`measured` is empty; name the variables that sensors read, among {}", layout.names))
    names = [part for name in names for part in _components(name, layout)]
    _check_names(names, layout.names, "measured", "variables")
    numbers = tuple(number for number, name in enumerate(layout.names) if name in names)
    return None if len(numbers) == len(layout.names) else numbers


def _focus(option: Any, space: Space, names: list[Any]) -> tuple[HostArray, HostArray | None, str | None]:
    """A factor for each target; any weights (n,) within the variables, up to 1; and the focus in words."""
    n_variables, parts, region = len(space.layout.names), np.zeros(len(names)), None
    if option is None:
        return np.arange(len(names)) < n_variables, None, None
    if isinstance(option, str) and (option in names or not os.path.isfile(option)):
        option = [option]
    if isinstance(option, list | tuple | set) and all(isinstance(item, str) for item in option):
        option = {part: 1.0 for name in option for part in _components(name, space.layout)}
    if isinstance(option, Mapping):
        _check_names(list(option), names, "focus", "variables and outputs")
        for name in option.keys() & names[n_variables:]:
            if not isinstance(option[name], Real) or not 0 <= option[name] < np.inf:
                raise ValueError(message("`focus` must weigh the output {!r} by a number of at least 0", name))
            parts[names.index(name)] = option[name]
        option = {own: option[name] for own, name in zip(space.layout.names, names, strict=False) if name in option}
    words = {number: str(names[number]) for number in np.flatnonzero(parts).tolist()}
    for number, weights in weights_by_variable(option, space, keyword("focus")).items():
        parts[number] = weights.max(initial=0)
        if parts[number]:
            words[number] = f"a part of {names[number]}" if weights.min() < parts[number] else str(names[number])
        if weights.min(initial=parts[number]) < parts[number]:
            region = np.ones(space.rows.size) if region is None else region
            region[space.rows.parts[number]] = weights / parts[number]
    return parts, region, ", ".join(words[number] for number in sorted(words))


def _components(name: Any, layout: Layout) -> list[Any]:
    """The variables that the name of a vector stands for; or else that name."""
    return [one.name for one in layout.variables if one.labels and one.labels.attrs.get(PART_OF, ()) == name] or [name]


def _check_names(given: list[Any], known: list[Any], option: str, kind: str) -> None:
    for name in given:
        if name not in known:
            hint = suggestion(str(name), [str(other) for other in known])
            raise ValueError(
                message(f"`{option}` names {{!r}}{{}}, which is not among the {kind} {{}}", name, hint, known)
            )
