"""`Model.fill`: kriging from any values, on the prior that `predict` uses."""

from itertools import pairwise

import numpy as np
import pytest

import gpurecon as gr
from gpurecon import to_numpy
from gpurecon.model.prior import Prior
from tests.fields_for_tests import rms, smooth


def seen_at(rng, X, count, noise=0.0):
    return np.where(np.argsort(rng.random(X.shape), axis=0) < count, X + noise * rng.normal(size=X.shape), np.nan)


@pytest.mark.parametrize("case", ["coords", "correlation", "complex", "season", "season without dates"])
def test_from_the_sensors_alone_it_is_predict(put, rng, case):
    X, x = smooth(rng, 200, 52, length=0.03, noise=0.2)
    X = X + 1j * smooth(rng, 200, 52, length=0.03)[0] if case == "complex" else X
    options, times = {} if case == "correlation" else {"coords": x}, None
    if case.startswith("season"):
        X, options["season"] = X + rng.normal(size=(200, 1)) * np.cos(np.arange(52) * np.pi / 3), 6
        times = np.arange(48, 52) if case == "season" else None
    model, test = gr.fit(put(X[:, :48]), 10, noise=0.2, **options), X[:, 48:]
    assert model.summary.taper
    gappy = np.where(np.isin(np.arange(200), model.sensors)[:, None], test, np.nan)
    expected = to_numpy(model.predict(put(test[model.sensors]), times=times, check=False))
    filled = to_numpy(model.fill(put(gappy), times=times))
    np.testing.assert_allclose(filled, np.where(np.isnan(gappy), expected, gappy), atol=1e-7)


@pytest.mark.parametrize(("noise", "stated"), [(0, None), (0.7, None), (0.7, 0.7)])
@pytest.mark.parametrize("with_coords", [False, True])
def test_more_values_give_less_error_and_the_bars_hold(rng, noise, stated, with_coords):
    X, x = smooth(rng, 3000, 72, length=0.01, noise=0.1)
    model, test = gr.fit(X[:, :60], 20, noise=stated, coords=x if with_coords else None), X[:, 60:]
    errors = [rms(test - X[:, :60].mean(axis=1, keepdims=True))]
    for count in (30, 100, 400, 2000):
        gaps = np.isnan(gappy := seen_at(rng, test, count, noise))
        filled, std = model.fill(gappy, return_std=True)
        errors.append(rms((filled - test)[gaps]))
        assert np.mean((np.abs(filled - test) <= 1.96 * std)[gaps]) > 0.85
        assert rms(std[gaps]) < (2 if noise == (stated or 0) else 4) * errors[-1]
        assert (filled[~gaps] == gappy[~gaps]).all()
        assert not std[~gaps].any()
    assert all(later < 1.02 * earlier for earlier, later in pairwise(errors))


def test_bars_grow_into_a_wide_gap(put, rng):
    X, x = smooth(rng, 1500, 62, length=0.02)
    model, gappy = gr.fit(put(X[:, :60]), 20, coords=x), X[:, 60:].copy()
    gappy[600:900, 0], gappy[:, 1] = np.nan, np.nan
    filled, std = to_numpy(model.fill(put(gappy), return_std=True))
    assert std[750, 0] > 5 * std[600, 0] > 0
    assert np.isnan([filled[:, 1], std[:, 1]]).all()


@pytest.mark.parametrize("count", [100, 700])
def test_snapshots_with_the_same_gaps_share_their_factors(put, rng, monkeypatch, count):
    X, x = smooth(rng, 900, 44, length=0.02)
    model, factored, calls = gr.fit(put(X[:, :40]), 20, coords=x), Prior.factored, []
    monkeypatch.setattr(Prior, "factored", lambda *args: calls.append(1) or factored(*args))
    gappy = np.where(np.isnan(seen_at(rng, X[:, :2], count))[:, [0, 0, 1, 1]], np.nan, X[:, 40:])
    together, n_shared = to_numpy(model.fill(put(gappy), return_std=True)), len(calls)
    alone = [to_numpy(model.fill(put(snapshot), return_std=True)) for snapshot in gappy.T]
    np.testing.assert_allclose(together, np.stack(alone, axis=-1), atol=1e-8)
    assert 0 < n_shared <= (len(calls) - n_shared) / 2
