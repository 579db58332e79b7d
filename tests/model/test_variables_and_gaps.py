"""Several variables, several runs, and gaps that move."""

import numpy as np
import pytest

import gpurecon as gr
from gpurecon import to_numpy
from tests.fields_for_tests import low_rank, rms, smooth


@pytest.mark.parametrize("placer", ["variance", "deim"])
def test_units_do_not_matter(put, rng, placer):
    X = smooth(rng, 85, 20)[0]
    pascal = {"p": 1e5 + 500 * X[:60], "q": 0.01 + 1e-4 * X[60:]}
    results = [
        gr.reconstruct({"p": put(pascal["p"] / unit), "q": put(pascal["q"])}, 12, placer=placer) for unit in (1, 100)
    ]
    assert (results[0].sensors == results[1].sensors).all()
    assert 0 < (results[0].sensors >= 60).sum() < 12
    assert results[0].rmse["p"] == pytest.approx(100 * results[1].rmse["p"])
    model = results[0].model
    field = to_numpy(model.predict(model.measure({name: put(values) for name, values in pascal.items()})))
    for name, values in pascal.items():
        assert rms(field[name] - values) == pytest.approx(results[0].rmse[name])
        assert results[0].rmse[name] < 0.5 * values.std()


@pytest.mark.parametrize("placer", ["variance", "deim", "qr", "random"])
def test_a_probe_reads_all_variables(put, rng, placer):
    X = low_rank(rng, (200, 60), 20)
    data = {"u": put(X[:100]), "v": put(X[100:])}
    model = gr.fit(data, 10, placer=placer)
    assert len(set(model.sensors)) == 10
    readings = to_numpy(model.measure(data))
    np.testing.assert_array_equal(readings["v"], X[100 + model.sensors])
    np.testing.assert_allclose(to_numpy(model.predict(readings))["u"], X[:100], atol=1e-7)
    assert set(model.expected_rmse) == set(model.importance) == {"u", "v"}


def test_variables_with_their_own_land_and_grids(put, rng):
    X = smooth(rng, 230, 25, length=0.03)[0]
    data = {"u": X[:100].copy(), "p": X[200:], "v": X[100:200].copy()}
    data["u"][:10], data["v"][:60] = np.nan, np.nan
    x = np.linspace(0, 1, 100)
    model = gr.fit({name: put(values) for name, values in data.items()}, 25, coords={"u": x, "v": x, "p": x[::3][:30]})
    places = model.sensors[model.sensors < 100]
    readings = to_numpy(model.measure(data))
    np.testing.assert_array_equal(readings["v"], data["v"][places])
    np.testing.assert_array_equal(readings["p"], data["p"][model.sensors[model.sensors >= 100] - 100])
    field, std = to_numpy(model.predict(readings, return_std=True))
    for name, values in data.items():
        assert (np.isnan(field[name]) == np.isnan(values)).all()
        assert (np.isnan(std[name]) == np.isnan(values)).all()
        assert rms(field[name] - values) < 0.5
    assert set(model.sensor_table()["reads"]) == {"u, v", "p"}


def test_runs_are_joined(put, rng):
    X = smooth(rng, 150, 80)[0]
    runs = [put(run) for run in np.split(X, [20, 55], axis=1)]
    np.testing.assert_allclose(to_numpy(gr.pod(runs, 8).modes), gr.pod(X, 8).modes, atol=1e-10)
    np.testing.assert_allclose(
        to_numpy(gr.reconstruct(runs, 8, solver="l2").field), gr.reconstruct(X, 8, solver="l2").field
    )


def test_moving_gaps(put, rng):
    X = low_rank(rng, (200, 60), 3, 10)
    is_gap = rng.random(X.shape) < 0.2
    gappy = np.where(is_gap, np.nan, X)
    filled = gr.fill_gaps(put(gappy))
    field = to_numpy(filled.field)
    assert np.abs(field - X).max() < 1e-3 * X.std()
    assert (field[~is_gap] == X[~is_gap]).all()
    assert (filled.n_modes, filled.n_filled) == (3, is_gap.sum())
    result = gr.reconstruct(put(gappy), 20)
    assert f"{is_gap.sum():,} gaps filled" in repr(result)
    assert rms(to_numpy(result.field) - X) < 1e-3


def test_filling_leaves_land_and_empty_snapshots(put, rng):
    X = low_rank(rng, (120, 30), 2, 10)
    X[:5], X[:, 4] = np.nan, np.nan
    gappy = np.where(rng.random(X.shape) < 0.1, np.nan, X)
    data = {"a": put(gappy[:60].T), "b": put(1e4 * gappy[60:].T)}
    field = to_numpy(gr.fill_gaps(data, time_axis=0).field)
    np.testing.assert_allclose(np.vstack([field["a"].T, field["b"].T / 1e4]), X, atol=1e-4)
    np.testing.assert_array_equal(to_numpy(gr.fill_gaps(put(X)).field), X)


def test_errors_count_observed_values_only(rng):
    X = low_rank(rng, (300, 100), 3) + 0.3 * rng.normal(size=(300, 100))
    gappy = np.where(rng.random(X.shape) < 0.4, np.nan, X)
    gappy[:20, 10:] = np.nan
    result = gr.reconstruct(gappy, 40)
    assert result.rmse == pytest.approx(rms(result.field - gappy))
    assert result.model.expected_rmse > 0.29
    assert result.sensors.min() >= 20


@pytest.mark.parametrize("n_sensors", [None, 2])
def test_model_fill(put, rng, n_sensors):
    X = low_rank(rng, (300, 54), 4, 10)
    model, gappy = gr.fit(put(X[:, :50]), n_sensors), X[:, 50:].copy()
    gappy[:120, 0], gappy[150:270, 1], gappy[:, 2] = np.nan, np.nan, np.nan
    field = to_numpy(model.fill(put(gappy)))
    np.testing.assert_allclose(field[:, [0, 1, 3]], X[:, [50, 51, 53]], atol=1e-8, rtol=0)
    assert np.isnan(field[:, 2]).all()
    assert (field[~np.isnan(gappy)] == gappy[~np.isnan(gappy)]).all()


def test_fill_does_not_blow_up_in_a_wide_gap(rng):
    X = smooth(rng, 300, 140, noise=0.05)[0]
    gappy = X[:, 100:].copy()
    gappy[100:200] = np.nan
    assert rms((gr.fit(X[:, :100], 10).fill(gappy) - X[:, 100:])[100:200]) < 1.2
