"""The Gaussian prior of a window of readings, given whichever of its entries are there."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..backend import Array, backend_of, take, to_host
from ..linalg.basics import adjoint, real, squared
from ..linalg.decompose import gram_svd

NOISE_SHARES = np.append(0.0, 10 ** np.arange(-5, 1.1, 0.5))
"""The levels at which undeclared noise is looked for, as shares of the readings' variance."""


class WindowPrior(NamedTuple):
    """Windows times `weights` (D,) have the `covariance` (D, D) plus the variances `errors` (D,).

    `cross` (K, D) is their covariance with the coefficients. The estimate adds `ridge` to the errors.
    """

    weights: Array
    covariance: Array
    errors: Array
    ridge: float
    cross: Array


class Seen(NamedTuple):
    """The linear estimate from the d entries of a window that are there, at each of J levels of noise.

    `turn` (d, d) decorrelates them, to the `precisions` (J, d). `cross` (K, d) and `whole` (D, d) then give the means
    of the coefficients and of the window, and `explained` (K, J) is the variance of the first. `lost` is the variance
    of the window that stays unknown, and `unknown` the part of that which is not noise.
    """

    turn: Array
    precisions: Array
    cross: Array
    whole: Array
    explained: Array
    lost: float
    unknown: float
    likelihood: Likelihood


class Likelihood(NamedTuple):
    """Of a window at each level of noise. It leaves out the ridge, which would hide any noise below it."""

    turn: Array
    precisions: Array
    logs: Array

    def costs(self, windows: Array) -> Array:
        """(J, T): -2 log likelihood."""
        return self.precisions @ squared(self.turn @ windows) + self.logs[:, None]


def seen_without(prior: WindowPrior, mask: bytes) -> Seen:
    """`mask` marks the missing entries, a byte each, so that it can be the key of a cache."""
    backend, is_missing = backend_of(prior.weights), np.frombuffer(mask, bool)
    xp, kept, size = backend.xp, np.flatnonzero(~is_missing), len(is_missing)
    # Noise is alike at every lag, so it is added where the weights are undone.
    undo = take(xp.sqrt(xp.mean(prior.weights**2)) / prior.weights, kept)
    levels = backend.asarray(NOISE_SHARES / size)[:, None]

    def decorrelated(errors: Array) -> tuple[Array, Array, Array]:
        across = take(prior.covariance + backend.eye(size) * errors, kept, axis=1) * undo
        roots, vectors = gram_svd(take(across, kept) * undo[:, None])
        floor = float(xp.min(take(errors, kept) * undo**2))
        return vectors, xp.maximum(roots**2, floor) + levels, across @ vectors

    vectors, variances, _ = decorrelated(prior.errors)
    likelihood = Likelihood(adjoint(vectors) * undo, 1 / variances, xp.sum(xp.log(variances), axis=1))
    vectors, variances, whole = decorrelated(prior.errors + prior.ridge)
    cross, lost, unknown = (take(prior.cross, kept, axis=1) * undo) @ vectors, 0.0, 0.0
    if is_missing.any():
        left = real(xp.linalg.diagonal(prior.covariance)) - squared(whole) @ (1 / variances[0, :])
        unknown = float(np.maximum(to_host(left)[is_missing], 0).sum())
        lost = unknown + float(to_host(prior.errors)[is_missing].sum())
    explained = squared(cross) @ (1 / variances).mT
    return Seen(adjoint(vectors) * undo, 1 / variances, cross, whole, explained, lost, unknown, likelihood)
