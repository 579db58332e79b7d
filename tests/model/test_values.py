"""Bounds, transforms, markers, round-off and directions."""

import numpy as np
import pytest

import gpurecon as gr
from gpurecon import to_numpy
from tests import naive
from tests.fields_for_tests import low_rank, rms, smooth


def rain(rng, n_times=200):
    return np.maximum(smooth(rng, 300, n_times)[0] - 10.3, 0)


@pytest.mark.parametrize("solver", ["bayes", "l2"])
def test_values_stay_within_what_they_pile_up_against(put, rng, tmp_path, solver):
    X = np.minimum(rain(rng), 1)
    result = gr.reconstruct(put(X[:, :120]), 10, test=put(X[:, 120:]), solver=solver)
    plain = gr.fit(X[:, :120], 10, solver=solver, bounds=False)
    field = plain.predict(plain.measure(X[:, 120:]))
    assert field.min() < 0 < 1 < field.max()
    np.testing.assert_allclose(to_numpy(result.field), field.clip(0, 1), atol=1e-9)
    assert result.rmse == pytest.approx(rms(field.clip(0, 1) - X[:, 120:]))
    result.model.save(tmp_path / "model.npz")
    model, gappy = gr.load(tmp_path / "model.npz"), np.where(rng.random(X.shape) < 0.7, np.nan, X)[:, :40]
    for values in (model.predict(X[model.sensors, 0]), model.fill(gappy), gr.fill_gaps(gappy).field):
        assert 0 <= np.nanmin(values) < np.nanmax(values) <= 1
    assert "at least 0, at most 1" in repr(model)


@pytest.mark.parametrize("kind", ["plain", "rounded", "waves", "walls"])
def test_extremes_that_are_no_limits(rng, kind):
    X = smooth(rng)[0]
    wave = np.sin(np.pi / 10 * (np.arange(300)[:, None] - np.arange(80))).round(6)
    X = {"rounded": X.round(), "waves": wave, "walls": X * (np.arange(300) > 50)[:, None]}.get(kind, X)
    assert gr.fit(X, 2).summary.domain is None


@pytest.mark.parametrize(
    ("attrs", "domain"),
    [({"valid_min": 2}, "at least 2"), ({"valid_range": [0, 20]}, "at least 0, at most 20"), ({"valid_max": 1}, None)],
)
def test_declared_limits_count_if_the_values_keep_to_them(rng, attrs, domain):
    data = pytest.importorskip("xarray").DataArray(smooth(rng)[0], dims=("x", "time"), attrs=attrs)
    assert gr.fit(data, 3).summary.domain == domain


@pytest.mark.parametrize(("name", "encode", "decode"), [("log", np.log, np.exp), ("sqrt", np.sqrt, np.square)])
def test_a_transform_is_undone_in_fields_and_errors(put, rng, name, encode, decode):
    X = decode(smooth(rng, 120, 300, noise=0.1)[0] * 0.7 - 4)
    train, test, sensors = X[:, :60], X[:, 60:], np.arange(4, 120, 14)
    options = {"existing": sensors, "solver": "l2", "n_modes": 6}
    model, by_hand = gr.fit(put(train), 9, transform=name, **options), gr.fit(encode(train), 9, **options)
    field, std = to_numpy(model.predict(put(test[sensors]), return_std=True, check=False))
    np.testing.assert_allclose(field, decode(by_hand.predict(encode(test[sensors]), check=False)), rtol=1e-6)
    assert model.score(put(test)).rmse == pytest.approx(rms(field - test), rel=0.01)
    assert 0.9 < np.mean(np.abs(field - test) <= 1.96 * std) < 0.98
    held_out = decode(encode(train) - naive.residuals(encode(train), naive.least_squares(6), sensors))
    assert model.expected_rmse == pytest.approx(rms(held_out - train))
    curve = gr.sensor_curve(put(train), 9, transform=name, **options)
    assert curve.rmse["variance"][-1] == pytest.approx(model.expected_rmse)
    gappy = np.where(rng.random(test.shape) < 0.5, np.nan, test)[:, :4]
    np.testing.assert_allclose(to_numpy(model.fill(put(gappy))), decode(by_hand.fill(encode(gappy))), rtol=1e-5)


def test_land_that_a_transform_cannot_take_is_refused(rng):
    with pytest.raises(ValueError, match=r"goes down to 0.*Mark land with NaN"):
        gr.fit(smooth(rng)[0] * (np.arange(300) > 20)[:, None], 3, transform="log")


def test_by_variable_and_with_noise(rng):
    X = smooth(rng, 100, 400)[0]
    data = {"t": X, "chl": np.exp(X - 10), "ice": X[::-1] - 10}
    train, test = ({name: values[:, part] for name, values in data.items()} for part in (slice(90), slice(90, None)))
    model = gr.fit(train, 8, transform={"chl": "log"}, bounds={"ice": (None, 1)}, noise=0.05)
    readings = {name: values + 0.05 * rng.normal(size=values.shape) for name, values in model.measure(test).items()}
    field = model.predict(readings, check=False)
    assert field["chl"].min() > 0
    assert field["ice"].max() == 1
    for name, expected in model.expected_rmse.items():
        assert expected == pytest.approx(rms(field[name] - test[name]), rel=0.4)


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ({"transform": "log"}, 'goes down to 0.*use "sqrt"'),
        ({"transform": "exp"}, "transform"),
        ({"transform": {"rain": "log"}}, "not among the variables"),
        ({"bounds": 0}, r"must be \(low, high\)"),
        ({"bounds": (1, 0)}, "low below high"),
        ({"bounds": (273, None)}, "other units"),
    ],
)
def test_bad_options(rng, options, text):
    with pytest.raises(ValueError, match=text):
        gr.fit(rain(rng), 3, **options)


@pytest.mark.parametrize("marker", [-999, 9999, 1e20, -9.96921e36, 12345678])
@pytest.mark.parametrize("has_gaps", [False, True])
def test_a_marker_in_training_data_is_refused_by_value_and_place(put, rng, marker, has_gaps):
    X = smooth(rng, 120, 30)[0].astype("f4")
    X[17, 9], X[17, 3] = marker, np.nan if has_gaps else 10
    for call in (gr.fit, gr.pod, gr.fill_gaps):
        with pytest.raises(ValueError, match=r"at point 17 of snapshot 9.*NaN.*_FillValue") as caught:
            call(put(X), 3)
        assert f"{marker:g}" in str(caught.value)


def test_a_marker_that_fills_a_whole_snapshot_or_is_among_the_values(rng):
    X = smooth(rng)[0]
    with pytest.raises(ValueError, match=r"-999 .* of snapshot 0"):
        gr.fit(np.where(np.arange(80) == 0, -999, X), 3)
    assert gr.fit((X - X.min()) * 300 - 999, 3).extremes[0, 0] == -999


@pytest.mark.parametrize("land", [-999, 1e20, -50])
def test_constant_land_is_no_marker_and_widens_no_limit(put, rng, land):
    sea = rain(rng, 80).astype("f4")
    X = np.vstack([np.full((40, 80), land, "f4"), sea])
    model, clean = gr.fit(put(X), 8), gr.fit(sea, 8)
    field = to_numpy(model.predict(put(X[model.sensors])))
    np.testing.assert_allclose(field[40:], clean.predict(sea[clean.sensors]), atol=1e-3)
    assert (field[:40] == np.float32(land)).all()
    with pytest.raises(ValueError, match="marker"):
        model.predict(np.full(8, land))


@pytest.mark.parametrize("kind", ["double zero", "patterned zero", "single zero", "constant"])
def test_round_off_is_not_scaled_up(rng, kind):
    u, noise = low_rank(rng, (200, 80), 4), rng.normal(size=(200, 80))
    w = {
        "double zero": 1e-18 * noise,
        "patterned zero": 1e-18 * low_rank(rng, (200, 80), 6),
        "single zero": 1e-8 * noise,
    }
    result = gr.reconstruct({"u": u, "w": w.get(kind, 1 + 1e-15 * noise)}, 4)
    assert sorted(result.sensors) == sorted(gr.fit({"u": u, "w": 0 * u}, 4).sensors)
    assert result.rmse["u"] < 1e-9


@pytest.mark.parametrize(("size", "offset"), [(1e-17, 20), (1e-9, 0)], ids=["trace gas", "vorticity"])
def test_a_small_variable_is_still_signal(rng, size, offset):
    data = {"p": low_rank(rng, (200, 80), 2), "q": size * low_rank(rng, (200, 80), 2, offset)}
    assert gr.reconstruct(data, 2).rmse["q"] < 1e-6 * size


@pytest.mark.parametrize(
    "attrs", [{"standard_name": "wind_from_direction"}, {"long_name": "Mean wave direction", "units": "Degree true"}]
)
def test_a_direction_is_refused(rng, attrs):
    data = pytest.importorskip("xarray").DataArray(smooth(rng)[0], dims=("x", "time"), attrs=attrs)
    for call in (gr.fit, gr.fill_gaps):
        with pytest.raises(ValueError, match=r"is a direction.*components"):
            call(data, 3)
    assert len(gr.fit(data.assign_attrs(standard_name="", units="degC"), 3).sensors) == 3


def test_the_default_count_is_capped_and_says_so(rng):
    model = gr.fit(rng.normal(size=(700, 80)), solver="l2", placer="random")
    assert "500 sensors, the most that are placed unasked," in repr(model)
