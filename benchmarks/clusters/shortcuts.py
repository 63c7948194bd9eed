"""The short cuts of large data, against the full steps.

python -m benchmarks.clusters.shortcuts [blended] [sampled] [sampled_at_size] [generated] [single_populations]
"""

from unittest.mock import patch

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.sparse import csr_array, csr_matrix, vstack
from sklearn.metrics import adjusted_rand_score

import techrep
from benchmarks.clusters.alternatives import split_counts
from benchmarks.clusters.common import atlas, real
from benchmarks.clusters.halves import leiden
from benchmarks.clusters.split_half import finds_moved, mean_agreement, stability
from benchmarks.measuring import named_parts, show
from techrep.clustering import leiden as leiden_module
from techrep.clustering import neighbours
from techrep.clustering.components import components
from techrep.clustering.parameters import ClusterSettings
from techrep.clustering.registry import Task
from techrep.generate import generate_cells
from techrep.kernels import lowrank
from techrep.noise import structure
from techrep.steps.clusters.inputs.dataset import integration_groups

REPLICATES = 60
# Leiden's own chance moves the truth, so it is averaged over a few seeds.
SEEDS = range(1, 5)
# The area of zheng_pool10k varies widely between splits.
SPLITS = {"zheng_pool10k": range(1, 26), "kang_12k": range(1, 6)}
SPLITS_AT_SIZE = range(1, 13)
POOLED_CELLS = 30


def codes(result) -> np.ndarray:
    return result.labels.filter(regex=r"^r\d").astype(int).to_numpy().T


def more_cells(adata: AnnData, n_cells: int, rng: np.random.Generator) -> AnnData:
    """Each new cell has the depth of a real one, and draws its molecules from that cell's nearest neighbours."""
    counts = csr_array(adata.X)
    near = neighbours.nearest_neighbours(components(Task(counts, ClusterSettings(), None, rng)), POOLED_CELLS, rng)
    depths, molecules = counts.sum(axis=1), np.repeat(counts.indices, counts.data)
    starts, parts = np.cumsum(depths) - depths, []
    for like in np.array_split(rng.integers(adata.n_obs, size=n_cells), n_cells // 1_000):
        rows = np.repeat(np.arange(len(like), dtype=np.int32), depths[like])
        donors = near[like[rows], rng.integers(POOLED_CELLS, size=len(rows))]
        genes = molecules[starts[donors] + rng.integers(depths[donors])]
        parts.append(csr_matrix((np.ones(len(rows), np.int32), (rows, genes)), (len(like), adata.n_vars)))
    return AnnData(vstack(parts, format="csr"), var=adata.var)


def split_half(adata: AnnData, integrate: tuple[str, ...] = (), split: int = 0, **options) -> dict:
    """What a run on one half of the molecules predicts of the other."""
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


def over_splits(full: pd.DataFrame, short: pd.DataFrame) -> dict:
    means = side_by_side(full.mean().to_dict(), short.mean().to_dict())
    return means | {"SE of the change in AUC": (short["AUC"] - full["AUC"]).sem()}


def blended() -> None:
    rows = {
        name: side_by_side(split_half(real(name), in_full=REPLICATES), split_half(real(name), seed=1))
        for name in ("pbmc3k", "zeisel2015", "zheng_sorted5", "zheng_pool10k", "kang_12k")
    }
    for name, column in (("kang_12k", "donor"), ("glioblastoma_drug", "donor")):
        full, short = split_half(real(name), (column,), in_full=REPLICATES), split_half(real(name), (column,), seed=1)
        rows[f"{name}, integrated"] = side_by_side(full, short)
    show("All replicates in full, and those after the 10th blended", rows)


def sampled() -> None:
    """The real sets are too small for this short cut, so it is forced on them, with a far smaller sample."""
    rows = {}
    for name, splits in SPLITS.items():
        full = pd.DataFrame(split_half(real(name), split=split) for split in splits)
        with patch.object(lowrank, "LEAST_SAMPLED_CELLS", 5_000), patch.object(structure, "thinning", lambda _: 2):
            short = pd.DataFrame(split_half(real(name), split=split) for split in splits)
        rows[name] = over_splits(full, short)
    show("The fit's and the replicates' components from all cells, and from half of them", rows)


def sampled_at_size() -> None:
    """The default samples, at the least size that has both. Each split has new cells."""
    adata, full, short = real("zheng_pool10k"), [], []
    for split in SPLITS_AT_SIZE:
        cells = more_cells(adata, 4 * lowrank.LEAST_SAMPLED_CELLS, np.random.default_rng(split))
        short.append(split_half(cells, split=split))
        with patch.object(lowrank, "MOST_THINNING", 1):
            full.append(split_half(cells, split=split))
    rows = {f"{cells.n_obs:,} cells like zheng_pool10k's": over_splits(pd.DataFrame(full), pd.DataFrame(short))}
    show("The fit's and the replicates' components from all cells, and from the default samples", rows)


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
    for part in named_parts(blended, sampled, sampled_at_size, generated, single_populations):
        part()
