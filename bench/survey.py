"""Every public call beside a peer or plain NumPy, over shapes, types and spectra: `python -m bench.survey`.

Prints a Markdown table, worst ratio first.
"""

import argparse
import itertools
import re
import time
import tracemalloc
import warnings

import numpy as np

import gpurecon as gr
from bench import plain

# Points, snapshots and sensors.
SHAPES = {"tiny": (500, 50, 10), "wake": (48_000, 300, 20), "wide": (2_000, 20_000, 60), "SST": (691_150, 365, 200)}


def field(shape, spectrum, dtype, order):
    n_points, n_times, _ = SHAPES[shape]
    generator = np.random.default_rng(1)
    if spectrum == "ocean":
        values = gr.datasets.synthetic_ocean(n_points, n_times, seed=1, dtype=dtype)
    elif spectrum == "flat":
        values = generator.standard_normal((n_points, n_times), dtype)
    else:
        rank = min(n_times - 1, 250)
        left = generator.standard_normal((n_points, rank), dtype) * np.geomspace(1, 1e-4, rank, dtype=dtype)
        values = left @ generator.standard_normal((rank, n_times), dtype)
    return np.asarray(values, order=order)


def seconds(job):
    """The least time of as many runs as fit in about a second; one run if that is longer than three."""
    times = []
    while not times or (sum(times) < 1 and len(times) < 30) or (len(times) < 2 and times[0] < 3):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def peak_bytes(job):
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def variants():
    """The base case of each shape takes every call; a change of one thing takes those that it bears on."""
    for shape in SHAPES:
        yield shape, "ocean", "f4", "C", "."
        for spectrum, dtype, order in [
            ("ocean", "f8", "C"),
            ("ocean", "f4", "F"),
            ("flat", "f4", "C"),
            ("steep", "f4", "C"),
        ]:
            yield shape, spectrum, dtype, order, "^(job|pod)$" + "|place (deim|qr|variance)$" * (spectrum != "ocean")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", default="", help='a pattern for "shape spectrum dtype order: call"')
    only, rows = parser.parse_args().only, []
    warnings.simplefilter("ignore")
    for *variant, calls in variants():
        label = " ".join(variant)
        chosen = [name for name in plain.CALLS if re.search(calls, name) and re.search(only, f"{label}: {name}")]
        case = plain.Case(field(*variant), SHAPES[variant[0]][2]) if chosen else None
        for name in chosen:
            ours, peers = plain.CALLS[name](case)
            own, peak = seconds(ours), peak_bytes(ours) / case.X.nbytes
            theirs, peer = min((seconds(job), peer) for peer, job in peers.items())
            rows.append(
                (
                    theirs / own,
                    f"| {label} | {name} | {own * 1e3:,.1f} | {peer} | {theirs * 1e3:,.1f} "
                    f"| {theirs / own:.2f} | {peak:.2f} |",
                )
            )
            print(rows[-1][1], flush=True)
    header = ["", "| input | call | ms | fastest peer | its ms | ratio | peak memory / X |", "| --- " * 7 + "|"]
    print(*itertools.chain(header, (text for _, text in sorted(rows))), sep="\n")


if __name__ == "__main__":
    main()
