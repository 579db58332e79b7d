"""Torch tensors and JAX arrays as NumPy or CuPy arrays on the same memory, and the refusal of other libraries."""

from __future__ import annotations

from typing import Any

import array_api_compat as compat
import numpy as np

from . import cuda

LIBRARIES = ("numpy", "cupy", "array_api_strict")
"""Those that the kernels are tested on."""

# DLPack's numbers for the memory of the host (ordinary and pinned) and of a CUDA device.
_ON_HOST, _ON_CUDA = (1, 3), 2


def adopted(values: Any) -> Any:
    """`values` as an array of one of the `LIBRARIES`, if it is a tensor. What is no in-memory array is left alone."""
    if isinstance(values, np.ndarray | np.generic):
        return values
    if compat.is_torch_array(values):
        return _from_torch(values)
    if compat.is_jax_array(values):
        return _from_jax(values)
    is_in_memory = hasattr(values, "__array_namespace__") and not hasattr(values, "chunks")
    if is_in_memory and (name := values.__array_namespace__().__name__) not in LIBRARIES:
        raise TypeError(
            f"got an array of the library {name!r}, which gpurecon is not tested on; convert it to a NumPy or CuPy "
            "array, a Torch tensor or a JAX array"
        )
    return values


def written_through(target: Any) -> Any:
    """As `adopted`, for an array that is to be written to, so that a copy will not do."""
    if compat.is_jax_array(target):
        raise TypeError("out cannot be a JAX array, which never changes; use the field that is returned")
    array = adopted(target)
    if array is not target:
        address = array.ctypes.data if isinstance(array, np.ndarray) else array.data.ptr
        if address != target.data_ptr():
            raise TypeError("out must be a plain tensor of the field's dtype, where NumPy or CuPy can write to it")
    return array


def _from_torch(tensor: Any) -> Any:
    if (layout := str(tensor.layout)) != "torch.strided":
        raise TypeError(f"got a tensor with the layout {layout}; convert it with .to_dense()")
    # DLPack knows no gradient and no pending sign or conjugate, and NumPy no bfloat16 or float8.
    tensor = tensor.detach().resolve_conj().resolve_neg()
    tensor = tensor.float() if tensor.is_floating_point() and tensor.element_size() < 4 else tensor
    shared = _shared(tensor)
    return np.from_dlpack(tensor.cpu()) if shared is None else shared


def _from_jax(array: Any) -> Any:
    array = array.astype("float32") if "float" in array.dtype.name and array.dtype.itemsize < 4 else array
    shared = _shared(array) if len(array.devices()) == 1 else None
    return np.asarray(array) if shared is None else shared


def _shared(tensor: Any) -> Any:
    """An array on the memory of `tensor`, or None if it lies where neither NumPy nor CuPy can compute."""
    kind = tensor.__dlpack_device__()[0]
    if kind in _ON_HOST:
        return np.from_dlpack(tensor)
    return cuda.library().from_dlpack(tensor) if kind == _ON_CUDA and cuda.fault() is None else None
