import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpurecon.linalg.taper import Taper
from gpurecon.placers import Candidates, tapered, variance
from gpurecon.placers.candidates import Shortlists
from gpurecon.placers.variance import variance_on_covariance
from tests.placers import oracles
from tests.placers.oracles import FREE

STD = np.geomspace(10, 1, 6)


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
    sensors = variance(Candidates(put(modes), probes, put(STD), put(noise) if is_noisy else None), constraints, 8)
    oracles.assert_admissible(sensors, constraints, 30, 8)
    # Past the rank, the assumed noise comes down to the rounding of single precision.
    checked = 6 // probes if dtype in ("float32", "complex64") and not is_noisy else 8
    oracles.assert_greedy(sensors[:checked], oracles.variance_gains(modes, STD, noise, probes), constraints, 30, 1e-3)


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize("is_noisy", [False, True])
@pytest.mark.parametrize("probes", [1, 2])
def test_placing_on_the_covariance_is_placing_on_its_modes(put, rng, probes, is_noisy, dtype):
    modes, constraints = oracles.orthonormal(rng, 6, 40, dtype), oracles.constrained(rng, 40 // probes, oracles.NAMES)
    noise = put(rng.uniform(0.1, 1, 40)) if is_noisy else None
    covariance = (modes.conj().T * STD**2) @ modes
    on_modes = variance(Candidates(put(modes), probes, put(STD), noise), constraints, 6)
    on_covariance = variance_on_covariance(Candidates(put(covariance), probes, noise_variance=noise), constraints, 6)
    assert on_covariance.tolist() == on_modes.tolist()


def test_each_basis_of_a_batch_has_its_own_std(put, rng):
    bases, stds = np.stack([oracles.orthonormal(rng, 6, 40)] * 2), np.stack([STD, 1e3 * STD[::-1]])
    noise = rng.uniform(0.1, 1, 40)
    placements = variance(Candidates(put(bases), 1, put(stds), put(noise)), FREE, 8)
    for modes, std, sensors in zip(bases, stds, placements, strict=True):
        oracles.assert_greedy(sensors, oracles.variance_gains(modes, std, noise), FREE, 40)


@pytest.mark.parametrize("shortlists", [Shortlists(), Shortlists(from_values=0, pool=32)])
def test_the_sensors_leave_less_variance_than_most_random_ones(put, shortlists, rng):
    """The pool is an approximation here, and needs several sites for each sensor."""
    modes, noise = oracles.shaped(rng, "smooth", 6, 200), np.full(200, 0.05)

    def left(sensors):
        return np.trace(np.linalg.inv(np.diag(STD**-2) + modes[:, sensors] @ modes[:, sensors].T / 0.05))

    sensors = variance(Candidates(put(modes), 1, put(STD), put(noise), shortlists=shortlists), FREE, 6)
    assert left(sensors) < np.quantile([left(rng.choice(200, 6, replace=False)) for _ in range(100)], 0.1)


@pytest.mark.parametrize("n_bases", [0, 3])
def test_the_tapered_placer_places_on_the_tapered_covariance(put, rng, n_bases):
    modes, x = oracles.orthonormal(rng, 6, 40), np.arange(40.0)
    apart = np.abs(x[:, None] - x)
    expected = variance_on_covariance(Candidates((modes.T * STD**2) @ modes * np.exp(-apart / 5)), FREE, 9)
    batch = (n_bases,) if n_bases else ()
    modes, std = (put(np.tile(values, batch + (1,) * values.ndim)) for values in (modes, STD))
    sensors = tapered(Candidates(modes, std=std, localise=Taper(length=5).over(put(apart))), FREE, 9)
    np.testing.assert_array_equal(sensors, np.tile(expected, (*batch, 1)))
