"""Tuning, error figures and the sensor curve against a refit in every fold; and why each correction is there."""

import numpy as np
import pytest
import scipy.stats

import gpurecon as gr
from bench.peers import lapack_deim
from tests import naive
from tests.fields_for_tests import low_rank, rms, smooth

SENSORS = np.arange(4, 120, 10)
GIVEN = {"n_sensors": len(SENSORS), "existing": SENSORS}


@pytest.fixture(params=["coords", "correlation", "complex"])
def case(request, rng):
    """Eddies too small for a record of 45 snapshots to know their covariance, and the options to fit them with."""
    X, x = smooth(rng, 120, 45, length=0.04, noise=0.3)
    X = X + 1j * smooth(rng, 120, 45, length=0.04)[0] if request.param == "complex" else X
    return X, {} if request.param == "correlation" else {"coords": x[:, 0]}


def tuned_values(model, options):
    nugget, taper = model.estimator.nugget, model.estimator.taper
    return nugget, {"x": options["coords"], "length": taper.length} if options else {"weight": taper.weight}


def test_tuning_finds_the_best_nugget_and_taper(put, case):
    X, options = case
    nugget, taper = tuned_values(gr.fit(put(X), **GIVEN, **options), options)
    tapers = [{"weight": weight} for weight in (0, 0.2, 0.5, 0.8, 1)]
    if options:
        x = options["coords"]
        tapers = [{"x": x, "length": np.sqrt(2 * x.var()) * 4 * 0.5**step} for step in range(10)]
    variance = np.mean([X[SENSORS][:, train].var(axis=1, ddof=1) for train, _ in naive.folds(45, 5)])
    nuggets = variance * naive.NUGGETS[naive.NUGGETS >= 1e-5]
    best = min(naive.rmse(X, naive.kriging(v, **other), SENSORS, 5) for other in tapers for v in nuggets)
    assert naive.rmse(X, naive.kriging(nugget, **taper), SENSORS, 5) == pytest.approx(best, rel=1e-5)


def assert_errors_follow(model, residuals):
    alike = model.screen.persistence**2
    widening = scipy.stats.t.ppf(0.975, residuals.shape[1] * (1 - alike) / (1 + alike)) / scipy.stats.norm.ppf(0.975)
    bars = gr.to_numpy(model.predict(np.full(len(model.sensors), 10.0), return_std=True, check=False)[1])
    np.testing.assert_allclose(bars, widening * np.sqrt(np.mean(np.abs(residuals) ** 2, axis=1)), rtol=3e-3)
    assert model.expected_rmse == pytest.approx(rms(residuals), rel=1e-3)


def test_krigings_error_bars_are_its_held_out_residuals(put, case):
    X, options = case
    model = gr.fit(put(X), **GIVEN, **options)
    nugget, taper = tuned_values(model, options)
    assert_errors_follow(model, naive.residuals(X, naive.kriging(nugget, **taper), SENSORS))
    assert model.baseline_rmse == pytest.approx(naive.rmse(X, lambda train, *_: train.mean(1, keepdims=True), SENSORS))


def test_so_are_those_of_least_squares_in_each_folds_own_modes(put, case):
    model = gr.fit(put(case[0]), **GIVEN, solver="l2", n_modes=5)
    assert_errors_follow(model, naive.residuals(case[0], naive.least_squares(5), SENSORS))


def test_the_expected_error_is_that_of_sensors_placed_again_in_each_fold(put, case):
    X = case[0]
    model = gr.fit(put(X), 12, placer="deim", solver="l2", n_modes=5)
    place = lambda train: gr.place(naive.modes_of(train, 12), 12)  # noqa: E731
    assert model.expected_rmse == pytest.approx(naive.rmse(X, naive.least_squares(5), place), rel=1e-6)


def test_the_sensor_curve(put, rng):
    X = smooth(rng, 120, 45)[0]
    curve = gr.sensor_curve(put(X), 9, placer="deim", solver="l2", n_modes=3)
    for count in range(1, 10):
        place = lambda train, count=count: lapack_deim(naive.modes_of(train, count))  # noqa: E731
        assert curve.rmse["deim"][count - 1] == pytest.approx(naive.rmse(X, naive.least_squares(3), place), rel=1e-6)
        projection = naive.rmse(X, naive.least_squares(count), np.arange(120))
        assert curve.projection_rmse[count - 1] == pytest.approx(projection, rel=1e-6)


@pytest.mark.parametrize("dtype", [float, complex])
def test_the_sensor_curve_of_a_long_record(put, rng, dtype):
    """Its folds are condensed to a few snapshots. The curve's last point is tuned as `fit` tunes it."""
    X, x = smooth(rng, 160, 150, length=0.02, noise=0.3)
    X, options = X + (1j * X[::-1, ::-1] if dtype is complex else 0), {"coords": x[:, 0]}
    curve = gr.sensor_curve(put(X), 7, placer="deim", n_counts=1, **options)
    nugget, taper = tuned_values(gr.fit(X, 7, placer="deim", **options), options)
    place = lambda train: gr.place(naive.modes_of(train, 7), 7)  # noqa: E731
    assert curve.rmse["deim"][-1] == pytest.approx(naive.rmse(X, naive.kriging(nugget, **taper), place), rel=1e-3)


def coverage(model, test):
    field, std = model.predict(model.measure(test), return_std=True, check=False)
    return np.abs(field - test) <= 1.96 * std


def test_bars_from_few_residuals_are_widened(rng):
    """A bar from nine residuals is often far too short. Without Student's quantile 92% are covered."""
    X = rng.normal(size=(4000, 109))
    assert 0.94 < coverage(gr.fit(X[:, :9], 2, placer="random", center=False), X[:, 9:]).mean() < 0.98


def test_a_point_that_is_seldom_observed_borrows_its_bar(rng):
    """From its own two residuals alone, such a point's bar covers 56%."""
    X = low_rank(rng, (1500, 160), 1) * 0.1 + rng.normal(size=(1500, 160))
    train = X[:, :60].copy()
    train[:300][np.argsort(rng.random((300, 60))) >= 2] = np.nan
    assert coverage(gr.fit(train, 5), X[:, 60:])[:300].mean() > 0.8


def test_sensors_chosen_on_a_record_do_not_flatter_it(rng):
    """Among thousands of points, some follow the field's first mode by chance, in every fold of one short record.

    With the model's own sensors in each fold, the expected error would be 0.6 of the true one.
    """
    X = rng.normal(size=(2000, 1)) * 0.3 @ rng.normal(size=(1, 424)) + rng.normal(size=(2000, 424))
    X[:500] = 3 * rng.normal(size=(500, 1)) @ rng.normal(size=(1, 424))
    model = gr.fit(X[:, :24], 3, allowed=np.arange(2000) >= 500)
    assert model.expected_rmse > 0.9 * model.score(X[:, 24:]).rmse
