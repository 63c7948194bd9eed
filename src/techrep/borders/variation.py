"""The genes that vary most among some cells, chosen without their labels, and the scale on which each is measured."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numba.extending import register_jitable
from scipy.sparse import csr_array

from techrep.kernels.blocks import Matrix
from techrep.kernels.dispersion import GeneSpread, gene_spread, most_variable
from techrep.kernels.sparse import cell_totals

# Fewer cells with a count show no variance of a gene.
MIN_DETECTING_CELLS = 3
# This share of the genes, the least often detected, show the amplification of reads and little else.
WEAK_SHARE = 0.25
# The pseudo-count of the logarithm is a count's expected value and this many molecules.
PSEUDO_COUNT = 2.0
# A gene that varies no more than sampling explains keeps this weight.
MIN_RELIABILITY = 0.05


@dataclass(frozen=True)
class Variation:
    """If all cells were alike, a count of mean m would have the variance m * (fano + overdispersion * m)."""

    genes: np.ndarray
    share: np.ndarray  # of a cell's depth
    fano: float
    overdispersion: np.ndarray
    reliability: np.ndarray  # the share of the gene's variance that is not sampling
    size_weights: np.ndarray  # of all genes

    def sizes(self, counts: csr_array) -> np.ndarray:
        """Each cell's depth, less swayed by the genes that vary most. `counts` has all genes."""
        return np.maximum(cell_totals(counts, self.size_weights), 1e-6)

    def deviation(self, expected: np.ndarray) -> np.ndarray:
        return np.sqrt(expected * (self.fano + self.overdispersion * expected))

    def levels(self, counts: np.ndarray, depth: np.ndarray, genes: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Shares of the depth, damped so that no burst of one gene decides where a cell lies.

        Small counts stay linear. Their logarithms would place a cell by its depth.
        """
        pseudo_count = pseudo_count_of(depth, self.share[genes], self.fano)
        return pseudo_count * np.log1p(counts / pseudo_count) / depth


@register_jitable
def pseudo_count_of(depth: Any, share: Any, fano: float) -> Any:
    return depth * share + PSEUDO_COUNT * fano


def find_fano(spread: GeneSpread, eligible: np.ndarray) -> float:
    """In a panel without weak genes, this is the spread of the quietest."""
    if not eligible.any():
        return 1.0
    weak = eligible & (spread.detected <= np.quantile(spread.detected[eligible], WEAK_SHARE))
    return max(float(np.median(spread.dispersion[weak])), 1.0)


def find_variation(counts: Matrix, depth: np.ndarray, n_genes: int, detecting_share: float = 0.0) -> Variation:
    spread = gene_spread(counts, depth)
    eligible = spread.detected >= max(MIN_DETECTING_CELLS, detecting_share * len(depth))
    fano = find_fano(spread, eligible)
    molecules = GeneSpread(spread.detected, spread.totals / fano, spread.dispersion / fano)
    genes = most_variable(molecules, eligible, len(depth), n_genes)
    totals, excess = spread.totals[genes], np.maximum(spread.dispersion[genes] - fano, 0)
    share, overdispersion, reliability = np.array(
        [totals / depth.sum(), excess * len(depth) / totals, np.maximum(excess / (excess + fano), MIN_RELIABILITY)],
        np.float32,
    )
    weights = 1 / np.maximum(spread.dispersion, fano)
    return Variation(
        genes=genes,
        share=share,
        fano=fano,
        overdispersion=overdispersion,
        reliability=reliability,
        size_weights=weights * depth.sum() / (spread.totals @ weights),
    )
