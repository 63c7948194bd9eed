"""Gene sampling, the paper's alternative to a noise model: each replicate keeps half of the expressed genes."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array

from techrep.kernels.sparse import gene_sums

# A gene is expressed from this many counts in all cells together.
MIN_TOTAL_COUNT = 25


def expressed_genes(counts: csr_array) -> np.ndarray:
    return np.flatnonzero(gene_sums(counts)[1] >= MIN_TOTAL_COUNT)


def gene_sampler(counts: csr_array) -> Callable[[np.random.Generator], csr_array]:
    """Prepare to draw replicates in which the genes that were not drawn are zero."""
    expressed = expressed_genes(counts)

    def sample(rng: np.random.Generator) -> csr_array:
        drawn = np.zeros(counts.shape[1], bool)
        drawn[rng.choice(expressed, len(expressed) // 2, replace=False)] = True
        replicate = counts.copy()
        replicate.data *= drawn[replicate.indices]
        replicate.eliminate_zeros()
        return replicate

    return sample
