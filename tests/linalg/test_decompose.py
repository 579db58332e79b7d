import numpy as np
import pytest

from gpurecon.backend import to_host
from gpurecon.linalg.decompose import leading_svd
from tests.fields_for_tests import with_spectrum


@pytest.mark.parametrize("shape", [(400, 350), (350, 400), (60, 50)])
@pytest.mark.parametrize(("values", "rank"), [(0.7 ** np.arange(45), 12), ([5, 1, 1e-4], 3)])
def test_leading_svd_agrees_with_lapack(put, rng, shape, values, rank):
    matrix = with_spectrum(rng, shape, values)
    found, right = map(to_host, leading_svd(put(matrix), 12))
    np.testing.assert_allclose(found, values[:rank], rtol=1e-6)
    np.testing.assert_allclose(np.abs(np.linalg.svd(matrix)[2][:rank] @ right), np.eye(rank), atol=1e-4)
