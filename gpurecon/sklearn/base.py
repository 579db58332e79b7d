"""What both estimators share: they keep some columns of X, and take readings of those alone."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_array, check_is_fitted

from ..backend import HostArray
from ..checks import check_count

AS_FLOATS: dict[str, Any] = {"dtype": [np.float64, np.float32], "ensure_all_finite": "allow-nan"}


class SensorEstimator(SelectorMixin, BaseEstimator):  # type: ignore[misc]
    """`sensors_` rises, so readings have the order of X's columns, as after any selector of scikit-learn."""

    n_sensors: int | None
    sensors_: HostArray

    def _sensors_asked(self) -> int | None:
        """`n_sensors`, or None for the default. Like `SelectKBest`, too many means all, so that a search goes on."""
        if self.n_sensors is None:
            return None
        if (count := check_count(self.n_sensors, "n_sensors")) > (width := self.n_features_in_):
            warnings.warn(f"n_sensors={count}, but X has {width} feature(s), so all are used", stacklevel=3)
        return min(count, width)

    def _readings(self, readings: Any) -> HostArray:
        """(samples, sensors), checked. Named columns are matched by name."""
        check_is_fitted(self)
        columns = list(getattr(readings, "columns", ()))
        values = check_array(readings, input_name="readings", **AS_FLOATS)
        if values.shape[1] != len(self.sensors_):
            raise ValueError(f"readings need a column for each of {len(self.sensors_)} sensors; got {values.shape}")
        if not (hasattr(self, "feature_names_in_") and any(isinstance(name, str) for name in columns)):
            return values
        if set(columns) != set(names := list(self.get_feature_names_out())):
            raise ValueError(f"readings must have the sensors' columns, {names}; got {columns}")
        return values[:, [columns.index(name) for name in names]]

    def _get_support_mask(self) -> HostArray:
        check_is_fitted(self)
        return np.isin(np.arange(self.n_features_in_), self.sensors_)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "sensors_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
