"""A signal in mid-write ends the program and leaves nothing behind."""

import signal
import subprocess
import sys

import pytest


@pytest.mark.skipif(not hasattr(signal, "SIGHUP"), reason="no such signal")
@pytest.mark.parametrize("name", ["SIGHUP", "SIGTERM"])
def test_a_signal_leaves_no_partial_file(tmp_path, name):
    script = f"""
import signal
from gpurecon.files.atomic import atomic
signal.signal(signal.{name}, signal.SIG_DFL)
with atomic("a.txt", overwrite=False) as path:
    path.write_text("half")
    signal.raise_signal(signal.{name})
"""
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == -getattr(signal, name)
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(not hasattr(signal, "SIGHUP"), reason="no such signal")
@pytest.mark.parametrize("name", ["SIGINT", "SIGHUP"])
def test_a_signal_while_xarray_holds_its_lock_ends_the_program(tmp_path, name):
    script = f"""
import signal
import traceback
import numpy as np
import xarray as xr
from xarray.backends import locks
import gpurecon as gr

signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)
field = xr.DataArray(np.random.default_rng(0).normal(size=(30, 20)), {{"x": np.arange(30)}}, ("x", "time"))
model = gr.fit(field, 2, xp="numpy")
acquire = locks.CombinedLock.acquire

def interrupted(lock, *arguments):
    acquire(lock, *arguments)
    if any(frame.name == "dump_to_store" for frame in traceback.extract_stack()):
        locks.CombinedLock.acquire = acquire
        signal.raise_signal(signal.{name})

locks.CombinedLock.acquire = interrupted
model.predict(np.zeros((2, 3)), out="a.nc")
"""
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path, timeout=60).returncode == -getattr(signal, name)
    assert not list(tmp_path.iterdir())
