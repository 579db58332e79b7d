import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpurecon.placers import Candidates, Constraints, mcn
from gpurecon.placers.candidates import Shortlists
from gpurecon.placers.condition_number import ConditionNumber
from tests.placers import oracles
from tests.placers.oracles import FREE

# So that the bounds decide even among few sites.
NARROW = Shortlists(first_round=1)


def assert_equals_brute_force(put, modes, count, probes=1, constraints=FREE):
    sensors, n_sites = (
        mcn(Candidates(put(modes), probes, shortlists=NARROW), constraints, count),
        modes.shape[1] // probes,
    )
    oracles.assert_admissible(sensors, constraints, n_sites, count)
    tolerance = 1e-8 if np.finfo(modes.dtype).bits == 64 else 1e-5
    oracles.assert_greedy(sensors, oracles.conditioning_gains(modes, probes), constraints, n_sites, tolerance)
    return sensors


@pytest.mark.parametrize("probes", [1, 2, 3])
@settings(max_examples=6)
@given(
    seed=st.integers(0, 999),
    n_modes=st.integers(2, 6),
    lack=st.integers(0, 1),
    dtype=st.sampled_from(oracles.DTYPES),
    names=st.sampled_from([names for names in oracles.COMBINATIONS if "cost" not in names]),
)
def test_equals_brute_force(put, probes, seed, n_modes, lack, dtype, names):
    rng = np.random.default_rng(seed)
    modes = oracles.of_rank(rng, n_modes, 50 * probes, n_modes - lack, dtype)
    assert_equals_brute_force(put, modes, n_modes // probes + 3, probes, oracles.constrained(rng, 50, names))


@pytest.mark.parametrize("probes", [1, 2])
@pytest.mark.parametrize("kind", ["smooth", "flat", "scaled points"])
def test_equals_brute_force_on_awkward_modes(put, rng, kind, probes):
    assert_equals_brute_force(put, oracles.shaped(rng, kind, 4, 120), 6, probes)


@pytest.mark.parametrize("probes", [1, 2])
def test_equals_brute_force_where_eigenvalues_coincide(put, probes):
    fourier = np.exp(2j * np.pi * np.outer(np.arange(4), np.arange(24)) / 24)
    for modes in (fourier, np.tile(np.eye(4), 5)):
        assert_equals_brute_force(put, modes, 6, probes)


def test_a_wall_of_zeros_wins_only_once_the_rank_is_full(put, rng):
    modes = np.hstack(
        [np.zeros((3, 20)), oracles.orthonormal(rng, 3, 3) * [1, 1.01, 1.02], rng.normal(size=(3, 5)) / 9]
    )
    sensors = assert_equals_brute_force(put, modes, 14)
    assert (sensors[:3] >= 20).all()
    assert (sensors[-4:] < 20).all()


def test_a_zero_row_is_never_first(put, rng):
    modes = rng.uniform(1, 2, (5, 20))
    modes[:, :3] = 0
    sensors = assert_equals_brute_force(put, modes, 6, constraints=Constraints(existing=np.array([1])))
    assert np.linalg.matrix_rank(modes[:, sensors]) == 5


def test_probes_that_repeat_each_other_gain_one_rank_at_a_time(put, rng):
    modes = oracles.orthonormal(rng, 4, 40)
    assert_equals_brute_force(put, np.hstack([modes, 2 * modes]), 6, probes=2)


@pytest.mark.parametrize("probes", [1, 2])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("kind", ["smooth", "wall", "fading"])
def test_ties_leave_few_places_to_judge_exactly(monkeypatch, rng, kind, dtype, probes):
    judged, exact = [], ConditionNumber.exact
    monkeypatch.setattr(ConditionNumber, "exact", lambda self, few: judged.append(few.n_sites) or exact(self, few))
    envelope = {"smooth": 1, "wall": np.arange(2000) >= 1000, "fading": np.logspace(0, -9, 2000)}[kind]
    modes = oracles.shaped(rng, "smooth", 4, 2000 * probes) * np.tile(envelope, probes if kind != "smooth" else 1)
    assert len(mcn(Candidates(modes.astype(dtype), probes, shortlists=NARROW), FREE, 12)) == 12
    # Half of the 2,000 places tie or nearly tie. Brackets, for several probes, are coarser than Ritz values.
    assert sum(judged) / 12 < (40 if probes == 1 else 200)


@pytest.mark.parametrize("unit", [2.0**-30, 2.0**30])
def test_the_unit_of_the_modes_does_not_matter(put, rng, unit):
    assert_equals_brute_force(put, unit * oracles.orthonormal(rng, 4, 60, "float32"), 6)
