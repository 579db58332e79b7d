from importlib import import_module

import pytest

pytest.register_assert_rewrite("tests.placers.oracles")


@pytest.fixture(params=["whole", "pooled"])
def path(request, monkeypatch):
    """Run a test as it is, and again with small inputs sent through the pool and the panels of large ones."""
    if request.param == "pooled":
        greedy, deim, spacing = (import_module(f"gpurecon.placers.{name}") for name in ("greedy", "deim", "spacing"))
        monkeypatch.setattr(spacing, "_RUN", 7)
        monkeypatch.setattr(spacing, "_RUNS_FROM", 0)
        monkeypatch.setattr(greedy, "POOL", 8)
        monkeypatch.setattr(greedy, "_POOL_FROM", 0)
        monkeypatch.setattr(deim, "_PANELS_FROM", 0)
        monkeypatch.setattr(deim, "_PANEL", 2)
    return request.param
