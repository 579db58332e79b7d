"""Randomized POD: subspace iteration on the shorter side, one pass for each step, until the error is near the best."""

from __future__ import annotations

import numpy as np

from ..backend import Array, HostArray, small_algebra, to_host
from ..linalg.basics import adjoint, cast, conj, double, real, squared_norms
from ..linalg.decompose import graded_gram_svd, orthonormal, svd
from .anomalies import Anomalies
from .modes import Decomposition, Spectrum, Wanted, in_own_units, is_orthonormal, left_vectors, orthonormalized

TOLERANCE = 0.003
"""The estimated excess of the projection error at which iteration stops; a third of the 1% that is promised."""

_MOST_PASSES = 40


def subspace_size(n_modes: int) -> int:
    return n_modes + max(10, n_modes // 8)


def randomized(anomalies: Anomalies, wanted: Wanted, guess: int, seed: int) -> Decomposition:
    """Start with room for `guess` modes, and grow if more are wanted."""
    backend, matrix = anomalies.runner.home, anomalies.matrix
    # Data that are not in memory come cheapest by points, whichever side is longer.
    is_wide = matrix.shape[1] > matrix.shape[0] and matrix.is_resident and anomalies.runner.fits(matrix.nbytes)
    xp, generator, side = backend.xp, np.random.default_rng(seed), matrix.shape[not is_wide]
    wide = double(anomalies.mean[:0]).dtype
    image = backend.empty((side, 0), wide)
    precise = anomalies.needs_double
    history: list[HostArray] = []
    for _ in range(_MOST_PASSES):
        size = min(subspace_size(guess), anomalies.max_rank)
        if size > image.shape[1]:
            fresh = backend.asarray(generator.normal(size=(side, size - image.shape[1])), wide)
            image, history = xp.concat([image, fresh], axis=1), []
        image = image - xp.mean(image.mT, axis=1) if anomalies.centered and not is_wide else image
        with small_algebra(image):
            subspace = orthonormal(image)
        shared = [subspace if precise else cast(subspace, anomalies.mean.dtype)]
        image, gram = anomalies.run(
            _iterate_block, shared=shared, combine=["sum", "sum"], precise=precise, transposed=is_wide, step="iterating"
        )

        lengths = xp.sqrt(real(xp.linalg.diagonal(gram)))
        with small_algebra(image):
            values, turn = graded_gram_svd(gram, xp.maximum(lengths, 1e-30 * xp.max(lengths)))
            image, sizes = image @ turn, to_host(values)
        floor = anomalies.noise_floor(sizes[0])
        rank = max(1, int((sizes > floor).sum()))
        # The rows of Q'D, where Q = D subspace turn / values is orthonormal.
        coefficients = adjoint(image[:, :rank] / values[:rank])
        if sizes[rank - 1] < 1e-3 * sizes[0]:
            # Inside the subspace they are known exactly, which spares small modes the rounding of large ones.
            inside = values[:rank, None] * adjoint(turn[:, :rank])
            coefficients = coefficients + (inside - coefficients @ subspace) @ adjoint(subspace)
        energies = np.concatenate([to_host(squared_norms(coefficients.mT)), np.zeros(size - rank)])
        history += [sizes**2, energies]
        spectrum = Spectrum(np.sqrt(np.sort(energies)[::-1]), anomalies.total, min(rank, guess))
        count, is_complete = wanted(spectrum), rank < size or size == anomalies.max_rank
        if len(history) < 4:
            continue
        if not is_complete and count > size - 5:
            guess = count if count <= size else 2 * size
            continue
        count = min(count, rank)
        if anomalies.epsilon > 1e-10 and not precise and sizes[count - 1] < 1e-3 * sizes[0]:
            precise, history = True, history[-2:]
            continue
        excess = _excess(history, count, anomalies, floor)
        if excess < TOLERANCE:
            break
    else:
        count, excess = min(count, rank), np.inf

    with small_algebra(image):
        mix, kept, right = svd(coefficients[:count, :])
        weights = subspace @ (turn[:, :count] / cast(values[:count], wide)) @ mix
    if is_wide:
        modes, kept, right = _on_points(anomalies, adjoint(right), kept, precise)
    else:
        modes, defect = left_vectors(anomalies, weights, precise=precise, transposed=False)
        if not is_orthonormal(defect, anomalies):
            modes = orthonormalized(modes, anomalies.scale, anomalies.runner)
    spectrum = Spectrum(np.concatenate([to_host(kept), spectrum.values[count:rank]]), anomalies.total, rank)
    return Decomposition(modes, cast(kept, wide)[:, None] * right, spectrum, "randomized", excess)


def _on_points(anomalies: Anomalies, span: Array, sizes: Array, precise: bool) -> tuple[Array, Array, Array]:
    """The SVD of the data projected on the orthonormal `span` (n, K), along which they have about these `sizes`."""
    sizes = cast(sizes, span.dtype)
    series, _ = left_vectors(anomalies, span / sizes, precise=precise, transposed=True)
    with small_algebra(span):
        mix, values, right = svd(conj(double(series)) * sizes[:, None])
        return in_own_units((span @ mix).mT, adjoint(right) / cast(values, span.dtype), anomalies), values, right


def _iterate_block(block: Array, subspace: Array) -> tuple[Array, Array]:
    sketch = block @ subspace
    return adjoint(block) @ sketch, adjoint(sketch) @ sketch


def _excess(history: list[HostArray], count: int, anomalies: Anomalies, floor: float) -> float:
    """The projection error's excess over the best, from the last two gains in energy carried on geometrically."""
    latest = history[-1]
    rounding = 8 * anomalies.epsilon * latest[:count] + floor**2
    earlier, last = (np.maximum((history[i] - history[i - 1])[:count] - rounding, 0).sum() for i in (-2, -1))
    if not last:
        return 0.0
    ratio = float(np.clip(last / max(earlier, last), 0.6, 0.95))
    left = max(anomalies.total - latest[:count].sum() - rounding.sum(), latest[count:].sum(), floor**2)
    return float(last * ratio / (1 - ratio) / left / 2)
