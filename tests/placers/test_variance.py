import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpurecon.placers import Candidates, greedy, variance
from gpurecon.placers.variance import variance_on_covariance
from tests.placers import oracles
from tests.placers.oracles import FREE

SPREAD = np.geomspace(10, 1, 6)


@pytest.mark.parametrize("is_noisy", [False, True])
@settings(max_examples=8)
@given(
    seed=st.integers(0, 999),
    dtype=st.sampled_from(oracles.DTYPES),
    probes=st.integers(1, 2),
    names=st.sampled_from(oracles.COMBINATIONS),
)
def test_each_sensor_removes_the_most_variance_for_its_cost(put, is_noisy, seed, dtype, probes, names):
    rng = np.random.default_rng(seed)
    modes, constraints = oracles.orthonormal(rng, 6, 30 * probes, dtype), oracles.constrained(rng, 30, names)
    noise = rng.uniform(0.1, 1, 30 * probes) if is_noisy else None
    sensors = variance(Candidates(put(modes), probes, put(SPREAD), put(noise) if is_noisy else None), constraints, 8)
    oracles.assert_admissible(sensors, constraints, 30, 8)
    # Past the rank, the assumed noise comes down to the rounding of single precision.
    checked = 6 // probes if dtype in ("float32", "complex64") and not is_noisy else 8
    oracles.assert_greedy(
        sensors[:checked], oracles.variance_gains(modes, SPREAD, noise, probes), constraints, 30, 1e-3
    )


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize("is_noisy", [False, True])
@pytest.mark.parametrize("probes", [1, 2])
def test_placing_on_the_covariance_is_placing_on_its_modes(put, rng, probes, is_noisy, dtype):
    modes, constraints = oracles.orthonormal(rng, 6, 40, dtype), oracles.constrained(rng, 40 // probes, oracles.NAMES)
    noise = put(rng.uniform(0.1, 1, 40)) if is_noisy else None
    covariance = (modes.conj().T * SPREAD**2) @ modes
    on_modes = variance(Candidates(put(modes), probes, put(SPREAD), noise), constraints, 6)
    on_covariance = variance_on_covariance(Candidates(put(covariance), probes, noise=noise), constraints, 6)
    assert on_covariance.tolist() == on_modes.tolist()


def test_each_basis_of_a_batch_has_its_own_spread(put, rng):
    bases, spreads = np.stack([oracles.orthonormal(rng, 6, 40)] * 2), np.stack([SPREAD, 1e3 * SPREAD[::-1]])
    noise = rng.uniform(0.1, 1, 40)
    placements = variance(Candidates(put(bases), 1, put(spreads), put(noise)), FREE, 8)
    for modes, spread, sensors in zip(bases, spreads, placements, strict=True):
        oracles.assert_greedy(sensors, oracles.variance_gains(modes, spread, noise), FREE, 40)


def test_the_sensors_leave_less_variance_than_most_random_ones(put, path, monkeypatch, rng):
    # The pool is an approximation here, and needs several places for each sensor.
    monkeypatch.setattr(greedy, "POOL", 32)
    modes, noise = oracles.shaped(rng, "smooth", 6, 200), np.full(200, 0.05)

    def left(sensors):
        return np.trace(np.linalg.inv(np.diag(SPREAD**-2) + modes[:, sensors] @ modes[:, sensors].T / 0.05))

    sensors = variance(Candidates(put(modes), 1, put(SPREAD), put(noise)), FREE, 6)
    assert left(sensors) < np.quantile([left(rng.choice(200, 6, replace=False)) for _ in range(100)], 0.1)
