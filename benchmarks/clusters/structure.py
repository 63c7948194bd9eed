"""Does the consensus find the structure that is there, and no other?

    python -m benchmarks.clusters.structure [mixes] [nulls] [rare] [known] [shortcut]

Default settings and five seeds. Alternatives choose k by the paper's rule, the highest score.
"""

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score, roc_auc_score

import techrep
from benchmarks.clusters.alternatives import METHODS, evaluate
from benchmarks.clusters.common import atlas, real
from benchmarks.measuring import named_parts, show
from techrep.clustering import embedding, leiden, neighbours
from techrep.consensus.verdicts import mixing
from techrep.generate import generate_cells
from techrep.steps.clusters.aggregate import Robustness

SEEDS = range(5)
MIXES = "mixology_rnamix_sortseq"
POPULATIONS = 40
POPULATIONS_FOR_ALTERNATIVES = 10
GENERATED_REPLICATES = dict.fromkeys(METHODS, 20) | {"calibrated": 100}
KNOWN = (MIXES, "mixology_celseq2_3cl", "mixology_dropseq_3cl", "zeisel2015", "pbmc3k")


def first_split_mixing(result: Robustness) -> float:
    return mixing(result.best.table.between(result.cuts["k2"].to_numpy(np.int64) - 1))[0, 1]


def show_single_populations(title: str, found: dict[str, list[Robustness]]) -> None:
    rows = [
        {
            "method": method,
            "k = 1": f"{sum(result.k == 1 for result in results)} of {len(results)}",
            "median k": np.median([result.k for result in results]),
            "least mixing of the first split": min(map(first_split_mixing, results)),
        }
        for method, results in found.items()
    ]
    show(title, rows)


def mixes() -> None:
    adata = real(MIXES)
    labels = adata.obs["label"]
    wells = [adata[labels == label].copy() for label, count in labels.value_counts().items() if count >= 35]
    found = {
        method: [evaluate(mix, MIXES, method, seed).result for mix in wells for seed in SEEDS] for method in METHODS
    }
    show_single_populations(f"The wells of each of {len(wells)} RNA mixes", found)


def nulls() -> None:
    """From 200 to 5,000 cells, shallow and deep, with none to much biological spread; half have spike-ins."""
    found = {method: [] for method in METHODS}
    for number in range(POPULATIONS):
        adata = generate_cells(
            [(200, 400, 1_000, 2_000, 5_000)[number % 5]],
            depth=(1_000, 3_000, 15_000)[number % 3],
            depth_range=10,
            dispersion=(0, 0.1, 0.3, 1)[number // 2 % 4],
            spikes=techrep.ercc_amounts(1, 40_000, 9) if number % 2 else None,
            seed=number,
        )
        for method in METHODS if number < POPULATIONS_FOR_ALTERNATIVES else METHODS[:1]:
            if outcome := evaluate(adata, "generated", method, number % len(SEEDS), GENERATED_REPLICATES[method]):
                found[method].append(outcome.result)
    show_single_populations("Generated single populations", found)


def rare() -> None:
    verdicts = {method: [] for method in METHODS}
    for seed in SEEDS:
        adata = generate_cells([1_200, 1_000, 770, 30], spikes=techrep.ercc_amounts(1, 40_000, 9), seed=seed)
        planted = (adata.obs["type"] == "type_4").to_numpy()
        for method in METHODS:
            result = evaluate(adata, "generated", method, seed, GENERATED_REPLICATES[method]).result
            home = result.cell_scores["original"][planted].mode()[0]
            cluster = result.clusters.query("clustering == 'original'").set_index("cluster").loc[home]
            verdicts[method].append(cluster["verdict"] if cluster["size"] < 2 * planted.sum() else "not found")
    rows = [
        {"method": method, "robust": f"{found.count('robust')} of {len(found)}"} for method, found in verdicts.items()
    ]
    show("A planted type of 30 among 3,000 cells", rows)


def agreement(result: Robustness, cell_scores: np.ndarray, truth: pd.Series) -> dict:
    labelled = (truth != "NA").to_numpy()
    truth = truth[labelled].to_numpy()
    cells, cuts = result.cell_scores[labelled], result.cuts[labelled]
    majority = pd.Series(truth).groupby(cells["original"].to_numpy()).transform(lambda labels: labels.mode()[0])
    misplaced = (majority != truth).to_numpy()
    homes = pd.crosstab(truth, cells["consensus"].to_numpy()).idxmax(axis=1)
    offered = [adjusted_rand_score(truth, cuts[f"k{k}"]) for k in result.summary["offered_cuts"]]
    return {
        "Leiden alone": adjusted_rand_score(truth, cells["original"]),
        "consensus": adjusted_rand_score(truth, cells["consensus"]),
        "k": result.k,
        "classes merged": len(homes) - homes.nunique(),
        "cut at k = 3": adjusted_rand_score(truth, cuts["k3"]) if len(homes) == 3 else np.nan,
        "best offered cut": max(offered, default=0),
        "misplaced cells": misplaced.sum(),
        "AUC": roc_auc_score(misplaced, -cell_scores[labelled]) if misplaced.sum() >= 20 else np.nan,
    }


def known() -> None:
    for name in KNOWN:
        adata, rows = real(name), []
        for method in METHODS:
            outcomes = filter(None, (evaluate(adata, name, method, seed) for seed in SEEDS))
            each = pd.DataFrame([agreement(found.result, found.cell_scores, adata.obs["label"]) for found in outcomes])
            if len(each):
                rows.append({"method": method} | each.mean().to_dict())
            if method == "calibrated":
                rows.append({"method": "its lowest"} | each.min().to_dict())
        show(
            f"{name}: adjusted Rand index with the known labels, mean of the seeds",
            pd.DataFrame(rows).dropna(axis=1, how="all"),
        )


def shortcut() -> None:
    """The sampled PCA, approximate neighbours and grouped Leiden of large data sets, against the full ones."""
    adata = techrep.read_counts(atlas(40_000))
    results = {"approximate": techrep.robustness(adata, replicates=20)}
    neighbours.MAX_EXACT_CELLS = leiden.MAX_UNGROUPED_CELLS = adata.n_obs
    embedding.MOST_THINNING = 1
    results["full"] = techrep.robustness(adata, replicates=20)
    rows = [
        {
            "steps": search,
            "answer": result.summary["answer"],
            "consensus against the types": adjusted_rand_score(adata.obs["type"], result.cell_scores["consensus"]),
        }
        for search, result in results.items()
    ]
    show("40,000 generated cells, 20 replicates", rows)


if __name__ == "__main__":
    for part in named_parts(mixes, nulls, rare, known, shortcut):
        part()
