"""On a large field the variance placer chooses among preselected sites, and does as well as among all."""

import numpy as np
import pytest

import gpurecon as gr
from gpurecon.selection.preselection import Preselection

N_POINTS, N_TRAIN = 8_000, 230


@pytest.fixture
def preselected(monkeypatch):
    """Makes small fields count as large, and lists the sites of each preselection."""
    used, at = [], Preselection.at
    monkeypatch.setattr(Preselection, "fewest_rows", 0)
    monkeypatch.setattr(Preselection, "n_stretches", 400)
    monkeypatch.setattr(Preselection, "at", lambda self, sites: used.append(sites) or at(self, sites))
    return used


@pytest.fixture(scope="module")
def ocean():
    """A tenth of its points are noisy."""
    X, rng = gr.datasets.synthetic_ocean(N_POINTS, 300), np.random.default_rng(0)
    return X + (rng.random((N_POINTS, 1)) < 0.1) * rng.standard_normal(X.shape, np.float32)


def among_all(monkeypatch, *args, **options):
    with monkeypatch.context() as patch:
        patch.setattr(Preselection, "fewest_rows", 10**9)
        return gr.fit(*args, **options)


def test_the_error_is_that_of_a_search_of_all_sites(preselected, monkeypatch, ocean, put):
    train, test = ocean[:, :N_TRAIN], ocean[:, N_TRAIN:]
    model = gr.fit(put(train), 20)
    assert len(preselected[0]) < N_POINTS / 7
    assert model.score(put(test)).rmse < 1.02 * among_all(monkeypatch, train, 20).score(test).rmse


@pytest.mark.parametrize("factor", [1e-15, 1e15, 1j])
def test_units_and_phase_do_not_move_the_sensors(preselected, ocean, factor):
    expected, found = (gr.fit(ocean[:, :N_TRAIN] * own, 6).sensors for own in (1, factor))
    assert (len(preselected), found.tolist()) == (2, expected.tolist())


def test_with_every_site_preselected_the_sensors_are_the_same(preselected, monkeypatch, ocean, rng):
    """Two variables, one with land, and weights, noise and constraints."""
    monkeypatch.setattr(Preselection, "n_stretches", N_POINTS)
    u, v = np.split(ocean[:, :N_TRAIN].astype(float), 2)
    v[:700] = np.nan
    options = {
        "weights": rng.uniform(1, 2, len(u)),
        "noise": {"u": 0.1, "v": 0.3},
        "allowed": np.arange(len(u)) % 3 > 0,
        "existing": [3, 900],
    }
    found = gr.fit({"u": u, "v": v}, 8, **options)
    assert preselected
    assert found.sensors.tolist() == among_all(monkeypatch, {"u": u, "v": v}, 8, **options).sensors.tolist()


def test_a_few_allowed_sites_are_all_kept(preselected, ocean):
    allowed = np.arange(N_POINTS) % 800 == 7
    assert sorted(gr.fit(ocean, 10, allowed=allowed).sensors) == np.flatnonzero(allowed).tolist()
    assert preselected


def test_a_faint_patch_of_fine_structure_is_seen(preselected, rng):
    """Its modes come after the 200 that are formed everywhere."""
    courses = np.linalg.qr(rng.normal(size=(300, 230)))[0].T
    X = rng.normal(size=(N_POINTS, 200)) @ courses[:200]
    X[5000:5040] += 4 * rng.normal(size=(40, 30)) @ courses[200:]
    assert gr.fit(X, 10).basis.modes.shape[1] == 200
    assert np.isin(np.arange(5000, 5040), preselected[0]).all()


def test_streamed_from_a_file(preselected, ocean, tmp_path):
    np.save(tmp_path / "ocean.npy", ocean)
    found = gr.fit(np.load(tmp_path / "ocean.npy", mmap_mode="r"), 6, memory="20MB")
    assert found.sensors.tolist() == gr.fit(ocean, 6).sensors.tolist()
    assert len(preselected) == 2


@pytest.mark.parametrize("size", [12, 600])
@pytest.mark.parametrize("is_output", [False, True])
def test_a_focus_is_served_as_well_as_from_all_sites(preselected, monkeypatch, ocean, size, is_output):
    box, train, test = abs(np.arange(N_POINTS) - 3000) < size // 2, ocean[:, :N_TRAIN], ocean[:, N_TRAIN:]
    options = {"outputs": {"box": box}, "focus": "box"} if is_output else {"focus": box}

    def error(model):
        missed = (model.predict(model.measure(test), check=False) - test)[box]
        return np.sqrt(np.mean((missed.mean(axis=0) if is_output else missed) ** 2))

    assert error(gr.fit(train, 5, **options)) < 1.15 * error(among_all(monkeypatch, train, 5, **options))
    assert preselected


@pytest.mark.parametrize("options", [{"candidates": np.arange(5, 4000, 99)}, {"measured": "taps"}])
def test_few_sites_give_the_same_sensors(preselected, monkeypatch, ocean, options, put):
    data = {"taps": ocean[::40], "u": ocean} if "measured" in options else {"u": ocean}
    found = gr.fit({name: put(values) for name, values in data.items()}, 5, time_axis=1, **options)
    assert preselected
    assert found.sensors.tolist() == among_all(monkeypatch, data, 5, time_axis=1, **options).sensors.tolist()


@pytest.mark.parametrize("options", [{"cost": 1 + np.arange(N_POINTS)}, {"min_distance": 900}])
def test_prices_and_spacing_need_all_sites(preselected, ocean, options):
    assert len(gr.fit(ocean, 4, coords=np.arange(N_POINTS), **options).sensors) == 4
    assert not preselected
