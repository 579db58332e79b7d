"""Steep spectra in single precision, against LAPACK in double precision."""

import numpy as np
import pytest

import gpurecon as gr
from gpurecon.backend import to_host
from gpurecon.decomposition.deflation import precision_for
from gpurecon.training import inspection
from tests.fields_for_tests import with_spectrum

RANKS = np.arange(1, 120.0)
# The 60th singular value is 1e-4 to 2e-4 of the first.
SPECTRA = {
    "power": RANKS**-2.25,
    "geometric": 2e-4 ** ((RANKS - 1) / 59),
    "plateau": np.where(RANKS < 12, 1, 1.5e-4) * (1 - RANKS / 180),
}


@pytest.fixture(autouse=True)
def small_data_are_sampled(monkeypatch):
    monkeypatch.setattr(inspection, "_SAMPLED_FROM", 0)


def passes_to_a_sound_basis(X, **options):
    passes = []
    basis = gr.pod(X, 60, progress=lambda step, done, total: passes.append(step) if done == total else None, **options)
    is_sea = np.isfinite(X[:, 0])
    D, modes = (values[is_sea].astype(np.result_type(X, float)) for values in (X, basis.modes))
    D -= options.get("center", True) * D.mean(axis=1, keepdims=True)
    values = np.linalg.svd(D, compute_uv=False)
    np.testing.assert_allclose(basis.singular_values, values[:60], rtol=2e-4)
    np.testing.assert_allclose(modes.conj().T @ modes, np.eye(60), atol=3e-4)
    error = np.linalg.norm(D - modes @ np.linalg.lstsq(modes, D)[0])
    assert error == pytest.approx(np.linalg.norm(values[60:]), rel=1e-3)
    return passes


@pytest.mark.parametrize("kind", ["plain", "land", "time first", "complex", "uncentred"])
@pytest.mark.parametrize("spectrum", SPECTRA)
def test_one_pass_in_single_precision_resolves_it(rng, spectrum, kind):
    X = 1e3 * with_spectrum(rng, (6000, 120), SPECTRA[spectrum], "c8" if kind == "complex" else "f4")
    center = kind != "uncentred"
    X = np.asarray(X + 3 * center, order="F" if kind == "time first" else "C")
    if kind == "land":
        X[::5] = np.nan
    precise, deflation = precision_for(X[:360], 60, center)
    assert not precise
    assert 1 <= len(deflation.pivots) <= 40
    assert passes_to_a_sound_basis(X, center=center) == ["reading the data", "forming the modes"]


def test_loud_points_that_the_sample_misses_cost_a_pass_and_no_accuracy(rng):
    X = with_spectrum(rng, (6000, 120), RANKS**-1.8, "f4")
    X[1:15] += 0.3 * rng.normal(size=(14, 120))
    assert "correlating" in passes_to_a_sound_basis(X)


def test_a_mild_spectrum_needs_nothing_and_a_precipice_double_precision(rng):
    mild, precipice = (with_spectrum(rng, (360, 120), RANKS**power, "f4") for power in (-1, -3))
    assert precision_for(mild, 60, True) == (False, None)
    assert precision_for(precipice, 60, True) == (True, None)


def test_the_gram_matrix_is_restored(put, rng):
    X = with_spectrum(rng, (360, 120), SPECTRA["power"], "f4")
    deflation, block = precision_for(X, 60, False)[1], put(X)
    deflated = to_host(deflation.applied(block)).astype(float)
    gram, left = deflation.restored(put(deflated.T @ deflated))
    np.testing.assert_allclose(to_host(gram), X.T.astype(float) @ X, atol=1e-8)
    assert left < 1e-2 * np.sum(X**2)
