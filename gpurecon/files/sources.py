"""Finding the files that a user means, and opening each only for as long as it is read."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from . import formats
from .atomic import PathLike
from .formats import Stored
from .matlab import matlab

_READERS = {
    **dict.fromkeys((".nc", ".nc4", ".nc3", ".cdf", ".netcdf"), formats.netcdf),
    **dict.fromkeys((".h5", ".hdf5", ".hdf", ".he5"), formats.hdf5),
    ".zarr": formats.zarr_store,
    ".npy": formats.npy,
    ".npz": formats.npz,
    ".mat": matlab,
}


@dataclass(frozen=True)
class Source:
    """A file or a Zarr store as it was when first seen. It holds no handle, so it can go to a worker."""

    name: str  # as the user wrote it
    path: Path
    stamp: tuple[int, int] | None

    def __str__(self) -> str:
        return self.name

    @contextmanager
    def opened(self) -> Iterator[dict[str, Stored]]:
        """The arrays by name. One in a group goes by its own name, or by group_name if that repeats."""
        reader = _READERS.get(".zarr" if self.stamp is None else self.path.suffix.lower(), formats.netcdf)
        with ExitStack() as stack:
            with self._naming_the_file():
                if _stamp(self.path) != self.stamp:
                    raise OSError("it has changed since it was opened")
                arrays = reader(self.path, stack)
            leaves = Counter(map(leaf, arrays))
            yield {
                leaf(name) if leaves[leaf(name)] == 1 else name.replace("/", "_"): self._guarded(array)
                for name, array in arrays.items()
            }

    def _guarded(self, array: Stored) -> Stored:
        def fetch(key: tuple[slice, ...]) -> Any:
            with self._naming_the_file():
                return array.fetch(key)

        return replace(array, fetch=fetch)

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except (ImportError, MemoryError):
            raise
        except Exception as error:  # each library has its own errors for a damaged file
            reason = str(getattr(error, "strerror", None) or error).rstrip(".")
            if self.stamp is not None and self.path.suffix.lower() not in _READERS:
                reason += f"; fields are read from {', '.join(_READERS)}"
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
        if not found.is_dir() or any((found / n).exists() for n in ("zarr.json", ".zgroup", ".zarray")):
            names.append(os.fspath(path))
            continue
        inside = [f.name for f in found.iterdir() if f.suffix.lower() in _READERS and f.name[0] != "."]
        if not inside:
            raise FileNotFoundError(f"The folder {path} holds no file that ends in {', '.join(_READERS)}.")
        names += [os.path.join(path, name) for name in sorted(inside)]
    if not names:
        raise ValueError("No file was given.")
    if names == sorted(names):
        # A shell lists run10 before run2. Any other order was chosen, and stays.
        names.sort(key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(20), name))
    sources: dict[Path, Source] = {}
    for name in names:
        found = local(name)
        source = Source(name, found, _stamp(found))
        if (earlier := sources.setdefault(found.resolve(), source)) is not source:
            raise ValueError(f"{earlier} and {name} are the same file; give it once.")
    return list(sources.values())


def _stamp(path: Path) -> tuple[int, int] | None:
    status = path.stat()
    return None if path.is_dir() else (status.st_size, status.st_mtime_ns)
