"""Stability, promiscuity and score of clusters and cells, as Severson et al. (2018) define them."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from techrep.consensus.table import UNLABELLED, LabelTable, agreement, first_members

# A cell's promiscuity ranks all cells outside its cluster. Past this many distinct ones, a weighted sample stands in.
MAX_REFERENCE_CELLS = 10_000
# Each cluster gives that sample at least this many cells.
MIN_REFERENCE_PER_CLUSTER = 30


@dataclass(frozen=True)
class Scores:
    stability: np.ndarray
    promiscuity: np.ndarray

    @property
    def score(self) -> np.ndarray:
        return self.stability - self.promiscuity


def score_cluster(table: LabelTable, attraction: np.ndarray, members: np.ndarray) -> tuple[float, float]:
    """Stability and promiscuity of the cells in the mask `members`, given every cell's attraction to them."""
    size = int(members.sum())
    pairs = attraction[members].sum(dtype=np.int64) - table.times_labelled[members].sum()
    stability = pairs / (size * (size - 1) * table.n_replicates) if size > 1 else 1.0
    outside = attraction[~members]
    rivals = min(size, len(outside))
    # Most outsiders never join a cluster, and selecting among so many ties is slow.
    drawn = outside[outside > 0]
    if len(drawn) > rivals:
        drawn = np.partition(drawn, -rivals)[-rivals:]
    return stability, drawn.sum(dtype=np.int64) / (max(rivals, 1) * size * table.n_replicates)


def score_clustering(table: LabelTable, clusters: np.ndarray, rng: np.random.Generator) -> tuple[Scores, Scores]:
    """The scores of each cluster, and of each cell in its cluster. An unlabelled cell gets NaN."""
    attraction = table.attraction(clusters)
    of_clusters = np.array([score_cluster(table, row, clusters == cluster) for cluster, row in enumerate(attraction)])

    labelled = clusters != UNLABELLED
    mates = np.bincount(clusters[labelled])[clusters] - 1
    pairs = attraction[clusters, np.arange(table.n_cells)] - table.times_labelled
    stability = np.where(mates > 0, pairs / (np.maximum(mates, 1) * table.n_replicates), 1.0)
    of_cells = (np.where(labelled, values, np.nan) for values in (stability, _cell_promiscuity(table, clusters, rng)))
    return Scores(*of_clusters.T), Scores(*of_cells)


def cell_promiscuity_is_exact(table: LabelTable, clusters: np.ndarray) -> bool:
    return len(_distinct_cells(table, clusters)[0]) <= MAX_REFERENCE_CELLS


def _distinct_cells(table: LabelTable, clusters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One cell for each pair of cluster and label profile, in order of cluster, and each cell's place among them."""
    kinds = np.unique((clusters.astype(np.int64) + 1) * table.n_cells + table.profiles, return_inverse=True)[1]
    return first_members(kinds), kinds


def _cell_promiscuity(table: LabelTable, clusters: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    distinct, kinds = _distinct_cells(table, clusters)
    reference, weights = distinct, np.bincount(kinds).astype(np.float64)
    sizes = np.bincount(clusters + 1)
    if len(distinct) > MAX_REFERENCE_CELLS:
        quota = np.minimum(sizes, np.maximum(sizes * MAX_REFERENCE_CELLS // table.n_cells, MIN_REFERENCE_PER_CLUSTER))
        members = np.split(np.argsort(clusters, kind="stable"), np.cumsum(sizes)[:-1])
        reference = np.concatenate([rng.choice(*pair, replace=False) for pair in zip(members, quota, strict=True)])
        weights = (sizes / np.maximum(quota, 1))[clusters[reference] + 1]
    rivals = np.minimum(sizes, table.n_cells - sizes)
    totals = np.zeros(len(distinct))
    for cluster, (first, last) in enumerate(_runs(clusters[distinct] + 1, len(sizes))):
        cells = np.ascontiguousarray(table.codes[:, distinct[first:last]].T)
        if cluster and rivals[cluster]:
            # Only outsiders that ever share a label with the cluster can count.
            near = (clusters[reference] + 1 != cluster) & _ever_meet(cells, table.codes, reference, table.n_labels)
            others = np.ascontiguousarray(table.codes[:, reference[near]])
            totals[first:last] = _strongest_ties(cells, others, weights[near], rivals[cluster]) / rivals[cluster]
    return totals[kinds] / table.n_replicates


def _runs(ordered: np.ndarray, n_values: int) -> np.ndarray:
    borders = np.searchsorted(ordered, np.arange(n_values + 1))
    return np.column_stack([borders[:-1], borders[1:]])


@njit(cache=True, nogil=True)
def _ever_meet(cells: np.ndarray, codes: np.ndarray, reference: np.ndarray, n_labels: int) -> np.ndarray:
    meets, used = np.zeros(len(reference), np.bool_), np.zeros(n_labels + 1, np.bool_)
    for replicate, labels in enumerate(codes):
        for label in cells[:, replicate]:
            used[label] = label != UNLABELLED
        for at, other in enumerate(reference):
            meets[at] |= used[labels[other]]
        for label in cells[:, replicate]:
            used[label] = False
    return meets


@njit(cache=True, nogil=True)
def _strongest_ties(cells: np.ndarray, others: np.ndarray, weights: np.ndarray, rivals: int) -> np.ndarray:
    """For each cell, the sum of its `rivals` largest agreements with the others."""
    totals = np.zeros(len(cells))
    shared = np.empty(len(weights), np.int16)
    # Four histograms in turn: runs of equal values would otherwise each wait for the last one's addition.
    histograms = np.empty((len(others) + 1, 4))
    for cell, labels in enumerate(cells):
        agreement(labels, others, shared)
        histograms[:] = 0
        for other in range(len(weights)):
            histograms[np.uint16(shared[other]), other & 3] += weights[other]
        wanted = float(rivals)
        for level in range(len(others), 0, -1):
            taken = min(histograms[level].sum(), wanted)
            totals[cell] += taken * level
            wanted -= taken
    return totals
