from importlib import import_module

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpurecon as gr
from gpurecon import to_numpy


def one_by_one(design, readings, alpha):
    """Each snapshot from the sensors that are up, by LAPACK on the stacked system."""
    penalty = np.sqrt(alpha) * np.linalg.norm(design, 2) * np.eye(design.shape[1])
    columns = []
    for values in readings.T:
        up = ~np.isnan(values)
        solution = np.linalg.lstsq(np.vstack([design[up], penalty]), np.concatenate([values[up], 0 * penalty[0]]))[0]
        columns.append(solution if up.any() else solution * np.nan)
    return np.transpose(columns)


@given(
    st.integers(1, 14),
    st.integers(1, 14),
    st.sampled_from([0, 1e-8, 0.1]),
    st.sampled_from([0, 0.1, 0.6]),
    st.booleans(),
)
def test_against_lapack(put, n_sensors, n_modes, alpha, share_down, is_complex):
    rng = np.random.default_rng(n_sensors)
    design, readings = (rng.normal(size=(n_sensors, size, 2)) @ [1, 1j if is_complex else 0] for size in (n_modes, 25))
    readings[rng.random(readings.shape) < share_down] = np.nan
    found = gr.solve(put(design), np.arange(n_sensors), put(readings), alpha=alpha)
    np.testing.assert_allclose(to_numpy(found), one_by_one(design, readings, alpha), atol=1e-7)


@pytest.mark.parametrize("is_down", [False, True])
def test_the_condition_number_is_not_squared(put, rng, is_down):
    left, right = (np.linalg.qr(rng.normal(size=(size, 8)))[0] for size in (20, 8))
    design, coefficients = left * np.geomspace(1, 1e-9, 8) @ right, rng.normal(size=(8, 5))
    readings = design @ coefficients
    readings[np.arange(5), np.arange(5)] = np.nan if is_down else readings[np.arange(5), np.arange(5)]
    np.testing.assert_allclose(to_numpy(gr.solve(put(design), np.arange(20), put(readings))), coefficients, atol=1e-5)


def test_a_design_without_full_rank_gives_the_least_norm(put, rng):
    design = rng.normal(size=(9, 2)) @ rng.normal(size=(2, 5))
    readings = rng.normal(size=(9, 4))
    readings[:8, 1], readings[3, 2] = np.nan, np.nan
    np.testing.assert_allclose(
        to_numpy(gr.solve(put(design), np.arange(9), put(readings))), one_by_one(design, readings, 0), atol=1e-9
    )


@pytest.mark.parametrize("batch_values", [1, 2000, 2**24])
def test_long_and_short_outages_together(put, rng, monkeypatch, batch_values):
    """The last long one leaves fewer sensors than modes."""
    monkeypatch.setattr(import_module("gpurecon.solvers.l2"), "_BATCH_VALUES", batch_values)
    design, readings = rng.normal(size=(10, 4)), rng.normal(size=(10, 160))
    readings[0, :60], readings[:8, 100:] = np.nan, np.nan
    readings[rng.integers(0, 10, 12), np.arange(54, 66)] = np.nan
    readings = rng.permutation(readings, axis=1)
    found = gr.solve(put(design), np.arange(10), put(readings))
    np.testing.assert_allclose(to_numpy(found), one_by_one(design, readings, 0), atol=1e-9)


def test_noisy_sensors_count_less(put, rng):
    design, readings, noise = rng.normal(size=(9, 3)), rng.normal(size=9), rng.uniform(0.1, 3, 9)
    expected = np.linalg.lstsq(design / noise[:, None], readings / noise)[0]
    np.testing.assert_allclose(to_numpy(gr.solve(put(design), np.arange(9), put(readings), noise=noise)), expected)
