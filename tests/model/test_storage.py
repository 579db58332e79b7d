import copy
import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import gpurecon as gr
from gpurecon import to_numpy
from gpurecon.backend import backend_of
from tests.fields_for_tests import smooth
from tests.model import saved_models

HERE = Path(__file__).parent / "format_1"


def everything(model, data):
    readings = to_numpy(model.measure(data))
    readings[0, 1] = np.nan
    gappy = np.where(np.arange(len(data))[:, None] % 5 == 0, np.nan, data)
    return [
        *to_numpy(model.predict(readings, return_std=True)),
        *map(to_numpy, (model.fill(gappy), model.basis.modes, model.basis.singular_values, model.basis.project(data))),
        *(model.sensors, model.importance, model.expected_rmse, model.score(data).rmse),
    ]


@pytest.mark.parametrize(
    "options",
    [
        {"coords": np.linspace(0, 1, 120), "existing": [[0.5]], "noise": 0.1},
        {"solver": "l2", "alpha": 1e-3, "weights": np.linspace(0, 2, 120)},
        {"n_modes": 5},
        {"solver": "omp", "basis": "dct"},
        {"measurement": np.random.default_rng(0).normal(size=(12, 120))},
    ],
)
def test_a_loaded_model_does_all_that_the_fitted_one_does(put, rng, tmp_path, options):
    X = smooth(rng, 120, 25, length=0.03)[0]
    X[7:11] = np.nan
    model = gr.fit(put(X), 12, **options)
    model.save(tmp_path / "model")
    for xp in (None, backend_of(put(X)).xp):
        loaded = gr.load(tmp_path / "model", xp=xp)
        assert repr(loaded) == repr(model)
        for mine, theirs in zip(everything(loaded, X), everything(model, X), strict=True):
            np.testing.assert_allclose(mine, theirs, atol=1e-9)


def labelled_case():
    xarray = pytest.importorskip("xarray")
    t, y, x = np.ogrid[:24, :5, :8]
    values = np.sin(0.7 * t + x / 2) * np.cos(y / 3 + 0.3 * t) + 0.1 * np.sin(t * (x + 1) * (y + 2))
    values[:, 0, :2] = np.nan
    coords = {
        "time": xarray.date_range("2000-01-01", periods=24),
        "lat": np.arange(5) * 10.0,
        "lon": np.arange(8) * 5.0,
    }
    dims = ("time", "lat", "lon")
    variables = {
        "t": (dims, 280 + values, {"units": "K", "range": np.float32([1, 2])}),
        "p": (dims, 1e3 * values**2, {"units": "Pa"}),
    }
    return xarray.Dataset(variables, coords, {"title": "<b>ü</b>"})


def test_labels_survive_in_a_new_process(tmp_path):
    xarray, data = pytest.importorskip("xarray"), labelled_case()
    model = gr.fit(data, 6)
    model.save(tmp_path / "model.npz")
    readings = model.measure(data)
    script = (
        "import pickle, sys, gpurecon; model = gpurecon.load(sys.argv[1]); readings = pickle.load(sys.stdin.buffer);"
        "pickle.dump((*model.predict(readings, return_std=True), model.sensor_table()), sys.stdout.buffer)"
    )
    command = [sys.executable, "-c", script, tmp_path / "model.npz"]
    *fields, table = pickle.loads(
        subprocess.run(command, input=pickle.dumps(readings), capture_output=True, check=True).stdout
    )
    for mine, theirs in zip(fields, model.predict(readings, return_std=True), strict=True):
        xarray.testing.assert_identical(mine.round(6), theirs.round(6))
    assert table.round(9).equals(model.sensor_table().round(9))


def test_version_1_opens():
    """The file was saved from `fit(labelled_case(), 6)`. It must never be written again."""
    data, model = labelled_case(), gr.load(HERE / "model_v1.npz")
    expected = json.loads((HERE / "model_v1.json").read_text())
    readings = model.measure(data)
    readings["t"][0, 0] = np.nan
    field, std = model.predict(readings, return_std=True)
    assert model.sensors.tolist() == expected["sensors"]
    assert model.expected_rmse == pytest.approx(expected["expected_rmse"])
    assert field["t"].values[0, 3].tolist() == pytest.approx(expected["field"])
    assert std["p"].values[0, 3].tolist() == pytest.approx(expected["std"])
    assert (field.attrs, field["p"].units) == (data.attrs, "Pa")


@pytest.mark.parametrize("kind", saved_models.KINDS)
def test_each_kind_of_version_1_opens_whole_and_can_be_saved_again(kind, tmp_path):
    pytest.importorskip("xarray")
    gr.load(HERE / f"{kind}.npz").save(tmp_path / "again.npz")
    with np.load(HERE / "answers.npz") as answers:
        for model in map(gr.load, (HERE / f"{kind}.npz", tmp_path / "again.npz")):
            found = saved_models.answers(model, kind)
            assert (repr(model), *found.pop("names")) == (answers[f"{kind}.summary"], *answers[f"{kind}.names"])
            for name, values in found.items():
                np.testing.assert_allclose(values, answers[f"{kind}.{name}"], rtol=1e-5, atol=1e-7, err_msg=name)


def test_other_files_get_a_clear_error(tmp_path):
    whole, path = (HERE / "model_v1.npz").read_bytes(), tmp_path / "model.npz"
    for damaged in (b"", b"text", whole[: len(whole) // 2], whole[:3000] + bytes(500) + whole[3500:]):
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match=r"model\.npz is not a gpurecon model, or is cut off"):
            gr.load(path)
    np.savez(path, u=np.ones(3))
    with pytest.raises(ValueError, match="not a gpurecon model"):
        gr.load(path)
    np.savez(path, header=np.array([{}], object))
    with pytest.raises(ValueError, match="not a gpurecon model"):
        gr.load(path)
    np.savez(path, header=json.dumps({"format": "gpurecon model", "version": 3}))
    with pytest.raises(ValueError, match=r"version 3, newer.*upgrade"):
        gr.load(path)


def test_copies_and_pickles_drop_the_training_data(rng):
    X = smooth(rng, 2000, 200)[0]
    model = gr.fit(X, 4, solver="l2", n_modes=2)
    assert len(pickled := pickle.dumps(model)) < X.nbytes / 10
    assert pickle.loads(pickled).expected_rmse == copy.deepcopy(model).expected_rmse == model.expected_rmse


@pytest.mark.parametrize("kind", saved_models.KINDS)
@pytest.mark.parametrize("version", [1, 2])
def test_an_array_of_the_wrong_shape_is_refused_by_name_or_does_no_harm(kind, version, tmp_path):
    pytest.importorskip("xarray")
    path, source = tmp_path / "cut.npz", HERE / f"{kind}.npz"
    expected = saved_models.answers(gr.load(source), kind)
    if version == 2:
        gr.load(source).save(source := tmp_path / "whole.npz")
    with np.load(source) as file:
        arrays = dict(file)
    for name, array in arrays.items():
        for axis in np.flatnonzero(np.array(array.shape) > 1):
            np.savez(path, **arrays | {name: np.delete(array, -1, axis)})
            try:
                model = gr.load(path)
            except ValueError as error:
                assert "cut.npz" in str(error)  # noqa: PT017
                continue
            found = saved_models.answers(model, kind)
            np.testing.assert_allclose(found["field"], expected["field"], rtol=1e-5, atol=1e-7, err_msg=name)


def test_the_prior_is_saved_as_numbers(rng, tmp_path):
    X, x = smooth(rng, 120, 25, length=0.03)
    model = gr.fit(X, 12, coords=x, noise=0.1)
    model.save(tmp_path / "model.npz")
    loaded = gr.load(tmp_path / "model.npz")
    assert (loaded.estimator.taper, loaded.estimator.nugget) == (model.estimator.taper, model.estimator.nugget)
    assert loaded.estimator.taper.length > 0
    np.testing.assert_allclose(loaded.estimator.noise_variance, 0.01)
    np.testing.assert_array_equal(loaded.space.geometry.positions(), x.T)
