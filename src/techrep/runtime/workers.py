"""Run one job for each replicate on several cores."""

import ctypes
import multiprocessing
import os
import platform
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from itertools import islice
from typing import Any, TypeVar

import psutil
from threadpoolctl import threadpool_limits

from techrep.errors import NotEnoughMemoryError, option
from techrep.runtime.resources import available_memory, available_threads, require_memory

Result = TypeVar("Result")
_job: Callable[[int], Any]
# From glibc's malloc.h.
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def count_workers(threads: int | None, bytes_each: float, what: str) -> int:
    """As many workers as there are both cores and memory for."""
    require_memory(bytes_each, what)
    return max(min(available_threads(threads), int(available_memory() // max(bytes_each, 1))), 1)


def each_replicate(
    job: Callable[[int], Result], replicates: Sequence[int], workers: int
) -> Iterator[tuple[int, Result]]:
    """Yield results as they finish. Each job runs on one thread, so none depends on the number of workers."""
    workers = min(workers, len(replicates))
    if workers <= 1:
        with threadpool_limits(1):
            yield from ((replicate, job(replicate)) for replicate in replicates)
        return
    # A forked worker shares the counts with its parent, and needs no imports. Only on Linux is forking safe.
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    others = set(multiprocessing.active_children())
    waiting = iter(replicates)
    running: dict[Future[Result], int] = {}
    with threadpool_limits(1), ProcessPoolExecutor(workers, context, _start_worker, (job,)) as pool:
        try:
            while True:
                with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                    running |= {
                        pool.submit(_run_job, number): number for number in islice(waiting, workers - len(running))
                    }
                if not running:
                    return
                for done in sorted(
                    wait(running, return_when=FIRST_COMPLETED).done, key=lambda done: bool(done.exception())
                ):
                    result = done.result()
                    yield running.pop(done), result
        except BrokenProcessPool:
            numbers = " or ".join(map(str, sorted(running.values())))
            raise NotEnoughMemoryError(
                f"A worker was killed during replicate {numbers}, most likely for want of memory. "
                f"Run it again with fewer {option('threads')} or more memory."
            ) from None
        finally:
            if running:
                for worker in set(multiprocessing.active_children()) - others:
                    _kill_with_descendants(worker.pid)


def _start_worker(job: Callable[[int], Any]) -> None:
    global _job
    _job = job
    threadpool_limits(1)
    _keep_freed_memory()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_die_with_parent, daemon=True).start()


def _keep_freed_memory() -> None:
    """Each replicate needs what the last one freed, and fresh pages from the kernel can cost a quarter of its time."""
    if platform.libc_ver()[0] == "glibc":
        set_option = ctypes.CDLL(None).mallopt
        set_option(_M_MMAP_MAX, 0)
        set_option(_M_TRIM_THRESHOLD, -1)


def _run_job(replicate: int) -> Any:
    return _job(replicate)


def _die_with_parent() -> None:
    """A killed parent cannot stop its workers, and they would wait for it for ever."""
    if parent := multiprocessing.parent_process():
        parent.join()
        _kill_with_descendants(os.getpid())


def _kill_with_descendants(pid: int | None) -> None:
    try:
        process = psutil.Process(pid)
        for member in (*process.children(recursive=True), process):
            member.kill()
    except psutil.NoSuchProcess:
        pass
