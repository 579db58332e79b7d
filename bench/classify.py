"""`SensorClassifier` against a tuned SSPOC of PySensors: `python -m bench.classify [case ...]`.

A case is "times", or the start of a name in CASES.
The wake cases read cylinder_runs.npz, four runs at different Reynolds numbers, from the folder GPURECON_DATA.
"""

from __future__ import annotations

import os
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, product
from pathlib import Path
from typing import Any

import numpy as np
from pysensors.basis import SVD, Identity
from pysensors.classification import SSPOC
from sklearn.datasets import load_digits
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import StratifiedKFold, train_test_split

from gpurecon.backend import HostArray
from gpurecon.sklearn import SensorClassifier

Split = tuple[HostArray, HostArray, HostArray, HostArray]  # X_train, X_test, y_train, y_test

REYNOLDS = (60, 100, 150, 200)
N_SPLITS = 4
# SSPOC's settings: SVD modes (None for its Identity basis), l1_penalty, and the shrinkage of its discriminant.
SETTINGS = list(product((None, 10, 20, 40, 60), (1e-3, 1e-2, 0.1, 0.3, 1.0), (None, "auto")))


def wake(variables: tuple[str, ...], noise: float, number: int) -> Split:
    """One quarter of each run, in one stretch, is held out. All readings carry noise, drawn 10 times for the test."""
    with np.load(Path(os.environ["GPURECON_DATA"]) / "cylinder_runs.npz") as runs:
        X = np.concatenate([np.concatenate([runs[f"{name}_{re}"] for name in variables]).T for re in REYNOLDS])
    y, steps = np.repeat(REYNOLDS, len(X) // 4), np.arange(len(X)) % (len(X) // 4)
    is_test = steps * N_SPLITS // (len(X) // 4) == number
    rng, rows = np.random.default_rng(20 + number), (np.flatnonzero(~is_test), np.flatnonzero(is_test).repeat(10))
    return (*(rng.normal(X[part], noise) for part in rows), *(y[part] for part in rows))


def digits(number: int) -> Split:
    X, y = load_digits(return_X_y=True)
    return tuple(train_test_split(X, y, test_size=0.3, stratify=y, random_state=number))


CASES: dict[str, tuple[int, Callable[[int], Split]]] = {
    "wake velocity, clean": (3, partial(wake, ("u", "v"), 0.0)),
    "wake velocity, noise 0.02": (3, partial(wake, ("u", "v"), 0.02)),
    "wake velocity, noise 0.05": (3, partial(wake, ("u", "v"), 0.05)),
    "wake velocity, noise 0.1": (3, partial(wake, ("u", "v"), 0.1)),
    "wall pressure, clean": (3, partial(wake, ("pw",), 0.0)),
    "wall pressure, noise 0.02": (3, partial(wake, ("pw",), 0.02)),
    "digits, 10": (10, digits),
    "digits, 20": (20, digits),
}


def sspoc(X: HostArray, y: HostArray, n_sensors: int, setting: tuple[Any, ...]) -> SSPOC:
    n_modes, penalty, shrinkage = setting
    basis = Identity() if n_modes is None else SVD(n_modes, random_state=0)
    classifier = LinearDiscriminantAnalysis(solver="lsqr" if shrinkage else "svd", shrinkage=shrinkage)
    return SSPOC(basis, classifier, n_sensors, l1_penalty=penalty).fit(X, y, quiet=True)


def error_rate(model: Any, X: HostArray, y: HostArray) -> float:
    sensors = model.selected_sensors if isinstance(model, SSPOC) else model.sensors_
    return float(np.mean(model.predict(X[:, sensors]) != y))


def tuned_sspoc(X: HostArray, y: HostArray, n_sensors: int) -> SSPOC:
    """With the setting that makes the fewest errors in three-fold cross-validation on the training data."""
    folds = list(StratifiedKFold(3).split(X, y))

    def errors(setting: tuple[Any, ...]) -> float:
        return sum(error_rate(sspoc(X[a], y[a], n_sensors, setting), X[b], y[b]) for a, b in folds)

    return sspoc(X, y, n_sensors, min(settings_for(X), key=errors))


def settings_for(X: HostArray) -> list[tuple[Any, ...]]:
    """Shrinkage is for few samples or dead features. The wake's velocities, whose search is long, go without."""
    return [setting for setting in SETTINGS if X.shape[1] < 1000 or not setting[2]]


def timed(fit: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    start = time.perf_counter()
    return fit(*arguments), time.perf_counter() - start


def error_rows(names: list[str]) -> Iterator[str]:
    yield "| data | sensors | `SensorClassifier` | tuned SSPOC | its sensors, our classifier | our fit | its search |"
    yield "| --- " * 7 + "|"
    for name in names:
        (n_sensors, split), rates, seconds = CASES[name], [], []
        for X, X_test, y, y_test in map(split, range(N_SPLITS)):
            ours, our_time = timed(SensorClassifier(n_sensors).fit, X, y)
            theirs, their_time = timed(tuned_sspoc, X, y, n_sensors)
            mixed = SensorClassifier(n_sensors, existing=theirs.selected_sensors).fit(X, y)
            rates.append([error_rate(model, X_test, y_test) for model in (ours, theirs, mixed)])
            seconds.append((our_time, their_time))
        cells = [*(f"{rate:.2%}" for rate in np.mean(rates, axis=0)), *(f"{s:.2f} s" for s in np.mean(seconds, axis=0))]
        yield f"| {name} | {n_sensors} | {' | '.join(cells)} |"


def time_rows() -> Iterator[str]:
    """One fit of each, on 1,000 samples of white noise in float32, where 50 features' means differ by class."""
    yield "| features | classes | sensors | `SensorClassifier` | one SSPOC fit, on 20 SVD modes |"
    yield "| --- " * 5 + "|"
    for n_features, n_classes, n_sensors in ((2500, 4, 3), (100_000, 4, 3), (100_000, 10, 10), (400_000, 4, 3)):
        rng, y = np.random.default_rng(0), np.arange(1000) % n_classes
        X = rng.standard_normal((len(y), n_features), np.float32)
        X[:, :50] += rng.standard_normal((n_classes, 50))[y]
        ours, theirs = timed(SensorClassifier(n_sensors).fit, X, y), timed(sspoc, X, y, n_sensors, (20, 1e-3, None))
        yield f"| {n_features:,} | {n_classes} | {n_sensors} | {ours[1]:.2f} s | {theirs[1]:.2f} s |"


def main() -> None:
    warnings.filterwarnings("ignore", module="pysensors|sklearn")
    asked = tuple(sys.argv[1:]) or ("times", *CASES)
    names = [name for name in CASES if name.startswith(asked)]
    for row in chain(error_rows(names) if names else (), time_rows() if "times" in asked else ()):
        print(row, flush=True)


if __name__ == "__main__":
    main()
