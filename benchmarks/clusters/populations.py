"""Populations in whole real data sets, beside scanpy's Leiden; their agreement from any labels; and their time.

python -m benchmarks.clusters.populations [published] [agreement] [speed]
"""

import tempfile
import time
from itertools import combinations
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.sparse import csr_array
from sklearn.metrics import adjusted_rand_score

import techrep
from benchmarks.clusters.borders_inputs import judge, thinned
from benchmarks.clusters.common import atlas, genes_of
from benchmarks.measuring import TECHREP, measure, named_parts, show
from benchmarks.trials.clusters.leiden import scanpy_leiden
from benchmarks.trials.clusters.real import CLUSTERED, SETS, labelled
from benchmarks.trials.clusters.scores import f1_of_types

WITH_TYPES = [each for each in SETS if each.column]


def populations_of(adata: AnnData) -> np.ndarray:
    return techrep.check(adata.copy()).cell_scores["population"].cat.codes.to_numpy()


def published() -> None:
    rows = []
    for each in WITH_TYPES:
        adata, types = labelled(each)
        found, known = {"techrep": populations_of(adata), **scanpy_leiden(csr_array(adata.X))}, types >= 0
        rows += [
            {
                "set": each.name,
                "report only": each.reporting,
                "from clustering": each.truth == CLUSTERED,
                "labels": name,
                "groups": labels.max() + 1,
                "index": adjusted_rand_score(types[known], labels[known]),
                "F1": f1_of_types(types[known], labels[known]).mean(),
            }
            for name, labels in found.items()
        ]
    for reporting, table in pd.DataFrame(rows).groupby("report only"):
        own, leiden = (table[(table["labels"] == "techrep") == is_own].set_index("set") for is_own in (True, False))
        single = leiden.groupby("labels")["index"].mean().idxmax()
        peers = {
            f"Leiden at {single:g}": leiden[leiden["labels"] == single],
            "Leiden at its best": leiden.sort_values("index", kind="stable").groupby("set").last(),
        }
        scores = pd.DataFrame({"populations": own["groups"]})
        for name, part in ({"techrep": own} | peers).items():
            scores[[f"index, {name}", f"F1, {name}"]] = part[["index", "F1"]]
        means = {
            "Mean": scores.mean(),
            "Mean where no clustering gave the truth": scores[~own["from clustering"]].mean(),
        }
        scores = pd.concat([scores, pd.DataFrame(means).T]).round(2)
        show("The report-only sets" if reporting else "The sets that were in view", scores.to_dict("index"))


def agreement() -> None:
    rng, rows = np.random.default_rng(0), {}
    for each in WITH_TYPES:
        adata = labelled(each)[0]
        leiden = scanpy_leiden(csr_array(adata.X))
        found = [
            populations_of(adata),
            *(judge(adata, leiden[at]).cell_scores["population"].cat.codes for at in (0.1, 2)),
        ]
        halves = thinned(adata, 0.5, rng)
        rows[each.name] = {
            "from Leiden at 0.1, at 2 and no labels": min(adjusted_rand_score(*two) for two in combinations(found, 2)),
            "two halves": adjusted_rand_score(*map(populations_of, halves)),
            "two halves, Leiden at 1": adjusted_rand_score(*(scanpy_leiden(csr_array(half.X))[1] for half in halves)),
        }
    show("Adjusted Rand index between populations", pd.DataFrame(rows).T.round(2).to_dict("index"))


def speed() -> None:
    blood, rows = genes_of("zheng_pool10k"), {}
    inputs = {
        "1,000 real cells": lambda: blood[np.random.default_rng(0).permutation(blood.n_obs)[:1_000]].copy(),
        "10,321 real cells": lambda: blood,
        "68,000 generated cells": lambda: anndata.read_h5ad(atlas(68_000)),
    }
    populations_of(blood[:500])
    for name, load in inputs.items():
        adata, seconds = load(), []
        for _ in range(3):
            start = time.perf_counter()
            result = techrep.check(adata, key_added="timed")
            seconds.append(time.perf_counter() - start)
        with tempfile.TemporaryDirectory() as folder:
            load().write_h5ad(path := Path(folder) / "counts.h5ad")
            command = measure(*TECHREP, "check", path, "--outdir", Path(folder) / "out")
        rows[name] = {
            "populations": result.summary["populations"],
            "Python": np.median(seconds),
            "command": str(command),
        }
    show("Seconds with no labels; the command also reads the file and writes the report", rows)


if __name__ == "__main__":
    for part in named_parts(published, agreement, speed):
        part()
