"""The defaults on dated fields, faulty and noisy sensors, and fields unlike the record. `bench.accuracy` runs these."""

import numpy as np
from scipy.ndimage import gaussian_filter

import gpurecon as gr
from bench import fields
from bench.fields import cover, rms


def table(title, columns, rows):
    print(f"\n{title}\n\n| {' | '.join(columns)} |\n" + "| --- " * len(columns) + "|")
    for row in rows:
        print("|", " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in row), "|", flush=True)


def seasons():
    for name in ("ERSST", "ostia"):
        if (data := fields.dated(name)) is None:
            continue
        start = int(0.75 * len(data))
        varies, test = np.ptp(data.values, axis=0) > 0, data[start:]
        for count in (5, 20, 80):
            model, plain = gr.fit(data[:start], count), gr.fit(data[:start], count, season=False)
            field, std = (values.values[:, varies] for values in model.predict(model.measure(test), return_std=True))
            truth, others = (
                test.values[:, varies],
                (model.predict(model.measure(test).values), plain.predict(plain.measure(test))),
            )
            errors = (
                f"{rms(values - truth):.3f}" for values in (field, *(other.values[:, varies] for other in others))
            )
            yield name, count, model.summary.season or "none", *errors, cover(field, std, truth)


def faults(loaded, count=40):
    """Each sensor in turn is too high by five times its own spread, in every snapshot."""
    for name, (values, coords) in loaded.items():
        train, test = fields.split(values)
        model = gr.fit(train, count, coords=coords)
        readings, offsets = model.measure(test), np.diag(5 * train[model.sensors].std(axis=1))
        clean = rms(model.predict(readings, check=False) - test)
        ratios = [
            [rms(model.predict(readings + offset[:, None], check=check) - test) / clean for offset in offsets]
            for check in (False, True)
        ]
        cost = rms(model.predict(readings) - test) / clean - 1
        yield name, f"{rms(ratios[0]):.2f}", f"{rms(ratios[1]):.2f}", f"{max(ratios[1]):.2f}", f"{cost:.1%}"


def plume(size=300, n_times=160, width=10):
    """Eddies in one small patch, over a faint background of large waves."""
    generator, (y, x) = np.random.default_rng(1), np.indices((size, size))
    eddies = gaussian_filter(generator.standard_normal((size, size, n_times), "f4"), (2, 2, 0)).reshape(-1, n_times)
    envelope = np.exp(-((x - 0.4 * size) ** 2 + (y - 0.7 * size) ** 2) / (2 * width**2)).reshape(-1, 1)
    waves = np.stack([np.cos(np.pi * (i * x + j * y) / size).ravel() for i in range(4) for j in range(4)], axis=1)
    return envelope * eddies / eddies.std() + 0.005 * waves @ generator.normal(size=(16, n_times))


def surprises(loaded, count=20):
    cases = [
        ("plume", *fields.split(plume()), 0.0),
        ("built-in wake, noise 0.01", *fields.split(gr.datasets.cylinder_wake()["v"]), 0.01),
    ]
    if path := fields.find("cylinder_re100.npz"):
        cases.append(("meshed wake, noise 0.01", *fields.split(np.load(path)["v"]), 0.01))
    if "air" in loaded:
        cases.append(("air to 1999, read from 2070", loaded["air"][0][:, :140], loaded["air"][0][:, 210:], 0.0))
    if path := fields.find("cylinder_runs.npz"):
        runs = np.load(path)
        cases += [
            (f"Re {old}, read at {new}", runs[f"v_{old}"], runs[f"v_{new}"], 0.0)
            for old, new in ((100, 60), (100, 150), (150, 200))
        ]
    for name, train, test, noise in cases:
        model, errors = gr.fit(train, count), noise * np.random.default_rng(0).normal(size=(count, test.shape[1]))
        readings = model.measure(test) + errors
        field, std = model.predict(readings, return_std=True)
        stated = gr.fit(train, count, noise=noise) if noise else None
        with_noise = "" if stated is None else rms(stated.predict(stated.measure(test) + errors) - test)
        plain = rms(model.predict(readings, check=False) - test)
        yield name, model.expected_rmse, plain, rms(field - test), with_noise, cover(field, std, test)


def report(loaded):
    table(
        "Labelled data, with no option",
        ["field", "sensors", "season used", "RMSE", "readings without dates", "`season=False`", "95% bars cover"],
        seasons(),
    )
    table(
        "One of 40 sensors off by five spreads: RMSE over the clean one",
        ["field", "`check=False`", "screened", "worst sensor", "cost on clean readings"],
        faults(loaded),
    )
    table(
        "20 sensors, with no option",
        ["case", "expected", "`check=False`", "screened", "with `noise` stated", "95% bars cover"],
        surprises(loaded),
    )
