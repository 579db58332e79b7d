"""`python -m bench.survey` prints each race as it ends, then the table of docs/performance.md."""

import argparse
import re
import time
import tracemalloc
import warnings

from bench.survey import CALLS
from bench.survey.case import SHAPES, VARIANTS, Case, field

# Idle BLAS threads spin for about this long, which would slow whoever runs next.
_PAUSE = 0.15


def seconds(job):
    """The least time of two runs, or of as many as fit in a second; of one, if that takes ten."""
    time.sleep(_PAUSE)
    times = []
    while not times or (sum(times) < 1 and len(times) < 50) or (len(times) < 2 and times[0] < 10):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times) / getattr(job, "share", 1)


def peak_bytes(job):
    """Of the arrays that a call makes, its result included; or of a command's whole process."""
    if hasattr(job, "peak_bytes"):
        return job.peak_bytes()
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def short(value):
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}"


def race(ours, peers):
    """The fastest peer, and the cell of the table. A loss of more than a millisecond is in bold."""
    own = seconds(ours)
    theirs, peer = min((seconds(job), peer) for peer, job in peers.items())
    ratio = f"{theirs / own:.2f}" if theirs < 10 * own else short(theirs / own)
    duration = f"{own:.1f} s" if own >= 1 else f"{short(own * 1e3)} ms"
    return peer, f"{f'**{ratio}**' if own > theirs + 1e-3 else ratio} ({duration}, {short(peak_bytes(ours) / 1e6)} MB)"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", default="", help='a pattern for "shape: call, variant"')
    parser.add_argument("--shape", nargs=3, type=int, metavar=("N", "M", "P"), help="in place of the usual shapes")
    options = parser.parse_args()
    shapes = {"own": options.shape} if options.shape else SHAPES
    warnings.simplefilter("ignore")
    rows = {(name, variant): {} for name, (_, variants) in CALLS.items() for variant in variants}
    for shape, (n_points, n_times, count) in shapes.items():
        for variant, changes in VARIANTS.items():
            case = None
            for name in (name for name, own in rows if own == variant):
                if re.search(options.only, label := f"{shape}: {name}{f', {variant}' * bool(variant)}"):
                    case = case or Case(field(n_points, n_times, **changes), count)
                    rows[name, variant][shape] = peer, cell = race(*CALLS[name][0](case))
                    print(f"{label}: {cell} against {peer}", flush=True)
    header = ["call", "fastest peer", *(f"{n_points:,} x {n_times:,}" for n_points, n_times, _ in shapes.values())]
    table = [header, ["---"] * len(header)]
    for key, cells in rows.items():
        if cells:
            rivals = " or ".join(sorted({peer for peer, _ in cells.values()}))
            table.append([", ".join(filter(None, key)), rivals, *(cells.get(shape, ("", ""))[1] for shape in shapes)])
    print("", *(f"| {' | '.join(line)} |" for line in table), sep="\n")


if __name__ == "__main__":
    main()
