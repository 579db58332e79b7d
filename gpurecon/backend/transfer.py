"""Copies between the host and a GPU.

A copy from ordinary memory goes through one thread of the driver. Large ones are therefore staged: several threads
each fill a pinned buffer, which keeps the bus busy.
"""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import cuda
from .boxes import boxes

_LANES = 12
_BUFFER_BYTES = 4 * 2**20
_STAGED_FROM_BYTES = 16 * 2**20
_lanes_in_use = threading.Lock()


def upload(host: NDArray[Any], device: Any, dtype: Any) -> Any:
    """`host` on `device` as `dtype`, with NaN where it is masked. A matrix keeps its memory order.

    The threads gather, convert and unmask as they fill their buffers, so `host` is never copied whole.
    """
    if host.ndim == 2 and abs(host.strides[0]) < abs(host.strides[1]):
        return upload(host.T, device, dtype).T
    dtype, values, mask = np.dtype(dtype).newbyteorder("="), np.asarray(host), np.ma.getmask(host)

    def gather(box: Any, into: NDArray[Any]) -> NDArray[Any]:
        np.copyto(into, values[box], casting="unsafe")
        if isinstance(mask, np.ndarray):
            np.copyto(into, np.nan, where=mask[box])
        return into

    with cuda.current(device):
        if values.size * dtype.itemsize < _STAGED_FROM_BYTES:
            is_ready = mask is np.ma.nomask and values.dtype == dtype and values.flags.c_contiguous
            return cuda.library().asarray(values if is_ready else gather(..., np.empty(values.shape, dtype)))
        target = cuda.library().empty(values.shape, dtype)
        flat = target.reshape(-1)

        def send(part: slice, buffer: NDArray[Any], stream: Any) -> None:
            rest = buffer
            for box in boxes(values.shape, part.start, part.stop):
                size = values[box].size
                gather(box, rest[:size].reshape(values[box].shape))
                rest = rest[size:]
            flat[part].set(buffer, stream=stream)
            stream.synchronize()

        _in_lanes(send, flat)
        return target


def download(array: Any) -> NDArray[Any]:
    """Copy `array` to a new host array. A large one keeps C or Fortran order."""
    if array.nbytes < _STAGED_FROM_BYTES:
        return array.get()
    if abs(array.strides[0]) < abs(array.strides[-1]):
        return download(array.T).T
    with cuda.current(array.device):
        target = np.empty(array.shape, array.dtype)
        source, flat = cuda.library().ascontiguousarray(array).reshape(-1), target.reshape(-1)

        def fetch(part: slice, buffer: NDArray[Any], stream: Any) -> None:
            source[part].get(out=buffer, stream=stream)
            stream.synchronize()
            np.copyto(flat[part], buffer)

        _in_lanes(fetch, source)
        return target


@functools.cache
def _lanes(device_index: int) -> list[tuple[NDArray[Any], Any]]:
    """A pinned buffer and a stream for each copying thread. Pinning is slow, so they are kept."""
    import cupyx

    return [
        (cupyx.empty_pinned(_BUFFER_BYTES, np.uint8), cuda.library().cuda.Stream(non_blocking=True))
        for _ in range(_LANES)
    ]


def _in_lanes(copy: Callable[[slice, NDArray[Any], Any], None], flat: Any) -> None:
    """`copy(part, buffer, stream)` for each part of the 1-D array `flat`, whose device is the current one."""
    # Non-blocking streams do not wait for the work that wrote, or still reads, this memory.
    cuda.library().cuda.get_current_stream().synchronize()
    step = _BUFFER_BYTES // flat.itemsize
    starts = iter(range(0, flat.size, step))

    def work(lane: tuple[NDArray[Any], Any]) -> None:
        buffer, stream = lane[0].view(flat.dtype), lane[1]
        with cuda.current(flat.device):
            for start in starts:
                stop = min(start + step, flat.size)
                copy(slice(start, stop), buffer[: stop - start], stream)

    with _lanes_in_use, ThreadPoolExecutor(_LANES) as pool:
        list(pool.map(work, _lanes(flat.device.id)))
