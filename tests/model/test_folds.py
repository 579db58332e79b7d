"""Error figures hold wherever the variance lies, and however the snapshots are ordered, repeated or grouped."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

import gpurecon as gr
from gpurecon import to_numpy
from tests import naive
from tests.fields_for_tests import low_rank, rms, smooth

xr = pytest.importorskip("xarray")


def slow(rng, n_times=60):
    """Neighbouring snapshots are alike, so any that leak across folds flatter."""
    values = gaussian_filter(rng.normal(size=(200, n_times)), (3, 2))
    return xr.DataArray(values, {"time": xr.date_range("2020-01-01", periods=n_times)}, ("x", "time"))


@pytest.mark.parametrize("background", [0.02, 1.0], ids=["loud patch", "faint patch"])
def test_a_patch_that_holds_the_errors(rng, background):
    x, envelope = np.arange(30_000.0), np.exp(-(((np.arange(30_000) - 9000) / 60) ** 2))
    eddies = gaussian_filter(rng.normal(size=(30_000, 160)), (4, 0))
    X = envelope[:, None] * eddies / eddies.std() + background * np.cos(np.outer(x, np.arange(4)) / 9000) @ rng.normal(
        size=(4, 160)
    )
    model, test = gr.fit(X[:, :120], 14, coords=x), X[:, 120:]
    field, std = model.predict(model.measure(test), return_std=True)
    assert model.expected_rmse == pytest.approx(rms(field - test), rel=0.2)
    assert np.mean(np.abs(field - test) <= 1.96 * std) > 0.9
    assert rms(field - test) < gr.fit(X[:, :120], 14, placer="deim").score(test).rmse
    assert gr.sensor_curve(X[:, :120], 14, coords=x, n_counts=1).rmse["variance"][0] == pytest.approx(
        rms(field - test), rel=0.2
    )


def test_loud_points_side_by_side_are_all_found(put, rng):
    X = 0.01 * rng.standard_normal((90_000, 60), "f4")
    X[500:520] += rng.standard_normal((20, 60), "f4")
    assert sorted(gr.fit(put(X), 20).sensors) == list(range(500, 520))


def test_taps_on_a_wall_read_its_faint_pattern_where_the_data_have_no_noise(rng):
    modes, loud = rng.normal(size=(400, 3)), np.array([[3.0], [3.0], [1.0]])
    modes[:60] *= np.where(np.arange(60)[:, None] < 50, [1, 1, 0], [0.02, 0.02, 0.02])
    X = modes @ (loud * rng.normal(size=(3, 100)))
    assert gr.reconstruct(X[:, :80], 3, allowed=np.arange(400) < 60, test=X[:, 80:]).rmse < 1e-8


@pytest.mark.parametrize(
    "case", ["shuffled", "twice", "overlapping", "interleaved", "bare twice", "in single precision"]
)
def test_order_and_copies_do_not_flatter(rng, case):
    data = slow(rng)
    given = {
        "shuffled": data[:, rng.permutation(60)],
        "twice": [data, data],
        "overlapping": xr.concat([data, data[:, 20:]], "time"),
        "interleaved": [data[:, ::2], data[:, 1::2]],
        "bare twice": np.hstack([data, data]),
        "in single precision": [data.values, data.values.astype("f4")],
    }[case]
    assert gr.fit(given, 12).expected_rmse == pytest.approx(gr.fit(data, 12).expected_rmse, rel=0.05)


@pytest.mark.filterwarnings("ignore:the readings are unfamiliar")
def test_a_state_that_recurs_is_no_copy(rng):
    X = (smooth(rng, 300, 600)[0] - 10) * (rng.random(600) < 0.3)
    result = gr.reconstruct(X[:, :250], 6, test=X[:, 250:])
    assert result.is_held_out
    assert result.model.expected_rmse == pytest.approx(result.rmse, rel=0.2)


def test_too_few_different_snapshots_give_no_figure(rng):
    assert np.isnan(gr.fit(np.tile(rng.normal(size=(100, 4)), 5), 3).expected_rmse)


def assert_like(field, data):
    xr.testing.assert_identical(field * 0, data * 0)
    assert rms(field.values - data.values) < 0.3 * data.std()


def runs_of(rng, count=3, n_times=24):
    return [low_rank(rng, (80, n_times), 2) + 0.1 * rng.normal(size=(80, n_times)) for _ in range(count)]


def test_whole_runs_are_held_out(put, rng):
    runs, sensors = runs_of(rng, 2), np.arange(0, 80, 8)
    model = gr.fit([put(run) for run in runs], 10, existing=sensors, solver="l2", n_modes=4)
    X, estimate = np.hstack(runs), naive.least_squares(4)
    assert model.expected_rmse == pytest.approx(naive.rmse(X, estimate, sensors, 2))
    thirds = [np.r_[held, held + 24] for _, held in naive.folds(24, 3)]
    within = rms([X[:, held] - estimate(np.delete(X, held, 1), sensors, X[sensors][:, held]) for held in thirds])
    assert model.errors.within_runs == pytest.approx([within])
    assert f"unseen runs: {model.expected_rmse:.4g}" in repr(model)
    assert f"that it learnt from: {within:.4g}" in repr(model)


def test_a_run_that_is_most_of_the_record_is_cut(rng):
    X = smooth(rng)[0]
    assert gr.fit([X[:, :76], X[:, 76:]], 8).expected_rmse == pytest.approx(gr.fit(X, 8).expected_rmse, rel=0.15)


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_an_axis_of_runs_in_a_bare_array(put, rng, axis):
    runs = runs_of(rng)
    stack, listed = np.stack(runs, axis), gr.reconstruct(runs, 8)
    result = gr.reconstruct(put(stack), 8, run_axis=axis, time_axis=1 if axis == -1 else 2)
    np.testing.assert_allclose(to_numpy(result.field), np.stack(np.split(listed.field, 3, 1), axis), atol=1e-9)
    assert result.model.score(put(stack)).rmse == pytest.approx(listed.rmse)


@pytest.mark.parametrize(
    ("name", "attrs", "options"),
    [("member", {}, {}), ("number", {"standard_name": "realization"}, {}), ("case", {}, {"run_axis": "case"})],
)
def test_a_dimension_of_runs(rng, tmp_path, name, attrs, options):
    runs = runs_of(rng)
    coords = {name: (name, [5, 7, 9], attrs), "time": xr.date_range("2020-01-01", periods=24)}
    data = xr.DataArray(np.stack(runs), coords, (name, "x", "time"), "h").transpose("time", name, "x")
    result = gr.reconstruct(data.to_dataset(), 8, **options)
    assert result.model.expected_rmse["h"] == pytest.approx(gr.fit(runs, 8).expected_rmse)
    assert_like(result.field.h, data)
    result.model.save(tmp_path / "model.npz")
    model = gr.load(tmp_path / "model.npz")
    xr.testing.assert_allclose(model.predict(model.measure(data), check=False), result.field)
    assert model.predict(model.measure(data[:, 0]), check=False).h.dims == ("time", "x")
    gappy = data.where(rng.random(data.shape) > 0.1)
    assert_like(model.fill(gappy).h, data)
    assert_like(gr.fill_gaps(gappy, **options).field, data)
    assert (
        model.predict(model.measure(data), out=tmp_path / "a.nc")[name].values.tolist()
        == [5] * 24 + [7] * 24 + [9] * 24
    )
    assert gr.fit(data, 8, run_axis=False).summary.n_points == 240
    with pytest.raises(ValueError, match="run_axis='runs', but the data have no such axis"):
        gr.fit(data, 8, run_axis="runs")


@pytest.mark.parametrize("case", ["bare", "dated", "dated and rounded"])
def test_training_snapshots_are_not_called_held_out(rng, case):
    data = slow(rng).values if case == "bare" else slow(rng)
    test = data[:, 40:].round(3) if "rounded" in case else data[:, 40:]
    with pytest.warns(UserWarning, match="5 of the 20 snapshots of test are among the training data"):
        result = gr.reconstruct(data[:, :45], 8, test=test)
    assert not result.is_held_out
    assert "unseen test" not in repr(result)


def test_another_run_at_the_same_dates_is_held_out(rng):
    assert gr.reconstruct(slow(rng), 8, test=slow(rng)).is_held_out


@pytest.mark.parametrize("case", ["Basis", "array", "of a longer record"])
def test_a_basis_learnt_from_the_same_snapshots_does_not_flatter(rng, case):
    X = smooth(rng, 300, 400, length=0.015, noise=0.1)[0]
    train, test = X[:, :30], X[:, 100:]
    basis = gr.pod(X[:, :36] if "longer" in case else train, 25)
    model = gr.fit(train, 40, basis=basis.modes if case == "array" else basis)
    assert model.expected_rmse == pytest.approx(rms(model.predict(model.measure(test), check=False) - test), rel=0.25)
