"""Each mistake gets an error that names the value and what would do."""

import numpy as np
import pytest

import gpurecon as gr

X = np.random.default_rng(0).normal(size=(30, 10))


def spoiled(value, at=(4, 2)):
    data = X.copy()
    data[at] = value
    return data


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (X[:, 0], {}, r"shape \(30,\)"),
        (X[:, :1], {}, "1 snapshot; at least 2"),
        (X[:0], {}, r"shape \(0, 10\)"),
        (X.reshape(5, 6, 10), {}, "time_axis"),
        (X, {"time_axis": 2}, "from -2 to 1.*got 2"),
        (spoiled(np.inf), {}, "inf.*point 4.*NaN"),
        (spoiled(-np.inf, 4), {}, "inf.*point 4"),
        (X * np.nan, {}, "every value"),
        (spoiled(np.nan, np.s_[:, 1:]), {}, "only 1 snapshot"),
        (X, {"n_sensors": 31}, "n_sensors=31, but only 30 fit"),
        (X, {"n_sensors": 0}, "at least 1; got 0"),
        (X, {"n_sensors": 2.5}, "whole number.*2.5"),
        (X, {"placer": "diem"}, "'diem'.*did you mean 'deim'.*variance"),
        (X, {"solver": "l3"}, "'l3'.*bayes, l2"),
        (X, {"method": "svd"}, "'svd'.*snapshots"),
        (X, {"xp": "cuda"}, "'cuda'.*cupy"),
        (X, {"energy": 95}, "such as 0.99; got 95"),
        (X, {"energy": 0.9, "n_modes": 2}, "one of the two"),
        (X, {"alpha": 0.1}, "'bayes' takes no alpha.*l2"),
        (X, {"solver": "omp", "sparsity": 9, "n_modes": 4}, "sparsity=9.*1 to 4"),
        (X, {"weights": np.ones(29)}, r"\(30,\); got shape \(29,\)"),
        (X, {"weights": -np.ones(30)}, "at least 0.*-1"),
        (X, {"noise": -1}, "noise.*-1"),
        (X, {"cost": np.zeros(30)}, "cost must be above 0"),
        (X, {"cost": np.ones(30), "placer": "random"}, "no gain"),
        (X, {"existing": [30]}, "index 30, out of range; use 0 to 29"),
        (X, {"existing": [-1]}, "index -1"),
        (X, {"existing": [3, 3]}, "3 more than once"),
        (X, {"existing": [1, 2, 3], "n_sensors": 2}, "3 existing"),
        (spoiled(np.nan, 4), {"existing": [4]}, "4, a point with no data"),
        (X, {"min_distance": 1}, "pass coords"),
        (X, {"coords": np.ones((29, 2))}, r"\(30, d\)"),
        (X, {"coords": {"lat": np.arange(30) * 6.0, "lon": np.zeros(30)}}, "swapped"),
        (X, {"target_rmse": -1}, "above 0"),
        (X, {"basis": np.ones((29, 2))}, r"\(30, K\)"),
        (X, {"measurement": np.ones((3, 30)), "existing": [1]}, "existing cannot apply"),
        (X, {"test": X[:29]}, r"\(29, 10\).*\(30, T\)"),
        (X, {"test": spoiled(np.inf)}, "inf"),
        (X, {"test": X * 1j}, "complex"),
        ([X, X[:29]], {}, r"\(29, 10\).*run 1"),
        ({"u": X, "v": X[:, :9]}, {}, r"number of snapshots: \[9, 10\]"),
    ],
)
def test_mistakes(data, options, message):
    with pytest.raises(ValueError, match=message):
        gr.reconstruct(data, **options)


def test_wrong_types():
    with pytest.raises(TypeError, match="center must be True or False; got None"):
        gr.fit(X, center=None)
    with pytest.raises(TypeError, match="array of numbers"):
        gr.fit(np.full((4, 3), "a"))
    with pytest.raises(TypeError, match="did you mean 'n_modes'"):
        gr.fit(X, nmodes=3)


@pytest.mark.parametrize("index", [30, -1])
def test_an_index_out_of_range_never_wraps(put, index):
    with pytest.raises(ValueError, match=f"index {index}, out of range"):
        gr.solve(put(X), [0, index], put(np.ones(2)))


def test_infinity_on_every_backend(put):
    with pytest.raises(ValueError, match="point 4"):
        gr.fit(put(spoiled(np.inf)))


@pytest.mark.parametrize("readings", [np.ones(4), np.ones((7, 3)), np.ones((3, 2, 2))])
def test_readings_of_the_wrong_shape(readings):
    with pytest.raises(ValueError, match=r"\(3, T\)"):
        gr.fit(X, 3).predict(readings)
