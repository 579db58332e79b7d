"""Blocks on threads. Each thread calls a one-threaded BLAS, so the steps between products run in parallel too."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, TypeVar

import numpy as np

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

# Below the first number BLAS uses one thread anyway.
_SMALL_VALUES = (2**13, 2**21)
# With most builds BLAS's thread count belongs to the process, so only one caller at a time may change and restore it.
_blas_in_hand = threading.Lock()


@functools.cache
def blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def thread_count() -> int:
    """As many threads as BLAS may use, so that OMP_NUM_THREADS and the like hold here too."""
    return min((library.num_threads for library in blas().lib_controllers), default=1)


@contextmanager
def one_blas_thread() -> Iterator[bool]:
    """Keep BLAS's workers asleep: once woken they spin, and slow the next pass. False if another caller has them."""
    if not _blas_in_hand.acquire(blocking=False):
        yield False
        return
    try:
        with blas().limit(limits=1):
            yield True
    finally:
        _blas_in_hand.release()


def on_worker_thread(work: Callable[[Item], Outcome], item: Item) -> Outcome:
    """`work(item)` for a caller inside `one_blas_thread`. With MKL or OpenMP, its limit holds for its thread alone."""
    with blas().limit(limits=1):
        return work(item)


def map_on_threads(work: Callable[[Item], Outcome], items: Sequence[Item]) -> list[Outcome]:
    return list(map_in_order(work, items, thread_count()))


def map_in_order(
    work: Callable[[Item], Outcome], items: Sequence[Item], threads: int
) -> Generator[Outcome, None, None]:
    """`map(work, items)` on up to `threads` threads, this one included, with few results waiting at a time."""
    threads = min(threads, len(items))
    with one_blas_thread() if threads > 1 else nullcontext(False) as is_held:
        if not is_held:
            yield from map(work, items)
            return
        with ThreadPoolExecutor(threads - 1) as pool:
            ahead = 2 * threads + 1
            futures = {number: pool.submit(on_worker_thread, work, item) for number, item in enumerate(items[:ahead])}
            stolen: dict[int, Outcome] = {}
            for number in range(len(items)):
                # Rather than sleep until the next result is there, take a task that no thread has begun.
                for other, future in futures.items():
                    if futures[number].done():
                        break
                    if other not in stolen and future.cancel():
                        stolen[other] = work(items[other])
                future = futures.pop(number)
                if number + ahead < len(items):
                    futures[number + ahead] = pool.submit(on_worker_thread, work, items[number + ahead])
                yield stolen.pop(number) if number in stolen else future.result()


def small_algebra(array: Any) -> AbstractContextManager[Any]:
    """For work on `array` between two passes: one BLAS thread if it is small, as more would gain little."""
    is_small = isinstance(array, np.ndarray) and _SMALL_VALUES[0] < array.size < _SMALL_VALUES[1]
    return one_blas_thread() if is_small else nullcontext()
