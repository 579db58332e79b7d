"""Real fields against plain NumPy and SciPy, and against the accuracy that the docs state."""

import json
from pathlib import Path

import numpy as np
import pytest

import gpurecon as gr
from bench import fields
from tests.fields_for_tests import by_hand, rms

PINNED = json.loads(Path(__file__).with_name("real_fields.json").read_text())


def assert_matches(put, X, n_sensors, n_modes):
    result = gr.reconstruct(put(X), n_sensors, n_modes=n_modes, placer="deim", solver="l2", bounds=False)
    is_sea = ~np.isnan(X[:, 0])
    sensors, field = by_hand(X[is_sea].astype(float), n_sensors, n_modes)
    assert (result.sensors == np.flatnonzero(is_sea)[sensors]).all()
    assert rms(gr.to_numpy(result.field)[is_sea] - field) < 1e-5 * X[is_sea].std()
    assert result.rmse == pytest.approx(rms(field - X[is_sea]), rel=1e-4)


def test_ersst(put, data_dir):
    pytest.importorskip("netCDF4")
    with pytest.importorskip("xarray").open_dataset(data_dir / "ersst_v5_monthly.nc") as dataset:
        assert_matches(put, dataset.sst.values.reshape(128, -1).T, 60, 30)


def test_wake(put, data_dir):
    with np.load(data_dir / "cylinder_re100.npz") as wake:
        assert_matches(put, np.vstack([wake["u"], wake["v"]]), 20, 6)


@pytest.mark.filterwarnings("ignore:readings that the other sensors contradict")
@pytest.mark.parametrize(("name", "most"), [("ERSST", (0.51, 0.355)), ("ostia", (0.37, 0.23)), ("air", (0.46, 0.28))])
def test_accuracy_on_unseen_data(name, most):
    for module in ("iris_sample_data", "netCDF4"):
        pytest.importorskip(module)
    if (loaded := fields.load(name)) is None:
        pytest.skip("its file is absent")
    train, test = fields.split(loaded[0])
    for n_sensors, limit in zip((20, 80), most, strict=True):
        model = gr.fit(train, n_sensors, coords=loaded[1])
        field, std = model.predict(model.measure(test), return_std=True)
        assert rms(field - test) <= limit
        assert model.expected_rmse == pytest.approx(rms(field - test), rel=0.2)
        assert 0.9 <= np.mean(np.abs(field - test) <= 1.96 * std) <= 0.98


@pytest.mark.parametrize("case", PINNED)
def test_plain_sensors_and_errors_are_those_of_the_first_release(case):
    for module in ("iris_sample_data", "netCDF4"):
        pytest.importorskip(module)
    (name, way), pinned = case.split(": "), PINNED[case]
    if (loaded := fields.load(name)) is None:
        pytest.skip("its file is absent")
    train, test = fields.split(loaded[0])
    options = {
        "default": {},
        "coords": {"coords": loaded[1]},
        "deim": {"placer": "deim", "coords": loaded[1]},
        "deim + l2": {"placer": "deim", "solver": "l2"},
    }
    model = gr.fit(train, 20, bounds=False, **options[way])
    assert model.sensors.tolist() == pinned["sensors"]
    assert (model.expected_rmse, rms(model.predict(model.measure(test), check=False) - test)) == pytest.approx(
        (pinned["expected_rmse"], pinned["rmse"]), 1e-3
    )
