"""Filling from the values around a gap, in space and in time."""

import tracemalloc

import numpy as np
import pytest
from scipy.ndimage import binary_dilation, gaussian_filter

import gpurecon as gr
from gpurecon import to_numpy
from gpurecon.gaps.adjacent import Adjacent, Autocorrelation
from gpurecon.gaps.neighbours import neighbours_of

SHAPE = (16, 30, 40)


def weather(rng, shape=SHAPE, widths=(0, 3, 3)):
    """Of unit variance, smooth over `widths`, and periodic. It has too many modes for them to help much."""
    field = gaussian_filter(rng.standard_normal(shape), widths, mode="wrap")
    return field / field.std()


def cloudy(rng, field, share=0.25, width=1.5):
    haze = weather(rng, field.shape, (0, width, width))
    return np.where(haze > np.quantile(haze, 1 - share), np.nan, field)


def rms(values):
    return np.sqrt(np.mean(np.abs(values) ** 2))


def error_of(result, truth, where=True):
    """The RMSE of the filled values, once their bars are seen to hold."""
    is_filled = np.asarray(to_numpy(result.was_filled)) & where & ~np.isnan(truth)
    errors = np.abs(np.asarray(to_numpy(result.field)) - truth)[is_filled]
    assert 0.88 < np.mean(errors <= 1.96 * np.asarray(to_numpy(result.std))[is_filled]) < 0.995
    return rms(errors)


@pytest.mark.parametrize("dtype", ["f4", "c16"])
def test_a_grid_is_filled_from_its_neighbours_on_every_backend(put, rng, dtype):
    truth = (weather(rng) + (1j * weather(rng) if dtype == "c16" else 0)).astype(dtype)
    truth[:, :4, :6] = np.nan
    given = cloudy(rng, truth)
    given[:, 20, 20] = np.nan
    sea = ~np.isnan(truth[0])

    result = gr.fill_gaps(put(given), time_axis=0, mask=put(sea))

    field, std, was_filled = map(to_numpy, (result.field, result.std, result.was_filled))
    assert (field.dtype, std.dtype) == (truth.dtype, truth.real.dtype)
    np.testing.assert_array_equal(was_filled, np.isnan(given) & sea)
    np.testing.assert_array_equal(field[~was_filled], given[~was_filled])
    np.testing.assert_array_equal(std[~was_filled], 0 * np.abs(given[~was_filled]))
    assert result.n_filled == was_filled.sum()
    assert error_of(result, truth) < 0.3 * rms(truth[was_filled])
    assert result.expected_rmse == pytest.approx(error_of(result, truth), rel=0.2)
    assert rms((field - truth)[:, 20, 20]) < 0.3
    np.testing.assert_allclose(field, gr.fill_gaps(given, time_axis=0, mask=sea).field, atol=0.02)


def cover_of(result, truth, where):
    is_inside = np.abs(to_numpy(result.field).reshape(truth.shape) - truth) <= 1.96 * to_numpy(result.std).reshape(
        truth.shape
    )
    return is_inside[where & ~np.isnan(truth)].mean()


def outages(rng, shape, share):
    """Six patches, each missing for its own `share` of the record."""
    times, length = np.arange(shape[0])[:, None, None], int(share * shape[0])
    starts, hazes = rng.integers(shape[0] - length + 1, size=6), weather(rng, (6, *shape[1:]), (0, 2, 2))
    return np.any(
        [(times >= at) & (times < at + length) & (haze > 1.7) for at, haze in zip(starts, hazes, strict=True)], 0
    )


@pytest.mark.parametrize("is_bare", [False, True])
@pytest.mark.parametrize(("share", "clouds"), [(0.3, 0), (0.7, 0), (0.5, 0.2)])
def test_the_bars_hold_in_long_gaps(rng, share, clouds, is_bare):
    truth = weather(rng, (64, 24, 30), (4, 2, 2)) + 0.05 * rng.standard_normal((64, 24, 30))
    is_out = outages(rng, truth.shape, share)
    given = np.where(is_out, np.nan, cloudy(rng, truth, clouds))
    result = gr.fill_gaps(given.reshape(64, -1) if is_bare else given, time_axis=0)
    assert 0.9 < cover_of(result, truth, is_out & ~np.isnan(given).all(axis=0)) < 0.99
    assert result.expected_rmse == pytest.approx(
        rms(np.nan_to_num(result.field.reshape(truth.shape) - truth)[np.isnan(given)]), rel=0.25
    )


@pytest.mark.parametrize("kind", ["coast", "lakes"])
def test_the_bars_hold_at_points_never_seen(put, rng, kind):
    truth, is_lake = weather(rng) + 2 * weather(rng, (1, *SHAPE[1:])), np.zeros(SHAPE[1:], bool)
    is_lake[2::6, 2::6] = True
    truth[:, is_lake] = rng.permutation(truth[:, is_lake], axis=1) if kind == "lakes" else truth[:, is_lake]
    is_land = binary_dilation(is_lake) & ~is_lake if kind == "lakes" else weather(rng)[0] > 0.8
    is_unseen = is_lake if kind == "lakes" else binary_dilation(is_land) & ~is_land
    given = np.where(is_land | is_unseen, np.nan, cloudy(rng, truth))
    assert 0.9 < cover_of(gr.fill_gaps(put(given), time_axis=0, mask=put(~is_land)), truth, is_unseen) < 0.99


def test_the_bars_hold_in_long_gaps_of_a_real_field(data_dir, rng):
    truth = pytest.importorskip("xarray").load_dataset(data_dir / "formats/Tstorm.cdf", decode_times=False)["t"].values
    is_out = outages(rng, truth.shape, 0.5)
    given = np.where(is_out, np.nan, cloudy(rng, truth, 0.2))
    assert 0.9 < cover_of(gr.fill_gaps(given, time_axis=0), truth, is_out & ~np.isnan(given).all(axis=0)) < 0.99


def test_exact_low_rank_stays_exact_on_a_grid(rng):
    truth = np.tensordot(rng.standard_normal((40, 3)), weather(rng, (3, 20, 20)), 1)
    given = cloudy(rng, truth)
    given[7, 3:] = np.nan
    result = gr.fill_gaps(given, time_axis=0)
    np.testing.assert_allclose(result.field, truth, atol=1e-6)
    assert result.std.max() < 1e-4


def test_the_error_grows_into_a_cloud_whose_edge_leaves_no_seam(rng):
    truth = weather(rng)
    given = cloudy(rng, truth, width=2.5)
    given[3], given[3, 8:23, 12:27] = truth[3], np.nan

    result = gr.fill_gaps(given, time_axis=0)

    assert result.std[3, 15, 19] > 2 * result.std[3, 15, 12] > 0
    is_edge = np.diff(result.was_filled, axis=2)
    assert rms(np.diff(result.field, axis=2)[is_edge]) < 1.1 * rms(np.diff(truth, axis=2)[is_edge])


def test_a_mesh_and_a_curvilinear_grid(rng):
    truth = weather(rng)
    given = cloudy(rng, truth)
    row, column = np.indices(SHAPE[1:]) + 0.1 * rng.standard_normal((2, *SHAPE[1:]))
    coords = {"x": (40 + row) * np.cos(column / 55), "y": (40 + row) * np.sin(column / 55)}
    assert error_of(gr.fill_gaps(given, time_axis=0, coords=coords), truth) < 0.3

    order = rng.permutation(row.size)
    truth, given = (values.reshape(len(values), -1).T[order] for values in (truth, given))
    positions = np.stack([values.ravel()[order] for values in coords.values()], axis=1)
    assert error_of(gr.fill_gaps(given, coords=positions), truth) < 0.35
    assert error_of(gr.fill_gaps(given), truth) > 0.7


@pytest.mark.parametrize("is_listed", [False, True])
def test_links_cross_the_date_line_but_not_land(is_listed):
    latitude, longitude = np.radians(np.meshgrid([-10, 0, 10], np.arange(-175, 180, 10), indexing="ij"))
    positions = np.stack([np.cos(latitude) * np.cos(longitude), np.cos(latitude) * np.sin(longitude), np.sin(latitude)])
    row, column = (index.ravel() for index in np.indices(latitude.shape))
    sea = np.flatnonzero(column != 20)

    links = neighbours_of((row.size,) if is_listed else latitude.shape, positions.reshape(3, -1), sea).links

    across = np.abs(column[sea, None] - column[sea])
    expected = np.abs(row[sea, None] - row[sea]) + np.minimum(across, 36 - across) == 1
    # In a corner of a list of points, a step over land cannot be told from a coarser mesh.
    middle = slice(35, 70) if is_listed else slice(None)
    np.testing.assert_array_equal(links.toarray()[middle] > 0, expected[middle])


def test_one_sea_does_not_leak_into_another(rng):
    truth = weather(rng)
    truth[:, :, 21:] = weather(rng)[:, :, 21:]
    truth[:, :, 20] = np.nan
    given = cloudy(rng, truth)
    given[5, :, :20], given[5, :, 16:20] = truth[5, :, :20], np.nan
    changed = given.copy()
    changed[5, :, 21:24] += 3

    first, second = (gr.fill_gaps(values, 1, time_axis=0).field[5, :, 16:20] for values in (given, changed))

    assert np.abs(second - first).mean() < 0.15


def test_empty_and_nearly_empty_days_borrow_from_those_beside_them(rng):
    xarray = pytest.importorskip("xarray")
    days = np.sort(rng.choice(90, 60, replace=False))
    truth = weather(rng, (90, 20, 24), (3, 2, 2))[days]
    given = cloudy(rng, truth)
    given[[0, 12, 25, 40, 41]] = given[33, 2:] = given[50, :, 2:] = np.nan
    order = rng.permutation(60)
    dates = np.datetime64("2020-01-01", "ns") + days[order] * np.timedelta64(1, "D")

    result = gr.fill_gaps(xarray.DataArray(given[order], {"time": dates}, ("time", "y", "x")))

    field = result.field.sortby("time").values
    assert np.isnan(field[0]).all()
    inside = [12, 25, 33, 40, 41, 50]
    others = np.setdiff1d(np.arange(60), inside)
    linear = np.apply_along_axis(lambda series: np.interp(days[inside], days[others], series), 0, truth[others])
    assert error_of(result, truth[order], np.isin(order, inside)[:, None, None]) < rms(linear - truth[inside]) + 0.1


def test_runs_lend_each_other_no_day(rng):
    given = cloudy(rng, weather(rng, (20, 12, 12), (3, 2, 2)))
    given[[4, 9]] = np.nan
    field = gr.fill_gaps([given[:10], given[10:]], time_axis=0).field
    assert np.isnan(field).any(axis=(1, 2)).nonzero()[0].tolist() == [9]


def test_time_weights_are_those_of_kriging():
    times, correlation = np.array([0, 1, 2.5, 3, 7.0]), Autocorrelation(4, 1.5)
    adjacent = Adjacent.of(times, np.array([9, 9, 0, 0, 9]), correlation)
    covariance = np.exp(-((np.abs(times[:, None] - times) / 4) ** 1.5))
    weights = np.linalg.solve(covariance[np.ix_([1, 4], [1, 4])], covariance[[1, 4], 2:4])
    np.testing.assert_allclose(adjacent.weights[:, 2:4], weights, atol=1e-6)


def test_a_mask_leaves_the_rest_alone(rng):
    truth = weather(rng)
    mask = np.indices(SHAPE[1:])[0] >= 5
    given = cloudy(rng, np.where(mask, truth, 5 * rng.standard_normal(SHAPE)))
    result = gr.fill_gaps(given, time_axis=0, mask=mask)
    np.testing.assert_array_equal(result.field[:, :5], given[:, :5])
    assert error_of(result, truth) < 0.3
    with pytest.raises(ValueError, match="mask is 0 or missing wherever"):
        gr.fill_gaps(given, time_axis=0, mask=0)


def test_variables_have_their_own_units_transforms_and_bounds(rng):
    truth = {"algae": 1e-3 * np.exp(weather(rng)), "ice": np.clip(weather(rng), 0, 1), "whole": weather(rng)}
    given = {name: values if name == "whole" else cloudy(rng, values) for name, values in truth.items()}

    result = gr.fill_gaps(given, time_axis=0, transform={"algae": "log"})

    assert result.field["algae"].min() > 0
    assert (result.field["ice"].min(), result.field["ice"].max()) == (0, 1)
    assert (result.expected_rmse["whole"], result.std["whole"].max(), result.was_filled["whole"].any()) == (0, 0, False)
    for name in ("algae", "ice"):
        is_filled = result.was_filled[name]
        errors = (result.field[name] - truth[name])[is_filled]
        assert rms(errors) < 0.5 * truth[name].std()
        assert result.expected_rmse[name] == pytest.approx(rms(errors), rel=0.35)
        assert 0.9 < np.mean(np.abs(errors) <= 1.96 * result.std[name][is_filled]) < 0.99


@pytest.mark.parametrize("shape", [SHAPE, (SHAPE[0], -1)])
def test_a_small_budget_changes_nothing(rng, shape):
    given = cloudy(rng, weather(rng))
    given[:, 3:12], given[:, 20:22] = np.nan, 1.0
    given = given.reshape(shape)
    small, free = (gr.fill_gaps(given, time_axis=0, memory=memory) for memory in ("300kB", None))
    np.testing.assert_allclose(small.field, free.field, atol=1e-9)
    np.testing.assert_allclose(small.std, free.std, atol=1e-9)


def test_the_validation_sample_keeps_to_the_budget(rng):
    truth = weather(rng, (100, 200, 200), (1, 3, 3)).astype("f4")
    given = cloudy(rng, truth)
    tracemalloc.start()
    try:
        result = gr.fill_gaps(given, 4, time_axis=0, memory="80MB")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 80e6
    assert result.expected_rmse == pytest.approx(error_of(result, truth), rel=0.2)


@pytest.mark.parametrize(
    ("file", "name", "share", "width", "most"),
    [("alboran_clouds.nc", "SST", 0.15, 10, 0.28), ("formats/Tstorm.cdf", "t", 0.4, 2, 1.9)],
)
def test_real_fields(data_dir, rng, file, name, share, width, most):
    truth = pytest.importorskip("xarray").load_dataset(data_dir / file, decode_times=False)[name]
    result = gr.fill_gaps(truth.copy(data=cloudy(rng, truth.values, share, width)))
    assert error_of(result, truth.values) < most
    assert result.expected_rmse == pytest.approx(error_of(result, truth.values), rel=0.2)
