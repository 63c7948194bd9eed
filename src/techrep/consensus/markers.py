"""Each gene's difference between two clusters in one matrix."""

import numpy as np
from scipy import stats
from scipy.sparse import csr_array

from techrep.kernels.sparse import cell_totals, gene_sums


def compare_clusters(counts: csr_array, first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """log2 fold changes of the first rows over the second, and adjusted p-values of Welch's test.

    The test is on counts scaled to a common total. Their logarithms would differ wherever the clusters' depths do.
    """
    depth = np.maximum(cell_totals(counts), 1)
    scale = np.median(depth) / depth
    groups = []
    for rows in (first, second):
        _, sums, squares = gene_sums(counts[rows], scale[rows])
        mean = sums / len(rows)
        groups.append((mean, np.maximum(squares - sums * mean, 0) / (len(rows) - 1), len(rows), scale[rows].mean()))
    # A gene that one cluster happens not to show still has the sampling variance of its overall level there.
    overall = np.average([group[0] for group in groups], axis=0, weights=[len(first), len(second)])
    seen = overall > 0
    summaries = [
        (mean[seen], np.sqrt(np.maximum(variance, overall * factor))[seen], size)
        for mean, variance, size, factor in groups
    ]
    adjusted = np.ones(counts.shape[1])
    adjusted[seen] = stats.false_discovery_control(
        stats.ttest_ind_from_stats(*summaries[0], *summaries[1], equal_var=False).pvalue
    )
    pseudocount = 1 / min(len(first), len(second))
    return np.log2((groups[0][0] + pseudocount) / (groups[1][0] + pseudocount)), adjusted
