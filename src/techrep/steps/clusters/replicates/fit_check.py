"""Do the replicates keep the user's own clusters as far apart as the observed counts do?"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from techrep.errors import first_few
from techrep.kernels.sparse import cell_totals, gene_sums, select_genes, some_rows
from techrep.steps.clusters.replicates.simulate import Simulator

# Only clear markers serve. The clusters were fitted to the observed noise, so a weak one fades in a real replicate too.
MARKERS = 20
LEAST_MARKERS = 3
LEAST_STANDARD_ERRORS = 5
LEAST_CELLS = 10
# The share of a cluster's cells with a count, against that of the other cells.
LEAST_GAIN = 0.2
LEAST_RATIO = 2
LARGEST_FOLD_CHANGE = 200
# In log2. Chance adds twice its standard error.
TOLERANCE = 0.3
# Replicates are drawn until they hold this many cells in all.
ENOUGH_CELLS = 6_000
MOST_REPLICATES = 4
MOST_CELLS = 1_000  # of one cluster


class _Pooled(NamedTuple):
    """Clusters x genes, but for the depths."""

    sums: np.ndarray
    detected: np.ndarray
    depths: np.ndarray


def check_fit(simulator: Simulator, clusters: np.ndarray | pd.Series, seed: int = 0) -> dict[str, Any]:
    """Compare each cluster's markers in the observed counts and in a few replicates, as summary.json shows it.

    A cell without a label counts only among the other cells. `passed` is None where there is nothing to check.
    """
    if simulator.model.noise == "genes":
        return _outcome(None, "Not checked: gene sampling does not imitate a second measurement.", [])
    codes, names = pd.factorize(clusters, sort=True, use_na_sentinel=False)
    shuffled = pd.Series(codes).sample(frac=1, random_state=0)
    cells = np.sort(shuffled.groupby(shuffled).head(MOST_CELLS).index)
    codes = codes[cells]
    observed, sizes = _pool(some_rows(simulator.rows(0, seed), cells), codes, None), np.bincount(codes)
    checked = np.flatnonzero((sizes >= LEAST_CELLS) & pd.notna(names)).tolist()
    markers = {cluster: _markers(observed, sizes, cluster) for cluster in checked}
    markers = {cluster: genes for cluster, genes in markers.items() if len(genes) >= LEAST_MARKERS}
    if not markers:
        return _outcome(None, f"Not checked: no cluster has {LEAST_MARKERS} clear marker genes.", [])

    genes = np.unique(np.concatenate(list(markers.values())))
    replicates = range(1, min(-(-ENOUGH_CELLS // len(codes)), MOST_REPLICATES) + 1)
    pools = [_pool(some_rows(simulator.rows(replicate, seed), cells), codes, genes) for replicate in replicates]
    simulated = _Pooled(*(np.mean(part, axis=0) for part in zip(*pools, strict=True)))
    rows = []
    for cluster, own in markers.items():
        real, real_elsewhere = _contrast(observed, sizes, cluster, own)
        drawn, drawn_elsewhere = _contrast(simulated, sizes, cluster, np.searchsorted(genes, own))
        error = np.std(drawn - real, ddof=1) / np.sqrt(len(own))
        rows.append(
            {
                "cluster": str(names[cluster]),
                "cells": int(sizes[cluster]),
                "markers": simulator.observed.var_names[own].tolist(),
                "observed_log2_change": float(real.mean()),
                "simulated_log2_change": float(drawn.mean()),
                "observed_detection_elsewhere": real_elsewhere,
                "simulated_detection_elsewhere": drawn_elsewhere,
                "passed": bool(abs(np.mean(drawn - real)) <= TOLERANCE + 2 * error),
            }
        )
    return _judge(rows)


def _judge(rows: list[dict[str, Any]]) -> dict[str, Any]:
    gaps = np.array([row["simulated_log2_change"] - row["observed_log2_change"] for row in rows])
    failed = np.array([not row["passed"] for row in rows])
    if not failed.any():
        verdict = (
            "The replicates keep the clusters apart as the observed counts do: the log2 change of their marker genes "
            f"differs by {np.abs(gaps).mean():.2f} on average, and by {np.abs(gaps).max():.2f} at most."
        )
        return _outcome(True, verdict, rows)
    worst = max(gaps[failed], key=abs)
    fault, change, stability = ("blur", "smaller", "less") if worst < 0 else ("exaggerate", "larger", "more")
    named = first_few(row["cluster"] for row in rows if not row["passed"])
    verdict = (
        f"The replicates {fault} {failed.sum()} of {len(rows)} checked clusters ({named}): the log2 change of their "
        f"marker genes is up to {abs(worst):.2f} {change} than observed. "
        f"These clusters may look {stability} stable than they are."
    )
    return _outcome(False, verdict, rows)


def _outcome(passed: bool | None, verdict: str, rows: list[dict[str, Any]]) -> dict[str, Any]:
    return {"passed": passed, "verdict": verdict, "tolerance": TOLERANCE, "clusters": rows}


def _pool(counts: csr_array, codes: np.ndarray, genes: np.ndarray | None) -> _Pooled:
    depths = np.bincount(codes, cell_totals(counts))
    counts = counts if genes is None else select_genes(counts, genes)
    sums = np.array([gene_sums(counts[codes == cluster]) for cluster in range(len(depths))])
    return _Pooled(sums[:, 1], sums[:, 0], np.maximum(depths, 1))


def _markers(pooled: _Pooled, sizes: np.ndarray, cluster: int) -> np.ndarray:
    """The genes that are most clearly detected in more of the cluster's cells than of the others."""
    size, others = sizes[cluster], sizes.sum() - sizes[cluster]
    if others < LEAST_CELLS:
        return np.array([], int)
    overall, inside = pooled.detected.sum(axis=0) / sizes.sum(), pooled.detected[cluster] / size
    gain = (inside - overall) * sizes.sum() / others
    errors = gain / np.sqrt(np.maximum(overall * (1 - overall), 1e-12) * (1 / size + 1 / others))
    clear = (errors >= LEAST_STANDARD_ERRORS) & (gain >= LEAST_GAIN) & (inside >= LEAST_RATIO * (inside - gain))
    genes = np.flatnonzero(clear)
    return genes[np.argsort(-gain[genes], kind="stable")[:MARKERS]]


def _contrast(pooled: _Pooled, sizes: np.ndarray, cluster: int, genes: np.ndarray) -> tuple[np.ndarray, float]:
    """The genes' log2 changes from the other cells to the cluster's, and their mean detection in the other cells."""
    others = np.arange(len(sizes)) != cluster
    inside = (pooled.sums[cluster, genes] + 1) / pooled.depths[cluster]
    outside = pooled.sums[others][:, genes].sum(axis=0) / pooled.depths[others].sum()
    # Keeps a gene that is absent elsewhere from turning on a few counts.
    least = inside / LARGEST_FOLD_CHANGE
    detection = pooled.detected[others][:, genes].sum(axis=0).mean() / sizes[others].sum()
    return np.log2(inside / (outside + least)), float(detection)
