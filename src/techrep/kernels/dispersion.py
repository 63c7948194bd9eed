"""How much each gene varies beyond molecule sampling, and which genes vary most."""

from typing import NamedTuple

import numpy as np

from techrep.kernels.blocks import Matrix
from techrep.kernels.sparse import gene_sums


class GeneSpread(NamedTuple):
    detected: np.ndarray  # in how many cells
    totals: np.ndarray
    dispersion: np.ndarray  # the variance about a fixed share of each cell's depth, as a multiple of the Poisson's


def gene_spread(counts: Matrix, depth: np.ndarray) -> GeneSpread:
    """Only the ratios of the depths matter."""
    detected, totals, squares = gene_sums(counts, square_weights=depth.sum() / depth.astype(np.float64))
    return GeneSpread(detected, totals, (squares / np.maximum(totals, 1) - totals) / max(len(depth) - 1, 1))


def most_variable(spread: GeneSpread, eligible: np.ndarray, n_cells: int, n_genes: int) -> np.ndarray:
    """The genes whose dispersion lies the most standard errors above 1, in rising order."""
    genes = np.flatnonzero(eligible)
    evidence = (spread.dispersion[genes] - 1) / np.sqrt(2 / n_cells + 1 / spread.totals[genes])
    if len(genes) <= n_genes:
        return genes
    # Of the genes that tie for the last place, the first are taken.
    last = np.partition(evidence, -n_genes)[-n_genes]
    above, tied = evidence > last, evidence == last
    return genes[above | (tied & (np.cumsum(tied) <= n_genes - above.sum()))]
