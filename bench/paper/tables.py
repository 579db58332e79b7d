"""The paper's tables, and the numbers behind its claims, as Markdown."""

from collections.abc import Iterable, Sequence
from itertools import product
from typing import Any

import numpy as np

import gpurecon as gr
from bench.paper.study import DESIGN_POINTS, PLACERS, Study

# The paper's Table 3: the coherence of u and of v, eps1 and eps2, for K = 2, 4 and 6 from 20 sensors.
PUBLISHED = {
    "random": [(2.548, 2.306, 1.08, 1.08), (2.548, 3.247, 0.671, 1.23), (2.548, 4.186, 0.317, 1.96)],
    "qr": [(2.520, 3.794, 1.04, 1.04), (3.917, 3.794, 0.605, 1.11), (3.917, 4.506, 0.188, 1.16)],
    "deim": [(2.323, 3.720, 1.00, 1.00), (3.685, 3.867, 0.556, 1.02), (3.685, 4.562, 0.169, 1.05)],
    "mcn": [(1.090, 2.213, 1.15, 1.15), (1.476, 3.502, 0.870, 1.59), (1.476, 3.725, 0.276, 1.71)],
}
# A sensor is idle if it varies by less than this share of the field's RMS fluctuation.
_IDLE = 0.25


def dimensions(studies: Sequence[Study]) -> str:
    rows = [
        (own.name, own.basis.space.sites.size, own.coefficients.shape[1], own.k95, gr.metrics.k99(own.basis))
        for own in studies
    ]
    return _table("Dimensions", ["case", "places with data", "snapshots", "K95", "K99"], rows)


def l1_against_l2(wake: Study) -> str:
    rows = []
    for name, result in wake.l2_and_l1.items():
        found = gr.to_numpy(result.coefficients)
        truth, is_leading = wake.coefficients[: len(found)], ~found[10:].any(axis=0)
        error = np.linalg.norm(found[:10] - truth[:10]) / np.linalg.norm(truth[:10])
        rows.append((name, len(found), f"{is_leading.mean():.0%}", error, *result.rmse.values()))
    header = ["method", "candidates", "snapshots that keep modes 1 to 10", "relative error of those coefficients"]
    return _table("l1 against l2", [*header, "RMSE of u", "RMSE of v"], rows)


def table_3(wake: Study) -> str:
    sweep, rows = wake.training, []
    for placer, k_star in product(PLACERS, (1, 2, 3)):
        cell, (*coherence, first, second) = wake.cell(placer, k_star, 10), PUBLISHED[placer][k_star - 1]
        eps1, eps2, own = sweep.eps1[cell], sweep.eps2[cell], [values[cell] for values in sweep.coherence.values()]
        pairs = [", ".join(f"{value:.2f}" for value in pair) for pair in (own, coherence)]
        rows.append((placer, wake.n_modes(k_star), eps1, eps1**0.5, first, eps2, eps2**0.5, second, *pairs))
    header = ["eps1", "its root", "paper", "eps2", "its root", "paper", "coherence of u, v", "paper"]
    return _table("Table 3", ["placer", "K", *header], rows)


def design_points(studies: Sequence[Study]) -> str:
    rows = []
    for study, (k_star, p_star) in product(studies, DESIGN_POINTS):
        sweep, cells = study.training, [study.cell(placer, k_star, p_star) for placer in PLACERS]
        spread = " to ".join(_text(ends["eps2"][cells[0]]) for ends in (sweep.least, sweep.most))
        random, *greedy = (sweep.eps2[cell] for cell in cells)
        rows.append((study.name, study.n_modes(k_star), p_star * study.k95, f"{_text(random)} ({spread})", *greedy))
    return _table("eps2 at the paper's design points", ["case", "K", "P", *PLACERS], rows)


def ranking(studies: Sequence[Study]) -> str:
    rows = []
    for study in studies:
        for sweep in (study.training, study.held_out):
            errors = sweep.eps2[:, sweep.n_sensors > sweep.n_modes[:, None]]
            wins = np.bincount(errors.argmin(axis=0), minlength=len(PLACERS))
            cells = [
                f"{_text(np.median(own))} / {_text(own.max())} / {won}" for own, won in zip(errors, wins, strict=True)
            ]
            rows.append((study.name, "held out" if sweep.is_held_out else "training", *cells))
    return _table("eps2 over the cells with P > K: median / worst / cells won", ["case", "snapshots", *PLACERS], rows)


def held_out(study: Study) -> str:
    name, rows = next(iter(study.training.rmse)), []
    for k_star, p_star in DESIGN_POINTS:
        cells = [study.cell(placer, k_star, p_star) for placer in PLACERS]
        errors = [" / ".join(_text(own.rmse[name][cell]) for own in (study.training, study.held_out)) for cell in cells]
        rows.append((study.n_modes(k_star), p_star * study.k95, *errors))
    return _table("RMSE of the field's first variable: training / held out", ["K", "P", *PLACERS], rows)


def many_sensors(studies: Sequence[Study]) -> str:
    rows = []
    for study, (number, placer) in product(studies, enumerate(PLACERS)):
        basis, sweep = study.basis, study.oversampled
        readings = study.crowded[placer].model.measure(study.data)
        variances = readings.var(study.time_dim).to_dataarray().mean("variable")
        idle = int((variances < _IDLE**2 * basis.spectrum.total / basis.space.rows.size / (basis.degrees + 1)).sum())
        last = (number, 0, -1)
        rows.append(
            (study.name, placer, sweep.n_modes[0], sweep.n_sensors[-1], sweep.eps2[last], sweep.condition[last], idle)
        )
    return _table("Many sensors", ["case", "placer", "K", "P", "eps2", "condition number", "idle sensors"], rows)


def _table(title: str, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return f"## {title}\n\n" + "".join(f"| {' | '.join(map(_text, line))} |\n" for line in lines)


def _text(value: Any) -> str:
    if not isinstance(value, float):
        return str(value)
    return f"{value:#.3g}" if value < 99.95 else f"{value:.0f}"
