"""The sensing matrix T, and the two numbers that say how well it is posed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..backend import HostArray, to_host
from ..model.basis import Basis
from ..model.model import Model
from ..sensors.candidates import CandidateSet, SiteOptions
from ..sensors.observation import Observation


def coherence(source: Any, sensors: Sequence[int] | HostArray | None = None) -> Any:
    """sqrt(N) max |T|, for the orthonormal modes T at the sensors; a dict for several variables.

    Parameters
    ----------
    source
        A Basis, a Model, or the caller's own (N, K) modes. N counts the points with data, of all variables.
    sensors
        Flat indices; by default a Model's own.

    Examples
    --------
    >>> coherence(np.eye(4, 2), [0, 3])
    2.0
    """
    matrix, observation = _sampled(source, sensors)
    if observation is None:
        return coherences(matrix, np.zeros(len(matrix)), 1, len(to_host(source)))[0]
    layout, n_points = observation.space.layout, observation.space.rows.size
    return layout.by_variable(coherences(matrix, observation.channel_variables, len(layout.names), n_points))


def condition_number(source: Any, sensors: Sequence[int] | HostArray | None = None) -> float:
    """The largest singular value of that T over its least. That of T'T is the square.

    Examples
    --------
    >>> condition_number(np.diag([4.0, 1.0, 0.5])[:, :2], [0, 1])
    4.0
    """
    return float(np.linalg.cond(_sampled(source, sensors)[0]))


def _sampled(source: Any, sensors: Any) -> tuple[HostArray, Observation | None]:
    if sensors is None and not isinstance(source, Model):
        raise ValueError("sensors must be given, unless the first argument is a Model")
    if sensors is not None and not to_host(sensors).size:
        raise ValueError("sensors is empty; give at least one flat index")
    if not isinstance(source, Basis | Model):
        modes, rows = to_host(source), to_host(sensors)
        if (
            modes.ndim != 2
            or rows.ndim != 1
            or rows.dtype.kind not in "iu"
            or ((rows < 0) | (rows >= len(modes))).any()
        ):
            raise ValueError(f"expected (N, K) modes and a list of their rows; got shape {modes.shape} and {sensors!r}")
        return modes[rows], None
    space, patterns = source.space, source.patterns
    if isinstance(source, Model) and source.summary.n_modes is None:
        raise ValueError("this model's estimate is not inside K modes; fit with n_modes, or pass a Basis and sensors")
    with space.runner.active():
        if sensors is None and isinstance(source, Model):
            observation = source.observation
        else:
            candidates = CandidateSet(space, SiteOptions())
            observation = candidates.sensors_at(candidates.lists.sites_of(sensors, "sensors"))
        return to_host(observation.sensing_matrix(patterns)), observation


def coherences(sensing: HostArray, numbers: HostArray, n_variables: int, n_points: int) -> list[float]:
    """sqrt(N) max |T| over the rows of each variable; 0 for one that no sensor reads."""
    peaks = np.abs(sensing).max(axis=1)
    return [float(n_points**0.5 * peaks[numbers == number].max(initial=0)) for number in range(n_variables)]
