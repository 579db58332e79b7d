from functools import partial

import pytest

from gpurecon.placers.candidates import Candidates, Shortlists

pytest.register_assert_rewrite("tests.placers.oracles")


@pytest.fixture(params=[Shortlists(), Shortlists(from_values=0, pool=8, panel=2)], ids=["whole", "pooled"])
def among(request):
    """Makes candidates: as they are, and again so that few go through the pool and the panels of many."""
    return partial(Candidates, shortlists=request.param)
