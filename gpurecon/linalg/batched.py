"""Linear algebra on a batch of matrices, kept out of the loops that CuPy falls back on where they are large."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from ..backend import Array, backend_of, map_on_threads, to_host

# The longest side up to which cuSOLVER takes a batch in one call. Its eigenproblems go by Jacobi sweeps, which were
# timed on a card at 66 and no higher.
_BATCHED_UP_TO = {"solve": 256, "svd": 32, "pinv": 32, "eigh": 66, "eigvalsh": 66}
_MOST_TASKS = 64


def _would_loop(name: str, matrices: Array) -> bool:
    return backend_of(matrices).is_gpu and matrices.ndim > 2 and max(matrices.shape[-2:]) > _BATCHED_UP_TO[name]


def solve_each(matrices: Array, right: Array) -> Array:
    """Solve (B, n, n) systems for `right` (B, n, m). They must be positive definite or triangular.

    Too large for one call, they are eliminated by halves, which is why those kinds are needed: they take no pivoting
    from one half to the other.
    """
    xp = backend_of(matrices).xp
    if not _would_loop("solve", matrices):
        return xp.linalg.solve(matrices, right)
    half = matrices.shape[-1] // 2
    upper, lower = matrices[..., :half, :], matrices[..., half:, :]
    solved = solve_each(upper[..., :half], xp.concat([right[..., :half, :], upper[..., half:]], axis=-1))
    first, coupling = solved[..., : right.shape[-1]], solved[..., right.shape[-1] :]
    schur = lower[..., half:] - lower[..., :half] @ coupling
    second = solve_each(schur, right[..., half:, :] - lower[..., :half] @ first)
    return xp.concat([first - coupling @ second, second], axis=-2)


def factor_each(name: str, matrices: Array, **options: Any) -> Any:
    """`linalg.<name>` (svd, pinv, eigh or eigvalsh) of one matrix or a batch.

    A batch that a GPU would take one matrix at a time goes to LAPACK on the host's threads.
    """
    backend = backend_of(matrices)
    if not _would_loop(name, matrices):
        return getattr(backend.xp.linalg, name)(matrices, **options)
    tasks = np.array_split(to_host(matrices), max(1, min(matrices.shape[0], _MOST_TASKS)))
    parts = map_on_threads(partial(getattr(np.linalg, name), **options), tasks)
    if isinstance(parts[0], tuple):
        return tuple(backend.asarray(np.concatenate(factors)) for factors in zip(*parts, strict=True))
    return backend.asarray(np.concatenate(parts))
