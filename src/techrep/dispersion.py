"""How much each gene varies beyond molecule sampling, and which genes vary most."""

from typing import NamedTuple

import numpy as np
from numba import njit
from scipy.sparse import csr_array

from techrep.sparse import compiled_parts


class GeneSpread(NamedTuple):
    detected: np.ndarray  # in how many cells
    totals: np.ndarray
    dispersion: np.ndarray  # the variance about a fixed share of each cell's depth, as a multiple of the Poisson's


def gene_spread(counts: csr_array, depth: np.ndarray) -> GeneSpread:
    """Only the ratios of the depths matter."""
    sums = np.zeros((counts.shape[1], 3))
    _add_sums(*compiled_parts(counts), depth.sum() / depth.astype(np.float64), sums)
    detected, totals, squares = sums.T
    return GeneSpread(detected, totals, (squares / np.maximum(totals, 1) - totals) / max(len(depth) - 1, 1))


def most_variable(spread: GeneSpread, eligible: np.ndarray, n_cells: int, n_genes: int) -> np.ndarray:
    """The genes whose dispersion lies the most standard errors above 1, in rising order."""
    genes = np.flatnonzero(eligible)
    evidence = (spread.dispersion[genes] - 1) / np.sqrt(2 / n_cells + 1 / spread.totals[genes])
    return np.sort(genes[np.argsort(-evidence, kind="stable")[:n_genes]])


@njit(cache=True)
def _add_sums(starts: np.ndarray, genes: np.ndarray, counts: np.ndarray, weights: np.ndarray, sums: np.ndarray) -> None:
    for cell, weight in enumerate(weights):
        for entry in range(np.uint64(starts[cell]), np.uint64(starts[cell + 1])):
            gene, count = genes[entry], np.float64(counts[entry])
            sums[gene, 0] += 1
            sums[gene, 1] += count
            sums[gene, 2] += count * count * weight
