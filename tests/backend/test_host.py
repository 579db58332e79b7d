"""The host of a GPU node: a batch job's memory limit, and BLAS builds whose limit holds for one thread only."""

import threading
import time
from contextlib import contextmanager

import numpy as np
import pytest
import threadpoolctl

from gpurecon.backend import Matrix, Runner, Table, map_on_threads, memory, threads

V2 = ("memory.max", "memory.current", "file", "shmem")
V1 = ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_cache", "total_shmem")
TASK = "system.slice/slurmstepd.scope/job_7/step_0/user/task_0"


@pytest.fixture
def cgroups(tmp_path, monkeypatch):
    """Takes the lines of /proc/self/cgroup, and (limit, use, cache, shared memory) by folder."""

    def make(own, names, groups):
        (tmp_path / "own").write_text(own)
        for folder, (limit, used, cache, shared) in groups.items():
            (tmp_path / folder).mkdir(parents=True, exist_ok=True)
            (tmp_path / folder / names[0]).write_text(f"{limit}\n")
            (tmp_path / folder / names[1]).write_text(f"{used}\n")
            (tmp_path / folder / "memory.stat").write_text(f"anon 1\n{names[2]} {cache}\n{names[3]} {shared}\n")

    monkeypatch.setattr(memory, "CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(memory, "OWN_CGROUPS", tmp_path / "own")
    return make


@pytest.mark.parametrize(
    ("own", "names", "groups", "free"),
    [
        ("0::/\n", V2, {".": (5000, 3000, 1000, 0)}, 3000),
        ("0::/\n", V2, {".": (5000, 3000, 1000, 700)}, 2300),
        (f"0::/{TASK}\n", V2, {TASK: ("max", 9, 0, 0), "system.slice/slurmstepd.scope/job_7": (800, 300, 0, 0)}, 500),
        (f"0::/{TASK}\n", V2, {TASK: (900, 100, 0, 0), "system.slice": (5000, 4900, 0, 0), "other": (1, 0, 0, 0)}, 100),
        (
            "5:cpu,cpuacct:/a\n4:memory:/slurm/job_7/step_0\n0::/\n",
            V1,
            {"memory/slurm/job_7": (900, 500, 300, 100)},
            600,
        ),
        ("4:memory:/docker/only/the/host/sees\n", V1, {"memory": (900, 500, 0, 0)}, 400),
        ("0::/\n", V2, {".": (5000, 5100, 0, 0)}, 0),
    ],
    ids=["container", "shared memory", "Slurm", "the tightest", "Slurm, version 1", "container, version 1", "over"],
)
def test_the_limit_of_a_job_or_container_counts(cgroups, own, names, groups, free):
    cgroups(own, names, groups)
    assert memory.free_bytes() == free


def test_without_cgroups_all_that_is_available_counts(cgroups):
    assert memory.free_bytes() > 10**8


class PerThreadBlas(threading.local):
    """Like MKL or OpenMP: a thread has four workers until it sets a limit of its own."""

    num_threads = 4

    @property
    def lib_controllers(self):
        return [self]

    def select(self, user_api):
        return self

    @contextmanager
    def limit(self, limits):
        before, self.num_threads = self.num_threads, limits
        yield
        self.num_threads = before


@pytest.fixture
def blas(monkeypatch):
    monkeypatch.setattr(threadpoolctl, "ThreadpoolController", lambda blas=PerThreadBlas(): blas)  # noqa: B008
    threads.blas.cache_clear()
    yield threads.blas()
    threads.blas.cache_clear()


def test_each_worker_limits_its_own_blas(blas):
    def work(_):
        time.sleep(0.002)
        return threading.get_ident(), blas.num_threads

    workers, limits = map(set, zip(*map_on_threads(work, range(40)), strict=True))
    assert (len(workers) > 1, limits, blas.num_threads) == (True, {1}, 4)


def test_so_do_the_threads_of_dask(blas):
    data = pytest.importorskip("dask.array").ones((80, 3), chunks=(10, 3))
    matrix, runner = Matrix.of([[Table(data, 1)]], np.dtype(float)), Runner.choose(None, None, data, data.nbytes)
    (limits,) = runner.run(lambda block: ([blas.num_threads],), matrix, combine=["list"])
    assert limits == [1] * 8
