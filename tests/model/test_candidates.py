"""Choosing among listed sites, and pruning a network."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import gpurecon as gr
from gpurecon.placers import Constraints
from gpurecon.placers.short_list import ShortList
from gpurecon.selection import removals
from tests.fields_for_tests import rms, smooth


def left_over(covariance, targets, rows, noise):
    across = targets @ covariance[:, rows]
    gain = np.linalg.solve(covariance[np.ix_(rows, rows)] + noise * np.eye(len(rows)), across.conj().T)
    return np.vdot(targets, targets @ covariance).real - np.sum(across.T * gain).real


@pytest.mark.parametrize("has_focus", [False, True])
def test_five_of_fifteen_are_the_best_five(rng, has_focus, put):
    field, _ = smooth(rng, n_points=120, n_times=100, length=0.15)
    sites, box = rng.choice(120, 15, replace=False), np.arange(120) < 70
    options = {"outputs": {"box": box}, "focus": "box"} if has_focus else {}
    model = gr.fit(put(field), 5, candidates=sites, noise=0.1, n_modes=99, **options)
    targets = box[None, :] / 70 if has_focus else np.eye(120)
    covariance, fives = np.cov(field), np.array([model.sensors, *combinations(sites, 5)])
    gram, pairs = covariance @ targets.T @ targets @ covariance, (fives[:, :, None], fives[:, None, :])
    explained = np.linalg.solve(covariance[pairs] + 0.01 * np.eye(5), gram[pairs]).trace(axis1=1, axis2=2)
    errors = np.trace(targets @ covariance @ targets.T) - explained
    assert errors[0] <= 1.001 * errors.min()


@pytest.mark.parametrize("kind", [float, complex])
@pytest.mark.parametrize("probes", [1, 2])
def test_no_swap_improves_a_longer_list(rng, probes, kind):
    size = 26 * probes
    root = rng.normal(size=(size + 3, 30)) + (1j * rng.normal(size=(size + 3, 30)) if kind is complex else 0)
    covariance, targets = root @ root.conj().T, np.eye(size + 3)[size:]
    short_list = ShortList.of(covariance[:size, :size], covariance[size:, :size], np.array([0.5]), probes)

    def error(sites):
        return left_over(covariance, targets, [site + 26 * probe for site in sites for probe in range(probes)], 0.5)

    constraints = Constraints(np.arange(26) != 9, np.array([4]), np.arange(26.0)[None, :], 1.5)
    best = short_list.best(np.array([4, 0, 2, 6, 8, 10, 12, 14]), constraints).tolist()
    assert best[0] == 4
    assert 9 not in best
    assert np.diff(np.sort(best)).min() > 1
    for goes in best[1:]:
        rest = [site for site in best if site != goes]
        assert error(rest) >= error(best[:-1]) * (1 - 1e-9)
        comers = [site for site in range(26) if site != 9 and np.abs(np.array(rest) - site).min() > 1]
        assert min(error([*rest, site]) for site in comers) >= error(best) * (1 - 1e-6)


@pytest.fixture
def network(rng):
    field, x = smooth(rng, n_times=900)
    return field, x, pd.DataFrame({"name": [f"M{n}" for n in range(24)], "x": np.linspace(0.011, 0.987, 24)})


def test_the_table_tells_what_each_removal_costs(network, tmp_path, put):
    field, x, moorings = network
    options = {"coords": x, "outputs": {"left": x[:, 0] < 0.5}, "focus": "left", "noise": 0.02}
    gr.fit(put(field[:, :200]), 6, candidates=moorings, existing=["M23"], **options).save(tmp_path / "model.npz")
    model = gr.load(tmp_path / "model.npz")
    table = model.sensor_table()
    assert table["status"].tolist() == ["kept"] * 6 + ["removed"] * 18
    assert table["name"][:6].tolist() == model.sensor_names
    assert model.sensor_names[0] == "M23"
    np.testing.assert_array_equal(table.set_index("name").loc[moorings["name"], "x"], moorings["x"])
    assert table["rmse_after_left"][6] == pytest.approx(model.expected_rmse["left"])
    for count in (8, 12, 23):
        trial = gr.fit(field[:, :200], count, existing=table["index"][:count].to_numpy(), **options)
        assert table["rmse_after_left"][count] == pytest.approx(trial.expected_rmse["left"], rel=0.3)
    model.export_sensors(tmp_path / "sensors.csv")
    for pruned in (table, tmp_path / "sensors.csv"):
        assert gr.fit(field[:, :200], 6, existing=pruned, coords=x).sensor_names == model.sensor_names


def test_pruning_beats_chance(network, rng):
    field, x, moorings = network

    def error(**options):
        model = gr.fit(field[:, :200], 8, coords=x, outputs={"left": x[:, 0] < 0.5}, focus="left", **options)
        return rms(model.predict_outputs(field[model.sensors, 200:])["left"] - field[:150, 200:].mean(axis=0))

    assert error(candidates=moorings) < min(error(existing=moorings.sample(8, random_state=n)) for n in range(8))


@pytest.mark.parametrize("placer", ["variance", "tapered", "deim", "qr", "mcn", "random", "kmeans"])
def test_every_placer_keeps_to_the_list_and_the_constraints(network, placer):
    field, x, moorings = network
    options = {"coords": x, "allowed": x[:, 0] > 0.2, "min_distance": 0.06, "existing": {"x": [0.1], "name": ["old"]}}
    table = gr.fit(field[:, :100], 5, candidates=moorings.set_index("name"), placer=placer, **options).sensor_table()
    assert table["status"].tolist() == ["kept"] + ["new"] * 4 + ["removed"] * 20
    assert set(table["name"]) == {"old", *moorings["name"]}
    assert table["x"][1:5].min() > 0.2
    assert np.diff(np.sort(table["x"][:5])).min() > 0.06


def test_cost_and_a_long_list(rng):
    field, x = smooth(rng, n_points=1500)
    sites, cost = np.arange(0, 1500, 2), np.where(np.arange(1500) % 4, 1, 1e6)
    for listed in (sites, sites[::15]):
        model = gr.fit(field, 5, candidates=listed, cost=cost, coords=x)
        assert (model.sensors % 4 == 2).all()
        assert len(model.sensor_table()) == (5 if len(listed) > 600 else 50)


def test_the_map_marks_each_site(network):
    figure = pytest.importorskip("matplotlib.figure").Figure()
    field, x, moorings = network
    ax = gr.plot.sensors(gr.fit(field[:, :99], 5, candidates=moorings, existing=[0], coords=x), ax=figure.add_subplot())
    assert {one.get_label(): len(one.get_offsets()) for one in ax.collections} == {"new": 4, "kept": 1, "removed": 20}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"candidates": []}, "candidates is empty"),
        ({"candidates": [1, 2]}, "only 2 fit: 2 of the 2 listed sites"),
        ({"candidates": [1, 2, 2, 3]}, "more than once"),
        ({"candidates": {"x": [0.1, 0.5, 0.9], "name": list("ABC")}, "existing": ["D"]}, "no station is called so"),
        (
            {"candidates": {"x": [0.1, 0.5], "name": list("AB")}, "existing": {"x": [0.9], "name": ["A"]}},
            "different places",
        ),
        (
            {"candidates": {"x": [0.1, 0.5], "name": list("AB")}, "existing": {"x": [0.9], "name": ["a "]}},
            "different places",
        ),
    ],
)
def test_mistakes_get_clear_errors(network, options, words):
    with pytest.raises(ValueError, match=words):
        gr.fit(network[0][:, :50], 3, coords=network[1], **options)


def test_the_table_counts_the_history(rng):
    """A random signal drifts along a line, so a sensor's past tells all that is downstream of it."""
    signal = np.convolve(rng.normal(size=350), np.hanning(6), "valid")
    field = np.lib.stride_tricks.sliding_window_view(signal, 32)[:, ::-1].T
    options = {"time_axis": 1, "history": 6, "noise": 0.1}
    model = gr.fit(field, 2, candidates=np.arange(0, 32, 3), **options)
    table = model.sensor_table()
    assert table["rmse_after"][2] == pytest.approx(model.expected_rmse)
    for count in (4, 6, 9):
        trial = gr.fit(field, count, existing=table["index"][:count].to_numpy(), **options)
        assert table["rmse_after"][count] == pytest.approx(trial.expected_rmse, rel=0.15)


@pytest.mark.parametrize("options", [{}, {"solver": "l2"}, {"noise": 0.3}])
def test_a_long_list_gets_the_errors_of_every_removal_from_a_few_fits(put, monkeypatch, options):
    field = put(gr.datasets.synthetic_ocean(600, 60))
    found = []
    for most_gone in (0, 1000):
        monkeypatch.setattr(removals, "_MOST_GONE", most_gone)
        monkeypatch.setattr(removals, "_MOST_FITS", 12)
        found.append(gr.fit(field, 8, candidates=np.arange(0, 600, 17), **options).sensor_table()["rmse_after"][8:])
    assert len(found[0]) == 28
    np.testing.assert_allclose(*found, rtol=0.1)
