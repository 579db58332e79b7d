"""The POD inside a basis that the caller gives."""

from __future__ import annotations

from dataclasses import dataclass

from ..backend import Array, namespace, to_host
from ..linalg.basics import adjoint, cast, conj
from ..linalg.decompose import gram_svd
from ..linalg.rank import rank, tolerance
from ..messages import message
from .anomalies import Anomalies
from .modes import Decomposition, Spectrum


@dataclass(frozen=True, eq=False)
class GivenBasis:
    """`patterns` (K, n), and the snapshots' least-squares `coefficients` (K, M) in them."""

    name: str
    patterns: Array
    coefficients: Array


def decompose_within(anomalies: Anomalies, patterns: Array, name: str) -> tuple[Decomposition, GivenBasis]:
    """The POD of the anomalies' projection on `patterns`, which need not be orthogonal or independent."""
    points = [patterns, anomalies.scale]
    gram, products = anomalies.run(_project_block, points=points, combine=["sum", "sum"], precise=True)
    lengths, turn = gram_svd(gram)
    if not (size := rank(lengths, tolerance(from_gram=True, digits=1))):
        raise ValueError(message("`basis` is zero at every point that has data"))
    whitening = turn[:, :size] / lengths[:size]
    inside = adjoint(whitening) @ products
    left, values, right = namespace(gram).linalg.svd(inside, full_matrices=False)
    count = max(1, anomalies.rank(values))
    modes = cast((whitening @ left[:, :count]).mT, patterns.dtype) @ patterns
    spectrum = Spectrum(to_host(values)[:count], anomalies.total, count)
    found = Decomposition(modes, values[:count, None] * right[:count, :], spectrum, f"within the {name} basis")
    return found, GivenBasis(name, patterns, whitening @ inside)


def _project_block(block: Array, patterns: Array, scale: Array | None) -> tuple[Array, Array]:
    patterns = cast(patterns, block.dtype)
    patterns = patterns if scale is None else patterns * scale
    return conj(patterns) @ patterns.mT, conj(patterns) @ block
