import numpy as np
import pytest

import gpurecon as gr
from gpurecon.backend import Backend, to_host
from gpurecon.gaps.adjacent import remoteness
from gpurecon.gaps.filling import learn_gaps
from gpurecon.gaps.holdout import hide_values
from gpurecon.gaps.regression import fill_block


def low_rank(rng, shape, rank, dtype="float64"):
    def draw(*size):
        return rng.standard_normal(size) + (1j * rng.standard_normal(size) if "complex" in dtype else 0)

    return (draw(shape[0], rank) @ draw(rank, shape[1]) + 10).astype(dtype)


def scatter_gaps(rng, field, share=0.2):
    gaps = rng.random(field.shape) < share
    gaps[gaps.all(axis=1)] = False
    return np.where(gaps, np.nan, field), gaps


def fill(gappy_field, **options):
    result = gr.fill_gaps(gappy_field, time_axis=1, **options)
    return to_host(result.field), result


def rms(values):
    return np.sqrt(np.mean(np.abs(values) ** 2))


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
    assert model.expected_rmse == pytest.approx(error, rel=0.2, abs=1e-5)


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
    assert model.expected_rmse == pytest.approx(rms((filled - field)[gaps]), rel=0.5)


@pytest.mark.parametrize("shape", [(1, 9), (2, 2), (40, 2), (3, 3)])
def test_tiny_samples_get_values_of_the_right_size(rng, shape):
    field = low_rank(rng, shape, 1)
    filled, _ = fill(scatter_gaps(rng, field, 0.3)[0])
    assert np.nanmax(np.abs(filled - field)) <= 2 * np.ptp(field)


def test_an_empty_snapshot_gets_the_points_means_and_spoils_no_other(put, rng):
    field = low_rank(rng, (200, 40), 2)
    holed, _ = scatter_gaps(rng, field)
    holed[:, 0] = np.nan

    filled = to_host(fill_block(put(holed), learn_gaps(put(holed)).regression))

    np.testing.assert_allclose(filled[:, 1:], field[:, 1:], atol=1e-7)
    np.testing.assert_allclose(filled[:, 0], field[:, 1:].mean(axis=1), atol=0.1)


@pytest.mark.parametrize("n_constant", [30, 100])
def test_constant_points_keep_exactly_their_value(put, rng, n_constant):
    field = low_rank(rng, (100, 30), 2) + np.sin(np.arange(30))
    field[:n_constant] = rng.standard_normal((n_constant, 1))
    filled, model = fill(put(scatter_gaps(rng, field)[0]))
    np.testing.assert_array_equal(filled[:n_constant], field[:n_constant])
    np.testing.assert_allclose(filled, field, atol=1e-7)
    assert to_host(model.std)[:n_constant].max() < 1e-9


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
    assert other.expected_rmse == pytest.approx(scale * model.expected_rmse)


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

    for rows in [slice(3400, 3800), slice(3500, 3600)]:
        filled = fill_block(put(np.asfortranarray(holed[rows])), model.regression)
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
            # A point keeps half of its values.
            differs = hidden[:, [time]] != (seen[:, [time]] & ~seen)
            assert not differs[2 * hidden.sum(axis=1) < seen.sum(axis=1)].any(axis=0).all()


def test_hidden_gaps_last_as_long_as_real_ones(rng):
    seen = np.ones((300, 200), bool)
    seen[:100, 20:80] = False

    for hidden in hide_values(seen, rng):
        assert np.abs(np.diff(hidden[0].astype(int))).sum() <= 6
        assert 20 <= hidden[0].sum() <= 70
        # Other points take on the whole gap.
        others = hidden[100:][hidden[100:].any(axis=1)]
        assert len(others) > 30
        assert (others == ~seen[0]).all()


def test_remoteness_is_the_log_of_the_distance_to_a_value(put, rng):
    is_missing, times = rng.random((70, 40)) < np.linspace(0, 0.95, 40), rng.permutation(70)
    is_missing[0] = False
    distances = np.where(is_missing, 99, np.abs(times[:, None] - times)[..., None]).min(axis=1)
    expected = np.log2(np.maximum(distances, 1)).astype(int)
    np.testing.assert_array_equal(to_host(remoteness(put(is_missing), times)), expected)


def test_iterated_amplitudes_agree_with_a_ridge_regression(put, rng):
    field = low_rank(rng, (300, 120), 12) + 0.3 * rng.standard_normal((300, 120))
    holed, gaps = scatter_gaps(rng, field)
    holed[:3, 10:], gaps[:3, 10:] = np.nan, True
    regression = learn_gaps(put(holed), n_modes=12).regression

    filled = to_host(fill_block(put(holed), regression))

    factors, means = np.split(to_host(regression.times), [-1])
    fixed, per_value = to_host(regression.ridges)
    for values, is_gap, found in zip(
        holed - regression.scale * means, gaps, filled - regression.scale * means, strict=True
    ):
        known = factors[:, ~is_gap]
        gram = known @ known.T + np.diag(fixed + per_value * known.shape[1])
        expected = np.linalg.solve(gram, known @ values[~is_gap]) @ factors
        np.testing.assert_allclose(found[is_gap], expected[is_gap], atol=0.1)


def test_a_long_record_is_checked_on_windows_and_filled_throughout(rng):
    field = low_rank(rng, (60, 5000), 4) + 0.1 * rng.standard_normal((60, 5000))
    holed, gaps = scatter_gaps(rng, field)
    filled, model = fill(holed)
    assert model.n_modes == 4
    assert rms((filled - field)[gaps]) == pytest.approx(model.expected_rmse, rel=0.1)
    assert model.expected_rmse < 0.115


@pytest.mark.parametrize("n_blocks", [2, 3])
def test_parts_that_are_never_seen_together_get_their_means_and_say_so(put, rng, n_blocks):
    field = low_rank(rng, (300, 90), 3) + 0.1 * rng.standard_normal((300, 90))
    gaps = (np.arange(300)[:, None] * n_blocks // 300) != (np.arange(90) * n_blocks // 90)
    holed = np.where(gaps, np.nan, field)

    filled, model = fill(put(holed))

    errors = (filled - field)[gaps]
    assert rms(errors) < 1.01 * rms((np.nanmean(holed, axis=1, keepdims=True) - field)[gaps])
    assert model.expected_rmse == pytest.approx(rms(errors), rel=0.2)
    assert 0.9 < np.mean(np.abs(errors) < 1.96 * to_host(model.std)[gaps]) < 0.98


def test_fit_takes_data_that_are_mostly_missing(rng):
    field = low_rank(rng, (300, 120), 3)
    model = gr.fit(scatter_gaps(rng, field[:, :90], 0.7)[0], 10)
    assert model.score(field[:, 90:]).rmse < 1e-3


def test_the_result_tells_its_seed_and_the_error_of_each_rank(rng):
    field = low_rank(rng, (300, 80), 3) + 0.1 * rng.standard_normal((300, 80))
    _, model = fill(scatter_gaps(rng, field)[0], seed=5)
    assert (model.seed, model.n_modes) == (5, 3)
    assert model.rank_errors[1] > model.rank_errors[2] > 5 * model.rank_errors[3]
    # The mean size of the noise.
    assert model.rank_errors[3] == pytest.approx(0.1 * (2 / np.pi) ** 0.5, rel=0.2)
