"""Randomized POD: subspace iteration on the shorter side, one pass for each step, until the error is near the best."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..backend import Array, HostArray, namespace, small_algebra, to_host
from ..linalg.basics import adjoint, cast, conj, double, double_dtype, real, row_squares
from ..linalg.decompose import graded_gram_svd, orthonormal, subspace_size, svd
from .anomalies import Anomalies
from .modes import Decomposition, Spectrum, Wanted, is_orthonormal, left_vectors, orthonormalized, unweighted

TOLERANCE = 0.003
"""The estimated excess of the projection error at which iteration stops; a third of the 1% that is promised."""

_MOST_PASSES = 40
# Below this share of the largest, a singular value needs care to keep its digits.
_STEEP = 1e-3


def randomized(anomalies: Anomalies, wanted: Wanted, guess: int, seed: int) -> Decomposition:
    """Start with room for `guess` modes, and grow if more are wanted."""
    iteration, excess = _Iteration(anomalies, seed), np.inf
    for _ in range(_MOST_PASSES):
        size = min(subspace_size(guess), anomalies.max_rank)
        step = iteration.advance(size)
        spectrum = Spectrum(np.sqrt(np.sort(step.energies)[::-1]), anomalies.total, min(step.rank, guess))
        count, is_complete = wanted(spectrum), step.rank < size or size == anomalies.max_rank
        if len(iteration.history) < 4:
            continue
        if not is_complete and count > size - 5:
            guess = count if count <= size else 2 * size
        elif anomalies.is_single and not iteration.precise and _is_steep(step.sizes, min(count, step.rank)):
            iteration.precise, iteration.history = True, iteration.history[-2:]
        elif (excess := _excess(iteration.history, min(count, step.rank), anomalies, step.floor)) < TOLERANCE:
            break
    count = min(count, step.rank)
    modes, values, right = iteration.finish(step, count)
    spectrum = Spectrum(
        np.concatenate([to_host(values), spectrum.values[count : step.rank]]), anomalies.total, step.rank
    )
    return Decomposition(modes, cast(values, right.dtype)[:, None] * right, spectrum, "randomized", excess)


class _Step(NamedTuple):
    """With A the data, or their adjoint if they are wide, Q = A `subspace` `mix` is orthonormal, and `rows` are Q'A.

    `sizes` are the singular values of A inside the subspace, and `energies` the squared lengths of the rows.
    """

    subspace: Array
    mix: Array
    rows: Array
    sizes: HostArray
    energies: HostArray
    floor: float

    @property
    def rank(self) -> int:
        return int(self.rows.shape[0])


class _Iteration:
    """`history` holds the energies after each half step since the subspace last grew."""

    def __init__(self, anomalies: Anomalies, seed: int) -> None:
        matrix, runner = anomalies.matrix, anomalies.runner
        self._anomalies, self._generator = anomalies, np.random.default_rng(seed)
        # Data that are not in memory come cheapest by points, whichever side is longer.
        self._is_wide = matrix.shape[1] > matrix.shape[0] and matrix.is_resident and runner.fits(matrix.nbytes)
        self._image = runner.home.empty((matrix.shape[not self._is_wide], 0), double_dtype(anomalies.mean))
        self.precise = anomalies.needs_double
        self.history: list[HostArray] = []

    def advance(self, size: int) -> _Step:
        """One pass, on `size` vectors."""
        subspace = self._subspace(size)
        image, gram = self._anomalies.run(
            _iterate_block,
            shared=[subspace if self.precise else cast(subspace, self._anomalies.mean.dtype)],
            combine=["sum", "sum"],
            precise=self.precise,
            transposed=self._is_wide,
            least=4 * size,
            step="iterating",
        )
        with small_algebra(image):
            step = self._resolved(subspace, image, gram)
        self.history += [step.sizes**2, step.energies]
        return step

    def finish(self, step: _Step, count: int) -> tuple[Array, Array, Array]:
        """The first `count` modes, their singular values and their right vectors as rows, from one more pass."""
        with small_algebra(step.rows):
            turn, values, right = svd(step.rows[:count, :])
        if self._is_wide:
            return self._finish_wide(values, right)
        anomalies = self._anomalies
        with small_algebra(step.rows):
            weights = step.subspace @ (step.mix[:, :count] @ turn)
        modes, defect = left_vectors(anomalies, weights, precise=self.precise, transposed=False)
        is_sound = is_orthonormal(defect, anomalies)
        return modes if is_sound else orthonormalized(modes, anomalies.scale, anomalies.runner), values, right

    def _finish_wide(self, values: Array, span: Array) -> tuple[Array, Array, Array]:
        """The rows of `span` span the modes, and the pass projects the data on them."""
        values = cast(values, span.dtype)
        left, _ = left_vectors(self._anomalies, adjoint(span) / values, precise=self.precise, transposed=True)
        with small_algebra(span):
            turn, values, series = svd(conj(double(left)) * values[:, None])
            modes = turn.mT @ conj(span)
        return unweighted(modes, lambda: adjoint(series) / cast(values, span.dtype), self._anomalies), values, series

    def _subspace(self, size: int) -> Array:
        backend, image = self._anomalies.runner.home, self._image
        if size > image.shape[1]:
            fresh = backend.asarray(self._generator.normal(size=(image.shape[0], size - image.shape[1])), image.dtype)
            image, self.history = backend.xp.concat([image, fresh], axis=1), []
        if self._anomalies.centered and not self._is_wide:
            image = image - backend.xp.mean(image.mT, axis=1)
        with small_algebra(image):
            return orthonormal(image)

    def _resolved(self, subspace: Array, image: Array, gram: Array) -> _Step:
        xp = namespace(gram)
        lengths = xp.sqrt(real(xp.linalg.diagonal(gram)))
        values, turn = graded_gram_svd(gram, xp.maximum(lengths, 1e-30 * xp.max(lengths)))
        self._image, sizes = image @ turn, to_host(values)
        floor = self._anomalies.noise_floor(sizes[0])
        rank = max(1, self._anomalies.rank(sizes))
        values, turn = cast(values[:rank], turn.dtype), turn[:, :rank]
        rows = adjoint(self._image[:, :rank] / values)
        if _is_steep(sizes, rank):
            # Inside the subspace they are known exactly, which spares small modes the rounding of large ones.
            rows = rows + (values[:, None] * adjoint(turn) - rows @ subspace) @ adjoint(subspace)
        energies = np.concatenate([to_host(row_squares(rows)), np.zeros(len(sizes) - rank)])
        return _Step(subspace, turn / values, rows, sizes, energies, floor)


def _is_steep(sizes: HostArray, count: int) -> bool:
    return bool(sizes[count - 1] < _STEEP * sizes[0])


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
