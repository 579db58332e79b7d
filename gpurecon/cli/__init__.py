"""The `gpurecon` command. Libraries for files and plots are imported only once a command runs."""

import sys
from collections.abc import Sequence
from importlib.util import find_spec

_NEEDED = ("typer", "rich", "xarray", "pandas", "netCDF4", "matplotlib")


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command line, by default that of this process, and exit with its status."""
    if missing := [name for name in _NEEDED if find_spec(name) is None]:
        sys.exit(
            f"The gpurecon command needs the cli extra, for {', '.join(missing)}. "
            'In a clone of gpurecon, run: pip install ".[cli]"'
        )
    from .app import run

    run(sys.argv[1:] if arguments is None else arguments)
