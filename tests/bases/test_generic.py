"""Fourier, cosine and wavelet bases, libraries and random projections."""

import functools
import sys
import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest
import pywt
import scipy.fft
from numpy.testing import assert_allclose, assert_array_equal

from gpurecon.bases.dct import dct
from gpurecon.bases.fourier import fourier
from gpurecon.bases.library import library
from gpurecon.bases.random_projection import random_projection
from gpurecon.bases.wavelet import wavelet
from gpurecon.solvers.omp import omp

WAVELETS = ["haar", "db2", "sym4", "coif3"]
each_basis = pytest.mark.parametrize("build", [dct, fourier, wavelet])


def assert_same_columns(modes, expected):
    """The same columns, in any order."""
    assert_allclose((modes.T @ expected).max(axis=1), 1, atol=1e-12)


@pytest.mark.parametrize("shape", [1, 2, 3, 16, 31, 33, (1, 7), (8, 8), (5, 12), (3, 4, 7), (2, 1, 19)])
@pytest.mark.parametrize("build", [dct, fourier, *(functools.partial(wavelet, wavelet=w) for w in WAVELETS)])
def test_complete_orthonormal_and_constant_first(build, shape):
    modes, n_points = build(shape), np.prod(shape)
    assert modes.shape == (n_points, n_points)
    assert modes.T.flags.c_contiguous
    assert_allclose(modes.T @ modes, np.eye(n_points), atol=1e-10)
    assert_allclose(modes[:, 0], n_points**-0.5, atol=1e-10)


@pytest.mark.parametrize("shape", [(9,), (6, 5), (3, 4, 5)])
def test_dct_is_scipys(shape):
    impulses = np.eye(np.prod(shape)).reshape(-1, *shape)
    expected = scipy.fft.idctn(impulses, axes=range(1, len(shape) + 1), norm="ortho")
    assert_same_columns(dct(shape), expected.reshape(len(impulses), -1).T)


@pytest.mark.parametrize("name", ["haar", "db2"])
@pytest.mark.parametrize("shape", [(16,), (8, 8), (4, 4, 4)])
@pytest.mark.filterwarnings("ignore:Level value")
def test_wavelets_are_pywavelets(shape, name):
    level = shape[0].bit_length() - 1
    transforms = [
        pywt.coeffs_to_array(pywt.wavedecn(impulse.reshape(shape), name, "periodization", level))[0].ravel()
        for impulse in np.eye(np.prod(shape))
    ]
    assert_same_columns(wavelet(shape, wavelet=name), np.array(transforms))


def test_fourier_modes_have_one_wavenumber_and_it_rises():
    shape = (6, 15)
    power = np.abs(np.fft.fft2(fourier(shape).T.reshape(-1, *shape), norm="ortho")) ** 2
    wavenumber = np.hypot(*np.ix_(*map(np.fft.fftfreq, shape)))
    mean = (power * wavenumber).sum(axis=(1, 2))
    assert_allclose((power * wavenumber**2).sum(axis=(1, 2)), mean**2, atol=1e-12)
    assert np.diff(mean).min() > -1e-12


@pytest.mark.parametrize("build", [dct, fourier])
def test_few_waves_are_the_first_of_all(build):
    for count in (1, 4, 17):
        assert_array_equal(build((5, 12), count), build((5, 12))[:, :count])


@each_basis
@pytest.mark.parametrize("shape", [(64, 64), (63, 65), (89, 180)])
def test_few_modes_hold_a_smooth_field(build, shape):
    y, x = np.ix_(*(np.linspace(-1, 1, length) for length in shape))
    field = (1 + np.exp(-6 * (x**2 + y**2))).ravel()
    modes = build(shape, 300)
    assert_allclose(modes.T @ modes, np.eye(300), atol=1e-12)
    assert np.linalg.norm(field - modes @ (modes.T @ field)) < 0.08 * np.linalg.norm(field - field.mean())


def test_wavelets_stay_local_on_an_odd_grid():
    step = np.arange(1001) > 400
    assert np.count_nonzero(np.abs(wavelet(1001).T @ step) > 1e-10) < 70


@each_basis
@pytest.mark.parametrize("shape", [200_001, (301, 600), (50, 60, 61)])
def test_few_modes_of_a_large_grid_take_little_memory(build, shape):
    tracemalloc.start()
    modes = build(shape, 10, dtype=np.float32)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert modes.dtype == np.float32
    assert peak < 10 * modes.nbytes
    assert_allclose(modes.T.astype(float) @ modes, np.eye(10), atol=1e-6)


@each_basis
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"shape": (720, 1440)}, "GB of memory; give n_modes"),
        ({"shape": ()}, "1 to 3 lengths"),
        ({"shape": (2, 2, 2, 2)}, "1 to 3 lengths"),
        ({"shape": np.ones((3, 1))}, "1 to 3 lengths"),
        ({"shape": (4, 0)}, "at least 1; got 0"),
        ({"shape": 4.5}, "at least 1; got 4.5"),
        ({"shape": 4, "n_modes": 0}, "n_modes must be"),
        ({"shape": 4, "n_modes": 5}, "only 4 modes"),
        ({"shape": 4, "dtype": int}, "float32 or float64"),
    ],
)
def test_bad_input_is_named(build, arguments, message):
    with pytest.raises(ValueError, match=message):
        build(**arguments)


@pytest.mark.parametrize("name", ["bior2.2", "dmey", "morl", "db99", None])
def test_only_orthogonal_wavelets(name):
    with pytest.raises(ValueError, match="orthogonal wavelet"):
        wavelet(8, wavelet=name)


def test_missing_pywavelets_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pywt", None)
    with pytest.raises(ImportError, match=r"gpurecon\[wavelets\]"):
        wavelet(8)


def test_library_rebuilds_raw_snapshots_of_either_regime(put, rng):
    regimes = [(np.linalg.qr(rng.normal(size=(200, 3)))[0], 50 * rng.normal(size=200)) for _ in range(2)]
    joined = library([SimpleNamespace(modes=put(modes), mean=put(mean)) for modes, mean in regimes])
    assert joined.T.flags.c_contiguous
    assert_array_equal(joined[:, :6], np.hstack([modes for modes, _ in regimes]))
    assert_allclose(np.linalg.norm(joined, axis=0), np.ones(8))
    snapshots = np.stack([mean + modes @ [3, -2, 1] for modes, mean in regimes], axis=1)
    coefficients = omp(joined[:60], snapshots[:60], sparsity=4)
    assert_allclose(joined @ coefficients, snapshots, atol=1e-10)
    assert_array_equal(coefficients[:, 0] != 0, [1, 1, 1, 0, 0, 0, 1, 0])


def test_library_joins_land_and_adds_no_zero_mean(rng):
    first, second = rng.normal(size=(2, 6, 2)).astype(np.float32)
    first[1] = np.nan
    masked = np.ma.masked_array(second, np.broadcast_to(np.arange(6)[:, None] == 4, (6, 2)))
    joined = library([SimpleNamespace(modes=first, mean=0 * first[:, 0]), masked])
    expected = np.hstack([first, second])
    expected[[1, 4]] = np.nan
    assert_array_equal(joined, expected, strict=True)
    assert np.isfinite(first[4]).all()


@pytest.mark.parametrize(
    ("bases", "error", "message"),
    [
        ([], ValueError, "empty"),
        (np.eye(3), TypeError, "list with one basis"),
        ([np.eye(3), np.eye(4)], ValueError, r"bases\[1\] has 4 points"),
        ([np.ones(3)], ValueError, r"\(N, K\) array"),
        ([np.full((3, 1), np.inf)], ValueError, "infinite"),
        ([np.eye(3), np.full((3, 1), np.nan)], ValueError, "no point"),
    ],
)
def test_library_names_bad_input(bases, error, message):
    with pytest.raises(error, match=message):
        library(bases)


def test_random_projection_repeats_and_keeps_norms(rng):
    matrix, fields = random_projection(300, 1000), rng.normal(size=(1000, 50))
    assert_array_equal(matrix, random_projection(300, 1000, seed=0))
    assert not np.array_equal(matrix, random_projection(300, 1000, seed=1))
    assert np.linalg.norm(matrix @ fields) == pytest.approx(np.linalg.norm(fields), rel=0.03)
    with pytest.raises(ValueError, match="n_measurements must be a whole number"):
        random_projection(0, 10)
