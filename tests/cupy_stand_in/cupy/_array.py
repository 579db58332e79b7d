"""The array: NumPy's memory behind CuPy's rules on devices, operands and copies."""

from types import SimpleNamespace

import numpy as np
import simulator

import cupy

from .cuda import Device, get_current_stream

_SCALARS = (bool, int, float, complex, np.bool_, np.number)


def on_device(values, device, *, is_reshaped_copy=False):
    """An array that shares the memory of the NumPy `values`."""
    array = object.__new__(ndarray)
    array._values, array._device, array._is_reshaped_copy = values, device, is_reshaped_copy
    return array


def new(values, order="C"):
    """A kernel's result, on the current device. It is in C order whatever the order of the operands."""
    values, device = np.asarray(values, order=order), simulator.devices()[-1]
    if values.dtype.char not in "?bhilqBHILQefdFD" or not values.dtype.isnative:
        raise ValueError(f"Unsupported dtype {values.dtype}")
    simulator.allocate(values, device)
    return on_device(values, device)


def operand(value):
    """What a kernel reads: a scalar, or an array on the current device."""
    return value if isinstance(value, _SCALARS) else values_of(value)


def values_of(array):
    if not isinstance(array, ndarray):
        raise TypeError(f"Unsupported type {type(array)}")
    if array._device != simulator.devices()[-1]:
        raise ValueError(
            f"The device where the array resides ({array._device}) is different from the current device "
            f"({simulator.devices()[-1]})."
        )
    return array._values


def writable(array):
    if array._is_reshaped_copy:
        raise simulator.LostWrite(f"this array of shape {array.shape} is part of a copy that reshape made")
    return values_of(array)


def _shared(name):
    return property(lambda self: getattr(self._values, name))


def _viewed(name):
    return property(lambda self: self._view(getattr(self._values, name)))


def _method(name):
    return lambda self, *arguments, **options: getattr(cupy, name)(self, *arguments, **options)


class ndarray:
    __array_priority__, __hash__ = 100, None

    shape, dtype, ndim, size = map(_shared, ("shape", "dtype", "ndim", "size"))
    strides, itemsize, nbytes, flags = map(_shared, ("strides", "itemsize", "nbytes", "flags"))
    T, mT, real, imag = map(_viewed, ("T", "mT", "real", "imag"))
    sum, mean, max, min, any, all = map(_method, ("sum", "mean", "max", "min", "any", "all"))
    argmax, conj, transpose = map(_method, ("argmax", "conjugate", "transpose"))
    __neg__, __abs__, __invert__, __matmul__ = map(_method, ("negative", "absolute", "invert", "matmul"))

    @property
    def device(self):
        return Device(self._device)

    @property
    def data(self):
        return SimpleNamespace(ptr=self._values.ctypes.data)

    def _view(self, values):
        return on_device(values, self._device, is_reshaped_copy=self._is_reshaped_copy)

    def view(self, dtype=None):
        return self._view(self._values.view(dtype or self.dtype))

    def reshape(self, *shape):
        shape = shape[0] if len(shape) == 1 else shape
        try:
            return self._view(np.reshape(self._values, shape, copy=False))
        except ValueError:
            return on_device(self.astype(self.dtype, "C")._values.reshape(shape), self._device, is_reshaped_copy=True)

    def astype(self, dtype, order="K", copy=True):
        if not copy and dtype == self.dtype and (order == "K" or self.flags[order]):
            return self
        with np.errstate(all="ignore"):
            result = new(values_of(self).astype(dtype, order), "K")
        # Between two arrays that are laid out alike, CuPy copies along their memory.
        is_alike = self.flags.forc and self.flags.f_contiguous == result.flags.f_contiguous
        simulator.launch_elementwise("copy", *(() if is_alike else (self._values, result._values)))
        return result

    def clip(self, min=None, max=None, out=None):
        result = np.clip(values_of(self), *(end if end is None else operand(end) for end in (min, max)))
        simulator.launch_elementwise("clip", self._values)
        writable(out)[...] = result
        return out

    def copy(self, order="C"):
        """On the current device, wherever this array is."""
        return on_device(self._values, simulator.devices()[-1]).astype(self.dtype, order)

    def get(self, stream=None, order="C", out=None):
        if out is None:
            simulator.note("read", "get", self.nbytes)
            return np.array(self._values, order=order)
        _check_transfer(self, out)
        simulator.note("staged", "get", self.nbytes)
        out[...] = self._values
        return out

    def set(self, arr, stream=None):
        """The copy happens only once the stream is waited for, so a buffer that is reused too early spoils it."""
        _check_transfer(self, arr)
        simulator.note("staged", "set", self.nbytes)
        target = writable(self)
        (stream or get_current_stream())._enqueue(lambda: np.copyto(target, arr))

    def item(self):
        return self.get().item()

    def tolist(self):
        return self.get().tolist()

    def __getitem__(self, key):
        key, is_gather = self._key(key)
        if not is_gather:
            return self._view(self._values[key])
        simulator.launch("gather")
        return new(values_of(self)[key])

    def __setitem__(self, key, value):
        key, is_scatter = self._key(key)
        if is_scatter:
            simulator.launch("scatter")
            writable(self)[key] = values_of(cupy.asarray(value))
        elif np.isscalar(value) or isinstance(value, ndarray):
            simulator.launch_elementwise("assign", self._values[key], getattr(value, "_values", None))
            writable(self)[key] = operand(value)
        else:
            raise ValueError("non-scalar numpy.ndarray cannot be used for fill")

    def _key(self, key):
        """The NumPy index, and whether it holds arrays. Those wrap around where they are out of range."""
        parts = list(key) if isinstance(key, tuple) else [key]
        has_arrays = False
        for number, part in enumerate(parts):
            if isinstance(part, list | np.ndarray | ndarray):
                parts[number], has_arrays = values_of(cupy.asarray(part)), True
                if parts[number].dtype == bool:
                    simulator.note("read", "count of a mask")
                elif all(other is not None and other is not ... for other in parts[:number]):
                    parts[number] = parts[number] % max(self.shape[number], 1)
        return (*parts, ...) if all(part is not ... for part in parts) else tuple(parts), has_arrays

    def __len__(self):
        return len(self._values)

    def __iter__(self):
        return (self[number] for number in range(len(self)))

    def __bool__(self):
        return bool(self.get())

    def __int__(self):
        return int(self.get())

    def __float__(self):
        return float(self.get())

    def __complex__(self):
        return complex(self.get())

    def __format__(self, spec):
        return format(self.get(), spec)

    def __repr__(self):
        return repr(self._values)

    def __reduce__(self):
        return cupy.array, (self.get(order="A"),)

    def __deepcopy__(self, memo):
        with self.device:
            return self.copy()

    def __dlpack_device__(self):
        return 2, self._device

    def __dlpack__(self, **options):
        """In place of a capsule, the array itself, which only the stand-in's `from_dlpack` accepts."""
        return self

    def __array__(self, *arguments, **options):
        raise TypeError("Implicit conversion to a NumPy array is not allowed. Please use `.get()`.")

    def __array_ufunc__(self, ufunc, method, *inputs, out=(None,), **options):
        return getattr(cupy, ufunc.__name__)(*inputs, out=out[0], **options)

    def __array_function__(self, function, types, arguments, options):
        module = cupy.linalg if function.__module__.endswith("linalg") else cupy
        if all(issubclass(kind, ndarray) for kind in types) and hasattr(module, function.__name__):
            return getattr(module, function.__name__)(*arguments, **options)
        return NotImplemented


def _check_transfer(array, host):
    if not isinstance(host, np.ndarray) or (host.shape, host.dtype) != (array.shape, array.dtype):
        raise TypeError(f"cannot copy between {array.dtype} {array.shape} and {host!r}")
    if not array.flags.forc:
        raise RuntimeError("Cannot set to non-contiguous array")


def _add_operator(symbol, name):
    setattr(ndarray, f"__{symbol}__", _method(name))
    setattr(ndarray, f"__r{symbol}__", lambda self, other: getattr(cupy, name)(other, self))
    setattr(ndarray, f"__i{symbol}__", lambda self, other: getattr(cupy, name)(self, other, out=self))


for _symbol, _name in {
    "add": "add",
    "sub": "subtract",
    "mul": "multiply",
    "truediv": "divide",
    "floordiv": "floor_divide",
    "mod": "remainder",
    "pow": "power",
    "and": "bitwise_and",
    "or": "bitwise_or",
    "xor": "bitwise_xor",
}.items():
    _add_operator(_symbol, _name)
ndarray.__lt__, ndarray.__le__, ndarray.__eq__ = map(_method, ("less", "less_equal", "equal"))
ndarray.__gt__, ndarray.__ge__, ndarray.__ne__ = map(_method, ("greater", "greater_equal", "not_equal"))
