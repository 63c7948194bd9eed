"""Replicates drawn in the components, against replicates that are all simulated in full.

python -m benchmarks.clusters.blending [split_halves] [single_populations]
"""

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.sparse import csr_array, csr_matrix
from sklearn.metrics import adjusted_rand_score

import techrep
from benchmarks.clusters.alternatives import split_counts
from benchmarks.clusters.common import real
from benchmarks.clusters.halves import leiden
from benchmarks.clusters.split_half import finds_moved, mean_agreement, stability
from benchmarks.measuring import named_parts, show
from techrep.generate import generate_cells

REPLICATES = 60
# Leiden's own chance moves the truth, so it is averaged over a few seeds.
SEEDS = range(1, 5)


def codes(result) -> np.ndarray:
    return result.labels.filter(regex=r"^r\d").astype(int).to_numpy().T


def split_halves() -> None:
    rows = []
    for name in ("pbmc3k", "zeisel2015", "zheng_sorted5", "zheng_pool10k", "kang_12k"):
        adata = real(name)
        counts = csr_array(adata.X[:, ~adata.var_names.str.startswith("ERCC-")])
        first = split_counts(counts, np.random.default_rng(0))
        ours, others = ([leiden(half, seed) for seed in SEEDS] for half in (first, counts - first))
        half, options = AnnData(csr_matrix(first)), {"units": "umi", "replicates": REPLICATES}
        runs = {
            "full": techrep.robustness(half, in_full=REPLICATES, **options),
            "blended": techrep.robustness(half, seed=1, **options),
        }
        row = {"data": name, "cells": f"{half.n_obs:,}"}
        row["true agreement"] = np.mean([adjusted_rand_score(one, other) for one in ours for other in others])
        stabilities = {kind: [stability(one, codes(run)) for one in ours] for kind, run in runs.items()}
        for kind, run in runs.items():
            row[f"predicted, {kind}"] = np.mean([mean_agreement(one, codes(run)) for one in ours])
        for kind, found in stabilities.items():
            areas = [
                finds_moved(one, other, scores) for one, scores in zip(ours, found, strict=True) for other in others
            ]
            row[f"AUC, {kind}"] = np.mean(areas)
        row["correlation"] = np.mean([np.corrcoef(*pair)[0, 1] for pair in zip(*stabilities.values(), strict=True)])
        rows.append(row | {"k": " and ".join(str(run.k) for run in runs.values())})
    show("One half of the molecules predicts the other", pd.DataFrame(rows))


def single_populations() -> None:
    rows = []
    for n_cells in (2_500, 5_000):
        results = [techrep.robustness(generate_cells([n_cells], seed=seed), replicates=REPLICATES) for seed in range(3)]
        rows.append({"cells": f"{n_cells:,}", "runs": len(results), "with k = 1": sum(one.k == 1 for one in results)})
    show("Generated single populations", rows)


if __name__ == "__main__":
    for part in named_parts(split_halves, single_populations):
        part()
