"""Generic bases for grids, and libraries of several regimes' modes.

`dct`, `fourier`, `wavelet` and `library` return an (N, K) array for `place`, `solve` and `fit(basis=...)`.
"""

from .dct import dct
from .fourier import fourier
from .library import library
from .random_projection import random_projection
from .wavelet import wavelet

NAMED_BASES = {"dct": dct, "fourier": fourier, "wavelet": wavelet}

__all__ = ["dct", "fourier", "library", "random_projection", "wavelet"]
