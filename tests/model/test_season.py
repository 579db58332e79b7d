"""The yearly and the daily cycle."""

import numpy as np
import pytest

import gpurecon as gr
from gpurecon import to_numpy
from tests import naive
from tests.fields_for_tests import rms, smooth

xr = pytest.importorskip("xarray")


def cyclic(rng, turns, size=3.0):
    """Eddies, plus a cycle that has another shape at each point."""
    X, x = smooth(rng, 150, len(turns), length=0.05, noise=0.1)
    return X + size * rng.normal(size=(150, 4)) @ harmonics(turns), x[:, 0]


def harmonics(turns):
    return np.array([wave(2 * np.pi * k * turns) for k in (1, 2) for wave in (np.cos, np.sin)])


def labelled(X, x, times):
    return xr.DataArray(X, {"x": x, "time": times}, ("x", "time"), "h")


def monthly(rng, n_times=144, calendar="360_day", size=3.0):
    times = xr.date_range("2001-01-01", periods=n_times, freq="MS", calendar=calendar)
    return labelled(*cyclic(rng, np.arange(n_times) / 12, size), times)


@pytest.mark.parametrize("tapered", ["coords", "correlation"])
def test_estimate_and_errors_equal_a_regression_and_kriging_in_every_fold(put, rng, tapered):
    (X, x), terms = cyclic(rng, np.arange(60) / 12), np.vstack([np.ones(60), harmonics(np.arange(60) / 12)])
    sensors, options = np.arange(3, 150, 9), {"coords": x} if tapered == "coords" else {}
    model = gr.fit(put(X[:, :48]), len(sensors), existing=sensors, season=12, **options)
    nugget, taper = model.estimator.rest.nugget, model.estimator.rest.taper

    def errors(train, held):
        left = X - X[:, train] @ np.linalg.pinv(terms[:, train]) @ terms
        kriging = naive.kriging(nugget * (len(train) - 5) / (len(train) - 1), x=x, **taper._asdict())
        return left[:, held] - kriging(left[:, train], sensors, left[sensors][:, held]), left[:, held]

    field = to_numpy(model.predict(put(X[sensors, 48:]), times=np.arange(48, 60), check=False))
    np.testing.assert_allclose(X[:, 48:] - field, errors(np.arange(48), np.arange(48, 60))[0], atol=1e-8)
    in_folds = np.concatenate([errors(*fold) for fold in naive.folds(48, 3)], axis=2)
    assert (model.expected_rmse, model.baseline_rmse) == pytest.approx(tuple(map(rms, in_folds)))


@pytest.mark.parametrize("calendar", ["360_day", "standard", "noleap"])
def test_dates_bring_the_season_unasked(rng, tmp_path, calendar):
    data = monthly(rng, calendar=calendar)
    train, test = data[:, :96], data[:, 96:]
    gr.fit(train, 4).save(tmp_path / "model.npz")
    model, plain = gr.load(tmp_path / "model.npz"), gr.fit(train, 4, season=False)
    score = model.score(test)
    assert score.rmse < 0.8 * plain.score(test).rmse
    assert (model.expected_rmse, model.baseline_rmse) == pytest.approx((score.rmse, score.baseline_rmse), rel=0.15)
    assert score.baseline_rmse == pytest.approx(1, rel=0.15)
    assert all("the climatology alone" in repr(summary) for summary in (model, score))
    assert "the mean alone" in repr(plain)
    readings = model.measure(test)
    xr.testing.assert_allclose(model.predict(readings[:, 5]), model.predict(readings)[:, 5])
    np.testing.assert_allclose(model.predict(readings.values, times=test.time.values), model.predict(readings))
    np.testing.assert_allclose(gr.reconstruct(train, 4).field, model.predict(model.measure(train), check=False))


def test_readings_without_dates_work_and_their_errors_say_so(rng):
    data = monthly(rng, 400)
    model, test = gr.fit(data[:, :120], 8), data[:, 120:]
    field, std = model.predict(model.measure(test).values, return_std=True)
    error = rms(field.values - test.values)
    (line,) = [line for line in repr(model).splitlines() if "without dates" in line]
    assert 1.1 * model.score(test).rmse < error == pytest.approx(float(line.split()[-1]), rel=0.2)
    assert 0.9 < np.mean(np.abs(field.values - test.values) <= 1.96 * std.values) < 0.99


def test_a_date_that_is_missing(rng):
    model = gr.fit(data := monthly(rng, calendar="standard"), 8)
    readings = model.measure(data[:, :3])
    field = model.predict(readings.values, times=np.array([data.time.values[0], "NaT", data.time.values[2]], "M8[s]"))
    np.testing.assert_allclose(field[:, ::2], model.predict(readings)[:, ::2])
    np.testing.assert_allclose(field[:, 1], model.predict(readings.values[:, 1]))


def test_the_daily_cycle(rng):
    times = xr.date_range("2019-03-01", periods=200, freq="3h")
    assert gr.fit(labelled(*cyclic(rng, np.arange(200) / 8), times), 4).summary.season == "daily"


@pytest.mark.parametrize("case", ["no cycle", "too short", "only winters"])
def test_a_cycle_that_the_record_cannot_show_is_not_used(rng, case):
    data = {"no cycle": monthly(rng, size=0), "too short": monthly(rng, 14), "only winters": monthly(rng, 360)}[case]
    data = data[:, data.time.dt.month.values <= 3] if case == "only winters" else data
    model = gr.fit(data, 5)
    assert (model.climatology, model.summary.season) == (None, None)
    assert model.expected_rmse == gr.fit(data, 5, season=False).expected_rmse


def test_other_solvers_are_measured_against_the_climatology_and_use_it_if_asked(rng):
    data = monthly(rng)
    train, test = data[:, :96], data[:, 96:]
    plain, asked = (gr.fit(train, 6, solver="l2", n_modes=5, season=season) for season in ("auto", 12))
    assert plain.summary.season is None
    assert plain.baseline_rmse == pytest.approx(gr.fit(train, 6).baseline_rmse)
    assert asked.expected_rmse == pytest.approx(asked.score(test).rmse, rel=0.35)


@pytest.mark.parametrize("swing", [0, 0.8])
def test_bars_follow_the_season_where_the_errors_do(rng, swing):
    data = monthly(rng, 480, size=0)
    data = (data - 10) * (1 + swing * np.cos(2 * np.pi * np.arange(480) / 12))
    model, test = gr.fit(data[:, :240], 4), data[:, 240:]
    field, std = model.predict(model.measure(test), return_std=True, check=False)
    assert (model.errors.by_phase is not None) == bool(swing)
    by_month = (abs(field - test) <= 1.96 * std).groupby("time.month").mean(...)
    assert by_month.min() > 0.88
    assert (std[:, 0].mean() > 2 * std[:, 6].mean()) == bool(swing)


@pytest.mark.parametrize(
    ("season", "text"), [(2, "at least 3 steps"), (30, "1.5 times"), ("yearly", "period in steps")]
)
def test_a_period_that_cannot_be(rng, season, text):
    with pytest.raises(ValueError, match=text):
        gr.fit(smooth(rng, 60, 40)[0], 3, season=season)
