"""The measures of the paper's study, for one basis or model. `sweep` gives them for many at once."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..backend import HostArray, to_host
from ..model.basis import Basis
from ..model.constraints import Ground
from ..model.model import Model
from ..model.network import Network
from ..model.settings import Settings, check_count
from . import design
from .misfit import Yardstick, misfits

__all__ = ["coherence", "condition_number", "eps1", "eps2", "k95", "k99", "mse", "projection_mse"]


def k95(source: Basis | Model) -> int:
    """The fewest POD modes that hold 95% of the training variance.

    Examples
    --------
    >>> import gpurecon as gr
    >>> k95(gr.pod(np.diag([10.0, 3.0, 1.0]), center=False))
    2
    """
    return _basis(source).modes_for(0.95)


def k99(source: Basis | Model) -> int:
    """The fewest POD modes that hold 99% of the training variance."""
    return _basis(source).modes_for(0.99)


def mse(model: Model, data: Any) -> Any:
    """The weighted mean squared error of `model` on the observed values of `data`; a dict for several variables."""
    return model.score(data).mse


def projection_mse(source: Basis | Model, data: Any, n_modes: int | None = None) -> Any:
    """The least `mse` that any estimate in the first `n_modes` modes (by default all) can have.

    Examples
    --------
    >>> import gpurecon as gr
    >>> X = np.diag([10.0, 3.0, 0.0])
    >>> round(projection_mse(gr.pod(X, center=False), X, 1), 9)  # 3^2 over 9 values
    1.0
    """
    basis = _basis(source)
    yardstick = _yardstick(basis, data, basis.n_modes if n_modes is None else n_modes)
    return basis.space.layout.by_variable(yardstick.mse[0].tolist())


def eps1(model: Model, data: Any, basis: Basis | None = None) -> float:
    """The model's squared error on `data` over that of a full projection on K95 modes.

    Variables are pooled under their weights and scale. The result is NaN if the projection leaves only rounding.

    Parameters
    ----------
    model, data
        As for `Model.score`.
    basis
        The POD of the training data, for a model that kept fewer than K95 modes.

    Examples
    --------
    >>> import gpurecon as gr
    >>> X = gr.datasets.synthetic_ocean(500, 60)
    >>> model = gr.fit(X, 40, n_modes=20, placer="deim", solver="l2")
    >>> eps1(model, X) < 1 < eps2(model, X)
    True
    """
    basis = model.basis if basis is None else basis
    return _ratio(model, data, basis, k95(basis))


def eps2(model: Model, data: Any) -> float:
    """As `eps1`, but over the error of a full projection on the model's own K modes, so 1 is the best there is."""
    if model.summary.n_modes is None or model.summary.basis != "POD":
        raise ValueError("eps2 needs an estimate inside K POD modes; fit with n_modes or energy, and without basis")
    return _ratio(model, data, model.basis, model.summary.n_modes)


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
    matrix, network = _sampled(source, sensors)
    if network is None:
        return design.coherences(matrix, np.zeros(len(matrix)), 1, len(to_host(source)))[0]
    layout, n_points = network.space.layout, network.space.rows.size
    return layout.by_variable(design.coherences(matrix, design.variables(network), len(layout.names), n_points))


def condition_number(source: Any, sensors: Sequence[int] | HostArray | None = None) -> float:
    """The largest singular value of that T over its least. That of T'T is the square.

    Examples
    --------
    >>> condition_number(np.diag([4.0, 1.0, 0.5])[:, :2], [0, 1])
    4.0
    """
    return design.condition(_sampled(source, sensors)[0])


def _basis(source: Basis | Model) -> Basis:
    if not isinstance(source, Basis | Model):
        raise TypeError(f"expected a Basis or a Model, such as pod(data) gives; got {type(source).__name__}")
    return source if isinstance(source, Basis) else source.basis


def _yardstick(basis: Basis, data: Any, n_modes: int) -> Yardstick:
    check_count(n_modes, "n_modes")
    if n_modes > basis.n_modes:
        raise ValueError(f"{n_modes} modes are needed, but the basis has {basis.n_modes}; pass a pod with that many")
    basis, runner = basis.truncated(n_modes), basis.space.runner
    with runner.active():
        parts = misfits(basis, runner.hold(basis.space.read(data).matrix))
        return Yardstick.of(basis, np.sum([part.sums(part.projections([0, n_modes])) for part in parts], axis=0))


def _ratio(model: Model, data: Any, basis: Basis, n_modes: int) -> float:
    yardstick, errors = _yardstick(basis, data, n_modes), mse(model, data)
    return float(yardstick.ratio(np.array(list(errors.values()) if isinstance(errors, dict) else [errors]), 0))


def _sampled(source: Any, sensors: Any) -> tuple[HostArray, Network | None]:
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
            network = source.network
        else:
            ground = Ground(space, Settings())
            network = ground.network(ground.sites_of(sensors, "sensors"))
        return to_host(design.sampled(network, patterns)), network
