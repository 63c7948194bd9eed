"""Work on circRNAs in chunks, on several threads. The chunks do not depend on the number of threads."""

from collections.abc import Callable

import numpy as np

from techrep.runtime.progress import track
from techrep.runtime.threads import thread_pool

# A chunk this long stays in the processor's cache, and Python's share of the work on it is small.
CHUNK_ROWS = 512
# What all circRNAs have in common is learned from at most this many.
LEARNING_ROWS = 5000
Columns = dict[str, np.ndarray]


def map_chunks(
    work: Callable[[np.ndarray], Columns], rows: np.ndarray, threads: int, label: str = "", size: int = CHUNK_ROWS
) -> Columns:
    """Call `work` on consecutive parts of `rows`, and join its arrays. With a label, report progress."""
    chunks = np.split(rows, range(size, len(rows), size))
    with thread_pool(threads) as pool:
        results = pool.map(work, chunks)
        parts = list(track(results, total=len(chunks), description=label) if label else results)
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def spread_over(values: np.ndarray, limit: int) -> np.ndarray:
    """The positions of at most `limit` values, evenly spaced in rank."""
    ranks = np.linspace(0, len(values) - 1, min(limit, len(values))).round().astype(int)
    return np.sort(np.argsort(values, kind="stable")[ranks])


def largest(values: np.ndarray, limit: int) -> np.ndarray:
    """The positions of the `limit` largest values, in rising order."""
    return np.sort(np.argsort(-values, kind="stable")[:limit])
