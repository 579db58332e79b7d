"""What all placers promise."""

from dataclasses import replace

import numpy as np
import pytest

from gpurecon.placers import PLACERS, Candidates, Constraints
from tests.placers import oracles
from tests.placers.oracles import FREE

pytestmark = pytest.mark.parametrize("name", PLACERS)


@pytest.mark.parametrize("names", oracles.COMBINATIONS, ids="+".join)
def test_constraints_are_kept_below_at_and_above_the_rank_and_the_modes(among, rng, name, names):
    modes, constraints = oracles.of_rank(rng, 5, 40, 3), oracles.constrained(rng, 40, names)
    for count in (2, 3, 4, 5, 8):
        oracles.assert_admissible(PLACERS[name].place(among(modes), constraints, count), constraints, 40, count)


def test_constraints_are_kept_on_every_backend(put, rng, name):
    for number, names in enumerate(oracles.COMBINATIONS):
        probes, dtype = 1 + number % 3 // 2, oracles.DTYPES[(number + number // 4) % 4]
        modes, constraints = oracles.of_rank(rng, 4, 20 * probes, 3, dtype), oracles.constrained(rng, 20, names)
        modes[:, ::7] = 0
        sensors = PLACERS[name].place(Candidates(put(modes), probes), constraints, 5)
        oracles.assert_admissible(sensors, constraints, 20, 5)


def test_fewer_come_back_when_no_more_fit(put, among, rng, name):
    candidates, sites = among(put(oracles.orthonormal(rng, 3, 40))), np.arange(40)
    for constraints, most in [
        (Constraints(allowed=sites >= 35), 5),
        (Constraints(allowed=sites < 0), 0),
        (Constraints(allowed=sites < 0, existing=np.array([9, 2])), 2),
        (Constraints(positions=sites[None] // 10 * 1.0, min_distance=0.5), 4),
        (Constraints(positions=sites[None] * 1.0, min_distance=99), 1),
    ]:
        sensors = PLACERS[name].place(candidates, constraints, 7)
        oracles.assert_admissible(sensors, constraints, 40, 7)
        assert len(sensors) == most


@pytest.mark.parametrize("shape", [(1, 1), (1, 4), (6, 4)])
@pytest.mark.parametrize("scale", [0, 1])
def test_every_place_can_get_a_sensor(put, rng, name, shape, scale):
    sensors = PLACERS[name].place(Candidates(put(scale * rng.standard_normal(shape))), FREE, 6)
    assert sorted(sensors) == list(range(shape[1]))


def test_places_exactly_the_least_distance_apart_are_far_enough(put, rng, name):
    constraints = Constraints(positions=0.1 * np.arange(6)[None], min_distance=0.1)
    assert len(PLACERS[name].place(Candidates(put(rng.standard_normal((2, 6)))), constraints, 6)) == 6


@pytest.mark.parametrize("names", [[], oracles.NAMES], ids=["free", "constrained"])
def test_a_batch_equals_its_bases_one_by_one(put, rng, name, names):
    bases = np.stack([oracles.of_rank(rng, 4, 80, rank) for rank in (4, 3)])
    place, constraints = PLACERS[name].place, oracles.constrained(rng, 40, names)
    expected = [place(Candidates(modes, 2), constraints, 5).tolist() for modes in bases]
    assert place(Candidates(put(bases), 2), constraints, 5).tolist() == expected


def test_a_batch_ends_when_one_basis_runs_out(put, rng, name):
    constraints = replace(oracles.constrained(rng, 30, ["allowed"]), min_distance=0.4)
    place, bases = PLACERS[name].place, rng.standard_normal((3, 4, 30))
    singly = [place(Candidates(modes), constraints, 12) for modes in bases]
    shortest = min(map(len, singly))
    assert place(Candidates(put(bases)), constraints, 12).tolist() == [row[:shortest].tolist() for row in singly]


def test_the_table_says_which_placers_are_nested_and_heed_cost(rng, name):
    placer, candidates = PLACERS[name], Candidates(oracles.orthonormal(rng, 6, 200))
    sensors = placer.place(candidates, FREE, 9).tolist()
    assert (placer.place(candidates, FREE, 4).tolist() == sensors[:4]) == placer.is_nested
    cost = np.where(np.arange(200) == sensors[0], 1e3, 1.0)
    assert (placer.place(candidates, Constraints(cost=cost), 9).tolist() != sensors) == placer.has_gain


def test_only_the_seed_changes_a_placement(rng, name):
    place, modes = PLACERS[name].place, oracles.orthonormal(rng, 6, 200)
    first, again, other = (place(Candidates(modes, seed=seed), FREE, 9).tolist() for seed in (1, 1, 2))
    assert first == again
    assert (first != other) == (name in ("random", "kmeans"))
