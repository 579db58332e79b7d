import numpy as np
import pytest
from scipy.cluster.vq import kmeans2, vq

from gpurecon.placers import Candidates, Constraints, kmeans
from tests.placers import oracles
from tests.placers.oracles import FREE

SIZES = [50, 40, 30, 20]
LABELS = np.repeat(np.arange(4), SIZES)


def clusters(rng, n_features, dtype="float64"):
    """Four tight clusters of falling size, and the member nearest the mean of each."""
    points = 30 * oracles.gaussian(rng, (n_features, 4), dtype)[:, LABELS]
    points += oracles.gaussian(rng, points.shape, dtype)
    means = [points[:, label == LABELS].mean(axis=1, keepdims=True) for label in range(4)]
    return points, [np.linalg.norm(points - mean, axis=0).argmin() for mean in means]


@pytest.mark.parametrize("dtype", oracles.DTYPES)
@pytest.mark.parametrize("probes", [1, 2])
def test_without_positions_the_rows_of_the_modes_are_clustered(put, rng, probes, dtype):
    points, middles = clusters(rng, 6, dtype)
    modes = np.hstack(np.split(points, probes))
    assert kmeans(Candidates(put(modes), probes), FREE, 4).tolist() == middles


@pytest.mark.parametrize("origin", [0, 1e9])
def test_positions_are_clustered_wherever_their_origin_is(put, rng, origin):
    points, middles = clusters(rng, 3)
    modes = put(oracles.gaussian(rng, (2, len(LABELS)), "float32"))
    assert kmeans(Candidates(modes), Constraints(positions=points + origin), 4).tolist() == middles


def test_an_existing_sensor_stands_for_its_cluster(put, rng):
    points, middles = clusters(rng, 6)
    sensors = kmeans(Candidates(put(points)), Constraints(existing=np.array([55])), 4)
    assert sensors.tolist() == [55, middles[0], *middles[2:]]


def test_an_existing_sensor_does_not_move(put):
    # With one centre held at 0 the other settles at 2/3 of the line; two free ones would settle at 1/4 and 3/4.
    sensors = kmeans(Candidates(put(np.arange(301.0)[None])), Constraints(existing=np.array([0])), 2)
    assert abs(sensors[1] - 200) <= 1


def test_a_closed_centre_gives_way_to_the_nearest_open_place(put, rng):
    points, middles = clusters(rng, 6)
    allowed = ~np.isin(np.arange(len(LABELS)), middles)
    distances = np.linalg.norm(points - points[:, :50].mean(axis=1, keepdims=True), axis=0)
    assert kmeans(Candidates(put(points)), Constraints(allowed), 4)[0] == np.argsort(distances)[1]


def test_centres_from_a_sample_cover_the_places_as_well_as_scipy(rng):
    positions = rng.uniform(size=(2, 12_000))
    sensors = kmeans(Candidates(np.ones((1, 12_000))), Constraints(positions=positions), 40)
    centres = (positions.T[sensors], kmeans2(positions.T, positions.T[:40], iter=50)[0])
    ours, theirs = ((vq(positions.T, points)[1] ** 2).sum() for points in centres)
    assert ours < 1.1 * theirs
