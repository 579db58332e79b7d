"""On a GPU each read to the host waits for the device, so a step must make few."""

import numpy as np
import pytest

from gpurecon.placers import PLACERS, Candidates
from tests.placers import oracles

strict = pytest.importorskip("array_api_strict")


@pytest.fixture
def reads(monkeypatch):
    """A list that grows by the size of each value that leaves the device."""
    sizes, kind = [], type(strict.asarray(0))

    def counted(method):
        return lambda array, *args, **options: sizes.append(array.size) or method(array, *args, **options)

    for name in ("__bool__", "__int__", "__float__", "__complex__", "__index__", "to_device"):
        monkeypatch.setattr(kind, name, counted(getattr(kind, name)))
    return sizes


@pytest.mark.parametrize(
    ("name", "batch", "names", "most"),
    [
        ("deim", (), [], 2),
        ("deim", (), oracles.NAMES, 4),
        ("qr", (), oracles.NAMES, 2),
        ("qr", (3,), oracles.NAMES, 1),
        ("variance", (), oracles.NAMES, 2),
        ("variance", (3,), oracles.NAMES, 1),
        ("mcn", (), oracles.NAMES, 6),
        ("kmeans", (), oracles.NAMES, 2),
        ("random", (), oracles.NAMES, 0),
    ],
)
def test_a_step_reads_little_and_seldom(reads, rng, name, batch, names, most):
    modes = strict.asarray(rng.standard_normal((*batch, 24, 2000)), device=strict.Device("device1"))
    constraints, totals = oracles.constrained(rng, 2000, names), []
    for count in (4, 20):
        reads.clear()
        assert PLACERS[name].place(Candidates(modes), constraints, count).shape[-1] == count
        totals.append([len(reads), sum(reads)])
    calls, values = np.diff(totals, axis=0)[0] / 16
    assert (calls > 0) == (most > 0)
    # Now and then a step starts afresh or takes a second round.
    assert calls <= most + 0.5
    assert values < 2000
