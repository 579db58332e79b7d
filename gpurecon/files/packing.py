"""From stored numbers to values: packed integers and markers of missing data."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..backend import HostArray
from ..roles.flags import flags, valid_range
from .formats import Stored, as_stored, plain_attributes

_PACKING = ("_FillValue", "missing_value", "scale_factor", "add_offset", "_Unsigned")
# These point to variables that are left behind, or describe the storage.
_STORAGE = ("coordinates", "bounds", "climatology", "cell_measures", "ancillary_variables")
_FLAGS = ("flag_values", "flag_meanings")
_RANGES = ("valid_min", "valid_max", "valid_range", "actual_range")


@dataclass(frozen=True)
class Packing:
    """value = stored * scale + offset, or NaN where the stored number is one of `markers`."""

    markers: tuple[Any, ...]
    scale: float
    offset: float
    unsigned: bool
    dtype: np.dtype[Any]  # of the values

    @classmethod
    def of(cls, array: Stored) -> "Packing":
        attrs, stored = array.attrs, array.dtype
        scale = float(np.ravel(attrs.get("scale_factor", 1))[0])
        offset = float(np.ravel(attrs.get("add_offset", 0))[0])
        markers = set()
        declared = [m for key in _PACKING[:2] for m in np.ravel(attrs.get(key, [])).tolist()]
        for marker in (*declared, *_stored_flags(array, scale, offset)):
            # Compared in the stored type, since 1e20 in float32 is not 1e20. Not every marker fits it.
            with suppress(ValueError, OverflowError, FloatingPointError), np.errstate(over="raise"):
                markers.add(stored.type(float(marker) if isinstance(marker, str) else marker))
        dtype = np.result_type(stored, np.float32)
        if stored.kind in "iu" and dtype == np.float32:
            # float32 will do if its rounding is far finer than the step between two stored numbers.
            largest = abs(offset) + abs(scale) * 256.0**stored.itemsize
            if largest * 2.0**-24 > abs(scale) / 16:
                dtype = np.dtype(np.float64)
        unsigned = stored.kind == "i" and str(attrs.get("_Unsigned")).lower() == "true"
        return cls(tuple(m for m in markers if m == m), scale, offset, unsigned, dtype)

    @property
    def is_plain(self) -> bool:
        return (self.scale, self.offset, self.unsigned) == (1, 0, False)

    def unpack(self, stored: HostArray, out: HostArray | None = None) -> HostArray:
        """The values, written to `out`, or else over `stored` where that is possible."""
        holes = [stored == marker for marker in self.markers]
        if self.unsigned:
            stored = stored.view(stored.dtype.str.replace("i", "u"))
        if out is None:
            out = stored.astype(self.dtype, copy=not stored.flags.writeable)
        else:
            out[...] = stored
        for hole in holes:
            np.copyto(out, np.nan, where=hole)
        if self.scale != 1:
            out *= self.scale
        if self.offset != 0:
            out += self.offset
        return out


def small_values(array: Stored) -> HostArray:
    """A coordinate or a mask in memory. Whole numbers stay whole unless they are packed or missing."""
    values = np.array(array.whole())
    if values.dtype.kind not in "iuf":
        return values.astype(str) if values.dtype.kind == "S" else values
    packing = Packing.of(array)
    if packing.is_plain and not any((values == marker).any() for marker in packing.markers):
        return values.astype(values.dtype.newbyteorder("="), copy=False)
    return packing.unpack(values)


def value_attributes(array: Stored) -> dict[str, Any]:
    """The attributes that are still true of the values once they are unpacked and joined."""
    dropped = (*_PACKING, *_STORAGE, *_RANGES, *(_FLAGS if flags(array.attrs, array.attrs).size else ()))
    kept = {key: value for key, value in array.attrs.items() if key not in dropped and key[:1] != "_"}
    return kept | valid_range(array.attrs, array.attrs)


def _stored_flags(array: Stored, scale: float, offset: float) -> list[Any]:
    """Flags on packed integers may be declared unpacked, or with another sign."""
    marks = flags(array.attrs, array.attrs)
    if marks.size and array.dtype.kind in "iu":
        marks = np.round((marks - offset) / scale).astype(np.int64) if marks.dtype.kind == "f" else marks
        return marks.astype(array.dtype).tolist()
    return marks.tolist()


class Unpacked:
    """An h5py or Zarr array whose attributes declare markers or packing, with those applied as it is read."""

    def __init__(self, array: Any, packing: Packing) -> None:
        self.array, self.packing = array, packing
        self.shape, self.dtype, self.ndim, self.chunks = array.shape, packing.dtype, array.ndim, array.chunks

    @classmethod
    def of(cls, array: Any) -> Any:
        """`array` itself if there is nothing to apply."""
        if type(array).__module__.partition(".")[0] not in ("h5py", "zarr") or array.dtype.kind not in "iuf":
            return array
        packing = Packing.of(as_stored(array, attrs=plain_attributes(dict(array.attrs))))
        return array if packing.is_plain and not packing.markers else cls(array, packing)

    def __getitem__(self, key: Any) -> HostArray:
        return self.packing.unpack(np.asarray(self.array[key]))
