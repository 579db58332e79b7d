"""Measured variables, outputs and the focus."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.signal
import xarray as xr

import gpurecon as gr
from tests.fields_for_tests import low_rank, rms, smooth

LEFT = np.arange(300) < 60


@pytest.fixture
def line(rng):
    """A field on a line, a long record of unseen snapshots, and the coordinates."""
    field, x = smooth(rng, n_times=1200)
    return field[:, :200], field[:, 200:], x


@pytest.fixture
def flow(rng):
    """Rank 4, on two grids, with a force that is linear in it."""
    courses = rng.normal(size=(4, 60))
    data = {name: rng.normal(size=(size, 4)) @ courses + 5 for name, size in (("u", 200), ("pw", 70), ("v", 200))}
    return data, 2 + courses[0] - courses[3]


def part(data, times):
    return {name: values[:, times] for name, values in data.items()}


@pytest.mark.parametrize(
    ("measured", "placer"), [(["pw"], "variance"), (["v"], "deim"), (["v", "pw"], "tapered"), (["u", "v"], "qr")]
)
def test_only_measured_variables_are_read(flow, put, placer, measured):
    data, force = flow
    given = {name: put(values) for name, values in part(data, slice(40)).items()}
    model = gr.fit(given, 5, measured=measured, outputs={"force": force[:40]}, placer=placer)
    later = part(data, slice(40, None))
    readings = gr.to_numpy(model.measure({name: later[name] for name in measured}))
    assert set(readings) == set(measured)
    if len(measured) == 1:
        np.testing.assert_array_equal(readings[measured[0]], later[measured[0]][model.sensors])
    for name, field in gr.to_numpy(model.predict(readings)).items():
        np.testing.assert_allclose(field, later[name], atol=1e-8)
    np.testing.assert_allclose(model.predict_outputs(readings)["force"], force[40:], atol=1e-8)
    assert max(model.score(later).rmse.values()) < 1e-8


@pytest.mark.parametrize("located", [["pw"], ["u", "v", "pw"]])
def test_site_options_name_only_the_measured(flow, rng, located):
    data, _ = flow
    coords = {name: rng.random((len(values), 2)) for name, values in data.items()}
    coords = {name: coords["u" if name == "v" else name] for name in located}
    allowed, options = np.arange(70) >= 30, {"coords": coords, "existing": [3], "min_distance": 0.2}
    model = gr.fit(data, 4, measured="pw", allowed={"pw": allowed}, noise={"pw": 0.01}, cost=np.ones(70), **options)
    assert model.sensors[0] == 3
    assert allowed[model.sensors[1:]].all()
    np.testing.assert_allclose(model.sensor_table()[["x", "y"]], coords["pw"][model.sensors], rtol=1e-6)
    assert model.predict(data["pw"][model.sensors, 0])["u"].shape == (200,)
    assert "4 sensors of pw" in repr(model)


@pytest.mark.parametrize("options", [{}, {"solver": "l2"}, {"n_modes": 9}, {"basis": "dct"}, {"history": 1}])
def test_a_box_is_the_mean_of_the_field_and_its_figures_hold(line, put, options):
    train, test, x = line
    weights = LEFT * np.linspace(1, 3, 300)
    outputs = {"box": weights, "series": train[200:].mean(axis=0) ** 1 - train[100]}
    model = gr.fit(put(train), 12, coords=x, outputs=outputs, **options)
    values, std = model.predict_outputs(put(test[model.sensors]), return_std=True)
    field = gr.to_numpy(model.predict(put(test[model.sensors])))
    np.testing.assert_allclose(values["box"], np.average(field, axis=0, weights=weights), rtol=1e-9)
    truth = {"box": np.average(test, axis=0, weights=weights), "series": test[200:].mean(axis=0) - test[100]}
    for name, true in truth.items():
        assert 0.75 < rms(values[name] - true) / model.expected_rmse[name] < 1.25
        assert 0.88 < np.mean(np.abs(values[name] - true) < 1.96 * std[name]) < 0.995
        assert model.baseline_rmse[name] == pytest.approx(true.std(), rel=0.2)


def test_the_bars_of_an_output_allow_for_a_slow_drift(rng):
    """The readings change at random, and what they miss of the output lasts for a third of the record."""
    covers = []
    for _ in range(60):
        field, drift = low_rank(rng, (90, 330), 3) + 0.01 * rng.normal(size=(90, 330)), rng.normal(size=630)
        series = field[0] + scipy.signal.lfilter([0.1], [1, -0.95], drift)[300:]
        model = gr.fit(field[:, :60], 3, outputs={"index": series[:60]}, focus="index")
        values, std = model.predict_outputs(field[model.sensors, 60:], return_std=True, check=False)
        covers.append(np.mean(np.abs(values["index"] - series[60:]) < 1.96 * std["index"]))
    assert 0.87 < np.mean(covers) < 0.99


def test_an_output_is_no_surer_than_the_data_are_precise(line):
    train, test = (values.astype(np.float32) for values in line[:2])
    read = [0, 100, 200]
    model = gr.fit(train, 3, existing=read, outputs={"mean": np.isin(np.arange(300), read)}, focus="mean")
    errors = model.predict_outputs(test[read], check=False)["mean"] - test[read].mean(axis=0, dtype=float)
    assert rms(errors) < model.expected_rmse["mean"] < 1e-6


def test_a_series_is_not_harmed_by_a_taper(rng):
    field, x = smooth(rng, n_times=600, length=0.03, noise=0.2)
    model = gr.fit(field[:, :70], 15, coords=x, outputs={"all": field[:, :70].mean(axis=0)})
    assert model.summary.taper.startswith("over")
    found, truth = model.predict_outputs(field[model.sensors, 70:])["all"], field[:, 70:].mean(axis=0)
    assert rms(found - truth) < min(0.7 * truth.std(), 1.3 * model.expected_rmse["all"])


def test_a_sensor_that_is_down_widens_the_bars_of_an_output(line):
    train, test, _ = line
    model = gr.fit(train, 3, outputs={"left": LEFT}, focus="left", noise=0.02)
    readings = test[model.sensors].copy()
    readings[(lost := model.importance["left"].argmax())] = np.nan
    values, std = model.predict_outputs(readings, return_std=True)
    error = rms(values["left"] - test[LEFT].mean(axis=0))
    assert error == pytest.approx(model.expected_rmse["left"] + model.importance["left"][lost], rel=0.2)
    assert error == pytest.approx(rms(std["left"]), rel=0.2)


def test_a_mean_under_a_transform_is_in_the_callers_units(line):
    train, test, _ = (np.exp((values - 10) / 4) for values in line)
    model = gr.fit(train, 20, transform="log", outputs={"left": LEFT})
    truth = test[LEFT].mean(axis=0)
    assert rms(model.predict_outputs(test[model.sensors], check=False)["left"] - truth) < 0.25 * truth.std()


@pytest.mark.parametrize("placer", ["variance", "tapered", "deim", "qr"])
def test_a_focus_lowers_the_error_there(line, put, placer):
    train, test, x = line
    errors = []
    for asked in (None, "left", {"field": LEFT * 1.0}):
        model = gr.fit(put(train), 4, coords=x, outputs={"left": LEFT}, focus=asked, placer=placer)
        errors.append(rms(model.predict_outputs(put(test[model.sensors]))["left"] - test[LEFT].mean(axis=0)))
    assert errors[1] < 0.6 * errors[0]
    assert errors[2] < 0.8 * errors[0]


@pytest.mark.parametrize("kind", ["complex", "gappy"])
def test_a_focus_on_other_records(line, rng, kind):
    train, test, x = line
    if kind == "complex":
        train, test = (values + 1j * np.roll(values, 90, axis=0) for values in (train, test))
    outputs = {"left": LEFT, "series": train[200]}
    if kind == "gappy":
        train = np.where((rng.random(train.shape) < 0.1) | (np.arange(200) == 5), np.nan, train)
    model = gr.fit(train, 4, coords=x, outputs=outputs, focus="left")
    assert rms(model.predict_outputs(test[model.sensors], check=False)["left"] - test[LEFT].mean(axis=0)) < 0.03
    assert model.expected_rmse["left"] < 0.05


def test_a_focus_does_not_limit_where_sensors_go(rng):
    signal = rng.normal(size=100)
    field = rng.normal(size=(200, 100))
    field[:20] += signal
    field[150] = signal
    assert gr.fit(field, 1, focus=np.arange(200) < 20).sensors.tolist() == [150]


def test_figures_are_those_inside_a_region(rng):
    field, x = smooth(rng, n_points=3000, n_times=500)
    inside = x[:, 0] < 0.15
    model = gr.fit(field[:, :150], 3, coords=x, focus=inside)
    errors = model.predict(field[model.sensors, 150:]) - field[:, 150:]
    assert model.score(field[:, 150:]).rmse == pytest.approx(rms(errors[inside]))
    assert model.expected_rmse == pytest.approx(rms(errors[inside]), rel=0.25)
    assert model.errors.everywhere[0] == pytest.approx(rms(errors), rel=0.25)
    curve = gr.sensor_curve(field[:, :150], 3, coords=x, focus=inside)
    assert curve.rmse["variance"][-1] == pytest.approx(model.expected_rmse, rel=0.25)


def test_target_and_curve_follow_the_focus(line):
    train, _, _ = line
    options = {"outputs": {"left": LEFT}, "focus": "left"}
    model = gr.fit(train, target_rmse=0.05, **options)
    assert model.expected_rmse["left"] <= 0.05 < model.expected_rmse["field"]
    assert gr.fit(train, len(model.sensors) - 1, **options).expected_rmse["left"] > 0.05
    curve = gr.sensor_curve(train, len(model.sensors), **options)
    assert curve.rmse["variance"]["left"][-1] == pytest.approx(model.expected_rmse["left"], rel=0.1)
    assert gr.fit(train, target_rmse={"field": 0.5}, **options).expected_rmse["field"] <= 0.5


def test_history_and_the_tracker(put):
    x, t = np.linspace(0, 6, 120)[:, None], np.arange(260) / 3
    data, force = {"u": np.sin(x - t), "p": np.cos(x[:30] - t)}, np.sin(2 * t)
    given = {name: put(values[:, :200]) for name, values in data.items()}
    model = gr.fit(given, 1, time_axis=1, measured="p", outputs={"f": force[:200]}, focus="f", history=True)
    readings = data["p"][model.sensors, 200:]
    values, std = model.predict_outputs(readings, return_std=True)
    whole = slice(model.history, None)
    assert rms((values["f"] - force[200:])[whole]) < 0.05
    assert rms((gr.to_numpy(model.predict(readings))["u"] - data["u"][:, 200:])[:, whole]) < 0.05
    quick, thorough = model.stream(), model.stream()
    np.testing.assert_allclose([quick.step_outputs(one)["f"] for one in readings.T], values["f"], atol=1e-6)
    steps = [thorough.step_outputs({"p": one}, return_std=True)[1]["f"] for one in readings.T]
    np.testing.assert_allclose(steps, std["f"], rtol=1e-4)


@pytest.fixture
def sea(rng):
    dates = pd.date_range("2001-01-01", periods=72, freq="MS")
    values = low_rank(rng, (72, 96), 3) + 5 * np.cos(np.arange(72) * np.pi / 6)[:, None] * rng.random(96)
    coords = {"time": dates, "lat": np.linspace(70, -70, 8), "lon": np.arange(12) * 30.0}
    return xr.DataArray(values.reshape(72, 8, 12), coords, name="sst", attrs={"units": "K"})


def test_labelled_outputs_go_by_dates_and_areas(sea, tmp_path):
    north = sea.lat > 0
    index = sea.where(north).weighted(np.cos(np.deg2rad(sea.lat))).mean(["lat", "lon"])
    outputs = {"box": north, "array": index[::-1], "table": index.to_series()}
    gr.fit(sea[:60], 4, outputs=outputs, focus=north, season=12).save(tmp_path / "model.npz")
    model = pickle.loads(pickle.dumps(gr.load(tmp_path / "model.npz")))
    values = model.predict_outputs(model.measure(sea[60:]))
    for name in outputs:
        xr.testing.assert_allclose(values[name], index[60:], atol=0.02)
    assert values["box"].attrs == {"units": "K"}
    assert list(model.expected_rmse) == ["sst", *outputs]
    assert isinstance(model.predict_outputs(model.measure(sea[60]))["box"], float)


def test_series_of_several_runs(rng):
    runs = low_rank(rng, (50, 90), 2).reshape(50, 3, 30)
    force = runs[7] - runs[8]
    labelled = xr.DataArray(runs, dims=("cell", "member", "time"))
    for data, series, options in [
        (list(runs.swapaxes(0, 1)), list(force), {}),
        (list(runs.swapaxes(0, 1)), force.ravel(), {}),
        (runs, force, {"run_axis": 1, "time_axis": 2}),
        (labelled, (labelled[7] - labelled[8]).T, {}),
    ]:
        model = gr.fit(data, 2, outputs={"f": series}, **options)
        np.testing.assert_allclose(model.predict_outputs(runs[model.sensors, 1])["f"], force[1], atol=1e-8)
    np.testing.assert_allclose(model.predict_outputs(model.measure(labelled))["f"], force, atol=1e-8)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"measured": ["pww"]}, "measured names 'pww' .did you mean 'pw'"),
        ({"measured": []}, "measured is empty"),
        ({"measured": "pw", "allowed": np.ones(200)}, r"grid's shape \(70,\)"),
        ({"focus": "drag"}, "focus names 'drag'"),
        ({"focus": []}, "focus is empty"),
        ({"focus": np.zeros(200, bool)}, "focus is empty"),
        ({"focus": -np.ones(200)}, "at least 0"),
        ({"focus": np.ones(13)}, "grid's shape"),
        ({"outputs": {"cd": np.arange(59)}}, "'cd' has the wrong length"),
        ({"outputs": {"cd": np.ones(60)}}, "nothing to estimate"),
        ({"outputs": {"cd": np.r_[np.nan, np.arange(59)]}}, "no value in 1 of the 60"),
        ({"outputs": {"u": np.arange(60)}}, "a variable's name"),
        ({"outputs": {"box": np.ones(200)}}, "say which"),
        ({"outputs": {"box": {"w": np.ones(200)}}}, "not among the variables"),
        ({"outputs": {"box": np.zeros(70)}}, "covers no point"),
        ({"outputs": [1, 2]}, "must be a dict"),
        ({"coords": {"pw": np.ones((70, 2))}, "min_distance": 1}, "needs the points' positions"),
    ],
)
def test_mistakes_get_clear_errors(flow, options, words):
    with pytest.raises(ValueError, match=words):
        gr.fit(flow[0], 3, **options)


def test_other_mistakes(sea, rng):
    with pytest.raises(ValueError, match="none of its own for 2001-01-01"):
        gr.fit(sea, 3, outputs={"late": sea[1:, 0, 0]})
    with pytest.raises(ValueError, match="fits both"):
        gr.fit(rng.normal(size=(30, 30)), 3, outputs={"either": np.arange(30)})
    with pytest.raises(ValueError, match="has no outputs"):
        gr.fit(sea, 3).predict_outputs(np.zeros(3))


@pytest.mark.parametrize("reynolds", [60, 100, 150, 200])
def test_four_taps_tell_the_drag(data_dir, reynolds):
    with np.load(data_dir / "cylinder_runs.npz") as runs:
        data, drag = {name: runs[f"{name}_{reynolds}"] for name in ("u", "v", "pw")}, runs[f"cd_{reynolds}"]
    model = gr.fit(part(data, slice(150)), 4, time_axis=1, measured="pw", outputs={"cd": drag[:150]}, focus="cd")
    assert rms(model.predict_outputs(data["pw"][model.sensors, 150:])["cd"] - drag[150:]) < 0.1 * drag[150:].std()
