"""Many masks on one set of modes: their Gram matrices, and which of them are alike."""

from __future__ import annotations

import numpy as np

from ..backend import Array, HostArray, backend_of, namespace, take
from .basics import adjoint, cast, conj, is_complex, squared

# Each chunk adds a whole result to the sum, so a chunk must be long enough to pay for that.
_FEWEST_POINTS = 256
_GRAM_VALUES = 2**24
# On a CPU, the operations for one mask that are worth a few calls of their own.
_ONE_BY_ONE_FROM = 2**22


def masked_grams(modes: Array, mask: Array, *, may_subtract: bool = False) -> Array:
    """`conj(modes) @ diag(mask[:, t]) @ modes.T` for each t.

    `modes` is (K, n) and `mask` (n, T) of bool. The result is (T, K, K), in the dtype of `modes`. With
    `may_subtract` it is accurate only relative to the Gram matrix of all points.
    """
    n_modes, n_masks = modes.shape[0], mask.shape[1]
    if backend_of(modes).is_host and modes.size * n_modes > _ONE_BY_ONE_FROM:
        return _one_by_one(modes, mask, may_subtract)
    # For each point, the direct form writes T K numbers and the pairs about K K.
    return _directly(modes, mask) if n_masks <= n_modes else _by_pairs(modes, mask)


def ridged_grams(modes: Array, mask: Array, ridges: Array) -> Array:
    """`masked_grams` with `ridges` (T, K) on the diagonals. `modes` are in double precision."""
    grams = masked_grams(modes, mask)
    # Exact data leave next to no ridge, yet a mask with few points must not give a singular system.
    diagonal = ridges + 1e-13 * (cast(mask, "float64").mT @ squared(modes).mT)
    grams += diagonal[:, None, :] * backend_of(modes).eye(modes.shape[0])
    return grams


def _one_by_one(modes: Array, mask: Array, may_subtract: bool) -> Array:
    """Each from just its own points, or from all less the others where those are fewer."""
    rows = np.ascontiguousarray(modes.T)
    whole = adjoint(rows) @ rows if may_subtract else None
    grams = np.empty((mask.shape[1], len(modes), len(modes)), modes.dtype)
    for gram, is_seen in zip(grams, np.ascontiguousarray(mask.T), strict=True):
        subtracts = whole is not None and 2 * np.count_nonzero(is_seen) > len(rows)
        chosen = rows.compress(~is_seen if subtracts else is_seen, axis=0)
        gram[...] = whole - adjoint(chosen) @ chosen if subtracts else adjoint(chosen) @ chosen
    return grams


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


def unique_columns(mask: HostArray) -> tuple[HostArray, HostArray]:
    """The distinct columns of a boolean matrix as rows, and which of them each column is."""
    packed = np.ascontiguousarray(np.packbits(mask, axis=0).T)
    _, first, which = np.unique(packed.view(f"V{packed.shape[1]}")[:, 0], return_index=True, return_inverse=True)
    return mask.T[first], which


def in_groups(times: HostArray, n_modes: int) -> list[HostArray]:
    """`times`, so many at once that their Gram matrices take little memory."""
    step = max(1, _GRAM_VALUES // n_modes**2)
    return [times[start : start + step] for start in range(0, len(times), step)]
