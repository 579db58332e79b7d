"""Every public call that computes, on a field large enough for a GPU's slow ways to show.

`CALLS[name](put, folder)` gets the call ready, with arrays made by `put`, and returns it as a function.
"""

from functools import cache, partial

import numpy as np

import gpurecon as gr

PAPER = {"n_sensors": 60, "n_modes": 20, "placer": "deim", "solver": "l2"}
CALLS = {}


@cache
def ocean():
    return gr.datasets.synthetic_ocean(6_000, 100)


def with_land():
    return np.where(np.arange(6_000)[:, None] % 1000 < 300, np.nan, ocean())


def with_gaps(values, share=0.03):
    return np.where(np.random.default_rng(0).random(values.shape) < share, np.nan, values)


def on_data(name, call, *arguments, data=ocean, **options):
    CALLS[name] = lambda put, folder: partial(call, put(data()), *arguments, **options)


def on_model(name, call, **options):
    def prepare(put, folder):
        model = gr.fit(put(ocean()), **{"n_sensors": 40, "placer": "deim", **options})
        _ = model.expected_rmse
        return partial(call, model, put, folder)

    CALLS[name] = prepare


def on_basis(name, call):
    CALLS[name] = lambda put, folder: partial(call, gr.pod(put(ocean()), 40), put)


def field(data, **options):
    return gr.reconstruct(data, **options).field


def solved(solver, **options):
    """From fewer sensors than modes, a few of them down."""
    sensors = np.arange(0, 6_000, 170)
    return lambda basis, put: gr.solve(basis, sensors, put(with_gaps(ocean()[sensors, :20])), solver=solver, **options)


def saved_and_loaded(model, put, folder):
    model.save(folder / "model.npz")
    return gr.load(folder / "model.npz", xp="cupy").sensors


on_data("the paper's job", field, **PAPER)
on_data("the paper's job with land", field, data=with_land, **PAPER)
on_data("the paper's job on a slice", lambda data: field(data[:, :80], **PAPER))
on_data("the paper's job, time first", field, data=lambda: with_land().T.copy(), time_axis=0, **PAPER)
on_data("reconstruct", lambda data: repr(gr.reconstruct(data, placer="deim")))
on_data("fit", gr.fit, 20)
on_data("fit with coords", gr.fit, 20, coords=np.transpose(np.divmod(np.arange(6_000), 110)))
on_data(
    "fit with history", gr.fit, 2, data=lambda: np.sin(np.arange(6_000)[:, None] / 500 - np.arange(100) / 3), history=4
)
on_data(
    "prune for an output",
    lambda data, **options: gr.fit(data, 6, **options).predict_outputs(np.full(6, 20.0), return_std=True, check=False),
    candidates=np.arange(0, 6_000, 200),
    outputs={"box": np.arange(6_000) < 900},
    focus="box",
)
on_data("fit to a target", gr.fit, target_rmse=0.6, placer="deim")
on_data("fit in a basis", gr.fit, 10, basis="dct")
on_data("fit with a matrix", gr.fit, measurement=gr.bases.random_projection(10, 6_000))
on_data("pod", lambda data: gr.pod(data, 40).modes)
on_data("pod, randomized", lambda data: repr(gr.pod(data, 10, method="randomized")))
on_data("fill_gaps", lambda data: gr.fill_gaps(data, 4).field, data=lambda: with_gaps(ocean()))
on_data("sensor_curve", gr.sensor_curve, 12)
on_data("sweep", gr.sweep, [10, 70], [20, 80], ["deim", "random"])
on_model("measure", lambda model, put, _: model.measure(put(ocean())))
on_model("predict", lambda model, put, _: model.predict(put(ocean()[model.sensors, 0])))
on_model("predict with std", lambda model, put, _: model.predict(put(ocean()[model.sensors]), return_std=True)[1])
on_model(
    "predict with std, sensors down",
    lambda model, put, _: model.predict(put(with_gaps(ocean()[model.sensors])), return_std=True)[1],
)
on_model("score", lambda model, put, _: model.score(put(ocean())))
on_model("fill", lambda model, put, _: model.fill(put(with_gaps(ocean()))))
on_model(
    "analyse",
    lambda model, *_: model.analyse({"x": np.arange(0.5, 5_999, 9), "value": ocean()[:5_999:9, 0]}, return_std=True)[1],
    coords=np.arange(6_000.0),
)
on_model("importance", lambda model, *_: model.importance)
on_model("save and load", saved_and_loaded)
on_model("eps2 with gaps", lambda model, put, _: gr.metrics.eps2(model, put(with_gaps(ocean()))), n_modes=35)
on_model("coherence", lambda model, *_: gr.metrics.coherence(model), n_modes=10)
on_basis("project", lambda basis, put: basis.project(put(ocean())))
on_basis("expand", lambda basis, put: basis.expand(basis.coefficients))
on_basis("library", lambda basis, put: gr.bases.library([basis]))
for placer in ("variance", "deim", "qr", "mcn", "random", "kmeans"):
    on_basis(f"place {placer}", lambda basis, put, placer=placer: gr.place(basis, 20, placer=placer))
for solver in ("bayes", "l2", "lasso", "basis_pursuit"):
    on_basis(f"solve {solver}", solved(solver))
for solver in ("omp", "cosamp", "stlsq"):
    on_basis(f"solve {solver}", solved(solver, sparsity=5))
