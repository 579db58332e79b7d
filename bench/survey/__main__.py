"""`python -m bench.survey` prints each race as it ends, and adds it to the table survey.csv for `bench.chart`."""

import argparse
import csv
import re
import time
import tracemalloc
import warnings
from pathlib import Path

from bench.survey import CALLS
from bench.survey.case import SHAPES, VARIANTS, Case, field

# Idle BLAS threads spin for about this long, which would slow whoever runs next.
_PAUSE = 0.15
TABLE = Path(__file__).parents[2] / "survey.csv"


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


def race(ours, peers):
    """Against the fastest peer. The ratio is its time over gpurecon's."""
    own = seconds(ours)
    theirs, peer = min((seconds(job), peer) for peer, job in peers.items())
    return {"peer": peer, "ratio": theirs / own, "seconds": own, "megabytes": peak_bytes(ours) / 1e6}


def record(row):
    """Rows are appended, so a run of a few races keeps the results of the others."""
    print(
        "{shape}: {call}: {ratio:.2f} ({seconds:.3g} s, {megabytes:,.1f} MB) against {peer}".format(**row), flush=True
    )
    with TABLE.open("a", newline="") as file:
        writer = csv.DictWriter(file, list(row))
        if not file.tell():
            writer.writeheader()
        writer.writerow(row)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", default="", help='a pattern for "shape: call, variant"')
    parser.add_argument("--shape", nargs=3, type=int, metavar=("N", "M", "P"), help="in place of the usual shapes")
    options = parser.parse_args()
    shapes = {"own": options.shape} if options.shape else SHAPES
    warnings.simplefilter("ignore")
    for shape, (n_points, n_times, count) in shapes.items():
        for variant, changes in VARIANTS.items():
            case = None
            for name, (entrants, variants) in CALLS.items():
                call = f"{name}, {variant}" if variant else name
                if variant in variants and re.search(options.only, f"{shape}: {call}"):
                    case = case or Case(field(n_points, n_times, **changes), count)
                    record({"call": call, "shape": f"{n_points:,} x {n_times:,}", **race(*entrants(case))})


if __name__ == "__main__":
    main()
