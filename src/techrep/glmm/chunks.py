"""Work on circRNAs in chunks, on several threads. The chunks do not depend on the number of threads."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from techrep.runtime.progress import track

CHUNK_ROWS = 256
LEARNING_ROWS = 5000
Columns = dict[str, np.ndarray]


def map_chunks(work: Callable[[np.ndarray], Columns], rows: np.ndarray, threads: int, label: str = "") -> Columns:
    """Call `work` on consecutive parts of `rows`, and join its arrays. With a label, report progress."""
    chunks = np.split(rows, range(CHUNK_ROWS, len(rows), CHUNK_ROWS))
    pool = ThreadPoolExecutor(threads)
    try:
        results = pool.map(work, chunks)
        parts = list(track(results, total=len(chunks), description=label) if label else results)
    finally:
        pool.shutdown(cancel_futures=True)
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def spread_over(values: np.ndarray, limit: int) -> np.ndarray:
    """The positions of at most `limit` values, evenly spaced in rank."""
    ranks = np.linspace(0, len(values) - 1, min(limit, len(values))).round().astype(int)
    return np.sort(np.argsort(values, kind="stable")[ranks])
