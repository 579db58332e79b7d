"""`SensorClassifier`: few sensors that tell classes apart."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from ..api.given_basis import opened_basis, runner_for
from ..api.options import Options
from ..backend import HostArray
from ..sensors.candidates import CandidateSet
from .base import AS_FLOATS, SensorEstimator
from .classes import Classes
from .discriminant import Discriminant
from .separation import separate

_USUAL_SENSORS = 10
# The noise that is always allowed for, as a share of the median column's spread.
_FLOOR = 0.1
_RIVAL_SHARE = 0.8


@dataclass(eq=False, repr=False)
class SensorClassifier(ClassifierMixin, SensorEstimator):  # type: ignore[misc]
    """Pick the few columns of X, (samples, features), that best tell its classes apart, and classify from them.

    Each class is a Gaussian with its own mean and covariance. Sensors go where those overlap least.

    Parameters
    ----------
    n_sensors
        Sensors in all, `existing` included. By default 10, or as many as fit.
    coords, allowed, existing, min_distance, cost, xp
        As for `gpurecon.fit`.
    noise
        The instruments' standard error, one value or one for each feature, where X does not hold that noise already.

    Attributes
    ----------
    sensors_
        The chosen columns, in rising order. `transform` gives `X[:, sensors_]`.
    classes_
        The labels, in the order of the columns of `predict_proba`.

    Examples
    --------
    >>> X, y = np.random.default_rng(0).normal(size=(200, 50)), np.arange(200) % 2
    >>> X[:, 7] += 9 * y
    >>> classifier = SensorClassifier(1).fit(X, y)
    >>> classifier.sensors_, classifier.predict([[0.5], [8.0]])
    (array([7]), array([0, 1]))
    """

    n_sensors: int | None = None
    _: KW_ONLY
    coords: Any = None
    allowed: Any = None
    existing: Any = None
    min_distance: float | None = None
    cost: Any = None
    noise: Any = None
    xp: str | None = None

    def fit(self, X: Any, y: Any) -> Self:
        """Place the sensors, and learn each class's readings. NaN marks missing values."""
        X, y = validate_data(self, X, y, **AS_FLOATS)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError(f"y has only one class, {y[0]}; at least 2 are needed")
        options = Options.of("SensorClassifier", self.get_params(deep=False) | {"n_sensors": self._sensors_asked()})
        runner = runner_for(X, options)
        with runner.active():
            space, samples = opened_basis(X.T, runner, options.coords)
            classes = Classes.of(samples, labels)
            candidates = CandidateSet(space, options, classes.is_eligible)
            count = options.n_sensors or max(1, candidates.n_existing, min(_USUAL_SENSORS, candidates.n_open))
            candidates.check_count(count)
            noise = np.zeros(X.shape[1]) if candidates.noise is None else candidates.noise

            def design(floor: float) -> tuple[HostArray, Discriminant, float]:
                sensors = separate(classes, np.hypot(noise, floor), candidates.constraints, count)
                candidates.check_placed(sensors, options.n_sensors or 1)
                return sensors, *Discriminant.tuned(X[:, sensors], labels, noise[sensors])

            # A clean simulation tempts sensors to signals that are too faint for any instrument, so a floor of noise
            # is assumed. But faint columns may only have other units: they are used if they do clearly better.
            scales = classes.scale[np.isfinite(classes.scale)]
            floor = _FLOOR * float(np.median(scales)) if len(scales) else 0.0
            sensors, discriminant, loss = design(floor)
            if loss > 1 and (scales < floor).any() and (rival := design(0.0))[2] < _RIVAL_SHARE * loss:
                sensors, discriminant, _ = rival
        self.sensors_, self.discriminant_ = sensors, discriminant
        return self

    def predict_proba(self, X: Any) -> HostArray:
        """(samples, classes), from whole samples or from their readings, `X[:, sensors_]`.

        NaN marks a sensor that was down, and the others then decide.
        """
        check_is_fitted(self)
        shape = X.shape if hasattr(X, "shape") else np.asarray(X).shape
        if shape[1:] == self.sensors_.shape != (self.n_features_in_,):
            readings = self._readings(X)
        else:
            readings = validate_data(self, X, reset=False, **AS_FLOATS)[:, self.sensors_]
        return softmax(self.discriminant_.log_joint(readings), axis=1)

    def predict(self, X: Any) -> HostArray:
        """The likeliest class of each sample. X is as for `predict_proba`."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]
