import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpurecon as gr
from gpurecon import to_numpy
from gpurecon.decomposition.method import is_randomized
from tests.fields_for_tests import low_rank, with_spectrum

METHODS = ["snapshots", "randomized"]


@pytest.fixture(params=[1, 100], ids=["small", "large"])
def stretched(request):
    """Stretches a shape's longer side. Large data come in blocks, and are tried in single precision first."""
    return lambda shape: tuple(side * request.param ** (side == max(shape)) for side in shape)


def assert_right(basis, X, count, weights=1.0):
    """Orthonormal modes and LAPACK's singular values, to the promised tolerances."""
    is_single = np.finfo(X.dtype).eps > 1e-10
    wide = X.astype(np.result_type(X, float))
    anomalies = (wide - wide.mean(axis=1, keepdims=True)) * np.sqrt(np.reshape(weights, (-1, 1)))
    modes = to_numpy(basis.modes)
    assert modes.dtype == X.dtype
    assert modes.shape == (len(X), count)
    modes = modes * np.sqrt(np.reshape(weights, (-1, 1)))
    assert np.abs(modes.conj().T @ modes - np.eye(count)).max() < (1e-3 if is_single else 1e-9)
    expected = np.linalg.svd(anomalies, compute_uv=False)[:count]
    np.testing.assert_allclose(to_numpy(basis.singular_values), expected, rtol=1e-3 if is_single else 1e-6)
    captured = np.linalg.norm(np.linalg.qr(modes)[0].conj().T @ anomalies, axis=1)
    np.testing.assert_allclose(captured, expected, rtol=1e-2 if is_single else 1e-5)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", [(200, 60), (60, 200)])
@pytest.mark.parametrize(
    ("dtype", "fall"),
    [("f4", 1e-5), ("f4", 4e-4), ("f4", 1e-2), ("f8", 1e-9), ("f8", 1e-4), ("c8", 1e-5), ("c16", 1e-9)],
)
def test_every_mode_is_right(put, rng, stretched, method, shape, dtype, fall):
    shape = stretched(shape)
    X = with_spectrum(rng, shape, np.geomspace(1, fall, 30), dtype)
    assert_right(gr.pod(put(X), method=method, time_axis=1), X, 30)


@given(st.integers(2, 90), st.integers(2, 60), st.sampled_from(["f4", "f8"]), st.sampled_from("CF"), st.booleans())
def test_any_shape_order_and_weights(n_points, n_times, dtype, order, is_weighted):
    rng = np.random.default_rng(n_points)
    X = np.asarray(rng.normal(size=(n_points, n_times)) + 290, dtype, order=order)
    weights = rng.uniform(0.5, 2, n_points) if is_weighted else None
    count = max(1, min(n_points, n_times - 1) - 2)
    assert_right(gr.pod(X, count, time_axis=1, weights=weights), X, count, 1.0 if weights is None else weights)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", [(500, 20), (20, 500)])
@pytest.mark.parametrize("scale", [1e-25, 1e-12, 1e12, 1e25])
def test_single_precision_at_any_scale(put, rng, stretched, scale, shape, method):
    shape = stretched(shape)
    X = (with_spectrum(rng, shape, [3, 2, 1]) * scale).astype("f4")
    assert_right(gr.pod(put(X), method=method, time_axis=1), X, 3)


def test_same_modes_by_any_method_and_order_of_snapshots(put, rng):
    X = with_spectrum(rng, (200, 40), [8, 4, 2])
    expected = gr.pod(X)
    for method in METHODS:
        for data in (X, X[:, ::-1]):
            basis = gr.pod(put(data), 3, method=method)
            np.testing.assert_allclose(to_numpy(basis.modes), expected.modes, atol=1e-8)
            assert (gr.place(basis, 3) == gr.place(expected, 3)).all()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("energy", "count"), [(0.9, 1), (0.99, 2), (1, 3)])
def test_energy(put, rng, method, energy, count):
    basis = gr.pod(put(with_spectrum(rng, (100, 30), [10, 3, 1])), energy=energy, method=method)
    np.testing.assert_allclose(to_numpy(basis.energy), np.cumsum([100, 9, 1])[:count] / 110)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("shape", [(400, 30), (30, 400)])
def test_rank_is_detected_beneath_a_large_mean(put, rng, stretched, method, dtype, shape):
    shape = stretched(shape)
    X = low_rank(rng, shape, 2, offset=290).astype(dtype)
    with pytest.warns(UserWarning, match="rank 2"):
        assert_right(gr.pod(put(X), 5, method=method, time_axis=1), X, 2)


def test_constant_data_are_refused(put):
    with pytest.raises(ValueError, match="nothing varies"):
        gr.pod(put(np.full((50, 10), 0.1)))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", [(120, 30), (30, 120)])
def test_projection_gives_the_training_coefficients(put, rng, method, shape):
    X, weights = rng.normal(size=shape), rng.uniform(0.5, 2, shape[0])
    basis = gr.pod(put(X), 6, weights=weights, method=method, time_axis=1)
    np.testing.assert_allclose(to_numpy(basis.project(put(X))), to_numpy(basis.coefficients), atol=1e-10)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", [(120, 30), (30, 120)])
def test_a_point_of_no_weight_is_rebuilt(put, rng, stretched, shape, method):
    shape = stretched(shape)
    X, weights = low_rank(rng, shape, 3, 5), np.arange(shape[0]) % 7
    basis = gr.pod(put(X), weights=weights, time_axis=1, method=method)
    np.testing.assert_allclose(to_numpy(basis.expand(basis.coefficients)), X, atol=1e-10)
    assert weights[gr.place(basis, 10)].all()


def test_without_centring(put, rng):
    X = rng.normal(size=(80, 20)) + 3
    basis = gr.pod(put(X), center=False)
    np.testing.assert_allclose(to_numpy(basis.singular_values), np.linalg.svd(X, compute_uv=False))
    assert not to_numpy(basis.mean).any()


@pytest.mark.parametrize("shape", [(500, 250), (250, 500)])
@pytest.mark.parametrize("decay", [0, 0.25, 1, 3])
def test_randomized_is_within_one_percent_of_the_best(rng, decay, shape):
    values = np.arange(1, 250.0) ** -decay * np.linspace(1, 0.3, 249)
    X = with_spectrum(rng, shape, values, "f4")
    basis = gr.pod(X, 25, method="randomized", time_axis=1)
    error = np.linalg.norm(X - basis.expand(basis.coefficients))
    assert error < 1.01 * np.linalg.norm(values[25:])
    assert basis.excess_error < 0.01
    assert "of the best" in repr(basis)


def test_randomized_grows_to_the_energy_asked(rng):
    values = 0.985 ** np.arange(240)
    basis = gr.pod(with_spectrum(rng, (400, 250), values), energy=0.97, method="randomized")
    assert abs(basis.n_modes - 1 - np.searchsorted(np.cumsum(values**2) / np.sum(values**2), 0.97)) <= 1


def test_auto_is_randomized_only_where_both_sides_are_long():
    assert is_randomized("auto", (20_000, 2_000), 66)
    assert not is_randomized("auto", (691_150, 365), 5)
    assert not is_randomized("auto", (20_000, 2_000), 1_000)
