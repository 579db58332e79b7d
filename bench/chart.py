"""`python -m bench.chart` draws the survey's table for docs/performance.md, and prints its worst losses."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from bench.survey.__main__ import TABLE

PICTURE = Path(__file__).parents[1] / "docs" / "images" / "survey.png"
# A loss of fewer seconds than this is not marked.
_NOTICED = 0.01


def latest_races():
    """The last result of each race, with the seconds that a user waits longer than for the peer."""
    races = pd.read_csv(TABLE).groupby(["call", "shape"], sort=False).last()
    return races.assign(lost=races["seconds"] * (1 - races["ratio"]))


def chart(races):
    ratios, lost = (races[name].unstack().sort_index(axis=1, key=_size) for name in ("ratio", "lost"))
    figure = Figure(figsize=(8, 0.17 * len(ratios) + 1.4), layout="constrained")
    ax = figure.subplots()
    image = ax.imshow(ratios.clip(1 / 8, 8), "RdBu", LogNorm(1 / 8, 8), aspect="auto")
    bar = figure.colorbar(image, label="the peer's time over gpurecon's", shrink=0.4, extend="both")
    bar.set_ticks(2.0 ** np.arange(-3, 4), labels=["1/8", "1/4", "1/2", "1", "2", "4", "8"])
    bar.minorticks_off()
    ax.scatter(*np.nonzero(lost > _NOTICED)[::-1], c="black", marker="x", s=14)
    ax.set_xticks(range(ratios.shape[1]), ratios.columns, fontsize=8, rotation=30, ha="left")
    ax.set_yticks(range(ratios.shape[0]), ratios.index, fontsize=8)
    ax.xaxis.tick_top()
    ax.set_xlabel(f"x: slower by more than {_NOTICED * 1e3:.0f} ms")
    return figure


def _size(shapes):
    return shapes.map(lambda shape: np.prod([int(side) for side in shape.replace(",", "").split(" x ")]))


if __name__ == "__main__":
    races = latest_races()
    chart(races).savefig(PICTURE, dpi=100)
    print(races.nlargest(20, "lost").to_string())
