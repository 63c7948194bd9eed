"""Run one job for each replicate on several cores."""

import ctypes
import gc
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
from multiprocessing.synchronize import Semaphore
from typing import Any, TypeVar

import psutil

from techrep.errors import NotEnoughMemoryError, option
from techrep.runtime.resources import available_memory, available_threads, require_memory
from techrep.runtime.threads import single_threaded_libraries

Result = TypeVar("Result")
_job: Callable[[int], Any]
_released: Semaphore
# Jobs in the queue for each worker, so that none waits while the caller is busy.
_QUEUED = 32
# From glibc's malloc.h.
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def count_workers(threads: int | None, bytes_each: float, what: str) -> int:
    """As many workers as there are both cores and memory for."""
    require_memory(bytes_each, what)
    return max(min(available_threads(threads), int(available_memory() // max(bytes_each, 1))), 1)


def each_replicate(
    job: Callable[[int], Result], replicates: Sequence[int], workers: int, reserved: int = 0
) -> Iterator[tuple[int, Result]]:
    """Yield results as they finish. Each job runs on one thread, so none depends on the number of workers.

    `reserved` workers leave their cores to the caller while it deals with the result of the first replicate.
    """
    workers = min(workers, len(replicates))
    if workers <= 1:
        with single_threaded_libraries():
            yield from ((replicate, job(replicate)) for replicate in replicates)
        return
    # A forked worker shares the counts with its parent, and needs no imports. Only on Linux is forking safe.
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    others, released = set(multiprocessing.active_children()), context.Semaphore(0)
    waiting = iter(replicates)
    queued: dict[Future[Result], int] = {}
    with single_threaded_libraries(), ProcessPoolExecutor(workers, context, _start_worker, (job, released)) as pool:
        try:
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                queued |= {pool.submit(_run_job, number): number for number in islice(waiting, workers)}
            pauses = [pool.submit(_pause) for _ in range(reserved)]
            while True:
                for number in islice(waiting, _QUEUED * workers - len(queued)):
                    queued[pool.submit(_run_job, number)] = number
                if not queued:
                    return
                for done in sorted(wait(queued, return_when=FIRST_COMPLETED).done, key=_has_failed):
                    yield queued[done], done.result()
                    if queued.pop(done) == replicates[0]:
                        for _ in pauses:
                            released.release()
        except BrokenProcessPool:
            begun = [str(number) for future, number in queued.items() if _has_failed(future)][:workers]
            raise NotEnoughMemoryError(
                f"A worker was killed during replicate {' or '.join(begun)}, most likely for want of memory. "
                f"Run it again with fewer {option('threads')} or more memory."
            ) from None
        finally:
            if queued:
                for worker in set(multiprocessing.active_children()) - others:
                    _kill_with_descendants(worker.pid)


def _has_failed(future: Future[Any]) -> bool:
    return not future.done() or future.exception() is not None


def _start_worker(job: Callable[[int], Any], released: Semaphore) -> None:
    global _job, _released
    _job, _released = job, released
    # A collection of garbage would visit, and so copy, every object that the worker shares with its parent.
    gc.freeze()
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
    with single_threaded_libraries():
        return _job(replicate)


def _pause() -> None:
    _released.acquire()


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
