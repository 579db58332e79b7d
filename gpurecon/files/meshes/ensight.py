"""Finding EnSight files that are cut off, which VTK reads without a word."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import numpy as np


def require_geometry(case: Path) -> None:
    """VTK crashes on one that ends before its first points."""
    for name in re.findall(r"(?m)^\s*model:(?:\s+\d+)*\s+(\"[^\"]+\"|\S+)", case.read_text(errors="replace")):
        for path in case.parent.glob(name.strip('"').replace("*", "[0-9]")):
            with path.open("rb") as file:
                if not re.search(rb"(?s)element id.*(coordinates|block)", file.read(2**11)):
                    raise ValueError(f"its geometry {path.name} is cut off")


def variable_files(case: Path, n_steps: int) -> list[list[Path]]:
    """For each variable that has a file for each step, those files in order."""
    patterns = re.findall(r"(?m)^\s*\w[\w ]* per \w+:.*?(\S*\*\S*)\s*$", case.read_text(errors="replace"))
    found = (sorted(case.parent.glob(pattern.strip('"').replace("*", "[0-9]"))) for pattern in patterns)
    return [files for files in found if len(files) == n_steps]


def require_whole(files: list[Path], number: int) -> None:
    """On a fixed mesh, binary files have one size, and text files one number of lines."""
    own = files[number]
    for other in {files[number - 1], files[(number + 1) % len(files)]}:
        if own.stat().st_size < other.stat().st_size:
            ours, theirs = own.read_bytes(), other.read_bytes()
            if b"\0" in theirs[:1024] or _n_lines(ours) < _n_lines(theirs):
                raise ValueError(f"{own.name} is shorter than {other.name}: it is cut off, or the mesh changes")


def require_whole_mesh(blocks: Any) -> None:
    """Past the end of a text geometry, VTK repeats the last cell."""
    for block in blocks:
        if hasattr(block, "cell_connectivity") and block.n_cells > 1:
            corners = block.cell_connectivity
            if np.array_equal(*(block.get_cell(block.n_cells - back).point_ids for back in (1, 2))) or not (
                0 <= corners.min() <= corners.max() < block.n_points
            ):
                raise ValueError("its geometry is cut off")


def _n_lines(text: bytes) -> int:
    """Those that have their line break."""
    return text.rstrip().count(b"\n") + text.rstrip(b" \t").endswith(b"\n")
