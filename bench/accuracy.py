"""Error on held-out snapshots of real fields, beside PySensors: `python -m bench.accuracy`.

The first 75% of each record is learnt from and the rest rebuilt. Errors are unweighted RMSEs over the complete
points that vary. Fields whose files are absent are left out.
"""

import itertools
import warnings

import numpy as np

import gpurecon as gr
from bench import fields, robustness
from bench.fields import cover, rms

COUNTS = (10, 20, 40, 80)
CHOICES = {
    "variance + bayes": {},
    "deim + bayes": {"placer": "deim"},
    "qr + bayes": {"placer": "qr"},
    "kmeans + bayes": {"placer": "kmeans"},
    "mcn + bayes": {"placer": "mcn"},
    "random + bayes": {"placer": "random"},
    "variance + l2": {"solver": "l2"},
    "deim + l2": {"placer": "deim", "solver": "l2"},
    "deim + l2, K = P": {"placer": "deim", "solver": "l2", "n_modes": "P"},
    "deim + omp": {"placer": "deim", "solver": "omp"},
    "deim + lasso": {"placer": "deim", "solver": "lasso"},
}


def pysensors_best(train, test, count):
    """Its least error over modes, optimisers and priors, all chosen on the test set, on data centred for it."""
    import pysensors

    mean = train.mean(axis=1, keepdims=True)
    train, test, errors = (train - mean).T.astype(float), (test - mean).T, []
    for n_modes in {min(len(train) - 1, int(count * share)) for share in (0.25, 0.5, 0.75, 1, 2, 100)}:
        basis = pysensors.basis.SVD(n_basis_modes=n_modes, random_state=0)
        spread = np.linalg.svd(train, compute_uv=False)[:n_modes] / len(train) ** 0.5
        greedy = [pysensors.optimizers.TPGR(count, noise=noise, prior=spread) for noise in (0.1, 1)]
        for optimizer in (pysensors.optimizers.QR(), *greedy):
            model = pysensors.SSPOR(basis=basis, optimizer=optimizer, n_sensors=count).fit(train, quiet=True, seed=0)
            readings = test[:, model.get_selected_sensors()]
            ways = [
                {"method": "unregularized"},
                *({"prior": spread, "noise": noise} for noise in np.geomspace(0.01, 3, 8)),
            ]
            errors += [rms(model.predict(readings, **way) - test) for way in ways]
    return np.nanmin(errors)


def defaults(loaded):
    print(
        "| field | learnt from | sensors | RMSE | without coords | PySensors' best | expected / true | 95% bars cover |"
    )
    print("| --- " * 8 + "|")
    for (name, (values, coords)), count in itertools.product(loaded.items(), COUNTS):
        train, test = fields.split(values)
        model, bare = gr.fit(train, count, coords=coords), gr.fit(train, count)
        field, std = model.predict(model.measure(test), return_std=True)
        errors = rms(field - test), bare.score(test).rmse, pysensors_best(train, test, count)
        title = (name, f"{len(train):,} x {train.shape[1]}") if count == COUNTS[0] else ("", "")
        cells = [
            *title,
            count,
            *(f"{error:.3f}" for error in errors),
            f"{model.expected_rmse / errors[0]:.2f}",
            cover(field, std, test),
        ]
        print("|", " | ".join(map(str, cells)), "|", flush=True)


def choices(loaded):
    print("\nThe geometric mean over the fields of the error over that of the defaults, with coords\n")
    print("| placer + solver |", " | ".join(f"{count} sensors" for count in COUNTS), "|\n" + "| --- " * 5 + "|")
    first = None
    for name, options in CHOICES.items():
        errors = np.empty((len(loaded), len(COUNTS)))
        for (row, (values, coords)), (column, count) in itertools.product(
            enumerate(loaded.values()), enumerate(COUNTS)
        ):
            train, test = fields.split(values)
            own = options | {"n_modes": count} if "n_modes" in options else options
            errors[row, column] = gr.reconstruct(train, count, test=test, coords=coords, **own).rmse
        first = errors if first is None else first
        print(
            f"| {name} |",
            " | ".join(f"{ratio:.2f}" for ratio in np.exp(np.log(errors / first).mean(axis=0))),
            "|",
            flush=True,
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    present = {name: field for name in fields.FIELDS if (field := fields.load(name))}
    defaults(present)
    robustness.report(present)
    choices(present)
