"""Draw the chart of docs/performance.md from that page's first table: `python -m bench.chart`."""

import re
from pathlib import Path

from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"

if __name__ == "__main__":
    rows = re.findall(
        r"^\| (.+?) \| CPU \| (.+?) \| .+? \| ([\d,.]+) \|$", (DOCS / "performance.md").read_text(), re.MULTILINE
    )
    ratios = {
        f"{race}: {peer}": float(ratio.replace(",", ""))
        for race, peer, ratio in rows
        if not peer.startswith("gpurecon")
    }
    figure = Figure(figsize=(9, 0.3 * len(ratios) + 1), layout="constrained")
    ax = figure.subplots()
    bars = ax.barh(list(ratios), [ratio - 1 for ratio in ratios.values()], left=1, color="#0072b2")
    ax.bar_label(bars, [f"{ratio:,.1f}" for ratio in ratios.values()], padding=3)
    ax.axvline(1, color="black", linewidth=1)
    ax.set(xscale="log", xlim=(0.5, 4 * max(ratios.values())), xlabel="the peer's time over gpurecon's")
    ax.invert_yaxis()
    figure.savefig(DOCS / "images" / "performance.png", dpi=100)
