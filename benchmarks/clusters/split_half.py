"""Does a replicate of one half of the molecules predict the other half?

    python -m benchmarks.clusters.split_half [markers] [with_leiden] [with_scanpy] [against_scstability]

The last part needs PEER_PYTHON, the interpreter of an environment with that package.
"""

import os
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.sparse import csr_array, csr_matrix
from sklearn.metrics import adjusted_rand_score, roc_auc_score

from benchmarks.clusters.alternatives import SUBSAMPLE, split_counts
from benchmarks.clusters.common import CACHE
from benchmarks.clusters.halves import (
    LABELLED_UMI_SETS,
    halves,
    leiden,
    scanpy_components,
    scanpy_tutorial,
    scstability_steps,
    simulator,
    true_labels,
    whole,
)
from benchmarks.measuring import named_parts, show
from techrep.steps.clusters.verdicts.judge import Judge

# Splits 0 to 9 were in view while the model was designed.
SPLITS = range(10, 20)
MARKERS = 20
LEAST_TYPE_CELLS = 30
NOT_TYPES = ("NA", "nan", "Doublet", "Negative")
METHODS = ("calibrated", "genes", "splitting", "subsampling")
# Replicates for each split. Only techrep's Leiden is quick enough for many, and for the alternatives.
LEIDEN_REPLICATES = 50
SCANPY_REPLICATES = 3
SCSTABILITY_REPLICATES = 20
SCSTABILITY_SPLITS = range(2)
# Leiden's own chance moves whole clusters, so each half is clustered several times, with seeds that no replicate has.
TRUTH_SEEDS = range(1_000, 1_005), range(2_000, 2_005)
Clusterer = Callable[[csr_array, int], np.ndarray]


def levels(counts: csr_array, in_type: np.ndarray) -> np.ndarray:
    """Each gene's count in a cell of mean depth, inside the type and outside it."""
    sums = np.array([in_type, ~in_type], float) @ counts
    return sums / sums.sum(axis=1, keepdims=True) * counts.sum() / counts.shape[0]


def marker_figures(counts: csr_array, in_type: np.ndarray, genes: np.ndarray) -> tuple[float, float]:
    inside, outside = levels(counts, in_type)[:, genes] + 0.01
    return np.log2(inside / outside).mean(), (counts[~in_type][:, genes] > 0).mean()


def markers() -> None:
    """Markers are chosen on all molecules: of the measured cells, or, free of the luck of that choice, of others."""
    rows: dict[str, list[dict]] = {"the same cells": [], "other cells": []}
    for name in LABELLED_UMI_SETS:
        counts, labels = whole(name)
        sizes = labels.value_counts().drop(list(NOT_TYPES), errors="ignore")
        types = [(labels == label).to_numpy() for label in sizes.index[sizes >= LEAST_TYPE_CELLS]]
        odd, every = labels.groupby(labels).cumcount().to_numpy() % 2 == 1, np.ones(len(labels), bool)
        pairs = [(second, simulator(first)(1)) for first, second in (halves(name, split) for split in SPLITS)]
        for source, folds in zip(rows, ([(every, every)], [(odd, ~odd), (~odd, odd)]), strict=True):
            figures = []
            for choosing, measured in folds:
                chosen = (levels(counts[choosing], in_type[choosing]) + 0.2 for in_type in types)
                genes = [np.argsort(outside / inside)[:MARKERS] for inside, outside in chosen]
                for pair in pairs:
                    figures.append(
                        [
                            [
                                marker_figures(matrix, in_type[measured], own)
                                for in_type, own in zip(types, genes, strict=True)
                            ]
                            for matrix in (each[measured] for each in pair)
                        ]
                    )
            (change, detected), (drawn_change, drawn_detected) = np.mean(figures, axis=0).transpose(0, 2, 1)
            rows[source].append(
                {
                    "data": name,
                    "log2 change": f"{change.mean():.2f}",
                    "replicate": f"{drawn_change.mean():.2f}",
                    "worst type": f"{max(drawn_change - change, key=abs):+.2f}",
                    "detected elsewhere": f"{detected.mean():.1%}",
                    "replicate ": f"{drawn_detected.mean():.1%}",
                    "worst type ": f"{max(drawn_detected / detected - 1, key=abs):+.0%}",
                }
            )
    for source, table in rows.items():
        show(f"Markers chosen in {source}", table)


def perturbed_labels(name: str, split: int, method: str, clusterer: Clusterer, replicates: int) -> np.ndarray:
    """Replicates x cells, with -1 for a cell that was left out."""
    first = halves(name, split)[0]
    rng, labels = np.random.default_rng([1, split]), np.full((replicates, first.shape[0]), -1)
    draw = simulator(first, method) if method in ("calibrated", "genes") else lambda _: split_counts(first, rng)
    for number, row in enumerate(labels, start=2):
        if method == "subsampling":
            cells = np.sort(rng.permutation(len(row))[: round(SUBSAMPLE * len(row))])
            row[cells] = clusterer(first[cells], number)
        else:
            row[:] = clusterer(draw(number), number)
    return labels


def mean_agreement(original: np.ndarray, labels: np.ndarray) -> float:
    return np.mean([adjusted_rand_score(original[row >= 0], row[row >= 0]) for row in labels])


def contingency(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    table = np.zeros((first.max() + 1, second.max() + 1), int)
    np.add.at(table, (first, second), 1)
    return table


def stability(original: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """How often a cell is with the others of its original cluster, among the pairs that a replicate holds."""
    together, pairs = np.zeros(len(original)), np.zeros(len(original))
    for row in labels:
        held = row >= 0
        table = contingency(original[held], row[held])
        together[held] += table[original[held], row[held]] - 1
        pairs[held] += table.sum(axis=1)[original[held]] - 1
    return together / np.maximum(pairs, 1)


def finds_moved(first: np.ndarray, second: np.ndarray, scores: np.ndarray) -> float:
    """The area under the ROC curve. A cell has moved if it is not where most of its first cluster went."""
    moved = second != contingency(first, second).argmax(axis=1)[first]
    return roc_auc_score(moved, -np.nan_to_num(scores, nan=1)) if moved.any() else np.nan


def against_truth(firsts: list[np.ndarray], seconds: list[np.ndarray], labels: np.ndarray) -> tuple[float, float]:
    """The predicted agreement and the area under the curve, as means over several clusterings of each half."""
    agreements, areas = [], []
    for at, first in enumerate(firsts):
        agreements.append(mean_agreement(first, labels[at :: len(firsts)]))
        scores = stability(first, labels)
        areas += [finds_moved(first, second, scores) for second in seconds]
    return np.mean(agreements), pd.Series(areas).mean()


def with_keep_chance(first_half: csr_array, firsts: list, seconds: list, labels: np.ndarray) -> float:
    """The area under the curve for the product of a cell's two columns, `stability` and `keep_chance`."""
    adata = AnnData(csr_matrix(first_half))
    judge, areas = Judge(adata, threads=1), []
    for first in firsts:
        kept = judge(pd.Series(first.astype(str), adata.obs_names)).cell_scores["keep_chance"].to_numpy()
        areas += [finds_moved(first, second, stability(first, labels) * kept) for second in seconds]
    return pd.Series(areas).mean()


def with_leiden() -> None:
    agreements, areas = {}, {}
    for name in LABELLED_UMI_SETS:
        predicted, found = [], []
        for split in SPLITS:
            firsts, seconds = (
                [leiden(half, seed) for seed in seeds]
                for half, seeds in zip(halves(name, split), TRUTH_SEEDS, strict=True)
            )
            predicted.append({"true": np.mean([mean_agreement(first, seconds) for first in firsts])})
            found.append({})
            for method in METHODS:
                labels = perturbed_labels(name, split, method, leiden, LEIDEN_REPLICATES)
                predicted[-1][method], found[-1][method] = against_truth(firsts, seconds, labels)
                if method == "calibrated":
                    found[-1]["times keep_chance"] = with_keep_chance(halves(name, split)[0], firsts, seconds, labels)
        table = pd.DataFrame(found)
        lead = table["calibrated"] - table[table[list(METHODS[1:])].mean().idxmax()]
        agreements[name] = with_error(predicted)
        areas[name] = table.mean().to_dict() | {"lead over the best other": f"{lead.mean():+.3f} ± {lead.sem():.3f}"}
    show("techrep's Leiden: adjusted Rand index between two measurements", agreements)
    show("techrep's Leiden: area under the ROC curve for the cells that move", areas)


def with_scanpy() -> None:
    agreements = {}
    for name in LABELLED_UMI_SETS:
        predicted = []
        for split in SPLITS:
            first, second = true_labels(name, split, scanpy_tutorial)
            labels = perturbed_labels(name, split, "calibrated", scanpy_tutorial, SCANPY_REPLICATES)
            predicted.append({"true": adjusted_rand_score(first, second), "calibrated": mean_agreement(first, labels)})
        agreements[name] = with_error(predicted)
    show("scanpy's tutorial: adjusted Rand index between two measurements", agreements)


def with_error(splits: list[dict]) -> dict:
    table = pd.DataFrame(splits)
    return table.mean().to_dict() | {"SE of calibrated - true": (table["calibrated"] - table["true"]).sem().round(3)}


def against_scstability() -> None:
    """On scstability's own clusters, with its default number of replicates for both."""
    paths = {
        (name, split): CACHE / f"components_{name}_{split}.npy"
        for name in LABELLED_UMI_SETS
        for split in SCSTABILITY_SPLITS
    }
    CACHE.mkdir(exist_ok=True)
    for (name, split), path in paths.items():
        np.save(path, scanpy_components(halves(name, split)[0]).obsm["X_pca"])
    script = Path(__file__).with_name("scstability_cells.py")
    subprocess.run([os.environ["PEER_PYTHON"], "-I", script, str(SCSTABILITY_REPLICATES), *paths.values()], check=True)
    rows = []
    for (name, split), path in paths.items():
        first, theirs = np.load(path.with_suffix(".scores.npy"))
        first = first.astype(int)
        finds = partial(finds_moved, first, scstability_steps(halves(name, split)[1], 1))
        ours = stability(first, perturbed_labels(name, split, "calibrated", scstability_steps, SCSTABILITY_REPLICATES))
        rows.append({"data": name, "calibrated": finds(ours), "scstability": finds(theirs)})
    show(
        "Area under the ROC curve for the cells that move",
        pd.DataFrame(rows).groupby("data", sort=False).mean().reset_index(),
    )


if __name__ == "__main__":
    for part in named_parts(markers, with_leiden, with_scanpy, against_scstability):
        part()
