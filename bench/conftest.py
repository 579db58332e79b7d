"""Races on pytest-benchmark: gpurecon beside its peers in one run, ending in a table of ratios."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from timeit import repeat, timeit

import numpy as np
import pytest

import gpurecon as gr
from gpurecon.backend import cuda

POINTS = {"full": 691_150, "short": 60_000}
# Rounds fill about this many seconds; a run that takes longer is timed once.
_SECONDS = 4
# Too slow to be worth a run for warming up.
_TIMED_ONCE = ("PySensors", "LAPACK geqp3")


@dataclass
class Time:
    race: str
    device: str
    entrant: str
    seconds: float
    usual: float | None
    job: Callable | None
    """Kept at the short size, to be timed again if its race seems to have collapsed."""


_times: list[Time] = []
_notes: list[str] = []


def pytest_addoption(parser):
    parser.addoption("--size", choices=POINTS, default="full", help="of the ocean; short also checks the ratios")


def _uses_gpu(item):
    return "cupy" in item.fixturenames or ("xp" in item.fixturenames and item.callspec.params["xp"] == "cupy")


def pytest_collection_modifyitems(items):
    """The GPU's races come first, since time on one is short."""
    items.sort(key=lambda item: not _uses_gpu(item))


@pytest.fixture(scope="session")
def size(request):
    return request.config.getoption("--size")


@pytest.fixture(scope="session")
def ocean(size):
    return gr.datasets.synthetic_ocean(POINTS[size])


@pytest.fixture(scope="session")
def basis(ocean):
    return gr.pod(ocean, 200)


@pytest.fixture(params=["numpy", "cupy"])
def xp(request):
    return np if request.param == "numpy" else request.getfixturevalue("cupy")


@pytest.fixture
def cupy():
    if fault := cuda.fault():
        pytest.skip(fault)
    return pytest.importorskip("cupy")


@pytest.fixture
def note():
    """Print a line under the table."""
    return _notes.append


@pytest.fixture
def race(benchmark, request, size, capsys):
    """`race(name, entrant, job)` times `job`, and returns its result.

    The entrant "gpurecon" sets the pace on its device. `usual` is another's time over that at the short
    size; half of it fails the run. `share` is the part of the whole task that `job` does.
    """
    uses_gpu = _uses_gpu(request.node)

    def run(name, entrant, job, *, usual=None, share=1.0):
        def finished():
            result = job()
            if uses_gpu:
                request.getfixturevalue("cupy").cuda.Device().synchronize()
            return result

        def timed():
            nonlocal result
            result = None
            result = finished()

        result, benchmark.group = None, name
        first = _SECONDS if entrant.startswith(_TIMED_ONCE) else timeit(timed, number=1)
        budget = _SECONDS if size == "full" else _SECONDS / 8
        benchmark.pedantic(timed, rounds=int(np.clip(budget / first, 1 if first >= _SECONDS else 3, 30)))
        kept = job if size == "short" and entrant == "gpurecon" and not uses_gpu else None
        _times.append(Time(name, "GPU" if uses_gpu else "CPU", entrant, benchmark.stats["median"] / share, usual, kept))
        if size == "full" or uses_gpu:
            with capsys.disabled():
                print(f"\n{name}, {_times[-1].device}, {entrant}: {_in_words(_times[-1].seconds)}", end=" ", flush=True)
        return result

    return run


def _in_words(seconds):
    return f"{seconds:,.2f} s" if seconds >= 1 else f"{seconds * 1e3:.3g} ms"


def _ratios():
    pace = {(time.race, time.device): time.seconds for time in _times if time.entrant == "gpurecon"}
    order = list(dict.fromkeys(time.race for time in _times))
    for time in sorted(_times, key=lambda time: (order.index(time.race), time.device, time.entrant != "gpurecon")):
        yield time, time.seconds / pace.get((time.race, time.device), np.nan)


def _collapsed(config):
    if config.getoption("--size") != "short":
        return []
    return [
        (time, ratio) for time, ratio in _ratios() if time.usual and time.device == "CPU" and ratio < time.usual / 2
    ]


def pytest_sessionfinish(session):
    """A short race lasts half a second, which another process can spoil. A real collapse shows a second time."""
    doubted = {time.race for time, _ in _collapsed(session.config)}
    for time in _times:
        if time.job and time.race in doubted:
            _notes.append(f"Timed again: {time.race}, which first took {_in_words(time.seconds)}")
            time.seconds = np.median(repeat(time.job, number=1, repeat=5))
    if _collapsed(session.config):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.hookimpl(trylast=True)
def pytest_terminal_summary(terminalreporter, config):
    write = terminalreporter.write_line
    gpu = "" if cuda.fault() else f", {cuda.device_name(cuda.current_device())}"
    write(f"\n{POINTS[config.getoption('--size')]:,} points; {os.cpu_count()} cores{gpu}; NumPy {np.__version__}\n")
    write("| race | on | entrant | median | over gpurecon's |\n| --- | --- | --- | --- | --- |")
    for time, ratio in _ratios():
        write(f"| {time.race} | {time.device} | {time.entrant} | {_in_words(time.seconds)} | {ratio:,.2f} |")
    for line in _notes:
        write(line)
    for time, ratio in _collapsed(config):
        write(f"COLLAPSED: {time.race} is {ratio:.2f}x {time.entrant}, usually {time.usual}x")
