"""The `gpurecon` command. Libraries for files and plots are imported only once a command runs."""

import atexit
import gc
import sys
from collections.abc import Sequence
from importlib.util import find_spec

from ..checks import needs_extra

_NEEDED = ("typer", "rich", "xarray", "cf_xarray", "bs4", "pandas", "netCDF4", "matplotlib")


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command line, by default that of this process, and exit with its status."""
    given = list(sys.argv[1:] if arguments is None else arguments)
    if missing := [name for name in _NEEDED if find_spec(name) is None]:
        if given == ["info"]:
            from . import installation

            # Those who install for a GPU alone need this most.
            print(*installation.lines(installation.facts()), sep="\n")
            sys.exit(0)
        sys.exit(needs_extra(f"The gpurecon command, for {', '.join(missing)},", "cli"))
    if arguments is None:
        # The process is ours. On small data it spends most of its time on imports, and collecting garbage among
        # the objects of modules, as they load and at exit, frees next to nothing.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    from .app import run

    run(given)
