"""`SensorSelector`: `gpurecon.fit` as a transformer."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted, validate_data

from ..api.fit import fit
from ..backend import HostArray, to_host
from .base import AS_FLOATS, SensorEstimator


@dataclass(eq=False, repr=False)
class SensorSelector(SensorEstimator):
    """Pick the few columns of X, (samples, features), from which all of them are best rebuilt.

    The parameters are those of `gpurecon.fit`, and `options` is a dict of any of its others. NaN marks missing values.

    Attributes
    ----------
    sensors_
        The chosen columns, in rising order. `transform` gives `X[:, sensors_]`.
    model_
        The `gpurecon.Model`, which has the error bars, and the sensors best first.

    Examples
    --------
    >>> X = np.sin(np.linspace(0, 6, 200) - np.arange(60)[:, None] / 3)
    >>> selector = SensorSelector(2).fit(X[:50])
    >>> readings = selector.transform(X[50:])
    >>> readings.shape, bool(np.allclose(selector.inverse_transform(readings), X[50:], atol=1e-3))
    ((10, 2), True)
    """

    n_sensors: int | None = None
    _: KW_ONLY
    placer: str | Callable[..., Any] = "variance"
    solver: str | Callable[..., Any] = "auto"
    n_modes: int | None = None
    weights: Any = None
    coords: Any = None
    allowed: Any = None
    existing: Any = None
    min_distance: float | None = None
    cost: Any = None
    noise: Any = None
    xp: str | None = None
    seed: int = 0
    options: Mapping[str, Any] | None = None

    def fit(self, X: Any, y: Any = None) -> Self:
        """Place the sensors. `y` is ignored."""
        X = validate_data(self, X, ensure_min_samples=2, **AS_FLOATS)
        options = self.get_params(deep=False) | {"n_sensors": self._sensors_asked(), "time_axis": 0}
        others = options.pop("options") or {}
        if "measurement" in others:
            raise ValueError("SensorSelector picks columns, so it takes no measurement; use gpurecon.fit")
        self.model_ = fit(X, **options, **others)
        # The model would find these from X on first use, and by then a pipeline may have overwritten X.
        _ = self.model_.errors
        self.sensors_ = np.sort(self.model_.sensors)
        return self

    def inverse_transform(self, X: Any) -> HostArray:
        """The field, (samples, features), from readings (samples, sensors). NaN marks a sensor that was down."""
        readings = self._readings(X)
        return to_host(self.model_.predict(readings.T[np.searchsorted(self.sensors_, self.model_.sensors)]))

    def score(self, X: Any, y: Any = None) -> float:
        """Minus the RMSE of X when it is rebuilt from its own readings, so that greater is better."""
        check_is_fitted(self)
        return -float(self.model_.score(validate_data(self, X, reset=False, **AS_FLOATS)).rmse)
