"""Each gene's difference between groups of cells in one matrix."""

from collections.abc import Sequence

import numpy as np
from scipy import stats
from scipy.sparse import csr_array

from techrep.kernels.sparse import cell_totals, gene_sums

REST = -1


def compare_clusters(
    counts: csr_array, members: Sequence[np.ndarray], pairs: Sequence[tuple[int, int]], depth: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """For each pair, the log2 fold changes of the first cluster over the second, and Welch's adjusted p-values.

    `members` has each cluster's rows. REST as the second stands for all the other clusters. The test is on counts
    scaled to a common total: their logarithms would differ wherever the clusters' depths do.
    """
    depth = np.maximum(cell_totals(counts), 1) if depth is None else depth
    scale = np.median(depth) / depth
    # For each cluster and gene: the cells, their summed scale, and the sum and sum of squares of the values.
    sums = np.empty((len(members), 4, counts.shape[1]))
    for of_cluster, rows in zip(sums, members, strict=True):
        of_cluster[0], of_cluster[1] = len(rows), scale[rows].sum()
        of_cluster[2:] = gene_sums(counts[rows], scale[rows])[1:]
    total = sums.sum(axis=0)
    found = [_compare(sums[first], total - sums[first] if second == REST else sums[second]) for first, second in pairs]
    return np.array([changes for changes, _ in found]), np.array([adjusted for _, adjusted in found])


def _compare(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    overall = (first[2] + second[2]) / (first[0] + second[0])
    seen, summaries = overall > 0, []
    for size, scales, sums, squares in (first[:, seen], second[:, seen]):
        variance = (squares - sums**2 / size) / (size - 1)
        # A gene that one cluster happens not to show still has the sampling variance of its overall level there.
        summaries += [sums / size, np.sqrt(np.maximum(variance, overall[seen] * scales / size)), size]
    adjusted = np.ones(len(overall))
    adjusted[seen] = stats.false_discovery_control(stats.ttest_ind_from_stats(*summaries, equal_var=False).pvalue)
    pseudocount = 1 / np.minimum(first[0], second[0])
    means = (np.maximum(side[2], 0) / side[0] + pseudocount for side in (first, second))
    return np.log2(np.divide(*means)), adjusted
