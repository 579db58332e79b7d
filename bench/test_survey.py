"""A few races of the survey on small inputs, so that CI notices when one of its paths collapses."""

import pytest

from bench.survey import CALLS
from bench.survey.case import Case, field


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("name", "shape", "peer", "usual"),
    [
        ("job", (1_500, 8_000, 30), "NumPy Gram + LU", 2.0),
        ("job", (100_000, 24, 12), "NumPy Gram + LU", 1.0),
        ("sensor_curve", (600, 6_000, 30), "PySensors", 0.9),
        ("fill", (60_000, 100, 90), "NumPy loop", 3.0),
        ("score", (48_000, 300, 20), "NumPy", 1.5),
    ],
)
@pytest.mark.parametrize("is_ours", [True, False])
def test_survey(race, name, shape, peer, usual, is_ours):
    ours, peers = CALLS[name][0](Case(field(*shape[:2]), shape[2]))
    title = f"{name}, {shape[0]:,} x {shape[1]:,}"
    race(title, "gpurecon", ours) if is_ours else race(title, peer, peers[peer], usual=usual)
