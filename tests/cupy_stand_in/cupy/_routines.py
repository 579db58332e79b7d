"""The functions that have rules of their own."""

from types import SimpleNamespace

import numpy as np
import simulator

from ._array import ndarray, new, on_device, operand, values_of, writable

__all__ = [
    "array",
    "asarray",
    "ascontiguousarray",
    "asfortranarray",
    "asnumpy",
    "broadcast_arrays",
    "concatenate",
    "empty",
    "from_dlpack",
    "get_default_memory_pool",
    "matmul",
    "nonzero",
    "reshape",
    "result_type",
    "stack",
    "take",
    "take_along_axis",
    "where",
]


def array(obj, dtype=None, copy=True, order="K"):
    if isinstance(obj, ndarray):
        obj = obj if obj._device == simulator.devices()[-1] else obj.copy(order)
        return obj.astype(dtype or obj.dtype, order, copy=bool(copy))
    if copy is False:
        raise ValueError("Unable to avoid copy while creating an array as requested.")
    # A masked array loses its mask.
    values = np.asarray(obj, dtype)
    order = order if order in "CF" else "F" if values.flags.fnc else "C"
    simulator.note("upload", "asarray", values.nbytes)
    return new(np.array(values, values.dtype.newbyteorder("="), order=order), order)


def asarray(a, dtype=None, order=None):
    return array(a, dtype, None, order or "K")


def ascontiguousarray(a):
    return a.astype(a.dtype, "C", copy=False)


def asfortranarray(a):
    return a.astype(a.dtype, "F", copy=False)


def asnumpy(a):
    return a.get()


def from_dlpack(array):
    if array.__dlpack_device__()[0] != 2:
        raise TypeError("CPU arrays cannot be directly imported to CuPy.")
    exported = array.__dlpack__(stream=1)
    return on_device(exported._values, exported._device)


def empty(shape, dtype=float, order="C"):
    """Filled with what spoils any result that reads it."""
    return new(np.full(shape, np.nan if np.dtype(dtype).kind in "fc" else 1, dtype, order), order)


def reshape(a, shape):
    return a.reshape(shape)


def broadcast_arrays(*args):
    views = np.broadcast_arrays(*(array._values for array in args))
    return [array._view(view) for array, view in zip(args, views, strict=True)]


def result_type(*arrays_and_dtypes):
    return np.result_type(*(item.dtype if isinstance(item, ndarray) else item for item in arrays_and_dtypes))


def where(condition, x, y):
    values = values_of(condition), operand(x), operand(y)
    simulator.launch_elementwise("where", *values)
    return new(np.where(*values))


def concatenate(tup, axis=0):
    """Up to eight arrays are copied one by one, and more by a single kernel."""
    parts = [values_of(part) for part in tup]
    for part in parts if len(parts) <= 8 else parts[:1]:
        simulator.launch_elementwise("concatenate", part)
    return new(np.concatenate(parts, axis))


def stack(tup, axis=0):
    return concatenate([part._view(np.expand_dims(part._values, axis)) for part in tup], axis)


def take(a, indices, axis=None):
    simulator.launch("take")
    return new(np.take(values_of(a), values_of(asarray(indices)), axis, mode="wrap"))


def take_along_axis(a, indices, axis):
    # An arange and an index kernel for each axis.
    for _ in range(2 * a.ndim):
        simulator.launch("take_along_axis")
    return new(np.take_along_axis(values_of(a), values_of(indices) % a.shape[axis], axis))


def nonzero(a):
    simulator.launch("nonzero")
    simulator.note("read", "count of a mask")
    return tuple(new(np.array(index)) for index in np.nonzero(values_of(a)))


def matmul(x1, x2, out=None):
    """cuBLAS takes contiguous matrices of one dtype. Any other operand, or target, goes through a copy."""
    dtype, operands = result_type(x1, x2), [values_of(x1), values_of(x2)]
    for values in operands:
        if values.dtype != dtype or not values.flags.forc:
            simulator.launch("copy for matmul")
    simulator.launch("matmul", "cublas")
    with np.errstate(all="ignore"):
        if out is None:
            return new(np.matmul(*operands))
        if out.dtype != dtype or not out.flags.c_contiguous:
            out[...] = new(np.matmul(*operands))
        else:
            np.matmul(*operands, out=writable(out))
    return out


def get_default_memory_pool():
    """It caches nothing: memory that is let go is free on the card again."""
    return SimpleNamespace(
        free_bytes=lambda: 0,
        used_bytes=lambda: simulator.used_bytes(simulator.devices()[-1]),
        get_limit=lambda: simulator.machine.pool_limit,
    )
