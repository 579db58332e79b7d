"""Which array library computes, and on which device."""

from __future__ import annotations

import functools
import importlib
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, fields, is_dataclass, replace
from types import ModuleType
from typing import Any, TypeAlias

import array_api_compat as compat
import numpy as np
from numpy.typing import NDArray

from ..messages import either, message
from . import cuda, transfer
from .dlpack import LIBRARIES, adopted

Array: TypeAlias = Any
"""An array of any array-API library."""

HostArray: TypeAlias = NDArray[Any]

_GPU, _AUTO = either('xp="cupy"', "--device gpu"), either('xp="auto"', "--device auto")
_DTYPES = ("float32", "float64", "complex64", "complex128", "bool", "int64")
_CPU_BATCH, _GPU_BATCH = 2**20, 2**26
_namespaces: dict[type, Any] = {np.ndarray: np}


@dataclass(frozen=True)
class Backend:
    """An array namespace and one of its devices. A dtype may be NumPy's, the namespace's or a name."""

    xp: Any
    device: Any

    @property
    def is_host(self) -> bool:
        return self.xp is np

    @property
    def is_gpu(self) -> bool:
        return self.xp is not np and bool(compat.is_cupy_namespace(self.xp))

    @property
    def label(self) -> str:
        """The device in words, for summaries."""
        if self.is_gpu:
            return f"{cuda.device_name(self.device)} (CuPy)"
        return "CPU (NumPy)" if self.is_host else f"{self.device} ({self.xp.__name__})"

    def active(self) -> AbstractContextManager[Any]:
        """Make this the current device: CuPy launches its kernels there, wherever the arrays are."""
        return cuda.current(self.device) if self.is_gpu else nullcontext()

    def dtype(self, dtype: Any) -> Any:
        if self.xp is np or not isinstance(dtype, (str, np.dtype, type)):
            return dtype
        return getattr(self.xp, _dtype_name(dtype))

    def asarray(self, values: Any, dtype: Any = None) -> Array:
        """`values` on this device, with NaN where they are masked; not a copy if they are there already."""
        if self.xp is np:
            return np.asarray(values if type(values) is np.ndarray else unmasked(values), dtype)
        values = adopted(values)
        if not is_device_array(values) or backend_of(values) != self:
            if self.is_gpu:
                values = values if np.ma.isMaskedArray(values) and dtype is not None else unmasked(values)
                return transfer.upload(values, self.device, values.dtype if dtype is None else dtype)
            values = unmasked(values)
            if isinstance(dtype, (str, np.dtype, type)):
                values, dtype = values.astype(dtype, copy=False), None
            values = self.xp.asarray(values, device=self.device)
        return values if dtype is None else self.xp.astype(values, self.dtype(dtype), copy=False)

    def empty(self, shape: int | tuple[int, ...], dtype: Any = "float64") -> Array:
        return self.xp.empty(shape, dtype=self.dtype(dtype), device=self.device)

    def zeros(self, shape: int | tuple[int, ...], dtype: Any = "float64") -> Array:
        return self.xp.zeros(shape, dtype=self.dtype(dtype), device=self.device)

    def ones(self, shape: int | tuple[int, ...], dtype: Any = "float64") -> Array:
        return self.xp.ones(shape, dtype=self.dtype(dtype), device=self.device)

    def eye(self, size: int, dtype: Any = "float64") -> Array:
        return self.xp.eye(size, dtype=self.dtype(dtype), device=self.device)

    def arange(self, stop: int) -> Array:
        return self.xp.arange(stop, device=self.device)

    def batch_length(self, entries: int) -> int:
        """How many items of so many `entries` to take at once. A CPU wants them in cache, a GPU wants few calls."""
        return max(1, (_GPU_BATCH if self.is_gpu else _CPU_BATCH) // max(entries, 1))

    def __deepcopy__(self, memo: Any) -> Backend:
        # Copied arrays stay on their device, whichever is current.
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        # Modules do not pickle. Another process finds the library by name, on its own current device.
        return resolve, (library_name(self.xp),)


HOST = Backend(np, "cpu")


@functools.cache
def _dtype_name(dtype: Any) -> str:
    return np.dtype(dtype).name


def library_name(xp: Any) -> str:
    return str(xp.__name__).removeprefix("array_api_compat.")


def is_device_array(values: Any) -> bool:
    """Whether `values` is an array of CuPy, or of array-api-strict, whose devices the tests use."""
    if isinstance(values, (np.ndarray, np.generic)):
        return False
    return bool(compat.is_cupy_array(values)) or type(values).__module__.startswith("array_api_strict")


def namespace(array: Array) -> Any:
    """The array-API namespace of `array`. NumPy 2 follows the standard and needs no wrapper."""
    kind = type(array)
    if kind not in _namespaces:
        _namespaces[kind] = compat.array_namespace(array) if is_device_array(array) else np
    return _namespaces[kind]


def backend_of(array: Array) -> Backend:
    """Where `array` lives."""
    xp = namespace(array)
    return HOST if xp is np else Backend(xp, array.device)


def host_dtype(array: Array) -> np.dtype[Any]:
    """The NumPy dtype that matches `array`'s."""
    if isinstance(array.dtype, np.dtype):
        return array.dtype
    xp = namespace(array)
    return np.dtype(next((name for name in _DTYPES if array.dtype == getattr(xp, name)), "int64"))


def to_host(array: Any) -> HostArray:
    """`array` as a NumPy array; not a copy if it is one. A list may hold arrays of any library."""
    if type(array) is np.ndarray:
        return array
    array = adopted(array)
    if isinstance(array, list | tuple) and not set(map(type, array)) <= {int, float, bool, str, list}:
        return np.asarray([to_host(item) for item in array])
    if not is_device_array(array):
        return np.asarray(array)
    if compat.is_cupy_array(array):
        return transfer.download(array)
    default = namespace(array).__array_namespace_info__().default_device()
    return np.asarray(compat.to_device(array, default))


def unmasked(values: Any) -> HostArray:
    """`values` on the host, with NaN where they are masked."""
    if np.ma.isMaskedArray(values):
        return np.where(np.ma.getmask(values), np.float32(np.nan), values.data)
    return to_host(values)


def plain_number(value: Any) -> Any:
    """A 0-d array of any library, such as a reduction gives, as a Python number. Anything else is left alone."""
    return to_host(value).item() if getattr(value, "ndim", None) == 0 and hasattr(value, "dtype") else value


def resolve(xp: ModuleType | str | None, data: Any = None) -> Backend:
    """The backend that the option `xp` asks for; `None` means where `data` lives."""
    present = backend_of(adopted(data))
    if xp is None:
        return present
    if not isinstance(xp, ModuleType | str):
        raise TypeError(f"xp must be a module such as numpy or cupy, its name, or 'auto'; got {xp!r}")
    name = xp if isinstance(xp, str) else library_name(xp)
    if name not in ("auto", *LIBRARIES):
        raise ValueError(
            f"unknown xp {name!r}; use 'numpy', 'cupy' or 'auto'. Torch tensors and JAX arrays are taken as they "
            "are, and need no xp"
        )
    if name == "numpy":
        return HOST
    if name == "array_api_strict":
        module = importlib.import_module(name)
        return present if present.xp is module else Backend(module, module.__array_namespace_info__().default_device())
    with present.active():
        if not (fault := cuda.fault()):
            return Backend(cuda.array_namespace(), cuda.current_device())
    if name == "cupy":
        raise RuntimeError(message("{} needs a working GPU, but {}. {} uses the CPU then.", _GPU, fault, _AUTO))
    return HOST


def moved(value: Any, target: Backend) -> Any:
    """`value` on `target`, with the arrays inside a dict, tuple, list or dataclass."""
    if isinstance(value, dict):
        return {key: moved(item, target) for key, item in value.items()}
    if isinstance(value, tuple | list):
        items = [moved(item, target) for item in value]
        return value._make(items) if hasattr(value, "_make") else type(value)(items)
    if is_dataclass(value) and not isinstance(value, type):
        return replace(value, **{entry.name: moved(getattr(value, entry.name), target) for entry in fields(value)})
    return target.asarray(value) if isinstance(value, np.ndarray) or is_device_array(value) else value
