"""The energy of a basis, and errors against those of a full projection."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..checks import check_count
from ..model.basis import Basis
from ..model.model import Model
from .misfit import ProjectionError, misfits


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
    projection = _projection_error(basis, data, basis.n_modes if n_modes is None else n_modes)
    return basis.space.layout.by_variable(projection.mse[0].tolist())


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
    if model.stored_patterns is not None:
        raise ValueError("eps2 needs an estimate inside K POD modes; fit with n_modes or energy, and without basis")
    return _ratio(model, data, model.basis, model.patterns.shape[0])


def _basis(source: Basis | Model) -> Basis:
    if not isinstance(source, Basis | Model):
        raise TypeError(f"expected a Basis or a Model, such as pod(data) gives; got {type(source).__name__}")
    return source if isinstance(source, Basis) else source.basis


def _projection_error(basis: Basis, data: Any, n_modes: int) -> ProjectionError:
    if basis.space.is_encoded:
        raise ValueError("a projection on modes says nothing of the errors under a transform; fit without one")
    n_modes = check_count(n_modes, "n_modes")
    if n_modes > basis.n_modes:
        raise ValueError(f"{n_modes} modes are needed, but the basis has {basis.n_modes}; pass a pod with that many")
    basis, runner = basis.truncated(n_modes), basis.space.runner
    with runner.active():
        parts = misfits(basis, runner.hold(basis.space.read(data).matrix))
        return ProjectionError.of(basis, np.sum([part.sums(part.projections([0, n_modes])) for part in parts], axis=0))


def _ratio(model: Model, data: Any, basis: Basis, n_modes: int) -> float:
    projection, errors = _projection_error(basis, data, n_modes), mse(model, data)
    return float(projection.ratio(np.array(list(errors.values()) if isinstance(errors, dict) else [errors]), 0))
