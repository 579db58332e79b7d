import numpy as np
import pytest

from gpurecon.backend import namespace, to_host
from gpurecon.placers import Candidates, Constraints
from gpurecon.placers.custom import custom
from tests.placers import oracles
from tests.placers.oracles import FREE


def highest(modes, n_sensors):
    return namespace(modes).argsort(-modes[:, 0])[:n_sensors]


def test_it_sees_the_open_places_with_all_their_probes(put, rng):
    modes, seen = rng.standard_normal((3, 12)), []
    constraints = Constraints(allowed=np.arange(6) != 1, existing=np.array([4]))

    def choose(rows, n_sensors):
        seen.append((to_host(rows), n_sensors))
        return [3, 1]

    assert custom(choose, Candidates(put(modes), probes=2), constraints, 3).tolist() == [4, 5, 2]
    ((rows, n_sensors),) = seen
    assert n_sensors == 2
    np.testing.assert_array_equal(rows, [modes[:, [site, site + 6]].ravel() for site in (0, 2, 3, 5)])


@pytest.mark.parametrize("count", [2, 12, 40])
def test_every_combination_of_constraints_is_kept(put, rng, count):
    modes = rng.standard_normal((2, 40))
    for names in (names for names in oracles.COMBINATIONS if "cost" not in names):
        constraints = oracles.constrained(rng, 40, names)
        sensors = custom(highest, Candidates(put(modes)), constraints, count)
        oracles.assert_admissible(sensors, constraints, 40, count)
        oracles.assert_greedy(sensors, lambda chosen, sites: modes[0, sites], constraints, 40)


def test_it_is_asked_for_each_basis_of_a_batch(put, rng):
    bases = rng.standard_normal((3, 2, 10))
    assert custom(highest, Candidates(put(bases)), FREE, 4).tolist() == np.argsort(-bases[:, 0])[:, :4].tolist()


@pytest.mark.parametrize("picks", [[0, 1], [0, 1, 2, 3], [0, 1, 1], [0.0, 1.0, 2.0], [[0, 1, 2]], [True] * 3, None])
def test_anything_but_distinct_integers_is_refused(put, picks):
    with pytest.raises(ValueError, match="must return 3 distinct integers; it returned"):
        custom(lambda modes, n_sensors: picks, Candidates(put(np.eye(5))), FREE, 3)


@pytest.mark.parametrize("picks", [[0, 1, 4], [-1, 0, 1]])
def test_rows_out_of_range_are_refused(put, picks):
    with pytest.raises(ValueError, match="rows from 0 to 3; it returned"):
        custom(lambda modes, n_sensors: picks, Candidates(put(np.eye(5))), Constraints(np.arange(5) > 0), 3)
