"""Draw the charts of docs/performance.md from that page's tables: `python -m bench.chart`."""

import re
from pathlib import Path

import numpy as np
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"
LABEL = "the peer's time over gpurecon's"


def table(page, first):
    """The rows of the table whose first column is called `first`, its header included."""
    lines = re.search(rf"^\| {first} \|.*\n(\|.*\n)+", page, re.MULTILINE)[0].splitlines()
    return [[cell.strip() for cell in line[1:-1].split("|")] for line in (lines[0], *lines[2:])]


def number(cell):
    return float(re.search(r"[\d,.]+", cell)[0].replace(",", ""))


def races(rows):
    ratios = {
        f"{race}: {peer}": number(ratio)
        for race, device, peer, _, ratio in rows[1:]
        if device == "CPU" and not peer.startswith("gpurecon")
    }
    figure = Figure(figsize=(9, 0.3 * len(ratios) + 1), layout="constrained")
    ax = figure.subplots()
    bars = ax.barh(list(ratios), [ratio - 1 for ratio in ratios.values()], left=1, color="#0072b2")
    ax.bar_label(bars, [f"{ratio:,.1f}" for ratio in ratios.values()], padding=3)
    ax.axvline(1, color="black", linewidth=1)
    ax.set(xscale="log", xlim=(0.5, 4 * max(ratios.values())), xlabel=LABEL)
    ax.invert_yaxis()
    return figure


def survey(rows):
    """Losses of more than a millisecond are marked."""
    cells = [row[2:] for row in rows[1:]]
    figure = Figure(figsize=(8, 0.17 * len(rows) + 1.2), layout="constrained")
    ax = figure.subplots()
    ratios = np.clip([[number(cell) for cell in row] for row in cells], 1 / 8, 8)
    figure.colorbar(ax.imshow(ratios, "RdBu", LogNorm(1 / 8, 8), aspect="auto"), label=LABEL, shrink=0.4, extend="both")
    ax.scatter(*np.nonzero([["**" in cell for cell in row] for row in cells])[::-1], c="black", marker="x", s=14)
    ax.set_xticks(range(len(cells[0])), rows[0][2:], fontsize=8, rotation=30)
    ax.set_yticks(range(len(cells)), [row[0] for row in rows[1:]], fontsize=8)
    ax.xaxis.tick_top()
    ax.set_xlabel("x: slower by more than a millisecond")
    return figure


if __name__ == "__main__":
    page = (DOCS / "performance.md").read_text()
    races(table(page, "race")).savefig(DOCS / "images" / "performance.png", dpi=100)
    survey(table(page, "call")).savefig(DOCS / "images" / "survey.png", dpi=100)
