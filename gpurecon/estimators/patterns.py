"""How an estimate's patterns follow from the training anomalies, and what it gets wrong on held-out snapshots."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from ..backend import Array, backend_of, namespace
from ..linalg.basics import cast
from ..linalg.decompose import regression
from .fold import Fold
from .points import Points

BlockKernel: TypeAlias = Callable[[Points], tuple[Array | None, Array]]
"""From a block of points to the whole record's patterns (K, n), if asked for, and all folds' residuals (n, T)."""


class Patterns(ABC):
    """A rule that gives each point's patterns from its own anomalies. Doubling those doubles the patterns."""

    @property
    def needs_positions(self) -> bool:
        """Whether `at` reads the points' positions, which are dear on a large grid."""
        return False

    @abstractmethod
    def at(self, points: Points) -> Array:
        """(K, n), in the dtype of the points' values."""

    @classmethod
    def kernel(cls, whole: Patterns | None, predictions: Sequence[Prediction], dtype: Any) -> BlockKernel:
        """For `predictions` whose patterns are of this class. Override it only to get the same result faster."""
        return _FoldByFold(whole, list(predictions))


@dataclass(frozen=True, eq=False)
class Prediction:
    """An estimate of the snapshots that `fold` scores, from the rest: `patterns` times `coefficients` (K, T)."""

    fold: Fold
    patterns: Patterns
    coefficients: Array

    def residuals(self, points: Points) -> Array:
        """(n, T)."""
        estimate = self.patterns.at(points).mT @ cast(self.coefficients, points.values.dtype)
        return points.summed(self.fold.held_out(points.values) - estimate)


@dataclass(frozen=True, eq=False)
class _FoldByFold:
    whole: Patterns | None
    predictions: list[Prediction]

    def __call__(self, points: Points) -> tuple[Array | None, Array]:
        residuals = namespace(points.values).concat([one.residuals(points) for one in self.predictions], axis=1)
        return None if self.whole is None else self.whole.at(points), residuals


@dataclass(frozen=True, eq=False)
class GivenPatterns(Patterns):
    """Those that the points carry: the whole record's modes, or the caller's basis.

    A series carries none, and is regressed on the training snapshots' `coefficients` (K, M) in them.
    """

    coefficients: Array

    def at(self, points: Points) -> Array:
        if points.basis is None:
            return regression(points.values, self.coefficients)
        return cast(points.basis, points.values.dtype)


@dataclass(frozen=True, eq=False)
class Combinations(Patterns):
    """Each pattern is a sum of the training snapshots, with a column of `weights` (M, K)."""

    weights: Array

    def at(self, points: Points) -> Array:
        return cast(self.weights, points.values.dtype).mT @ points.values.mT

    @classmethod
    def kernel(cls, whole: Patterns | None, predictions: Sequence[Prediction], dtype: Any) -> BlockKernel:
        """The residuals are sums of snapshots too, so one product gives those of all folds."""
        backend, operators = backend_of(predictions[0].coefficients), []
        for prediction in predictions:
            assert isinstance(prediction.patterns, Combinations)
            selector = backend.asarray(prediction.fold.selector(), prediction.coefficients.dtype)
            operators.append(cast(selector - prediction.patterns.weights @ prediction.coefficients, dtype))
        whole = Combinations(cast(whole.weights, dtype)) if isinstance(whole, Combinations) else whole
        return _OneProduct(whole, backend.xp.concat(operators, axis=1))


@dataclass(frozen=True, eq=False)
class _OneProduct:
    whole: Patterns | None
    operator: Array

    def __call__(self, points: Points) -> tuple[Array | None, Array]:
        return None if self.whole is None else self.whole.at(points), points.values @ self.operator


@dataclass(frozen=True, eq=False)
class Subspace:
    """K `patterns` that an estimate must stay inside, and the training snapshots' `coefficients` (K, M) in them."""

    patterns: Patterns
    coefficients: Array

    @classmethod
    def given(cls, coefficients: Array) -> Subspace:
        return cls(GivenPatterns(coefficients), coefficients)
