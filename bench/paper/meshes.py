"""DEIM against QR on one wake, on several meshes: `python -m bench.paper.meshes cylinder_re100.npz`.

The file has u and v (points, snapshots) and x and y (points,), for a cylinder of diameter 1 at (0.5, 0).
"""

import sys

import numpy as np
from scipy.interpolate import LinearNDInterpolator

import gpurecon as gr


def duel(name, u, v):
    """Over the cells of the paper's grid that have more sensors than modes."""
    sweep = gr.sweep({"u": u, "v": v}, range(2, 13, 2), range(2, 25, 2), ["qr", "deim"], scale=False)
    qr, deim = sweep.eps2[:, sweep.n_sensors > sweep.n_modes[:, None]]
    print(f"| {name} | {len(u):,} | {(deim < qr).sum()} of {len(qr)} | {np.median(deim):.2f} | {np.median(qr):.2f} |")


def main():
    print("| flow and mesh | points | cells where DEIM beats QR | DEIM's median eps2 | QR's |\n" + "| --- " * 5 + "|")
    other, ours = dict(np.load(sys.argv[1])), gr.datasets.cylinder_wake(labelled=True)
    duel("the other simulation, on its own mesh", other["u"], other["v"])
    flow = LinearNDInterpolator(np.c_[other["x"] - 0.5, other["y"]], np.c_[other["u"], other["v"]])
    grids = {"a uniform grid": (np.linspace(-2, 14, 161), np.linspace(-4, 4, 81)), "our grid": (ours.x, ours.y)}
    for name, axes in grids.items():
        points = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
        duel(f"the same, interpolated to {name}", *np.split(flow(points[np.hypot(*points.T) > 0.5]), 2, axis=1))
    u, v = (ours[name].values.reshape(ours.sizes["time"], -1).T for name in "uv")
    duel("our simulation, on our grid", *(values[np.isfinite(values[:, 0])] for values in (u, v)))


if __name__ == "__main__":
    main()
