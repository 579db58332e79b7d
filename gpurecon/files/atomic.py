"""Writing a result so that it is either complete or absent."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ..messages import either, message
from .signals import unwinding

PathLike = str | os.PathLike[str]


@contextmanager
def atomic(path: PathLike, *, overwrite: bool, inputs: Iterable[PathLike] = ()) -> Iterator[Path]:
    """Yield a temporary path to write a file or a folder at, and move that to `path` on success.

    After any failure, Ctrl-C, SIGTERM or SIGHUP nothing of it is left, and an earlier result is as it was.

    Parameters
    ----------
    path
        Where the result belongs, in a folder that exists. A symbolic link is followed.
    overwrite
        Whether to replace an earlier result. A folder is replaced whole, with all that it holds.
    inputs
        Files and folders that the result was made from, which are never replaced.

    Examples
    --------
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     with atomic(Path(folder, "note.txt"), overwrite=False) as temporary:
    ...         _ = temporary.write_text("done")
    ...     os.listdir(folder)
    ['note.txt']
    """
    inputs = list(inputs)
    check_target(path, overwrite=overwrite, inputs=inputs)
    target = Path(path).resolve()
    try:
        # The writer creates the result itself, inside a private folder, so the umask applies as usual.
        with unwinding(), tempfile.TemporaryDirectory(prefix=".gpurecon-", dir=target.parent) as stage:
            temporary = Path(stage, "partial" + Path(path).suffix)
            yield temporary
            check_target(path, overwrite=overwrite, inputs=inputs)
            _move(temporary, target)
    except OSError as error:
        about_another_file = error.filename is not None and ".gpurecon-" not in str(error.filename)
        if error.errno is None or about_another_file:
            raise
        raise OSError(error.errno, f"Cannot write {path}: {error.strerror}") from error
    except RuntimeError as error:
        # netCDF4 and h5py report a full disk this way, without an errno.
        if not any(sign in str(error) for sign in ("NetCDF: ", "No space left")):
            raise
        free = shutil.disk_usage(target.parent).free / 1e6
        raise OSError(f"Cannot write {path} ({free:,.0f} MB are free on its disk): {error}") from error


def check_target(path: PathLike, *, overwrite: bool, inputs: Iterable[PathLike] = ()) -> None:
    """Raise what `atomic` would raise on entry, so that a long job can be refused before it starts."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: the folder {target.parent} does not exist.")
    if not target.exists():
        return
    for source in map(Path, inputs):
        if source.exists() and (_holds(target, source) or _holds(source, target)):
            raise ValueError(f"Writing {path} would overwrite the input {source}; choose another name.")
    if _holds(target, Path.cwd()):
        raise ValueError(f"Writing {path} would replace the working directory; choose another name.")
    if not (target.is_file() or target.is_dir()):
        raise ValueError(f"{path} is a device or a pipe; name an ordinary file.")
    if not overwrite and not (target.is_dir() and not any(target.iterdir())):
        raise FileExistsError(
            message(
                "{} exists already; choose another name, or replace it with {}.",
                path,
                either("overwrite=True", "--force"),
            )
        )


def _holds(outer: Path, inner: Path) -> bool:
    """Whether `inner` is `outer` or lies in it, under any hard or symbolic link."""
    places = (inner, *inner.resolve().parents, *inner.absolute().parent.resolve().parents)
    return any(outer.samefile(place) for place in (*places, inner.absolute().parent))


def _move(temporary: Path, target: Path) -> None:
    if not (temporary.is_dir() and target.is_dir()):
        # A file never replaces a folder, nor a folder a file: the system refuses both.
        temporary.replace(target)
        return
    earlier = temporary.with_name("earlier")
    try:
        target.rename(earlier)
        temporary.rename(target)
    finally:
        if not target.exists():
            earlier.rename(target)
