"""The values that a variable can take: its bounds, and any transform under which it is estimated."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from ..backend import Array, Matrix, Runner, along_memory, limit, namespace, plain_number
from ..checks import check_name
from ..fields.layout import Layout, Variable
from ..messages import message
from .value_range import ValueRange

TRANSFORMS = ("log", "sqrt")


class Domain(NamedTuple):
    """`low` and `high` are in the caller's units. The transform takes any value below `floor` for that."""

    low: float = -math.inf
    high: float = math.inf
    transform: str | None = None
    floor: float = 0.0
    has_outsiders: bool = False
    """Whether any training value is out of bounds. A point whose mean is, such as land of -999, may keep that."""

    @property
    def is_plain(self) -> bool:
        return self == PLAIN

    def encoded(self, values: Array) -> Array:
        if self.transform is None:
            return values
        xp = namespace(values)
        return getattr(xp, self.transform)(xp.where(values < self.floor, self.floor, values))

    def decoded(self, values: Array) -> Array:
        if self.transform is None:
            return values
        xp = namespace(values)
        return xp.exp(values) if self.transform == "log" else xp.where(values < 0, 0.0, values) ** 2

    def encoded_error(self, about: Array, error: Array) -> Array:
        """A standard `error` in the caller's units as it is near the encoded values `about`."""
        return abs(self.encoded(self.decoded(about) + error) - about)

    def decoded_std(self, estimate: Array, std: Array) -> Array:
        """The standard error that gives, in the caller's units, a 95% interval of the same width."""
        return (self.decoded(estimate + 1.96 * std) - self.decoded(estimate - 1.96 * std)) / (2 * 1.96)

    def finished(self, estimate: Array, mean: Array) -> Array:
        """The (n, T) `estimate`, which is overwritten, in the caller's units and within the bounds."""
        estimate = estimate if self.transform is None else along_memory(self.decoded, estimate)
        return limit(estimate, *self._limits(mean))

    def residuals(self, truth: Array, residuals: Array, mean: Array) -> Array:
        """Those of the finished estimate, from those of the raw one. `truth` (n, T) is encoded."""
        if self.transform is not None:
            return self.decoded(truth) - self.finished(truth - residuals, mean)
        low, high = self._limits(mean)
        return limit(residuals, None if high is None else truth - high, None if low is None else truth - low)

    def _limits(self, mean: Array) -> list[Array | None]:
        """Numbers, or (n, 1)."""
        ends = [end if math.isfinite(end) else None for end in (self.low, self.high)]
        if not self.has_outsiders:
            return ends
        xp, mean = namespace(mean), self.decoded(mean)[:, None]
        return [
            None if end is None else nearer(mean, end)
            for end, nearer in zip(ends, (xp.minimum, xp.maximum), strict=True)
        ]

    def __str__(self) -> str:
        ends = [
            f"{words} {end:g}" for words, end in (("at least", self.low), ("at most", self.high)) if math.isfinite(end)
        ]
        return ", ".join([*([f"by its {self.transform}"] if self.transform else []), *ends])


PLAIN = Domain()


def encoded(matrix: Matrix, runner: Runner, domains: Sequence[Domain]) -> Matrix:
    """`matrix`, or if any variable has a transform, a copy under that."""
    if not any(domain.transform for domain in domains):
        return matrix
    whole = Matrix.of(matrix.tables, matrix.dtype)
    tables = [
        [runner.transform(_encode_block, whole.variable(number), [domain], "transforming")]
        for number, domain in enumerate(domains)
    ]
    return Matrix.of(tables, matrix.dtype).at(matrix.rows)


def _encode_block(block: Array, domain: Domain) -> tuple[Array]:
    return (along_memory(domain.encoded, block).mT,)


def transforms_of(option: Any, layout: Layout) -> list[str | None]:
    """The option `transform`, for each variable."""
    transforms = _by_variable(option, layout, "transform")
    for transform in transforms:
        if transform is not None:
            check_name(transform, "transform", TRANSFORMS)
    return transforms


def domains_of(layout: Layout, ranges: list[ValueRange], bounds: Any, transform: Any = None) -> tuple[Domain, ...]:
    """From the options `bounds` and `transform`."""
    domains = []
    options = zip(_by_variable(bounds, layout, "bounds"), transforms_of(transform, layout), strict=True)
    for variable, known, (given, name) in zip(layout.variables, ranges, options, strict=True):
        if known.glimpse.dtype.kind == "c":
            if given or name:
                raise ValueError(message("complex data can have no `bounds` and no `transform`"))
            given = False
        if (name == "log" and known.whole[0] <= 0) or (name == "sqrt" and known.whole[0] < 0):
            needs = 'above 0; use "sqrt" for data that reach 0' if name == "log" else "of at least 0"
            text = "{} goes down to {:g}, but `transform`={!r} needs values {}. Mark land with NaN"
            raise ValueError(message(text, variable.title, known.whole[0], name, needs))
        if given is None:
            low, high = _found(variable, known)
        else:
            low, high = PLAIN[:2] if given is False else _checked(given, variable, known)
        has_outsiders = known.whole[0] < low or known.whole[1] > high
        domains.append(Domain(low, high, name, known.low if name == "log" else 0.0, has_outsiders))
    return tuple(domains)


def _by_variable(option: Any, layout: Layout, name: str) -> list[Any]:
    if not isinstance(option, Mapping):
        return [option] * len(layout.variables)
    if unknown := [key for key in option if key not in layout.names]:
        raise ValueError(message(f"`{name}` names {{}}, which are not among the variables {{}}", unknown, layout.names))
    return [option.get(key) for key in layout.names]


def _found(variable: Variable, known: ValueRange) -> tuple[float, float]:
    """What the values pile up against, or else what the variable declares, if the values keep to that."""
    attrs = variable.labels.attrs if variable.labels else {}
    both = np.ravel(attrs.get("valid_range", (None, None)))
    low, high = attrs.get("valid_min", both[0]), attrs.get("valid_max", both[-1])
    low, high = (
        float(end) if isinstance(end, Real) else default for end, default in ((low, -math.inf), (high, math.inf))
    )
    slack = 1e-6 * max(-known.low, known.high)
    # A range that the values leave is that of the packed numbers.
    if not low - slack <= known.low <= known.high <= high + slack:
        low, high = PLAIN[:2]
    return known.low if known.piles_up_at(known.low) else low, known.high if known.piles_up_at(known.high) else high


def _checked(given: Any, variable: Variable, known: ValueRange) -> tuple[float, float]:
    ends = [plain_number(end) for end in given] if isinstance(given, tuple | list | np.ndarray) else []
    if len(ends) == 2 and all(end is None or isinstance(end, Real) for end in ends):
        low, high = (default if end is None else float(end) for end, default in zip(ends, PLAIN[:2], strict=True))
        if low > known.high or high < known.low:
            text = "`bounds` are {:g} to {:g}, but {} lies between {:g} and {:g}; are they in other units?"
            raise ValueError(message(text, low, high, variable.title, known.low, known.high))
        if low < high:
            return low, high
    text = "`bounds` must be (low, high) with low below high and either None, a dict of those, or False; got {!r}"
    raise ValueError(message(text, given))
