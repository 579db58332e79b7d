"""Gram matrices of one set of modes under many masks."""

from __future__ import annotations

import numpy as np

from ..backend import Array, backend_of, namespace, take
from .basics import cast, conj, is_complex

# Each chunk adds a whole result to the sum, so a chunk must be long enough to pay for that.
_FEWEST_POINTS = 256


def masked_grams(modes: Array, mask: Array) -> Array:
    """`conj(modes) @ diag(mask[:, t]) @ modes.T` for each t.

    `modes` is (K, n) and `mask` (n, T) of bool. The result is (T, K, K), in the dtype of `modes`.
    """
    n_modes, n_masks = modes.shape[0], mask.shape[1]
    # For each point, the direct form writes T K numbers and the pairs about K K.
    return _directly(modes, mask) if n_masks <= n_modes else _by_pairs(modes, mask)


def _chunks(modes: Array, elements_per_point: int) -> list[slice]:
    step, n_points = max(backend_of(modes).batch_length(elements_per_point), _FEWEST_POINTS), modes.shape[1]
    return [slice(start, min(start + step, n_points)) for start in range(0, n_points, step)]


def _directly(modes: Array, mask: Array) -> Array:
    """Stack a masked copy of the modes for each mask, and multiply the stack by the modes."""
    xp = namespace(modes)
    n_modes, n_masks = modes.shape[0], mask.shape[1]
    grams = backend_of(modes).zeros((n_masks * n_modes, n_modes), modes.dtype)
    for chunk in _chunks(modes, n_masks * n_modes):
        part = modes[:, chunk]
        stack = cast(mask[chunk, :], modes.dtype).mT[:, None, :] * conj(part)
        grams += xp.reshape(stack, (n_masks * n_modes, part.shape[1])) @ part.mT
    return xp.reshape(grams, (n_masks, n_modes, n_modes))


def _by_pairs(modes: Array, mask: Array) -> Array:
    """Multiply the masks by the products of pairs of modes: all Gram matrices in one product."""
    backend = backend_of(modes)
    n_modes, n_masks = modes.shape[0], mask.shape[1]
    first, second = np.triu_indices(n_modes)
    n_pairs = first.size
    position = np.empty((n_modes, n_modes), np.int64)
    position[second, first] = np.arange(n_pairs) + (n_pairs if is_complex(modes) else 0)
    position[first, second] = np.arange(n_pairs)

    left, right = backend.asarray(first), backend.asarray(second)
    upper = backend.zeros((n_masks, n_pairs), modes.dtype)
    for chunk in _chunks(modes, max(n_pairs, n_masks)):
        part = modes[:, chunk]
        pairs = take(conj(part), left)
        pairs *= take(part, right)
        upper += cast(mask[chunk, :], modes.dtype).mT @ pairs.mT
    entries = backend.xp.concat([upper, conj(upper)], axis=1) if is_complex(modes) else upper
    return backend.xp.reshape(take(entries, position.ravel(), axis=1), (n_masks, n_modes, n_modes))
