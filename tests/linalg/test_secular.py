import numpy as np
import pytest

from gpurecon.backend import to_host
from gpurecon.linalg.secular import ExtremeRoot, count_above

POLES = {
    "apart": ([1, 0.7, 0.4, 0.2, 0.1], 4),
    "null space": ([1, 0.5, 1e-6, 0, 0], 3),
    "equal": ([1, 1, 0.5, 0.2, 0.2], 4),
    "close": ([1, 1 - 1e-9, 0.5, 0.2 + 1e-9, 0.2], 4),
}


def eigenvalues(poles, columns):
    """Falling, (n, K), for the (V, K, n) `columns`."""
    return np.linalg.eigvalsh(np.diag(poles) + np.einsum("vin,vjn->nij", columns, columns.conj()))[:, ::-1]


@pytest.mark.parametrize("case", POLES)
def test_extreme_roots_are_bounded_at_any_trial_and_solved_exactly(put, rng, case):
    poles, index = np.array(POLES[case][0], float), POLES[case][1]
    # Entries over many decades, some zero, put roots hard against the poles.
    column = 10 ** rng.uniform(-8, 1, (5, 500)) * (rng.uniform(size=(5, 500)) < 0.8)
    rises = eigenvalues(poles, column[None]) - poles
    for root, rise in [(ExtremeRoot.least(poles, index), rises[:, index]), (ExtremeRoot.largest(poles), rises[:, 0])]:
        np.testing.assert_allclose(root.solve(column**2), rise, rtol=1e-11, atol=2e-13)
        for trial in (0.0, 0.3 * root.gap, 0.9 * root.gap):
            bound = to_host(root.bound(put(root.sums(trial) @ column**2), trial))
            assert (root.side * (bound - rise) > -2e-13).all()


@pytest.mark.parametrize("case", POLES)
@pytest.mark.parametrize(("width", "unit"), [(1, 1), (2, 1), (4, 1j)])
def test_counts_are_those_of_eigvalsh(put, rng, case, width, unit):
    poles, trials = np.array(POLES[case][0], float), np.geomspace(1e-7, 9, 30)
    columns = (rng.standard_normal((width, 5, 60)) + unit * rng.standard_normal((width, 5, 60))) / 4
    counts = count_above([put(column) for column in columns], put(poles), put(trials))
    np.testing.assert_array_equal(to_host(counts), (eigenvalues(poles, columns)[:, :, None] > trials).sum(axis=1))
