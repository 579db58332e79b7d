"""One small model of each kind, and all that can be asked of a loaded one.

`format_1/` holds those models and their answers as the first release saved them. It must never be written again.
"""

import numpy as np

import gpurecon as gr


def line(phase=0.0):
    """Two waves, and eddies of a few points each, which make a taper worth while."""
    t, x, eddy = np.arange(30), np.arange(60)[:, None], np.arange(20)
    eddies = np.exp(-(((x - 3 * eddy) / 4) ** 2)) @ np.sin((t + phase + 3) ** 2 * np.sqrt(eddy[:, None] + 2))
    values = 0.5 * np.sin(0.7 * t + x / 4 + phase) + eddies
    return np.where((x >= 7) & (x < 10), np.nan, 10 + values)


def globe():
    import xarray

    coords = {
        "time": xarray.date_range("2000-01-01", periods=30),
        "lat": np.arange(2) * 30.0,
        "lon": np.arange(30) * 2.0,
    }
    return xarray.DataArray(line().T.reshape(30, 2, 30).astype("f4"), coords, name="t", attrs={"units": "K"})


def pair():
    return {"u": line(), "p": 100 * line(1.0)[::2]}


KINDS = {
    "labelled": (globe, {"existing": {"lat": [21.0], "lon": [12.0], "name": ["Buoy"]}, "noise": 0.05}),
    "coords": (line, {"coords": np.arange(60.0)}),
    "correlation": (line, {}),
    "modes": (line, {"n_modes": 4}),
    "l2": (line, {"solver": "l2", "alpha": 1e-3, "noise": np.linspace(0.1, 0.2, 60), "weights": np.arange(60)}),
    "omp": (line, {"solver": "omp", "sparsity": 3}),
    "lasso": (line, {"solver": "lasso", "alpha": 0.01}),
    "variables": (pair, {"placer": "deim"}),
    "matrix": (line, {"measurement": np.cos(np.arange(12)[:, None] * np.arange(60) / 7)}),
    "basis": (line, {"basis": "dct", "solver": "l2"}),
    "complex": (lambda: line() + 1j * line(1.0), {}),
}


def fitted(kind):
    data, options = KINDS[kind]
    return gr.fit(data(), 12, **options)


def answers(model, kind):
    """By name, each as a flat array. The first reading is missing."""
    data = KINDS[kind][0]()
    readings = model.measure(data)
    (readings["u"] if isinstance(readings, dict) else readings)[0, 0] = np.nan
    field, std = model.predict(readings, return_std=True, check=False)
    found = {
        "field": field,
        "std": std,
        "sensors": model.sensors,
        "expected_rmse": model.expected_rmse,
        "baseline_rmse": model.baseline_rmse,
        "importance": model.importance,
        "mean": model.basis.mean,
        "singular_values": model.basis.singular_values,
        "projection": model.basis.project(data)[:, 0],
    }
    parts = {name: value.values() if isinstance(value, dict) else [value] for name, value in found.items()}
    flat = {name: np.concatenate([np.ravel(part) for part in parts[name]]) for name in found}
    return flat | {name: flat[name][::7] for name in ("field", "std")} | {"names": np.array(model.sensor_names)}
