"""The default estimate, its error bars, and sensors that are down."""

import numpy as np
import pytest

import gpurecon as gr
from gpurecon import to_numpy
from gpurecon.estimators import Estimator, Kriging
from tests.fields_for_tests import low_rank, rms, smooth, with_spectrum


@pytest.mark.parametrize("n_sensors", [5, 6, 40])
@pytest.mark.parametrize("placer", ["variance", "deim"])
def test_exact_on_noise_free_data(put, rng, n_sensors, placer):
    X = with_spectrum(rng, (200, 60), [100, 10, 1, 0.1, 1e-4]) + 290
    result = gr.reconstruct(put(X[:, :40]), n_sensors, placer=placer, test=put(X[:, 40:]))
    np.testing.assert_allclose(to_numpy(result.field), X[:, 40:], atol=1e-8, rtol=0)


@pytest.mark.parametrize("coords", [None, np.arange(50.0)])
@pytest.mark.parametrize("n_times", [2, 3, 7])
def test_very_short_records_give_a_field_but_no_error_figure(put, rng, tmp_path, n_times, coords):
    X = rng.normal(size=(50, n_times))
    with pytest.warns(UserWarning, match=f"{n_times} snapshots are too few to tell the error"):
        gr.fit(put(X), 6, coords=coords).save(tmp_path / "model.npz")
    model = gr.load(tmp_path / "model.npz")
    field, std = model.predict(model.measure(X), return_std=True)
    assert np.isfinite(field).all()
    assert np.isnan([*std.ravel(), *model.importance, model.expected_rmse, model.baseline_rmse]).all()
    assert "not known" in repr(model)
    for call in (lambda: gr.fit(X, target_rmse=5), lambda: gr.sensor_curve(X, 3)):
        with pytest.raises(ValueError, match=f"needs at least 8 different snapshots.*have {n_times}"):
            call()


def test_points_that_are_constant_in_one_fold(put, rng):
    X = low_rank(rng, (80, 30), 3)
    X[:20] = np.outer(rng.normal(size=20), np.arange(30) < 3)
    np.testing.assert_allclose(to_numpy(gr.reconstruct(put(X), 6).field), X, atol=1e-8)
    noisy = X + 0.1 * rng.normal(size=X.shape) * (np.arange(80) >= 20)[:, None]
    assert gr.reconstruct(put(noisy), 10).rmse < 0.2


@pytest.mark.parametrize("with_coords", [False, True])
def test_the_estimate_is_the_tapered_formula(put, rng, with_coords):
    X, x = smooth(rng, 200, 30, length=0.02)
    train, test = X[:, :24], X[:, 24:]
    result = gr.reconstruct(put(train), 30, test=put(test), coords=x if with_coords else None, noise=0.05)
    model, sensors, covariance = result.model, result.sensors, np.cov(train)
    if with_coords:
        covariance *= np.exp(-np.abs(x - x.T) / model.estimator.taper.length)
    else:
        weight = model.estimator.taper.weight
        covariance *= 1 - weight + weight * np.corrcoef(train) ** 2
    noise = to_numpy(model.estimator.error_variance) ** 0.5
    assert (noise >= 0.05 * (1 - 1e-12)).all()
    mean = train.mean(axis=1, keepdims=True)
    gain = np.linalg.solve(covariance[np.ix_(sensors, sensors)] + np.diag(noise**2), covariance[sensors]).T
    np.testing.assert_allclose(to_numpy(result.field), mean + gain @ (test - mean)[sensors], atol=1e-9)
    basis = gr.pod(train)
    assert result.rmse < rms(basis.expand(basis.project(test)) - test)


@pytest.mark.parametrize("options", [{}, {"coords": True}, {"solver": "l2"}, {"n_modes": 10}, {"solver": "omp"}])
@pytest.mark.parametrize("n_points", [400, 3200], ids=["all points", "a sample"])
def test_expected_error_and_bars_hold_on_unseen_data(put, rng, options, n_points):
    X, x = smooth(rng, n_points, 500, noise=0.1)
    options = {"coords": x} if "coords" in options else options
    model, test = gr.fit(put(X[:, :150]), 16, **options), X[:, 150:]
    field, std = to_numpy(model.predict(model.measure(put(test)), return_std=True))
    assert model.expected_rmse == pytest.approx(rms(field - test), rel=0.25)
    assert model.baseline_rmse == pytest.approx(1, rel=0.1)
    assert 0.9 < np.mean(np.abs(field - test) <= 1.96 * std) < 0.99


def test_stated_noise_enters_estimate_and_error(put, rng):
    X = low_rank(rng, (100, 400), 4)
    model = gr.fit(put(X[:, :90]), 8, noise=0.5)
    noisy = X[model.sensors, 90:] + 0.5 * rng.normal(size=(8, 310))
    assert rms(to_numpy(model.predict(put(noisy))) - X[:, 90:]) == pytest.approx(model.expected_rmse, rel=0.2)
    loud = np.where(np.arange(100) < 50, 30, 0.01)
    assert (gr.fit(put(X[:, :90]), 6, noise=loud).sensors >= 50).all()


@pytest.mark.parametrize("options", [{}, {"solver": "l2", "n_modes": 5}, {"coords": np.linspace(0, 1, 300)}])
def test_sensors_that_are_down(put, rng, options):
    X = smooth(rng, 300, 400)[0]
    model, test = gr.fit(put(X[:, :100]), 12, **options), X[:, 100:]
    readings = test[model.sensors]
    whole, bars = to_numpy(model.predict(put(readings), return_std=True))
    readings[3, 1:], readings[:, 2] = np.nan, np.nan
    field, std = to_numpy(model.predict(put(readings), return_std=True))
    np.testing.assert_allclose([field[:, 0], std[:, 0]], [whole[:, 0], bars[:, 0]])
    assert np.isnan([field[:, 2], std[:, 2]]).all()
    assert (std[:, 1] >= bars[:, 1]).all()
    assert rms(std[:, 1]) > rms(bars[:, 1])
    assert rms(std[:, 3:]) == pytest.approx(rms((field - test)[:, 3:]), rel=0.25)
    assert model.importance[3] == pytest.approx(rms(field - test) - rms(whole - test), rel=0.5, abs=0.01)


def test_impossible_readings(rng):
    X = np.clip(smooth(rng, 100, 40)[0] * 6 + 228, 270, 305)
    model = gr.fit(X, 5)
    readings = model.measure(X)
    readings[2, 7] = 309
    assert np.isfinite(model.predict(readings)).all()
    readings[2, 7] = -999
    with pytest.raises(ValueError, match=r"S03.*-999 at time 7.*marker.*NaN.*check=False"):
        model.predict(readings)
    assert np.isfinite(model.predict(readings, check=False)).all()
    with pytest.raises(ValueError, match="other units"):
        model.predict(model.measure(X) - 273.15)
    with pytest.raises(ValueError, match="marker"):
        gr.fit((X - 270) * 100, 5).predict(np.full(5, -999))


def test_kelvin_and_celsius_agree(put, rng):
    X, x = smooth(rng)
    kelvin, celsius = (gr.fit(put(X + offset), 15, coords=x) for offset in (273.15, 0))
    assert (kelvin.sensors == celsius.sensors).all()
    assert kelvin.expected_rmse == pytest.approx(celsius.expected_rmse)


@pytest.mark.parametrize("scale", [1e-25, 1e-9, 1e20])
def test_single_precision_at_any_scale(rng, scale):
    X, x = smooth(rng, 200, 30, length=0.03)
    plain, scaled = (gr.reconstruct((X * factor).astype("f4"), 15, coords=x) for factor in (1, scale))
    assert scaled.model.summary.taper
    assert scaled.field.dtype == "f4"
    assert scaled.rmse / scale == pytest.approx(plain.rmse, rel=0.01)
    assert scaled.model.expected_rmse / scale == pytest.approx(plain.model.expected_rmse, rel=0.01)


def test_target_rmse(rng):
    X = smooth(rng, 150, 100)[0]
    model = gr.fit(X, target_rmse=0.3)
    assert model.expected_rmse <= 0.3 < gr.fit(X, len(model.sensors) - 1).expected_rmse
    with pytest.raises(ValueError, match=r"out of reach with up to 20 sensors.*least expected RMSE is 0\.\d+"):
        gr.fit(X, 20, target_rmse=1e-4)


def test_sensors_on_the_sample_do_not_flatter_the_expected_error(rng):
    """A quarter of the sample's points hold a sensor, but only a fortieth of the field's."""
    X = low_rank(rng, (20_000, 200), 2) + rng.normal(size=(20_000, 200))
    model = gr.fit(X[:, :100], 500, coords=np.arange(20_000.0))
    assert model.expected_rmse == pytest.approx(model.score(X[:, 100:]).rmse, rel=0.06)


@pytest.mark.parametrize("dtype", ["f8", "c16"])
@pytest.mark.parametrize("options", [{}, {"coords": np.arange(300.0)}, {"noise": 0.2}, {"center": False}])
def test_condensing_a_long_record_leaves_the_curve_as_it_is(put, rng, monkeypatch, dtype, options):
    X = gr.datasets.synthetic_ocean(300, 200, dtype="f8")
    X = put(X if dtype == "f8" else X + 1j * np.roll(X, 7, axis=1))
    curve = gr.sensor_curve(X, 8, **options)
    monkeypatch.setattr(Kriging, "condensed", Estimator.condensed)
    np.testing.assert_allclose(curve.rmse["variance"], gr.sensor_curve(X, 8, **options).rmse["variance"], rtol=1e-6)
