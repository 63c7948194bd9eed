"""The robustness analysis beside its peers, and `aggregate` at scale. These are parts of benchmarks.speed."""

import cProfile
import json
import os
import pstats
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score
from threadpoolctl import threadpool_limits

import techrep
from benchmarks.clusters.common import CELLS, amounts, atlas, real
from benchmarks.measuring import TECHREP, fastest, measure, show
from techrep.clustering.components import components
from techrep.clustering.leiden import CLUSTERER
from techrep.clustering.parameters import ClusterSettings
from techrep.clustering.registry import Task
from techrep.consensus import metrics, tree
from techrep.io.cells.labels import Labels, write_labels
from techrep.io.cells.options import ReadOptions
from techrep.runtime.workers import each_replicate
from techrep.steps.clusters.aggregate import aggregate
from techrep.steps.clusters.inputs.dataset import as_dataset
from techrep.steps.clusters.replicates.label_files import label_tables
from techrep.steps.clusters.replicates.simulate import Simulator
from techrep.steps.clusters.settings import AggregateSettings

HERE = Path(__file__).parent
PYTHON_PEERS = os.environ.get("PEER_PYTHON", sys.executable), HERE / "peers.py"
ZEISEL = CELLS / "zeisel2015"
# The replicates on which scstability is timed.
PEER_TIMED = {"zheng_sorted5": 100, "zheng_sorted8": 100, "zheng_pool10k": 100, "generated": 8}
R_FIT_SECONDS = 39
R_NANOSECONDS_PER_COUNT = 105_000


def peer(replicates: int, *command: object) -> tuple[float, float]:
    """A peer's seconds for 100 replicates, from its time for a few, and its peak gigabytes."""
    _, peak, output = measure(*command, replicates)
    return for_100(output.splitlines()[-1], replicates), peak


def for_100(line: str, replicates: int) -> float:
    once, repeated = json.loads(line)
    return once + repeated * 100 / replicates


def samplers(folder: Path) -> None:
    rows = []
    zeisel = real("zeisel2015")
    cases = [
        ("Zeisel", zeisel, {"noise": "bearscc", **amounts("zeisel2015")}),
        ("Zeisel", zeisel, {}),
        ("pbmc3k", real("pbmc3k"), {}),
        ("3,000 generated cells", techrep.read_counts(atlas(3_000)), {}),
    ]
    with threadpool_limits(1):
        for name, adata, options in cases:
            fit = fastest(lambda: techrep.fit(adata, **options), 3)
            model, rng = techrep.fit(adata, **options), np.random.default_rng(0)
            counts = techrep.simulate(model, adata, replicate=0).X.data.astype(float)
            ours = fastest(lambda: techrep.simulate(model, adata)) / len(counts) * 1e9
            numpy = fastest(lambda: rng.poisson(rng.gamma(5.0, counts / 5.0)), 3) / len(counts) * 1e9
            row = {"data": name, "noise": model.noise, "fit, s": fit, "ns per count": ours, "NumPy, ns": numpy}
            rows.append(row | {"times faster": numpy / ours})
    show("techrep.fit and techrep.simulate on one core", rows)
    print(f"\nThe R package: fit {R_FIT_SECONDS} s, {R_NANOSECONDS_PER_COUNT:,} ns per count, on another machine.")


def zeisel(folder: Path) -> None:
    adata = real("zeisel2015")
    adata[:, ~adata.var_names.str.startswith("ERCC-")].copy().write_h5ad(folder / "zeisel.h5ad")
    loop, peak = peer(20, *PYTHON_PEERS, "scanpy", folder / "zeisel.h5ad")
    rows = [{"job": "NumPy and scanpy loop", "seconds": loop, "GB": peak}]
    for noise in ("bearscc", "calibrated"):
        options = "--spikes", ZEISEL / "spikes.tsv", "--noise", noise, "--outdir", folder / noise
        seconds, peak, _ = measure(*TECHREP, "run", ZEISEL / "counts.tsv.gz", *options)
        rows.append(
            {"job": f"techrep run --noise {noise}", "seconds": seconds, "GB": peak, "times faster": loop / seconds}
        )
        seconds = fastest(lambda: techrep.robustness(adata, noise=noise, **amounts("zeisel2015")), 1)
        rows.append({"job": f"techrep.robustness, {noise}", "seconds": seconds, "times faster": loop / seconds})
    show("100 replicates of Zeisel", rows)


def peers(folder: Path) -> None:
    """The two take turns, since the machine's speed drifts. Start-up and compilation are left out on both sides."""
    rows, command = [], [*PYTHON_PEERS, "scstability"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def theirs(file: Path, replicates: int) -> float:
            print(replicates, file, file=process.stdin, flush=True)
            return for_100(next(line for line in process.stdout if line.startswith("[")), replicates)

        for warm_up in (atlas(3_000), CELLS / "zheng_pool10k" / "counts.h5ad", atlas(20_000)):
            theirs(warm_up, 1)
            techrep.robustness(techrep.read_counts(warm_up), replicates=11)
        for name, timed in PEER_TIMED.items():
            file = CELLS / name / "counts.h5ad" if (CELLS / name).exists() else atlas(68_000)
            adata = techrep.read_counts(file)
            turns = np.array([(fastest(lambda: techrep.robustness(adata), 1), theirs(file, timed)) for _ in range(3)])
            (ours, other), ratios = np.median(turns, axis=0), turns[:, 1] / turns[:, 0]
            row = {"data": name, "cells": f"{adata.n_obs:,}", "techrep, s": ours, "scstability, s": other}
            rows.append(row | {"times faster": other / ours, "least": ratios.min(), "most": ratios.max()})
    show("100 replicates, as the median of three turns", rows)


def bluster(folder: Path) -> None:
    adata = techrep.read_counts(CELLS / "zheng_sorted5" / "counts.h5ad")
    points = components(Task(adata.X, ClusterSettings(), None, np.random.default_rng(0)))
    np.savetxt(folder / "components.tsv", points, delimiter="\t")
    theirs, _ = peer(20, "Rscript", HERE / "bluster.R", folder / "components.tsv")
    ours = fastest(lambda: techrep.robustness(adata), 2)
    show("100 replicates of zheng_sorted5", [{"techrep, s": ours, "bluster, given the PCA, s": theirs}])


def profile(folder: Path) -> None:
    """Where a worker's time goes, with the other core as busy as in a run."""
    adata = techrep.read_counts(atlas(68_000))
    model = techrep.fit(adata)
    simulator = Simulator(model, as_dataset(adata, ReadOptions()).observed(model))
    stages = {
        "simulating": "sample",
        "genes and PCA": "embed",
        "PCA alone": "principal_components",
        "neighbours": "nearest_neighbours",
        "graph": "neighbour_graph",
        "Leiden": "through_groups",
    }

    def job(replicate: int) -> dict[str, float]:
        with cProfile.Profile() as profiler:
            CLUSTERER.cluster(
                Task(simulator.counts(replicate, 0), ClusterSettings(), None, np.random.default_rng(replicate))
            )
        stats = pstats.Stats(profiler)
        spent = {name: times[3] for (_, _, name), times in stats.stats.items()}
        return {stage: spent[function] for stage, function in stages.items()} | {"all": stats.total_tt}

    each = pd.DataFrame([seconds for _, seconds in each_replicate(job, range(1, 9), 2)])
    show("Median seconds of one replicate of 68,000 cells, on one core", [each.median().to_dict()])


def generated_labels(n_cells: int) -> Labels:
    """100 clusterings of 25 types: the largest split at random, and some cells stray."""
    rng = np.random.default_rng(0)
    types = rng.choice(25, n_cells, p=(weights := 0.8 ** np.arange(25)) / weights.sum())
    straying = rng.random(n_cells) * 0.4 * (rng.random(n_cells) < 1 / 3)
    results = {}
    for replicate in range(101):
        labels = np.where(rng.random(n_cells) < straying, (types + 1) % 25, types)
        results[replicate] = np.where((labels < 3) & (rng.random(n_cells) < 0.5), labels + 25, labels).astype(np.int8)[
            None
        ]
    return label_tables(results, [f"cell_{cell}" for cell in range(n_cells)], [{}])[0]


def million(folder: Path) -> None:
    rows = []
    for n_cells in (10_000, 100_000, 1_000_000):
        write_labels(generated_labels(n_cells), folder / "labels.tsv")
        seconds, peak, _ = measure(*TECHREP, "aggregate", folder / "labels.tsv", "--outdir", folder / str(n_cells))
        rows.append({"cells": f"{n_cells:,}", "seconds": seconds, "GB": peak})
    show("techrep aggregate on 100 replicates", rows)


def grouping(folder: Path) -> None:
    labels, settings = generated_labels(20_000), AggregateSettings(choose="distinct")
    rough = aggregate([labels], settings)
    tree.MAX_LEAVES = metrics.MAX_REFERENCE_CELLS = 20_000
    exact = aggregate([labels], settings)
    verdicts = [result.clusters.groupby("clustering")["verdict"].value_counts().to_dict() for result in (rough, exact)]
    agreement = adjusted_rand_score(rough.cell_scores["consensus"], exact.cell_scores["consensus"])
    row = {
        "k, exact": exact.k,
        "k, approximate": rough.k,
        "adjusted Rand index": f"{agreement:.4f}",
        "same verdicts": verdicts[0] == verdicts[1],
        "largest error in a cell's score": (rough.cell_scores["score"] - exact.cell_scores["score"]).abs().max(),
    }
    show("The approximations of aggregate against the exact answer, at 20,000 cells", pd.DataFrame([row]))
