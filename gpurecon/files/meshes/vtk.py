"""PyVista, with what VTK would print raised as errors."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from ...checks import require_extra


@cache
def library() -> Any:
    require_extra("pyvista", "Reading or writing meshes", "mesh")
    import pyvista

    return pyvista


@contextmanager
def strictly(*, warnings_too: bool = False) -> Iterator[Any]:
    """Yields PyVista. On a damaged file VTK logs a message and goes on, with part of the data."""
    pyvista = library()
    with pyvista.vtk_verbosity("off"), pyvista.VtkErrorCatcher(send_to_logging=False) as caught:
        try:
            yield pyvista
        finally:
            if events := [*caught.error_events, *(caught.warning_events if warnings_too else ())]:
                text = str(events[0].alert or events[0])
                raise OSError(" ".join(re.sub(r"(?s)^.*?\((0x)?[0-9a-fA-F]{6,}\): ", "", text).split())[:300])
