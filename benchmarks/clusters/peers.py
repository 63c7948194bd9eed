"""One peer's job on an h5ad of counts, run as a program so that its time and memory are its own.

    python peers.py scanpy COUNTS.h5ad REPLICATES
    python peers.py scstability

It prints the seconds that it spent once, and those that it spent on the replicates. Compilation is not counted.
scstability compiles for a minute, so one process answers many lines of standard input: REPLICATES COUNTS.h5ad.
"""

import json
import multiprocessing
import os
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import scanpy as sc
from threadpoolctl import threadpool_limits

WARM_UP_SECONDS = 300
SHORTEST_SWEEP = 2

warnings.simplefilter("ignore")


def components(adata: sc.AnnData) -> sc.AnnData:
    sc.pp.normalize_total(adata)
    sc.pp.log1p(adata)
    sc.pp.highly_variable_genes(adata, n_top_genes=2000)
    adata = adata[:, adata.var["highly_variable"]].copy()
    sc.pp.scale(adata, max_value=10)
    sc.pp.pca(adata, n_comps=30)
    return adata


def scanpy_replicate(number: int, cells: int | None = None) -> np.ndarray:
    rng = np.random.default_rng(number)
    adata = COUNTS[:cells].copy()
    adata.X.data = rng.poisson(rng.gamma(5.0, adata.X.data / 5.0)).astype(np.float32)
    adata = components(adata)
    sc.pp.neighbors(adata, n_neighbors=15)
    sc.tl.leiden(adata, flavor="igraph", n_iterations=2, directed=False)
    return adata.obs["leiden"].cat.codes.to_numpy()


def warm_worker(ready) -> None:
    import numba

    numba.set_num_threads(1)
    threadpool_limits(1)
    # Past about 8,000 cells scanpy switches to a neighbour search that compiles on first use.
    scanpy_replicate(0, 10_000)
    ready.wait()


def scanpy_loop(replicates: int) -> tuple[float, float]:
    """One single-threaded worker on each core, as techrep has."""
    cores = len(os.sched_getaffinity(0))
    ready = multiprocessing.Barrier(cores + 1)
    with ProcessPoolExecutor(cores, initializer=warm_worker, initargs=(ready,)) as pool:
        pool.submit(int)  # starts the workers
        ready.wait(WARM_UP_SECONDS)
        start = time.perf_counter()
        list(pool.map(scanpy_replicate, range(replicates)))
        return 0.0, time.perf_counter() - start


def scstability(replicates: int) -> tuple[float, float]:
    """The replicates' time is that by which a longer sweep outlasts the shortest."""
    from scstability import stability_sweep

    def sweep(adata: sc.AnnData, n_boot: int) -> float:
        start = time.perf_counter()
        stability_sweep(adata, [1.0], n_boot=n_boot, progress=False)
        return time.perf_counter() - start

    counts, start = COUNTS.copy(), time.perf_counter()
    adata = components(counts)
    prepared, shortest = time.perf_counter() - start, sweep(adata, SHORTEST_SWEEP)
    repeated = sweep(adata, SHORTEST_SWEEP + replicates) - shortest
    return prepared + shortest - SHORTEST_SWEEP * repeated / replicates, repeated


if __name__ == "__main__":
    job = {"scanpy": scanpy_loop, "scstability": scstability}[sys.argv[1]]
    for line in [f"{sys.argv[3]} {sys.argv[2]}"] if sys.argv[2:] else sys.stdin:
        replicates, path = line.rstrip().split(" ", 1)
        COUNTS = sc.read_h5ad(path)
        COUNTS.X = COUNTS.X.astype(np.float32)
        print(json.dumps(job(int(replicates))), flush=True)
