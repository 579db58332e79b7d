"""The paper's measures against their formulas, written out with NumPy."""

import numpy as np
import pytest

import gpurecon as gr
from gpurecon import metrics
from tests.fields_for_tests import smooth, with_spectrum


def projection_errors(train, test, n_modes):
    """Squared, by least squares on the observed values of each snapshot."""
    mean = train.mean(axis=1, keepdims=True)
    modes, errors = np.linalg.svd(train - mean, full_matrices=False)[0][:, :n_modes], []
    for values in (test - mean).T:
        seen = ~np.isnan(values)
        errors.append((values - modes @ np.linalg.lstsq(modes[seen], values[seen])[0]) ** 2)
    return np.transpose(errors)


def test_k95_and_k99(rng):
    data = with_spectrum(rng, (50, 20), [10, 5, 2, 1, 0.5])
    for source in (gr.pod(data), gr.fit(data, 4, n_modes=1, solver="l2")):
        assert (metrics.k95(source), metrics.k99(source)) == (2, 3)


@pytest.mark.parametrize("missing", [0, 0.01])
def test_errors_follow_their_formulas(rng, put, missing):
    train, test = np.split(smooth(rng, 100, 60)[0], [45], axis=1)
    test[rng.random(test.shape) < missing] = np.nan
    result = gr.reconstruct(put(train), 20, n_modes=12, placer="qr", solver="l2", test=put(test))
    model, mse = result.model, np.nanmean((gr.to_numpy(result.field) - test) ** 2)
    on_k95, on_k = (np.nanmean(projection_errors(train, test, count)) for count in (metrics.k95(model), 12))
    assert metrics.mse(model, put(test)) == pytest.approx(mse)
    assert metrics.projection_mse(model, put(test)) == pytest.approx(on_k)
    assert metrics.eps1(model, put(test)) == pytest.approx(mse / on_k95)
    assert metrics.eps2(model, put(test)) == pytest.approx(mse / on_k)


def test_variables_are_pooled_as_one_stacked_field(rng):
    stacked = smooth(rng, 160, 40)[0]
    data = {"u": stacked[:80], "v": stacked[80:]}
    result = gr.reconstruct(data, 6, n_modes=5, placer="deim", solver="l2", scale=False)
    least = projection_errors(stacked, stacked, 5)
    errors = (np.vstack(list(result.field.values())) - stacked) ** 2
    assert metrics.projection_mse(result.model, data) == pytest.approx({"u": least[:80].mean(), "v": least[80:].mean()})
    assert metrics.eps2(result.model, data) == pytest.approx(errors.sum() / least.sum())
    cell = gr.sweep(data, 5, 6, "deim", scale=False)
    assert cell.eps2.item() == pytest.approx(errors.sum() / least.sum())
    assert cell.eps1.item() == pytest.approx(metrics.eps1(result.model, data, gr.pod(data, scale=False)))


def test_coherence_and_condition_number(rng, put):
    stacked, sensors = smooth(rng, 160, 40)[0], np.array([3, 20, 41, 77])
    modes = np.linalg.svd(stacked - stacked.mean(axis=1, keepdims=True), full_matrices=False)[0][:, :5]
    rows = np.concatenate([sensors, sensors + 80])
    basis = gr.pod({"u": put(stacked[:80]), "v": put(stacked[80:])}, 5, scale=False)
    peaks = 160**0.5 * np.abs(modes[rows]).reshape(2, -1).max(axis=1)
    values = np.linalg.svd(modes[rows], compute_uv=False)
    assert metrics.coherence(basis, sensors) == pytest.approx(dict(zip("uv", peaks, strict=True)))
    assert metrics.coherence(put(modes), rows) == pytest.approx(peaks.max())
    assert metrics.condition_number(basis, sensors) == pytest.approx(values[0] / values[-1])
    assert metrics.condition_number(put(modes), rows) == pytest.approx(values[0] / values[-1])


def test_what_cannot_be_measured_is_refused(rng):
    data = smooth(rng, 100, 40)[0]
    bayes, small = gr.fit(data, 5), gr.fit(data, 5, n_modes=2, solver="l2")
    with pytest.raises(ValueError, match="fit with n_modes"):
        metrics.eps2(bayes, data)
    with pytest.raises(ValueError, match="fit with n_modes"):
        metrics.coherence(bayes)
    with pytest.raises(ValueError, match="the basis has 2"):
        metrics.eps1(small, data)
    with pytest.raises(ValueError, match="sensors must be given"):
        metrics.condition_number(small.basis)
    with pytest.raises(ValueError, match="list of their rows"):
        metrics.coherence(np.eye(4), [-1])
    with pytest.raises(TypeError, match="pod"):
        metrics.k95(data)
