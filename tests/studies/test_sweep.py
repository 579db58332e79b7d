"""Every cell of a sweep against `reconstruct`, which builds the same estimate and scores it point by point."""

import itertools

import numpy as np
import pytest

import gpurecon as gr
from gpurecon.placers import PLACERS, Placer
from tests.fields_for_tests import low_rank, smooth, with_spectrum


def by_name(values):
    return values if isinstance(values, dict) else {None: values}


def assert_cells_equal_reconstruct(data, n_modes, n_sensors, placers, rtol=1e-7, **options):
    result = gr.sweep(data, n_modes, n_sensors, placers, n_seeds=1, **options)
    for cell in np.ndindex(result.eps2.shape):
        case = {"placer": placers[cell[0]], "n_modes": n_modes[cell[1]], "n_sensors": n_sensors[cell[2]]}
        direct = gr.reconstruct(data, solver="l2", **case, **options)
        for name, rmse in by_name(direct.rmse).items():
            assert by_name(result.rmse)[name][cell] == pytest.approx(rmse, rel=rtol), case
        for name, coherence in by_name(gr.metrics.coherence(direct.model)).items():
            assert by_name(result.coherence)[name][cell] == pytest.approx(coherence, rel=rtol), case
        assert result.condition[cell] == pytest.approx(gr.metrics.condition_number(direct.model), rel=rtol), case
    return result


def first_rows(modes, n_sensors):
    return np.arange(n_sensors)


@pytest.fixture
def field(rng):
    return smooth(rng, 120, 50)[0]


@pytest.mark.parametrize("placer", [*PLACERS, first_rows])
def test_cells_equal_reconstruct(field, placer):
    assert_cells_equal_reconstruct(field, [6, 3], [4, 6, 11], [placer])


def test_more_sensors_than_the_rank(field):
    assert_cells_equal_reconstruct(field, [6], [20, 55, 60], ["deim", "qr", "variance"])


def test_on_every_backend(field, put):
    gappy = np.where(np.random.default_rng(1).random((120, 10)) < 0.2, np.nan, field[:, 40:])
    assert_cells_equal_reconstruct(put(field[:, :40]), [3, 6], [4, 9], ["deim", "qr"])
    test = put(np.hstack([gappy, field[:, 45:]]))
    assert_cells_equal_reconstruct(put(field[:, :40]), [5], [4, 9], ["deim"], test=test, weights=np.linspace(1, 2, 120))


@pytest.mark.parametrize(
    "options",
    [
        {"existing": [5, 50, 51]},
        {"allowed": np.arange(120) < 25},
        {"min_distance": 0.04, "coords": np.linspace(0, 1, 120)[:, None]},
        {"cost": np.linspace(1, 5, 120)},
        {"noise": np.linspace(0.01, 0.2, 120)},
        {"alpha": 0.05},
        {"center": False},
        {"weights": np.maximum(np.linspace(-1, 2, 120), 0), "existing": [0]},
    ],
    ids=lambda options: next(iter(options)),
)
def test_options_mean_what_they_do_in_fit(field, options):
    assert_cells_equal_reconstruct(field[:, :40], [5], [4, 7, 12], ["deim", "variance"], test=field[:, 40:], **options)


def test_variables_with_their_own_land_and_grids(rng, field):
    data = {"u": field.copy(), "v": 1e3 * smooth(rng, 120, 50)[0], "w": smooth(rng, 70, 50)[0]}
    data["u"][20:50] = np.nan
    assert_cells_equal_reconstruct(data, [4, 9], [5, 14], ["deim", "qr", "random"])


def test_gaps_are_left_out_of_the_errors(rng, field):
    field[rng.random(field.shape) < 0.1] = np.nan
    field[:, 7], field[3] = np.nan, np.nan
    result = assert_cells_equal_reconstruct(np.ma.masked_invalid(field), [3, 6], [1, 12], ["deim"])
    assert (result.eps2[:, :, 1] > 1).all()


def test_complex_fields(rng):
    data = with_spectrum(rng, (80, 30), 0.7 ** np.arange(15), complex)
    test = (data[:, :8] + data[:, 8:16]) / 2
    test[rng.random(test.shape) < 0.01] = np.nan
    assert_cells_equal_reconstruct(data, [3, 6], [4, 9], ["deim", "qr"], test=test)


def test_labelled_data_are_weighted_by_area(field):
    xarray = pytest.importorskip("xarray")
    coords = {"lat": np.linspace(-80, 80, 10), "lon": np.arange(12) * 30.0}
    data = xarray.DataArray(field.T.reshape(50, 10, 12), coords, ("time", "lat", "lon"))
    assert_cells_equal_reconstruct(data[:40], [4], [6, 9], ["qr", "kmeans"], test=data[40:])


@pytest.mark.parametrize(("dtype", "decades", "rtol"), [(np.float64, 10, 1e-4), (np.float32, 4.5, 1e-2)])
def test_small_errors_do_not_cancel(rng, dtype, decades, rtol):
    values = np.logspace(0, -decades, 12)
    data = with_spectrum(rng, (200, 40), values, dtype)
    result = assert_cells_equal_reconstruct(data, [11], [12], ["deim"], rtol)
    assert result.mse / result.eps2 == pytest.approx(values[-1] ** 2 / data.size, rel=rtol)


def test_ratios_follow_the_singular_values(rng):
    values = np.array([10, 5, 2, 1, 0.5, 0.2])
    result = gr.sweep(with_spectrum(rng, (90, 30), values), [1, 3, 5], [6, 90], ["qr"])
    left = np.array([(values[count:] ** 2).sum() for count in (1, 3, 5, 2)]) / (90 * 30)
    assert (result.k95, result.k99) == (2, 3)
    np.testing.assert_allclose(result.eps1, result.mse / left[-1])
    np.testing.assert_allclose(result.eps2, result.mse / left[:-1, None])
    # A sensor at every point is a full projection.
    np.testing.assert_allclose([result.eps2[0, :, 1], result.condition[0, :, 1]], 1)


def test_more_modes_than_the_rank(rng):
    with pytest.warns(UserWarning, match="rank 3"):
        result = gr.sweep(low_rank(rng, (60, 20), 3, offset=5), [2, 3, 8], [5], ["deim"])
    assert np.isnan(result.eps2[0, :, 0]).tolist() == [False, True, True]
    assert (result.rmse[0, 1:] < 1e-12).all()


def test_random_placement_over_seeds(field):
    result = gr.sweep(field, [4], [7], ["deim", "random"], n_seeds=3, seed=5)
    each = [gr.reconstruct(field, 7, n_modes=4, placer="random", solver="l2", seed=seed).rmse for seed in (5, 6, 7)]
    found = [values[1, 0, 0] for values in (result.least["rmse"], result.rmse, result.most["rmse"])]
    np.testing.assert_allclose(found, [min(each), np.mean(each), max(each)])
    assert result.least["eps2"][0] == result.eps2[0] == result.most["eps2"][0]


@pytest.mark.parametrize(("name", "placements"), [("deim", 1), ("variance", 1), ("qr", 2), ("kmeans", 6)])
def test_nested_placers_place_once_for_each_basis(field, monkeypatch, name, placements):
    calls, real = [], PLACERS[name]

    def counted(*arguments):
        calls.append(arguments)
        return real.place(*arguments)

    monkeypatch.setitem(PLACERS, name, Placer(counted, real.sees, real.has_gain, real.is_nested))
    gr.sweep(field, [3, 5], [4, 8, 12], [name])
    assert len(calls) == placements


@pytest.mark.parametrize("method", ["snapshots", "randomized"])
def test_defaults_span_the_papers_ranges(rng, method):
    result = gr.sweep(with_spectrum(rng, (400, 200), [10, 8, *[0.17] * 150]), method=method)
    assert (result.placers, result.k95, result.k99) == (("deim", "qr", "random"), 2, 94)
    assert (result.n_modes.tolist(), result.n_sensors.tolist()) == (list(range(2, 13, 2)), list(range(2, 25, 2)))


def test_defaults_stop_at_the_rank_and_at_what_fits(rng):
    data, coords = with_spectrum(rng, (40, 20), [10, 8, 1, 1, 1, 1]), np.arange(40.0)[:, None]
    result = gr.sweep(data, coords=coords, min_distance=5)
    assert result.n_modes.tolist() == [2, 4, 5]
    assert 4 <= result.n_sensors.max() <= 8
    assert np.isfinite(result.eps2).all()
    with pytest.raises(ValueError, match="min_distance=5"):
        gr.sweep(data, [2], [4, 12], coords=coords, min_distance=5)


def test_tables_hold_every_cell(field):
    pytest.importorskip("xarray")
    result = gr.sweep({"u": field, "v": field[::-1] ** 2}, [2, 4], [3, 5, 8], ["deim", "random"])
    dataset, table = result.to_xarray(), result.to_pandas()
    cells = list(itertools.product(["deim", "random"], [2, 4], [3, 5, 8]))
    assert list(table[["placer", "n_modes", "n_sensors"]].itertuples(index=False, name=None)) == cells
    np.testing.assert_array_equal(table.mse_v_most, result.most["mse"]["v"].ravel())
    np.testing.assert_array_equal(table.p_star, table.n_sensors / result.k95)
    assert dataset.eps2.sel(placer="random", n_modes=4, n_sensors=5) == result.eps2[1, 1, 1]
    assert f"{result.eps1[1, 1, 2]:.3g}" in repr(result).splitlines()[-1]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"n_modes": []}, ValueError, "one or more"),
        ({"n_modes": [2, 2]}, ValueError, "each once"),
        ({"n_sensors": [2.5]}, ValueError, "whole number"),
        ({"n_sensors": [3, 500]}, ValueError, "only 120 fit"),
        ({"n_sensors": [1, 5], "existing": [1, 2]}, ValueError, "existing"),
        ({"placers": ["diem"]}, ValueError, "did you mean 'deim'"),
        ({"placers": ["qr", "qr"]}, ValueError, "name of its own"),
        ({"n_seeds": 0}, ValueError, "n_seeds"),
        ({"placer": "qr"}, TypeError, "no option 'placer'"),
        ({"test": np.full((120, 3), np.nan)}, ValueError, "nothing to score"),
        ({"test": np.full((120, 3), -999.0)}, ValueError, "marker"),
        ({"test": np.full((120, 3), np.inf)}, ValueError, "infinite"),
    ],
)
def test_bad_input(field, options, error, message):
    with pytest.raises(error, match=message):
        gr.sweep(field, **options)


def test_no_curve_is_lost_to_another_placer_of_its_name(rng):
    placers = [lambda *_: [0, 1], lambda *_: [2, 3]]
    with pytest.raises(ValueError, match="each with a name of its own"):
        gr.sensor_curve(rng.normal(size=(20, 12)), 2, placers=placers)
