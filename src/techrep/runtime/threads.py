"""Threads of our own, and the limit on those of the numerical libraries."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import TypeVar

from threadpoolctl import threadpool_limits

from techrep.runtime.resources import available_threads

First = TypeVar("First")
Second = TypeVar("Second")

_lock, _limit, _holders = threading.Lock(), ExitStack(), 0


@contextmanager
def single_threaded_libraries() -> Iterator[None]:
    """BLAS rounds differently on several threads, and our own threads and workers use the cores better.

    Only the outermost block sets the limit. After a fork, setting it again starts threads that spin.
    """
    global _holders
    with _lock:
        if not _holders:
            _limit.enter_context(threadpool_limits(1))
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if not _holders:
                _limit.close()


@contextmanager
def thread_pool(threads: int) -> Iterator[ThreadPoolExecutor]:
    """After an error or an interrupt, it does not start the work that is left."""
    pool = ThreadPoolExecutor(threads)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


def side_by_side(first: Callable[[], First], second: Callable[[], Second], threads: int | None) -> tuple[First, Second]:
    """Make both calls, at once if there is a core for each."""
    if available_threads(threads) < 2:
        return first(), second()
    with single_threaded_libraries(), thread_pool(1) as pool:
        called = pool.submit(second)
        return first(), called.result()
