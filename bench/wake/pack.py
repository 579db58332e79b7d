"""Compress the snapshots to quantised POD modes, in the form that `gpurecon.datasets.wake.unpack` reads."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

N_MODES = 40


def pack(velocity: NDArray[np.float64], n_modes: int = N_MODES) -> dict[str, NDArray[Any]]:
    """Reduce u and v, (2, N, M) and NaN inside the cylinder, to their mean and leading modes."""
    mean = velocity.mean(axis=-1)
    # Rows of zeros inside the cylinder leave the modes elsewhere as they are.
    fluctuations = np.nan_to_num(velocity - mean[..., None]).reshape(-1, velocity.shape[-1])
    left, singular_values, right = np.linalg.svd(fluctuations, full_matrices=False)
    modes = left[:, :n_modes].T
    # Each mode fills the range of int16, and its coefficients carry the scale.
    steps = np.abs(modes).max(axis=1, keepdims=True) / np.iinfo(np.int16).max
    return {
        "mean": mean.astype(np.float32),
        "modes": np.rint(modes / steps).astype(np.int16).reshape(n_modes, *mean.shape),
        "coefficients": (steps * singular_values[:n_modes, None] * right[:n_modes]).astype(np.float32),
    }
