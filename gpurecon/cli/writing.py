"""Outputs: refused before the work starts if they cannot be written, and afterwards complete or absent."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ..files.atomic import PathLike, atomic, check_target

Stage = Callable[[str], Path]
"""Gives the temporary path at which to write the file of a name."""


def check_file(path: Path, suffixes: Sequence[str], force: bool, inputs: Sequence[PathLike]) -> None:
    if path.is_dir() or path.suffix not in suffixes:
        kind = "a folder" if path.is_dir() else "of another kind"
        raise ValueError(f"--out {path} is {kind}; name a file that ends in {' or '.join(suffixes)}")
    check_target(path, overwrite=force, inputs=inputs)
    _check_writable(path.resolve().parent, path)


def check_folder(folder: Path, names: Sequence[str], force: bool, inputs: Sequence[PathLike]) -> None:
    """The folder may be new, or hold other files than `names`."""
    if not folder.exists():
        check_target(folder, overwrite=False)
        _check_writable(folder.resolve().parent, folder)
    elif not folder.is_dir():
        raise ValueError(f"--out {folder} is a file; name a folder")
    else:
        for path in (folder / name for name in names):
            check_file(path, [path.suffix], force, inputs)


@contextmanager
def staged(folder: Path, force: bool) -> Iterator[tuple[Stage, list[Path]]]:
    """Write files that appear in `folder` only once all are complete. Also yields the list of their final paths."""
    written: list[Path] = []
    with ExitStack() as stack:
        # A new folder appears whole. An existing one is never replaced, since it may hold anything.
        is_new = not folder.exists()
        if is_new:
            partial = stack.enter_context(atomic(folder, overwrite=False))
            partial.mkdir()

        def stage(name: str) -> Path:
            written.append(folder / name)
            return partial / name if is_new else stack.enter_context(atomic(folder / name, overwrite=force))

        yield stage, written


def _check_writable(folder: Path, path: Path) -> None:
    if not os.access(folder, os.W_OK | os.X_OK):
        raise PermissionError(f"Cannot write {path}: the folder {folder} is not writable.")
