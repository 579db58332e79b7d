"""Readings that are wrong, noisy or unfamiliar."""

import numpy as np
import pytest

import gpurecon as gr
from gpurecon import to_numpy
from gpurecon.selection.conditional import Conditional
from tests.fields_for_tests import low_rank, rms, smooth


def waves(n_times, speed=1.0, start=0):
    """A periodic flow of low rank, without noise."""
    x, t = np.linspace(0, 12, 400)[:, None], 0.37 * np.arange(start, start + n_times)
    return sum(0.4**k * np.sin(k * (speed * x - t) + k) for k in range(1, 6)) * (1 + 0.3 * np.sin(x))


def cover(field, std, truth):
    return np.mean(np.abs(field - truth) <= 1.96 * std)


@pytest.mark.parametrize("dtype", [float, complex])
def test_leaving_readings_out_in_closed_form(rng, dtype):
    root = rng.normal(size=(7, 7)) + (1j * rng.normal(size=(7, 7)) if dtype is complex else 0)
    values, vectors = np.linalg.eigh(covariance := root @ root.conj().T)
    y, out, kept = root @ rng.normal(size=7), [4, 1], [0, 2, 3, 5, 6]
    given = Conditional(vectors, values + np.array([[[0.0], [0.5]]]), y[None], np.array([out]))
    misses, errors = given.residuals()
    for level, nugget in enumerate([0, 0.5]):
        full = covariance + nugget * np.eye(7)
        among = full[np.ix_(kept, kept)]
        assert given.novelty[0, level] * 5 == pytest.approx((y[kept].conj() @ np.linalg.solve(among, y[kept])).real)
        assert given.log_determinant[0, level] == pytest.approx(np.linalg.slogdet(among)[1])
        for sensor in kept:
            others = [other for other in kept if other != sensor]
            weights = full[sensor, others] @ np.linalg.inv(full[np.ix_(others, others)])
            assert misses[0, level, sensor] == pytest.approx(y[sensor] - weights @ y[others])
            assert errors[0, level, sensor] ** 2 == pytest.approx(
                (full[sensor, sensor] - weights @ full[others, sensor]).real
            )


@pytest.mark.parametrize("options", [{}, {"coords": np.linspace(0, 1, 300)}, {"solver": "l2"}, {"noise": 0.05}])
@pytest.mark.parametrize("n_down", [0, 2])
def test_sensors_that_fail_are_left_out_and_named(put, rng, options, n_down):
    X = smooth(rng, 300, 140)[0]
    model, test = gr.fit(put(X[:, :120]), 30, **options), X[:, 120:]
    readings = test[model.sensors]
    readings[20 : 20 + n_down] = np.nan
    without, faulty = readings.copy(), readings.copy()
    without[3, :5], without[7, 3:6] = np.nan, np.nan
    faulty[3, :5], faulty[7, 3:6] = faulty[3, :5] + 5, faulty[7, 3:6] - 4
    with pytest.warns(UserWarning, match="left out: S04 in 5, S08 in 3 of 20 snapshots"):
        found = to_numpy(model.predict(put(faulty), return_std=True))
    np.testing.assert_allclose(found, to_numpy(model.predict(put(without), return_std=True)), atol=1e-9)
    check = model.check(put(faulty))
    assert (check.rejected == (np.isnan(without) & ~np.isnan(readings))).all()
    assert (np.isnan(check.z) == np.isnan(readings)).all()
    assert check.z[3, :5].min() > 10
    assert rms(to_numpy(model.predict(put(faulty), check=False)) - test) > 1.3 * rms(found[0] - test)


def test_clean_readings_stay_as_they_are_and_look_familiar(rng):
    X = smooth(rng, 300, 500, noise=0.2)[0]
    model = gr.fit(X[:, :300], 20)
    check = model.check(readings := model.measure(X[:, 300:]))
    np.testing.assert_array_equal(model.predict(readings), model.predict(readings, check=False))
    assert (check.novelty.mean(), check.z.std()) == pytest.approx((1, 1), rel=0.15)
    assert (check.n_rejected, check.noise.any()) == ({}, False)


def test_rare_local_events_are_no_faults(rng):
    x = np.linspace(0, 1, 200)[:, None]
    rain = rng.exponential(size=800) ** 2 * np.exp(-(((x - rng.random(800)) / 0.02) ** 2))
    model, test = gr.fit(rain[:, :600], 30, time_axis=1), rain[:, 600:]
    assert not model.check(model.measure(test)).rejected.any()


@pytest.mark.filterwarnings("ignore:(the )?readings")
def test_a_snapshot_does_not_depend_on_the_rest_of_its_batch(rng):
    model = gr.fit(waves(150), 16)
    readings = model.measure(waves(6, start=150))
    readings[2, 1], readings[5, 2] = 1.5, np.nan
    readings[:, 3] += 0.02 * rng.normal(size=16)
    readings[:, 4] = np.nan
    singly = [model.predict(column, return_std=True) for column in readings.T]
    np.testing.assert_allclose(model.predict(readings, return_std=True), np.moveaxis(singly, 0, -1), atol=1e-9)


@pytest.mark.parametrize("n_times", [26, 150], ids=["a period and a half", "many periods"])
def test_noise_that_was_not_stated(put, rng, n_times):
    train, test = waves(n_times), waves(100, start=n_times)
    noise = 0.01 * rng.normal(size=(20, 100))
    model, stated = gr.fit(put(train), 20), gr.fit(train, 20, noise=0.01)
    with pytest.warns(UserWarning, match="unfamiliar"):
        field, std = to_numpy(model.predict(put(test[model.sensors] + noise), return_std=True))
    assert rms(field - test) < 1.5 * rms(stated.predict(test[stated.sensors] + noise) - test)
    assert cover(field, std, test) > 0.9
    assert np.median(model.check(test[model.sensors] + noise).noise) == pytest.approx(0.01, rel=0.4)


@pytest.mark.filterwarnings("ignore:readings that the other sensors contradict")
def test_the_summary_says_what_noise_would_cost(rng):
    train, test = waves(150), waves(300, start=150)
    model = gr.fit(train, 20)
    (line,) = [line for line in repr(model).splitlines() if "assumes exact readings" in line]
    with pytest.warns(UserWarning, match="unfamiliar"):
        field = model.predict(model.measure(test) + 0.01 * train.std(axis=1).mean() * rng.normal(size=(20, 300)))
    assert float(line.split()[-1]) == pytest.approx(rms(field - test), rel=0.25)
    assert "assumes" not in repr(gr.fit(train, 20, noise=0.1))


@pytest.mark.filterwarnings("ignore:readings that the other sensors contradict")
@pytest.mark.parametrize(("n_sensors", "least"), [(8, 0.7), (20, 0.8)])
def test_a_flow_unlike_the_record_gets_wider_bars(n_sensors, least):
    model, test = gr.fit(waves(400), n_sensors), waves(50, speed=1.08)
    with pytest.warns(UserWarning, match="unfamiliar"):
        field, std = model.predict(model.measure(test), return_std=True)
    assert cover(field, std, test) > least
    assert cover(*model.predict(model.measure(test), return_std=True, check=False), test) < 0.4


def test_a_louder_field_keeps_its_readings(rng):
    X = smooth(rng, 300, 200, noise=0.2)[0]
    model, test = gr.fit(X[:, :150], 15), 10 + 3.5 * (X[:, 150:] - 10)
    with pytest.warns(UserWarning, match="unfamiliar"):
        field, std = model.predict(model.measure(test), return_std=True)
    assert 0.9 < cover(field, std, test) < 0.99
    assert rms(field - test) < 1.05 * rms(model.predict(model.measure(test), check=False) - test)


def test_several_variables_with_land(rng):
    X = low_rank(rng, (100, 90), 4) + 0.01 * rng.normal(size=(100, 90))
    data = {"u": X, "p": 1e4 * np.where(np.arange(100)[:, None] < 50, np.nan, X[::-1])}
    model = gr.fit(data, 12, existing=[0], weights=np.linspace(1, 9, 100))
    readings = model.measure({name: values[:, 0] for name, values in data.items()})
    readings["u"][4] += 3
    check = model.check(readings)
    assert (check.rejected["u"].nonzero()[0].tolist(), check.rejected["p"].any()) == ([4], False)
    assert np.isnan(check.z["p"][0])
    assert "S05 in 1" in repr(check)


def test_many_faults_do_not_pass_for_a_louder_field(rng):
    X = smooth(rng, 300, 140, noise=0.15)[0]
    model = gr.fit(X[:, :120], 48)
    readings = model.measure(X[:, 120:])
    is_faulty = np.argsort(np.argsort(model.sensors))[:, None] % 6 == 0
    assert (model.check(readings + 3 * is_faulty).rejected == is_faulty).mean() > 0.98


@pytest.mark.parametrize("call", ["predict", "predict_outputs"])
def test_the_warning_points_at_the_callers_line(rng, call):
    X = smooth(rng, 300, 121)[0]
    model = gr.fit(X[:, :120], 30, outputs={"left": np.arange(300) < 50})
    with pytest.warns(UserWarning, match="left out: S04") as caught:
        getattr(model, call)(X[model.sensors, 120] + 5 * (np.arange(30) == 3))
    assert caught[0].filename == __file__
