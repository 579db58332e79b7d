"""What `reconstruct` and `fill_gaps` return."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ..backend import Array, HostArray
from ..fields.labelled import Times
from ..fields.output import Output
from ..fields.runs import RunAxis
from ..fields.snapshots import restored
from .model import Model
from .scoring import Score
from .summary import numbers


@dataclass(frozen=True, eq=False, repr=False)
class Reconstruction:
    """Snapshots rebuilt from a few sensors."""

    model: Model
    coefficients: Array
    """(K, T), of the model's patterns."""
    is_held_out: bool
    """Whether the snapshots were unseen in training."""
    _times: Times | None
    _is_single: bool
    _run_axis: RunAxis | None
    _output: Output | None
    _score: Callable[[], Score] | None

    @property
    def sensors(self) -> HostArray:
        return self.model.sensors

    @cached_property
    def field(self) -> Any:
        """The rebuilt snapshots, laid out like the data; computed on first use."""
        model, space = self.model, self.model.space
        if self._output is not None:
            return self._output.results()[0]
        with space.runner.active():
            field = space.field(space.expansion(model.patterns, self.coefficients), self._times, self._is_single)
            return restored(field, self._run_axis, space.layout)

    @cached_property
    def score(self) -> Score:
        assert self._score is not None
        with self.model.space.runner.active():
            score = self._score()
        object.__setattr__(self, "_score", None)
        return score

    @property
    def rmse(self) -> Any:
        """Against the snapshots that were rebuilt: on training data, lower than new data will give."""
        return self.score.rmse

    def __repr__(self) -> str:
        expected, *rest = self.model.describe()
        if self.is_held_out:
            return "\n".join([f"On unseen test data: {self.score}", expected, *rest])
        return "\n".join([expected, f"RMSE on the training data: {numbers(self.rmse)}", *rest])


@dataclass(frozen=True, eq=False, repr=False)
class Filled:
    """Data with their gaps filled."""

    field: Any
    """Like the input. Observed values are untouched. Land, and empty snapshots that nothing tells of, stay NaN."""
    n_modes: int
    """The rank used; 0 if there was no gap."""
    expected_rmse: Any
    """Of the filled values, unweighted, by hiding observed ones in the shapes of the gaps."""
    n_filled: int
    std: Any
    """Like `field`: the standard error of each filled value, and 0 at an observed one."""
    was_filled: Any
    """Like `field`: True at each filled value."""
    rank_errors: dict[int, Any]
    """For each rank that was tried, the mean absolute error of the modes alone on the hidden values."""
    seed: int

    def __repr__(self) -> str:
        rmse = numbers(self.expected_rmse)
        return f"Filled {self.n_filled:,} values with {self.n_modes} modes; expected RMSE {rmse} (seed {self.seed})"
