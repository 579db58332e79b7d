"""The `gpurecon` command. Libraries for files and plots are imported only once a command runs."""

import atexit
import gc
import sys
from collections.abc import Sequence
from importlib.util import find_spec

from ..checks import needs_extra

_NEEDED = ("typer", "rich", "xarray", "pandas", "netCDF4", "matplotlib")


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command line, by default that of this process, and exit with its status."""
    if missing := [name for name in _NEEDED if find_spec(name) is None]:
        sys.exit(needs_extra(f"The gpurecon command, for {', '.join(missing)},", "cli"))
    if arguments is None:
        _start_quickly()
    from .app import run

    run(sys.argv[1:] if arguments is None else arguments)


def _start_quickly() -> None:
    """On small data, imports take most of a command's time. The process is ours, so it may be set up for them."""
    # Collecting garbage among the objects of modules, as they load and at exit, frees next to nothing.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # xarray imports all of Dask, if that is installed, just to recognise its arrays.
    if not any(argument.startswith("--scheduler") for argument in sys.argv):
        sys.modules.setdefault("dask", None)  # type: ignore[arg-type]
