"""CPU time and peak memory of the readers and writers, each beside the usual library call.

    python -m benchmarks.reading SCRATCH_FOLDER

The generated inputs (3 GB) stay in the folder for the next run. Every measurement has a fresh process.
"""

import multiprocessing
import re
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from scipy import io, sparse

from benchmarks.measuring import DATA
from techrep.io.cells.counts import read_counts, write_counts
from techrep.io.tables import read_table, write_table

ZEISEL = DATA / "cells/zeisel2015/counts.tsv.gz"


def random_counts(n_cells, n_genes, density):
    """Blocks of a thousand random cells, in which the genes are moved on by one from block to block."""
    rng = np.random.default_rng(0)
    block = sparse.random(1000, n_genes, density, "csr", np.float32, rng, lambda n: rng.geometric(0.4, n))
    obs, var = (pd.DataFrame(index=[f"{kind}{at}" for at in range(n)]) for kind, n in (("c", n_cells), ("g", n_genes)))
    blocks = (block[:, np.roll(np.arange(n_genes), step)].sorted_indices() for step in range(n_cells // 1000))
    counts = sparse.vstack(list(blocks), format="csr")
    return anndata.AnnData(counts, obs=obs, var=var)


def random_labels():
    rng = np.random.default_rng(0)
    labels = {f"r{at}": rng.integers(20, size=10**6, dtype=np.int8) for at in range(1, 101)}
    return pd.DataFrame({"cell": [f"cell{at}" for at in range(10**6)], **labels})


def pandas_matrix(path):
    chunks = pd.read_csv(path, sep="\t", index_col=0, chunksize=2000)
    return sparse.vstack([sparse.csr_matrix(chunk.to_numpy()) for chunk in chunks]).T.tocsr()


def scipy_market(path):
    return io.mmread(path).T.tocsr()


def pandas_labels(path):
    names = pd.read_csv(path, sep="\t", nrows=0).columns
    return pd.read_csv(path, sep="\t", dtype=dict.fromkeys(names[1:], "category"))


def our_labels(path):
    return read_table(path, categorical=True)


def pandas_write(frame, path):
    frame.to_csv(path, sep="\t", index=False)


def measure(function, path, make_input):
    read_counts(ZEISEL.parents[1] / "bearscc_brain_excerpt/counts.tsv.gz")  # loads the compiled code
    arguments = (make_input(), path) if make_input else (path,)
    start = time.process_time()
    function(*arguments)
    seconds = time.process_time() - start
    kilobytes = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]
    return f"{seconds:.1f} s, {int(kilobytes) * 1024 / 1e9:.2f} GB"


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    text, h5ad, labels = folder / "counts.tsv", folder / "counts.h5ad", folder / "labels.tsv"
    if not text.exists():
        write_counts(random_counts(30_000, 20_000, 0.07), text, "tsv")
    if not h5ad.exists():
        write_counts(random_counts(100_000, 20_000, 0.075), h5ad, "h5ad")
    if not (market := folder / "market" / "matrix.mtx.gz").exists():
        write_counts(random_counts(20_000, 20_000, 0.075), market.parent, "mtx")
    cases = [
        ("Read Zeisel, 4,057 x 3,005, gzipped text", ZEISEL, read_counts, pandas_matrix, None),
        ("Read text, 20,000 x 30,000, 7% non-zero", text, read_counts, pandas_matrix, None),
        ("Read Matrix Market, 3e7 non-zeros, gzipped", market, read_counts, scipy_market, None),
        ("Read h5ad, 100,000 cells, 1.5e8 float32 non-zeros", h5ad, read_counts, anndata.read_h5ad, None),
        ("Write labels, 1,000,000 x 100", labels, write_table, pandas_write, random_labels),
        ("Read labels, 1,000,000 x 100", labels, our_labels, pandas_labels, None),
    ]
    print("| Task | techrep | pandas, SciPy or anndata |\n|---|---|---|")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        for task, path, ours, theirs, make_input in cases:
            results = [pool.submit(measure, function, path, make_input).result() for function in (ours, theirs)]
            print(f"| {task} | {' | '.join(results)} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
