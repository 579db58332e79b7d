import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from gpurecon.backend import Backend, to_host
from gpurecon.gaps.filling import fill_block, learn_gaps
from gpurecon.gaps.holdout import hide_values


def low_rank(rng, shape, rank, dtype="float64"):
    def draw(*size):
        return rng.standard_normal(size) + (1j * rng.standard_normal(size) if "complex" in dtype else 0)

    return (draw(shape[0], rank) @ draw(rank, shape[1]) + 10).astype(dtype)


def scatter_gaps(rng, field, share=0.2):
    gaps = rng.random(field.shape) < share
    gaps[gaps.all(axis=1)] = False
    return np.where(gaps, np.nan, field), gaps


def fill(gappy_field, **options):
    model = learn_gaps(gappy_field, **options)
    return to_host(fill_block(gappy_field, *model.arrays)), model


def rms(values):
    return np.sqrt(np.mean(np.abs(values) ** 2))


def expected_rmse(model):
    errors, counts = model.residuals
    return np.sqrt(errors.sum() / counts.sum())


@pytest.mark.parametrize(
    ("dtype", "tolerance"), [("float64", 1e-9), ("float32", 1e-5), ("complex128", 1e-9), ("complex64", 1e-5)]
)
def test_exact_low_rank_is_restored_and_seen_values_are_kept(put, rng, dtype, tolerance):
    field = low_rank(rng, (200, 60), 3, dtype)
    holed, gaps = scatter_gaps(rng, field)
    given = put(holed)

    filled, model = fill(given)

    assert model.n_modes == 3
    assert filled.dtype == field.dtype
    assert np.abs(filled - field).max() < tolerance * field.std()
    np.testing.assert_array_equal(filled[~gaps], field[~gaps])
    np.testing.assert_array_equal(to_host(given), holed)


@pytest.mark.parametrize("noise", [0, 0.1])
@pytest.mark.parametrize("rank", [1, 5, 7, 20])
def test_the_rank_is_found_and_the_error_foreseen(rng, rank, noise):
    field = low_rank(rng, (300, 80), rank) + noise * rng.standard_normal((300, 80))
    holed, gaps = scatter_gaps(rng, field)

    filled, model = fill(holed)

    error = rms((filled - field)[gaps])
    assert model.n_modes == rank
    assert error < 1.4 * noise + 1e-8
    assert expected_rmse(model) == pytest.approx(error, rel=0.2, abs=1e-5)


@pytest.mark.parametrize(("shape", "share"), [((30, 3000), 0.3), ((200, 60), 0.7), ((200, 60), 0.0005)])
def test_long_records_and_very_many_or_few_gaps(rng, shape, share):
    field = low_rank(rng, shape, 3)
    filled, model = fill(scatter_gaps(rng, field, share)[0])
    assert model.n_modes == 3
    np.testing.assert_allclose(filled, field, atol=1e-7)


def test_weak_modes_are_found_beside_points_that_cannot_be_restored(rng):
    field = (rng.standard_normal((300, 4)) * [1, 0.1, 0.01, 0.001]) @ rng.standard_normal((4, 60))
    holed, _ = scatter_gaps(rng, field)
    holed[:5, :2], holed[:5, 2:] = field[:5, :2], np.nan

    filled, _ = fill(holed)

    np.testing.assert_allclose(filled[5:], field[5:], atol=1e-6)
    assert np.abs(filled[:5]).max() < 2 * np.abs(field).max()


def test_three_snapshots(put, rng):
    field = low_rank(rng, (600, 3), 1)
    holed, gaps = scatter_gaps(rng, field)

    filled, model = fill(put(holed))

    enough = gaps.sum(axis=1) <= 1
    np.testing.assert_allclose(filled[enough], field[enough], atol=1e-4)
    assert expected_rmse(model) == pytest.approx(rms((filled - field)[gaps]), rel=0.5)


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (2, 2), (9, 1), (40, 2), (3, 3)])
def test_tiny_samples_get_values_of_the_right_size(rng, shape):
    field = low_rank(rng, shape, 1)
    filled, _ = fill(scatter_gaps(rng, field, 0.3)[0])
    assert np.abs(filled - field).max() <= 2 * np.ptp(field)


def test_an_empty_snapshot_gets_the_points_means_and_spoils_no_other(put, rng):
    field = low_rank(rng, (200, 40), 2)
    holed, _ = scatter_gaps(rng, field)
    holed[:, 0] = np.nan

    filled, _ = fill(put(holed))

    np.testing.assert_allclose(filled[:, 1:], field[:, 1:], atol=1e-7)
    np.testing.assert_allclose(filled[:, 0], field[:, 1:].mean(axis=1), atol=0.1)


@pytest.mark.parametrize("n_constant", [30, 100])
def test_constant_points_keep_exactly_their_value(put, rng, n_constant):
    field = low_rank(rng, (100, 30), 2) + np.sin(np.arange(30))
    field[:n_constant] = rng.standard_normal((n_constant, 1))
    filled, model = fill(put(scatter_gaps(rng, field)[0]))
    np.testing.assert_array_equal(filled[:n_constant], field[:n_constant])
    np.testing.assert_allclose(filled, field, atol=1e-7)
    assert not model.residuals[0][:n_constant].any()


def test_quiet_points_are_not_swamped_by_loud_ones(rng):
    field = low_rank(rng, (200, 50), 2) + 0.1 * rng.standard_normal((200, 50))
    field[:150] = 1e5 + 1e3 * (field[:150] + np.sin(np.arange(50)))
    field[150:] *= 1e-3
    holed, gaps = scatter_gaps(rng, field)
    filled, _ = fill(holed)
    assert rms((filled - field)[150:][gaps[150:]]) < 0.5 * field[150:].std()


@pytest.mark.parametrize(("scale", "offset"), [(1, 273.15), (1e-9, 0), (1e12, 1e14)])
def test_units_do_not_matter(rng, scale, offset):
    holed, _ = scatter_gaps(rng, low_rank(rng, (200, 40), 4) + 0.3 * rng.standard_normal((200, 40)))
    filled, model = fill(holed)
    converted, other = fill(holed * scale + offset)
    assert other.n_modes == model.n_modes
    np.testing.assert_allclose((converted - offset) / scale, filled, atol=1e-8)
    assert expected_rmse(other) == pytest.approx(scale * expected_rmse(model))


def test_only_the_seed_decides_the_result(rng):
    holed, _ = scatter_gaps(rng, low_rank(rng, (100, 30), 2) + rng.standard_normal((100, 30)))
    np.random.seed(1)  # noqa: NPY002
    first, _ = fill(holed)
    assert np.random.random() == np.random.RandomState(1).random()  # noqa: NPY002
    np.testing.assert_array_equal(fill(holed)[0], first)
    assert not np.array_equal(fill(holed, seed=1)[0], first)


@pytest.mark.parametrize(("asked", "given"), [(3, 3), (5, 5), (500, 39)])
def test_a_given_rank_is_used(rng, asked, given):
    field = low_rank(rng, (150, 40), 3)
    filled, model = fill(scatter_gaps(rng, field)[0], n_modes=asked)
    assert model.n_modes == given
    np.testing.assert_allclose(filled, field, atol=1e-5)


def test_a_thinned_sample_fills_other_points_in_batches(put, rng, monkeypatch):
    monkeypatch.setattr(Backend, "batch_length", lambda self, entries: max(1, 20_000 // entries))
    field = low_rank(rng, (3800, 40), 3)
    holed, _ = scatter_gaps(rng, field)
    holed[3500:3600], holed[3700], field[3700] = field[3500:3600], np.nan, np.nan

    model = learn_gaps(put(holed[:3400]))

    assert 0 < np.count_nonzero(model.residuals[1]) <= 3000
    for rows in [slice(3400, 3800), slice(3500, 3600)]:
        filled = fill_block(put(np.asfortranarray(holed[rows])), *model.arrays)
        np.testing.assert_allclose(to_host(filled), field[rows], atol=1e-7)


def test_hidden_values_have_the_shapes_of_real_gaps(rng):
    seen = np.ones((400, 20), bool)
    for time, start in enumerate(rng.integers(0, 300, 20)):
        seen[start : start + 100, time] = False

    for hidden in hide_values(seen, rng):
        assert not (hidden & ~seen).any()
        assert (seen & ~hidden).any(axis=1).all()
        assert 0.05 < hidden.sum() / seen.sum() < 0.15
        for time in np.flatnonzero(hidden.any(axis=0)):
            assert (hidden[:, [time]] == (seen[:, [time]] & ~seen)).all(axis=0).any()


def check_under_clouds(frames, rng, share, width, advantage):
    """Hide cloud-shaped patches of `frames` (M, y, x); compare with the points' and frames' means."""
    haze = gaussian_filter(rng.standard_normal(frames.shape), (0, width, width), mode="wrap")
    field = frames.reshape(len(frames), -1).T
    holed = np.where((haze > np.quantile(haze, 1 - share)).reshape(len(frames), -1).T, np.nan, field)
    sea = ~np.isnan(holed).all(axis=1)
    field, holed = field[sea], holed[sea]
    hidden = np.isnan(holed) & ~np.isnan(field)
    point_means = np.nanmean(holed, axis=1, keepdims=True)
    both_means = point_means + np.nanmean(holed - point_means, axis=0)

    filled, model = fill(holed)

    error = rms((filled - field)[hidden])
    assert error < advantage * min(rms((means - field)[hidden]) for means in (point_means, both_means))
    assert expected_rmse(model) == pytest.approx(error, rel=0.3)


@pytest.mark.parametrize("seed", range(3))
def test_real_clouds(data_dir, seed):
    with pytest.importorskip("xarray").open_dataset(data_dir / "alboran_clouds.nc", decode_times=False) as data:
        check_under_clouds(data["SST"].values, np.random.default_rng(seed), 0.15, 10, advantage=1)


def test_a_real_field_under_synthetic_clouds(rng):
    path = f"{pytest.importorskip('iris_sample_data').path}/ostia_monthly.nc"
    with pytest.importorskip("xarray").open_dataset(path, decode_times=False) as data:
        check_under_clouds(data["surface_temperature"].values, rng, 0.3, 6, advantage=0.5)
