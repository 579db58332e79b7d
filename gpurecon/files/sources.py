"""Finding the files that a user means, and opening each only for as long as it is read."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from . import formats
from .atomic import PathLike
from .formats import Stored
from .grib import grib
from .matlab import matlab

_ARRAYS = {
    **dict.fromkeys((".nc", ".nc4", ".nc3", ".cdf", ".netcdf"), formats.netcdf),
    **dict.fromkeys((".h5", ".hdf5", ".hdf", ".he5"), formats.hdf5),
    ".zarr": formats.zarr_store,
    ".npy": formats.npy,
    ".npz": formats.npz,
    ".mat": matlab,
}
_GRIB = (".grib", ".grib1", ".grib2", ".grb", ".grb1", ".grb2")
_READERS = _ARRAYS | dict.fromkeys(_GRIB, grib)
INDEXES = (".xdmf", ".xmf", ".foam", ".pvd", ".series", ".case", ".encas")
"""Files that list the steps of a mesh."""
_PIECED, _VTK = (".vtm", ".pvtu", ".pvti", ".pvtr"), (".vtu", ".vtp", ".vts", ".vtr", ".vti", ".vtk")
TABLES = (".csv", ".tsv", ".txt", ".dat", ".vec", ".xlsx", ".xlsm")
# A folder stands for its files of the first of these kinds, since those refer to the later ones, or come with notes.
_IN_A_FOLDER = (INDEXES[:2], tuple(_ARRAYS), _GRIB, INDEXES[2:], _PIECED, _VTK, TABLES)
_FORMATS = "NetCDF, Zarr, HDF5, NumPy, MATLAB, GRIB, OpenFOAM, VTK, XDMF, EnSight and text tables"


@dataclass(frozen=True)
class Source:
    """A file, a Zarr store or a case as it was when first seen. It holds no handle, so it can go to a worker."""

    name: str  # as the user wrote it
    path: Path
    stamp: tuple[int, int] | None
    suffix: str  # that of its format

    @classmethod
    def of(cls, name: str) -> "Source":
        path = local(name)
        return cls(name, path, _stamp(path), _suffix(path) or "")

    def __str__(self) -> str:
        return self.name

    @property
    def kind(self) -> str:
        return "mesh" if self.suffix in (*INDEXES, *_PIECED, *_VTK) else "table" if self.suffix in TABLES else "arrays"

    @property
    def pattern(self) -> str:
        """What the files of one series have in common: their name without its numbers."""
        return re.sub(r"[-_.]?\d+(e[-+]?\d+)?", "", self.path.name)

    @property
    def parts(self) -> list[Path]:
        """What no output may replace. A case's folder also holds what users make of it."""
        if self.suffix != ".foam":
            return [Path(self.name).expanduser()]
        case = self.path if self.path.is_dir() else self.path.parent
        return [part for part in case.iterdir() if re.fullmatch(r"constant|system|processor.*|[\d.e+-]+", part.name)]

    @contextmanager
    def opened(self) -> Iterator[dict[str, Stored]]:
        """The arrays by name. One in a group goes by its own name, or by group_name if that repeats."""
        with ExitStack() as stack:
            with self.naming_the_file():
                self.require_unchanged()
                arrays = _READERS.get(self.suffix, formats.netcdf)(self.path, stack)
            leaves = Counter(map(leaf, arrays))
            yield {
                leaf(name) if leaves[leaf(name)] == 1 else name.replace("/", "_"): replace(
                    array, fetch=partial(self._guarded, array.fetch, array.stays_open)
                )
                for name, array in arrays.items()
            }

    def require_unchanged(self) -> None:
        if _stamp(self.path) != self.stamp:
            raise OSError("it has changed since it was opened")

    def _guarded(self, fetch: Any, stays_open: bool, key: tuple[slice, ...]) -> Any:
        with self.naming_the_file():
            if stays_open:
                self.require_unchanged()
            return fetch(key)

    @contextmanager
    def naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except (ImportError, MemoryError):
            raise
        except Exception as error:  # each library has its own errors for a damaged file
            reason = str(getattr(error, "strerror", None) or error).strip().rstrip(".")
            if self.kind == "arrays" and self.suffix not in _READERS:
                reason += f"; fields are read from {_FORMATS}"
            raise OSError(f"Cannot read {self}: {reason}.") from error


def leaf(name: str) -> str:
    return name.rpartition("/")[2]


def local(path: PathLike) -> Path:
    """The absolute form of a path that exists. No library then takes it for an address to fetch."""
    if "://" in os.fspath(path):
        raise ValueError(f"{path} is not a local path; download the data first.")
    found = Path(path).expanduser().absolute()
    if not found.exists():
        raise FileNotFoundError(f"{path} does not exist.")
    return found


def find_sources(paths: PathLike | Iterable[PathLike]) -> list[Source]:
    """The files named, and those directly inside the folders named."""
    names = []
    for path in [paths] if isinstance(paths, str | os.PathLike) else paths:
        found = local(path)
        if _suffix(found) is not None:
            names.append(os.fspath(path))
            continue
        files = {f.name: f.suffix.lower() for f in found.iterdir() if f.name[0] != "."}
        kind = next((kind for kind in _IN_A_FOLDER if set(kind) & set(files.values())), None)
        if kind is None:
            raise FileNotFoundError(f"The folder {path} holds no file of the formats that are read: {_FORMATS}.")
        names += [os.path.join(path, name) for name in sorted(files) if files[name] in kind]
    if not names:
        raise ValueError("No file was given.")
    if names == sorted(names):
        # A shell lists run10 before run2. Any other order was chosen, and stays.
        names.sort(key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(20), name))
    sources: dict[str, Source] = {}
    for name in names:
        source = Source.of(name)
        if (earlier := sources.setdefault(os.path.realpath(source.path), source)) is not source:
            raise ValueError(f"{earlier} and {name} are the same file; give it once.")
    return list(sources.values())


def _suffix(path: Path) -> str | None:
    """That of the format; None for a mere folder."""
    if path.is_dir():
        if (path / "system" / "controlDict").exists():
            return ".foam"
        return ".zarr" if any((path / name).exists() for name in ("zarr.json", ".zgroup", ".zarray")) else None
    suffix = path.suffix.lower()
    if path.is_file() and not any(suffix in kind for kind in _IN_A_FOLDER):
        # Forecasts have names such as gfs.t00z.pgrb2.0p25.f003.
        with path.open("rb") as file:
            return ".grib" if file.read(4) == b"GRIB" else suffix
    return suffix


def _stamp(path: Path) -> tuple[int, int] | None:
    status = path.stat()
    return None if path.is_dir() else (status.st_size, status.st_mtime_ns)
