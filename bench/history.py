"""The estimate from past readings, beside the instant one and PySHRED: `python -m bench.history [PART ...]`.

PySHRED pins old libraries, so it runs in an environment of its own: set PYSHRED_PYTHON to that one's Python. Rows on
chaos, the jet and the real fields need the folder GPURECON_DATA. `--picture FILE` draws the wake from one probe.
"""

import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
import warnings
from pathlib import Path

import numpy as np

import gpurecon as gr
from bench import fields
from bench.fields import cover, rms
from bench.robustness import table

N_DRAWS = 10


def wake():
    values = gr.datasets.cylinder_wake()["v"]
    return values[np.isfinite(values).all(axis=1)][::6]


def stored(name):
    return None if (path := fields.find(name)) is None else np.load(path)["u"]


def timed(call, repeats=3):
    """The result, and the least time."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return result, min(times)


def judged(values, count, noise, repeats=1, **options):
    """On the last quarter, whose first snapshot has a whole window. Errors are over several draws of the noise."""
    train, test = fields.split(values)
    options |= {"noise": noise or None, "time_axis": 1}
    model, seconds = timed(lambda: gr.fit(train, count, history=True, **options), repeats)
    instant, start = gr.fit(train, count, **options), train.shape[1]
    draws = np.random.default_rng(1).normal(size=(N_DRAWS if noise else 1, count, values.shape[1])) * noise
    readings = values[model.sensors] + draws
    field, std = np.swapaxes([model.predict(one, return_std=True) for one in readings], 0, 1)[..., start:]
    before = rms([instant.predict(one[:, start:]) - test for one in readings])
    return model, seconds, readings, (before, rms(field - test), cover(field, std, np.broadcast_to(test, field.shape)))


def pyshred(values, readings):
    """Its error and the time of its fit, with the same sensors and noise."""
    if not (python := os.environ.get("PYSHRED_PYTHON")):
        return None
    with tempfile.TemporaryDirectory() as folder:
        np.savez(path := Path(folder, "case.npz"), values=values, readings=readings)
        printed = subprocess.check_output([python, Path(__file__).with_name("pyshred_entrant.py"), path], text=True)
    return tuple(map(float, printed.split()[-2:]))


def cases():
    chaos = stored("chaos.npz")
    for name, values, count, noise in (
        ("wake", wake(), 1, 0.02),
        ("wake", wake(), 3, 0.1),
        ("chaos", chaos, 3, 0.02),
        ("chaos", chaos, 5, 0.02),
    ):
        if values is not None:
            model, seconds, readings, figures = judged(values, count, noise, repeats=3)
            peer = pyshred(values, readings)
            rival = ("", "", "") if peer is None else (peer[0], f"{peer[1]:.0f} s", f"{peer[1] / seconds:.0f}")
            yield name, count, noise, model.history, *figures, f"{seconds:.2f} s", *rival


def real_fields(counts=(1, 3, 5, 10, 20, 40, 80)):
    loaded = {name: fields.load(name) for name in fields.FIELDS}
    loaded["jet"] = None if (jet := stored("jet_piv.npz")) is None else (jet, None)
    for name, (values, coords) in ((name, found) for name, found in loaded.items() if found):
        results = [judged(values, count, 0, coords=coords) for count in counts]
        yield (
            name,
            *(
                f"{after / before:.2f} ({share})" if model.history else "-"
                for model, _, _, (before, after, share) in results
            ),
        )


def growth():
    x = np.linspace(0, 6, 300)[:, None]
    for n_times in (2_500, 5_000, 10_000, 20_000, 40_000):
        phase = np.cumsum(0.3 + 0.02 * np.random.default_rng(0).normal(size=n_times))
        values = np.sin(x - phase) + 0.5 * np.sin(2 * (x - phase)) * (x > 3)
        options = {"history": True, "noise": 0.02, "time_axis": 1, "allowed": x[:, 0] < 3}
        _, seconds = timed(lambda v=values, o=options: gr.fit(v, 1, **o), 2)
        tracemalloc.start()
        gr.fit(values, 1, **options)
        yield f"{n_times:,}", f"{seconds:.1f} s", f"{tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB"
        tracemalloc.stop()


def full_size():
    values = gr.datasets.synthetic_ocean()
    for count in (3, 200):
        (_, before), (model, after) = (
            timed(lambda h=h, n=count: gr.fit(values, n, history=h), 2) for h in (False, True)
        )
        yield count, model.history, f"{before:.1f} s", f"{after:.1f} s", f"{after / before:.2f}"


def tracker():
    values = gr.datasets.cylinder_wake()["v"]
    for history in (False, True):
        model = gr.fit(values[:, :225], 3, noise=0.1, history=history)
        readings = (values[model.sensors] + np.random.default_rng(1).normal(size=(3, 300)) * 0.1).T.copy()
        stream, patterns = model.stream(), np.ones((len(model.patterns), len(values)), values.dtype)

        def microseconds(step, stream=stream, readings=readings):
            times = []
            for _ in range(20):
                stream.reset()
                for reading in readings[:40]:
                    stream.step_coefficients(reading)
                times.append(timed(lambda: [step(reading) is None for reading in readings[40:]], 1)[1])
            return f"{min(times) / 260 * 1e6:.0f} µs"

        calls = (stream.step, stream.step_coefficients, lambda _, p=patterns: p[:, 0] @ p, model.predict)
        yield model.history, len(patterns), *map(microseconds, calls)


def picture(path):
    from matplotlib.figure import Figure

    flow = gr.datasets.cylinder_wake(labelled=True)["v"]
    figure = Figure((7, 8), layout="constrained")
    axes, colours = figure.subplots(3), {"cmap": "RdBu_r", "vmin": -0.8, "vmax": 0.8}
    gr.plot.field(flow[-1], title="The true flow, unseen in training", ax=axes[0], **colours)
    for ax, history, words in zip(axes[1:], (False, True), ("its reading now", "its last 33 readings"), strict=True):
        model = gr.fit(flow[:225], 1, noise=0.02, history=history)
        readings = model.measure(flow[225:])
        field = model.predict(readings + np.random.default_rng(0).normal(size=readings.shape) * 0.02)
        gr.plot.sensors(model, field[-1], ax=ax, **colours).set_title(f"From one probe and {words}")
    figure.savefig(path, dpi=80)


PARTS = {
    "cases": (
        cases,
        [
            "field",
            "sensors",
            "noise",
            "past steps",
            "RMSE without",
            "with history",
            "95% bars cover",
            "fit",
            "PySHRED's RMSE",
            "its fit",
            "over ours",
        ],
    ),
    "real_fields": (
        real_fields,
        ["field", *(f"{count} sensor{'s' * (count > 1)}" for count in (1, 3, 5, 10, 20, 40, 80))],
    ),
    "growth": (growth, ["snapshots", "fit", "peak memory"]),
    "full_size": (full_size, ["sensors", "past steps used", "default fit", "with `history=True`", "ratio"]),
    "tracker": (tracker, ["past steps", "patterns", "`step`", "`step_coefficients`", "a bare product", "`predict`"]),
}

if __name__ == "__main__":
    warnings.filterwarnings("ignore", ".*readings")
    if sys.argv[1:2] == ["--picture"]:
        picture(sys.argv[2])
    else:
        for part in sys.argv[1:] or PARTS:
            table(part, PARTS[part][1], PARTS[part][0]())
