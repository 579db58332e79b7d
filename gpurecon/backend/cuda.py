"""A GPU through CuPy: whether it computes, which one is current, and how much memory it has."""

from __future__ import annotations

import functools
import importlib
import queue
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

_EXTRAS = 'pip install ".[cuda12]" or ".[cuda13]" in a clone of gpurecon'


def library() -> Any:
    import cupy

    return cupy


def array_namespace() -> Any:
    return importlib.import_module("array_api_compat.cupy")


def fault() -> str | None:
    """Why the current GPU cannot be used, or None if it can. CuPy's errors have no common class."""
    try:
        cupy = library()
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and error.name == "cupy":
            return f"CuPy is not installed ({_EXTRAS} brings it)"
        return f"CuPy cannot be imported ({_cause(error)})"
    try:
        if not cupy.cuda.is_available():
            # That call hides the reason, which this one raises.
            cupy.cuda.runtime.getDeviceCount()
            return "CuPy finds no device"
    except Exception as error:
        return f"CuPy finds no device ({_cause(error)})"
    try:
        try_out(current_device().id)
    except Exception as error:
        advice = "" if isinstance(error, MemoryError) else f"; if CUDA's libraries are missing, {_EXTRAS} brings them"
        return f"CuPy cannot compute on the device ({_cause(error)}){advice}"
    return None


@functools.cache
def try_out(device_index: int) -> None:
    """Use the compiler, cuBLAS and cuSOLVER, each of which CuPy loads on first use. Only success is remembered."""
    xp = array_namespace()
    matrix = xp.eye(2) + 1
    if not abs(float(xp.linalg.eigh(matrix @ matrix)[0][1]) - 9) < 1e-9:
        raise ArithmeticError(f"device {device_index} gets a 2 x 2 eigenproblem wrong")


def _cause(error: Exception) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())}"


def current_device() -> Any:
    return library().cuda.Device()


def current(device: Any) -> AbstractContextManager[Any]:
    """Make `device` current in this thread. A Device keeps a stack, so threads must not share one."""
    return library().cuda.Device(device.id)


def device_name(device: Any) -> str:
    return str(library().cuda.runtime.getDeviceProperties(device.id)["name"].decode())


def free_bytes(device: Any) -> int:
    """What a new array could take: free on the card or in CuPy's pool, within the pool's limit if it has one."""
    with current(device):
        pool = library().get_default_memory_pool()
        free, limit = int(device.mem_info[0] + pool.free_bytes()), int(pool.get_limit())
        return max(0, min(free, limit - int(pool.used_bytes()))) if limit else free


def side_streams(device: Any) -> Callable[[], AbstractContextManager[None]]:
    """A context for each of two threads, whose work on `device` then overlaps with the other's."""
    idle = queue.SimpleQueue[Any]()
    with current(device):
        library().cuda.get_current_stream().synchronize()
        for stream in _streams(device.id):
            idle.put(stream)

    @contextmanager
    def lane() -> Iterator[None]:
        stream = idle.get()
        try:
            with current(device), stream:
                yield
                stream.synchronize()
        finally:
            idle.put(stream)

    return lane


@functools.cache
def _streams(device_index: int) -> list[Any]:
    """Kept, because CuPy's pool holds freed memory for the stream that used it."""
    return [library().cuda.Stream(non_blocking=True) for _ in range(2)]
