"""Labels of a few cells. No test has the power to keep those, so a test's silence is no reason to merge them."""

import numpy as np

from techrep.borders.cells import Cells
from techrep.borders.variation import find_variation
from techrep.kernels.dispersion import gene_spread
from techrep.kernels.sparse import select_genes

COMPARED_CELLS = 100
GENES = 2_000
# In molecules squared. It keeps one count of a gene that the cluster never shows from being decisive.
VARIANCE_FLOOR = 0.3
MAX_SQUARE = 36
# A stray is foreign at this multiple of the surprise that most of the cluster's own cells stay under.
FOREIGN = 2.75
MOST = 0.9


def is_foreign(cells: Cells, strays: np.ndarray, cluster: np.ndarray) -> bool:
    """Whether the strays' counts surprise far more than the cluster's own do, given its profile."""
    chosen, n = np.concatenate([strays, cluster[:COMPARED_CELLS]]), len(strays)
    counts, depth = cells.of(chosen), cells.depth[chosen]
    spread = gene_spread(counts[n:], depth[n:])
    fano = find_variation(spread, depth[n:], 0).fano
    totals = spread.totals / len(chosen) + counts[:n].sum(axis=0) / n
    genes = np.sort(np.argsort(-totals, kind="stable")[:GENES])
    observed, totals = select_genes(counts, genes).toarray(), spread.totals[genes]
    overdispersion = np.maximum(spread.dispersion[genes] - fano, 0) * (len(chosen) - n) / np.maximum(totals, 1)
    expected = np.outer(depth, totals / depth[n:].sum())
    variance = expected * (fano + overdispersion * expected)
    floored = variance + VARIANCE_FLOOR * fano**2
    squares = np.minimum((observed - expected) ** 2 / floored, MAX_SQUARE)
    surprise = squares.sum(axis=1) / np.maximum((variance / floored).sum(axis=1), 1)
    return bool(np.median(surprise[:n]) > FOREIGN * np.quantile(surprise[n:], MOST))
