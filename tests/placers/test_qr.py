import numpy as np
import pytest
import scipy.linalg
from hypothesis import given, settings
from hypothesis import strategies as st

from gpurecon.placers import Candidates, Constraints, qr
from tests.placers import oracles
from tests.placers.oracles import FREE


def geqp3_pivots(modes):
    return scipy.linalg.qr(modes, mode="r", pivoting=True)[1][: len(modes)].tolist()


@settings(max_examples=8)
@given(
    seed=st.integers(0, 999),
    n_modes=st.integers(1, 9),
    extra=st.integers(0, 99),
    dtype=st.sampled_from(oracles.DTYPES),
)
def test_pivots_are_those_of_geqp3(put, among, seed, n_modes, extra, dtype):
    modes = oracles.gaussian(np.random.default_rng(seed), (n_modes, n_modes + extra), dtype)
    assert qr(among(put(modes)), FREE, n_modes).tolist() == geqp3_pivots(modes)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("kind", oracles.KINDS)
def test_awkward_modes_give_the_pivots_of_geqp3(put, among, rng, kind, dtype):
    modes = oracles.shaped(rng, kind, 8, 300).astype(dtype)
    assert qr(among(put(modes)), FREE, 8).tolist() == geqp3_pivots(modes)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_a_few_huge_columns_do_not_hide_the_rest(put, among, rng, dtype):
    modes = oracles.gaussian(rng, (8, 100), dtype)
    modes[:, [5, 50]] *= 1e3 if dtype == "float32" else 1e8
    assert qr(among(put(modes)), FREE, 8).tolist() == geqp3_pivots(modes)


def test_each_basis_of_a_batch_gets_its_own_pivots(put, among, rng):
    bases = np.stack([oracles.shaped(rng, kind, 6, 120) for kind in oracles.KINDS])
    assert qr(among(put(bases)), FREE, 6).tolist() == [geqp3_pivots(modes) for modes in bases]


@pytest.mark.parametrize("dtype", oracles.DTYPES)
@pytest.mark.parametrize("rank", [3, 5])
def test_each_sensor_maximises_the_determinant_for_its_cost(put, among, rng, rank, dtype):
    modes = oracles.of_rank(rng, 5, 60, rank, dtype)
    for constraints in (FREE, oracles.constrained(rng, 60, oracles.NAMES)):
        sensors = qr(among(put(modes)), constraints, 9)
        assert len(sensors) == 9
        oracles.assert_greedy(sensors, oracles.volume_gains(modes), constraints, 60, 1e-3)


def test_a_batch_oversamples_each_basis_at_its_own_rank(put, among, rng):
    bases = np.stack([oracles.of_rank(rng, 5, 50, rank) for rank in (1, 3, 5)])
    for modes, sensors in zip(bases, qr(among(put(bases)), FREE, 8), strict=True):
        oracles.assert_greedy(sensors, oracles.volume_gains(modes), FREE, 50)


def test_a_place_is_scored_by_the_residuals_of_all_its_probes(put, among, rng):
    modes = oracles.orthonormal(rng, 8, 100)

    def gains(chosen, sites):
        seen = oracles.sampled(modes, 2, chosen).T
        residuals = modes - seen @ np.linalg.pinv(seen) @ modes
        return (residuals**2).reshape(16, 50).sum(axis=0)[sites]

    oracles.assert_greedy(qr(among(put(modes), probes=2), FREE, 4), gains, FREE, 50)


def test_spacing_holds_among_many_sites(put, rng):
    """From some thousands of sites on, only the runs of sites near a new sensor are looked at."""
    positions = np.indices((100, 100)).reshape(2, -1).astype(float)
    constraints = Constraints(positions=positions, min_distance=9.0)
    modes = rng.normal(size=(1, 10_000))
    sensors, priority = qr(Candidates(put(modes)), constraints, 60), np.abs(modes[0])
    for sensor in sensors:
        assert sensor == priority.argmax()
        priority[np.hypot(*(positions - positions[:, [sensor]])) < 9] = 0
    assert len(sensors) == 60
