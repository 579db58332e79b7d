"""The main job on bare arrays."""

import numpy as np
import pytest

import gpurecon as gr
from gpurecon import to_numpy
from gpurecon.backend import backend_of
from tests.fields_for_tests import by_hand, low_rank, rms, smooth

PAPER = {"placer": "deim", "solver": "l2"}


@pytest.mark.parametrize("memory", [None, 2**18], ids=["whole", "blocks"])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(("dtype", "tolerance"), [("f4", 1e-3), ("f8", 1e-9)])
def test_the_papers_job_matches_plain_numpy(put, rng, memory, order, dtype, tolerance):
    X = np.asarray(smooth(rng)[0], dtype, order=order)
    result = gr.reconstruct(put(X), n_sensors=14, n_modes=8, memory=memory, **PAPER)
    sensors, field = by_hand(X.astype(float), 14, 8)
    assert (result.sensors == sensors).all()
    assert backend_of(result.field) == backend_of(put(X))
    assert to_numpy(result.field).dtype == dtype
    np.testing.assert_allclose(to_numpy(result.field), field, atol=tolerance)
    assert result.rmse == pytest.approx(rms(field - X), rel=tolerance)


def test_the_literal_call(put):
    X = gr.datasets.synthetic_ocean(3000, 120)
    backend = backend_of(put(X))
    result = gr.reconstruct(X, placer="deim", xp=backend.xp)
    assert len(result.sensors) == 10 * gr.pod(X, energy=0.95).n_modes
    assert rms(to_numpy(result.field) - X) == pytest.approx(result.rmse, rel=1e-3)
    assert result.rmse < 0.2 * X.std(axis=1).mean()
    lines = repr(result).splitlines()
    assert "unseen" in lines[0]
    assert "the mean alone" in lines[0]
    assert "training data" in lines[1]
    assert "deim" in lines[2]
    assert backend_of(result.field).label in lines[-1]


@pytest.mark.parametrize("time_axis", [0, 1, 2, -1])
@pytest.mark.parametrize("kind", ["nan", "masked", "fortran"])
def test_grids_with_land(rng, time_axis, kind):
    flat = smooth(rng, 120, 30)[0]
    grid = flat.reshape(10, 12, 30).copy()
    grid[2:5, 3:8] = np.nan
    is_sea = ~np.isnan(grid[..., 0]).ravel()
    X = np.ascontiguousarray(np.moveaxis(grid, -1, time_axis))
    data = {
        "nan": X,
        "masked": np.ma.masked_equal(np.nan_to_num(X, nan=-9999), -9999),
        "fortran": np.asfortranarray(X),
    }[kind]
    result = gr.reconstruct(data, 8, n_modes=5, time_axis=time_axis, **PAPER)
    sensors, field = by_hand(flat[is_sea], 8, 5)
    assert (result.sensors == np.flatnonzero(is_sea)[sensors]).all()
    assert (np.isnan(result.field) == np.isnan(X)).all()
    np.testing.assert_allclose(np.moveaxis(result.field, time_axis, -1).reshape(120, 30)[is_sea], field)
    one = result.model.predict(result.model.measure(data.take(3, time_axis)))
    np.testing.assert_allclose(one, result.field.take(3, time_axis))
    assert np.isnan(result.model.basis.modes[~is_sea]).all()
    assert "15 points without data" in repr(result)


def test_land_on_every_backend(put, rng):
    X = low_rank(rng, (120, 30), 3, 5).reshape(10, 12, 30)
    X[2:5, 3:8] = np.nan
    result = gr.reconstruct(put(X), 5, time_axis=2)
    np.testing.assert_allclose(to_numpy(result.field), X, atol=1e-8)
    _, std = result.model.predict(result.model.measure(put(X)), return_std=True)
    assert (np.isnan(to_numpy(std)) == np.isnan(X)).all()


def test_empty_snapshots_and_constant_points(put, rng):
    X = low_rank(rng, (60, 20), 3, 5).astype("f4")
    X[:30], X[:, 7] = np.float32(0.1), np.nan
    result = gr.reconstruct(put(X), 30)
    field = to_numpy(result.field)
    assert (np.isnan(field) == np.isnan(X)).all()
    assert (np.delete(field[:30], 7, axis=1) == np.float32(0.1)).all()
    assert sorted(result.sensors) == list(range(30, 60))
    assert (result.model.summary.n_empty, result.model.summary.n_ineligible) == (1, 30)
    assert result.rmse < 1e-5


@pytest.mark.parametrize("placer", ["deim", "qr", "variance"])
def test_more_sensors_than_the_rank(rng, placer):
    X, seeds = low_rank(rng, (48, 130), 5), range(20)
    noise = 0.01 * rng.normal(size=X.shape)
    basis = gr.pod(X, time_axis=1)

    def error(sensors):
        return rms(basis.expand(gr.solve(basis, sensors, (X + noise)[sensors])) - X)

    errors = [error(gr.place(basis, count, placer=placer)) for count in (5, 10, 20)]
    assert errors[0] > errors[1] > errors[2]
    first = gr.place(basis, 5, placer=placer)
    extended = [error(gr.place(basis, 10, placer="random", existing=first, seed=seed)) for seed in seeds]
    assert errors[1] < np.mean(extended)
    with pytest.warns(UserWarning, match="rank 5"):
        gr.fit(X, 10, n_modes=60, time_axis=1)


@pytest.mark.parametrize("options", [PAPER, {}])
def test_test_data_touch_nothing(put, rng, options):
    X = smooth(rng, 200, 100)[0]
    train, test = X[:, :80], X[:, 80:]
    shifted = test + np.sin(np.arange(200))[:, None]
    plain, changed = (gr.reconstruct(put(train), 10, test=put(data), **options) for data in (test, shifted))
    assert plain.rmse == pytest.approx(rms(to_numpy(plain.field) - test))
    assert changed.rmse == pytest.approx(rms(to_numpy(changed.field) - shifted))
    assert changed.rmse > plain.rmse == pytest.approx(plain.model.score(put(test)).rmse)
    assert (plain.sensors == changed.sensors).all()
    assert (to_numpy(plain.model.basis.modes) == to_numpy(changed.model.basis.modes)).all()
    assert repr(plain).startswith("On unseen test data")


@pytest.mark.parametrize("options", [{}, {"placer": "random"}, {"method": "randomized", "n_modes": 5}])
def test_calls_repeat_and_leave_the_global_seed(rng, options):
    X = smooth(rng, 100, 30)[0]
    X[rng.random(X.shape) < 0.02] = np.nan
    fields = []
    for seed in (1, 2):
        np.random.seed(seed)  # noqa: NPY002
        fields.append([gr.reconstruct(X, 8, **options).field, gr.fill_gaps(X).field])
        assert np.random.random() == np.random.RandomState(seed).random()  # noqa: NPY002
    np.testing.assert_array_equal(*fields)


@pytest.mark.parametrize("options", [PAPER | {"n_modes": 2}, {}, {"placer": "qr"}])
def test_complex_waves(put, options):
    x, t = np.linspace(0, 6, 90)[:, None], np.linspace(0, 9, 40)
    X = np.exp(1j * (x - 2 * t)) + 0.5 * np.exp(1j * (3 * x + 5 * t))
    np.testing.assert_allclose(to_numpy(gr.reconstruct(put(X), 2, **options).field), X, atol=1e-10)


def test_data_as_pysensors_users_hold_them(rng):
    X = smooth(rng, 200, 30)[0]
    with pytest.raises(ValueError, match="time_axis=0"):
        gr.reconstruct(X.T)
    result, expected = gr.reconstruct(np.ascontiguousarray(X.T), time_axis=0), gr.reconstruct(X)
    assert (result.sensors == expected.sensors).all()
    np.testing.assert_allclose(result.field, expected.field.T)
    assert result.field.flags.c_contiguous


@pytest.mark.parametrize(
    ("given", "used"), [("i2", "f4"), ("f2", "f4"), ("i8", "f8"), (">f4", "f4"), ("u1", "f4"), ("?", "f4")]
)
def test_other_dtypes_become_floats(rng, given, used):
    X = rng.integers(0, 2, (60, 10)).astype(given)
    field = gr.reconstruct(X, 30, n_modes=9, **PAPER).field
    assert field.dtype == used
    np.testing.assert_allclose(field, X, atol=1e-4)


@pytest.mark.parametrize(
    "change", [lambda X: X.__iadd__(1), lambda X: np.copyto(X, X[:, ::-1].copy()), lambda X: X.put(77, np.nan)]
)
def test_nothing_lazy_uses_changed_data(rng, change):
    X = smooth(rng, 100, 30)[0]
    expected = gr.reconstruct(X.copy(), 8, **PAPER)
    result, default = gr.reconstruct(X, 8, **PAPER), gr.fit(X, 8)
    change(X)
    np.testing.assert_array_equal(result.field, expected.field)
    assert default.expected_rmse > 0
    for lazy in (lambda: result.rmse, lambda: result.model.expected_rmse):
        with pytest.raises(RuntimeError, match="changed since"):
            lazy()


def test_weights_steer_placer_and_error(put, rng):
    X, weights = smooth(rng, 100, 30)[0], rng.uniform(0.1, 3, 100)
    result = gr.reconstruct(put(X), 8, n_modes=4, weights=weights, **PAPER)
    sensors, field = by_hand(X * np.sqrt(weights)[:, None], 8, 4)
    assert (result.sensors == sensors).all()
    np.testing.assert_allclose(to_numpy(result.field) * np.sqrt(weights)[:, None], field)
    assert result.rmse == pytest.approx(np.sqrt(np.average((to_numpy(result.field) - X).T ** 2, 1, weights).mean()))


def test_the_score_of_a_few_long_snapshots_keeps_its_digits():
    X = gr.datasets.synthetic_ocean(400_000, 10)
    model, unseen = gr.fit(X[:, :8], 4, placer="deim", solver="l2"), X[:, 8:].copy()
    errors = model.predict(model.measure(unseen)).astype(float) - unseen
    assert model.score(unseen).rmse == pytest.approx(np.sqrt(np.mean(errors**2)), rel=2e-5)
