"""A stand-in for CuPy 14 that computes with NumPy. docs/gpu.md says what it enforces, and what it cannot show."""

from numpy import (  # noqa: F401
    bool_,
    complex64,
    complex128,
    dtype,
    finfo,
    float16,
    float32,
    float64,
    iinfo,
    inf,
    int8,
    int16,
    int32,
    int64,
    integer,
    intp,
    isdtype,
    issubdtype,
    nan,
    newaxis,
    pi,
    uint8,
    uint16,
    uint32,
    uint64,
)

from . import cuda, fft, linalg  # noqa: F401
from ._array import ndarray  # noqa: F401
from ._kernels import KERNELS as _KERNELS
from ._routines import *  # noqa: F403

__version__ = "14.0.0+stand.in"

globals().update(_KERNELS)
