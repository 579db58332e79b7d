"""`reconstruct` and its result."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ..backend import Array, HostArray
from ..fields.labelled import Times
from ..fields.snapshots import new_snapshots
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
    _score: Callable[[], Score] | None

    @property
    def sensors(self) -> HostArray:
        return self.model.sensors

    @cached_property
    def field(self) -> Any:
        """The rebuilt snapshots, laid out like the data; computed on first use."""
        model, space = self.model, self.model.space
        with space.runner.compute.active():
            return space.field(model.patterns, space.mean, self.coefficients, self._times, self._is_single)

    @cached_property
    def score(self) -> Score:
        assert self._score is not None
        with self.model.space.runner.compute.active():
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


def reconstruct(data: Any, n_sensors: int | None = None, *, test: Any = None, **options: Any) -> Reconstruction:
    """Learn from `data`, place sensors, and rebuild `data` from them, or else `test`.

    Parameters
    ----------
    data, n_sensors, **options
        As for `fit`.
    test
        Snapshots on the same points, which have no part in the mean, the modes or the sensors.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.sin(np.linspace(0, 6, 200)[:, None] - np.linspace(0, 20, 50))
    >>> reconstruct(X[:, :40], n_sensors=2, placer="deim", test=X[:, 40:]).rmse < 1e-9
    True
    """
    settings = Settings.of("reconstruct", options, n_sensors=n_sensors)
    with opened(data, settings) as (snapshots, runner):
        if test is not None:
            # A mistake in the test data should not wait for the fit.
            new_snapshots(test, snapshots.layout, snapshots.matrix.dtype)
        model, training = fitted(snapshots, runner, settings)
        rebuilt = snapshots if test is None else model.space.read(test)
        matrix = training.observed if test is None else runner.hold(rebuilt.matrix)
        coefficients = (
            model.coefficients(model.network.read(matrix)) if test is None else model.estimate(matrix, rebuilt)
        )
        is_lazy = test is None and not training.coverage.n_gaps

        def score() -> Score:
            if is_lazy:
                training.check_unchanged()
            return model.compare(coefficients, matrix)

        result = Reconstruction(model, coefficients, test is not None, rebuilt.times, rebuilt.is_single, score)
        if not is_lazy:
            _ = result.score
        return result
