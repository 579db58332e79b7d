"""All that is particular to CuPy: finding a GPU, and large copies through pinned memory."""

from __future__ import annotations

import functools
import queue
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

# A copy from ordinary memory goes through one thread of the driver. Several threads that each fill
# a pinned buffer keep the bus busy instead.
_LANES = 12
_BUFFER_BYTES = 4 * 2**20
_STAGED_FROM_BYTES = 16 * 2**20
_lanes_in_use = threading.Lock()


def _cupy() -> Any:
    import cupy

    return cupy


def fault() -> str | None:
    """Why no GPU can be used, or None if one can."""
    try:
        available = _cupy().cuda.is_available()
    except ImportError:
        return "CuPy is not installed (the extras cuda12 and cuda13 bring it)"
    except RuntimeError as error:
        return f"CUDA reports: {error}"
    return None if available else "CuPy finds no device"


def current_device() -> Any:
    return _cupy().cuda.Device()


def current(device: Any) -> AbstractContextManager[Any]:
    """Make `device` current in this thread. A Device keeps a stack, so threads must not share one."""
    return _cupy().cuda.Device(device.id)


def device_name(device: Any) -> str:
    return str(_cupy().cuda.runtime.getDeviceProperties(device.id)["name"].decode())


def free_bytes(device: Any) -> int:
    """What a new array could take: free on the card, or free in CuPy's pool."""
    with current(device):
        return int(device.mem_info[0] + _cupy().get_default_memory_pool().free_bytes())


def side_streams(device: Any) -> Callable[[], AbstractContextManager[None]]:
    """A context for each of two threads, whose work on `device` then overlaps with the other's."""
    _cupy().cuda.get_current_stream().synchronize()
    idle = queue.SimpleQueue[Any]()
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
    return [_cupy().cuda.Stream(non_blocking=True) for _ in range(2)]


def upload(host: NDArray[Any], device: Any) -> Any:
    """Copy `host` to `device`, keeping C or Fortran order."""
    with current(device):
        if host.nbytes < _STAGED_FROM_BYTES or not host.dtype.isnative:
            return _cupy().asarray(host)
        if abs(host.strides[0]) < abs(host.strides[-1]):
            return upload(np.ascontiguousarray(host.T), device).T
        target = _cupy().empty(host.shape, host.dtype)
        source, flat = _bytes_of(np.ascontiguousarray(host)), _bytes_of(target)

        def send(part: slice, buffer: NDArray[Any], stream: Any) -> None:
            np.copyto(buffer, source[part])
            flat[part].set(buffer, stream=stream)
            stream.synchronize()

        _in_lanes(send, host.nbytes, device)
        return target


def download(array: Any) -> NDArray[Any]:
    """Copy `array` to a new host array, keeping C or Fortran order."""
    if array.nbytes < _STAGED_FROM_BYTES:
        return array.get()
    if abs(array.strides[0]) < abs(array.strides[-1]):
        return download(array.T).T
    with current(array.device):
        target = np.empty(array.shape, array.dtype)
        source, flat = _bytes_of(_cupy().ascontiguousarray(array)), _bytes_of(target)

        def fetch(part: slice, buffer: NDArray[Any], stream: Any) -> None:
            source[part].get(out=buffer, stream=stream)
            stream.synchronize()
            np.copyto(flat[part], buffer)

        _in_lanes(fetch, array.nbytes, array.device)
        return target


def _bytes_of(array: Any) -> Any:
    return array.reshape(-1).view(np.uint8)


@functools.cache
def _lanes(device_index: int) -> list[tuple[NDArray[Any], Any]]:
    """A pinned buffer and a stream for each copying thread. Pinning is slow, so they are kept."""
    import cupyx

    return [
        (cupyx.empty_pinned(_BUFFER_BYTES, np.uint8), _cupy().cuda.Stream(non_blocking=True)) for _ in range(_LANES)
    ]


def _in_lanes(copy: Callable[[slice, NDArray[Any], Any], None], size: int, device: Any) -> None:
    # Non-blocking streams do not wait for the work that wrote, or still reads, this memory.
    _cupy().cuda.get_current_stream().synchronize()
    starts = iter(range(0, size, _BUFFER_BYTES))

    def work(lane: tuple[NDArray[Any], Any]) -> None:
        buffer, stream = lane
        with current(device):
            for start in starts:
                stop = min(start + _BUFFER_BYTES, size)
                copy(slice(start, stop), buffer[: stop - start], stream)

    with _lanes_in_use, ThreadPoolExecutor(_LANES) as pool:
        list(pool.map(work, _lanes(device.id)))
