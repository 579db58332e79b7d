"""POD by the method of snapshots, at no more precision than the modes asked for need."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..backend import Array, Runner, namespace, to_host
from ..linalg.basics import adjoint, cast, conj, double
from ..linalg.decompose import graded_gram_svd, gram_svd
from ..linalg.rank import tolerance
from .anomalies import Anomalies
from .modes import Decomposition, Spectrum, Wanted, is_orthonormal, left_vectors, orthonormalized, unweighted

FAINTEST = 3e-5
"""Below this share of the first, a mode cannot be formed in single precision, whatever the Gram matrix."""
_MARGIN = 2.2


def snapshots(anomalies: Anomalies, wanted: Wanted, gram: Array | None, precise: bool, rounded: float) -> Decomposition:
    """Decompose on the shorter side. `gram` is the M x M Gram matrix if known, in double precision if `precise`.

    If not, it has the rounding errors of data whose sum of squares is `rounded`.
    """
    n_points, n_times = anomalies.matrix.shape
    is_wide = gram is None and n_times > n_points
    # Where double precision costs little time, it is used well before it is needed.
    faintest = FAINTEST if n_points * n_times > 2**24 and anomalies.runner.compute.is_host else 10 * FAINTEST
    for spectrum, right, is_precise, is_last in _ever_better(anomalies, gram, precise, rounded, is_wide):
        # Modes near the limit may fail the check below, so a caller who takes all there are is not offered them.
        limit = 0.0 if is_precise else _MARGIN * _resolution(rounded, right.shape[0])
        safe = min(spectrum.resolved, int((spectrum.values > limit).sum()))
        count = min(wanted(replace(spectrum, resolved=safe)), anomalies.max_rank)
        if count > spectrum.resolved and not is_last:
            continue
        count = max(1, min(count, spectrum.resolved))
        spectrum = replace(spectrum, resolved=max(safe, count))
        values = cast(anomalies.runner.home.asarray(spectrum.values[:count]), right.dtype)
        # Rounding the weights to single precision leaks the first mode into those far below it.
        is_steep = is_precise and spectrum.values[count - 1] < faintest * spectrum.values[0]
        left, defect = left_vectors(
            anomalies, right[:, :count] / values, precise=is_steep or anomalies.needs_double, transposed=is_wide
        )
        # The defect is also twice the relative error of the singular values.
        if is_last or defect < 1e-7 or is_orthonormal(defect, anomalies):
            break
    if not is_orthonormal(defect, anomalies):
        left = orthonormalized(left, None if is_wide else anomalies.scale, anomalies.runner)
    if is_wide:
        # By a pass, so that a long record's coefficients go to a scratch file if they do not fit.
        (coefficients,) = Runner.beside(left).run(_scale_block, None, points=[left], shared=[values], combine=["join"])
        modes = unweighted(right[:, :count].mT, lambda: double(left).mT / values, anomalies)
        return Decomposition(modes, coefficients, spectrum, "snapshots")
    found = Decomposition(left, values[:, None] * adjoint(right[:, :count]), spectrum, "snapshots")
    resolved = anomalies.runner.home.asarray(spectrum.values[: spectrum.resolved])
    return replace(found, weights=right[:, : spectrum.resolved] / resolved)


def _ever_better(
    anomalies: Anomalies, gram: Array | None, precise: bool, rounded: float, is_wide: bool
) -> Iterator[tuple[Spectrum, Array, bool, bool]]:
    """Spectra with their right vectors; whether products were in double precision; whether no better one follows.

    A Gram matrix squares the condition number. For single-precision data, double-precision products mend that.
    For double-precision data, the Gram matrix is taken again after turning the data to the vectors of the first.
    """
    is_single = anomalies.is_single
    is_centered = anomalies.centered and not is_wide

    def take_gram(precise: bool, turn: Array | None = None) -> Array:
        (sums,) = anomalies.run(
            _gram_block,
            shared=[turn],
            combine=["sum"],
            precise=precise,
            transposed=is_wide,
            least=2 * anomalies.matrix.shape[not is_wide],
            step="correlating",
        )
        return centered_gram(sums) if is_centered and turn is None else sums

    def spectrum(values: Array, resolution: float) -> Spectrum:
        sizes = to_host(values)[: anomalies.max_rank]
        floor = max(resolution, anomalies.noise_floor(sizes[0]))
        return Spectrum(sizes, anomalies.total, int((sizes > floor).sum()))

    precise = precise or anomalies.needs_double
    values, right = gram_svd(take_gram(precise) if gram is None else gram)
    if is_single and not precise:
        yield spectrum(values, _resolution(rounded, values.shape[0])), right, False, False
        values, right = gram_svd(take_gram(True))
    largest = float(values[0])
    yield spectrum(values, 0.0 if is_single else tolerance(from_gram=True, digits=3) * largest), right, True, is_single

    xp = namespace(values)
    right = right - xp.mean(right.mT, axis=1) if is_centered else right
    values, turn = graded_gram_svd(take_gram(True, right), xp.maximum(values, tolerance(from_gram=True) * largest))
    yield spectrum(values, 0.0), right @ turn, True, True


def centered_gram(gram: Array) -> Array:
    """The Gram matrix of the same rows less their means. Sound only where those means are small."""
    size = gram.shape[0]
    means = namespace(gram).sum(gram, axis=1) / size
    return gram - (means[:, None] + (conj(means) - namespace(gram).sum(means) / size))


def _resolution(total: float, size: int) -> float:
    """Of a single-precision Gram matrix: each entry errs by about eps times its size, and so does each eigenvalue."""
    return float(1e3 * np.finfo(np.float32).eps * total / size) ** 0.5


def _scale_block(vectors: Array, values: Array) -> tuple[Array]:
    return (values[:, None] * conj(double(vectors)),)


def _gram_block(block: Array, turn: Array | None) -> tuple[Array]:
    block = block if turn is None else block @ turn
    return (adjoint(block) @ block,)
