"""Labels of a few cells. The test for noise has no power there, so its silence is no reason to merge them."""

import numpy as np

from techrep.borders.cells import Cells
from techrep.borders.variation import MIN_DETECTING_CELLS, find_fano
from techrep.kernels.dispersion import gene_spread
from techrep.kernels.sparse import select_genes

# Strays are compared with this many of the cluster's cells, in this many abundant genes. Both limit the work.
COMPARED_CELLS, GENES = 100, 2_000
# This variance, in molecules squared, keeps one count of a gene that the cluster never shows from being decisive.
VARIANCE_FLOOR = 0.3
# Residuals are clipped at this many standard deviations, so that no one gene decides.
CLIP = 6
# The profile is fitted to the cluster's own cells, so even a new cell of the same type is further from it than they.
# Strays may lie this many times as far, which was tuned on the trials.
FURTHER = 2


def belong(cells: Cells, strays: np.ndarray, cluster: np.ndarray) -> bool:
    """Whether the strays together lie about as near to the cluster's profile as that many of its own cells do."""
    chosen, n = np.concatenate([strays, cluster[:COMPARED_CELLS]]), len(strays)
    counts, depth = cells.of(chosen), cells.depth[chosen]
    spread = gene_spread(counts[n:], depth[n:])
    fano = find_fano(spread, spread.detected >= MIN_DETECTING_CELLS)
    genes = np.sort(np.argsort(-(spread.totals / len(chosen) + counts[:n].sum(axis=0) / n), kind="stable")[:GENES])
    observed, totals = select_genes(counts, genes).toarray(), spread.totals[genes]
    overdispersion = np.maximum(spread.dispersion[genes] - fano, 0) * (len(chosen) - n) / np.maximum(totals, 1)
    expected = np.outer(depth, totals / depth[n:].sum())
    variance = expected * (fano + overdispersion * expected)
    floored = variance + VARIANCE_FLOOR * fano**2
    residuals = np.clip((observed - expected) / np.sqrt(floored), -CLIP, CLIP)
    # The first group is the strays.
    groups = np.arange(len(chosen) // n * n).reshape(-1, n)
    distances = (residuals[groups].sum(axis=1) ** 2).sum(axis=1) / np.maximum(
        (variance / floored)[groups].sum((1, 2)), 1
    )
    return bool(distances[0] <= FURTHER * np.quantile(distances[1:], 0.9))
