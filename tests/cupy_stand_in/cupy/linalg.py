"""cuSOLVER's ways: NaN in place of an error, and a loop over any batch that it has no kernel for."""

import math

import numpy as np
import simulator

from ._array import new, values_of

__all__ = ["cholesky", "eigh", "eigvalsh", "inv", "lstsq", "pinv", "qr", "solve", "svd"]

# The longest side up to which a batch is one kernel.
_BATCHED_UP_TO = {"solve": 256, "svd": 32, "pinv": 32, "qr": 0}
# A batch of eigenproblems is solved by Jacobi sweeps, whose speed on a card is known only up to this size.
_JACOBI_UP_TO = 66


def _routine(name):
    def routine(*arrays, **options):
        matrices = [values_of(array) for array in arrays]
        count, side = math.prod(matrices[0].shape[:-2]), max(matrices[0].shape[-2:])
        is_loop = side > _BATCHED_UP_TO.get(name, math.inf)
        if is_loop and count > simulator.SHORT_LOOP:
            raise simulator.SlowOnAGpu(f"{name} of {matrices[0].shape} would run as a loop")
        if name.startswith("eig") and matrices[0].ndim > 2 and side > _JACOBI_UP_TO:
            raise simulator.SlowOnAGpu(f"{name} of {matrices[0].shape} would take Jacobi sweeps")
        if name == "solve" and matrices[1].ndim > 1 and matrices[0].shape[:-1] != matrices[1].shape[:-1]:
            raise ValueError("a must have (..., M, M) shape and b must have (..., M, K) for multidimensional b")
        for _ in range(count if is_loop else 1):
            simulator.launch(name, "cusolver")
        with np.errstate(all="ignore"):
            results = _or_nan(getattr(np.linalg, name), matrices, options)
        return tuple(new(np.array(result)) for result in results) if isinstance(results, tuple) else new(results)

    return routine


def _or_nan(function, matrices, options):
    try:
        return function(*matrices, **options)
    except np.linalg.LinAlgError:
        first, *others = matrices
    if first.ndim > 2:
        each = [_or_nan(function, items, options) for items in zip(*matrices, strict=True)]
        return tuple(map(np.stack, zip(*each, strict=True))) if isinstance(each[0], tuple) else np.stack(each)
    results = function(np.eye(*first.shape, dtype=first.dtype), *others, **options)
    return tuple(result * np.nan for result in results) if isinstance(results, tuple) else results * np.nan


cholesky, eigh, eigvalsh, inv, lstsq, pinv, qr, solve, svd = map(_routine, __all__)
