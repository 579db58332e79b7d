import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import lu_factor

from gpurecon.placers import Candidates, Constraints, deim
from tests.placers import oracles
from tests.placers.oracles import FREE


def getrf_pivots(modes):
    order = np.arange(modes.shape[1])
    for step, other in enumerate(lu_factor(modes.T)[1]):
        order[[step, other]] = order[[other, step]]
    return order[: len(modes)].tolist()


@settings(max_examples=10)
@given(seed=st.integers(0, 999), n_modes=st.integers(1, 14), extra=st.integers(0, 60), single=st.booleans())
def test_pivots_are_those_of_getrf(put, among, seed, n_modes, extra, single):
    modes = oracles.gaussian(np.random.default_rng(seed), (n_modes, n_modes + extra), "f4" if single else "f8")
    assert deim(among(put(modes)), FREE, n_modes).tolist() == getrf_pivots(modes)


@pytest.mark.parametrize("kind", oracles.KINDS)
def test_awkward_modes_give_the_pivots_of_getrf(put, among, rng, kind):
    modes = oracles.shaped(rng, kind, 12, 300)
    assert deim(among(put(modes)), FREE, 12).tolist() == getrf_pivots(modes)
    assert deim(among(put(modes)), FREE, 7).tolist() == getrf_pivots(modes[:7])


def test_sensors_are_those_of_pymor(put, among, rng):
    pymor_ei = pytest.importorskip("pymor.algorithms.ei")
    space = pytest.importorskip("pymor.vectorarrays.numpy").NumpyVectorSpace
    modes = oracles.orthonormal(rng, 12, 90)
    expected = pymor_ei.deim(space.from_numpy(modes.T), pod=False)[0]
    assert deim(among(put(modes)), FREE, 12).tolist() == expected.tolist()


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_each_sensor_has_the_largest_residual_for_its_cost(put, among, rng, dtype):
    modes = oracles.orthonormal(rng, 8, 50, dtype)
    for names in [[], ["cost"], ["allowed", "min_distance"], oracles.NAMES]:
        constraints = oracles.constrained(rng, 50, names)
        # Installed sensors that see the first modes well pin just those.
        modes[:2, constraints.existing] = np.eye(2)[:, : len(constraints.existing)]
        sensors = deim(among(put(modes)), constraints, 8)
        oracles.assert_greedy(sensors, oracles.interpolation_gains(modes), constraints, 50)


@pytest.mark.parametrize("dtype", oracles.DTYPES)
@pytest.mark.parametrize("rank", [4, 7])
def test_past_the_rank_each_sensor_maximises_the_determinant(put, among, rng, rank, dtype):
    modes = oracles.of_rank(rng, 7, 50, rank, dtype)
    sensors = deim(among(put(modes)), FREE, 11)
    assert len(sensors) == 11
    oracles.assert_greedy(sensors[:rank], oracles.interpolation_gains(modes), FREE, 50, 1e-3)
    oracles.assert_greedy(sensors, oracles.volume_gains(modes), Constraints(existing=sensors[:rank]), 50, 1e-3)


def test_a_place_is_scored_over_all_its_probes(put):
    modes = np.array([[3.0, 2.5, 0.0, 0.0, 2.5, 1.0]])
    assert deim(Candidates(put(modes), probes=2), FREE, 1).tolist() == [1]


@pytest.mark.parametrize("fault", ["zero", "repeated"])
def test_a_dependent_mode_does_not_cost_rank(put, among, rng, fault):
    modes = oracles.orthonormal(rng, 8, 60)
    modes[2] = 0 if fault == "zero" else modes[0] - 2 * modes[1]
    sensors = deim(among(put(modes)), FREE, 8)
    assert sensors[:2].tolist() == getrf_pivots(modes[:2])
    assert np.linalg.matrix_rank(modes[:, sensors[:7]], tol=1e-3) == 7
