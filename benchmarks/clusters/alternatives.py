"""Five ways to perturb a data set, each clustered and scored by the same code."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from anndata import AnnData
from scipy.sparse import csr_array

import techrep
from benchmarks.clusters.common import amounts
from techrep.clustering.leiden import CLUSTERER
from techrep.clustering.parameters import ClusterSettings
from techrep.clustering.registry import Task
from techrep.noise.randomness import Purpose, stream
from techrep.runtime.workers import count_workers, each_replicate
from techrep.steps.clusters.aggregate import Robustness, aggregate
from techrep.steps.clusters.label_tables import compact, label_tables
from techrep.steps.clusters.settings import AggregateSettings

METHODS = ("calibrated", "bearscc", "genes", "splitting", "subsampling")
SPLIT = 0.5
SUBSAMPLE = 0.8


@dataclass(frozen=True)
class Outcome:
    result: Robustness
    cell_scores: np.ndarray


def split_counts(counts: csr_array, rng: np.random.Generator) -> csr_array:
    """One half of a Poisson count split."""
    half = csr_array(counts, copy=True)
    half.data = rng.binomial(half.data, SPLIT).astype(np.int32)
    half.eliminate_zeros()
    return half


def evaluate(adata: AnnData, name: str, method: str, seed: int, replicates: int = 100) -> Outcome | None:
    """None where the method cannot run: the paper's model needs spike-ins."""
    is_spike = adata.var_names.str.startswith("ERCC-")
    if method == "bearscc" and not is_spike.any():
        return None
    if method in ("calibrated", "bearscc", "genes"):
        options = amounts(name) if method == "bearscc" else {}
        result = techrep.robustness(adata, noise=method, seed=seed, replicates=replicates, **options)
        return Outcome(result, result.cell_scores["score"].to_numpy())
    counts = csr_array(adata.X[:, ~is_spike])
    workers = count_workers(None, CLUSTERER.bytes_needed(ClusterSettings(), adata.n_obs, counts.nnz), method)
    labels = dict(each_replicate(partial(_cluster, counts, method, seed), range(replicates + 1), workers))
    result = aggregate(label_tables(labels, adata.obs_names, [{}]), AggregateSettings())
    scores = _scores_where_both_drawn(result) if method == "subsampling" else result.cell_scores["score"].to_numpy()
    return Outcome(result, scores)


def _cluster(counts: csr_array, method: str, seed: int, replicate: int) -> np.ndarray:
    rng = stream(seed, Purpose.SIMULATE, replicate)
    cells = np.arange(counts.shape[0])
    labels = np.full(len(cells), -1)
    if replicate and method == "splitting":
        counts = split_counts(counts, rng)
    elif replicate:
        cells = np.sort(rng.permutation(cells)[: round(SUBSAMPLE * len(cells))])
        counts = counts[cells]
    labels[cells] = CLUSTERER.cluster(
        Task(counts, ClusterSettings(), None, stream(seed, Purpose.CLUSTER, replicate))
    ).labels[0]
    return compact(labels)[None]


def _scores_where_both_drawn(result: Robustness) -> np.ndarray:
    """A pair of cells is judged only on the subsamples that hold both, as consensus clustering does."""
    drawn = (result.best.table.codes >= 0).astype(np.float32)
    consensus = result.best.consensus_matrix() * len(drawn) / np.maximum(drawn.T @ drawn, 1)
    original = result.cell_scores["original"].cat.codes.to_numpy()
    scores = np.empty(len(original))
    for inside in (original == cluster for cluster in np.unique(original)):
        size = inside.sum()
        stability = (consensus[np.ix_(inside, inside)].sum(axis=1) - 1) / max(size - 1, 1)
        rivals = np.sort(consensus[np.ix_(inside, ~inside)], axis=1)[:, ::-1][:, :size]
        scores[inside] = stability - (rivals.mean(axis=1) if rivals.size else 0)
    return scores
