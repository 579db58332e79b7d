"""Writing a .npy file box by box. Plain writes are several times faster than a memory map, and report a full disk."""

from __future__ import annotations

from typing import IO, Any

import numpy as np

from ..backend import HostArray


class NpyWriter:
    """`writer[box] = values`, where `box` is a slice for each axis."""

    def __init__(self, file: IO[bytes], shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        np.lib.format.write_array_header_1_0(file, {"descr": dtype.str, "fortran_order": False, "shape": shape})
        self._file, self._start, self.shape, self.dtype = file, file.tell(), shape, dtype

    def __setitem__(self, box: tuple[slice, ...], values: HostArray) -> None:
        corner = [side.start or 0 for side in box]
        # The values lie together in the file from the last axis that the box does not span.
        axis = max((axis for axis, size in enumerate(self.shape) if values.shape[axis] != size), default=0)
        for index in np.ndindex(values.shape[:axis]):
            first = np.add(corner, index + (0,) * (len(corner) - axis))
            self._file.seek(self._start + int(np.ravel_multi_index(first, self.shape)) * self.dtype.itemsize)
            self._file.write(np.ascontiguousarray(values[index], self.dtype).data)
