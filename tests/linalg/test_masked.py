import numpy as np
import pytest

from gpurecon.backend import Backend, to_host
from gpurecon.linalg.masked import masked_grams


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "complex128"])
@pytest.mark.parametrize(("n_modes", "n_masks"), [(1, 1), (1, 4), (5, 2), (5, 30), (5, 0), (0, 3)])
def test_grams_match_a_loop_over_the_masks(put, rng, monkeypatch, dtype, n_modes, n_masks):
    monkeypatch.setattr(Backend, "batch_length", lambda self, entries: 1)
    modes = rng.standard_normal((n_modes, 700)).astype(dtype)
    if modes.dtype.kind == "c":
        modes += 1j * rng.standard_normal(modes.shape)
    mask = rng.random((700, n_masks)) < 0.6
    mask[:, 1:2] = False

    grams = to_host(masked_grams(put(modes), put(mask)))

    assert grams.dtype == modes.dtype
    assert grams.shape == (n_masks, n_modes, n_modes)
    for gram, seen in zip(grams, mask.T, strict=True):
        expected = modes[:, seen].conj() @ modes[:, seen].T
        np.testing.assert_allclose(gram, expected, atol=5000 * np.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize("may_subtract", [False, True])
def test_large_grams_are_taken_one_by_one(rng, dtype, may_subtract):
    modes = rng.standard_normal((40, 3000)) * (1 if dtype == "float64" else np.exp(1j * rng.random((40, 3000))))
    mask = rng.random((3000, 4)) < [0, 0.2, 0.9, 1]
    expected = [(modes.conj() * own) @ modes.T for own in mask.T]
    np.testing.assert_allclose(masked_grams(modes, mask, may_subtract=may_subtract), expected, atol=1e-9)
