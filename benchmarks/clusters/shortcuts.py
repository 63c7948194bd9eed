"""The short cuts of large data, against the full steps.

python -m benchmarks.clusters.shortcuts [blended] [sampled] [generated] [single_populations]
"""

from unittest.mock import patch

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.sparse import csr_array, csr_matrix
from sklearn.metrics import adjusted_rand_score

import techrep
from benchmarks.clusters.alternatives import split_counts
from benchmarks.clusters.common import atlas, real
from benchmarks.clusters.halves import leiden
from benchmarks.clusters.split_half import finds_moved, mean_agreement, stability
from benchmarks.measuring import named_parts, show
from techrep.clustering import leiden as leiden_module
from techrep.clustering import neighbours
from techrep.generate import generate_cells
from techrep.kernels import lowrank
from techrep.noise import structure
from techrep.steps.clusters.inputs.dataset import integration_groups

REPLICATES = 60
# Leiden's own chance moves the truth, so it is averaged over a few seeds.
SEEDS = range(1, 5)
# The area of zheng_pool10k varies widely between splits.
SPLITS = {"zheng_pool10k": range(1, 26), "kang_12k": range(1, 6)}


def codes(result) -> np.ndarray:
    return result.labels.filter(regex=r"^r\d").astype(int).to_numpy().T


def split_half(name: str, integrate: tuple[str, ...] = (), split: int = 0, **options) -> dict:
    """What a run on one half of the molecules predicts of the other."""
    adata = real(name)
    counts = csr_array(adata.X[:, ~adata.var_names.str.startswith("ERCC-")])
    first = split_counts(counts, np.random.default_rng(split))
    kept = np.flatnonzero((first.sum(axis=1) > 0) & ((counts - first).sum(axis=1) > 0))
    counts, first, obs = counts[kept], first[kept], adata.obs.iloc[kept][list(integrate)]
    groups = integration_groups(obs, integrate)
    ours, others = ([leiden(half, seed, groups) for seed in SEEDS] for half in (first, counts - first))
    options |= {"units": "umi", "replicates": REPLICATES, "integrate": integrate}
    run = techrep.robustness(AnnData(csr_matrix(first), obs=obs), **options)
    areas = [finds_moved(one, other, stability(one, codes(run))) for one in ours for other in others]
    return {
        "true agreement": np.mean([adjusted_rand_score(one, other) for one in ours for other in others]),
        "predicted": np.mean([mean_agreement(one, codes(run)) for one in ours]),
        "AUC": np.mean(areas),
        "k": run.k,
    }


def side_by_side(full: dict, short: dict) -> dict:
    return {name: f"{value:.3g}, {short[name]:.3g}" for name, value in full.items()}


def blended() -> None:
    rows = {
        name: side_by_side(split_half(name, in_full=REPLICATES), split_half(name, seed=1))
        for name in ("pbmc3k", "zeisel2015", "zheng_sorted5", "zheng_pool10k", "kang_12k")
    }
    for name, column in (("kang_12k", "donor"), ("glioblastoma_drug", "donor")):
        full, short = split_half(name, (column,), in_full=REPLICATES), split_half(name, (column,), seed=1)
        rows[f"{name}, integrated"] = side_by_side(full, short)
    show("All replicates in full, and those after the 10th blended", rows)


def sampled() -> None:
    """The real sets are too small for this short cut, so it is forced on them, with a far smaller sample."""
    rows = {}
    for name, splits in SPLITS.items():
        full = pd.DataFrame(split_half(name, split=split) for split in splits)
        with patch.object(lowrank, "LEAST_SAMPLED_CELLS", 5_000), patch.object(structure, "thinning", lambda _: 2):
            short = pd.DataFrame(split_half(name, split=split) for split in splits)
        rows[name] = side_by_side(full.mean().to_dict(), short.mean().to_dict())
        rows[name]["SE of the change in AUC"] = (short["AUC"] - full["AUC"]).sem()
    show("The fit's and the replicates' components from all cells, and from half of them", rows)


def generated() -> None:
    adata = techrep.read_counts(atlas(60_000))

    def figures(**options) -> dict:
        result = techrep.robustness(adata, replicates=30, **options)
        return {
            "k": result.k,
            "consensus against the types": adjusted_rand_score(adata.obs["type"], result.cell_scores["consensus"]),
            "robust clusters": (result.main_clusters["verdict"] == "robust").sum(),
            "mean stability": result.cell_scores["stability"].mean(),
        }

    with (
        patch.object(lowrank, "MOST_THINNING", 1),
        patch.object(neighbours, "MAX_EXACT_CELLS", adata.n_obs),
        patch.object(leiden_module, "MAX_UNGROUPED_CELLS", adata.n_obs),
    ):
        full = figures(in_full=30)
    show("60,000 generated cells, 30 replicates", {"no short cut": full, "all short cuts": figures()})


def single_populations() -> None:
    rows = []
    for n_cells in (2_500, 5_000):
        results = [techrep.robustness(generate_cells([n_cells], seed=seed), replicates=REPLICATES) for seed in range(3)]
        rows.append({"cells": f"{n_cells:,}", "runs": len(results), "with k = 1": sum(one.k == 1 for one in results)})
    show("Generated single populations", rows)


if __name__ == "__main__":
    for part in named_parts(blended, sampled, generated, single_populations):
        part()
