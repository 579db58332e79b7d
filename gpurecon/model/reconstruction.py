"""`reconstruct` and its result."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ..backend import Array, HostArray
from ..fields.labelled import Times
from ..fields.output import Output
from ..fields.snapshots import new_snapshots, training_snapshots
from .fitting import fitted
from .model import Model
from .scoring import Score
from .settings import Settings
from .summary import numbers
from .training import opened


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
            return space.field(space.expansion(model.patterns, self.coefficients), self._times, self._is_single)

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


def reconstruct(
    data: Any,
    n_sensors: int | None = None,
    *,
    test: Any = None,
    out: Any = None,
    overwrite: bool = False,
    **options: Any,
) -> Reconstruction:
    """Learn from `data`, place sensors, and rebuild `data` from them, or else `test`.

    Parameters
    ----------
    data, n_sensors, **options
        As for `fit`.
    test
        Snapshots on the same points, which have no part in the mean, the modes or the sensors.
    out, overwrite
        As for `Model.predict`: the field is written during the call, block by block.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.sin(np.linspace(0, 6, 200)[:, None] - np.linspace(0, 20, 50))
    >>> reconstruct(X[:, :40], n_sensors=2, placer="deim", test=X[:, 40:]).rmse < 1e-9
    True
    """
    settings = Settings.of("reconstruct", options, n_sensors=n_sensors)
    # A mistake in the test data or the output should not wait for the fit.
    given, output = training_snapshots(data, settings.time_axis), None
    rebuilt = given if test is None else new_snapshots(test, given.layout, given.matrix.dtype)
    if out is not None:
        output = Output(out, overwrite, given.layout, given.matrix.dtype, rebuilt.matrix.shape[1], rebuilt.times)
        output.check()
    with opened(given, settings) as (snapshots, runner):
        model, training = fitted(snapshots, runner, settings)
        if test is None:
            matrix = training.observed
            coefficients = model.coefficients(model.network.read(matrix))
        else:
            matrix = runner.hold(rebuilt.matrix.at(model.space.rows))
            coefficients = model.estimate(matrix, rebuilt)
        is_lazy = test is None and not training.coverage.n_gaps and not (output and output.is_array)

        def score() -> Score:
            if is_lazy:
                training.check_unchanged()
            return model.compare(coefficients, matrix)

        result = Reconstruction(model, coefficients, test is not None, rebuilt.times, rebuilt.is_single, output, score)
        if not is_lazy:
            _ = result.score
        if output is not None:
            model.space.write(output, [model.space.expansion(model.patterns, coefficients)])
        return result
