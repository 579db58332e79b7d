import numpy as np
import pytest
from scipy.spatial.distance import pdist

import gpurecon as gr
from gpurecon.placers import PLACERS
from tests.fields_for_tests import rms, smooth


@pytest.mark.parametrize("placer", PLACERS)
def test_allowed(rng, placer):
    X, allowed = rng.normal(size=(100, 10)), np.arange(100) >= 50
    for count in (5, 15, 50):
        sensors = gr.fit(X, count, placer=placer, allowed=allowed).sensors
        assert len(set(sensors)) == count
        assert allowed[sensors].all()
    with pytest.raises(ValueError, match="only 50 fit: 50 of the 100 points are allowed"):
        gr.fit(X, 51, placer=placer, allowed=allowed)


@pytest.mark.parametrize("placer", ["variance", "deim", "qr"])
def test_existing_come_first_and_are_known(put, rng, placer):
    X = smooth(rng, length=0.04)[0]
    existing = gr.fit(X, 13, placer=placer).sensors[:3] ^ 1
    sensors = gr.fit(put(X), 13, placer=placer, existing=existing).sensors
    assert (sensors[:3] == existing).all()
    assert np.abs(sensors[3:, None] - existing).min() > 4


def test_the_network_one_has(rng):
    X = smooth(rng, 300, 300)[0]
    existing = np.arange(10, 300, 25)
    model = gr.fit(X[:, :100], 12, existing=existing, allowed=np.zeros(300, bool))
    assert (model.sensors == existing).all()
    assert model.expected_rmse == pytest.approx(rms(model.predict(X[existing, 100:]) - X[:, 100:]), rel=0.2)


@pytest.mark.parametrize("placer", PLACERS)
def test_all_together(put, rng, placer):
    X, x = smooth(rng, 2400, 25, length=0.03)
    allowed = (np.arange(2400) // 240) % 3 > 0
    options = {"coords": x, "allowed": allowed, "existing": [0, 1], "min_distance": 0.03, "placer": placer}
    options |= {"cost": 1 + x[:, 0]} if PLACERS[placer].has_gain else {}
    sensors = gr.fit(put(X), 12, **options).sensors
    assert list(sensors[:2]) == [0, 1]
    assert allowed[sensors[2:]].all()
    assert pdist(x[sensors[1:]]).min() >= 0.03
    with pytest.raises(ValueError, match=r"n_sensors=60, but only \d\d fit"):
        gr.fit(put(X), 60, **options)
    assert 12 < len(gr.fit(put(X), **options).sensors) < 60


def test_cost_divides_the_gain(rng):
    X = smooth(rng)[0]
    assert (gr.fit(X, 6, cost=np.where(np.arange(300) < 150, 1e6, 1)).sensors >= 150).all()
    assert (gr.fit(X, 6, cost=np.full(300, 7)).sensors == gr.fit(X, 6).sensors).all()


def test_spacing_and_existing_on_the_sphere(rng):
    X, longitude = smooth(rng, 200, 40)[0], (np.linspace(170, 190, 200) + 180) % 360 - 180
    coords = {"lat": np.zeros(200), "lon": longitude}
    model = gr.fit(X, 6, coords=coords, min_distance=250, existing={"lat": [0.1], "lon": [180.0], "name": ["Buoy"]})
    assert pdist(longitude[model.sensors, None] % 360).min() * 111.195 >= 250
    table = model.sensor_table()
    assert list(table["name"][:2]) == ["Buoy", "S02"]
    assert table["moved_km"][0] == pytest.approx(111.195 * np.hypot(0.1, 10 / 199), rel=1e-3)
    np.testing.assert_array_equal(table["lon"], [180, *longitude[model.sensors[1:]]])
