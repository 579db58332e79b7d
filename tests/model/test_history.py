"""Estimates that use the sensors' past, and the tracker."""

import pickle
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib.figure import Figure

import gpurecon as gr
from gpurecon.estimators.fold import Fold
from gpurecon.estimators.history_tuning import Settings, TuningRecord
from gpurecon.estimators.points import Points
from gpurecon.estimators.protocol import Split
from gpurecon.estimators.windows import Chronology, lag_weights
from gpurecon.fields.clock import Clock
from gpurecon.fields.pace import APART, Pace

NOISE = 0.02


def wave(times, speed=0.31):
    """A travelling wave with two harmonics. The last is zero on the left, where the sensors must stand."""
    x, phase = np.linspace(0, 6, 60)[:, None], speed * np.asarray(times)
    return np.sin(x - phase) + 0.5 * (x > 3) * np.sin(2 * (x - phase))


LEFT = {"allowed": np.arange(60) < 30, "time_axis": 1}


def rms(values):
    return float(np.sqrt(np.nanmean(np.abs(gr.to_numpy(values)) ** 2)))


def noisy(values, seed=1, size=NOISE):
    return values + np.random.default_rng(seed).normal(size=values.shape) * size


@pytest.fixture(scope="module")
def model():
    return gr.fit(wave(range(160)), 1, history=8, noise=NOISE, **LEFT)


@pytest.fixture(scope="module")
def dated():
    dates = pd.date_range("2020-01-01", periods=260, freq="6h")
    data = xr.DataArray(wave(range(260)), {"time": dates}, ("point", "time"), "v")
    return data, gr.fit(data[:, :160], 1, history=8, noise=NOISE, season=False, **LEFT)


def test_one_probe_rebuilds_what_no_linear_estimate_can(put):
    train, later = wave(range(160)), wave(range(160, 560))
    model, instant = (gr.fit(put(train), 1, history=history, noise=NOISE, **LEFT) for history in (True, False))
    readings = noisy(later[model.sensors])
    field, std = (values[:, model.history :] for values in gr.to_numpy(model.predict(readings, return_std=True)))
    errors = field - later[:, model.history :]
    assert (instant.history, rms(instant.predict(readings) - put(later)) > 0.5) == (0, True)
    assert rms(errors) < 0.01
    assert 0.6 < model.expected_rmse / rms(errors) < 2
    assert np.mean(np.abs(errors) < 1.96 * std) > 0.88


def test_history_is_left_out_where_it_does_not_help(rng):
    data = rng.normal(size=(40, 6)) @ rng.normal(size=(6, 200))
    model, plain = (gr.fit(data, 3, history=history, time_axis=1) for history in (True, False))
    assert model.history == 0
    assert "History: not used" in repr(model)
    np.testing.assert_array_equal(model.predict(data[model.sensors]), plain.predict(data[plain.sensors]))


def test_the_closed_form_is_a_refit_without_the_windows_that_touch_a_fold(rng):
    """Two runs, so that windows have a boundary to keep to."""
    ticks, readings, courses = np.r_[:30, APART : APART + 30], rng.normal(size=(2, 60)), rng.normal(size=(3, 60))
    chronology = Chronology(ticks, np.arange(60), np.zeros(60, bool))
    outs = [np.arange(60) // 20 == number for number in range(3)]
    splits = [Split(Fold(~out, np.flatnonzero(out), True, chronology=chronology), Points(readings)) for out in outs]
    settings, ends = Settings(3, 0.1, 2.0, 0.7, 0.3), np.r_[3:30, 33:60]
    windows = np.concatenate([readings[:, ends - lag] for lag in range(4)]).T * lag_weights(3, 0.1, 2)
    kernel = windows @ windows.T + 2 * np.exp(-((windows[:, None] - windows) ** 2).sum(axis=-1) / 1.4)
    residuals = []
    for out in outs:
        train, test = ~np.any([out[ends - lag] for lag in range(4)], axis=0), out[ends]
        weights = np.linalg.solve(kernel[train][:, train] + 0.3 * np.eye(train.sum()), courses.T[ends[train]])
        residuals.append(courses.T[ends[test]] - kernel[test][:, train] @ weights)
    expected = (np.concatenate(residuals) ** 2).mean(axis=0).sum()
    assert TuningRecord(readings, courses, 0.0, splits).errors(settings, 1000)[-1] == pytest.approx(expected)


def test_first_steps_use_the_past_that_exists(model):
    truths = [wave(range(start, start + 9)) for start in range(200, 300, 3)]
    results = [model.predict(noisy(truth[model.sensors], seed), return_std=True) for seed, truth in enumerate(truths)]
    fields, stds = np.swapaxes(results, 0, 1)
    errors, bars = (np.sqrt((values**2).mean(axis=(0, 1))) for values in (fields - truths, stds))
    assert errors[0] > 1.5 * errors[2] > 10 * errors[8]
    assert (errors < 1.3 * bars).all()
    assert bars[0] < 1.3 * errors[0]


def test_an_estimate_depends_on_no_later_reading(model):
    readings = noisy(wave(range(200, 240))[model.sensors])
    np.testing.assert_allclose(model.predict(readings[:, :17]), model.predict(readings)[:, :17], atol=1e-9)


def test_a_missing_reading_is_bridged(model):
    truth = wave(range(200, 230))
    readings = noisy(truth[model.sensors])
    readings[:, 15] = readings[:, 20:] = np.nan
    field, std = model.predict(readings, return_std=True)
    assert rms(field[:, 15] - truth[:, 15]) < 0.08
    assert rms(std[:, 14]) < rms(std[:, 15]) < rms(std[:, 27])
    assert np.isnan(field[:, 28:]).all()


def test_unfamiliar_readings_get_the_linear_estimate(model):
    truth, history = 1.5 * wave(range(200, 260)), model.estimator
    readings = noisy(truth[model.sensors])
    with pytest.warns(UserWarning, match="unfamiliar"):
        field, std = (values[:, 8:] for values in model.predict(readings, return_std=True))
    linear = replace(model, estimator=replace(history, nonlinear=None)).predict(readings, check=False)
    np.testing.assert_allclose(field, linear[:, 8:], atol=1e-9)
    assert np.mean(np.abs(field - truth[:, 8:]) < 1.96 * std) > 0.9


def test_undeclared_noise_is_not_amplified():
    model, truth = gr.fit(wave(range(160)), 1, history=True, **LEFT), wave(range(200, 300))
    with pytest.warns(UserWarning, match="unfamiliar"):
        field, std = model.predict(noisy(truth[model.sensors], size=0.05), return_std=True)
    assert rms((field - truth)[:, 32:]) < 0.3
    assert np.mean(np.abs(field - truth) < 1.96 * std) > 0.85


def test_holes_and_order_follow_the_dates(dated):
    data, model = dated
    readings = model.measure(data[:, 200:])
    kept = np.r_[:20, 24:40, 55:60]
    expected = model.predict(readings.where(readings.time.isin(readings.time[kept])), return_std=True)
    for order in (kept, kept[::-1]):
        for found, whole in zip(model.predict(readings[:, order], return_std=True), expected, strict=True):
            xr.testing.assert_allclose(found, whole[:, order])


@pytest.mark.parametrize("step", ["3h", "9h", "12h"])
def test_another_step_is_refused(dated, step):
    data, model = dated
    readings = model.measure(data[:, :20]).assign_coords(time=pd.date_range("2021", periods=20, freq=step))
    with pytest.raises(ValueError, match=rf"{step[:-1]} hours apart.* steps of 6 hours"):
        model.predict(readings)


def test_months_are_even_steps():
    days = (pd.date_range("2001", periods=40, freq="MS").delete([7, 20, 21]) - pd.Timestamp("1970")).days.to_numpy(
        float
    )
    ticks = Pace.of(clock := Clock(days, 365.25)).ticks(clock, None, 37, reach=12)
    np.testing.assert_array_equal(ticks, np.delete(np.arange(40), [7, 20, 21]))


def test_windows_never_span_runs():
    runs = [wave(range(start, start + 70)) for start in (0, 105, 213, 500, 610)]
    data = xr.DataArray(np.stack(runs), dims=("member", "point", "time"))
    model = gr.fit(data[:3], 1, history=8, noise=NOISE, allowed=LEFT["allowed"])
    assert model.expected_rmse < 0.02
    together = model.predict(model.measure(data[3:]))
    xr.testing.assert_allclose(together[1], model.predict(model.measure(data[4])))
    assert model.score(data[3:]).rmse_by_snapshot[70] > 0.1
    assert gr.reconstruct(data, 1, history=8, allowed=LEFT["allowed"]).score.rmse_by_snapshot[70] > 0.1


@pytest.mark.parametrize("history", [True, 12])
def test_a_strictly_periodic_record(history):
    model = gr.fit(wave(range(200), np.pi / 10), 1, history=history, noise=NOISE, **LEFT)
    truth = wave(np.arange(60) + 0.5, np.pi / 10)
    assert rms((model.predict(noisy(truth[model.sensors])) - truth)[:, model.history :]) < 0.1


def test_a_record_given_twice_does_not_vouch_for_itself(rng):
    data = rng.normal(size=(40, 6)) @ rng.normal(size=(6, 100))
    assert "History: not used" in repr(gr.fit(np.tile(data, 3), 3, history=True, time_axis=1))


def test_too_long_a_window_is_refused():
    with pytest.raises(ValueError, match="history needs half of the snapshots to have 40 before them"):
        gr.fit(wave(range(60)), 1, history=40, **LEFT)


def seasonal_pair():
    dates, values = pd.date_range("2020-01-01", periods=200, freq="3h"), wave(range(200))
    daily = np.cos(np.arange(60))[:, None] * np.cos(np.arange(200) * np.pi / 4)
    arrays = {"u": values + daily, "v": np.where(np.arange(60)[:, None] == 3, np.nan, np.exp(values))}
    return xr.Dataset({name: (("point", "time"), array) for name, array in arrays.items()}, {"time": dates})


CASES = {
    "history": (lambda: wave(range(200)).astype("f4"), 1, {"history": 8, "noise": NOISE, **LEFT}),
    "no history": (lambda: wave(range(200)).reshape(6, 10, -1), 5, {"time_axis": 2, "noise": NOISE}),
    "bounded": (lambda: np.maximum(wave(range(200)), 0), 2, {"history": 4, "noise": NOISE, "time_axis": 1}),
    "l2": (lambda: wave(range(200)), 1, {"history": 8, "solver": "l2", "n_modes": 4, "noise": NOISE, **LEFT}),
    "complex": (lambda: wave(range(200)) + 1j * wave(range(200), 0.2), 1, {"history": 8, "noise": NOISE, **LEFT}),
    "season": (seasonal_pair, 1, {"history": 4, "noise": NOISE, "season": 8, "transform": {"v": "log"}}),
}


@pytest.mark.parametrize("case", CASES)
def test_the_tracker_and_a_saved_model_give_what_predict_does(case, put, tmp_path):
    make, count, options = CASES[case]
    data = make()
    is_labelled = isinstance(data, xr.Dataset)
    model = gr.fit(data.isel(time=slice(160)) if is_labelled else put(data[..., :160]), count, **options)
    assert model.history == options.get("history", 0)
    model.save(tmp_path / "m.npz")
    if is_labelled:
        readings = model.measure(data.isel(time=np.r_[160:175, 178:190]))
        steps = [readings.isel(time=number) for number in range(27)]
    else:
        readings = noisy(gr.to_numpy(model.measure(put(data[..., 160:190]))))
        readings[0, 12], readings[-1, 20] = np.nan, readings[-1, 20] + 0.8
        steps = list(readings.T)

    def stacked(results):
        results = [gr.to_numpy(one["v"] if is_labelled else one) for one in results]
        return np.stack(results, axis=-1)

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*readings")
        expected = [
            gr.to_numpy(one["v"].values if is_labelled else one) for one in model.predict(readings, return_std=True)
        ]
        for other in (gr.load(tmp_path / "m.npz"), pickle.loads(pickle.dumps(gr.load(tmp_path / "m.npz")))):
            field = other.predict(readings)
            np.testing.assert_allclose(field["v"] if is_labelled else field, expected[0], atol=1e-4)
        tracker = model.stream()
        np.testing.assert_allclose(stacked(map(tracker.step, steps)), expected[0], atol=1e-4)
        tracker.reset()
        np.testing.assert_allclose(
            stacked(tracker.step(one, return_std=True)[1] for one in steps), expected[1], atol=1e-4
        )
    assert np.isfinite(gr.to_numpy(model.importance["v"] if is_labelled else model.importance)).all()


def test_the_tracker_gives_coefficients_and_survives_a_bad_reading(model):
    readings, tracker = noisy(wave(range(200, 220))[model.sensors]), model.stream()
    for reading in readings[0]:
        with pytest.raises(ValueError, match="marker"):
            tracker.step([-999.0])
        coefficients = tracker.step_coefficients(reading)
    np.testing.assert_allclose(coefficients @ model.patterns + model.basis.mean, model.predict(readings)[:, -1])


def test_the_tracker_keeps_to_the_dates(dated):
    data, model = dated
    tracker, dates = model.stream(), data.time.values
    tracker.step(0.1, time=dates[3])
    with pytest.raises(ValueError, match="not later"):
        tracker.step(0.1, time=dates[3])
    with pytest.raises(ValueError, match="2 hours apart"):
        tracker.step(0.1, time=dates[3] + np.timedelta64(2, "h"))


def test_fewer_probes_reach_a_target():
    options = {"noise": NOISE, "history": 8, **LEFT}
    assert len(gr.fit(wave(range(160)), target_rmse=0.05, **options).sensors) == 1
    with_past, without = (gr.sensor_curve(wave(range(160)), 3, **options | {"history": n}) for n in (8, False))
    assert with_past.rmse["variance"].max() < 0.05 < without.rmse["variance"].min()


def test_gaps_in_training_and_in_new_snapshots(rng):
    data = np.where(rng.random((60, 160)) < 0.03, np.nan, wave(range(160)))
    data[:, 50] = np.nan
    model, truth = gr.fit(data, 1, history=8, noise=NOISE, **LEFT), wave(range(200, 230))
    assert rms((model.predict(noisy(truth[model.sensors])) - truth)[:, 8:]) < 0.03
    assert rms(model.fill(np.where(rng.random(truth.shape) < 0.5, np.nan, truth)) - truth) < 0.03


def test_a_picture_of_one_snapshot_uses_those_before_it(model):
    axes = gr.plot.comparison(model, wave(range(200, 230)), snapshot=-1, ax=Figure().subplots(3))
    assert rms(axes[2].lines[-1].get_ydata()) < 0.02
