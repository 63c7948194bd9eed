"""Speed and accuracy of RaceID2, BackSPIN and SC3, as Markdown tables.

    python -m benchmarks.clusters.published [peer] [lines] [speed] [replicates]

All four run by default; `peer` needs backspinpy. Times are CPU seconds on one thread.
"""

import os
import subprocess
import tempfile
import time
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.metrics import adjusted_rand_score
from threadpoolctl import threadpool_limits

from benchmarks.clusters.common import CELLS
from benchmarks.measuring import TECHREP, named_parts, show
from techrep.clustering import backspin, raceid2, sc3
from techrep.clustering.parameters import BackSpinParameters, RaceId2Parameters, Sc3Parameters
from techrep.io.cells.counts import read_counts, write_counts
from techrep.io.cells.spikes import find_spikes
from techrep.io.tables import read_table

CELL_LINES = ["mixology_celseq2_3cl", "mixology_dropseq_3cl"]


@cache
def load(name):
    adata = read_counts(CELLS / name / "counts.tsv.gz")
    truth = read_table(CELLS / name / "cells.tsv").set_index("cell_id").label[adata.obs_names].to_numpy()
    return sparse.csr_array(adata.X)[:, ~find_spikes(adata.var)[0]], truth


def some_cells(name, n_cells):
    counts = load(name)[0]
    return counts[np.sort(np.random.default_rng(0).permutation(counts.shape[0])[:n_cells])]


def run(method, parameters, counts, k=None, seed=0):
    start = time.process_time()
    labels = method.cluster(counts, parameters, k=k, scale=None, rng=np.random.default_rng(seed))
    return labels, time.process_time() - start


def print_table(title, columns, rows):
    show(title, pd.DataFrame(rows, columns=columns))


def beside_backspinpy(name, n_cells, depth):
    import backspinpy

    counts = some_cells(name, n_cells)
    ours, our_time = run(backspin, BackSpinParameters(depth=depth), counts)
    data = counts.T.toarray(order="C").astype(float)
    start = time.process_time()
    logs = np.log2(data[backspinpy.feature_selection(data, 500)] + 1)
    result = backspinpy.backSPIN(logs - logs.mean(axis=1)[:, None], depth, first_run_step=0.1, runs_step=0.3)
    their_time = time.process_time() - start
    differing = (result.cells_gr_level[:, -1] != ours[result.cells_order]).sum()
    times = f"{our_time:.2f}", f"{their_time:.1f}", f"{their_time / our_time:.0f}x"
    return f"`{name}`", len(ours), depth, ours.max() + 1, differing, *times


def peer():
    inputs = [
        ("gruen2014_mesc", None, 4),
        ("tintori2016", None, 4),
        ("mixology_celseq2_3cl", None, 3),
        ("mixology_rnamix_sortseq", None, 5),
        ("pbmc3k", 1000, 5),
        ("zeisel2015", 1000, 2),
        ("zeisel2015", 1000, 5),
    ]
    columns = ["Data", "Cells", "Depth", "Clusters", "Labels that differ", "techrep (s)", "backspinpy (s)", "Faster"]
    print_table("Beside backspinpy", columns, (beside_backspinpy(*arguments) for arguments in inputs))


def lines():
    def indices(method, parameters, name):
        counts, truth = load(name)
        found = [adjusted_rand_score(truth, run(method, parameters, counts, 3, seed)[0]) for seed in range(5)]
        return f"{np.median(found):.2f} ({min(found):.2f} to {max(found):.2f})"

    logs = RaceId2Parameters(log_distances=True)
    variants = [
        ("SC3", sc3, Sc3Parameters()),
        ("SC3, the original's 1,000 starts", sc3, Sc3Parameters(starts=1000)),
        ("RaceID2", raceid2, RaceId2Parameters()),
        ("RaceID2, no outliers", raceid2, RaceId2Parameters(outliers=False)),
        ("RaceID2, `max_expression` 500, no outliers", raceid2, RaceId2Parameters(max_expression=500, outliers=False)),
        ("RaceID2, `log_distances`", raceid2, logs),
        ("RaceID2, `log_distances`, no outliers", raceid2, replace(logs, outliers=False)),
    ]
    rows = ([title, *(indices(*variant, name) for name in CELL_LINES)] for title, *variant in variants)
    print_table("Three cell lines", ["Method", *(f"`{name}`" for name in CELL_LINES)], rows)


def speed():
    def row(title, method, parameters, k, name, n_cells):
        counts = some_cells(name, n_cells)
        return title, f"`{name}`", *counts.shape, f"{run(method, parameters, counts, k)[1]:.2f}"

    raceid = "RaceID2", raceid2, RaceId2Parameters(), None
    deep = "BackSPIN, depth 5", backspin, BackSpinParameters(depth=5), None
    seven = "SC3, k = 7", sc3, Sc3Parameters(), 7
    cases = [(*each, name, 300) for each in (raceid, deep, seven) for name in ("zeisel2015", CELL_LINES[0])]
    cases += [(*raceid, "zeisel2015", None), (*deep, "zeisel2015", None), (*seven, "zeisel2015", 2000)]
    print_table(
        "One clustering", ["Method", "Data", "Cells", "Genes", "One clustering (s)"], (row(*case) for case in cases)
    )


def replicates():
    def seconds(*arguments):
        before = sum(os.times()[2:4])
        subprocess.run([*TECHREP, *map(str, arguments)], check=True)
        return f"{sum(os.times()[2:4]) - before:.0f}"

    with tempfile.TemporaryDirectory() as folder:
        counts, model = Path(folder, "counts.h5ad"), Path(folder, "model.h5")
        adata = read_counts(CELLS / "zeisel2015" / "counts.tsv.gz")
        write_counts(adata[5::10].copy(), counts, "h5ad")
        seconds("fit", counts, "--out", model)
        common = ["cluster", counts, "--model", model, "--replicates", 100, "--threads", 1]
        rows = (
            (
                f"`--method {method}`",
                seconds(*common, "--out", Path(folder, f"{index}.tsv"), "--method", *method.split()),
            )
            for index, method in enumerate(["raceid2", "backspin --backspin-depth 5", "sc3 --k 7"])
        )
        print_table("The whole command", ["`techrep cluster`, 300 cells of `zeisel2015`", "100 replicates (s)"], rows)


def warm_up():
    """Leave imports and compilation out of the times."""
    counts = some_cells("zeisel2015", 60)
    for method, parameters in (raceid2, RaceId2Parameters()), (backspin, BackSpinParameters()), (sc3, Sc3Parameters()):
        run(method, parameters, counts)


if __name__ == "__main__":
    parts = named_parts(peer, lines, speed, replicates)
    with threadpool_limits(1):
        warm_up()
        for part in parts:
            part()
